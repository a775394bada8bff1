"""Exact regression for users: `solve` for the weights alone, `fit` for the full account."""

from jaxreg.regression.exact import solve

__all__ = ["solve"]
