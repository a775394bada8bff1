"""Check what a user's `Problem` holds and returns, and say in one message what is wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.data import require_memory
from jaxreg.errors import JaxregError, ProblemError, explain
from jaxreg.runtime.failures import device_failure
from jaxreg.solvers import Params

# Of the parameters in float64: starts, states, gradients and records. Adam beside SGD takes 37.
_COPIES = 40


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Report what the user's code raises as a fault of this part of the problem."""
    try:
        yield
    except (JaxregError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        wide = " jaxreg passes float64 unless the dtype is float32." * ("float64" in str(error))
        failure = ProblemError(f"The problem's {part} raised {explain(error)}{wide}")
        raise device_failure(error) or failure from error


def checked_rows(tree: Any, name: str) -> tuple[Any, int]:
    """Return the tree in NumPy, with floats in float64, and its number of rows."""
    arrays = jax.tree.map(np.asarray, tree)
    leaves = jax.tree.leaves(arrays)
    if any(not (jnp.issubdtype(a.dtype, jnp.number) or a.dtype == bool) for a in leaves):
        raise ProblemError(f"The problem's {name} must hold only arrays of numbers.")
    counts = {len(a) if a.ndim else 0 for a in leaves}
    if tree is not None and (len(counts) != 1 or 0 in counts):
        shapes = ", ".join(str(a.shape) for a in leaves[:6]) or "none"
        raise ProblemError(
            f"The arrays of the problem's {name} must have the same rows first, but their shapes "
            f"are {shapes}. Use arrays, not lists, with at least one row, and let the loss "
            "close over whatever has no rows."
        )
    # Floats are held in float64, once here and once on the device.
    copies = (
        a.nbytes if a.dtype.kind in "iub" else a.size * (8 + 8 * (a.dtype != float)) for a in leaves
    )
    require_memory(sum(copies), f"Copying the problem's {name}", "Give it fewer rows.")
    return cast(arrays, np.dtype(np.float64)), max(counts, default=0)


def cast(tree: Any, dtype: np.dtype) -> Any:
    """Return the tree with its floating arrays in this dtype."""
    return jax.tree.map(
        lambda a: a.astype(dtype, copy=False) if jnp.issubdtype(a.dtype, jnp.floating) else a, tree
    )


def checked_optimum(value: Any) -> float | None:
    with blaming("optimal_loss"):
        if value is not None and not np.isfinite(value := float(value)):
            raise ProblemError(f"optimal_loss is {value}. Give a finite number, or leave it out.")
    return value


def split_params(model: Any) -> tuple[Params, Callable[[Params], Any]]:
    """Return a model's numbers in float64, and the function that makes the model of them again.

    Other leaves, such as an Equinox module's activation, are None among the parameters.
    """
    leaves, structure = jax.tree.flatten(model)
    # Inside an object, such as an Equinox module, a Python number is a setting.
    parts = jax.tree.leaves(model, is_leaf=lambda node: not isinstance(node, dict | list | tuple))
    plain = [leaf is part for part in parts for leaf in jax.tree.leaves(part)]
    trained = list(map(_is_trained, leaves, plain))
    if not any(trained):  # a start that was typed without points
        trained = [np.asarray(leaf).dtype.kind == "i" for leaf in leaves]
    elif any(is_plain and type(leaf) is int for leaf, is_plain in zip(leaves, plain, strict=True)):
        raise ProblemError(
            "The problem's init returned a whole number, which could be a parameter or a setting. "
            "Write a parameter as 0.0, and let the loss close over a setting."
        )
    pairs = list(zip(leaves, trained, strict=True))
    if not (size := sum(np.size(leaf) for leaf, is_trained in pairs if is_trained)):
        raise ProblemError(f"The problem's init returned no parameters, but {model!r:.80}.")
    # Before any leaf is read: JAX knows the shapes while it is still making the values.
    require_memory(8 * _COPIES * size, f"Training {size:,} parameters", "Use a smaller model.")
    others = [None if is_trained else leaf for leaf, is_trained in pairs]

    def merge(params: Params) -> Any:
        numbers = iter(jax.tree.leaves(params))
        return jax.tree.unflatten(structure, [next(numbers) if o is None else o for o in others])

    numbers = [np.asarray(leaf, np.float64) if is_trained else None for leaf, is_trained in pairs]
    return jax.tree.unflatten(structure, numbers), merge


def _is_trained(leaf: Any, plain: bool) -> bool:
    if not hasattr(leaf, "dtype"):
        return plain and type(leaf) is float
    if jnp.issubdtype(leaf.dtype, jnp.complexfloating):
        raise ProblemError("Complex parameters are not supported. Keep their two parts apart.")
    return bool(jnp.issubdtype(leaf.dtype, jnp.floating))


def checked_scalar(value: Any) -> jax.Array:
    if getattr(value, "shape", None) != () or not jnp.issubdtype(value.dtype, jnp.floating):
        found = (
            f"{value.dtype}{list(value.shape)}" if hasattr(value, "shape") else type(value).__name__
        )
        raise ProblemError(
            f"The problem's loss returned {found}, not a scalar. "
            "Return one floating number: the mean over the batch's rows."
        )
    return value
