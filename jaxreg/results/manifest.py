"""The layout of a results folder, and the manifest that says which pieces form its study."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from jaxreg.errors import ResultsError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
PIECES = "pieces"
EARLIER = "earlier"  # the manifests of studies that a later one replaced
TABLE_FILES = tuple(f"{n}.parquet" for n in ("results", "trials", "curves", "samples", "seeds"))
REPORT_FILES = ("report.html", "convergence.png", "figures/", "tables/")
# The names that a report may give to files in those two subfolders, where users keep their own too.
REPORT_NAMES = re.compile(
    r"""
    tables/ (run-\d+-)? (\d{2,}-[a-z0-9-]*)?
        ( ranking | settings | searched | failures | standings | records | repeats | cases | methods
        | scores | steps | evaluations | seconds | gap | loss | held-out-loss | side-by-side
        | profile-[a-z]+ | speed-up-over-run-\d+
        ) \.(csv|md|tex)
    | figures/ (run-\d+-)? (\d{2,}-[a-z0-9-]*)?
        ( convergence | tuning | heat-map | profiles | conditioning | batch-size
        | roofline | scaling | speed-up-over-run
        ) (-[a-z0-9_-]+)? \.(pdf|svg)
    """,
    re.VERBOSE,
)

Key = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{1,128}$")]


class _Header(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a manifest that no version of the format may change."""

    format: Literal["jaxreg-results"]
    version: int


class Manifest(_Header, frozen=True, kw_only=True):
    """What a folder holds. `tables` is empty until a run ends and publishes them."""

    name: str
    complete: bool = False
    tables: tuple[str, ...] = ()
    pieces: tuple[Key, ...]

    def to_json(self) -> bytes:
        """Return the manifest as it is saved."""
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def read_manifest(path: Path) -> Manifest:
    """Read a manifest, refusing a foreign file and a format newer than this code knows."""
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=_Header).version
        if version > FORMAT_VERSION:
            raise ResultsError(
                f"{path} has format version {version}, and this jaxreg reads up to "
                f"{FORMAT_VERSION}. Upgrade jaxreg."
            )
        return msgspec.json.decode(content, type=Manifest)
    except OSError as error:
        raise ResultsError(
            f"No results at {path} ({error.strerror}). "
            "Name a folder that `jaxreg compare --out` or `jaxreg run --out` wrote."
        ) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ResultsError(
            f"{path} is damaged or is not a jaxreg manifest. Use another folder, or move the "
            "file away and run the study again: its finished pieces are reused."
        ) from error


def piece_path(folder: Path, key: str) -> Path:
    """Return where the piece with this key is kept."""
    return folder / PIECES / f"{key}.json"
