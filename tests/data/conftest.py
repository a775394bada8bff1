"""Fixtures that save text as a file and read it back."""

import numpy as np
import pytest

from jaxreg.data import DataOptions, read_dataset


@pytest.fixture
def save(tmp_path):
    def run(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return run


@pytest.fixture
def read(save):
    return lambda text, **keywords: read_dataset(save(text), options=DataOptions(**keywords))


@pytest.fixture
def table_of():
    """Features and targets side by side, as lists."""
    return lambda dataset: np.column_stack([dataset.x, dataset.y]).tolist()
