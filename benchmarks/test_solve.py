"""`jaxreg.solve` against NumPy's lstsq and scikit-learn's Cholesky ridge."""

import tracemalloc
from functools import lru_cache

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import jaxreg


@lru_cache(maxsize=1)
def problem(n_rows, n_features, dtype="float64"):
    random = np.random.default_rng(0)
    x = random.standard_normal((n_rows, n_features), dtype=dtype)
    weights = random.standard_normal(n_features, dtype=dtype)
    return x, x @ weights + 0.1 * random.standard_normal(n_rows, dtype=dtype)


def lstsq(x, y):
    return np.linalg.lstsq(x, y, rcond=None)[0]


def cholesky(x, y, *, ridge=0.0, intercept=False):
    """scikit-learn at its fastest: it needs its copy of X only to centre it."""
    model = Ridge(ridge * len(x), solver="cholesky", fit_intercept=intercept, copy_X=intercept)
    return model.fit(x, y).coef_


def agree(tolerance=1e-9):
    def check(solution, weights):
        assert np.linalg.norm(solution.weights - weights) <= tolerance * np.linalg.norm(weights)

    return check


def repeated(function, count):
    """Time many calls as one, since a single call is too short for the clock."""

    def run():
        for _ in range(count):
            result = function()
        return result

    return run


@pytest.mark.parametrize(("peer", "target"), [(cholesky, 2), (lstsq, 15)])
def test_headline(race, peer, target):
    x, y = problem(1_000_000, 100)
    race(
        f"solve, 1,000,000 × 100, against {peer.__name__}",
        ours=lambda: jaxreg.solve(x, y),
        peers={peer.__name__: lambda: peer(x, y)},
        check=agree(),
        target=target,
    )


def test_ridge_with_intercept(race):
    x, y = problem(1_000_000, 100)
    race(
        "solve, 1,000,000 × 100, ridge and intercept",
        ours=lambda: jaxreg.solve(x, y, ridge=0.1, intercept=True),
        peers={"scikit-learn": lambda: cholesky(x, y, ridge=0.1, intercept=True)},
        check=agree(),
        target=2,
    )


def test_extra_memory(figure):
    x, y = problem(1_000_000, 100)
    tracemalloc.start()
    jaxreg.solve(x, y, intercept=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figure("solve, 1,000,000 × 100: extra memory / data", peak / x.nbytes, at_most=0.25)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "dtype", "calls"),
    [
        (15, 1, "float64", 200),
        (15, 1, "float32", 200),
        (100, 5, "float64", 200),
        (1_000, 10, "float64", 100),
        (1_000, 50, "float64", 20),
        (10_007, 37, "float64", 10),
        (10_007, 37, "float32", 10),
        (10_000, 100, "float64", 10),
        (10_000, 100, "float32", 10),
        (50_000, 1_000, "float64", 1),
        (5_000_000, 20, "float64", 1),
        (5_000_000, 20, "float32", 1),
        (2_000, 5_000, "float64", 1),
        (2_000, 5_000, "float32", 1),
    ],
)
def test_shapes(race, n_rows, n_features, dtype, calls):
    x, y = problem(n_rows, n_features, dtype)
    # lstsq and jaxreg work in float64 whatever they are given, and scikit-learn must be told to.
    peers = {"scikit-learn": lambda: cholesky(np.asarray(x, float), y)}
    if x.size <= 1_000_000:  # beyond this lstsq is ten times behind, as the headline shows
        peers["lstsq"] = lambda: lstsq(x, y)
    race(
        f"solve, {n_rows:,} × {n_features:,}, {dtype}" + f", {calls} calls" * (calls > 1),
        ours=repeated(lambda: jaxreg.solve(x, y), calls),
        peers={label: repeated(peer, calls) for label, peer in peers.items()},
        check=agree(1e-9 if dtype == "float64" else 1e-6),
        target=1,
    )


@pytest.mark.parametrize("shape", [(5_000_000, 20), (2_000, 5_000)])
def test_against_single_precision(race, shape):
    """No target, since this peer's answer has half the digits."""
    x, y = problem(*shape, "float32")
    race(
        f"solve, {shape[0]:,} × {shape[1]:,}, float32, against float32 arithmetic",
        ours=lambda: jaxreg.solve(x, y),
        peers={"scikit-learn": lambda: cholesky(x, y)},
        check=agree(1e-3),
    )


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((200_000, 50), "ill-conditioned"),
        ((200_000, 50), "rank-deficient"),
        ((1_000, 2_500), "rank-deficient"),
    ],
)
def test_hard_problems(race, shape, kind):
    """The normal equations get these wrong, so lstsq is the only peer."""
    x, y = problem(*shape)
    x = x.copy()
    x[:, 0] = x[:, 1] + (1e-6 if kind == "ill-conditioned" else 0) * x[:, 0]
    x[0] = x[1]
    race(
        f"solve, {shape[0]:,} × {shape[1]:,}, {kind}",
        ours=lambda: jaxreg.solve(x, y),
        peers={"lstsq": lambda: lstsq(x, y)},
        check=agree(1e-6),
        target=1,
    )
