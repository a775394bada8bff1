"""A packed file is judged by what it holds, and a faulty one is named."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from jaxreg.data import fits_in_memory, read_dataset
from jaxreg.data.packed import unpacked_bytes
from jaxreg.errors import DataError, LimitError

TEXT = b"a,b,y\n" + b"0,1,0\n1,0,0\n0,0,1\n" * 10_000


@pytest.fixture
def little_memory(monkeypatch):
    for module in ("memory", "files", "typed"):
        monkeypatch.setattr(f"jaxreg.data.{module}.available_bytes", lambda: 10**6)
    monkeypatch.setattr("jaxreg.data.memory._ALWAYS_FITS_BYTES", 0)


def zipped(path, **fields):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", TEXT)
        for name, value in fields.items():
            setattr(archive.infolist()[0], name, value)
    return path


@pytest.mark.usefixtures("little_memory")
def test_a_small_file_that_unpacks_large_is_streamed(save, tmp_path):
    codecs = {"gz": gzip, "bz2": bz2, "xz": lzma}
    paths = [save(codec.compress(TEXT), f"data.csv.{end}") for end, codec in codecs.items()]
    paths += [save(pa.compress(TEXT, "zstd", asbytes=True), "data.zst"), zipped(tmp_path / "a.zip")]
    for path in paths:
        assert unpacked_bytes(path) == len(TEXT)
        assert not fits_in_memory(path)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_an_arrow_file_is_refused_at_the_first_batch_that_would_not_fit(tmp_path, new):
    table = pa.table({"x": np.zeros(100_000), "y": np.zeros(100_000)})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with new(tmp_path / "data", table.schema, options=options) as writer:
        writer.write_table(table, 10_000)
    with pytest.raises(LimitError, match="first 30,000 rows"):
        read_dataset(tmp_path / "data")


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"flag_bits": 1}, "password"), ({"compress_type": 9}, "Unpack it"), ({"CRC": 0}, "CRC")],
)
def test_an_archive_that_cannot_be_read_says_why(tmp_path, fields, words):
    with pytest.raises(DataError, match=words):
        read_dataset(zipped(tmp_path / "data.zip", **fields))


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr("jaxreg.data.text.MAX_LINE", 100)
    with pytest.raises(LimitError, match="line of 100 characters"):
        read("x,y\n" + "1," * 50)
