"""Turn whatever a user calls data (a file, a built-in name, arrays, a frame) into a dataset."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxreg import data as reader
from jaxreg.data import DataOptions, Dataset
from jaxreg.datasets.builtin import BUILTINS, parse_builtin
from jaxreg.errors import DataError, OptionError


@dataclass(frozen=True)
class Source:
    """A dataset, its name, and whether its model has an intercept."""

    dataset: Dataset
    name: str
    intercept: bool = True
    builtin: bool = False


def is_file(text: str) -> bool:
    """Say whether `text` is the path of a file, which wins over a problem of that name."""
    # os.path, because Path.is_file raises on the long names that built-in problems can have.
    return os.path.isfile(text)  # noqa: PTH113


def file_of(data: Any) -> Path | None:
    """Return the file that `data` names, if it does."""
    if not isinstance(data, str | os.PathLike):
        return None
    if isinstance(data, str) and not is_file(data) and parse_builtin(data):
        return None
    path = Path(data).expanduser()
    if not path.exists():
        raise DataError(
            f"No file {str(data)!r}. Give a data file or a built-in problem: {', '.join(BUILTINS)}."
        )
    return path


def load_source(
    data: Any,
    y: Any,
    options: DataOptions,
    row_weights: Any = None,
    *,
    intercept: bool | None = None,
    keep_float32: bool = False,
) -> Source:
    """Read or generate the data, for a model with the `intercept` that the user asked for."""
    path = file_of(data)
    if path is None and isinstance(data, str) and (builtin := parse_builtin(data)):
        if y is not None or row_weights is not None or options != DataOptions():
            raise OptionError(f"{data!r} is built in: leave out the target and the file options.")
        intercept = builtin.intercept if intercept is None else bool(intercept)
        return Source(builtin.generate(), data, intercept, builtin=True)
    intercept = intercept is None or bool(intercept)
    dataset = reader.read_dataset(
        path or data,
        y,
        options,
        row_weights=row_weights,
        intercept=intercept,
        keep_float32=keep_float32,
    )
    return Source(dataset, "data" if path is None else path.name, intercept)


def should_stream(data: Any, options: DataOptions, stream: bool) -> bool:
    """Say whether to reduce a file in one pass: on request, or because it would not fit."""
    path = file_of(data)
    if path is None and stream:
        raise OptionError("--stream reads a CSV or Parquet file. Give one, or leave it out.")
    return path is not None and (stream or not reader.fits_in_memory(path, options))
