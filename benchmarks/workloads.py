"""The data that the optimizer benchmarks run on, and jaxreg's side of it."""

import numpy as np

from jaxreg.engine import inspect_method
from jaxreg.optimizers import recipe_for, select
from jaxreg.problems.synthetic import Synthetic
from jaxreg.study.api import make_subject

AS_GIVEN = {"intercept": False, "scale": False}  # the problem that the peers solve
STEPS = 2000


def synthetic(**keys):
    """Return X and y of the standard problem, or of a variant."""
    dataset = Synthetic(**keys).generate()
    return dataset.x, dataset.y


def uniform(n_rows, n_features, dtype="float64"):
    """Return X and y that are quick to draw at any size, and a stable rate for them."""
    random = np.random.default_rng(0)
    x = random.random((n_rows, n_features), dtype=dtype)
    x -= 0.5
    y = x @ random.standard_normal(n_features, dtype=dtype) + random.random(n_rows, dtype=dtype)
    largest_curvature = (1 + (n_features / n_rows) ** 0.5) ** 2 / 6
    return x, y, 0.1 / largest_curvature


def label(x):
    return f"{x.shape[0]:,} × {x.shape[1]:,}, {x.dtype}"


def same_weights(found, expected):
    slack = 1e-9 if expected.dtype == np.float64 else 1e-3
    return np.linalg.norm(found - expected) <= slack * np.linalg.norm(expected)


def sgd_track(x, y, **options):
    """Return the track that `compare` would set up for this data, and plain SGD's recipe."""
    subject = make_subject(x, y, AS_GIVEN | {"dtype": x.dtype.name} | options)
    track, _ = subject.prepare()
    method = inspect_method(select("sgd")[0], subject.shape, subject.arithmetic)
    recipe = recipe_for(
        method, schedule="constant", steps=track.steps, noisy=False, shape=subject.shape
    )
    return track, recipe
