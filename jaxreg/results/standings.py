"""Where each optimizer of a study wins and loses, and how sure that is."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from msgspec import Struct

from jaxreg.results.comparison import Comparison
from jaxreg.results.noise import CONFIDENCE, sign_test
from jaxreg.results.wording import counted, figure, listed, one_line


class Standing(Struct, frozen=True, kw_only=True):
    """One optimizer's record, as lists of case names. Only results on one case are compared."""

    optimizer: str
    wins: list[str]  # better than every other optimizer, beyond noise
    ties: list[str]  # shares the first place
    beaten: list[str]  # converged, but slower than the best beyond noise
    fails: list[str]
    typical_ratio: float | None  # geometric mean of cost over the best's, where it converged

    @property
    def solved(self) -> int:
        """The number of cases on which it converged."""
        return len(self.wins) + len(self.ties) + len(self.beaten)

    @property
    def cases(self) -> int:
        """The number of cases on which it ran."""
        return self.solved + len(self.fails)

    @property
    def record(self) -> str:
        """Where it wins and loses, as the rest of a sentence that starts with its name."""
        outcomes = (
            ("wins on", self.wins),
            ("ties for first on", self.ties),
            ("is beaten on", self.beaten),
            ("fails on", self.fails),
        )
        parts = [f"{verb} {listed(cases, most=3)}" for verb, cases in outcomes if cases]
        return "; ".join(parts)

    @property
    def sentence(self) -> str:
        """The record in words."""
        return f"{one_line(self.optimizer)} {self.record}."


def standings(comparisons: Sequence[Comparison]) -> list[Standing]:
    """Return every optimizer's record: most first places first, then most cases solved."""
    names = dict.fromkeys(result.optimizer for c in comparisons for result in c.ranking)
    return sorted(
        (_standing(name, comparisons) for name in names),
        key=lambda s: (-len(s.wins) - len(s.ties), -s.solved, s.typical_ratio or 0, s.optimizer),
    )


def headline(comparisons: Sequence[Comparison], table: Sequence[Standing]) -> Iterator[str]:
    """Yield the sentences that sum up several cases."""
    if not any(standing.solved for standing in table):
        yield "No optimizer converged on any case."
        return
    first = table[0]
    yield (
        f"{one_line(first.optimizer)} comes first on {len(first.wins) + len(first.ties)} of "
        f"{counted(first.cases, 'case')}"
        + (f" ({len(first.ties)} shared)" if first.ties else "")
        + f" and converges on {first.solved}."
    )
    if len(table) > 1:
        yield _head_to_head(comparisons, first.optimizer, table[1].optimizer)
    most = max(standing.solved for standing in table)
    if most > first.solved:
        names = listed([standing.optimizer for standing in table if standing.solved == most])
        yield f"The most cases, {most}, are solved by {names}."
    if unsolved := [c.case.name for c in comparisons if c.ranking and not c.winners]:
        yield f"No optimizer converges on {listed(unsolved)}."
    yield from _against_direct(comparisons)


def _standing(name: str, comparisons: Sequence[Comparison]) -> Standing:
    outcomes: dict[str, list[str]] = {"wins": [], "ties": [], "beaten": [], "fails": []}
    ratios = []
    for comparison in (c for c in comparisons if name in c):
        result = comparison[name]
        first = "wins" if len(comparison.winners) == 1 else "ties"
        outcome = {None: "fails", 1: first}.get(comparison.rank(result), "beaten")
        outcomes[outcome].append(comparison.case.name)
        if ratio := comparison.relative_to_best(result):
            ratios.append(ratio)
    typical = geometric_mean(ratios) if ratios else None
    return Standing(optimizer=name, typical_ratio=typical, **outcomes)


def _head_to_head(comparisons: Sequence[Comparison], first: str, second: str) -> str:
    shared = [c for c in comparisons if first in c and second in c]
    wins = sum(c.beats(c[first], c[second]) for c in shared)
    losses = sum(c.beats(c[second], c[first]) for c in shared)
    chance = sign_test(wins, losses)
    sure = "more than chance would give" if chance < 1 - CONFIDENCE else "which could be chance"
    return (
        f"Against {one_line(second)}, the next in line, it is better on {wins}, worse on {losses} "
        f"and level on {len(shared) - wins - losses}, {sure} (sign test, p = {chance:.2g})."
    )


def _against_direct(comparisons: Sequence[Comparison]) -> Iterator[str]:
    timed = [c for c in comparisons if c.timed and c.direct and c.direct.seconds and c.winners]
    ratios = [
        ratio
        for c in timed
        if c.direct
        and c.beats(c.direct, c.winners[0])
        and (ratio := c.relative_to_direct(c.winners[0]))
    ]
    cases = f"{counted(len(timed), 'case')} that an optimizer solved"
    if ratios:
        yield (
            f"The direct solve is faster than the best optimizer on {len(ratios)} of the {cases}, "
            f"typically {figure(geometric_mean(ratios), 2)} times."
        )
    elif timed:
        yield f"The direct solve beats the best tuned optimizer on none of the {cases}."
