"""Open CSV and its kin: Arrow parses regular files, and the csv module takes ragged ones."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from jaxreg.data.cells import DATE, Marks, any_number
from jaxreg.data.dataset import Encoder
from jaxreg.data.layout import COMMENT_MARKS, TOP_ROWS, find_layout
from jaxreg.data.options import SEPARATORS, DataOptions
from jaxreg.data.packed import unpack
from jaxreg.data.table import BLOCK_CELLS, Block, Table, head_rows, is_text, text_block
from jaxreg.data.text import TextFile
from jaxreg.errors import DataError
from jaxreg.text import counted

_CANDIDATES = "\t;|, "  # the rarer a mark is inside cells, the earlier it stands
_COUNTED = [["1"], ["2"]]
_SCORED_CELLS = 120
_CUT_BADLY = re.compile(r"\d[\t;|,]|[\t;|,]-?\d|\d +-?\d")
_ALIGNED = re.compile(r"  |\t|^ | [\r\n]*$")
_TOP_CHARACTERS = 2**19  # of a very wide file, fewer top rows will do
_TEXT_BLOCK_CELLS = BLOCK_CELLS // 8  # a Python string takes eight times a number's room


@dataclass(frozen=True)
class _Rows:
    """The rows of data in a delimited file."""

    file: TextFile
    separator: str
    width: int
    start: int  # rows above the data
    start_lines: int  # lines above the data: a quoted cell may span several
    multiline: bool  # whether one of the first cells spans lines
    regular: bool  # whether Arrow would cut the cells as the csv module does
    row_bytes: int
    marks: Marks

    def blocks(self, plain: Collection[int], whole: bool) -> Iterator[Block]:
        """Read with the fastest parser that copes, going on from where a faster one stopped."""
        done = 0
        for numeric in ([plain, ()] if plain else [()]) if self.regular else []:
            try:
                seen = 0
                for table in self._arrow_tables(numeric, whole):
                    fresh, seen = table.slice(min(done - seen, len(table))), seen + len(table)
                    if len(fresh):
                        rows = np.arange(self.start + done + 1, self.start + seen + 1)
                        yield self._checked(Block(fresh.columns, rows))
                        done = seen
                return
            except (pa.ArrowInvalid, UnicodeError):
                continue
        yield from self.text_blocks(done, max(1, _TEXT_BLOCK_CELLS // self.width))

    def text_blocks(self, done: int, size: int) -> Generator[Block, None, None]:
        """Read with the csv module, from `done` rows into the data."""
        with closing(self.file.lines()) as lines:
            first = self.start + done
            records = islice(_records(lines, self.separator), first, None)
            while batch := list(islice(records, size)):
                for i, record in enumerate(batch):
                    if len(record) != self.width:
                        batch[i] = self._fitted(record, first + i + 1)
                yield self._checked(text_block(batch, self.width, first + 1))
                first += len(batch)

    def _arrow_tables(self, numeric: Collection[int], whole: bool) -> Iterator[pa.Table]:
        names = [str(j) for j in range(self.width)]
        settings = {
            "read_options": arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=self.start_lines,
                encoding=self.file.encoding,
                # Each block holds an array for each column, so wide rows need large blocks.
                block_size=min(2**30, max(2**20, (512 if whole else 16) * self.row_bytes)),
                use_threads=whole,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.separator,
                ignore_empty_lines=False,  # so that rows keep their numbers
                newlines_in_values=self.multiline or not numeric,
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types={
                    name: pa.float64() if j in numeric else pa.string()
                    for j, name in enumerate(names)
                },
                # A mark that starts with a minus would slow the parsing of every negative number.
                null_values=[mark for mark in self.marks.spellings if not mark.startswith("-")],
            ),
        }
        with unpack(self.file.path, whole=whole) as stream:
            if whole:
                yield arrow_csv.read_csv(stream, **settings)
                return
            batches, count = [], 0
            for batch in arrow_csv.open_csv(stream, **settings):
                batches.append(batch)
                if (count := count + len(batch)) * self.width >= BLOCK_CELLS:
                    yield pa.Table.from_batches(batches)
                    batches, count = [], 0
            if batches:
                yield pa.Table.from_batches(batches)

    def _fitted(self, record: list[str], row: int) -> list[str]:
        """Pad a short row, which is then incomplete; a long one has cells in the wrong place."""
        if record and record[0].startswith("#") and not self.marks.among_numbers(record[0]):
            return [""] * self.width
        if any(map(str.strip, record[self.width :])):
            numbers = [j for j, cell in enumerate(record) if any_number(cell.strip()) is not None]
            if not numbers:
                return [record[0]] + [""] * (self.width - 1)  # a sentence below the table
            if self.separator != " " or numbers[-1] != self.width - 1:  # or else a remark
                raise DataError(
                    f"Row {row} has {counted(len(record), 'cell')}, and the table has "
                    f"{counted(self.width, 'column')}. Put quotes around a cell that contains "
                    f"{self.separator!r}, or set --separator."
                )
        return record[: self.width] + [""] * (self.width - len(record))

    def _checked(self, block: Block) -> Block:
        """Refuse a cell that holds whole rows, which an unclosed quote would otherwise hide."""
        for column in filter(is_text, block.columns):
            buffers = (chunk.buffers()[2] for chunk in column.chunks)
            if not any(buffer and b"\n" in buffer.to_pybytes() for buffer in buffers):
                continue
            for index in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()):
                lines = column[index].as_py().splitlines()[1:]
                full = sum(line.count(self.separator) == self.width - 1 for line in lines)
                if 2 * full > len(lines) and any(map(str.isdigit, lines[0])):
                    raise DataError(
                        f"A quote in row {block.rows[index]} is not closed, so its cell takes in "
                        "the rows below. Close or remove the quote."
                    )
        return block


def open_delimited(file: TextFile, options: DataOptions, fitted: Encoder | None) -> Table:
    """Find a text file's separator and layout."""
    skip, size, lines = options.skip_rows or 0, 0, []
    with closing(file.lines()) as source:
        for line in islice(source, skip + TOP_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _TOP_CHARACTERS and len(lines) > skip + 20:
                break
    separator = options.separator or _find_separator(lines[skip:])
    ends = [0]
    top = list(_records(lines, separator, ends))
    for i, row in enumerate(top if separator == " " else ()):
        # Between spaces, "#" starts a comment, unless it names the numbers of the rows below.
        if row[1:] and row[0] in COMMENT_MARKS and [r[:1] for r in top[i + 1 : i + 3]] != _COUNTED:
            # Labels that start beyond the first column cannot be counted off against the columns.
            beyond = all(line[: lines[ends[i]].find(row[1])].split()[1:] for line in lines[-2:])
            top[i] = ["# labels"] if beyond else [f"# {row[1]}", *row[2:]]
    table, start = find_layout(top, options, file.path.name, fitted)
    width, start = len(table.names), min(start, len(top))
    regular = separator.isascii() and not any(
        f'{separator} "' in line or (separator == " " and _ALIGNED.search(line))
        for line in lines[ends[start] :]
    )
    row_bytes = max(map(len, lines))
    multiline = len(lines) - ends[start] > len(top) - start
    rows = _Rows(
        file, separator, width, start, ends[start], multiline, regular, row_bytes, Marks(options)
    )
    with closing(rows.text_blocks(0, head_rows(width))) as first:
        head = next(first, None) or text_block([], width, start + 1)
    notes = list(file.notes)
    if separator != "," and not options.separator:
        word = next(word for word, mark in SEPARATORS.items() if mark == separator)
        notes.append(f"Cells are separated by {word}s; --separator overrides this.")
    table = replace(table, notes=notes + table.notes, separator=separator).holding(head)
    return table if len(head.rows) < head_rows(width) else replace(table, blocks=rows.blocks)


def _records(
    lines: Iterable[str], separator: str, ends: list[int] | None = None
) -> Iterator[list[str]]:
    """Cut lines into cells, noting in `ends` the line on which each row ends."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    row = 0
    try:
        for row, record in enumerate(reader, 1):  # noqa: B007 (the error names the row)
            if ends is not None:
                ends.append(reader.line_num)
            yield record
    except csv.Error as error:
        advice = "Check it for a quote that is not closed, or set --separator."
        raise DataError(f"Row {row + 1} cannot be read ({error}). {advice}") from None


def _find_separator(lines: list[str]) -> str:
    """Choose the mark that cuts the rows to one length and leaves no numbers stuck together."""
    lines = [line for line in lines if line.strip() and not line.startswith("# ")] or lines
    lines = lines[len(lines) // 3 :][:60]
    text = "".join(lines)

    def score(separator: str) -> float:
        try:
            rows = list(_records(io.StringIO(text, newline=""), separator))
        except DataError:
            return 0.0
        width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])
        if width < 2:
            return 0.0
        full = chain.from_iterable(row for row in rows if len(row) == width)
        cells = [cell.strip() for cell in islice(full, _SCORED_CELLS)]
        words = [cell for cell in cells if any_number(cell) is None and not DATE.fullmatch(cell)]
        stuck = sum(bool(_CUT_BADLY.search(cell)) for cell in words)
        evidence = 1.0 if len(words) < len(cells) or separator != " " else 0.0
        return evidence * (1 + count / len(rows)) * (1 - stuck / len(cells)) ** 2

    scores = {mark: score(mark) for mark in _CANDIDATES if text and mark in f"{text} "}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","
