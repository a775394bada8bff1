"""Terminal tables at real widths."""

import io

import pytest
from rich.console import Console

from jaxreg.cli import tables
from jaxreg.report.notebook import Study
from tests.results import made_up
from tests.results.made_up import HOSTILE, comparison, converged, direct, failed, seeded


@pytest.fixture
def printed(monkeypatch):
    def capture(show, what, width):
        out = Console(file=io.StringIO(), width=width, markup=False, highlight=False)
        monkeypatch.setattr(tables, "console", lambda: out)
        show(what)
        return out.file.getvalue()

    return capture


@pytest.mark.parametrize("width", [80, 120])
def test_58_optimizers_fit_with_every_number_whole(printed, width):
    results = [converged(f"schedule_free_sgd{n}", 0.0123 * n, 1000 + n) for n in range(1, 57)]
    results += [converged("warm", compile_cached=True, evaluations=777), failed("late"), direct()]
    text = printed(tables.print_comparison, comparison(*results), width)
    table = text[: text.index("Best settings")]
    assert max(map(len, table.splitlines())) <= width
    assert "…" not in text
    for cell in ("schedule_free_sgd56", "1,056", "689 ms ±3%", "690×", "1.0e-12", "out of steps"):
        assert cell in table
    for cell in ("50.0 ms cached", "50.0 ms cold", "777", "first hit", "budget 2,000"):
        assert cell in table.replace("\n", " ").replace("  ", " ")
    assert text.rstrip().endswith("did not converge.")


def test_settings_stay_on_one_line_and_flags_are_explained(printed):
    code = f"optax.adam({'learning_rate=0.123456789, ' * 6})"
    flagged = converged("adam", code=code, chaotic=True, at_edge=["b1"])
    text = printed(
        tables.print_comparison, comparison(flagged, failed("b", "error", message="Oops.")), 80
    )
    for words in (code, "adam *", "chaotic; b1 at the edge of its range", "Oops."):
        assert words in text


def test_seeds_show_their_interval_and_successes(printed):
    text = printed(tables.print_comparison, comparison(seeded("a", [90, None, 110])), 80)
    assert "90 to ∞" in text
    assert "2/3" in text


def test_names_cannot_drive_the_terminal(printed):
    results = [converged(name, code=name, notes=[name]) for name in HOSTILE]
    cases = [comparison(*results, on=made_up.case(name)) for name in HOSTILE]
    text = printed(tables.print_study, Study(HOSTILE[3], cases), 120)
    text += printed(tables.print_comparison, cases[3], 120)
    assert "\x1b" not in text
    assert r"[red]x\x1b[2J\nnext" in text


def test_a_study_ends_with_its_verdict(printed):
    study = made_up.study(3)
    text = printed(tables.print_study, study, 80)
    assert text.rstrip().endswith(study.headline)
    assert all(case.case.name in text for case in study.comparisons)


@pytest.mark.parametrize("width", [60, 120])
def test_a_study_shows_intervals_and_the_numbers_of_those_that_lost(printed, width):
    results = seeded("a", [90, 100, 120]), seeded("b", [700, 777, 800]), direct()
    cases = [comparison(*results, on=made_up.case(name * 19, rank_by="gradients")) for name in "pq"]
    study = Study("s", cases)
    tables_only = printed(tables.print_study, study, width).replace(study.headline, "")
    assert "90 to 120" in tables_only
    assert "777 (2)" in tables_only
    assert max(map(len, tables_only.splitlines())) <= width
