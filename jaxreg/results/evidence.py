"""Count the independent evidence in a study: cases on the same data speak with one voice."""

import math
import statistics
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from jaxreg.results.comparison import Comparison
from jaxreg.results.noise import Interval, median_interval
from jaxreg.results.repeats import Repeats, prevails
from jaxreg.results.scores import Measure, floored, value

Group = Sequence[Repeats]


class Ratio(NamedTuple):
    """One optimizer's cost over another's: the median over independent groups, and its interval."""

    measure: Measure
    median: float
    interval: Interval


def independent(problems: Sequence[Repeats]) -> list[Group]:
    """Join the problems that share their data, and differ in options such as the batch size."""
    groups: list[tuple[set[Hashable], list[Repeats]]] = []
    for problem in problems:
        marks = {mark for comparison in problem.comparisons for mark in _marks(comparison)}
        related = [group for group in groups if group[0] & marks]
        groups = [group for group in groups if not group[0] & marks]
        members = [member for _, others in related for member in others]
        groups.append((marks.union(*(known for known, _ in related)), [*members, problem]))
    return [members for _, members in groups]


def shared_by(groups: Sequence[Group], a: str, b: str) -> list[Group]:
    """Keep the problems on which both ran."""
    kept = ([problem for problem in group if a in problem and b in problem] for group in groups)
    return [group for group in kept if group]


def better_on(group: Group, a: str, b: str) -> bool:
    """Say whether `a` surely beats `b` on most of the group, and is surely beaten on none."""
    return prevails([(problem.beats(a, b), problem.beats(b, a)) for problem in group])


def cost_ratio(groups: Sequence[Group], a: str, b: str) -> Ratio | None:
    """Return `b`'s cost over `a`'s, case by case; a lone failure makes it 0 or infinite.

    None for losses, which have no natural zero, for mixed measures, and for fewer than two groups.
    """
    measures = {problem.measure for group in groups for problem in group}
    if len(measures) != 1 or measures & {"loss", "held_out_loss"}:
        return None
    (measure,) = measures
    logs = []
    for group in groups:
        cases = (c for problem in group for c in problem.comparisons if a in c and b in c)
        if found := [log for c in cases if (log := _log_ratio(c, measure, a, b)) is not None]:
            logs.append(_median(found))
    if len(logs) < 2:
        return None
    low, high, confidence = median_interval(logs)
    interval = Interval(math.exp(low), math.exp(high), confidence)
    return Ratio(measure, math.exp(_median(logs)), interval)


def _marks(comparison: Comparison) -> list[Hashable]:
    """Return what a case has in common with any other on its data. Format 1 has no digest."""
    case = comparison.case
    marks: list[Hashable] = [("data", case.digest)] if case.digest else []
    return [*marks, ("batches", case.batch_family)] if case.batch_family else marks


def _log_ratio(comparison: Comparison, measure: Measure, a: str, b: str) -> float | None:
    mine, theirs = (value(comparison[name], measure) for name in (a, b))
    if mine is None or theirs is None:
        return None if mine == theirs else math.inf if theirs is None else -math.inf
    if measure != "seconds":
        mine, theirs = floored(mine, comparison.case), floored(theirs, comparison.case)
    return math.log(theirs / mine) if mine and theirs else 0.0


def _median(logs: Sequence[float]) -> float:
    median = statistics.median(logs)
    return 0.0 if math.isnan(median) else median  # each of the two failed on half
