"""`jaxreg.fit` against statsmodels, and on a file larger than the memory that it may use."""

import json
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
from statsmodels.stats import diagnostic, stattools

import jaxreg

MEMORY_CAP_BYTES = 400e6
STREAMED_WEIGHTS = np.arange(1.0, 21.0)


def problem(n_rows, n_features, dtype="float64"):
    random = np.random.default_rng(0)
    x = random.standard_normal((n_rows, n_features), dtype=dtype)
    weights = random.standard_normal(n_features, dtype=dtype)
    return x, 3 + x @ weights + random.standard_normal(n_rows, dtype=dtype)


def with_statsmodels(x, y):
    """The same account, with VIFs from one inverse: statsmodels' own refit for each feature."""
    design = sm.add_constant(np.asarray(x, float))
    result = sm.OLS(y, design).fit()
    correlations = np.corrcoef(np.c_[x, y], rowvar=False)
    return {
        "coefficients": result.params,
        "std_errors": result.bse,
        "vif": np.linalg.inv(correlations[:-1, :-1]).diagonal(),
        "correlations": correlations[-1, :-1],
        "p_values": result.pvalues,
        "intervals": result.conf_int(),
        "f_statistic": result.fvalue,
        "adjusted_r_squared": result.rsquared_adj,
        "log_likelihood": result.llf,
        "condition_number": result.condition_number,
        "cooks_distance": result.get_influence().cooks_distance[0],
        "durbin_watson": stattools.durbin_watson(result.resid),
        "jarque_bera": stattools.jarque_bera(result.resid)[0],
        "breusch_pagan": diagnostic.het_breuschpagan(result.resid, design)[0],
        "breusch_godfrey": diagnostic.acorr_breusch_godfrey(result, result_object=True).lm,
    }


def agree(ours, theirs):
    ours = ours | {name: test["statistic"] for name, test in ours["tests"].items()}
    for key in theirs.keys() & ours.keys():
        found = list(ours[key].values()) if isinstance(ours[key], dict) else ours[key]
        np.testing.assert_allclose(found, theirs[key], rtol=1e-5, atol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "dtype", "target"),
    [
        (200_000, 50, "float64", 5),
        (200_000, 50, "float32", 5),
        (15, 1, "float64", 1),
        (10_000, 100, "float64", 2),
        (10_007, 37, "float64", 2),
        (5_000_000, 20, "float64", 2),
    ],
)
def test_diagnostics(race, n_rows, n_features, dtype, target):
    x, y = problem(n_rows, n_features, dtype)
    race(
        f"fit, {n_rows:,} × {n_features:,}, {dtype}",
        ours=lambda: jaxreg.fit(x, y).to_dict(),
        peers={"statsmodels": lambda: with_statsmodels(x, y)},
        check=agree,
        target=target,
        rounds=3 if n_rows > 100_000 else 15,
    )


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_wide(race):
    """No test holds here, so both sides only fit."""
    x, y = problem(2_000, 5_000)
    race(
        "fit, 2,000 × 5,000, float64",
        ours=lambda: jaxreg.fit(x, y, intercept=False).to_dict(),
        peers={"statsmodels": lambda: {"coefficients": sm.OLS(y, x).fit().params}},
        check=agree,
        target=2,
        rounds=3,
    )


def test_predict(race):
    x, y = problem(200_000, 50)
    ours, theirs = jaxreg.fit(x, y), sm.OLS(y, sm.add_constant(x)).fit()
    race(
        "predict, 200,000 × 50",
        ours=lambda: ours.predict(x),
        peers={"statsmodels": lambda: theirs.predict(sm.add_constant(x))},
        check=lambda found, expected: np.testing.assert_allclose(found, expected, atol=1e-9),
        target=1,
    )


def test_command_on_a_small_file(race, tmp_path):
    path = tmp_path / "small.csv"
    np.savetxt(
        path, np.column_stack(problem(1000, 3)), delimiter=",", header="a,b,c,y", comments=""
    )
    script = (
        "import sys, pandas, statsmodels.api as sm; table = pandas.read_csv(sys.argv[1]);"
        "print(sm.OLS(table.pop('y'), sm.add_constant(table)).fit().rsquared)"
    )
    race(
        "jaxreg fit, 1,000 × 3 file, whole process",
        ours=lambda: output_of("-m", "jaxreg", "fit", path, "--json")["r_squared"],
        peers={"pandas and statsmodels": lambda: output_of("-c", script, path)},
        check=np.testing.assert_allclose,
        target=1,
        rounds=3,
    )


def output_of(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments], stderr=subprocess.PIPE))


@pytest.fixture
def large_file(tmp_path):
    path, random = tmp_path / "large.parquet", np.random.default_rng(0)
    schema = pa.schema([(f"x{j}", pa.float64()) for j in range(20)] + [("y", pa.float64())])
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for _ in range(75):
            x = random.random((20, 100_000))
            y = 7 + STREAMED_WEIGHTS @ x + random.standard_normal(100_000)
            writer.write_table(pa.table([*x, y], schema=schema))
    yield path
    path.unlink()


def test_streaming_under_a_memory_cap(figure, large_file):
    """The process is killed as soon as it is seen to hold more than the cap."""
    command = [sys.executable, "-m", "jaxreg", "fit", large_file, "--stream", "--json"]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            if peak > MEMORY_CAP_BYTES:
                process.kill()
            time.sleep(0.002)
        output = process.stdout.read()
    assert peak <= MEMORY_CAP_BYTES
    found = json.loads(output)
    assert found["rows"] == 7_500_000
    np.testing.assert_allclose([*found["coefficients"].values()], [7, *STREAMED_WEIGHTS], atol=0.02)
    size = large_file.stat().st_size
    figure("fit --stream: file / memory cap", size / MEMORY_CAP_BYTES, at_least=3)
    figure("fit --stream: peak memory / cap", peak / MEMORY_CAP_BYTES, at_most=1)
