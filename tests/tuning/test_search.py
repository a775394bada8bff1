"""The search finds good settings, at any scale, and prunes no winner."""

import itertools

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxreg
from tests import plain


def compare(x, y, optimizers, **options):
    return jaxreg.compare(x, y, optimizers=optimizers, **plain.AS_GIVEN | options)


def heavy_ball_steps(x, y, rate, momentum=0.0, steps=2000):
    weights = trace = np.zeros(x.shape[1])
    path = [weights]
    with np.errstate(all="ignore"):
        for _ in range(steps):
            trace = momentum * trace + 2 * (x @ weights - y) @ x / len(x)
            path.append(weights := weights - rate * trace)
    return plain.steps_of(plain.gaps_of(path, x, y))


@pytest.mark.parametrize("seed", [31, 32, 33])
def test_tuning_matches_the_textbooks_best_settings(seed):
    x, y = plain.make_data(seed=seed)
    high, *_, low = np.linalg.svd(x, compute_uv=False) * np.sqrt(2 / len(x))
    found = compare(x, y, "sgd,momentum")
    polyak = 4 / (high + low) ** 2, ((high - low) / (high + low)) ** 2
    assert found["sgd"].steps <= heavy_ball_steps(x, y, 2 / (high**2 + low**2))
    assert found["momentum"].steps <= heavy_ball_steps(x, y, *polyak)


def test_no_pruned_trial_would_have_won():
    x, y = plain.make_data()
    result = compare(x, y, "momentum", trials=48, steps=300)["momentum"]
    assert any(trial.status == "pruned" for trial in result.trial_log)
    settings = [trial.settings.values() for trial in result.trial_log]
    assert min(heavy_ball_steps(x, y, *values, steps=300) for values in settings) == result.steps


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e6), (1e-5, 1), (1e4, 1e-6)])
def test_ranges_follow_the_scale_of_the_problem(x_unit, y_unit):
    x, y = plain.make_data()
    usual, scaled = (compare(x * a, y * b, "sgd,momentum") for a, b in [(1, 1), (x_unit, y_unit)])
    for name in ("sgd", "momentum"):
        assert scaled[name].steps == pytest.approx(usual[name].steps, rel=0.15)


def test_a_range_is_widened_if_it_may_be_and_flagged_if_not():
    def method(name, axis):
        return jaxreg.Method(name, optax.sgd, {"learning_rate": axis}, decay="never")

    methods = [method("log", jaxreg.LogRange(1e-6, 1e-4)), method("even", jaxreg.Range(0.01, 0.05))]
    found = compare(*plain.make_data(), [*methods, "sgd"])
    assert (found["log"].at_edge, found["even"].at_edge) == ([], ["learning_rate"])
    assert found["log"].steps == found["sgd"].steps
    assert found["even"].settings == {"learning_rate": 0.05}


def test_a_step_count_that_rounding_decides_is_flagged():
    def jittery(frequency):
        wobble = optax.stateless(lambda u, _: u * (1 + 0.9 * jnp.sin(frequency * u.sum())))
        return optax.chain(optax.sgd(0.05), wobble)

    found = compare(*plain.make_data(), {"smooth": jittery(1.0), "wild": jittery(1e20)})
    assert [(found[n].converged, found[n].chaotic) for n in ("smooth", "wild")] == [
        (True, False),
        (True, True),
    ]


def test_an_unflagged_adam_takes_its_steps_in_any_row_order():
    """With centred data the intercept's gradient is rounding error, which Adam magnifies."""
    x, y = plain.make_data()
    x, y = np.c_[np.ones(60), x - x.mean(axis=0)], y - y.mean()
    orders, steady = [np.random.default_rng(seed).permutation(60) for seed in range(4)], set()
    for rate, b1 in itertools.product([0.03, 0.1, 0.3], [0.6, 0.9]):
        settings = f"learning_rate={rate}, b1={b1}, b2=0.999, learning_rate_decay=0.995"
        (result,) = compare(x, y, f"adam({settings})", steps=600).ranking
        if result.converged:
            replays = {plain.steps_of(plain.replay(result, x[o], y[o], 600)) for o in orders}
            assert result.chaotic or replays == {result.steps}
            steady.add(not result.chaotic)
    assert True in steady


def test_independent_searches_share_the_trials_and_the_last_round_hides_no_better_rate(tmp_path):
    result = compare(*plain.make_data(), "adam", trials=512, steps=300, out=tmp_path)["adam"]
    assert len(result.trial_log) == 512
    assert len(result.search_scores) == 4
    assert [each.name for each in result.searched] == list(result.trial_log[1].settings)
    assert len(result.sensitivity) == 17
    steady = [t.steps for t in result.sensitivity if t.status == "converged" and not t.chaotic]
    assert min(steady) * 1.15 >= result.steps


def test_the_memory_of_lbfgs_is_tuned_and_its_search_runs_the_real_thing():
    x, y = plain.make_data(60, 20)
    result = compare(x, y, "lbfgs", trials=48, steps=300)["lbfgs"]
    whole = [trial for trial in result.trial_log if trial.status == "converged"]
    assert result.settings["memory_size"] > 10
    assert not result.chaotic
    for trial in [whole[0], whole[-1]]:
        gaps = plain.gaps_of(plain.descend("lbfgs", optax.lbfgs(**trial.settings), x, y, 300), x, y)
        assert plain.steps_of(gaps) == trial.steps


@pytest.mark.parametrize("seed", range(3))
def test_a_minibatch_winner_converges_on_seeds_that_it_never_saw(seed):
    data = "synthetic:rows=200,features=4,condition=1,noise=1"
    found = jaxreg.compare(data, optimizers="sgd", batch_size=16, trials=128, seed=seed)
    assert found["sgd"].converged


@pytest.mark.parametrize("seed", range(3))
def test_adam_at_a_constant_rate_is_not_lured_by_runs_that_leave_the_tolerance(seed):
    """Such runs reach it first. A search that steers by them ends at over 500 steps here."""
    data = "synthetic:rows=500,features=30,condition=30,seed=5"
    few, many = (
        jaxreg.compare(data, optimizers="adam", schedule="constant", trials=trials, seed=seed)
        for trials in (64, 256)
    )
    assert few["adam"].steps <= 2 * many["adam"].steps
