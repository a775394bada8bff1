"""Read a text file, compressed or not, line by line."""

import codecs
import io
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import chardet
import pyarrow as pa

from jaxreg.errors import DataError, OptionError

_SAMPLE_BYTES = 2**16
# A table has too few words to tell one code page from another, so only the commonest is offered.
_SAVED_AS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class TextFile:
    """A text file, with its encoding and a note if that was a guess."""

    path: Path
    encoding: str
    notes: tuple[str, ...]

    def lines(self) -> Generator[str, None, None]:
        """Yield the lines, each with its line end."""
        try:
            with io.TextIOWrapper(pa.input_stream(self.path), self.encoding, newline="") as text:
                yield from text
        except UnicodeError:
            raise DataError(
                f"{self.path.name} is not {self.encoding.removesuffix('-sig')} text. Save it as "
                "UTF-8, or set --encoding (such as cp1252 or gbk) or --format."
            ) from None


def open_text(path: Path, encoding: str | None) -> TextFile:
    """Return a text file in the given encoding, or in the one that chardet finds."""
    with pa.input_stream(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    found = encoding or chardet.detect(sample, include_encodings=_SAVED_AS)["encoding"] or "utf-8"
    try:
        "".encode(found)
    except (LookupError, ValueError):
        raise OptionError(f"Unknown encoding {found!r}. Set --encoding, such as cp1252.") from None
    name = codecs.lookup(found).name
    if name in ("ascii", "utf-8", "utf-8-sig"):
        return TextFile(path, "utf-8-sig", ())
    note = f"The text is not UTF-8, and was read as {name}; if names look wrong, set --encoding."
    return TextFile(path, name, () if encoding else (note,))
