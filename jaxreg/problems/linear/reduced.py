"""Least squares without its rows: the same loss and gradient from a small matrix."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg.problems.linear.regression import Regression
from jaxreg.problems.linear.spectrum import MILD_CONDITION


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Quadratic:
    """f(w) = f* + e'He / 2 with e = w - w*, where `matrix` holds H in one of three ways.

    "root" is R with H = R'R: two products a gradient, and accurate at any condition. "hessian" is
    H itself: one product. "diagonal" is its eigenvalues, for weights in its eigenbasis.

    A root is stored `transposed` too, since XLA would otherwise repack it for every product.
    """

    matrix: jax.Array
    transposed: jax.Array | None
    optimum: jax.Array
    optimal_loss: jax.Array
    kind: str = field(metadata={"static": True})

    def _excess_and_gradient(self, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        # Transposed, so that vmap's lanes become the rows of one matrix product.
        error = (weights.astype(self.optimum.dtype) - self.optimum).T
        if self.transposed is not None:
            # JAX 0.12 would fuse the sum into the product, which then takes ten times as long.
            image = lax.optimization_barrier(error @ self.transposed)
            return jnp.sum(image * image) / 2, (image @ self.matrix).T
        if self.kind == "hessian":
            gradient = error @ self.matrix
        else:
            gradient = error * jnp.broadcast_to(self.matrix, error.shape)
        return jnp.sum(error * gradient) / 2, gradient.T

    def excess(self, weights: jax.Array) -> jax.Array:
        """Return f(w) - f*."""
        return self._excess_and_gradient(weights)[0]

    def value_and_gradient(self, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        excess, gradient = self._excess_and_gradient(weights)
        return self.optimal_loss + excess, gradient


def reduce_problem(problem: Regression, kind: str, dtype: np.dtype) -> tuple[Quadratic, np.ndarray]:
    """Return the problem in the cheapest accurate form up to `kind`, and the start in it."""
    mild = problem.condition is not None and problem.condition < MILD_CONDITION
    spectrum, root = problem.spectrum, problem.root
    optimum, start = problem.optimum, problem.start
    if kind == "diagonal" and mild:
        matrix, optimum, start = spectrum.values, spectrum.axes @ optimum, spectrum.axes @ start
    elif kind != "root" and mild and len(root) == len(optimum):
        kind, matrix = "hessian", root.T @ root
    else:
        kind, matrix = "root", root
    arrays = matrix, matrix.T if kind == "root" else None, optimum, np.array(problem.optimal_loss)
    form = Quadratic(*jax.tree.map(lambda a: np.asarray(a, dtype, order="C"), arrays), kind)  # type: ignore[call-arg]
    return form, start.astype(dtype)
