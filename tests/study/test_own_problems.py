"""A user's loss over any pytree, under each score, against plain Optax."""

import weakref
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg.engine.loop import Loop
from jaxreg.errors import OptionError
from jaxreg.problems.objective import TracedLoss
from jaxreg.solvers import CATALOGUE
from jaxreg.study.specs import make_spec
from tests import plain

X, Y = plain.make_data(64, 3, noise=0, targets=(2,))
START = {"first": np.eye(3, 4) + 0.1, "second": np.eye(4, 2) - 0.2, "bias": 0.0}
VAST = np.broadcast_to(np.float32(1), (10**6, 10**6))


def loss(params, batch):
    x, y = batch
    return jnp.mean((x @ params["first"] @ params["second"] + params["bias"] - y) ** 2)


def all_pairs(w, _):
    return jnp.sum(jnp.sort(jnp.outer(w, w))[:, 0])


def problem(**others):
    return jaxreg.Problem(loss, lambda key: START, **{"data": (X, Y), "optimal_loss": 0.0} | others)


def losses_of(optimizer, steps):
    """Return the loss at the start and after each full-batch step."""

    def step(carry, _):
        value, gradient = jax.value_and_grad(loss)(carry[0], (X, Y))
        updates, state = optimizer.update(gradient, carry[1], carry[0])
        return (optax.apply_updates(carry[0], updates), state), value

    with jax.enable_x64(True):
        params = jax.tree.map(lambda leaf: jnp.asarray(leaf, float), START)
        return np.asarray(jax.lax.scan(step, (params, optimizer.init(params)), length=steps + 1)[1])


def test_the_least_gap_replays_in_plain_optax():
    found = jaxreg.compare(problem(), optimizers="adam,muon", steps=40, trials=24)
    assert found.case.score == "gap"
    for result in found.ranking:
        losses = losses_of(eval(result.code), 40)
        assert "warmup_cosine_decay_schedule" in result.code
        assert (result.status, result.steps, result.trials) == ("finished", 40, 24)
        # Optax warms up in float32, and Muon magnifies that rounding within twenty steps.
        kept = slice(12 if result.optimizer == "muon" else None)
        np.testing.assert_allclose(result.curve.loss[kept], losses[kept], rtol=1e-4)
        assert result.gap == pytest.approx(result.loss / losses[0])
        assert result.gap <= min(t.gap for t in result.trial_log if t.status == "finished") * 1.001


def test_the_fewest_steps_replay_in_plain_optax():
    found = jaxreg.compare(problem(), optimizers="momentum", score="steps", steps=300, trials=24)
    losses = losses_of(eval(found["momentum"].code), 300)
    assert found["momentum"].steps == plain.steps_of(losses / losses[0])


def test_minibatch_steps_are_not_rounded_to_a_checkpoint():
    same_rows = jaxreg.Problem(
        lambda w, x: jnp.mean((w - x) ** 2), lambda key: 0.0, np.ones(9), 0.0
    )
    options = {"score": "steps", "batch_size": 2, "tol": 1e-3, "seeds": 1}
    (result,) = jaxreg.compare(same_rows, optimizers="sgd(learning_rate=0.05)", **options).ranking
    assert result.steps == np.ceil(np.log(1e-3) / np.log(0.9**2)) == 33


def test_without_an_optimum_there_is_a_loss_and_no_gap():
    shifted = jaxreg.Problem(lambda p, b: loss(p, b) - 5, lambda key: START, data=(X, Y))
    found = jaxreg.compare(shifted, optimizers="adam", steps=40, trials=24)
    result = found["adam"]
    assert (found.case.score, result.gap, set(result.curve.gap)) == ("loss", None, {None})
    assert result.loss == pytest.approx(losses_of(eval(result.code), 40)[-1] - 5)
    with pytest.raises(OptionError, match="optimal_loss"):
        jaxreg.compare(shifted, score="steps")


