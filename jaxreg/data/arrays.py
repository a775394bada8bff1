"""Check array-likes and NumPy files, without copying what is already float64."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.data.dataset import Column, Dataset, Encoder
from jaxreg.data.memory import require_memory
from jaxreg.data.names import find_roles, listing, require_width
from jaxreg.data.options import DataOptions
from jaxreg.errors import DataError
from jaxreg.text import counted

Floats = NDArray[np.float64]
_ARRAY_NAMES = [re.compile(name, re.I) for name in ("x", "y", "(row|sample)_weights?")]
_BLAS_CELLS = 2**20  # below this, waking the BLAS threads costs more than they save


def array_dataset(
    data: Any, y: Any, options: DataOptions, row_weights: Any, keep_float32: bool = False
) -> Dataset:
    """Return arrays as a dataset. Without `y`, the target is among the columns of `data`."""
    table = as_floats(data, "X", keep_float32 and y is not None)
    table = table[:, None] if table.ndim == 1 else table
    if 0 in table.shape:
        raise DataError(f"X has shape {table.shape}: it needs at least one row and one column.")
    n_rows, width = table.shape
    require_width(width)
    names = [f"x{position}" for position in range(width)]
    roles, notes = find_roles(names, options), []
    if roles.categorical or options.missing:
        raise DataError("Arrays are used as they are. For categorical or missing, pass a frame.")
    unused = {*roles.drop, *roles.row_weights}
    if y is None:
        targets = roles.target or [j for j in range(width) if j not in unused][-1:]
        unused.update(targets)
        y, target_names = table[:, targets], tuple(names[j] for j in targets)
        if not roles.target:
            notes.append("No y was given, so the target is the last column of X.")
    else:
        require_rows("y", len(y := as_floats(y, "y")), n_rows)
        count = y.size // n_rows
        target_names = ("y",) if count == 1 else tuple(f"y{j}" for j in range(count))
    if len(target_names) == 1:
        y = y.reshape(n_rows)
    used = [j for j in range(width) if j not in unused]
    if not used or not target_names:
        raise DataError("The data needs a target and at least one feature. Pass both X and y.")
    x = table[:, used] if unused else table
    require_finite(x, "X", used)
    require_finite(y, "y")

    weights = labels = None
    row_weights = table[:, roles.row_weights[0]] if roles.row_weights else row_weights
    if row_weights is not None:
        weights = weight_column(row_weights, n_rows)
        require_finite(weights, "row_weights")
        if (zero := weightless(weights, np.arange(n_rows))).any():
            if zero.all():
                raise DataError("Every row has weight zero. Give some rows a positive weight.")
            labels = np.flatnonzero(~zero)
            x, y, weights = x[labels], y[labels], weights[labels]
            notes.append(f"Left out {counted(int(zero.sum()), 'row')} of weight zero.")
    encoder = Encoder(tuple(Column(names[j], j) for j in used), width, named=False)
    dataset = Dataset(x, y, encoder.feature_names, target_names, weights, encoder=encoder)
    return replace(dataset, notes=tuple(notes), row_labels=labels)


def array_features(data: Any, encoder: Encoder) -> Floats:
    """Return new rows given as an array: the features, or a table as wide as the fitted one."""
    x = as_floats(data, "X")
    count = len(encoder.feature_names)
    if x.ndim == 1:
        x = x[:, None] if count == 1 else x[None, :]
    if x.shape[1] != count:
        if x.shape[1] != encoder.width or any(column.levels for column in encoder.inputs):
            raise DataError(
                f"The new rows have {counted(x.shape[1], 'column')}, and the fit has "
                f"{counted(count, 'feature')}: {listing(encoder.feature_names)}."
            )
        x = x[:, [column.position for column in encoder.inputs]]
    if not _surely_finite(x):
        require_finite(np.where(np.isnan(x), 0.0, x), "X")
        x = np.where(np.isnan(x).any(axis=1, keepdims=True), np.nan, x)
    return x


def as_floats(values: Any, name: str, keep_float32: bool = False) -> Floats:
    """Return a vector or matrix as float64, or say why it is not one."""
    if hasattr(values, "toarray"):
        require_memory(16.0 * np.prod(values.shape, dtype=float), f"Making sparse {name} dense")
        values = values.toarray()
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype != np.float64 and not (keep_float32 and array.dtype == np.float32):
            require_memory(8 * array.size, f"Converting {name} to float64")
            with np.errstate(over="ignore"):
                array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{name} must hold real numbers in rows of one length ({error!s:.120}). "
            "For text columns, pass a data frame."
        ) from None
    if array.ndim not in (1, 2):
        raise DataError(f"{name} has shape {array.shape}. Pass a vector, or rows by columns.")
    mask = getattr(values, "mask", None)
    return np.where(mask, np.nan, array) if isinstance(mask, np.ndarray) else array


def require_rows(name: str, found: int, n_rows: int) -> None:
    """Refuse a companion of X that has another number of rows."""
    if found != n_rows:
        raise DataError(
            f"X has {counted(n_rows, 'row')} and {name} has {found:,}. "
            "Give both one row for each observation."
        )


def weight_column(values: Any, n_rows: int) -> Floats:
    """Return row weights as a vector."""
    weights = as_floats(values, "row_weights")
    if not len(weights) == weights.size == n_rows:
        raise DataError(f"row_weights has shape {weights.shape}. Give one for each row of X.")
    return weights.reshape(n_rows)


def weightless(weights: Floats, rows: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which rows have weight zero, and refuse a negative weight."""
    for index in np.flatnonzero(weights < 0)[:1]:
        raise DataError(
            f"Row {rows[index]} has weight {weights[index]:g}. Row weights cannot be negative."
        )
    return weights == 0


def require_finite(array: Floats, name: str, columns: list[int] | None = None) -> None:
    """Name the first entry that is NaN or infinite; `columns` are the caller's own positions."""
    if _surely_finite(array):
        return
    table = array.reshape(len(array), -1)
    for row in np.flatnonzero(~np.isfinite([table.min(axis=1), table.max(axis=1)]).all(axis=0))[:1]:
        j = int(np.isfinite(table[row]).argmin())
        place = listing([row, columns[j] if columns else j][: array.ndim])
        raise DataError(f"{name}[{place}] is {table[row, j]}. Remove or fill in such rows.")


def _surely_finite(array: Floats) -> bool:
    """Clear an array in one pass with no temporary. Huge values overflow, and are not cleared."""
    with np.errstate(all="ignore"):
        if array.size < _BLAS_CELLS or not array.flags.forc:
            return bool(np.isfinite(array.sum()))
        flat = array.ravel(order="K")
        return bool(np.isfinite(flat @ flat))


def load_numpy(path: Path) -> tuple[Any, Any, Any, str]:
    """Return X, y, row weights and the other names in an .npz file, or an .npy file's table."""
    try:
        if not zipfile.is_zipfile(path):
            require_memory(path.stat().st_size, f"Reading {path.name}")
            with path.open("rb") as file:
                return np.lib.format.read_array(file), None, None, ""
        with np.load(path) as archive:
            size = sum(member.file_size for member in archive.zip.infolist())
            require_memory(size, f"Reading {path.name}")
            others = archive.files
            keys = [next(filter(name.fullmatch, others), None) for name in _ARRAY_NAMES]
            x, y, weights = (None if key is None else archive[key] for key in keys)
    except ValueError as error:
        raise DataError(f"{path.name} is not a readable file of NumPy numbers: {error}") from None
    if x is None:
        raise DataError(f"{path.name} holds {listing(others)}, and no X. Save the features as X.")
    return x, y, weights, listing([key for key in others if key not in keys])
