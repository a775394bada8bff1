"""Results for people: tables of text cells, shared by the terminal, notebooks and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from jaxreg.results.model import Result
from jaxreg.results.noise import steps_interval, time_bounds
from jaxreg.results.wording import MISSING, duration, gap_text, listed, one_line, times, whole

if TYPE_CHECKING:
    from jaxreg.results.comparison import Comparison
    from jaxreg.results.study import Study

_TEXT_COLUMNS = (
    *("optimizer", "status", "flags", "case", "best", "reason", "settings", "record", "change"),
    *("dtype", "bound", "ceiling", "phase", "operation"),
)


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are ready to show. `styles` says what each row is, for emphasis."""

    header: list[str]
    rows: list[list[str]]
    styles: list[str]  # "winner", "baseline", "failed" or ""

    @property
    def left(self) -> list[bool]:
        """For each column, whether it holds words, which align left, or numbers."""
        return [name in _TEXT_COLUMNS for name in self.header]

    def without(self, *names: str) -> "Sheet":
        """Return the sheet less the named columns."""
        keep = [index for index, name in enumerate(self.header) if name not in names]
        rows = [[row[index] for index in keep] for row in self.rows]
        return Sheet([self.header[index] for index in keep], rows, self.styles)

    def to_text(self, title: str, verdict: str) -> str:
        """Return aligned plain text."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust if left else str.rjust for left in self.left]
        table = (
            "  ".join(pad(c, w) for pad, c, w in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        )
        return "\n".join([title, *table, verdict])

    def to_html(self, title: str, verdict: str) -> str:
        """Return a fragment for a notebook, which must not typeset dollar signs in names."""
        head = "".join(f"<th>{escape(name)}</th>" for name in self.header)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in self.rows
        )
        sentences = "<br>".join(map(escape, verdict.splitlines()))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>'
            f"<p>{sentences}</p><table><thead><tr>{head}</tr></thead>"
            f"<tbody>{body}</tbody></table></div>"
        )


def flags(result: Result) -> list[str]:
    """Return what a reader must know before trusting a result."""
    edge = [f"{listed(result.at_edge)} at the edge of its range"] if result.at_edge else []
    return ["chaotic"] * result.chaotic + edge + result.notes


def ranking_sheet(comparison: "Comparison") -> Sheet:
    """Return the ranked table, baselines included, with a star on each name that has flags.

    A column with nothing to say is left out.
    """
    columns: dict[str, Callable[[Result], str]] = {
        "#": lambda r: str(comparison.rank(r) or ""),
        "optimizer": lambda r: one_line(r.optimizer) + (" *" if flags(r) else ""),
        "status": status_text,
        "steps": lambda r: whole(r.steps),
        "interval": _interval,
        "seeds ok": _successes,
        "first hit": lambda r: whole(r.first_hit),
        "gradients": lambda r: whole(r.evaluations),
        "time": _time,
        "vs direct": lambda r: times(comparison.relative_to_direct(r)),
        "final gap": lambda r: gap_text(r.gap),
        "distance": lambda r: gap_text(r.distance),
        "compile": _compile,
    }
    results = comparison.rows
    if all(result.evaluations in (None, result.steps) for result in results):
        del columns["gradients"]
    if comparison.case.rank >= comparison.case.columns:  # only then is the solution unique
        del columns["distance"]
    cells = {name: [cell(result) for result in results] for name, cell in columns.items()}
    always = ("optimizer", "status", "steps", "final gap")
    cells = {n: c for n, c in cells.items() if n in always or set(c) - {"", MISSING}}
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    return Sheet(list(cells), rows, [_row_style(comparison, result) for result in results])


def flags_text(comparison: "Comparison") -> str:
    """Return a line for each starred name."""
    flagged = (result for result in comparison.rows if flags(result))
    return "".join(one_line(f"* {r.optimizer}: {'; '.join(flags(r))}") + "\n" for r in flagged)


def _row_style(comparison: "Comparison", result: Result) -> str:
    """Return "failed", "baseline", "winner" or ""."""
    if not result.converged:
        return "failed"
    if result.kind != "optimizer":
        return "baseline"
    return "winner" if comparison.rank(result) == 1 else ""


def standings_sheet(study: "Study") -> Sheet:
    """Return each optimizer's record over a study's cases."""
    header = ["optimizer", "solved", "wins", "ties", "beaten", "fails", "vs best"]
    rows = [
        [
            one_line(standing.optimizer),
            f"{standing.solved}/{standing.cases}",
            *(str(len(c)) for c in (standing.wins, standing.ties, standing.beaten, standing.fails)),
            times(standing.typical_ratio),
        ]
        for standing in study.standings
    ]
    return Sheet(header, rows, ["" if s.solved else "failed" for s in study.standings])


def cases_sheet(study: "Study") -> Sheet:
    """Return each case's best optimizers."""
    rows = []
    for comparison in study.comparisons:
        best = comparison.winners[0] if comparison.winners else None
        rows.append(
            [
                one_line(comparison.case.name),
                listed([winner.optimizer for winner in comparison.winners], most=2) or "none",
                whole(best.steps if best else None),
                duration(best.seconds if best else None),
                times(comparison.relative_to_direct(best) if best else None),
                f"{sum(r.converged for r in comparison.ranking)}/{len(comparison.ranking)}",
            ]
        )
    styles = ["" if comparison.winners else "failed" for comparison in study.comparisons]
    return Sheet(["case", "best", "steps", "time", "vs direct", "converged"], rows, styles)


def status_text(result: Result) -> str:
    """Write a status for people. A direct solve has no steps to run out of."""
    missed = result.kind == "direct" and result.status == "out_of_steps"
    return "inaccurate" if missed else result.status.replace("_", " ")


def _time(result: Result) -> str:
    if not result.converged or result.seconds is None:
        return MISSING
    if len(result.samples) < 2 or not result.seconds:
        return f"{duration(result.seconds)} (once)"
    low, high = time_bounds(result)
    return f"{duration(result.seconds)} ±{(high - low) / 2 / result.seconds:.0%}"


def _compile(result: Result) -> str:
    if result.compile_seconds is None:
        return MISSING
    return f"{duration(result.compile_seconds)} {'cached' if result.compile_cached else 'cold'}"


def _interval(result: Result) -> str:
    interval = steps_interval(result)
    if not interval or not result.converged:
        return MISSING
    return f"{whole(interval.low)}–{whole(interval.high).replace(MISSING, '∞')}"


def _successes(result: Result) -> str:
    seeds = result.seed_steps
    return f"{len(seeds) - seeds.count(None)}/{len(seeds)}" if len(seeds) > 1 else MISSING
