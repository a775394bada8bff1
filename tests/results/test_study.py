"""Standings and verdicts over several cases."""

import json

import pytest

from jaxreg.report.notebook import Study
from jaxreg.report.sections.methods_paragraph import methods_paragraph
from jaxreg.report.tables.grids import grid
from jaxreg.report.tables.study_sheets import cases_sheet, repeats_sheet, scores_sheet
from tests.results.made_up import (
    case,
    comparison,
    converged,
    direct,
    failed,
    finished,
    searched,
    seeded,
)

MIXED = Study(
    "mixed",
    [
        comparison(converged("a", 1.0), converged("b", 4.0), direct(), on=case("easy")),
        comparison(converged("a", 1.0), converged("b", 1.01), direct(), on=case("close")),
        comparison(converged("a", 1.0), converged("b", 9.0), direct(), on=case("tall")),
        comparison(failed("a"), converged("b", 1.0), direct(), on=case("hard")),
        comparison(failed("a"), failed("b"), direct(), on=case("hopeless")),
    ],
)


def test_each_case_is_a_win_a_tie_a_loss_or_a_failure():
    a, b = MIXED.standings
    assert (a.wins, a.ties, a.fails) == (["easy", "tall"], ["close"], ["hard", "hopeless"])
    assert (b.wins, b.beaten) == (["hard"], ["easy", "tall"])
    assert b.typical_ratio == pytest.approx((4 * 1.01 * 9 * 1) ** 0.25)


def test_the_verdict_says_where_and_how_surely():
    for words in (
        "a comes first on 3 of 5 cases (1 shared)",
        "better on 2, worse on 1 and not told apart on 2, which could be chance",
        "The most cases, 4, are solved by b.",
        "No optimizer converges on hopeless.",
        "a wins on easy and tall; shares the lead on close; fails on hard and hopeless.",
    ):
        assert words in MIXED.verdict


def test_a_lead_on_many_cases_is_called_sure():
    cases = [comparison(converged("a", 1), converged("b", 2), on=case(str(n))) for n in range(8)]
    assert "more than chance" in Study("long", cases).verdict


def duel(a, b, name, **fields):
    on = case(name, rank_by="gradients", **fields)
    results = (converged(n, steps=s) if s else failed(n) for n, s in (("a", a), ("b", b)))
    return comparison(*results, on=on)


@pytest.mark.parametrize("same", [{"batch_family": "p"}, {"digest": "p"}])
def test_cases_on_the_same_data_count_once(same):
    sweep = [duel(100, 300, f"p {n}", **same) for n in range(8)]
    assert "sign test" not in Study("s", sweep).headline
    study = Study("s", [*sweep, duel(300, 100, "q", digest="q"), duel(300, 100, "r", digest="r")])
    assert study.standings[0].optimizer == "b"
    assert "which leaves 3 problems" in study.headline
    assert "b is better on 2, worse on 1 and not told apart on 0" in study.headline


def test_a_grid_of_batch_sizes_and_data_seeds_is_one_problem():
    cases = [
        duel(100, 300, f"{size} {seed}", seed_family=f"b={size}", batch_family=f"s={seed}")
        for size in range(6)
        for seed in range(2)
    ]
    assert len(Study("s", cases).groups) == 1


def test_the_verdict_gives_the_size_of_a_lead_with_its_interval():
    pairs = (100, 200), (50, 150), (100, 400), (20, 100), (100, None), (None, None)
    study = Study("s", [duel(a, b, str(n)) for n, (a, b) in enumerate(pairs)])
    assert "ratio of b to a over the problems is 4.0 (94% interval: 2.0 to ∞)" in study.headline


def test_a_lone_problem_is_tested_over_its_data_seeds():
    headline = Study("s", repeated(*[(100, 100 * n) for n in range(2, 9)])).headline
    assert (
        f"of 7 data seeds, more than chance would give (sign test, p = {2 / 2**7:.2g})" in headline
    )
    assert "over the data seeds is 5.0 (98% interval: 2.0 to 8.0)" in headline


def test_equal_records_are_named_together():
    study = Study("s", [duel(100, 300, "p"), duel(300, 100, "q")])
    assert study.headline.startswith("a and b each come first on 1 of 2 cases and converge on 2.")


def test_an_unfinished_study_says_so_first():
    assert Study("s", MIXED.comparisons, False).verdict.startswith("This study is unfinished")


@pytest.mark.parametrize("study", [MIXED, Study("empty", [], False)])
def test_every_view_holds_every_case(study):
    document = json.loads(json.dumps(study.to_dict(), allow_nan=False))
    assert len(document["comparisons"]) == len(study.comparisons)
    assert len(study.to_frame()) == 3 * len(study.comparisons)
    assert study.headline in study._repr_html_()
    assert study.headline in repr(study)


