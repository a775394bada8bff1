"""Every layout and form gives the loss and gradient that NumPy gives."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, huber

from jaxreg.data import read_dataset
from jaxreg.engine import Lane, Run, Sweep
from jaxreg.problems.linear import layouts
from jaxreg.problems.linear.direct import direct_solvers
from jaxreg.problems.linear.posing import Formulation, pose, pose_unsolved
from jaxreg.problems.linear.rows import Layout, place_rows
from jaxreg.runtime.devices import Arithmetic, core_mesh, find_devices
from jaxreg.runtime.programs import compile_program
from jaxreg.solvers import CATALOGUE, Tunable
from jaxreg.study.specs import make_spec
from tests import plain

LAYOUTS = {
    "rows": lambda: Layout(find_devices("cpu")),
    "columns": lambda: Layout(find_devices("cpu"), transposed=True),
    "blocks": lambda: Layout(find_devices("cpu"), block_rows=16),
    "blocks on every core": lambda: Layout(core_mesh(), block_rows=32),
    "streams": lambda: Layout(core_mesh(), block_rows=32, streams=8),
}
POINTWISE = {
    "squared": lambda z, y: ((z - y) ** 2, 2 * (z - y)),
    "huber": lambda z, y: (2 * huber(0.7, z - y), 2 * np.clip(z - y, -0.7, 0.7)),
    "logistic": lambda z, y: (np.log1p(np.exp(z)) - y * z, expit(z) - y),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("loss", POINTWISE)
def test_a_layout_changes_neither_loss_nor_gradient(layout, loss):
    x, y = plain.make_data(1037, noise=1)
    y = (y > 0) * 1.0 if loss == "logistic" else y
    objective = Formulation(loss=loss, ridge=0.1, scale=False, huber_delta=0.7)
    rows = place_rows(pose(read_dataset(x, y), objective), Arithmetic(), LAYOUTS[layout]())
    weights, design = np.array([0.3, -1, 0.5, 0.2, 0.1]), np.c_[np.ones(len(x)), x]
    with Arithmetic().scope(), jax.numpy_rank_promotion("raise"):
        value, gradient = jax.jit(lambda rows, w: rows.value_and_gradient(w))(rows, weights)
    values, slopes = POINTWISE[loss](design @ weights, y)
    penalised = np.r_[0, weights[1:]]
    assert float(value) == pytest.approx(values.mean() + 0.1 * penalised @ penalised, rel=1e-13)
    np.testing.assert_allclose(gradient, slopes @ design / len(x) + 0.2 * penalised, rtol=1e-11)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bfloat16_rows_give_the_gradient_of_their_rounded_values(layout):
    x, y = plain.make_data(1037, noise=1)
    problem = pose(read_dataset(x, y), Formulation(scale=False, intercept=False))
    rows = place_rows(problem, Arithmetic("bfloat16"), LAYOUTS[layout]())
    weights = np.array([0.5, -1, 0.25, 2], jax.numpy.bfloat16)
    gradient = jax.jit(lambda rows, w: rows.value_and_gradient(w)[1])(rows, weights)
    x, y = (a.astype(weights.dtype).astype(float) for a in (x, y))
    expected = 2 * (x @ weights.astype(float) - y) @ x / len(x)
    assert gradient.dtype == weights.dtype
    np.testing.assert_allclose(np.asarray(gradient, float), expected, rtol=0.01)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((300, 2100), "bfloat16"), ((259, 12_001), "float64"), ((700, 600), "float32")],
)
def test_long_rows_beyond_the_cache_give_their_gradient(monkeypatch, shape, dtype):
    monkeypatch.setattr(layouts, "CACHE_BYTES", 0)
    random, arithmetic = np.random.default_rng(0), Arithmetic(dtype)
    x, y, weights = (
        random.normal(size=size).astype(arithmetic.dtype) for size in (shape, shape[0], shape[1])
    )
    data = read_dataset(x.astype(float), y.astype(float))
    problem = pose_unsolved(data, Formulation(scale=False, intercept=False))
    rows = layouts.lay_out(problem, arithmetic, find_devices("cpu"))
    assert rows.layout.block_rows or shape[0] < 128 * core_mesh().size
    (gradient,) = compile_program(
        lambda rows, weights: rows.value_and_gradient(weights)[1],
        (rows, weights),
        mesh=rows.layout.mesh,
        arithmetic=arithmetic,
        identity=None,
    )(rows, weights)
    expected = 2 * (data.x @ weights.astype(float) - data.y) @ data.x / len(x)
    error = np.linalg.norm(np.asarray(gradient, float) - expected) / np.linalg.norm(expected)
    assert error < 10 * arithmetic.epsilon


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(30, 4), (3, 4)]),
    ridge=st.sampled_from([0, 0.2]),
    name=st.sampled_from(["momentum", "amsgrad", "momo"]),
)
def test_the_reduced_form_and_the_rows_give_the_same_iterates(seed, shape, ridge, name):
    x, y = plain.make_data(*shape, seed=seed)
    options = {"steps": 25, "ridge": ridge, "start": "random", "seed": seed}
    task, _ = make_spec(x, y, options).prepare()
    tunable = Tunable(CATALOGUE[name], "constant", 25)
    values = tunable.defaults() | {"learning_rate": 0.02}
    sweep = Sweep(task, tunable)
    (reduced,) = sweep.run([Lane(values)])
    path = np.concatenate([stack for _, stack, _ in Run(task, tunable, values).walk(1)])
    assert sweep.view.reduced
    np.testing.assert_allclose(reduced.params, path[-1], rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(reduced.gaps, task.problem.regression.gaps(path), rtol=1e-6)


@pytest.mark.parametrize("shape", [(256,), (256, 8), (256, 256)])
def test_float32_products_lose_no_bit_whatever_the_users_own_setting(shape):
    pair = np.eye(256, dtype=np.float32), np.full(shape, 1 + 2.0**-23, np.float32)
    options = {"mesh": find_devices("cpu"), "arithmetic": Arithmetic("float32"), "cached": False}
    with jax.default_matmul_precision("BF16_BF16_F32"):
        product = compile_program(jax.numpy.matmul, pair, identity=None, **options)
    np.testing.assert_array_equal(product(*pair)[0], pair[1])


def test_the_direct_solve_in_panels_is_numpys():
    random = np.random.default_rng(0)
    x, y = random.standard_normal((1500, 500)), random.standard_normal(1500)
    task, _ = make_spec(x, y, dict(plain.AS_GIVEN)).prepare()
    task.problem.rows = place_rows(
        task.problem.regression, task.arithmetic, LAYOUTS["blocks on every core"]()
    )
    _, program, arguments = next(
        direct_solvers(task.problem.regression, task.problem.rows, task.arithmetic)
    )
    np.testing.assert_allclose(program(*arguments)[0], np.linalg.lstsq(x, y)[0], atol=1e-12)