def test_weight_decay_is_tuned_for_held_out_rows_and_wins_on_noise():
    x, y = plain.make_data(424, 20, noise=4)
    noisy = jaxreg.Problem(
        lambda w, batch: jnp.mean((batch[0] @ w - batch[1]) ** 2),
        lambda key: np.zeros(20),
        data=(x[:24], y[:24]),
        held_out=(x[24:], y[24:]),
    )
    optimizers = (
        "adamw(learning_rate=0.05, b1=0.9, b2=0.999),adam(learning_rate=0.05, b1=0.9, b2=0.999)"
    )
    decayed, undecayed = jaxreg.compare(
        noisy, optimizers=optimizers, score="held_out", trials=16
    ).ranking
    weights = jaxreg.train(noisy, optimizer=eval(decayed.code)).params
    assert decayed.held_out_loss == pytest.approx(np.mean((x[24:] @ weights - y[24:]) ** 2))
    assert decayed.settings["weight_decay"] > 0
    assert decayed.held_out_loss < undecayed.held_out_loss / 2
    assert decayed.loss > undecayed.loss


def test_scoring_seeds_vary_the_start_and_train_repeats_the_first():
    def init(key):
        return {**START, "first": jax.random.normal(key, (3, 4))}

    random = jaxreg.Problem(loss, init, data=(X, Y), optimal_loss=0.0)
    options = {"steps": 40, "batch_size": 8}
    result = jaxreg.compare(random, optimizers="adam", trials=8, seeds=3, **options)["adam"]
    assert len(set(result.seed_gaps)) == 3
    assert result.gap == np.median(result.seed_gaps)
    run = jaxreg.train(random, optimizer=eval(result.code), **options)
    assert run.gap_history[-1] == pytest.approx(result.seed_gaps[0], rel=1e-4)
    assert run.to_frame().index[-1] == 40


def test_a_method_that_divides_by_its_first_step_survives_the_warm_up():
    assert jaxreg.compare(problem(), optimizers="prodigy", steps=40, trials=8)["prodigy"].gap < 0.5


def test_a_loss_that_only_takes_float32_is_measured_in_it():
    def summed(w, rows):
        return jax.lax.scan(lambda s, row: (s + (w - row) ** 2, None), jnp.float32(0), rows)[0] / 2

    narrow = jaxreg.Problem(summed, lambda key: 0.0, np.array([1.0, 3]))
    assert jaxreg.train(
        narrow, learning_rate=0.2, steps=50, dtype="float32"
    ).params == pytest.approx(2)
    with pytest.raises(jaxreg.JaxregError, match="passes float64"):
        jaxreg.train(narrow, learning_rate=0.2)


def test_a_released_case_frees_its_copies_of_the_data():
    spec = make_spec(problem(), None, {})
    posed = weakref.ref(spec.problem)
    spec.release()
    assert posed() is None


def partitioned(learning_rate):
    labels = {"first": "fast", "second": "slow", "bias": "slow"}
    decay = optax.add_decayed_weights(0.01, mask={"first": True, "second": False, "bias": False})
    parts = {"fast": optax.adam(learning_rate), "slow": optax.sgd(learning_rate / 10)}
    return optax.chain(decay, optax.multi_transform(parts, labels))


def warmed_up(learning_rate, b1=0.9):
    if not 0 <= b1 < 1:
        raise ValueError("b1 is out of range")
    return optax.adam(optax.warmup_cosine_decay_schedule(0.0, learning_rate, 10, 40), b1)


warmed_up.space = {"b1": jaxreg.NearOne(0, 0.99)}


