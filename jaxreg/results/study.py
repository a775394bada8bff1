"""The comparisons of several cases, and what they show together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jaxreg.results.comparison import Comparison
from jaxreg.results.flat import frame
from jaxreg.results.records import plain
from jaxreg.results.sheets import standings_sheet
from jaxreg.results.standings import Standing, headline, standings
from jaxreg.results.wording import counted, one_line

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Study:
    """What a study found. It is not `complete` while planned results or times are missing."""

    name: str
    comparisons: Sequence[Comparison]
    complete: bool = True

    @cached_property
    def standings(self) -> list[Standing]:
        """Each optimizer's wins, ties, losses and failures, best first."""
        return standings(self.comparisons)

    @cached_property
    def headline(self) -> str:
        """The study in a few sentences."""
        unfinished = "This study is unfinished: run the same command again to go on."
        sentences = [] if self.complete else [unfinished]
        if len(self.comparisons) == 1:
            sentences.append(self.comparisons[0].verdict)
        elif self.standings:
            sentences.extend(headline(self.comparisons, self.standings))
        return " ".join(sentences) or "This study has no results."

    @property
    def verdict(self) -> str:
        """The headline, then a line for each optimizer on where it wins and loses."""
        records = self.standings if len(self.comparisons) > 1 else []
        return "\n".join([self.headline, *(standing.sentence for standing in records)])

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `jaxreg run --json` prints."""
        return {
            "name": self.name,
            "complete": self.complete,
            "verdict": self.verdict,
            "standings": plain(self.standings),
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return one row for each optimizer and baseline on each case."""
        return frame(self.comparisons)

    def __getitem__(self, name: str) -> Comparison:
        for comparison in self.comparisons:
            if comparison.case.name == name:
                return comparison
        raise KeyError(f"No case {name!r}. Choose from: {[c.case.name for c in self.comparisons]}")

    def __repr__(self) -> str:
        return standings_sheet(self).to_text(self._title, self.verdict)

    def _repr_html_(self) -> str:
        return standings_sheet(self).to_html(self._title, self.verdict)

    @property
    def _title(self) -> str:
        return f"{one_line(self.name)}: {counted(len(self.comparisons), 'case')}"
