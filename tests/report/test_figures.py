"""What the figures draw is what the results say."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from jaxreg.report.conditioning import families
from jaxreg.report.convergence import curve_seconds, draw_convergence
from jaxreg.report.heatmap import draw_heatmap
from jaxreg.report.pens import Pens, series_id
from jaxreg.report.profiles import cost_ratios, draw_profiles
from jaxreg.report.tuning import draw_tuning
from jaxreg.results import Curve, Study
from tests.results.made_up import case, comparison, converged, direct, failed

STUDY = Study(
    "two",
    [
        comparison(converged("a", 1.0, 100), converged("b", 4.0, 50), on=case("one")),
        comparison(failed("a", step_seconds=1e-9), converged("b", 9.0), on=case("two")),
    ],
)


def line(panel, name):
    return next(x for x in panel.lines if x.get_gid() == f"series-{series_id(name)}")


def test_a_line_search_pays_for_its_evaluations_on_the_time_axis():
    curve = Curve(steps=[0, 1, 2], evaluations=[0, 9, 10], gap=[1, 0.1, 0.01])
    assert curve_seconds(failed("a", curve=curve, step_seconds=5.0)) == [0, 9, 10]
    assert curve_seconds(converged("a", 18.0, 1, evaluations=9, curve=curve)) == [0, 18, 20]


def test_a_diverged_curve_leaves_through_the_top():
    curve = Curve(steps=[0, 1, 2], evaluations=[0, 1, 2], gap=[1, 5, None])
    found = comparison(failed("a", "diverged", None, curve=curve), converged("b"), direct())
    figure = draw_convergence(found, ["a", "b"])
    assert [p.get_xlabel() for p in figure.axes] == ["steps", "gradient evaluations", "seconds"]
    assert line(figure.axes[0], "a").get_ydata()[-1] > figure.axes[0].get_ylim()[1]
    assert {"a (diverged)", "direct solve"} <= {text.get_text() for text in figure.texts}


def test_profiles_count_failures():
    assert cost_ratios(STUDY.comparisons, "a", "seconds") == [1, math.inf]
    assert cost_ratios(STUDY.comparisons, "a", "evaluations") == [2, math.inf]
    by_time = draw_profiles(STUDY, ["a", "b"]).axes[0]
    assert [line(by_time, name).get_ydata()[-1] for name in "ab"] == [0.5, 1]
    assert 10 ** line(by_time, "b").get_xdata()[2] == pytest.approx(4)


def test_the_heat_map_gives_a_failure_no_number():
    texts = [text.get_text() for text in draw_heatmap(STUDY).axes[0].texts]
    assert texts == ["b", "a", "one", "4.0", "1.0", "two", "1.0", "×"]


def test_failed_trials_lie_above_every_success():
    heights = line(draw_tuning(comparison(converged("a")), ["a"]).axes[0], "a").get_ydata()
    np.testing.assert_allclose(10 ** heights[:2], [400, 100])
    assert heights[2] > heights[0]


def test_a_rate_under_another_name_is_drawn_too():
    trials = [
        replace(trial, settings={"b1": 0.9, "scaling": trial.learning_rate})
        for trial in converged("a").sensitivity
    ]
    result = converged("a", settings={"b1": 0.9, "scaling": 0.1}, sensitivity=trials)
    factors = line(draw_tuning(comparison(result), ["a"]).axes[0], "a").get_xdata()
    np.testing.assert_allclose(10**factors, [0.1, 1, 10])


def test_a_family_holds_only_equal_budgets():
    cases = [
        comparison(converged("a"), on=case(family="f", condition=condition, steps=steps))
        for condition, steps in ((100.0, 2000), (10.0, 2000), (1000.0, 9000))
    ]
    (family,) = families(Study("s", cases))
    assert [member.case.condition for member in family] == [10, 100]


def test_among_many_the_best_and_the_users_own_get_the_colours():
    names = [*(f"o{number}" for number in range(57)), "my.py:build"]
    assert list(filter(Pens(names, names).coloured, names)) == [*names[:9], "my.py:build"]
