"""Arrays are checked in place, and a fault is named by its index."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

from jaxreg.data import DataOptions, read_dataset
from jaxreg.errors import DataError

X, Y = np.array([[1.0, 0], [0, 2], [3, 4]]), np.array([5.0, 6, 7])


@pytest.mark.parametrize("x", [X, np.asfortranarray(X)])
def test_float64_is_not_copied(x):
    dataset = read_dataset(x, Y)
    assert np.shares_memory(dataset.x, x)
    assert np.shares_memory(dataset.y, Y)


@pytest.mark.parametrize(
    "x", [X.tolist(), X.astype(np.float32), scipy.sparse.csr_array(X), scipy.sparse.dok_array(X)]
)
def test_array_likes_become_float64(x):
    dataset = read_dataset(x, Y[:, None])
    np.testing.assert_array_equal(dataset.x, X, strict=True)
    np.testing.assert_array_equal(dataset.y, Y, strict=True)


def test_a_vector_is_one_feature_and_a_lone_matrix_holds_its_target():
    assert read_dataset([1, 2, 3], Y).x.shape == (3, 1)
    dataset = read_dataset(np.column_stack([Y, X]), options=DataOptions(target=0, drop="x1"))
    assert (dataset.x.tolist(), dataset.y.tolist()) == ([[0], [2], [4]], [5, 6, 7])


def test_rows_of_weight_zero_are_left_out():
    dataset = read_dataset(X, Y, row_weights=[2, 0, 1])
    assert (dataset.row_labels.tolist(), dataset.row_weights.tolist()) == ([0, 2], [2, 1])


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_is_searched_to_its_end_and_huge_values_pass(order):
    x = np.full((2**18, 4), 1e300, order=order)
    read_dataset(x, x[:, 0])
    x[-1, 2] = -np.inf
    with pytest.raises(DataError, match=r"X\[262143, 2\] is -inf"):
        read_dataset(x, x[:, 0])


@pytest.mark.parametrize(
    ("x", "y", "weights", "message"),
    [
        (X, [1, np.nan, 3], None, r"y\[1\] is nan"),
        (np.ma.masked_equal(X, 2), Y, None, r"X\[1, 1\] is nan"),
        (X, Y[:2], None, "3 rows and y has 2"),
        (np.empty((0, 2)), [], None, "at least one row"),
        (np.ones((3, 2, 2)), Y, None, "shape"),
        ([[1, 2], [3]], [1, 2], None, "one length"),
        ([["a"], ["b"]], [1, 2], None, "data frame"),
        (X * 1j, Y, None, "complex"),
        (X, Y, [1, -1, 1], "negative"),
        (X, Y, [0, 0, 0], "weight zero"),
        (None, None, None, "shape"),
    ],
)
def test_bad_arrays_are_named(x, y, weights, message):
    with pytest.raises(DataError, match=message):
        read_dataset(x, y, row_weights=weights)


def test_options_and_arrays_load_no_more_than_they_need():
    script = """
import sys
import jaxreg.cli.data_options
assert "numpy" not in sys.modules
from jaxreg.data import read_dataset
read_dataset([1, 2], [3, 4])
assert not {"pandas", "pyarrow", "jax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
