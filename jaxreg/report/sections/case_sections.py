"""The report's sections on single cases: ranking, convergence, tuning, settings and failures."""

from collections.abc import Callable, Iterator, Sequence

from jaxreg.report.figures.chart import Chart
from jaxreg.report.figures.convergence import convergence_charts
from jaxreg.report.figures.tuning import tuning_charts
from jaxreg.report.sections.blocks import Block, Picture, Section, Table, Text
from jaxreg.report.sections.runs import Run
from jaxreg.report.sheet import Sheet
from jaxreg.report.tables.sheets import ranking_rule, ranking_sheet, searched_sheet, status_text
from jaxreg.report.verdicts.verdict import comparison_verdict
from jaxreg.report.wording import counted, describe, duration, gap_text, listed, one_line
from jaxreg.results import Comparison
from jaxreg.results.flat import result_rows
from jaxreg.results.scores import seed_scores

_LONG_TABLE = 16  # rows; a longer table of details starts folded
_TUNING_CAPTIONS = {
    "rate": "Against the learning rate: the best setting with only its rate changed. A wide "
    "valley is easy to tune, and values beyond an axis rest on its edge.",
    "trials": "Against the trials: the best whole run so far, and last the setting that was "
    "chosen, which further checks may have preferred to a lower one.",
    "searches": "Each search: the best that each independent search found, so that a long row "
    "shows how much luck counts.",
}


def cases(run: Run) -> Iterator[Section]:
    """Show a lone case in full, and each of several cases folded under its winners."""
    comparisons = run.study.comparisons
    if len(comparisons) == 1:
        yield from _parts(run, comparisons[0])
    elif comparisons:
        yield Section(run.name("cases"), "Cases", [_folded(run, c) for c in comparisons])


def failures(run: Run) -> Iterator[Section]:
    """List every result that failed, with its reason."""
    rows = [
        [
            one_line(comparison.case.name),
            one_line(result.optimizer),
            status_text(result),
            one_line(result.message)
            or ("" if result.gap is None else f"The final gap was {gap_text(result.gap)}."),
        ]
        for comparison in run.study.comparisons
        for result in comparison.rows
        if not result.succeeded
    ]
    if not rows:
        return
    sheet = Sheet(["case", "optimizer", "status", "reason"], rows, [""] * len(rows))
    if len(run.study.comparisons) == 1:
        sheet = sheet.without("case")
    statuses = [row[2] for row in rows]
    tally = listed([f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)])
    folded = f"Show all {len(rows):,}" if len(rows) > _LONG_TABLE else ""
    table = Table(run.name("failures"), sheet, folded=folded, title=f"Failures on {run.title}.")
    summary = Text(f"{counted(len(rows), 'result')} failed: {tally}.")
    yield Section(run.name("failures"), "Failures", [summary, table])


def _folded(run: Run, comparison: Comparison) -> Section:
    blocks: list[Block] = [Text(comparison_verdict(comparison), "verdict")]
    for part in _parts(run, comparison):
        blocks += part.blocks
    winners = [winner.optimizer for winner in comparison.winners]
    solved = sum(result.succeeded for result in comparison.ranking)
    verb = "converged" if comparison.case.score == "steps" else "finished"
    summary = f"{solved} of {len(comparison.ranking)} {verb}"
    if winners:
        summary = f"{listed(winners, most=2)} {'lead' if winners[1:] else 'wins'}; {summary}"
    return Section(run.name("", comparison), comparison.case.name, blocks, summary)


def _parts(run: Run, comparison: Comparison) -> Iterator[Section]:
    def name(what: str) -> str:
        return run.name(what, comparison)

    case = comparison.case
    description = describe(case, comparison.environment.dtype)
    texts = [Text(text, "quiet") for text in (case.about, f"{description}.", *case.notes) if text]
    ranking = Table(
        name("ranking"),
        ranking_sheet(comparison),
        f"{ranking_rule(comparison)} Bold: no other is surely better.",
        result_rows(comparison),
        title=f"Tuned optimizers on {case.name}: {description}.",
        spare=_spare_columns(comparison),
    )
    yield Section(name("ranking"), "Ranking", [*texts, ranking])

    if charts := convergence_charts(comparison, run.palette):
        caption = _convergence_caption(comparison)
        picture = Picture(name("convergence"), charts, caption, preview=True)
        yield Section(name("convergence"), "Convergence", [picture])

    blocks: list[Block] = []
    if charts := tuning_charts(comparison, run.palette):
        blocks.append(Picture(name("tuning"), charts, _tuning_caption(comparison, charts)))
    yield Section(name("tuning"), "Tuning", [*blocks, *_settings(name, comparison)])


def _spare_columns(comparison: Comparison) -> list[str]:
    """Return the ranking's columns that a paper can do without, those that say least first."""
    case = comparison.case
    successes = [result for result in comparison.ranking if result.succeeded]
    spare = {
        "compile": True,
        "gradients": comparison.measure != "evaluations"
        and all(result.evaluations == result.steps for result in successes),
        "seeds ok": all(None not in seed_scores(result, case) for result in successes),
        "first hit": True,
        "vs direct": True,
        "final loss": case.score != "loss",
    }
    return [name for name, dispensable in spare.items() if dispensable]


def _convergence_caption(comparison: Comparison) -> str:
    case = comparison.case
    caption = "The run of each optimizer's best setting."
    if case.score == "steps":
        caption += (
            " A large marker shows where it stays within the tolerance; dashed lines never do."
        )
    if case.seeds > 1:
        caption += " Lines are medians, and bands span the seeds."
    if case.batch_size and comparison.conjugate_gradient:
        caption += (
            " Conjugate gradient takes all the rows at each step, so it is drawn by time only."
        )
    return caption


def _tuning_caption(comparison: Comparison, charts: Sequence[Chart]) -> str:
    sentences = [_TUNING_CAPTIONS[chart.name] for chart in charts if chart.name in _TUNING_CAPTIONS]
    if any(trial.chaotic for result in comparison.ranking for trial in result.sensitivity):
        sentences.append("Rounding alone changes the steps of a ringed trial, so it cannot win.")
    if comparison.case.seeds > 1:
        sentences.append("These runs use the tuning seeds, so they can differ from the ranking.")
    spent = duration(comparison.tuning_seconds)
    return " ".join([*sentences, f"Tuning took {spent} in all, which is in no optimizer's time."])


def _settings(name: Callable[[str], str], comparison: Comparison) -> Iterator[Table]:
    """Yield the best settings, and the ranges in which they were sought."""
    case = comparison.case.name
    if built := [result for result in comparison.ranking if result.code]:
        rows = [[one_line(r.optimizer) + " *" * bool(r.flags), one_line(r.code)] for r in built]
        notes = [one_line(f"* {r.optimizer}: {'; '.join(r.flags)}") for r in built if r.flags]
        yield Table(
            name("settings"),
            Sheet(["optimizer", "settings"], rows, [""] * len(rows), notes),
            records=[
                {"optimizer": r.optimizer, "settings": r.code, "flags": "; ".join(r.flags)}
                for r in built
            ],
            folded="Show the best settings" if len(rows) > _LONG_TABLE else "",
            title=f"The best settings on {case}.",
        )
    if any(result.searched for result in comparison.ranking):
        yield Table(
            name("searched"),
            searched_sheet(comparison),
            folded="What was tuned, and over which ranges",
            title=f"What was tuned on {case}, and over which ranges.",
        )
