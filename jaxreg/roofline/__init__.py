"""Where the time goes: the device's ceilings, the parts of a step, and each dtype's floor."""

from jaxreg.roofline.floors import measure_floor
from jaxreg.roofline.probes import Probes
from jaxreg.roofline.steps import Contender, measure_steps, timed_transfer
from jaxreg.roofline.traces import record_trace

__all__ = [
    "Contender",
    "Probes",
    "measure_floor",
    "measure_steps",
    "record_trace",
    "timed_transfer",
]
