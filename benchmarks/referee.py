"""Check jaxreg's tuned winners with plain Optax, and weigh them against a peer's trials."""

import math

import numpy as np
import optax

from benchmarks import peers


def replay(x, y, document):
    """Assert that each steady winner of a `compare` document takes the steps that it reports."""
    budget, tolerance = document["problem"]["steps"], document["problem"]["tolerance"]
    for result in document["results"]:
        assert result["status"] != "error", result["message"]
        if result["status"] == "converged" and not result["chaotic"]:
            winner = eval(result["code"], {"optax": optax})
            grid = peers.Grid(lambda lane, winner=winner: winner, {"lane": np.zeros(1)})
            gaps = peers.gram_sweep(x, y, {"winner": grid}, budget)()["winner"]
            assert peers.fewest_steps(gaps, tolerance) == result["steps"], result["optimizer"]


def step_ratios(document, gaps):
    """Return our steps over the peer's fewest, for each optimizer that the peer made converge."""
    tolerance = document["problem"]["tolerance"]
    ours = {result["optimizer"]: result["steps"] or math.inf for result in document["results"]}
    theirs = {name: peers.fewest_steps(trials, tolerance) for name, trials in gaps.items()}
    return {name: ours[name] / steps for name, steps in theirs.items() if steps < math.inf}
