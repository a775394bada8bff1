"""Tell from what a user calls data which kind of case it is, and check its options."""

import re
from pathlib import Path
from typing import Any

from jaxreg.data import DataOptions
from jaxreg.datasets.builtin import parse_builtin
from jaxreg.datasets.source import is_file
from jaxreg.errors import OptionError
from jaxreg.loading import load_object
from jaxreg.problems import BUILTINS, NETWORKS, Network, Problem
from jaxreg.problems.checks import blaming
from jaxreg.study.function_spec import FunctionSpec
from jaxreg.study.linear_spec import LinearSpec
from jaxreg.study.options import LINEAR_KEYS, Options, parse_options
from jaxreg.study.spec import CaseSpec

_OBJECT = re.compile(r"(.+\.py|[A-Za-z_][\w.]+):[A-Za-z_][\w.]*")


def names_code(text: str) -> bool:
    """Say whether `text` has the form of `my.py:problem` or `package.module:problem`."""
    return bool(_OBJECT.fullmatch(text)) and text.partition(":")[0].lower() not in BUILTINS


def make_spec(
    data: Any,
    y: Any,
    keywords: dict[str, Any],
    folder: Path = Path(),
    made: dict[str, Problem] | None = None,
) -> CaseSpec:
    """Return the case. Row weights are a column's name or position, or an array.

    `made` keeps users' problems by their text, so that the cases of a study share each one's data.
    """
    keywords = {key: value for key, value in keywords.items() if value is not None}
    named = isinstance(keywords.get("row_weights"), str | int)
    row_weights = None if named else keywords.pop("row_weights", None)
    stated = _stated_problem(data, folder, {} if made is None else made)
    if stated is None:
        options, data_options = parse_options(keywords)
        if options.score == "held_out":
            raise OptionError("--score held_out needs a network, or a Problem with held_out rows.")
        return LinearSpec(data, data_options, y, row_weights, options=options)
    options, data_options = parse_options(getattr(stated, "defaults", {}) | keywords)
    text = data if isinstance(data, str) else "problem"
    for key in (key for key in LINEAR_KEYS if getattr(options, key) != getattr(Options(), key)):
        raise OptionError(f"{key!r} belongs to regression, and {text} has a loss of its own.")
    if y is not None or row_weights is not None or data_options != DataOptions():
        raise OptionError(f"{text} holds its own data: leave out the target and the file options.")
    return FunctionSpec(stated, text, options=options)


def _stated_problem(data: Any, folder: Path, made: dict[str, Problem]) -> Problem | Network | None:
    if not isinstance(data, str):
        return data if isinstance(data, Problem) else None
    if is_file(data):
        return None
    if not names_code(data):
        return parse_builtin(data, NETWORKS)
    if data not in made:
        made[data] = _load_problem(data, folder)
    return made[data]


def _load_problem(text: str, folder: Path) -> Problem:
    found = load_object(text, folder)
    with blaming("function"):
        found = found() if callable(found) else found
    if not isinstance(found, Problem):
        raise OptionError(f"{text} is {type(found).__name__}, not a jaxreg.Problem.")
    return found
