"""Tables with one number of each result to a cell, and the caveats that must go with them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from jaxreg.report.sheet import Sheet
from jaxreg.report.tables.sheets import status_text
from jaxreg.report.wording import (
    MEASURE_NAMES,
    Number,
    duration,
    gap_text,
    listed,
    loss_text,
    one_line,
    whole,
)
from jaxreg.results import Comparison, Result, Study
from jaxreg.results.scores import TUNED_FOR

FIELD_NAMES: dict[Any, str] = {"steps": "steps"} | MEASURE_NAMES
_WRITERS: dict[str, Callable[[Any], Number]] = {
    "steps": whole,
    "evaluations": whole,
    "gap": gap_text,
    "loss": loss_text,
    "held_out_loss": loss_text,
    "seconds": duration,
}
_BUSY = "timed on a busy machine"


def fields_of(comparisons: Sequence[Comparison]) -> list[str]:
    """Return the fields of `Result` that are worth a table for these cases."""
    scores = {comparison.case.score for comparison in comparisons}
    results = [result for comparison in comparisons for result in comparison.results]
    wanted = {
        "steps": "steps" in scores,
        "evaluations": "steps" in scores,
        "gap": "gap" in scores,
        "loss": "loss" in scores,
        "held_out_loss": any(result.held_out_loss is not None for result in results),
        "seconds": True,
    }
    return [field for field, worth in wanted.items() if worth]


def outcome(result: Result | None, field: str) -> str:
    """Return a cell: the field, starred if it has a caveat; or else the status of a failure."""
    if result is None:
        return ""
    number = _WRITERS[field](getattr(result, field) if result.succeeded else None)
    text = number if result.succeeded else status_text(result)
    star = " *" if _flags(result, timed=field == "seconds") else ""
    return Number(text + star, number.value, number.unit)


def flag_notes(placed: Iterable[tuple[str, Result]], *, timed: bool = True) -> list[str]:
    """Return a footnote for each flag, which says who has it and where."""
    flagged: dict[str, dict[str, list[str]]] = {}
    for place, result in placed:
        for flag in _flags(result, timed=timed):
            flagged.setdefault(flag, {}).setdefault(result.optimizer, []).append(place)
    notes = []
    for flag, places in flagged.items():
        who = "; ".join(f"{name} on {listed(where, len(where))}" for name, where in places.items())
        notes.append(one_line(f"* {flag.rstrip('.')}: {who}."))
    return notes


def remarks_on(results: Mapping[str, Result], *, timed: bool = True) -> str:
    """Return what a row of bare numbers leaves out: its failures and flags."""
    remarks = (
        (name, [status_text(result)] * (not result.succeeded) + _flags(result, timed=timed))
        for name, result in results.items()
    )
    return "; ".join(f"{name}: {', '.join(words)}" for name, words in remarks if words)


def grid(study: Study, field: str) -> tuple[Sheet, list[dict[str, Any]]]:
    """Return a field of every optimizer on every case, as cells and as records."""
    names = [standing.optimizer for standing in study.standings]
    timed = field == "seconds"
    rows, records, placed = [], [], []
    comparisons = study.comparisons
    if field in ("steps", "evaluations"):  # under another score they are the budget, and no result
        comparisons = [c for c in comparisons if c.case.score == "steps"]
    for comparison in comparisons:
        case = comparison.case.name
        found = {result.optimizer: result for result in comparison.ranking}
        cells = [outcome(found.get(name), field) for name in names]
        rows.append([one_line(case), *cells])
        numbers = {n: getattr(cell, "value", None) for n, cell in zip(names, cells, strict=True)}
        records.append({"case": case} | numbers | {"remarks": remarks_on(found, timed=timed)})
        placed += [(case, result) for result in comparison.ranking]
    header = ["case", *map(one_line, names)]
    notes = [*_other_aims(comparisons, field), *flag_notes(placed, timed=timed)]
    return Sheet(header, rows, [""] * len(rows), notes), records


def _other_aims(comparisons: Sequence[Comparison], field: str) -> Iterator[str]:
    """Say on which cases a field is not the result that it seems to be."""
    if field == "seconds":
        if names := [c.case.name for c in comparisons if c.case.score != "steps"]:
            where = f" on {listed(names, len(names))}" * (len(names) < len(comparisons))
            yield f"The times{where} are of the whole budget, not to a tolerance."
    elif field in ("gap", "loss", "held_out_loss"):
        others = (c for c in comparisons if TUNED_FOR[c.case.score] != field)
        names = [c.case.name for c in others if any(getattr(r, field) for r in c.ranking)]
        if names:
            yield f"Tuning sought something else on {listed(names, len(names))}."


def _flags(result: Result, *, timed: bool) -> list[str]:
    return result.flags + [_BUSY] * (timed and result.disturbed and result.succeeded)
