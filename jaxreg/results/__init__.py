"""Results: their records, their ranking and verdicts, and the folder that keeps them."""

from jaxreg.results.changes import Change, Diff, diff
from jaxreg.results.comparison import Comparison
from jaxreg.results.files import claim_folder, write_file
from jaxreg.results.model import (
    Case,
    Curve,
    Environment,
    Kind,
    Piece,
    Progress,
    Result,
    Status,
    Trial,
)
from jaxreg.results.standings import Standing
from jaxreg.results.store import Store, load, open_store
from jaxreg.results.study import Study

__all__ = [
    "Case",
    "Change",
    "Comparison",
    "Curve",
    "Diff",
    "Environment",
    "Kind",
    "Piece",
    "Progress",
    "Result",
    "Standing",
    "Status",
    "Store",
    "Study",
    "Trial",
    "claim_folder",
    "diff",
    "load",
    "open_store",
    "write_file",
]
