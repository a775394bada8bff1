"""Print a comparison or a study so that it reads well at the terminal's width."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxreg.cli.terminal import console

if TYPE_CHECKING:
    from rich.console import Console

    from jaxreg.report.notebook import Comparison, Study
    from jaxreg.report.sheet import Sheet
    from jaxreg.results import Result

_GUTTER = 2
_NAME_COLUMNS = ("optimizer", "case", "problem", "best")  # these may wrap; numbers never do
_NARROWEST_NAME = 19
# What does not fit beside the ranking moves to a second table, in this order.
_MOVABLE = (
    *("compile", "distance", "first hit", "interval", "seeds ok", "final loss", "held-out loss"),
    *("final gap", "vs direct", "beaten by", "steps"),
)
_MOVABLE_IN_A_STUDY = ("vs direct", "time", "gradients", "solved", "interval")


def print_comparison(comparison: "Comparison") -> None:
    """Print the ranking, each optimizer's settings and flags, and the verdict."""
    from jaxreg.report.tables.sheets import ranking_rule, ranking_sheet
    from jaxreg.report.wording import MEASURE_NAMES
    from jaxreg.text import one_line

    out = console()
    out.print(one_line(comparison.case.name), style="bold")
    out.print(comparison.description)
    out.print(ranking_rule(comparison), end="\n\n")
    sheet = ranking_sheet(comparison)
    movable = [name for name in _MOVABLE if name != MEASURE_NAMES[comparison.measure]]
    _print_fitted(out, sheet, movable=movable, key="optimizer")
    _print_notes(out, [note for note in sheet.notes if not note.startswith("*")])

    codes = [(result.optimizer, result.code) for result in comparison.ranking if result.code]
    # The terminal wraps these lines, not we, so that each is copied whole.
    _print_list(out, "Best settings", codes, wrap=False)
    remarks = [
        (result.optimizer, "; ".join(remark))
        for result in comparison.rows
        if (remark := [*_explanation(result), *result.flags])
    ]
    _print_list(out, "Flags (*) and failures", remarks, wrap=True)
    out.print(comparison.verdict, style="bold", soft_wrap=not out.is_terminal)


def print_study(study: "Study") -> None:
    """Print each case's best optimizers, each optimizer's record, and the verdict."""
    from jaxreg.report.tables.study_sheets import (
        cases_sheet,
        repeats_sheet,
        scores_sheet,
        standings_sheet,
    )
    from jaxreg.report.verdicts.study_verdict import standing_sentence
    from jaxreg.text import one_line

    out = console()
    if len(study.comparisons) == 1 and study.complete:
        print_comparison(study.comparisons[0])
        return
    out.print(one_line(study.name), style="bold", end="\n\n")
    if study.standings:
        cases, scores = cases_sheet(study), scores_sheet(study)
        _print_fitted(out, cases, movable=_MOVABLE_IN_A_STUDY, key="case")
        _print_notes(out, cases.notes)
        # With many optimizers the scores do not fit, and are left to the report.
        fits = len(study.standings) > 1 and _least_width(scores) <= out.width
        for sheet in (*[scores] * fits, repeats_sheet(study), standings_sheet(study)):
            if sheet.rows:
                print_sheet(out, sheet)
                _print_notes(out, sheet.notes)
        out.print("\n".join(map(standing_sentence, study.standings)), end="\n\n")
    out.print(study.headline, style="bold", soft_wrap=not out.is_terminal)


def print_sheet(out: "Console", sheet: "Sheet") -> None:
    """Print a table and a blank line. Words wrap if they must; no cell is ever cut short."""
    out.print(sheet.to_rich(), width=max(out.width, _least_width(sheet)), crop=False)
    out.print()


def _print_notes(out: "Console", notes: Sequence[str]) -> None:
    if notes:
        out.print("\n".join(notes), style="dim", end="\n\n")


def _explanation(result: "Result") -> list[str]:
    """Return why a result failed, unless its row in the table already says it all."""
    merely_slow = result.kind == "optimizer" and result.status == "out_of_steps"
    return [result.message] if result.message and not (merely_slow and not result.first_hit) else []


def _print_fitted(out: "Console", sheet: "Sheet", *, movable: Sequence[str], key: str) -> None:
    moved: list[str] = []
    for name in movable:
        if name in sheet.header and _least_width(sheet.without(*moved)) > out.width:
            moved.append(name)
    print_sheet(out, sheet.without(*moved))
    if moved:
        print_sheet(out, sheet.without(*set(sheet.header) - {key, *moved}))


def _least_width(sheet: "Sheet") -> int:
    from rich.cells import cell_len

    total = -_GUTTER
    for name, *cells in zip(sheet.header, *sheet.rows, strict=True):
        width = max(map(cell_len, [name, *cells]))
        wraps = name in (*_NAME_COLUMNS, "reason")
        total += _GUTTER + (min(width, _NARROWEST_NAME) if wraps else width)
    return total


def _print_list(out: "Console", title: str, entries: list[tuple[str, str]], *, wrap: bool) -> None:
    from jaxreg.text import one_line

    if not entries:
        return
    out.print(title, style="underline")
    width = min(_NARROWEST_NAME, max(len(name) for name, _ in entries))
    for name, text in entries:
        line = f"{one_line(name):{width}}  {one_line(text)}"
        if wrap:
            line = textwrap.fill(line, out.width, subsequent_indent=" " * (width + _GUTTER))
        out.print(line, soft_wrap=True)
    out.print()
