"""What the tables of one comparison hold: its ranking, and what was tuned."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from jaxreg.report.sheet import Sheet
from jaxreg.report.wording import (
    MEASURE_NAMES,
    MISSING,
    Number,
    duration,
    figure,
    gap_text,
    loss_text,
    measure_text,
    times,
    whole,
)
from jaxreg.results import Case, Comparison, Result
from jaxreg.results.luck import search_spread
from jaxreg.results.noise import time_bounds
from jaxreg.results.scores import seed_interval, seed_scores
from jaxreg.text import one_line

Column = Callable[[Result], str]

_LOSS_DIGITS = range(4, 17)
_LOPSIDED = 0.5  # an interval this wide lies mostly above its median, and ± would mislead
_SPACINGS = {
    "near one": "even in the logarithm of its distance from 1",
    "square": "even in the square root of its distance from the low end",
}


def ranking_sheet(comparison: Comparison) -> Sheet:
    """Return the ranked table, baselines included, with a star on each name that has flags.

    A column with nothing to say is left out.
    """
    case, results = comparison.case, comparison.rows
    columns = _columns(comparison)
    cells = {name: [cell(result) for result in results] for name, cell in columns.items()}
    always = ["optimizer", "status", "gradients", "time", MEASURE_NAMES[comparison.measure]]
    always += ["steps", "final gap"] if case.score == "steps" else []
    cells = {n: c for n, c in cells.items() if n in always or set(c) - {"", MISSING}}
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    styles = [_row_style(comparison, result) for result in results]
    flags = [one_line(f"* {r.optimizer}: {'; '.join(r.flags)}") for r in results if r.flags]
    return Sheet(list(cells), rows, styles, [*_legend(comparison, list(cells)), *flags])


def ranking_rule(comparison: Comparison) -> str:
    """Say what places come from, and what a better one means."""
    what = {
        "seconds": "time to the tolerance",
        "evaluations": "gradient evaluations to the tolerance",
        "gap": "the gap at the end of the budget",
        "loss": "the loss at the end of the budget",
        "held_out_loss": "the loss on held-out rows at the end of the budget",
    }[comparison.measure]
    return f"Ranked by {what}. Optimizers that could not be told apart share a place."


def searched_sheet(comparison: Comparison) -> Sheet:
    """Return each tuned setting of each optimizer, with its range and its best value."""
    rows = []
    spacings = {each.spacing for result in comparison.ranking for each in result.searched}
    for result in comparison.ranking:
        name = one_line(result.optimizer)
        for each in result.searched:
            keyword, _, index = each.name.partition(".")
            value = result.settings.get(keyword)
            best = _setting(value[int(index)] if index and value else value)
            ends = map(_setting, (each.low, each.high))
            rows.append([name, one_line(each.name), *ends, each.spacing, best])
        if not result.searched and result.trials == 1:
            rows.append([name, "none", "", "", "", ""])
    notes = [f"{name}: {text}." for name, text in _SPACINGS.items() if name in spacings]
    header = ["optimizer", "setting", "from", "to", "spacing", "best"]
    return Sheet(header, rows, [""] * len(rows), notes)


def score_text(comparison: Comparison, result: Result) -> Number:
    """Write what a result is ranked by."""
    if comparison.measure in ("loss", "held_out_loss"):
        return loss_text(comparison.cost(result), _loss_digits(comparison))
    return measure_text(comparison.cost(result), comparison.measure)


def interval_text(comparison: Comparison, result: Result) -> str:
    """Write the interval over the seeds for the median steps, gap or loss."""
    case = comparison.case
    seeds = result.seed_steps if case.score == "steps" else seed_scores(result, case)
    interval = seed_interval(seeds)
    if not interval or not result.succeeded:
        return MISSING
    writers = {"steps": whole, "gap": gap_text}
    write = writers.get(case.score) or partial(loss_text, digits=_loss_digits(comparison))
    return " to ".join(write(end) if math.isfinite(end) else "∞" for end in interval[:2])


def status_text(result: Result) -> str:
    """Write a status for people. A direct solve has no steps to run out of."""
    missed = result.kind == "direct" and result.status == "out_of_steps"
    return "inaccurate" if missed else result.status.replace("_", " ")


def _columns(comparison: Comparison) -> dict[str, Column]:
    case, digits = comparison.case, _loss_digits(comparison)
    columns: dict[str, Column] = {
        "#": lambda r: Number(str(comparison.rank(r) or ""), comparison.rank(r)),
        "optimizer": lambda r: one_line(r.optimizer) + (" *" if r.flags else ""),
        "status": status_text,
    }
    ends: dict[str, Column] = {
        "final gap": lambda r: gap_text(r.gap),
        "final loss": lambda r: loss_text(r.loss, digits),
        "held-out loss": lambda r: loss_text(r.held_out_loss, digits),
    }
    if case.score == "steps":
        columns["steps"] = lambda r: whole(r.steps)
    else:
        name = MEASURE_NAMES[comparison.measure]
        columns[name] = ends.pop(name)
    columns |= {
        "interval": partial(interval_text, comparison),
        "seeds ok": partial(_successes, case),
        "first hit": lambda r: whole(r.first_hit if case.score == "steps" else None),
        "gradients": lambda r: whole(r.evaluations),
        "searches": partial(_searches, case),
        "time": _time,
        "vs direct": lambda r: times(comparison.relative_to_direct(r)),
        **ends,
    }
    if case.rank is not None and case.rank < case.columns:  # the solution is not unique
        columns["distance"] = lambda r: gap_text(r.distance)
    beaten = {r.optimizer: by for r in comparison.ranking if (by := comparison.beaten_by(r))}
    if any(len(by) + 1 != comparison.rank(comparison[name]) for name, by in beaten.items()):
        columns["beaten by"] = lambda r: whole(_count(comparison.beaten_by(r)))
    return columns | {"compile": _compile}


def _legend(comparison: Comparison, header: list[str]) -> Iterator[str]:
    """Yield what a reader needs who has only the table."""
    case = comparison.case
    if "searches" in header:
        how = "over" if case.score in ("steps", "gap") else "less"
        yield f"searches: the worst of the independent searches {how} the best."
    if "beaten by" in header:
        yield "beaten by: how many optimizers are surely better, within its place too."
    if any(result.disturbed and result.succeeded for result in comparison.results):
        yield "busy: the machine was too busy for this time to be trusted."
    if case.batch_size and comparison.conjugate_gradient:
        yield "Each gradient of conjugate gradient takes every row, not a batch."
    gaps = [result.gap for result in comparison.ranking if result.gap is not None]
    if case.score == "gap" and min(gaps, default=math.inf) < case.gap_floor:
        yield f"Gaps below {gap_text(case.gap_floor)} differ by rounding alone."


def _loss_digits(comparison: Comparison) -> int:
    """Return the fewest digits that show why one place is ahead of the next."""
    steps = [
        (comparison.cost(a), comparison.cost(b))
        for a, b in pairwise(comparison.ranking)
        if comparison.rank(b) not in (None, comparison.rank(a))
    ]
    enough = (n for n in _LOSS_DIGITS if all(loss_text(a, n) != loss_text(b, n) for a, b in steps))
    return next(enough, _LOSS_DIGITS[-1])


def _row_style(comparison: Comparison, result: Result) -> str:
    if not result.succeeded:
        return "failed"
    if result.kind != "optimizer":
        return "baseline"
    return "" if comparison.beaten_by(result) else "winner"


def _count(names: list[str] | None) -> int | None:
    return None if names is None else len(names)


def _setting(value: object) -> str:
    if isinstance(value, int | float):
        nines = math.floor(-math.log10(1 - value)) if 0.9 <= value < 1 else 0  # these are no digits
        return Number(f"{value:.{4 + nines}g}", value)
    return MISSING if value is None else one_line(str(value))


def _time(result: Result) -> Number:
    if not result.succeeded or result.seconds is None:
        return duration(None)
    if result.disturbed:
        remark = "(busy)"
    elif len(result.samples) < 2 or not result.seconds:
        remark = "(once)"
    else:
        low, high = time_bounds(result)
        share = (high - low) / 2 / result.seconds
        remark = f"±{share:.0%}" if share < _LOPSIDED else f"(up to {duration(high)})"
    return Number(f"{duration(result.seconds)} {remark}", result.seconds, "seconds")


def _compile(result: Result) -> Number:
    if result.compile_seconds is None:
        return duration(None)
    text = f"{duration(result.compile_seconds)} {'cached' if result.compile_cached else 'cold'}"
    return Number(text, result.compile_seconds, "seconds")


def _successes(case: Case, result: Result) -> Number:
    seeds = seed_scores(result, case)
    good = len(seeds) - seeds.count(None)
    return Number(f"{good}/{len(seeds)}", good) if len(seeds) > 1 else whole(None)


def _searches(case: Case, result: Result) -> Number:
    spread, failed = search_spread(result, case), result.search_scores.count(None)
    if not result.succeeded:
        return whole(None)
    parts = []
    if spread is not None and case.score in ("steps", "gap"):
        parts.append(f"{figure(spread, 3 if spread < 2 else 2)}×")
    elif spread is not None:
        parts.append(f"{spread:.2g}")
    if failed:
        parts.append(f"{failed} of {len(result.search_scores)} failed")
    return Number(", ".join(parts) or MISSING, spread)
