"""Read the cells of a block's columns as numbers and labels, and name a cell that is neither."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jaxreg.data.cells import any_number, to_label
from jaxreg.data.dataset import Column
from jaxreg.data.memory import require_memory
from jaxreg.data.names import tidy
from jaxreg.data.plan import Plan
from jaxreg.data.table import Block, distinct
from jaxreg.data.values import fill_numbers
from jaxreg.errors import DataError

FEW_LEVELS = 8  # up to which a category's indicators are written beside the numbers, in place
_THREADED_ROWS = 2**19  # a shorter column is copied before a thread has started
_MOST_THREADS = 4  # copying is bound by memory, not by cores
_REMARKS = 1000  # in one column, that are each looked at
Labels = tuple[list[str | None], NDArray[np.int32]]  # distinct labels, and each row's index
T = TypeVar("T")


@dataclass(frozen=True)
class Parsed:
    """A block's numbers and labels, by the position of their column, before any row is dropped.

    Attributes:
        matrix: The columns in the plan's order, with room for the indicators of small categories.
        slots: Where in `matrix` each column belongs.
        numbers: Views of `matrix`.
        sums: Of each column of `numbers`, over the cells that hold one.
        missing: Which rows lack a value, for the columns in which some do.
    """

    matrix: NDArray[np.float64]
    slots: dict[int, range]
    numbers: dict[int, NDArray[np.float64]]
    sums: NDArray[np.float64]
    labels: dict[int, Labels]
    missing: dict[int, NDArray[np.bool_]]
    complete: NDArray[np.bool_]
    rows: NDArray[Any]


def parse(block: Block, plan: Plan) -> Parsed:
    """Read the cells of the columns in use, and refuse one that is mistyped or infinite."""
    n_rows = len(block.rows)
    categories = [column for column in plan.columns if column.kind == "category"]
    numeric = [column for column in plan.columns if column.kind != "category"]

    def read_labels(column: Column) -> tuple[int, Labels]:
        values, codes = distinct(block.columns[column.position])
        return column.position, ([_label(value, column, plan) for value in values], codes)

    labels = dict(_each(read_labels, categories, n_rows))
    slots, width = {}, 0
    for j in (column.position for column in plan.columns):
        levels = len(set(labels[j][0]) - {None}) if j in labels else 2
        slots[j] = range(width, width + (levels - 1 if 0 < levels <= FEW_LEVELS else 0))
        width = slots[j].stop
    require_memory(8 * n_rows * width, f"A table of {n_rows:,} by {width:,} numbers")
    matrix = np.empty((n_rows, width), order="F")
    numbers = {column.position: matrix[:, slots[column.position].start] for column in numeric}

    def read_numbers(column: Column) -> tuple[Column, NDArray[np.intp], float]:
        out = numbers[column.position]
        mistyped = fill_numbers(out, block.columns[column.position], column, plan.marks)
        with np.errstate(all="ignore"):
            return column, mistyped, out.sum()

    missing = {
        j: np.array([text is None for text in texts])[codes]
        for j, (texts, codes) in labels.items()
        if None in texts
    }
    faults, sums = [], []
    for column, mistyped, total in _each(read_numbers, numeric, n_rows):
        values = numbers[column.position]
        if not np.isfinite(total):
            missing[column.position] = np.isnan(values)
            missing[column.position][mistyped] = False
            faults.append((column, np.union1d(mistyped, np.flatnonzero(np.isinf(values)))))
            with np.errstate(all="ignore"):
                total = np.nansum(values)
        sums.append(total)
    complete = np.ones(n_rows, bool)
    for mask in missing.values():
        complete &= ~mask
    # Words in a row that is incomplete anyway are a remark, such as a source below the table.
    found = [(i, c.position, c) for c, rows in faults for i in rows[complete[rows]][:1]]
    if not any(column.name in plan.marks.spellings for column in numeric):  # but not the header
        cells = ((i, c) for c, rows in faults for i in rows[:_REMARKS])
        found += [(i, c.position, c) for i, c in cells if _cell(block, c, i) == c.name]
    if found:
        index, j, column = min(found)
        raise _bad_cell(block, column, int(index), infinite=bool(np.isinf(numbers[j][index])))
    return Parsed(matrix, slots, numbers, np.array(sums), labels, missing, complete, block.rows)


def _each(read: Callable[[Column], T], columns: Sequence[Column], n_rows: int) -> list[T]:
    if n_rows < _THREADED_ROWS or len(columns) < 2:
        return list(map(read, columns))
    with ThreadPoolExecutor(min(_MOST_THREADS, pa.cpu_count())) as pool:
        return list(pool.map(read, columns))


def _label(value: object, column: Column, plan: Plan) -> str | None:
    text = to_label(value)
    if text in column.levels:
        return text
    coded = plan.marks.numbers and any_number(text) in plan.marks.numbers
    return None if plan.marks.among_labels(text) or coded or value != value else text


def _cell(block: Block, column: Column, index: int) -> str:
    return tidy(str(block.columns[column.position][index].as_py()), "NFC")


def _bad_cell(block: Block, column: Column, index: int, *, infinite: bool) -> DataError:
    cell = _cell(block, column, index)[:60]
    place = f"Row {block.rows[index]}, column {column.name!r}, holds {cell!r}"
    if infinite:
        return DataError(f"{place}, which is infinite. Correct it, or set --missing={cell}.")
    if cell == column.name:
        return DataError(
            f"{place}: the header is repeated, above a second table. Save each table in a file of "
            f"its own or, if their rows belong together, skip this one with --missing={cell!r}."
        )
    if column.kind == "date":
        return DataError(
            f"{place}, which is no date, or leaves the century or the order of day and month in "
            "doubt. Write the dates like 2024-01-31."
        )
    if any_number(tidy(cell)) is not None:
        like = f"1{column.decimal or '.'}5{column.unit}"
        return DataError(f"{place}, among numbers like {like}. Correct it, or set --decimal.")
    return DataError(
        f"{place}, which is not a number. Correct it, or name the mark with --missing, or the "
        "column with --categorical or --drop. Remove a second table; for a title, set --skip-rows."
    )
