"""Binary formats, data frames and real files agree with independent readers."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file

from jaxreg.data import DataOptions, read_dataset
from jaxreg.errors import DataError, LimitError

REAL = Path(__file__).parents[3] / "shared" / "data" / "files"
EXPECTED = json.loads((REAL / "expected.json").read_bytes()) if REAL.is_dir() else {}


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "size": [1.234, 2.5, np.nan, 4.0, 0.1, 7.0],
            "rooms": pd.array([3, 1, 2, None, 2, 5], "Int64"),
            "town": pd.Categorical(["b", "a", "b", "c", "c", "a"]),
            "sold": pd.date_range("2024-01-01", periods=6),
            "price": [10.0, 20, 30, 40, 55, 60],
        },
        index=list("uvwxyz"),
    )


@pytest.mark.parametrize("form", ["frame", "arrow", "csv", "parquet", "feather", "excel"])
def test_every_form_of_a_table_matches_get_dummies(frame, tmp_path, table_of, form):
    expected = pd.get_dummies(frame.drop(columns="sold").dropna(), drop_first=True)
    data = tmp_path / ("data.xlsx" if form == "excel" else "data")
    if form in ("frame", "arrow"):
        data = frame if form == "frame" else pa.Table.from_pandas(frame, preserve_index=False)
    else:
        getattr(frame.reset_index(drop=True), f"to_{form}")(data)
    dataset = read_dataset(data)
    assert dataset.feature_names == ("size", "rooms", "town=b", "town=c")
    assert table_of(dataset) == expected.astype(float).iloc[:, [0, 1, 3, 4, 2]].values.tolist()


def test_a_frame_takes_y_and_weights_beside_it(frame):
    dataset = read_dataset(frame[["size"]], frame["price"], row_weights=[1, 0, 1, 2, 3, 4])
    assert dataset.row_labels.tolist() == list("uxyz")
    assert (dataset.target_names, dataset.y.tolist()) == (("price",), [10, 40, 55, 60])
    assert dataset.row_weights.tolist() == [1, 2, 3, 4]
    assert read_dataset(frame["price"], np.ones((6, 2))).y.shape == (6, 2)


def test_a_target_in_another_order_is_refused(frame):
    with pytest.raises(DataError, match="different indexes"):
        read_dataset(frame[["size"]], frame["price"][::-1])
    with pytest.raises(DataError, match="6 rows and y has 2"):
        read_dataset(frame[["size"]], [1, 2])


def test_unusual_column_types_are_read_or_left_out():
    frame = pd.DataFrame(
        {
            "mixed": [1.234, "2.5", 3, 4],
            "exact": [Decimal("0.1"), Decimal("0.7"), Decimal("1.1"), Decimal("2.3")],
            "flag": [True, False, True, True],
            "half": np.array([1, 2, 4, 8], np.float16),
            "big": np.array([2**63, 1, 5, 2], np.uint64),
            "sparse": pd.arrays.SparseArray([0, 0, 2.0, 0]),
            "bins": pd.cut([1, 1, 9, 9], [0, 5, 10]),
            "lists": [[1], [2], [3], [4]],
            "day": [date(2024, 1, 1)] * 4,
            "span": pd.to_timedelta([1, 2, 3, 4], "s"),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "nothing": [None] * 4,
            "y": [1, 2, 3, 5],
        }
    )
    dataset = read_dataset(frame)
    assert dataset.x[0].tolist() == [1.234, 0.1, 1, 1, 2.0**63, 0, 0]


def test_infinity_in_a_frame_names_the_cell(frame):
    frame.loc["y", "size"] = np.inf
    with pytest.raises(DataError, match="Row y, column 'size'"):
        read_dataset(frame)


def test_a_workbook_is_searched_for_its_table(tmp_path, table_of):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Run")
    for row in [["Title"], [], [None, "a", "b", "y"], [None, 1.234, "2,5", 3], [None, 4, "0,5", 6]]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    dataset = read_dataset(path)
    assert table_of(dataset) == [[1.234, 2.5, 3], [4, 0.5, 6]]
    assert dataset.row_labels.tolist() == [4, 5]
    with pytest.raises(DataError, match=r"No sheet 'Other'.*Sheet, Run"):
        read_dataset(path, options=DataOptions(sheet="Other"))


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_matches_scikit_learn(tmp_path, zero_based):
    x, y = np.array([[0, 0, 0], [1.5, 0, -2], [0, 0, 3e-9]]), np.array([1.0, -1, 2.5])
    dump_svmlight_file(x, y, str(tmp_path / "data"), zero_based=zero_based, comment="three rows")
    dataset = read_dataset(tmp_path / "data")
    assert (dataset.x.tolist(), dataset.y.tolist()) == (x.tolist(), y.tolist())


def test_faults_in_libsvm_are_named(read):
    with pytest.raises(DataError, match="Row 3"):
        read("1 1:2\n2 1:3\n3 1:x\n")
    with pytest.raises(LimitError, match="100,000"):
        read("1 1:2\n2 999999999:3\n")


def test_npz_holds_x_and_y(tmp_path, table_of):
    np.savez(path := tmp_path / "data.npz", X=[[1, 2], [3, 4]], y=[5, 6])
    assert table_of(read_dataset(path)) == [[1, 2, 5], [3, 4, 6]]
    np.savez(path, features=[1], labels=[2])
    with pytest.raises(DataError, match="features, labels, and no X"):
        read_dataset(path)
    np.savez(path, X=np.array([{}]), y=[2])
    with pytest.raises(DataError, match="not a readable file"):
        read_dataset(path)


@pytest.mark.skipif(not EXPECTED, reason="the real files are not beside the checkout")
@pytest.mark.parametrize("name", EXPECTED)
def test_real_files_give_the_known_fit(name):
    known = EXPECTED[name]
    second_target = [column for column in known["dropped_columns"] if column == "Y2"]
    encoding = "gbk" if "gbk" in name else None
    options = DataOptions(target=known["target"], drop=second_target, encoding=encoding)
    data = read_dataset(REAL / name, options=options)
    design = np.column_stack([np.ones(len(data.y)), data.x])
    residual = data.y - design @ np.linalg.lstsq(design, data.y)[0]
    assert design.shape == (known["rows_used"], known["design_columns"])
    assert np.mean(residual**2) == pytest.approx(known["mse"], rel=1e-9)
