"""Inference and diagnostics for a least-squares solution, from its own factorization."""

from jaxreg.stats.advice import advise
from jaxreg.stats.model import Collinearity, Influence, TargetStatistics, Test
from jaxreg.stats.summary import summarise

__all__ = ["Collinearity", "Influence", "TargetStatistics", "Test", "advise", "summarise"]
