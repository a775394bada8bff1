"""Tuned SGD and momentum against the settings that theory calls optimal."""

import numpy as np
import optax
import pytest

import jaxreg
from benchmarks import peers, referee
from benchmarks.workloads import AS_GIVEN, synthetic

BUDGET = 10_000  # enough for textbook SGD on each of these


def problems():
    shape = {"rows": 800, "features": 40}
    for seed, condition in enumerate([3, 30, 300, 1000], start=11):
        for spectrum in ("geometric", "power", "clustered"):
            yield synthetic(**shape, condition=condition, spectrum=spectrum, seed=seed)
    yield synthetic(**shape, condition=50, rotated=False, noise=0, seed=21)
    yield synthetic(**shape, condition=4, correlation=0.6, seed=22)
    random = np.random.default_rng(23)
    heavy_tailed = random.standard_t(3, (800, 40))
    yield 1e3 * heavy_tailed, 1e6 * random.standard_normal(800)
    counts = random.poisson(2, (800, 40)).astype(float)
    yield 1e-3 * counts, counts @ random.random(40)
    nearly_square = random.standard_normal((50, 40))
    yield nearly_square, random.standard_normal(50)


def textbook(name, x):
    """The best fixed step of gradient descent, or Polyak's heavy ball."""
    high, *_, low = np.linalg.svd(x, compute_uv=False) * np.sqrt(2 / len(x))  # roots of curvature
    if name == "sgd":
        return {"learning_rate": [2 / (high**2 + low**2)]}
    momentum = ((high - low) / (high + low)) ** 2
    return {"learning_rate": [4 / (high + low) ** 2], "momentum": [momentum]}


@pytest.mark.parametrize("name", ["sgd", "momentum"])
def test_against_the_textbook(figure, name):
    ratios = []
    for x, y in problems():
        document = jaxreg.compare(x, y, optimizers=name, steps=BUDGET, **AS_GIVEN).to_dict()
        referee.replay(x, y, document)
        gaps = peers.gram_sweep(x, y, {name: peers.Grid(optax.sgd, textbook(name, x))}, BUDGET)()
        ratios.append(referee.step_ratios(document, gaps)[name])
    row = f"Tuned {name} / textbook steps"
    figure(f"{row}, worst of {len(ratios)} problems", max(ratios), at_most=1)
    figure(f"{row}, median", np.median(ratios))
