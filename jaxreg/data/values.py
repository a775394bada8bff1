"""Turn a column of cells into numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jaxreg.data.cells import DASHES, Marks, any_number, to_number
from jaxreg.data.dataset import Column
from jaxreg.data.dates import SECONDS_A_DAY, to_days
from jaxreg.data.names import tidy
from jaxreg.data.table import distinct, is_text


def fill_numbers(
    out: NDArray[np.float64], cells: pa.ChunkedArray, column: Column, marks: Marks
) -> NDArray[np.intp]:
    """Write a column's numbers to `out`, NaN for the rest. Return the rows that are mistyped."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    numbers = _days(cells) if column.kind == "date" else cast_numbers(cells, column, marks)
    mistyped = np.empty(0, np.intp)
    if numbers is None:
        values, codes = distinct(cells)
        texts = ["" if value is None else tidy(str(value)) for value in values]
        found = [_value(text, column, marks) for text in texts]
        out[:] = np.array(found, np.float64)[codes]
        mistyped = np.flatnonzero(np.array([value is None for value in found], bool)[codes])
    elif len(out):
        np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in numbers.chunks], out=out)
    if marks.numbers:
        out[np.isin(out, marks.numbers)] = np.nan
    return mistyped


def plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return a column as float64, if Arrow can read every cell of it."""
    try:
        return cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def cast_numbers(cells: pa.ChunkedArray, column: Column, marks: Marks) -> pa.ChunkedArray | None:
    """Read a whole column at once, unless some cell needs a closer look."""
    if not is_text(cells):
        return plain_numbers(cells)
    if column.unit or column.accounts:
        return None
    if column.decimal != "," and (numbers := plain_numbers(cells)) is not None:
        return numbers
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(marks.spellings, cells.type)), None, cells)
    if column.decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    return plain_numbers(cells)


def _days(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if not (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        return None
    micro = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return pc.divide(micro.cast(pa.float64(), safe=False), 1e6 * SECONDS_A_DAY)


def _value(text: str, column: Column, marks: Marks) -> float | None:
    if marks.among_numbers(text):
        return 0.0 if column.accounts and text in DASHES - set(marks.options.missing) else np.nan
    if text[0] == "(" and not column.accounts and any_number(text) is None:
        return None
    if column.kind != "date":
        return to_number(text, column.decimal or ".", column.unit)
    return to_days(text, column.day_first)
