"""Read a text file, packed or not, line by line."""

import io
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import chardet

from jaxreg.data.packed import unpack
from jaxreg.errors import DataError, LimitError

MAX_LINE = 30_000_000  # characters: 300 for each column of the widest table
_DETECTED_BYTES = 2**22  # chardet holds all that it examines, and a file may exceed memory
# A table has too few words to tell one code page from another, so only the commonest is offered.
_SAVED_AS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class TextFile:
    """A text file, with its encoding and a note if that was a guess."""

    path: Path
    encoding: str
    notes: tuple[str, ...] = ()

    def lines(self) -> Generator[str, None, None]:
        """Yield the lines, each with its line end. A stray byte is spelt out, so none is lost."""
        with io.TextIOWrapper(unpack(self.path), self.encoding, "backslashreplace", "") as text:
            line = text.readline(MAX_LINE + 1).removeprefix("\ufeff")
            while len(line) < MAX_LINE:
                yield line
                if not (line := text.readline(MAX_LINE)):
                    return
        raise LimitError(
            f"{self.path.name} has a line of {MAX_LINE:,} characters or more. "
            "Give each row its own line."
        )


def open_text(path: Path, encoding: str | None) -> TextFile:
    """Return a text file in the given encoding, or in the one that chardet finds."""
    if encoding:
        return TextFile(path, encoding)
    with unpack(path) as stream:
        start = stream.read(_DETECTED_BYTES)
    found = chardet.detect(start, max_bytes=len(start) or 1, include_encodings=_SAVED_AS)
    if (name := found["encoding"]) is None:
        raise DataError(
            f"{path.name} does not hold text (its type is {found['mime_type']}). Unpack it, or "
            "give the table as CSV, Parquet or Excel. If it is text, set --encoding."
        )
    if name.lower().startswith(("ascii", "utf-8")):  # which Arrow reads without converting
        return TextFile(path, "utf-8")
    note = f"The text is not UTF-8, and was read as {name}; if names look wrong, set --encoding."
    return TextFile(path, name, (note,))
