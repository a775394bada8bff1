"""Tuning against hand-written sweeps of as many trials, compilation apart on both sides.

The peers run every trial of a grid to the end, while jaxreg chooses trials and drops hopeless ones.
So each speed comes with a second row: the steps of our winner over those of the peer's best, for
the optimizer where that is worst.
"""

import numpy as np
import optax
import pytest

import jaxreg
from benchmarks import peers, referee
from benchmarks.workloads import AS_GIVEN, STEPS, sgd_task, synthetic
from jaxreg.engine import Lane, Seed, Sweep

BATCH_SIZE = 32
MINIBATCH_RATES = np.geomspace(1e-3, 0.5, 64)
SWEEPS = {"row sweep": (peers.row_sweep, 100), "Gram sweep": (peers.gram_sweep, 2)}


@pytest.mark.parametrize(
    ("peer", "n_features", "trials"),
    [
        ("row sweep", 100, 16),
        pytest.param("row sweep", 100, 128, marks=pytest.mark.slow),
        ("Gram sweep", 100, 16),
        ("Gram sweep", 100, 128),
        ("Gram sweep", 1000, 16),
        pytest.param("Gram sweep", 1000, 128, marks=pytest.mark.slow),
    ],
)
def test_tuning(race, figure, peer, n_features, trials):
    # On the Gram matrix neither side's time depends on the rows, so 1,000 features get fewer.
    x, y = synthetic() if n_features == 100 else synthetic(rows=2000, features=n_features)
    sweep, target = SWEEPS[peer]
    grids = {name: peers.grid(name, trials) for name in peers.OPTIMIZERS}
    name = f"Tune 4 × {trials} trials, {n_features:,} features, {peer}"
    ratios = {}

    def check(comparison, gaps):
        document = comparison.to_dict()
        assert {result["trials"] for result in document["results"]} == {trials}
        referee.replay(x, y, document)
        ratios.update(referee.step_ratios(document, gaps))

    race(
        name,
        ours=lambda: jaxreg.compare(x, y, optimizers=list(grids), trials=trials, **AS_GIVEN),
        seconds=lambda comparison: comparison.tuning_seconds,
        peers={peer: sweep(x, y, grids, STEPS)},
        check=check,
        target=target,
        rounds=5 if n_features == 100 else 2,
    )
    figure(f"{name}: our steps / its steps", max(ratios.values()))


@pytest.mark.parametrize("n_rows", [10_000, 200_000])
def test_minibatch_sweep(race, n_rows):
    """The very same runs on both sides: rates, batches and checkpoints."""
    x, y = synthetic(rows=n_rows)
    task, tunable = sgd_task(x, y, batch_size=BATCH_SIZE)
    task.stride = STEPS // peers.CHECKPOINTS
    sweep, lanes = Sweep(task, tunable), [Lane({"learning_rate": r}) for r in MINIBATCH_RATES]
    grid = peers.Grid(optax.sgd, {"learning_rate": MINIBATCH_RATES})
    batches = task.batches(Seed(scoring=False))

    def check(traces, gaps):
        np.testing.assert_allclose([lane.gaps[1:] for lane in traces], gaps["sgd"], rtol=1e-6)

    race(
        f"Minibatch sweep, {len(lanes)} runs, batches of {BATCH_SIZE} from {n_rows:,} rows",
        ours=lambda: sweep.run(lanes),
        peers={"vmap": peers.minibatch_sweep(x, y, {"sgd": grid}, batches)},
        check=check,
        target=15,
    )


def test_adam_at_a_constant_rate(race, figure):
    x, y = synthetic()
    options = {"optimizers": "adam", "trials": 64, "schedule": "constant", **AS_GIVEN}
    name, ratios = "Tune adam at a constant rate, 64 trials, row sweep", {}

    def check(comparison, gaps):
        referee.replay(x, y, comparison.to_dict())
        ratios.update(referee.step_ratios(comparison.to_dict(), gaps))

    race(
        name,
        ours=lambda: jaxreg.compare(x, y, **options),
        seconds=lambda comparison: comparison.tuning_seconds,
        peers={"row sweep": peers.row_sweep(x, y, {"adam": peers.grid("adam", 64)}, STEPS)},
        check=check,
        target=100,
    )
    figure(f"{name}: our steps / its steps", ratios["adam"])
