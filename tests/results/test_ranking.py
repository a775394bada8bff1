"""What places come from under each score, and that a better place means surely better."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxreg.report.tables.sheets import ranking_sheet, searched_sheet
from jaxreg.results import Curve
from tests.results.made_up import case, comparison, converged, direct, failed, finished, searched

BY_GRADIENTS = case(rank_by="gradients")
NETWORK = {"linear": False, "rank": None, "condition": None}
BY_GAP = case(score="gap", gap_floor=1e-12, **NETWORK)
BY_LOSS = case(score="loss", optimal_loss=None, **NETWORK)


def places(found):
    return {result.optimizer: found.rank(result) for result in found.ranking}


def tuned(name, *scores):
    best = min(score for score in scores if score)
    return converged(name, best / 1e4, best, search_scores=list(scores), trials=128)


def test_either_cost_can_rank_and_both_are_shown():
    results = converged("few", 0.5, 10), converged("cheap", 0.1, 900), direct(0.01)
    by_time, by_gradients = comparison(*results), comparison(*results, on=BY_GRADIENTS)
    assert places(by_time) == {"cheap": 1, "few": 2}
    assert places(by_gradients) == {"few": 1, "cheap": 2}
    for found in (by_time, by_gradients):
        row = next(r for r in ranking_sheet(found).records() if r["optimizer"] == "few")
        assert (row["gradients"], row["time (seconds)"]) == (10, 0.5)
    assert "The direct solve is 10 times faster than cheap" in by_gradients.verdict
    assert "missing" not in by_gradients.verdict


@pytest.mark.parametrize("on", [case(), BY_GRADIENTS])
@pytest.mark.parametrize(
    ("adam", "apart"),
    [
        ((491, 500, 505, 520), True),
        ((491, 500, 505, None), True),
        ((491, 800, 900, 1145), False),
        ((491, None, None, None), False),
        ((750, 750, 750, 750), False),
    ],
)
def test_a_lead_must_exceed_the_luck_of_the_search(on, adam, apart):
    found = comparison(tuned("adam", *adam), tuned("rival", 780, 790, 800, 810), on=on)
    assert places(found) == {"adam": 1, "rival": 2 if apart else 1}
    assert ("could not be told apart" in found.verdict) != apart
    assert " tie" not in found.verdict


def test_the_table_shows_the_spread_between_searches():
    found = comparison(tuned("a", 100, 120, 150, None))
    assert "1.50×, 1 of 4 failed" in repr(found)
    assert found.to_dict()["results"][0]["search_spread"] == 1.5


def test_a_lone_search_is_trusted_less_than_several_that_agree():
    lone = [converged(str(n), steps=n, searched=searched("x"), trials=16) for n in (100, 140, 400)]
    assert list(places(comparison(*lone, on=BY_GRADIENTS)).values()) == [1, 1, 3]


def test_a_seed_that_diverged_to_a_finite_gap_counts_as_failed():
    result = finished("a", 1e-3, seed_steps=[2000, None, 2000], seed_gaps=[1e-3, 1e9, 1e-4])
    assert "a diverged on 1 of 3 seeds" in comparison(result, on=BY_GAP).verdict


def test_a_verdict_says_when_the_luck_was_not_measured():
    found = comparison(converged("a", 1.0, trials=128), converged("b", 2.0, trials=128))
    assert "luck of the search was not measured" in found.verdict


def test_a_chain_of_close_results_shares_a_place_and_shows_who_is_beaten():
    results = [tuned(str(steps), *[steps] * 4) for steps in (100, 107, 114, 300)]
    found = comparison(*results, failed("x"), on=BY_GRADIENTS)
    assert list(places(found).values()) == [1, 1, 1, 4, None]
    assert [row["beaten by"] for row in ranking_sheet(found).records()] == [0, 0, 1, 3, None]
    assert found.verdict.startswith("100 and 107 could not be told apart")


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.lists(st.integers(20, 2000), min_size=4, max_size=4), min_size=2, max_size=7))
def test_places_rise_at_gaps_and_the_best_of_one_surely_beats_all_later(scores):
    found = comparison(*(tuned(str(n), *each) for n, each in enumerate(scores)))
    assert found.rank(found.ranking[0]) == 1
    for a, b in combinations(found.ranking, 2):
        leads_its_place = found.ranking[found.rank(a) - 1] is a
        assert found.rank(a) == found.rank(b) or (
            found.rank(a) < found.rank(b)
            and 1.1 * a.steps < b.steps
            and (found.beats(a, b) or not leads_its_place)
        )


def test_other_seeds_rarely_reverse_a_pair_although_most_are_told_apart():
    random = np.random.default_rng(0)
    orders = []
    for _ in range(20):
        # Each search lands in one of two basins, and somewhat above its bottom.
        bottoms, second = 40 * 30 ** random.random(8), 1 + random.exponential(0.4, 8)
        lucky = random.random((5, 4, 8)) < random.uniform(0.2, 0.9, 8)
        runs = bottoms * np.where(lucky, 1, second) * (1 + random.exponential(0.1, (5, 4, 8)))
        ranks = []
        for run in runs.astype(int):
            results = [tuned(str(n), *map(int, each)) for n, each in enumerate(run.T)]
            ranks.append(list(map(comparison(*results, on=BY_GRADIENTS).rank, results)))
        orders += [np.sign(a - b) for a, b in combinations(np.transpose(ranks), 2)]
    assert np.mean([order.min() < 0 < order.max() for order in orders]) <= 0.02
    assert np.mean(np.abs(orders)) >= 0.5


def test_a_busy_machine_ranks_by_gradients_and_claims_no_ratio_of_times():
    found = comparison(
        converged("a", 1.7, 100, disturbed=True), converged("b", 0.01, 700), direct()
    )
    assert places(found) == {"a": 1, "b": 2}
    assert "too busy" in found.verdict
    assert "as long" not in found.verdict
    assert "faster" not in found.verdict
    assert "vs direct" not in ranking_sheet(found).header
    assert found.to_dict()["ranked_by"] == "evaluations"


def test_a_disturbed_direct_solve_loses_only_its_own_ratio():
    busy = converged("direct solve", 5.0, kind="direct", disturbed=True)
    found = comparison(converged("a", 0.1), converged("b", 0.3), busy)
    assert "3.0 times as long" in found.verdict
    assert "too busy for the direct solve" in found.verdict
    assert found.relative_to_direct(found["a"]) is None


def test_gaps_rank_down_to_their_floor():
    gaps = {"a": 1e-20, "b": 1e-15, "c": 1e-6, "d": 0.0}
    results = [finished(name, gap) for name, gap in gaps.items()]
    found = comparison(*results, failed("e", "diverged", None), on=BY_GAP)
    assert places(found) == {"d": 1, "a": 1, "b": 1, "c": 4, "e": None}
    assert found.relative_to_best(found["c"]) == pytest.approx(1e6)
    assert "Gaps below 1.0e-12 differ by rounding alone." in ranking_sheet(found).notes


@pytest.mark.parametrize("shift", [-1000.0, -3.5, 0.0, 1000.0])
def test_losses_rank_alike_wherever_their_zero_lies(shift):
    def run(name, loss, spread):
        scores = [loss + shift + spread * n for n in range(4)]
        return finished(name, loss=scores[0], search_scores=scores, trials=64)

    results = run("c", 3.55, 0.002), run("a", 3.46, 0.1), run("b", 3.48, 0.002)
    found = comparison(*results, on=BY_LOSS)
    assert places(found) == {"a": 1, "b": 1, "c": 3}
    assert "there is no gap" in found.verdict
    assert len({row[3] for row in ranking_sheet(found).rows[1:]}) == 2
    assert found.to_frame().final_loss[0] == 3.46 + shift


def test_losses_that_differ_by_rounding_share_a_place():
    curve = Curve(steps=[0], evaluations=[0.0], gap=[None], loss=[2.0])
    results = [finished(str(loss), loss=loss, curve=curve) for loss in (1e-30, 1e-20, 1e-6)]
    found = comparison(*results, on=case(score="loss", gap_floor=1e-14, **NETWORK))
    assert list(places(found).values()) == [1, 1, 3]


@pytest.mark.parametrize(("searches", "expected"), [(0, [1, 1, 3]), (4, [1, 2, 3])])
def test_a_small_lead_in_loss_needs_searches_that_agree(searches, expected):
    tuning = {"searched": searched("x"), "trials": 16}
    results = [
        finished(str(loss), None, loss, search_scores=[loss] * searches, **tuning)
        for loss in (0.05, 0.06, 0.2)
    ]
    assert list(places(comparison(*results, on=BY_LOSS)).values()) == expected


def test_the_held_out_loss_ranks_when_it_was_tuned_for():
    a, b = finished("a", 1e-6, 0.1, held_out_loss=0.9), finished("b", 0.1, 0.3, held_out_loss=0.5)
    found = comparison(a, b, on=case(score="held_out", **NETWORK))
    assert places(found) == {"b": 1, "a": 2}
    assert "a held-out loss of 0.5000" in found.verdict


@pytest.mark.parametrize(
    ("gaps", "place"),
    [
        ([2e-3, 4e-3, 8e-3, 16e-3, 32e-3], 2),
        ([2e-3, 4e-3, 8e-3, None, None], 2),
        ([32e-3, 16e-3, 8e-3, 4e-3, 2e-3], 1),
    ],
)
def test_a_lead_in_the_gap_must_hold_seed_by_seed(gaps, place):
    a = finished("a", 4e-3, seed_gaps=[1e-3, 2e-3, 4e-3, 8e-3, 16e-3])
    assert places(comparison(a, finished("b", 8e-3, seed_gaps=gaps), on=BY_GAP))["b"] == place


def test_unequal_gradients_within_the_budget_are_named():
    found = comparison(finished("lbfgs", 1e-9, evaluations=5200), finished("a", 1e-3), on=BY_GAP)
    assert "lbfgs used more gradients in it: 5,200 against 2,000" in found.verdict


@pytest.mark.parametrize("make", [converged, failed])
def test_the_verdict_says_when_the_users_optimizer_was_tuned_less(make):
    adam = converged("adam", searched=searched("learning_rate", "b1", "b2"))
    for names, said in ((["learning_rate"], True), (["learning_rate", "x", "y"], False)):
        found = comparison(make("mine", own=True, searched=searched(*names)), adam)
        assert ("mine had 1 setting tuned and adam had 3" in found.verdict) == said


def test_the_sheet_of_ranges_holds_numbers():
    found = comparison(converged("adam", searched=searched("learning_rate")))
    (row,) = searched_sheet(found).records()
    assert list(row.values()) == ["adam", "learning_rate", 1e-4, 1.0, "log", 0.1]


def test_a_result_has_a_short_repr():
    assert "steps=100" in repr(converged("adam"))
    assert len(repr(converged("adam"))) < 200
