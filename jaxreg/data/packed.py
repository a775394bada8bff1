"""Unpack a file as it is read, and judge how large it would be."""

import lzma
import shutil
import zipfile
from pathlib import Path
from typing import IO

import pyarrow as pa

from jaxreg.errors import DataError

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_BUFFER_BYTES = 2**16
# The ratio is taken on this much of the packed file, or on this much of what it holds.
_SAMPLE_PACKED_BYTES, _SAMPLE_UNPACKED_BYTES = 2**20, 2**28


def unpack(path: Path, *, whole: bool = False) -> pa.NativeFile:
    """Open a file's bytes, or those of the one file that it packs, perhaps to read them `whole`."""
    if path.suffix not in (".zip", ".xz"):
        return pa.input_stream(path)
    file = _member(path) if path.suffix == ".zip" else lzma.open(path)  # noqa: SIM115 (returned)
    if not whole:
        return pa.input_stream(file)
    # If Python's reader raises on one of Arrow's threads, the interpreter may hang as it exits.
    with file, pa.BufferOutputStream() as held:
        shutil.copyfileobj(file, held)
        return pa.input_stream(held.getvalue())


def unpacked_bytes(path: Path) -> float:
    """Estimate the size of what `unpack` gives. Columns of zeros and ones pack a hundredfold."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return _only_file(archive, path).file_size
    if path.suffix not in (*_CODECS, ".xz"):
        return path.stat().st_size
    with (
        path.open("rb") as file,
        lzma.open(file)
        if path.suffix == ".xz"
        else pa.input_stream(file, _CODECS[path.suffix]) as stream,
    ):
        size = 0
        while file.tell() < _SAMPLE_PACKED_BYTES and size < _SAMPLE_UNPACKED_BYTES:
            if not (part := stream.read(_BUFFER_BYTES)):
                break
            size += len(part)
        return size * path.stat().st_size / file.tell()


def _member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        try:
            return archive.open(_only_file(archive, path))
        except RuntimeError:  # Windows packs files above 2 GB by Deflate64, which Python lacks
            raise DataError(
                f"{path.name} has a password, or a compression that cannot be read here. "
                "Unpack it first."
            ) from None


def _only_file(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and "/._" not in m.filename]
    if not members:
        raise DataError(f"{path.name} holds no file. Check how it was saved.")
    if members[1:]:
        raise DataError(f"{path.name} is an archive of several files. Unpack it first.")
    return members[0]
