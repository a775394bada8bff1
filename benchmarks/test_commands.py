"""The commands as whole processes, against their time limits."""

import statistics

import numpy as np
import pytest

import jaxreg
from benchmarks.processes import cold, command, compilations, python
from benchmarks.workloads import synthetic


def median_seconds(*arguments, rounds=3):
    return statistics.median(command(*arguments).seconds for _ in range(rounds))


def test_help(figure):
    figure("jaxreg --help, seconds", median_seconds("--help", rounds=9), at_most=0.3)


def test_list(figure):
    figure("jaxreg list, seconds", median_seconds("list"))


def test_warm_compare_on_a_small_file(figure, tmp_path):
    path = tmp_path / "small.csv"
    header = ",".join([*"abcdefghij", "y"])
    table = np.column_stack(synthetic(rows=1000, features=10))
    np.savetxt(path, table, delimiter=",", header=header, comments="")
    assert command("compare", path, "--json").document["winners"]
    extra = [
        command("compare", path).seconds - python("-c", "import jax, optax, pandas").seconds
        for _ in range(5)
    ]
    figure("jaxreg compare, small file, warm: seconds over imports", np.median(extra), at_most=1)


def test_a_second_run_compiles_nothing(figure, tmp_path):
    """Counted from JAX's own log, which also sees programs that bypass our cache."""
    runs, counts = zip(
        *(compilations(tmp_path, "compare", "--json") for _ in range(2)), strict=True
    )
    assert counts[0], "the log shows no compilation even in the first run"
    steps = [{r["optimizer"]: r["steps"] for r in run.document["results"]} for run in runs]
    assert steps[0] == steps[1]
    figure("jaxreg compare, cold, seconds", runs[0].seconds)
    figure("jaxreg compare, warm, seconds", runs[1].seconds)
    figure("jaxreg compare, warm: programs compiled", counts[1], at_most=0)


@pytest.mark.slow
@pytest.mark.parametrize(("suite", "limit"), [("quick", 30), ("standard", 300)])
def test_suite(figure, tmp_path, suite, limit):
    out = tmp_path / "results"
    seconds = cold("run", suite, "--out", out).seconds
    study = jaxreg.load(out)
    assert study.complete
    assert all(result.status != "error" for c in study.comparisons for result in c.results)
    figure(f"jaxreg run {suite}, cold, seconds", seconds, at_most=limit)
    figure(f"jaxreg report of {suite}, seconds", median_seconds("report", out, rounds=1))
    figure(f"jaxreg diff of {suite}, seconds", median_seconds("diff", out, out))


@pytest.mark.slow
def test_profile(figure):
    finished = cold("profile", "--json")
    assert finished.document["results"]
    figure("jaxreg profile, cold, seconds", finished.seconds, at_most=30)
