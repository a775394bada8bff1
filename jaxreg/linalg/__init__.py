"""The exact least-squares solver, in NumPy and LAPACK."""

from jaxreg.linalg.blocks import fold_blocks
from jaxreg.linalg.design import Design
from jaxreg.linalg.doubled import Sliced, two_product, two_sum
from jaxreg.linalg.factorization import Factorization
from jaxreg.linalg.reduction import Reduction, reduce_rows
from jaxreg.linalg.solution import Solution
from jaxreg.linalg.solver import solve_least_squares, solve_reduction

__all__ = [
    "Design",
    "Factorization",
    "Reduction",
    "Sliced",
    "Solution",
    "fold_blocks",
    "reduce_rows",
    "solve_least_squares",
    "solve_reduction",
    "two_product",
    "two_sum",
]
