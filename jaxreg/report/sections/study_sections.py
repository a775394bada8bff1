"""The report's sections across the cases of one run."""

from collections.abc import Iterator, Sequence
from typing import Any

from jaxreg.report.figures.chart import Chart
from jaxreg.report.figures.families import (
    batch_chart,
    batch_families,
    condition_families,
    conditioning_chart,
    has_theory,
)
from jaxreg.report.figures.heatmap import heat_map_charts
from jaxreg.report.figures.profiles import profile_charts
from jaxreg.report.sections.blocks import Block, Picture, Section, Table
from jaxreg.report.sections.runs import Run
from jaxreg.report.sheet import Sheet
from jaxreg.report.tables.grids import FIELD_NAMES, fields_of, grid, remarks_on
from jaxreg.report.tables.study_sheets import (
    cases_sheet,
    repeats_sheet,
    scores_sheet,
    standings_sheet,
)
from jaxreg.report.verdicts.study_verdict import standing_record
from jaxreg.report.wording import one_line
from jaxreg.results.flat import result_rows


def standings(run: Run) -> Iterator[Section]:
    """Rank the optimizers over all cases, and say where each wins and loses."""
    study = run.study
    if not _several(run):
        return
    sheet = standings_sheet(study)
    caption = "wins: surely better than every other."
    if "vs best" in sheet.header:
        caption += (
            " vs best: the geometric mean of its cost over the best one's, only where it "
            "succeeded; read it together with “solved”."
        )
    records = [
        {"optimizer": s.optimizer, "cases": s.cases, "solved": s.solved}
        | {name: len(getattr(s, name)) for name in ("wins", "ties", "beaten", "fails")}
        | {"typical_ratio": s.typical_ratio}
        for s in study.standings
    ]
    rows = [[one_line(s.optimizer), standing_record(s)] for s in study.standings]
    where = Sheet(["optimizer", "record"], rows, sheet.styles)
    blocks: list[Block] = [
        Table(run.name("standings"), sheet, caption, records, title=f"Standings on {study.name}."),
        _folded(run, "records", where, "Where each optimizer wins and loses"),
    ]
    if (repeats := repeats_sheet(study)).rows:
        blocks.append(Table(run.name("repeats"), repeats, title="Results over seeds of the data."))
    yield Section(run.name("standings"), "Standings", blocks)


def heat_map(run: Run) -> Iterator[Section]:
    """Show every optimizer on every case, with the numbers behind the colours."""
    study = run.study
    if not _several(run):
        return
    blocks: list[Block] = []
    if charts := heat_map_charts(study, run.palette):
        caption = "Each optimizer against the best on the same case. Darker is better."
        blocks.append(Picture(run.name("heat-map"), charts, caption))
    scores = scores_sheet(study)
    records = [
        row | {"remarks": remarks_on({r.optimizer: r for r in c.ranking}, timed=False)}
        for row, c in zip(scores.records(), study.comparisons, strict=True)
    ]
    blocks.append(_folded(run, "scores", scores, "Every optimizer's score on each case", records))
    everything = [row for comparison in study.comparisons for row in result_rows(comparison)]
    blocks.append(_folded(run, "cases", cases_sheet(study), "The best on each case", everything))
    for field in fields_of(study.comparisons):
        sheet, records = grid(study, field)
        title = f"{FIELD_NAMES[field].capitalize()} on each case"
        blocks.append(_folded(run, field, sheet, title, records))
    yield Section(run.name("heat-map"), "Case by case", blocks)


def profiles(run: Run) -> Iterator[Section]:
    """Show how often each optimizer is near the best."""
    if charts := profile_charts(run.study, run.palette):
        caption = (
            "The share of cases on which each optimizer is within a factor of the best one; higher "
            "and further left is better. A failure never counts, so a line ends at the share that "
            "succeeded. Only cases on which every optimizer ran are counted."
        )
        picture = Picture(run.name("profiles"), charts, caption)
        yield Section(run.name("profiles"), "Performance profiles", [picture])


def conditioning(run: Run) -> Iterator[Section]:
    """Show how the cost grows with the condition number, for each family of cases."""
    caption = "Problems that differ in their condition number κ alone."
    if families := condition_families(run.study):
        if any(has_theory(family[0].case) for family in families):
            caption += (
                " Grey broken lines are the asymptotic steps of gradient descent (κ) and the heavy "
                "ball (√κ) at their best fixed settings."
            )
        charts = [conditioning_chart(family, run.palette) for family in families]
        pictures = _numbered(run, "conditioning", charts, caption)
        yield Section(run.name("conditioning"), "Conditioning", pictures)


def batch_sizes(run: Run) -> Iterator[Section]:
    """Show what larger batches buy, for each family of cases."""
    caption = (
        "One problem at several batch sizes, tuned afresh for each. The budget counts steps, so "
        "a larger batch sees more rows; where a line flattens, they no longer help."
    )
    if families := batch_families(run.study):
        charts = [batch_chart(family, run.palette) for family in families]
        pictures = _numbered(run, "batch size", charts, caption)
        yield Section(run.name("batch size"), "Batch size", pictures)


def _numbered(run: Run, what: str, charts: Sequence[Chart], caption: str) -> list[Block]:
    return [Picture(run.name(f"{what} {n}"), [chart], caption) for n, chart in enumerate(charts, 1)]


def _folded(
    run: Run, what: str, sheet: Sheet, title: str, records: list[dict[str, Any]] | None = None
) -> Table:
    return Table(run.name(what), sheet, records=records, folded=title, title=f"{title}.")


def _several(run: Run) -> bool:
    return len(run.study.comparisons) > 1 and bool(run.study.standings)
