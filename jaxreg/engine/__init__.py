"""Everything that runs on a device: gradients, the optimizer loop, and the direct solve."""

from jaxreg.engine.devices import DTYPES, Arithmetic, describe, find_devices
from jaxreg.engine.direct import direct_solvers
from jaxreg.engine.inspection import fingerprint, inspect_method
from jaxreg.engine.programs import Program, compile_program
from jaxreg.engine.reduced import Quadratic, reduce_problem
from jaxreg.engine.rows import Layout, Rows, place_rows
from jaxreg.engine.solo import Solo
from jaxreg.engine.sweep import Lane, Sweep, Traces
from jaxreg.engine.track import Track

__all__ = [
    "DTYPES",
    "Arithmetic",
    "Lane",
    "Layout",
    "Program",
    "Quadratic",
    "Rows",
    "Solo",
    "Sweep",
    "Traces",
    "Track",
    "compile_program",
    "describe",
    "direct_solvers",
    "find_devices",
    "fingerprint",
    "inspect_method",
    "place_rows",
    "reduce_problem",
]
