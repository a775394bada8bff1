"""Inference and diagnostics for a least-squares solution, from its own factorization."""

from jaxreg.stats.advice import SIGNIFICANCE, advise, influential_rows
from jaxreg.stats.model import Collinearity, Influence, TargetStatistics, Test
from jaxreg.stats.summary import summarise

__all__ = [
    "SIGNIFICANCE",
    "Collinearity",
    "Influence",
    "TargetStatistics",
    "Test",
    "advise",
    "influential_rows",
    "summarise",
]
