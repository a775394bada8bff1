"""The one-pass kernels give NumPy's loss and gradient, and win a race only if they do."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxreg.data import read_dataset
from jaxreg.problems.linear import gpu_kernel, layouts
from jaxreg.problems.linear import rows as rows_module
from jaxreg.problems.linear.losses import LOSSES
from jaxreg.problems.linear.posing import Formulation, pose
from jaxreg.problems.linear.rows import Layout, place_rows
from jaxreg.runtime.devices import Arithmetic, core_mesh, find_devices
from jaxreg.timing import Timing
from tests import plain


def placed(layout, dtype="float64", loss="huber"):
    x, y = plain.make_data(1037, noise=1)
    objective = Formulation(loss=loss, scale=False, intercept=False, huber_delta=0.7)
    return place_rows(pose(read_dataset(x, y), objective), Arithmetic(dtype), layout), x, y


@pytest.mark.skipif(not gpu_kernel.AVAILABLE, reason="needs JAX 0.11")
@pytest.mark.parametrize(
    ("columns", "dtype", "loss"),
    [(100, "float64", "logistic"), (21, "float32", "huber"), (1001, "float64", "squared")],
)
def test_the_interpreted_gpu_kernel_is_numpy(columns, dtype, loss):
    from jax.experimental.pallas import mosaic_gpu

    tiles = replace(gpu_kernel.tilings((1024, columns), np.dtype(dtype))[0], blocks=2)
    random = np.random.default_rng(0)
    x = random.standard_normal((3 * tiles.rows, columns)).astype(dtype)  # the blocks' shares differ
    y = random.integers(2, size=len(x)).astype(dtype)
    weights = (random.standard_normal(columns) / columns**0.5).astype(dtype)
    kernel = partial(gpu_kernel.sum_in_one_pass, interpret=mosaic_gpu.InterpretGPUParams())
    with Arithmetic(dtype).scope():
        found = kernel(LOSSES[loss], tiles, x, y, weights, jnp.asarray(0.7, dtype))
    arguments, slack = (np, x.astype(float) @ weights, y, 0.7), 1000 * float(np.finfo(dtype).eps)
    assert float(found[0]) == pytest.approx(LOSSES[loss].value(*arguments).sum(), rel=slack)
    np.testing.assert_allclose(found[1], LOSSES[loss].slope(*arguments) @ x, atol=slack)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_number_of_columns_has_tiles_that_fit_the_stored_rows(monkeypatch, dtype):
    monkeypatch.setattr(gpu_kernel, "AVAILABLE", True)
    for columns in range(2, 4097):
        tilings = gpu_kernel.tilings((1024, columns), np.dtype(dtype))
        assert tilings
        for tiles in tilings:
            assert 1024 % tiles.rows == columns % tiles.vector == 0
            assert 2 <= tiles.across * tiles.vector <= columns
            assert 1 <= tiles.blocks <= 1024 // tiles.rows


def test_lanes_and_second_derivatives_pass_through_a_kernels_layout():
    rows, x, y = placed(Layout(core_mesh(), block_rows=32, streams=4), loss="squared")
    lanes = np.arange(12.0).reshape(3, 4)

    def both(rows, lanes):
        def gradient(weights):
            return rows.value_and_gradient(weights)[1]

        return jax.vmap(gradient)(lanes), jax.jvp(gradient, (lanes[0],), (lanes[1],))[1]

    with Arithmetic().scope():
        gradients, curvature = jax.block_until_ready(jax.jit(both)(rows, lanes))
    np.testing.assert_allclose(gradients, 2 * (lanes @ x.T - y) @ x / len(x), rtol=1e-11)
    np.testing.assert_allclose(curvature, 2 * (x @ lanes[1]) @ x / len(x), rtol=1e-11)


def test_rows_that_are_placed_for_a_kernel_fill_its_tiles():
    tiles = gpu_kernel.Tiles(blocks=2, across=1, vector=2, depth=8)
    rows, x, _ = placed(Layout(find_devices("cpu"), tiles=tiles))
    assert (len(rows.y) % tiles.rows, rows.n_rows) == (0, len(x))


@pytest.mark.parametrize(("kernel", "wins"), [(1, True), (1 + 1e-6, False), (None, False)])
def test_a_quicker_kernel_wins_only_if_it_runs_and_is_right(monkeypatch, kernel, wins):
    def stand_in(loss, tiles, x, y, weights, threshold):
        arguments = jnp, x @ weights, y, threshold
        return loss.value(*arguments).sum(), kernel * loss.slope(*arguments) @ x

    def favour_kernels(jobs, **_):
        return {layout: Timing([1.0 if layout.tiles else 2.0]) for layout in jobs}

    monkeypatch.setattr(rows_module, "sum_in_one_pass", stand_in)
    monkeypatch.setattr(layouts, "measure", favour_kernels)
    monkeypatch.setattr(layouts, "compile_program", partial(layouts.compile_program, cached=False))
    mesh = find_devices("cpu")
    rows, *_ = placed(Layout(mesh, block_rows=64))
    entrants = [Layout(mesh), Layout(mesh, tiles=gpu_kernel.Tiles(2, 2, 1, 1))]
    jax.clear_caches()  # or an earlier stand-in would be found traced
    assert layouts.fastest_layout(rows, Arithmetic(), entrants).layout == entrants[wins]