def repeated(*steps):
    cases = [case(f"p {n}", seed_family="p", rank_by="gradients") for n in range(len(steps))]
    return [
        comparison(converged("a", steps=a) if a else failed("a"), converged("b", steps=b), on=on)
        for (a, b), on in zip(steps, cases, strict=True)
    ]


def test_repeats_over_data_seeds_count_as_one_problem():
    other = comparison(converged("a", 2.0), converged("b", 1.0), on=case("q"))
    study = Study("s", [*repeated(*[(100 + n, 300) for n in range(8)]), other])
    assert [(s.optimizer, s.wins, s.cases) for s in study.standings] == [
        ("a", ["p"], 2),
        ("b", ["q"], 2),
    ]
    assert "better on 1, worse on 1" in study.verdict
    assert "could be chance" in study.verdict


def test_repeats_give_a_median_and_an_interval():
    study = Study("s", repeated((110, 300), (90, 310), (None, 320), (100, 330), (120, 340)))
    a, b = repeats_sheet(study).records()
    assert (a["median"], a["low"], a["high"], a["solved"]) == (110, 90, None, 4)
    assert (b["median"], b["low"], b["high"], b["confidence"]) == (320, 300, 340, 1 - 2 / 2**5)
    (family,) = json.loads(json.dumps(study.to_dict(), allow_nan=False))["repeats"]
    assert (family["measure"], family["results"][1]["median"]) == ("evaluations", 320)
    assert family["winners"] == ["a", "b"]  # b is surely better where a fails


def test_standings_under_a_loss_have_an_order_and_no_ratio():
    cases = [case(name, score="loss", optimal_loss=None) for name in "xy"]
    results = [finished(name, loss=loss) for name, loss in (("a", 2.0), ("b", -1.0), ("c", -3.0))]
    study = Study("s", [comparison(*results, on=on) for on in cases])
    assert [(s.optimizer, s.typical_ratio) for s in study.standings] == [(n, None) for n in "cba"]
    assert cases_sheet(study).records()[0]["final loss"] == -3.0
    assert "There is no gap on x and y" in study.verdict


def test_a_study_says_where_only_weight_decay_made_the_footing_unequal():
    def on(name, score, *extra):
        scores = {"gap": 0.1, "held_out_loss": 0.2}
        mine = finished("mine", own=True, searched=searched("learning_rate", "x"), **scores)
        rival = finished("adamw", searched=searched("learning_rate", "b1", *extra), **scores)
        return comparison(mine, rival, on=case(name, score=score))

    study = Study("s", [on("p", "gap"), on("q", "held_out", "weight_decay")])
    for words in (
        "mine had 2 settings tuned and adamw had 3 on q: for an equal footing, give your function",
        "The held-out rows also chose the settings on q.",
        "With so few trials, better settings may change the order.",
    ):
        assert words in study.headline
    assert "some of the others on 1 case." in methods_paragraph(study)
    assert "`.space`" in on("q", "held_out", "weight_decay", "b2").verdict


SCORED = Study(
    "s",
    [
        comparison(seeded("a", [90, 100, 120]), failed("b"), on=case("race", rank_by="gradients")),
        comparison(finished("a", 0.02), finished("b", 0.001), on=case("fixed", score="gap")),
    ],
)


def test_scores_give_each_case_in_its_own_measure():
    sheet = scores_sheet(SCORED)
    race, fixed = (dict(zip(sheet.header, row, strict=True)) for row in sheet.rows)
    assert (race["ranked by"], race["a"], race["b"]) == ("gradients", "100 (1)", "out of steps")
    assert (fixed["ranked by"], fixed["a"], fixed["b"]) == (
        "final gap",
        "2.0e-02 (2)",
        "1.0e-03 (1)",
    )
    assert [(row["a"], row["b"]) for row in sheet.records()] == [(100, None), (0.02, 0.001)]


def test_a_budget_is_not_shown_as_steps_to_the_tolerance():
    assert [row["steps"] for row in cases_sheet(SCORED).records()] == [100, None]
    assert [row["case"] for row in grid(SCORED, "steps")[1]] == ["race"]
    assert grid(SCORED, "gap")[0].notes == ["Tuning sought something else on race."]
    assert "on fixed are of the whole budget" in grid(SCORED, "seconds")[0].notes[0]


def test_a_study_keeps_the_caveats_of_its_cases():
    mine = converged("mine", own=True, disturbed=True, searched=searched("learning_rate"))
    rival = converged("adam", searched=searched("learning_rate", "b1"))
    verdict = Study("s", [comparison(mine, rival, direct(), on=case(n)) for n in "xy"]).verdict
    assert "mine had 1 setting tuned and adam had 2" in verdict
    assert "too busy for times to be compared on x and y" in verdict
    assert "direct solve" not in verdict
