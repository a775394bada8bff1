"""Parse blocks of rows by a plan, and keep account of the rows that are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.data.arrays import weightless
from jaxreg.data.cells import any_number, to_label
from jaxreg.data.memory import require_memory
from jaxreg.data.names import counted, listing, tidy
from jaxreg.data.plan import Plan
from jaxreg.data.table import Block, Table, distinct, is_text
from jaxreg.data.values import Column, fill_numbers
from jaxreg.errors import DataError

_SHOWN_ROWS = 5
_FOOTER_ROWS = 10
_FEWEST_SUMMED_ROWS = 7  # in a shorter table, such as 1, 2, 3, a sum can be chance
_SUM_TOLERANCE = 1e-6  # a sheet rounds the sums that it writes
_TOTAL = re.compile(r"(?:grand )?totals?|totaal|totale|sum|summe|gesamt|合计|总计|合計|итого")
_AVERAGE = re.compile(r"mean|average|avg|median|mittelwert|moyenne|平均")
Labels = tuple[list[str | None], NDArray[np.int32]]  # distinct labels, and each row's index


@dataclass(frozen=True)
class Parsed:
    """A block's numbers and labels, by the position of their column, before any row is dropped.

    Attributes:
        matrix: The numeric columns in the plan's order; `numbers` holds views of it.
        sums: Of the columns of `matrix`, over the cells that hold a number.
        missing: Which rows lack a value, for the columns in which some do.
    """

    matrix: NDArray[np.float64]
    sums: NDArray[np.float64]
    numbers: dict[int, NDArray[np.float64]]
    labels: dict[int, Labels]
    missing: dict[int, NDArray[np.bool_]]
    complete: NDArray[np.bool_]
    rows: NDArray[Any]


@dataclass
class Tally:
    """The rows left out so far."""

    rows: int = 0
    incomplete: int = 0
    weightless: int = 0
    first_incomplete: list[Any] = field(default_factory=list)
    by_column: Counter[str] = field(default_factory=Counter)
    totals: list[Any] = field(default_factory=list)

    def notes(self) -> list[str]:
        """Return one sentence for each reason to leave rows out."""
        notes = [
            f"Left out row {row}, which is a total or an average of the rows above it."
            for row in self.totals
        ]
        if self.incomplete:
            columns = listing([f"{name}: {n:,}" for name, n in self.by_column.most_common()], 5)
            more = " and others" if self.incomplete > _SHOWN_ROWS else ""
            notes.append(
                f"Left out {self.incomplete:,} of {counted(self.rows, 'row')} for missing values "
                f"({columns}): row {listing(self.first_incomplete)}{more}. "
                "--drop leaves out a column instead."
            )
        if self.weightless:
            notes.append(f"Left out {counted(self.weightless, 'row')} of weight zero.")
        return notes


def usable_rows(
    blocks: Iterable[Block], table: Table, plan: Plan, tally: Tally
) -> Iterator[Parsed]:
    """Parse each block; `complete` then marks the rows to use, and `tally` counts the rest."""
    source = iter(blocks)
    block, sums = next(source, None), np.zeros(1)
    while block is not None:
        following = next(source, None)
        if following is None and not table.typed:
            block = _without_totals(block, table, plan, tally)
        parsed = parse(block, plan)
        lacking = np.flatnonzero(~parsed.complete)
        blank = lacking[:0]
        if len(lacking) and not table.typed:
            blank = lacking[blank_rows(block.take(lacking))]
        lacking = np.setdiff1d(lacking, blank, assume_unique=True)
        tally.rows += len(block.rows) - len(blank)
        tally.incomplete += len(lacking)
        tally.first_incomplete += list(block.rows[lacking[:_SHOWN_ROWS]])
        del tally.first_incomplete[_SHOWN_ROWS:]
        for j, mask in parsed.missing.items():
            tally.by_column += Counter({table.names[j]: int(mask[lacking].sum())})
        for column in plan.weights:
            zero = weightless(parsed.numbers[column.position], block.rows) & parsed.complete
            tally.weightless += int(zero.sum())
            parsed.complete[zero] = False
        with np.errstate(all="ignore"):
            sums = sums + parsed.sums
        if following is None and not (table.typed or tally.totals):
            _drop_bare_total(parsed, sums, tally)
        block = following
        yield parsed


def parse(block: Block, plan: Plan) -> Parsed:
    """Read the cells of the columns in use, and refuse one that is mistyped or infinite."""
    n_rows = len(block.rows)
    numeric = [column for column in plan.columns if column.kind != "category"]
    require_memory(8 * n_rows * len(numeric), f"A table of {n_rows:,} by {len(numeric):,} numbers")
    matrix = np.empty((n_rows, len(numeric)), order="F")
    numbers = {column.position: matrix[:, k] for k, column in enumerate(numeric)}
    labels, missing, faults, sums = {}, {}, [], []
    for column in plan.columns:
        j = column.position
        if column.kind == "category":
            values, codes = distinct(block.columns[j])
            texts = [_label(value, column, plan) for value in values]
            labels[j] = texts, codes
            if None in texts:
                missing[j] = np.array([text is None for text in texts])[codes]
            continue
        mistyped = fill_numbers(numbers[j], block.columns[j], column, plan.marks)
        with np.errstate(all="ignore"):
            total = numbers[j].sum()
            sums.append(total if np.isfinite(total) else np.nansum(numbers[j]))
        if not np.isfinite(total):
            missing[j] = np.isnan(numbers[j])
            missing[j][mistyped] = False
            faults.append((column, np.union1d(mistyped, np.flatnonzero(np.isinf(numbers[j])))))
    complete = np.ones(n_rows, bool)
    for mask in missing.values():
        complete &= ~mask
    # Words in a row that is incomplete anyway are a remark, such as a source below the table.
    found = [(i, c.position, c) for c, rows in faults for i in rows[complete[rows]][:1]]
    if found:
        index, j, column = min(found)
        raise _bad_cell(block, column, index, infinite=bool(np.isinf(numbers[j][index])))
    return Parsed(matrix, np.array(sums), numbers, labels, missing, complete, block.rows)


def blank_rows(block: Block) -> NDArray[np.bool_]:
    """Return which rows hold nothing in any column."""
    blank = np.ones(len(block.rows), bool)
    for column in block.columns:
        if blank.any():
            if is_text(column):
                values, codes = distinct(column)
                blank &= np.array([not tidy(value or "") for value in values])[codes]
            else:
                blank &= column.is_null().to_numpy()
    return blank


def _label(value: object, column: Column, plan: Plan) -> str | None:
    text = to_label(value)
    if text in column.values:
        return text
    coded = plan.marks.numbers and any_number(text) in plan.marks.numbers
    return None if plan.marks.among_labels(text) or coded or value != value else text


def _without_totals(block: Block, table: Table, plan: Plan, tally: Tally) -> Block:
    """Remove rows at the end that sum up the others: they would pass for one huge observation."""
    categories = {column.position for column in plan.columns if column.kind == "category"}
    start = max(0, len(block.rows) - _FOOTER_ROWS)
    found = set()
    for j, column in enumerate(block.columns):
        if is_text(column) and j not in plan.exact:
            for index, cell in enumerate(column[start:].to_pylist(), start):
                word = (cell or "").strip().rstrip(":").lower()
                if _TOTAL.fullmatch(word) or (_AVERAGE.fullmatch(word) and j not in categories):
                    earlier = table.head.columns[j].to_pylist()
                    if earlier.count(cell) <= (block.rows[index] <= table.head.rows[-1]):
                        found.add(index)
    if not found:
        return block
    tally.totals += list(block.rows[sorted(found)])
    return block.take(np.delete(np.arange(len(block.rows)), sorted(found)))


def _drop_bare_total(parsed: Parsed, sums: NDArray[np.float64], tally: Tally) -> None:
    """Leave out a last row in which every number is the sum of those above it."""
    if tally.rows < _FEWEST_SUMMED_ROWS or len(sums) < 2 or not parsed.complete.any():
        return
    last = len(parsed.rows) - 1 - int(parsed.complete[::-1].argmax())
    row = parsed.matrix[last]
    if np.count_nonzero(row) > 1 and np.allclose(sums / 2, row, rtol=_SUM_TOLERANCE, atol=0):
        parsed.complete[last] = False
        tally.totals.append(parsed.rows[last])


def _bad_cell(block: Block, column: Column, index: int, *, infinite: bool) -> DataError:
    cell = f"{block.columns[column.position][index].as_py()!s:.60}".strip()
    place = f"Row {block.rows[index]}, column {column.name!r}, holds {cell!r}"
    if infinite:
        return DataError(f"{place}, which is infinite. Correct it, or set --missing={cell}.")
    if column.kind == "date":
        return DataError(f"{place}. To be a feature, dates must be written like 2024-01-31.")
    if any_number(tidy(cell)) is not None:
        return DataError(
            f"{place}, which is not written like the column's other numbers (decimal mark "
            f"{column.decimal!r}{', with ' + column.unit if column.unit else ''}). "
            "Correct it, or set --decimal."
        )
    return DataError(
        f"{place}, which is not a number. Correct it, or name the mark with --missing, or the "
        "column with --categorical or --drop. If the row is not data, set --header or --skip-rows."
    )