@pytest.mark.parametrize("build", [partitioned, warmed_up])
def test_an_optimizer_written_the_ordinary_way_is_tuned_and_trained(build):
    (result,) = jaxreg.compare(problem(), optimizers=build, steps=40, trials=8).ranking
    assert result.loss == pytest.approx(losses_of(build(**result.settings), 40)[-1], rel=1e-5)
    run = jaxreg.train(problem(), optimizer=build, learning_rate=0.1, steps=40)
    np.testing.assert_allclose(run.loss_history, losses_of(build(0.1), 40), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*optimistic_adam.*:DeprecationWarning")
def test_every_entry_of_the_catalogue_steps_on_a_tree():
    spec = make_spec(problem(), None, {"batch_size": 8, "dtype": "float32"})
    (objective, _), start = spec.problem.real, spec.problem.start((0,)).params
    start = start | {"nothing": None}
    objective = replace(objective, loss=TracedLoss(loss))
    for name, method in CATALOGUE.items():
        tunable = spec.tunable(method)

        def first(arguments, start, rows, tunable=tunable):
            loop = Loop(tunable, arguments, objective, spec.arithmetic)
            return loop.params(loop.begin(start, rows))

        arguments = tunable.arguments(dict.fromkeys(tunable.names, 1), np.float32)
        params = jax.eval_shape(first, arguments, start, np.zeros(8, np.int32))
        assert jax.tree.map(np.shape, params) == jax.tree.map(np.shape, start), name


def test_an_edit_to_the_loss_its_helper_or_its_data_is_never_served_stale(tmp_path):
    (tmp_path / "my.py").write_text(
        "import jaxreg, numpy, helper\n"
        "def loss(w, rows): return ((w - rows) ** 2).mean() * helper.SCALE\n"
        "problem = jaxreg.Problem(loss, lambda key: 0.0, numpy.load(helper.DATA))\n"
    )

    def final_loss(scale, rows):
        np.save(tmp_path / "rows.npy", rows)
        (tmp_path / "helper.py").write_text(
            f"SCALE = {scale}\nDATA = {str(tmp_path / 'rows.npy')!r}"
        )
        options = {"optimizers": "sgd(learning_rate=0.2)", "steps": 100, "out": tmp_path / "out"}
        return jaxreg.compare(f"{tmp_path / 'my.py'}:problem", **options).ranking[0].loss

    found = [final_loss(1, [0.0, 2]), final_loss(2, [0.0, 2]), final_loss(2, [0.0, 4])]
    assert found == pytest.approx([1, 2, 8])


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ("teacher", {"ridge": 0.1}, "belongs to regression"),
        ("teacher", {"target": "y"}, "holds its own data"),
        ("line", {"score": "held_out"}, "held_out rows"),
        (problem(), {"score": "held_out"}, "held_out rows"),
        (problem(data=(X, Y[1:])), {}, "same rows"),
        (jaxreg.Problem(lambda w, _: w**2, lambda key: 1.0), {"batch_size": 4}, "has none"),
        (problem(held_out=(X * np.nan, Y)), {}, "Check init and held_out"),
        (
            jaxreg.Problem(lambda w, _: (w[0] * w[1] - 1) ** 2, lambda key: [0.0, 0.0], None, 0),
            {},
            "gradient is 0",
        ),
        (jaxreg.Problem(loss, lambda key: {**START, "bias": 0}, (X, Y)), {}, "whole number"),
        (problem(), {"batch_size": 10**9}, "smaller --batch-size"),
        (problem(), {"batch_size": 10**30}, "batch_size"),
        (jaxreg.Problem(loss, lambda key: np.zeros(0)), {}, "no parameters"),
        (jaxreg.Problem(loss, lambda key: VAST), {}, "Training 1,000,000,000,000 parameters"),
        (problem(data=VAST), {}, "Copying the problem's data"),
        (jaxreg.Problem(all_pairs, lambda key: np.ones(10**6)), {}, "gradient of the loss on all"),
    ],
)
def test_a_mistake_is_named(data, options, words):
    with pytest.raises(jaxreg.JaxregError, match=words):
        jaxreg.compare(data, **options)


def test_an_optimizer_whose_state_would_not_fit_fails_alone(monkeypatch):
    monkeypatch.setattr("jaxreg.data.memory.available_bytes", lambda: 10**8)
    problem = jaxreg.Problem(lambda w, _: ((w - 1) ** 2).sum(), lambda key: jnp.zeros(100_000))
    found = jaxreg.compare(problem, optimizers="sgd,lbfgs", trials=2, steps=3)
    assert (found["sgd"].status, found["lbfgs"].status) == ("finished", "error")
    assert "state needs about" in found["lbfgs"].message


def test_a_loss_without_data_is_one_problem_under_every_seed_and_dtype():
    def digest(centre, **options):
        problem = jaxreg.Problem(
            lambda w, _: ((w - centre) ** 2).sum(), lambda key: jax.random.normal(key, (3,))
        )
        return make_spec(problem, None, options).digest()

    assert digest(1) == digest(1, seed=4) == digest(1, dtype="float32") != digest(2)
