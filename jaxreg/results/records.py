"""Turn records into JSON and back, with a checksum that tells a damaged file from a sound one."""

import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from jaxreg.errors import ResultsError
from jaxreg.results.files import replace_file, writing

Record = TypeVar("Record", bound=msgspec.Struct)


class _Envelope(msgspec.Struct):
    crc32: int
    record: msgspec.Raw


def encode(value: Any) -> bytes:
    """Return strict JSON: NaN and infinity become null, and NumPy values plain ones."""
    try:
        return msgspec.json.encode(value, enc_hook=_builtin)
    except UnicodeEncodeError as error:
        raise ResultsError(f"{error.object!a} is not valid Unicode. Rename it.") from error


def plain(value: Any) -> Any:
    """Return `value` as the dicts, lists and finite numbers that its JSON holds."""
    return msgspec.json.decode(encode(value))


def write_record(path: Path, record: msgspec.Struct) -> None:
    """Save any kind of record atomically and durably."""
    body = encode(record)
    # A record that cannot be read back must fail here, and not pass for a damaged one later.
    msgspec.json.decode(body, type=type(record))
    with writing(path.parent):
        replace_file(path, encode(_Envelope(zlib.crc32(body), msgspec.Raw(body))))


def read_record(path: Path, kind: type[Record]) -> Record | None:
    """Return the record at `path`, or None if it is missing or damaged."""
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if zlib.crc32(envelope.record) != envelope.crc32:
            return None
        return msgspec.json.decode(envelope.record, type=kind)
    except (FileNotFoundError, IsADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def _builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
