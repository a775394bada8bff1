"""Exact regression for users: `solve` for the weights alone, `fit` for the full account."""

from jaxreg.regression.exact import solve
from jaxreg.regression.fitting import fit
from jaxreg.regression.result import Fit

__all__ = ["Fit", "fit", "solve"]
