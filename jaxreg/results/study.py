"""The comparisons of several cases, and what they show together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxreg.results.comparison import Comparison
from jaxreg.results.evidence import Group, independent
from jaxreg.results.repeats import Repeats, problems
from jaxreg.results.standings import Standing, standings


@dataclass(frozen=True)
class Study:
    """What a study found. It is not `complete` while planned results or times are missing."""

    name: str
    comparisons: Sequence[Comparison]
    complete: bool = True

    @cached_property
    def problems(self) -> list[Repeats]:
        """Its cases, with those that differ in the seed of their data alone taken together."""
        return problems(self.comparisons)

    @cached_property
    def groups(self) -> list[Group]:
        """Its problems, with those on the same data taken together: the units of its tests."""
        return independent(self.problems)

    @cached_property
    def standings(self) -> list[Standing]:
        """Each optimizer's record over the problems, best first."""
        return standings(self.problems)

    def __getitem__(self, name: str) -> Comparison:
        for comparison in self.comparisons:
            if comparison.case.name == name:
                return comparison
        raise KeyError(f"No case {name!r}. Choose from: {[c.case.name for c in self.comparisons]}")
