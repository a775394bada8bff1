"""Send each kind of input to its reader."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.data.arrays import array_dataset, array_features, load_numpy
from jaxreg.data.dataset import Dataset, Encoder
from jaxreg.data.files import find_format, open_table, reading, reading_bytes
from jaxreg.data.memory import available_bytes, require_memory
from jaxreg.data.options import DataOptions
from jaxreg.errors import DataError, OptionError

_DEFAULTS = DataOptions()
_READING_SHARE = 0.6  # of free memory; the solver and the interpreter need the rest


def read_dataset(
    data: Any,
    y: Any = None,
    options: DataOptions = _DEFAULTS,
    *,
    row_weights: Any = None,
) -> Dataset:
    """Return a file, a data frame or arrays as finite float64 features and targets.

    Args:
        data: A path, a data frame, or an array-like of rows.
        y: The targets' values, or the name of their column. By default `options.target`.
        options: Roles of the columns, and overrides for the guesses.
        row_weights: Each row's weight, or the name of their column.
    """
    if y is not None and options.target:
        raise OptionError("Give the target once: as y or as target, not both.")
    if row_weights is not None and options.row_weights is not None:
        raise OptionError("Give the row weights once: as values or as a column, not both.")
    if isinstance(y, str):
        y, options = None, replace(options, target=(y,))
    if isinstance(row_weights, str | int):
        row_weights, options = None, replace(options, row_weights=row_weights)
    if path := _path(data):
        if y is not None or row_weights is not None:
            raise OptionError("A file holds its own target and weights: name their columns.")
        (dataset,) = _file_datasets(path, options, whole=True)
        return dataset
    if not _is_frame(data):
        return array_dataset(data, y, options, row_weights)
    from jaxreg.data.tables import table_datasets
    from jaxreg.data.typed import open_frame

    frame = data.to_frame() if getattr(data, "ndim", 2) == 1 else data
    (dataset,) = table_datasets(*open_frame(frame, y, row_weights, options), whole=True)
    return dataset


def stream_dataset(
    path: str | os.PathLike[str], options: DataOptions = _DEFAULTS
) -> Iterator[Dataset]:
    """Yield a CSV or Parquet file in blocks, which together are what `read_dataset` returns.

    The last block's notes cover the whole file. A file with a text column is read twice, first
    for its categories. Other formats come as one block.
    """
    return _file_datasets(Path(path).expanduser(), options, whole=False)


def read_features(
    data: Any, encoder: Encoder | None, options: DataOptions = _DEFAULTS
) -> NDArray[np.float64]:
    """Return the features of new rows, one row for each; an incomplete row is NaN throughout."""
    path = _path(data)
    if path is None and not _is_frame(data):
        return array_features(data, encoder)
    from jaxreg.data.tables import table_features
    from jaxreg.data.typed import open_frame

    if path is None:
        if getattr(data, "ndim", 2) == 1:  # a series: one row if labelled by columns, or a column
            is_row = encoder is not None and encoder.inputs[0].name in data.index
            data = data.to_frame().T if is_row else data.to_frame()
        return table_features(open_frame(data, None, None, options)[0], encoder, options)
    with reading(path):
        if (form := find_format(path, options)) == "numpy":
            return array_features(load_numpy(path)[0], encoder)
        require_memory(reading_bytes(path, form), f"Reading {path.name}", "Split the file.")
        return table_features(open_table(path, form, options), encoder, options)


def fits_in_memory(path: str | os.PathLike[str], options: DataOptions = _DEFAULTS) -> bool:
    """Tell whether a file can be read whole, or had better go through `stream_dataset`."""
    file = Path(path).expanduser()
    with reading(file):
        return reading_bytes(file, find_format(file, options)) <= _READING_SHARE * available_bytes()


def _file_datasets(path: Path, options: DataOptions, *, whole: bool) -> Iterator[Dataset]:
    with reading(path):
        if (form := find_format(path, options)) == "numpy":
            x, y, weights = load_numpy(path)
            if y is not None and options.target:
                raise DataError(f"{path.name} holds its target as y. Leave out --target.")
            yield array_dataset(x, y, options, weights)
            return
        from jaxreg.data.tables import table_datasets

        if whole:
            advice = "Use --stream, or fewer rows."
            require_memory(reading_bytes(path, form), f"Reading {path.name}", advice)
        yield from table_datasets(open_table(path, form, options), options, whole=whole)


def _path(data: Any) -> Path | None:
    return Path(data).expanduser() if isinstance(data, str | os.PathLike) else None


def _is_frame(data: Any) -> bool:
    if hasattr(data, "toarray"):  # one of SciPy's sparse formats is a mapping
        return False
    return isinstance(data, Mapping) or hasattr(data, "columns") or hasattr(data, "iloc")
