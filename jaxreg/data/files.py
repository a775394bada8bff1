"""Tell a file's format from its first bytes, judge the memory that it needs, and read it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError

from jaxreg.data.arrays import array_dataset, array_features, load_numpy
from jaxreg.data.dataset import Dataset, Encoder
from jaxreg.data.delimited import open_delimited
from jaxreg.data.excel import open_excel
from jaxreg.data.libsvm import is_libsvm, open_libsvm
from jaxreg.data.memory import available_bytes, require_memory
from jaxreg.data.options import FORMATS, DataOptions
from jaxreg.data.packed import unpack, unpacked_bytes
from jaxreg.data.table import Table
from jaxreg.data.tables import table_datasets, table_features
from jaxreg.data.text import open_text
from jaxreg.data.typed import open_parquet, open_typed
from jaxreg.errors import DataError

_SIGNATURES = {
    "parquet": rb"PAR1",
    "feather": rb"ARROW1|\xff{4}",
    "numpy": rb"(?s)\x93NUMPY|PK\x03\x04.{26}[^\0]*?\.npy",
    "excel": rb"\xd0\xcf\x11\xe0|PK\x03\x04",
    "stata": rb"<stata_dta>|[n-s][\x01\x02]\x01\x00",
    "arff": rb"(?i)(?:%[^\n]*\n|\s)*@relation",
    "JSON": rb'\{\s*"|\[\s*[{[]',
    "XML or a web page": rb"(?i)<(?:\?xml|!doctype|html)",
    "a pickle": rb"\x80[\x02-\x05]",
    "Feather 1": rb"FEA1",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d",
    "an SPSS, SAS or R file": rb"\$FL[23]|\0{12}\xc2\xea|HEADER RECORD\*|RDX[23]",
    "a Git LFS pointer": rb"version https://git-lfs",
}
_DEFAULTS = DataOptions()
_READING_SHARE = 0.6  # of free memory; the solver and the interpreter need the rest
_SAMPLE_BYTES = 2**16


def stream_dataset(
    path: str | os.PathLike[str],
    options: DataOptions = _DEFAULTS,
    *,
    whole: bool = False,
    intercept: bool = True,
) -> Iterator[Dataset]:
    """Yield a CSV or Parquet file in blocks, which together are what `read_dataset` returns.

    The last block's notes cover the whole file. A file with a text column is read twice, first
    for its categories. Other formats come as one block, as any file does if wanted `whole`.
    """
    with _reading(path := Path(path).expanduser(), options) as form:
        if form != "numpy":
            if whole:
                advice = "Use --stream, or fewer rows."
                require_memory(_reading_bytes(path, form), f"Reading {path.name}", advice)
            table = _open_table(path, form, options, None)
            yield from table_datasets(table, options, whole=whole, intercept=intercept)
            return
        x, y, weights, others = load_numpy(path)
        if y is not None and options.target:
            raise DataError(f"{path.name} holds its target as y. Leave out --target.")
        if y is None and others and not options.target:
            raise DataError(f"{path.name} holds {others}, and no y. Save the target as y.")
        dataset = array_dataset(x, y, options, weights)
        unused = [f"Left out {others} (only X, y and row_weights are read)."] if others else []
        yield replace(dataset, notes=(*dataset.notes, *unused))


def file_features(path: Path, encoder: Encoder, options: DataOptions) -> NDArray[np.float64]:
    """Return the features of the new rows in a file."""
    with _reading(path, options) as form:
        if form == "numpy":
            return array_features(load_numpy(path)[0], encoder)
        require_memory(_reading_bytes(path, form), f"Reading {path.name}", "Split the file.")
        return table_features(_open_table(path, form, options, encoder), encoder, options)


def fits_in_memory(path: str | os.PathLike[str], options: DataOptions = _DEFAULTS) -> bool:
    """Tell whether a file can be read whole, or had better go through `stream_dataset`."""
    with _reading(path := Path(path).expanduser(), options) as form:
        return _reading_bytes(path, form) <= _READING_SHARE * available_bytes()


def _find_format(path: Path, options: DataOptions) -> str:
    """Return one of the binary formats, "csv" or "libsvm" if the user says so, or else "text"."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{path} {state}. Give the path of a data file.")
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    if not start:
        raise DataError(f"{path.name} is empty. Check how it was saved.")
    if options.format:
        return options.format
    found = next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "text")
    if found not in (*FORMATS, "text"):
        raise DataError(
            f"{path.name} is {found}. Give the table as CSV, Parquet, Excel, LIBSVM or .npz."
        )
    return "text" if (found, path.suffix) == ("excel", ".zip") else found


def _open_table(path: Path, form: str, options: DataOptions, fitted: Encoder | None) -> Table:
    if form == "excel":
        return open_excel(path, options, fitted)
    if form not in ("text", "csv", "libsvm"):
        return open_parquet(path) if form == "parquet" else open_typed(path, form)
    file = open_text(path, options.encoding)
    if form == "libsvm" or (form == "text" and is_libsvm(file)):
        return open_libsvm(file)
    return open_delimited(file, options, fitted)


def _reading_bytes(path: Path, form: str) -> float:
    """Estimate the memory that reading a whole CSV or Parquet file takes; zero for the rest."""
    if form == "parquet":
        from pyarrow import parquet

        metadata = parquet.read_metadata(path)
        return 16.0 * metadata.num_rows * (metadata.num_columns + 1)
    if form not in ("text", "csv"):
        return 0.0
    with unpack(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    # Each cell is held twice, by Arrow and by NumPy, and a row's number once.
    cells = max(*map(sample.count, (b",", b";", b"\t", b"|")), len(sample.split()) // 2)
    cells += 2 * sample.count(b"\n")
    return unpacked_bytes(path) * max(1.0, 16 * cells / max(len(sample), 1))


@contextmanager
def _reading(path: Path, options: DataOptions) -> Iterator[str]:
    """Give the format, and turn what libraries raise for a damaged file into a DataError."""
    try:
        yield _find_format(path, options)
    except Exception as error:
        from_library = type(error).__module__.startswith(("pyarrow", "zipfile", "zlib", "_lzma"))
        damaged = isinstance(error, OSError | EOFError | UnicodeError | CalamineError)
        if not (from_library or damaged) or isinstance(error, MemoryError):
            raise
        raise DataError(
            f"{path.name} cannot be read ({error!s:.200}). Check that it is complete and readable, "
            "or set --format."
        ) from None
