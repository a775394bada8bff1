"""Open one sheet of an Excel or OpenDocument workbook."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from jaxreg.data.cells import from_value
from jaxreg.data.layout import TOP_ROWS, find_layout
from jaxreg.data.memory import require_memory
from jaxreg.data.names import find_name, listing
from jaxreg.data.options import DataOptions
from jaxreg.data.table import Table, text_block, whole_table
from jaxreg.errors import DataError

_CELL_BYTES = 120  # a Python value, and its text


def open_excel(path: Path, options: DataOptions) -> Table:
    """Read the sheet that the options name, or else the first that holds a table of numbers."""
    notes = []
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if options.sheet is not None:
            name = names[find_name(names, options.sheet, "--sheet", "sheet")]
        else:
            counts = {name: _count_numbers(book, name) for name in names} if names[1:] else {}
            # A cover sheet has a few numbers too, such as a year or a version.
            most = max(counts.values(), default=0)
            name = next(name for name in names if 4 * counts.get(name, 0) >= most)
            if others := [other for other in counts if other != name and counts[other]]:
                notes.append(f"Read sheet {name!r} and not {listing(others)}; --sheet chooses.")
            elif name != names[0]:
                notes.append(f"Read sheet {name!r}, the only one with numbers; --sheet chooses.")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        n_rows, width = (index + 1 for index in sheet.end or (0, 0))
        require_memory(_CELL_BYTES * n_rows * width, f"Reading sheet {name!r}")
        rows = [list(map(from_value, row)) for row in sheet.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise DataError(
            f"{path.name} is not a readable workbook ({error}). Save it again, or set --format."
        ) from None
    top = rows[: (options.skip_rows or 0) + TOP_ROWS]
    layout = find_layout(top, options, f"Sheet {name!r} of {path.name}")
    block = text_block(rows[layout.start :], len(layout.names), layout.start + 1)
    return whole_table(layout.names, block, notes + layout.notes, named=layout.named)


def _count_numbers(book: CalamineWorkbook, name: str) -> int:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    top = sheet.to_python(nrows=50) if sheet.height else []
    return sum(str(cell).lstrip("-")[:1].isdigit() for row in top for cell in row[:8])
