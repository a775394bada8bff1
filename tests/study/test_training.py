"""Gradient descent against its closed form, and the three classic examples."""

from functools import partial

import numpy as np
import optax
import pytest

import jaxreg
from jaxreg.errors import OptionError
from tests import plain


def with_beta(learning_rate, beta=0.9):
    return optax.sgd(learning_rate, beta)


with_beta.space = {"beta": jaxreg.NearOne(0, 0.99)}


def test_gradient_descent_follows_its_closed_form():
    x, y = plain.make_data()
    design = np.c_[np.ones(60), x]
    optimum = np.linalg.lstsq(design, y, rcond=None)[0]
    values, vectors = np.linalg.eigh(2 * design.T @ design / 60)
    left = (1 - 0.05 * values) ** np.arange(201)[:, None] * (optimum @ vectors)
    path = optimum - left @ vectors.T
    run = jaxreg.train(x, y, learning_rate=0.05, steps=200)
    np.testing.assert_allclose(np.c_[run.intercept_history, run.weight_history], path, atol=1e-13)
    np.testing.assert_allclose(run.loss_history, np.mean((path @ design.T - y) ** 2, axis=1))
    assert list(run.to_frame().columns[:3]) == ["loss", "gap", "intercept"]


def test_scaled_training_reports_the_original_units():
    x, y = plain.make_data(targets=(2,))
    x, y = 1e3 * x + 5e3, y - 20
    expected = np.linalg.lstsq(np.c_[np.ones(60), x], y, rcond=None)[0]
    run = jaxreg.train(x, y, optimizer=optax.sgd(0.1, 0.7), scale=True)
    np.testing.assert_allclose(np.vstack([run.intercept, run.weights]), expected, rtol=1e-9)
    assert run.to_frame().shape == (2001, 12)


def test_the_numpy_example_converges_from_a_random_start():
    run = jaxreg.train("line", learning_rate=0.0015, steps=3000, start="random")
    assert run.weight_history[0] != 0
    assert (run.exact_weights[0], run.exact_intercept) == pytest.approx((4, 7), rel=0.15)
    assert run.weights == pytest.approx(run.exact_weights, rel=1e-12)
    assert run.intercept == pytest.approx(run.exact_intercept, rel=2e-4)


def test_the_tensorflow_example_leaves_its_intercept_short():
    run = jaxreg.train("line", learning_rate=0.003, steps=1000)
    assert run.weights == pytest.approx(run.exact_weights, rel=1e-12)
    assert 1 - run.intercept / run.exact_intercept == pytest.approx(0.994**1000)


def test_the_pytorch_example_reaches_its_known_line():
    run = jaxreg.train("fifteen", learning_rate=0.001, steps=30_000)
    known = (0.259989898133, 0.747665263784, 0.168915255125)
    assert (*run.exact_weights, run.exact_intercept, run.exact_loss) == pytest.approx(known, 1e-11)
    assert (*run.weights, run.intercept, run.loss_history[-1]) == pytest.approx(known, 1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Give learning_rate"),
        ({"optimizer": "dpsgd", "learning_rate": 0.1}, "l2_norm_clip"),
        ({"learning_rate": optax.constant_schedule(0.1)}, "pass a transformation"),
        ({"optimizer": "sgd,adam"}, "one optimizer"),
        ({"optimizer": optax.sgd(0.1), "learning_rate": 0.1}, "has its rate"),
        (
            {"optimizer": partial(with_beta, learning_rate=0.01), "learning_rate": 0.5},
            "has its rate",
        ),
        ({"learning_rate": 0.1, "trials": 4}, "no 'trials'"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(OptionError, match=words):
        jaxreg.train("line", **options)


def test_a_file_beyond_memory_is_refused_not_cut_short(tmp_path, monkeypatch):
    np.savetxt(tmp_path / "rows.csv", np.column_stack(plain.make_data()), delimiter=",")
    monkeypatch.setattr("jaxreg.data.files._READING_SHARE", 0)
    with pytest.raises(jaxreg.JaxregError, match="rows in memory"):
        jaxreg.train(tmp_path / "rows.csv", learning_rate=0.1)


def test_the_exact_answer_is_sought_only_when_asked_for_and_never_on_changed_data(monkeypatch):
    x, y = plain.make_data()
    with monkeypatch.context() as patch:
        patch.setattr("jaxreg.problems.linear.posing.solve_least_squares", None)
        run = jaxreg.train(x, y, learning_rate=0.05, steps=200)
        assert run.weight_history.shape == (201, 4)
    x *= 2
    with pytest.raises(jaxreg.JaxregError, match="has been changed"):
        _ = run.exact_weights


def test_float32_features_are_trained_on_as_given_and_solved_in_float64():
    x, y = plain.make_data(noise=1)
    x = (x + 100).astype(np.float32)
    narrow, wide = (jaxreg.train(a, y, learning_rate=1e-5, steps=9) for a in (x, x.astype(float)))
    np.testing.assert_array_equal(narrow.weight_history, wide.weight_history)
    expected = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y, rcond=None)[0]
    np.testing.assert_allclose(narrow.exact_weights, expected[:-1], rtol=1e-9)
