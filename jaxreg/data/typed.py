"""Open tables whose columns have types: data frames, Parquet and Feather."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxreg.data.arrays import as_floats, require_rows, weight_column
from jaxreg.data.cells import from_value
from jaxreg.data.names import listing, unique_names
from jaxreg.data.options import DataOptions
from jaxreg.data.table import BLOCK_CELLS, Block, Table, head_rows, join, whole_table
from jaxreg.errors import DataError

_FEWEST_BLOCK_ROWS = 256  # so that the cost of each column of a wide block stays small


def open_parquet(path: Path) -> Table:
    """Open a Parquet file. Its rows are numbered from 1."""
    from pyarrow import parquet

    def read(size: int) -> Iterator[Block]:
        # Without a buffer size, Arrow would load a whole row group, however large.
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            done = 0
            for part in file.iter_batches(size):
                yield _block(pa.table(part).select(used), done + 1)
                done += len(part)

    def blocks(_plain: Collection[int], _whole: bool) -> Iterator[Block]:
        return read(max(_FEWEST_BLOCK_ROWS, BLOCK_CELLS // len(used)))

    schema = parquet.read_schema(path)
    used, names, notes = _columns(schema)
    parts, wanted = [_block(schema.empty_table().select(used), 1)], head_rows(len(used))
    for part in read(wanted):
        parts.append(part)
        if sum(len(block.rows) for block in parts) >= wanted:
            break
    return Table(names, join(parts).take(slice(wanted)), blocks, notes, typed=True)


def open_feather(path: Path) -> Table:
    """Open an Arrow IPC file. Its rows are numbered from 1."""
    table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    used, names, notes = _columns(table.schema)
    return whole_table(names, _block(table.select(used), 1), notes, typed=True)


def open_frame(
    frame: Any, y: Any, row_weights: Any, options: DataOptions
) -> tuple[Table, DataOptions]:
    """Open a data frame, with `y` and the weights as further columns that the options name."""
    header, block = _frame_columns(frame)
    named = not all(isinstance(label, int) for label in header)
    header = [str(label) if named else f"x{label}" for label in header]
    columns, n_rows, width = list(block.columns), len(block.rows), len(header)
    for name, extra in (("y", y), ("row_weights", row_weights)):
        index = getattr(extra, "index", None)
        if hasattr(index, "equals") and hasattr(frame, "iloc"):
            require_rows(name, len(extra), n_rows)
            if not frame.index.equals(index):
                raise DataError(
                    f"X and {name} have different indexes, so their rows may not match. "
                    f"Use {name}.loc[X.index], or {name}.to_numpy() to pair them by position."
                )
    if y is not None:
        labels, targets = _targets(y)
        require_rows("y", len(targets[0]) if targets else 0, n_rows)
        header, columns = header + labels, columns + targets
    target = tuple(range(width, len(header))) or options.target
    weights = options.row_weights
    if row_weights is not None:
        weights = len(header)
        header.append("row_weights")
        columns.append(pa.chunked_array([weight_column(row_weights, n_rows)]))
    # Positions from the end mean the frame's end, not that of the columns added here.
    shifted: dict[str, Any] = {
        role: [k + width if isinstance(k, int) and k < 0 else k for k in getattr(options, role)]
        for role in ("drop", "keep", "categorical")
    }
    names, notes = unique_names(header)
    traits = {"named": named, "bare": not named, "chosen": y is not None, "typed": True}
    table = whole_table(names, Block(columns, block.rows), notes, **traits)
    return table, replace(options, target=target, row_weights=weights, **shifted)


def _targets(y: Any) -> tuple[list[str], list[pa.ChunkedArray]]:
    if hasattr(y, "to_frame"):
        y = y.to_frame("y" if y.name in (None, "") else str(y.name))
    if hasattr(y, "columns"):
        labels, block = _frame_columns(y)
        return list(map(str, labels)), block.columns
    values = as_floats(y, "y")
    columns = [pa.chunked_array([column]) for column in np.atleast_2d(values.T)]
    return ["y"] if len(columns) == 1 else [f"y{j}" for j in range(len(columns))], columns


def _frame_columns(frame: Any) -> tuple[list[Any], Block]:
    """Return the labels and cells of a pandas frame, a mapping of columns, or an Arrow table."""
    try:
        if isinstance(frame, Mapping):
            import pandas as pd

            frame = pd.DataFrame({name: np.atleast_1d(v) for name, v in frame.items()})
        if not hasattr(frame, "iloc"):
            table = pa.table(frame)
            return table.column_names, _block(table, 0)
    except (ValueError, TypeError) as error:
        raise DataError(f"The data is not a table with columns of one length: {error}") from None
    columns = [_plain(_from_series(series)) for _, series in frame.items()]
    return frame.columns.tolist(), Block(columns, frame.index.to_numpy())


def _from_series(series: Any) -> pa.ChunkedArray:
    if series.dtype == np.float64:
        return pa.chunked_array([series.to_numpy()])  # NaN means missing here too: no mask needed
    if hasattr(series.dtype, "fill_value"):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # cells of several types
        cells = [from_value(cell) for cell in series.astype(object).where(series.notna(), None)]
        column = pa.array(cells, pa.string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _columns(schema: pa.Schema) -> tuple[list[int], list[str], list[str]]:
    """Return the positions and names of a file's columns, less pandas' nameless index."""
    index = [name for name in schema.names if name.startswith("__index_level_")]
    used = [j for j, name in enumerate(schema.names) if name not in index]
    if not used:
        raise DataError("The file has no columns. Check how it was saved.")
    names, notes = unique_names(schema.field(j).name for j in used)
    return used, names, notes + [f"Left out pandas' index: {listing(index)}."] * bool(index)


def _block(table: pa.Table, first_row: int) -> Block:
    return Block(list(map(_plain, table.columns)), np.arange(first_row, first_row + len(table)))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace the types that Arrow's functions do not all accept."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if isinstance(kind.value_type, pa.BaseExtensionType):  # the intervals of pandas.cut
            cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
            return pa.chunked_array([pa.array(cells, pa.string()).dictionary_encode()])
        if pa.types.is_string_view(kind.value_type):
            return column.cast(pa.dictionary(kind.index_type, pa.string()))
    # Through text, a decimal becomes the nearest float64, as it would in a CSV file.
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return column.cast(pa.large_string())
    return column.cast(pa.float64()) if pa.types.is_float16(kind) else column
