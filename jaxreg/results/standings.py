"""Where each optimizer of a study wins and loses."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, geometric_mean

from msgspec import Struct

from jaxreg.results.comparison import Comparison
from jaxreg.results.evidence import independent
from jaxreg.results.repeats import Repeats


class Standing(Struct, frozen=True, kw_only=True):
    """One optimizer's record, as lists of the problems' names."""

    optimizer: str
    wins: list[str]  # it alone is unbeaten
    ties: list[str]  # unbeaten, as others are
    beaten: list[str]  # it succeeded, but another was surely better
    fails: list[str]
    # The geometric mean of its cost over the best's, where it succeeded. None for losses, and
    # where the problems have different scores.
    typical_ratio: float | None

    @property
    def solved(self) -> int:
        """The number of problems on which it succeeded."""
        return len(self.wins) + len(self.ties) + len(self.beaten)

    @property
    def cases(self) -> int:
        """The number of problems on which it ran."""
        return self.solved + len(self.fails)


def standings(problems: Sequence[Repeats]) -> list[Standing]:
    """Return every optimizer's record: the most rivals surely beaten first, less those lost to.

    First places alone would reward a noisy optimizer, which nobody can surely beat. Cases on the
    same data share one vote, or a sweep of batch sizes would outweigh the other problems.
    """
    groups = independent(problems)
    leads = [[_leads(c) for problem in group for c in problem.comparisons] for group in groups]

    def order(s: Standing) -> tuple[float, ...]:
        position = fmean(p.optimizers.index(s.optimizer) for p in problems if s.optimizer in p)
        lead = sum(fmean(c[s.optimizer] for c in each) for each in leads)
        return -lead, -len(s.wins) - len(s.ties), -s.solved, s.typical_ratio or 0, position

    names = sorted({name for problem in problems for name in problem.optimizers})
    return sorted((_standing(name, problems) for name in names), key=order)


def _leads(comparison: Comparison) -> Counter[str]:
    """Count the rivals that each surely beats, less those that surely beat it."""
    successes = [result.optimizer for result in comparison.ranking if result.succeeded]
    leads: Counter[str] = Counter()
    for result in comparison.ranking:
        better = comparison.beaten_by(result) or ([] if result.succeeded else successes)
        leads.update(better)
        leads[result.optimizer] -= len(better)
    return leads


def _standing(name: str, problems: Sequence[Repeats]) -> Standing:
    outcomes: dict[str, list[str]] = {"wins": [], "ties": [], "beaten": [], "fails": []}
    entered = [problem for problem in problems if name in problem]
    for problem in entered:
        if name in problem.winners:
            outcome = "wins" if len(problem.winners) == 1 else "ties"
        else:
            outcome = "beaten" if problem.solved(name) else "fails"
        outcomes[outcome].append(problem.name)
    ratios = [ratio for problem in entered if (ratio := problem.relative_to_best(name))]
    alike = len({problem.comparisons[0].case.score for problem in problems}) == 1
    typical = geometric_mean(ratios) if ratios and alike else None
    return Standing(optimizer=name, typical_ratio=typical, **outcomes)
