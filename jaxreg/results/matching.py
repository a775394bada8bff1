"""Tell whether two saved cases posed the same problem under the same rules."""

import math
import re
from collections.abc import Sequence
from typing import Any

from jaxreg.results.model import Case, Environment, Result

_TASK = (
    *("score", "steps", "tolerance", "trials", "schedule", "batch_size", "seeds", "rows"),
    *("columns", "targets", "loss", "ridge", "intercept", "scaled", "start", "condition"),
    "optimal_loss",
)
_ARITHMETIC = ("dtype", "matmul_precision", "seed")
# Computed from the data, so another machine rounds them differently: (relative, absolute) slack.
# A noise-free problem's optimal loss is nothing but rounding.
_SLACK = {"tolerance": (1e-6, 0.0), "condition": (1e-2, 0.0), "optimal_loss": (1e-6, 1e-18)}
# The same two for a run's first loss or gap, in each dtype whose rounding leaves it meaningful.
_FIRST_SLACK = {"float64": (1e-6, 1e-12), "float32": (1e-3, 1e-6)}
_BUILT_IN = re.compile(r"[a-z_]+(:\w+=[^,]+(,\w+=[^,]+)*)?")


def other_rules(a: tuple[Case, Environment], b: tuple[Case, Environment]) -> list[str]:
    """Name each field that differs by more than rounding, with its two values."""
    return [
        f"{name.replace('_', ' ')} {x} against {y}"
        for mine, theirs, names in zip(a, b, (_TASK, _ARITHMETIC), strict=True)
        for name in names
        if not _equal(x := getattr(mine, name), y := getattr(theirs, name), _SLACK.get(name))
    ]


def same_data(
    a: tuple[Case, Sequence[Result]], b: tuple[Case, Sequence[Result]], dtype: str
) -> bool:
    """Say whether two cases, each with its results, had the same data and loss.

    The loss at the start shows an edit to a user's loss or start, which a digest does not. Format
    1 has no digest: conjugate gradient's first step depends on the data alone and stands in for
    one, and without that, only a built-in problem's name can show a difference.
    """
    (mine, my_results), (theirs, their_results) = a, b
    starts = _start_loss(my_results), _start_loss(their_results)
    if dtype in _FIRST_SLACK and None not in starts and not _equal(*starts, _FIRST_SLACK[dtype]):
        return False
    if mine.digest and theirs.digest:
        return mine.digest == theirs.digest
    gaps = _first_gap(my_results), _first_gap(their_results)
    if dtype in _FIRST_SLACK and None not in gaps:
        if not _equal(*gaps, _FIRST_SLACK[dtype]):
            return False
        if not _equal(gaps[0], 0.0, _FIRST_SLACK[dtype]):  # many problems end in one step
            return True
    names = mine.name, theirs.name
    if not all(map(_BUILT_IN.fullmatch, names)):
        return True
    return len({frozenset(re.split("[:,]", name)) for name in names}) == 1


def _start_loss(results: Sequence[Result]) -> float | None:
    return next((r.curve.loss[0] for r in results if r.curve and r.curve.loss), None)


def _first_gap(results: Sequence[Result]) -> float | None:
    gaps = next((r.curve.gap for r in results if r.kind == "conjugate_gradient" and r.curve), [])
    return next((gap for gap in gaps if not _equal(gap, gaps[0], (1e-3, 0.0))), None)


def _equal(a: Any, b: Any, slack: tuple[float, float] | None) -> bool:
    if slack is None or a is None or b is None:
        return a == b
    return math.isclose(a, b, rel_tol=slack[0], abs_tol=slack[1])
