"""Tell a file's format from its first bytes, open it, and judge the memory that it needs."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jaxreg.data.options import DataOptions
from jaxreg.errors import DataError

if TYPE_CHECKING:
    from jaxreg.data.table import Table

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"\x93NUMPY": "numpy",
    b"\xd0\xcf\x11\xe0": "excel",
    b"PK\x03\x04": "excel",
}
_FOREIGN = {b"%PDF": "a PDF", b"\x80\x04": "a pickle", b"\x80\x05": "a pickle", b"\x89HDF": "HDF5"}
_FOREIGN |= {b'{"': "JSON", b"[{": "JSON", b"{\n": "JSON", b"[\n": "JSON", b"<?xml": "XML"}
_FOREIGN |= {b"<!DOCTYPE": "a web page", b"<html": "a web page", b"MATLAB": "a MATLAB file"}
_FOREIGN |= {b"version https://git-lfs": "a Git LFS pointer"}
_SAMPLE_BYTES = 2**16
_COMPRESSION_RATIO = 4  # of numeric text, at the high end


def find_format(path: Path, options: DataOptions) -> str:
    """Return one of the binary formats, "csv" or "libsvm" if the user says so, or else "text"."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{path} {state}. Give the path of a data file.")
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise DataError(f"{path.name} is empty. Check how it was saved.")
    if options.format:
        return options.format
    found = next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")
    foreign = next((name for mark, name in _FOREIGN.items() if start.startswith(mark)), None)
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            return "numpy"
        if not {"[Content_Types].xml", "content.xml"} & set(members):
            foreign = "a zip archive"
    if foreign:
        raise DataError(
            f"{path.name} is {foreign}. Give the table as CSV, Parquet, Excel, LIBSVM or .npz."
        )
    return found


def open_table(path: Path, form: str, options: DataOptions) -> "Table":
    """Open a file that holds a table. Each format's libraries load only when it is met."""
    if form == "excel":
        from jaxreg.data.excel import open_excel

        return open_excel(path, options)
    if form in ("parquet", "feather"):
        from jaxreg.data.typed import open_feather, open_parquet

        return open_parquet(path) if form == "parquet" else open_feather(path)
    from jaxreg.data.delimited import open_delimited
    from jaxreg.data.libsvm import is_libsvm, open_libsvm
    from jaxreg.data.text import open_text

    file = open_text(path, options.encoding)
    if form == "libsvm" or (form == "text" and is_libsvm(file)):
        return open_libsvm(file)
    return open_delimited(file, options)


def reading_bytes(path: Path, form: str) -> float:
    """Estimate the memory that reading a whole CSV or Parquet file takes; zero for the rest."""
    import pyarrow as pa

    if form == "parquet":
        from pyarrow import parquet

        metadata = parquet.read_metadata(path)
        return 16.0 * metadata.num_rows * (metadata.num_columns + 1)
    if form not in ("text", "csv"):
        return 0.0
    with pa.input_stream(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        ratio = _COMPRESSION_RATIO if isinstance(stream, pa.CompressedInputStream) else 1
    # Each cell is held twice, by Arrow and by NumPy, and a row's number once.
    cells = max(*map(sample.count, (b",", b";", b"\t", b"|")), len(sample.split()) // 2)
    cells += 2 * sample.count(b"\n")
    return path.stat().st_size * ratio * max(1.0, 16 * cells / max(len(sample), 1))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what libraries raise for a damaged or forbidden file into a DataError."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        from_arrow = type(error).__module__.startswith("pyarrow")
        if not (from_arrow or isinstance(error, OSError | zipfile.BadZipFile)):
            raise
        raise DataError(
            f"{path.name} cannot be read ({error!s:.200}). Check that it is complete and readable, "
            "or set --format."
        ) from None
