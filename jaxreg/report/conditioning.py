"""Draw steps against the condition number, beside the rates that theory gives."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxreg.report.canvas import INK, logs, panels
from jaxreg.report.pens import Pen, Pens
from jaxreg.report.tuning import Line, draw_costs
from jaxreg.results import Comparison, Study

_LINEAR: Pen = {"color": INK, "linewidth": 1.0, "zorder": 4, "linestyle": "--"}
_ROOT: Pen = {"color": INK, "linewidth": 1.0, "zorder": 4, "linestyle": ":"}
_CONJUGATE: Pen = {"color": INK, "linewidth": 1.1, "marker": ".", "zorder": 4}


def families(study: Study) -> list[list[Comparison]]:
    """Return the groups of cases that differ in their condition number and in no rule."""
    groups: dict[tuple[object, ...], list[Comparison]] = {}
    for comparison in study.comparisons:
        case = comparison.case
        if case.family and case.condition:
            rules = case.steps, case.tolerance, case.trials, case.batch_size, case.schedule
            key = case.family, comparison.environment.dtype, *rules
            groups.setdefault(key, []).append(comparison)
    return [
        sorted(group, key=lambda comparison: comparison.case.condition or 0)
        for group in groups.values()
        if len(group) > 1
    ]


def draw_conditioning(family: Sequence[Comparison], everyone: Sequence[str]) -> Figure:
    """Return the figure for one family."""
    figure, (panel,) = panels([family[0].case.family])
    standings = Study("", family).standings
    pens = Pens([standing.optimizer for standing in standings], everyone)
    lines = [_line(family, s.optimizer, pens.marked(s.optimizer)) for s in reversed(standings)]
    extras = [("κ · ln(1/tol) / 4", _LINEAR), ("√κ · ln(1/tol) / 4", _ROOT)]
    if baseline := family[0].conjugate_gradient:
        lines.append(_line(family, baseline.optimizer, _CONJUGATE))
        extras.insert(0, ("conjugate gradient", _CONJUGATE))
    _, high = draw_costs(panel, lines, "condition number κ", "steps")

    # At their best fixed settings, gradient descent shrinks the gap by ((κ − 1) / (κ + 1))² a
    # step, about exp(−4/κ), and the heavy ball by the same in √κ.
    offset = math.log10(max(-math.log(family[0].case.tolerance or 1e-30), 1) / 4)
    ends = logs([family[0].case.condition, family[-1].case.condition])
    for slope, pen in ((1.0, _LINEAR), (0.5, _ROOT)):
        x = np.clip((high - offset) / slope, *ends)
        panel.plot([ends[0], x], [offset + slope * ends[0], offset + slope * x], **pen)
    pens.legend(figure, {s.optimizer: "failed" for s in standings if not s.solved}, extras)
    return figure


def _line(family: Sequence[Comparison], name: str, pen: Pen) -> Line:
    ran = [comparison for comparison in family if name in comparison]
    return pen, [c.case.condition for c in ran], [c[name].steps for c in ran]
