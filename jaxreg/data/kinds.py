"""Guess from its first cells what each column holds, and how its numbers are written."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyarrow as pa

from jaxreg.data.cells import DATE, NEARLY_NUMBER, Marks, any_number, to_number, unit_of
from jaxreg.data.dataset import Column, Kind
from jaxreg.data.dates import day_comes_first
from jaxreg.data.names import listing, tidy
from jaxreg.data.table import is_text
from jaxreg.data.values import plain_numbers
from jaxreg.errors import DataError

_FEW_LABELS = 10  # this many values can be a category however short the table is
_EVIDENCE_CELLS = 20  # that settle the decimal mark, outvoting a mistyped one


def find_kind(cells: pa.ChunkedArray, marks: Marks) -> Kind:
    """Return what a column holds. One of mostly numbers is numeric, whatever else is in it."""
    if pa.types.is_temporal(cells.type):
        return "date"
    if isinstance(cells.type, pa.BaseExtensionType):  # periods, intervals and the like
        return "other"
    if pa.types.is_dictionary(cells.type):
        return "category" if cells.null_count < len(cells) else "empty"
    if (numbers := plain_numbers(cells)) is not None:
        return "empty" if np.isnan(numbers.to_numpy()).all() else "number"
    if not is_text(cells):
        return "other"
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells.to_pylist()).items():
        if not marks.among_labels(text := tidy(cell or "")):
            counts[text] += count
    words = {text: count for text, count in counts.items() if not marks.among_numbers(text)}
    half = sum(words.values()) / 2
    if not words:
        return "empty"
    numeric = accumulate(count for text, count in words.items() if any_number(text) is not None)
    if any(count >= half for count in numeric) or mostly_numbers(words):
        return "number"
    if sum(count for text, count in words.items() if DATE.fullmatch(text)) > half:
        return "date"
    near = [text for text in words if NEARLY_NUMBER.fullmatch(text)]
    measured = len(near) > _FEW_LABELS or any(re.search(r"\d[.,]\d", text) for text in near)
    if measured and sum(words[text] for text in near) > half:
        return "number"
    if "+" in counts:
        return "signs"
    if 2 * counts.total() < len(cells):
        return "sparse"
    all_differ = len(counts) == counts.total() > 2
    return "names" if all_differ or len(counts) > max(_FEW_LABELS, half) else "category"


def mostly_numbers(values: Collection[str]) -> bool:
    """Tell whether distinct values are too many numbers for a category, whatever their counts."""
    return sum(any_number(text) is not None for text in values) > max(_FEW_LABELS, len(values) / 2)


def find_notation(
    columns: Sequence[Column],
    samples: Sequence[pa.ChunkedArray],
    used: Collection[int],
    marks: Marks,
    separator: str,
) -> tuple[list[Column], list[str]]:
    """Give the numeric columns in use their decimal mark and unit, and note each guess.

    A cell such as 1,234 can be read in two ways. The other cells of its column decide, then the
    other columns, then for new rows the fitted column; if none does, the user must.
    """
    votes: dict[int, Counter[str]] = {}
    doubts: dict[int, str] = {}
    found = list(columns)
    for j, column in enumerate(columns):
        if column.kind == "number" and is_text(samples[j]):
            found[j], votes[j], doubts[j] = _evidence(samples[j], column)
        elif column.kind == "date" and j in used and is_text(samples[j]):
            order = day_comes_first(filter(None, samples[j].to_pylist()), column.day_first)
            found[j] = replace(column, day_first=order)
    own = {j: count.most_common(1)[0][0] for j, count in votes.items() if count}
    shared = set(own.values())
    common = min(shared) if len(shared) == 1 else ""
    for j in votes.keys() & set(used):
        decimal = marks.options.decimal or own.get(j) or common or columns[j].decimal
        if not decimal and doubts[j]:
            # Thousands points give 950 beside 1.234; three decimals would stand throughout.
            mixed = any((cell or "").strip(" -").isdigit() for cell in samples[j].to_pylist())
            if "," in doubts[j] or shared or (separator == ";" and mixed):
                raise DataError(
                    f"Column {columns[j].name!r} holds {doubts[j]!r}, which may have a decimal "
                    "mark or a thousands mark. Set --decimal to '.' or ','."
                )
        found[j] = replace(found[j], decimal=decimal)
    notes = []
    if not marks.options.decimal:
        if any(found[j].decimal == "," for j in used):
            notes.append("Numbers have a decimal comma; --decimal overrides this.")
        grouped = [found[j].name for j in used if found[j].decimal not in (doubts.get(j) or ".,")]
        if grouped:
            notes.append(f"Read thousands marks in: {listing(grouped)}; --decimal overrides this.")
    for order, part in ((True, "day"), (False, "month")):
        if dated := [found[j].name for j in used if found[j].day_first is order]:
            notes.append(f"Read dates with the {part} first in: {listing(dated)}.")
    if signed := [f"{found[j].name} ({found[j].unit})" for j in used if found[j].unit]:
        notes.append(f"Read the numbers as written, without the symbol, in: {listing(signed)}.")
    if accounts := [found[j].name for j in used if found[j].accounts]:
        notes.append(f"Read brackets as a minus, and a dash as zero, in: {listing(accounts)}.")
    return found, notes


def _evidence(cells: pa.ChunkedArray, column: Column) -> tuple[Column, Counter[str], str]:
    """Return a column with its unit, its votes for each decimal mark, and a cell that fits both."""
    votes: Counter[str] = Counter()
    doubt, plain = "", plain_numbers(cells) is not None
    texts = [cell for cell in cells.to_pylist() if cell and not cell.isdigit()]
    signed = (text for text in texts if unit_of(text) and any_number(tidy(text)) is not None)
    unit = "" if plain else unit_of(next(signed, ""))
    accounts = any("(" in text and any_number(tidy(text)) is not None for text in texts)
    accounts |= "-   " in map(str.lstrip, texts) and all(t[-1] == " " for t in texts)  # Excel's 0
    for text in map(tidy, texts):
        point, comma = to_number(text, ".", unit), to_number(text, ",", unit)
        if (point is None) != (comma is None):
            votes["," if point is None else "."] += 1
            if plain or votes.total() >= _EVIDENCE_CELLS:
                break
        elif point != comma:
            doubt = doubt or text
    return replace(column, unit=unit, accounts=accounts or column.accounts), votes, doubt
