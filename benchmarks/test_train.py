"""`jaxreg.train` against training loops: warm, from NumPy arrays to NumPy weights.

The peers only descend. Our time also covers checking the data and keeping every step's weights.
"""

from importlib.util import find_spec

import numpy as np
import optax
import pytest

import jaxreg
from benchmarks import peers
from benchmarks.workloads import label, same_weights, uniform
from jaxreg.datasets.builtin import Fifteen


def test_the_usual_pytorch_example(race):
    pytest.importorskip("torch", reason="PyTorch is in the extra `peers`")
    dataset, rate, steps = Fifteen().generate(), 0.001, 30_000

    def ours():
        training = jaxreg.train("fifteen", learning_rate=rate, steps=steps)
        return np.r_[training.weights, training.intercept]

    race(
        f"train, fifteen points, {steps:,} steps",
        ours=ours,
        peers={"PyTorch": peers.torch_loop(dataset.x, dataset.y, rate, steps, intercept=True)},
        check=same_weights,
        target=1000,
        rounds=15,
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "steps"),
    [
        (15, 1, 2_000),
        (10_007, 37, 2_000),
        (10_000, 100, 2_000),
        pytest.param(5_000_000, 20, 20, marks=pytest.mark.slow),
        pytest.param(2_000, 5_000, 100, marks=pytest.mark.slow),
    ],
)
def test_shapes(race, n_rows, n_features, steps, dtype):
    x, y, rate = uniform(n_rows, n_features, dtype)
    optimizer = optax.sgd(rate)
    loops = {
        "jitted step": peers.python_loop(x, y, optimizer, steps),
        "scan": peers.scan_loop(x, y, optimizer, steps),
        "NumPy": peers.numpy_loop(x, y, rate, steps),
    }
    if find_spec("optimistix"):
        loops["Optimistix"] = peers.optimistix_loop(x, y, optimizer, steps)
    if find_spec("torch"):
        loops["PyTorch"] = peers.torch_loop(x, y, rate, steps)

    def ours():
        options = {"steps": steps, "dtype": dtype, "intercept": False}
        return jaxreg.train(x, y, learning_rate=rate, **options).weights

    ours()  # the peers arrive compiled
    race(
        f"train, {steps:,} steps, {label(x)}",
        ours=ours,
        peers=loops,
        check=same_weights,
        target=1,
        rounds=7 if x.size <= 10_000_000 else 3,
        warm_up=False,
    )
