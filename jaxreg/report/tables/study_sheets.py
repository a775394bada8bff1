"""What the tables of a study hold: standings, each case's best, and repeats over data seeds."""

import math

from jaxreg.report.sheet import Sheet
from jaxreg.report.tables.grids import flag_notes
from jaxreg.report.tables.sheets import interval_text, score_text, status_text
from jaxreg.report.wording import (
    MEASURE_NAMES,
    MISSING,
    Number,
    duration,
    listed,
    measure_text,
    times,
    whole,
)
from jaxreg.results import Comparison, Study
from jaxreg.results.repeats import Repeats
from jaxreg.results.scores import seed_interval
from jaxreg.text import one_line


def standings_sheet(study: Study) -> Sheet:
    """Return each optimizer's record over a study's problems."""
    header = ["optimizer", "solved", "wins", "shared", "beaten", "fails", "vs best"]
    rows = [
        [
            one_line(s.optimizer),
            Number(f"{s.solved}/{s.cases}", s.solved),
            *(whole(len(names)) for names in (s.wins, s.ties, s.beaten, s.fails)),
            times(s.typical_ratio),
        ]
        for s in study.standings
    ]
    notes = []
    if any(standing.ties for standing in study.standings):
        notes.append("shared: it could not be told apart from another for the lead.")
    if len(study.problems) < len(study.comparisons):
        notes.append("Cases that differ only in the seed of their data count as one problem.")
    sheet = Sheet(header, rows, ["" if s.solved else "failed" for s in study.standings], notes)
    return sheet if any(s.typical_ratio for s in study.standings) else sheet.without("vs best")


def cases_sheet(study: Study) -> Sheet:
    """Return each case's best optimizers, and the numbers of the first."""
    cells = list(map(_best, study.comparisons))
    names = ["case", "best", "final gap", "final loss", "held-out loss"]
    names += ["steps", "interval", "gradients", "time", "vs direct", "solved"]
    header = [n for n in names if any(row.get(n, MISSING) != MISSING for row in cells)]
    if all(row.get("gradients") == row.get("steps") for row in cells):
        header = [name for name in header if name != "gradients"]
    rows = [[row.get(name, whole(None)) for name in header] for row in cells]
    styles = ["" if comparison.winners else "failed" for comparison in study.comparisons]
    notes = []
    if any(comparison.winners[1:] for comparison in study.comparisons):
        notes.append("Where several share the lead, the numbers are those of the first.")
    if "interval" in header:
        notes.append("interval: for the median steps, gap or loss, over the scoring seeds.")
    firsts = ((c.case.name, best) for c in study.comparisons for best in c.winners[:1])
    notes += flag_notes(firsts, timed=False)
    if any(comparison.disturbed for comparison in study.comparisons):
        notes.append("busy: the machine was too busy for the case's times to be trusted.")
    return Sheet(header, rows, styles, notes)


def scores_sheet(study: Study) -> Sheet:
    """Return what every optimizer is ranked by on every case, each case in its own measure."""
    names = [standing.optimizer for standing in study.standings]
    rows = [
        [one_line(c.case.name), MEASURE_NAMES[c.measure], *(_score(c, name) for name in names)]
        for c in study.comparisons
    ]
    header = ["case", "ranked by", *map(one_line, names)]
    note = "In brackets: the place. Those that could not be told apart share one."
    placed = ((c.case.name, result) for c in study.comparisons for result in c.ranking)
    return Sheet(header, rows, [""] * len(rows), [note, *flag_notes(placed, timed=False)])


def repeats_sheet(study: Study) -> Sheet:
    """Return each optimizer's median and interval over the data seeds of each repeated problem."""
    rows, styles = [], []
    for problem in (problem for problem in study.problems if problem.comparisons[1:]):
        for name in problem.optimizers:
            rows.append([one_line(problem.name), one_line(name), *_summary(problem, name)])
            first = "winner" if name in problem.winners else ""
            styles.append(first if problem.solved(name) else "failed")
    header = ["problem", "optimizer", "measure", "median", "low", "high", "confidence", "solved"]
    note = "The median over seeds of the data, and its interval. A failure counts as the worst."
    return Sheet(header, rows, styles, [note])


def _score(comparison: Comparison, name: str) -> str:
    if name not in comparison:
        return ""
    result = comparison[name]
    text = status_text(result)
    if result.succeeded:
        text = f"{score_text(comparison, result)} ({comparison.rank(result)})"
    return Number(text + " *" * bool(result.flags), comparison.cost(result))  # units differ by row


def _summary(problem: Repeats, name: str) -> list[str]:
    def write(value: float | None) -> Number:
        if value == math.inf:
            return Number("∞")
        return Number(measure_text(value, problem.measure), value)  # units differ between rows

    costs = problem.costs(name)
    solved = len(costs) - costs.count(None)
    interval = seed_interval(costs) if problem.solved(name) else None
    low, high, confidence = interval or (None, None, None)
    return [
        MEASURE_NAMES[problem.measure],
        *map(write, (problem.median(name), low, high)),
        Number(f"{confidence:.0%}" if confidence else MISSING, confidence),
        Number(f"{solved}/{len(costs)}", solved),
    ]


def _best(comparison: Comparison) -> dict[str, str]:
    solved = sum(result.succeeded for result in comparison.ranking)
    cells: dict[str, str] = {
        "case": one_line(comparison.case.name),
        "best": listed([winner.optimizer for winner in comparison.winners], most=2) or "none",
        "solved": Number(f"{solved}/{len(comparison.ranking)}", solved),
    }
    for best in comparison.winners[:1]:
        time = duration(best.seconds)
        cells["case"] += " *" if best.flags else ""
        cells[MEASURE_NAMES[comparison.measure]] = score_text(comparison, best)
        if comparison.case.score == "steps":  # otherwise they are the budget, and no result
            cells |= {"steps": whole(best.steps), "gradients": whole(best.evaluations)}
        cells |= {
            "interval": interval_text(comparison, best),
            "time": Number(f"{time} (busy)", time.value, time.unit)
            if comparison.disturbed
            else time,
            "vs direct": times(comparison.relative_to_direct(best)),
        }
    return cells
