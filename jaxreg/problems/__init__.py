"""Regression problems with a known optimum, in NumPy: where the data comes from, and its loss."""

from jaxreg.problems.builtin import BUILTINS
from jaxreg.problems.losses import LOSSES, Loss
from jaxreg.problems.posing import Objective, pose, pose_reduction
from jaxreg.problems.problem import Problem
from jaxreg.problems.source import Source, load_source, should_stream
from jaxreg.problems.tolerance import choose_tolerance

__all__ = [
    "BUILTINS",
    "LOSSES",
    "Loss",
    "Objective",
    "Problem",
    "Source",
    "choose_tolerance",
    "load_source",
    "pose",
    "pose_reduction",
    "should_stream",
]
