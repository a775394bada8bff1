"""One problem of a study: a case, or the cases that differ in the seed of their data alone."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxreg.results.comparison import Comparison
from jaxreg.results.scores import TUNED_FOR, Measure, value


@dataclass(frozen=True)
class Repeats:
    """Cases that are evidence about one problem, and so count once in a study's standings."""

    name: str
    comparisons: Sequence[Comparison]

    @cached_property
    def measure(self) -> Measure:
        """What all of its cases can be summarised by."""
        timed = all(c.timed or not c.winners for c in self.comparisons)
        timed = timed and any(c.timed for c in self.comparisons)
        return "seconds" if timed else TUNED_FOR[self.comparisons[0].case.score]

    @cached_property
    def optimizers(self) -> list[str]:
        """Those that ran on it, best median first."""
        names = dict.fromkeys(r.optimizer for c in self.comparisons for r in c.ranking)
        return sorted(names, key=lambda name: (not self.solved(name), self.median(name) or 0))

    @cached_property
    def winners(self) -> list[str]:
        """Those that solve it, and that no other surely beats."""
        if len(self.comparisons) == 1:
            return [winner.optimizer for winner in self.comparisons[0].winners]
        solvers = list(filter(self.solved, self.optimizers))
        return [name for name in solvers if not any(self.beats(other, name) for other in solvers)]

    def costs(self, name: str) -> list[float | None]:
        """Return an optimizer's `measure` on each case that it ran; None where it failed."""
        return [value(c[name], self.measure) for c in self.comparisons if name in c]

    def median(self, name: str) -> float | None:
        """Return the median cost, failures counting as worst; None if that is a failure."""
        median = statistics.median(math.inf if c is None else c for c in self.costs(name))
        return median if math.isfinite(median) else None

    def solved(self, name: str) -> bool:
        """Say whether the optimizer succeeded on most of the cases."""
        return self.median(name) is not None

    def beats(self, a: str, b: str) -> bool:
        """Say whether `a` is surely better on most of the cases, and surely worse on none."""
        shared = [c for c in self.comparisons if a in c and b in c]
        return prevails([(c.beats(c[a], c[b]), c.beats(c[b], c[a])) for c in shared])

    def relative_to_best(self, name: str) -> float | None:
        """Return the geometric mean of its cost over each case's best, if it solves the problem."""
        ratios = [r for c in self.comparisons if name in c and (r := c.relative_to_best(c[name]))]
        return statistics.geometric_mean(ratios) if ratios and self.solved(name) else None

    def __contains__(self, name: str) -> bool:
        return any(name in comparison for comparison in self.comparisons)


def problems(comparisons: Sequence[Comparison]) -> list[Repeats]:
    """Group a study's cases by seed family; a case without one stands alone."""
    groups: dict[str | int, list[Comparison]] = {}
    for number, comparison in enumerate(comparisons):
        groups.setdefault(comparison.case.seed_family or number, []).append(comparison)
    return [
        Repeats(group[0].case.seed_family or group[0].case.name, group) for group in groups.values()
    ]


def prevails(duels: Sequence[tuple[bool, bool]]) -> bool:
    """Say whether most are won and none is lost. Each is a pair: surely won, and surely lost."""
    return 2 * sum(won for won, _ in duels) > len(duels) and not any(lost for _, lost in duels)
