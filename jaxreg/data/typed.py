"""Open tables whose columns have types: data frames, and files that hold one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxreg.data.arrays import as_floats, require_rows, weight_column
from jaxreg.data.cells import from_value
from jaxreg.data.memory import available_bytes, require_memory
from jaxreg.data.names import unique_names
from jaxreg.data.options import DataOptions
from jaxreg.data.table import BLOCK_CELLS, Block, Table, head_rows, join
from jaxreg.errors import DataError

_FEWEST_BLOCK_ROWS = 256  # so that the cost of each column of a wide block stays small
_EXPANSION = {"stata": 3, "arff": 6}  # bytes of memory for each of the file, at the low end
_UNSTREAMED = "Save the table as Parquet or CSV, which can be streamed."


def open_parquet(path: Path) -> Table:
    """Open a Parquet file. Its rows are numbered from 1."""
    from pyarrow import parquet

    def blocks(size: int) -> Iterator[Block]:
        # Without a buffer size, Arrow would load a whole row group, however large.
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            done = 0
            for part in file.iter_batches(size):
                yield _block(pa.table(part), done + 1)
                done += len(part)

    table = open_arrow(parquet.read_schema(path).empty_table(), 1)
    wanted, size = head_rows(len(table.names)), BLOCK_CELLS // len(table.names)
    first = takewhile(lambda block: block.rows[0] <= wanted, blocks(wanted))
    head = join([table.head, *first]).take(slice(wanted))
    return replace(table, head=head, blocks=lambda *_: blocks(max(_FEWEST_BLOCK_ROWS, size)))


def open_typed(path: Path, form: str) -> Table:
    """Open an Arrow, Stata or ARFF file. Its rows are numbered from 1."""
    if form == "feather":
        _require_room(path)
        return open_arrow(_arrow_reader(path).read_all(), 1)
    require_memory(_EXPANSION[form] * path.stat().st_size, f"Reading {path.name}", _UNSTREAMED)
    import pandas as pd
    from scipy.io.arff import loadarff

    try:
        if form == "arff":
            frame = pd.DataFrame(loadarff(path)[0])
            _refuse_long_rows(path, len(frame.columns))
            for name in frame.columns[frame.dtypes == "O"]:
                frame[name] = frame[name].str.decode("ascii").astype("category")
        else:
            frame = pd.read_stata(path)
    except Exception as error:  # each of these readers fails in its own ways
        raise OSError(f"as {form}: {error}") from None
    return open_frame(frame.set_axis(frame.index + 1))


def _refuse_long_rows(path: Path, width: int) -> None:
    """SciPy would drop the cells beyond the last attribute, as after a decimal comma."""
    rows = re.split(r"(?im)^\s*@data.*", path.read_text(), maxsplit=1)[1]
    unquoted = re.sub(r"""'.*?'|".*?"|%.*""", "", rows)
    for number, row in enumerate(filter(str.strip, unquoted.splitlines()), 1):
        if row.rstrip(", \t").count(",") >= width:
            raise ValueError(f"row {number} has more cells than the {width} attributes")


def _arrow_reader(path: Path) -> Any:
    source = pa.memory_map(str(path))
    return (pa.ipc.open_file if source.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream)(source)


def _require_room(path: Path) -> None:
    """Count an Arrow file's rows a batch at a time: it may be packed, and does not state them."""
    batches = reader = _arrow_reader(path)
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        batches = map(reader.get_batch, range(reader.num_record_batches))
    row_bytes, room = 16 * (len(reader.schema) + 1), available_bytes()
    for n_rows in accumulate(map(len, batches)):
        if n_rows * row_bytes > room:
            what = f"Reading the first {n_rows:,} rows of {path.name}"
            require_memory(n_rows * row_bytes, what, _UNSTREAMED)


def open_arrow(table: pa.Table, first_row: int) -> Table:
    """Open an Arrow table as the pandas frame that it was made from, if it was."""
    if not table.num_columns:
        raise DataError("The table has no columns. Check how it was saved.")
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    extra = len(list(takewhile(index.__contains__, reversed(table.column_names))))
    names, notes = unique_names(table.column_names)
    return Table(names, notes, extra=extra, typed=True).holding(_block(table, first_row))


def open_frame(frame: Any) -> Table:
    """Open a pandas frame, a mapping of columns, or anything that exports an Arrow table."""
    try:
        if isinstance(frame, Mapping):
            import pandas as pd

            frame = pd.DataFrame({name: np.atleast_1d(v) for name, v in frame.items()})
        if not hasattr(frame, "iloc"):
            return open_arrow(pa.table(frame), 0)
    except (ValueError, TypeError) as error:
        raise DataError(f"The data is not a table with columns of one length: {error}") from None
    named = not all(isinstance(label, int) for label in frame.columns.tolist())
    names, notes = unique_names(str(label) if named else f"x{label}" for label in frame.columns)
    block = Block([_plain(_from_series(c)) for _, c in frame.items()], frame.index.to_numpy())
    return Table(names, notes, named=named, bare=not named, typed=True).holding(block)


def open_frame_with(
    frame: Any, y: Any, row_weights: Any, options: DataOptions
) -> tuple[Table, DataOptions]:
    """Open a data frame, with `y` and the weights as further columns that the options name."""
    table = open_frame(frame)
    (block,) = table.blocks((), True)
    n_rows, width = len(block.rows), len(table.names)
    for name, own in (("y", y), ("row_weights", row_weights)):
        if hasattr(own, "iloc") and hasattr(frame, "iloc") and not frame.index.equals(own.index):
            require_rows(name, len(own), n_rows)
            raise DataError(
                f"X and {name} have different indexes, so their rows may not match. "
                f"Use {name}.loc[X.index], or {name}.to_numpy() to pair them by position."
            )
    labels, columns = ([], []) if y is None else _targets(y, n_rows)
    options = replace(options, target=(*range(width, width + len(labels)),) or options.target)
    if row_weights is not None:
        options = replace(options, row_weights=width + len(labels))
        labels.append("row_weights")
        columns.append(pa.chunked_array([weight_column(row_weights, n_rows)]))
    names, notes = unique_names(table.names + labels)
    table = replace(table, names=names, notes=table.notes + notes, extra=table.extra + len(labels))
    return table.holding(Block(block.columns + columns, block.rows)), options


def _targets(y: Any, n_rows: int) -> tuple[list[str], list[pa.ChunkedArray]]:
    if hasattr(y, "to_frame"):
        y = y.to_frame("y" if y.name in (None, "") else str(y.name))
    if not hasattr(y, "columns"):
        values = np.atleast_2d(as_floats(y, "y").T)
        y = pa.table(list(values), [f"y{j if values[1:].size else ''}" for j in range(len(values))])
    table = open_frame(y)
    (block,) = table.blocks((), True)
    require_rows("y", len(block.rows) if block.columns else 0, n_rows)
    return table.names if table.named else list(map(str, y.columns)), block.columns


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


def _block(table: pa.Table, first_row: int) -> Block:
    """Give back to the columns the types of which a file keeps only pandas' record."""
    record = (table.schema.pandas_metadata or {}).get("columns", [])
    saved = {c.get("field_name"): f"{c['pandas_type']} {c['numpy_type']}" for c in record}
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if "period[" in saved.get(name, "") and pa.types.is_integer(column.type):
            column = column.cast(pa.duration("s"))  # a time, in a unit that is never used
        categorical = saved.get(name, "").startswith("categorical") and column.type.num_fields == 0
        columns.append(_plain(column.dictionary_encode() if categorical else column))
    return Block(columns, np.arange(first_row, first_row + len(table)))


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
