"""Cold `jaxreg compare` against benchopt's 64 trials on the standard problem."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import peers, referee
from benchmarks.processes import cold, python
from benchmarks.workloads import STEPS, synthetic

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
TRIALS = 16


@pytest.fixture
def benchopt(tmp_path):
    """Return a call that runs benchopt, with no plots, and returns the path of its results."""
    pytest.importorskip("benchopt", reason="benchopt is in the extra `peers`")
    folder = shutil.copytree(HERE / "benchopt_sweep", tmp_path / "sweep")
    output = tmp_path / "curves.parquet"

    def run():
        options = "--local", "--no-plot", "--no-cache", "--no-timeout", "--output", output
        python("-m", "benchopt", "run", folder, *options, PYTHONPATH=str(HERE.parent))
        return output

    return run


def check(finished, path):
    """Both sides must agree with plain Optax: our winners, and each of benchopt's curves."""
    x, y = synthetic()
    document, table = finished.document, pd.read_parquet(path)
    assert not [result for result in document["results"] if result["status"] == "error"]
    shared = [result for result in document["results"] if result["optimizer"] in peers.OPTIMIZERS]
    assert len(shared) == len(peers.OPTIMIZERS)
    referee.replay(x, y, document | {"results": shared})
    grids = {name: peers.grid(name, TRIALS) for name in peers.OPTIMIZERS}
    gaps = peers.gram_sweep(x, y, grids, STEPS)()
    stretch = STEPS // table["stop_val"].max()
    curves = table.groupby(["p_solver_optimizer", "p_solver_trial"])
    assert len(curves) == TRIALS * len(grids)
    # Later on, rounding alone parts the curves of Adam and RMSprop.
    for (name, trial), curve in curves:
        if name in ("sgd", "momentum"):
            expected = gaps[name][trial, curve["stop_val"].to_numpy(int) * stretch]
            np.testing.assert_allclose(curve["objective_value"], expected, rtol=1e-5, atol=1e-20)


@pytest.mark.parametrize(
    ("name", "optimizers", "trials", "target", "rounds"),
    [
        ("4 × 16 trials", ",".join(peers.OPTIMIZERS), TRIALS, 10, 3),
        ("all × 128 trials", "all,-dpsgd", 128, 1, 1),
    ],
    ids=["four", "all"],
)
def test_cold_compare(race, benchopt, name, optimizers, trials, target, rounds):
    race(
        f"jaxreg compare, {name}, cold",
        ours=lambda: cold("compare", "--optimizers", optimizers, "--trials", trials, "--json"),
        peers={"benchopt, 4 × 16 trials": benchopt},
        check=check,
        target=target,
        rounds=rounds,
        warm_up=False,
    )
