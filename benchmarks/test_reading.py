"""Reading and checking data, beside the bare library calls that do only part of the job."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from jaxreg.data import read_dataset

N_ROWS = 1_000_000


@pytest.mark.parametrize("cells", ["17 digits", "3 decimals", "a text column"])
def test_clean_csv(race, tmp_path, cells):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(11, N_ROWS))
    columns = {f"v{j}": v if cells == "17 digits" else v.round(3) for j, v in enumerate(values)}
    if cells == "a text column":
        columns["v0"] = rng.choice(["north", "south", "east"], N_ROWS)
    path = tmp_path / "clean.csv"
    pyarrow.csv.write_csv(pa.table(columns), path)
    race(
        f"Read a CSV of 1,000,000 × 11, {cells}",
        ours=lambda: read_dataset(path),
        peers={"pyarrow.csv.read_csv": lambda: pyarrow.csv.read_csv(path)},
        target=1 / 1.2,
        check=lambda ours, table: bool(
            np.array_equal(ours.x[:, -1], table["v9"]) and np.array_equal(ours.y, table["v10"])
        ),
        rounds=7,
    )


def test_checking_an_array(race):
    x = np.random.default_rng(0).random((N_ROWS, 100))
    y = x[:, 0].copy()
    race(
        "Check an array of 1,000,000 × 100",
        ours=lambda: read_dataset(x, y),
        peers={"numpy.isfinite": lambda: np.isfinite(x).all(), "one pass (max)": x.max},
        target=0.8,
        check=lambda ours, _: ours.x is x,
    )
