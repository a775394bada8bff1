"""A CPU loop that sums the loss and the gradient over the rows, and reads X only once.

X is cut into a few streams, and each turn takes one row from each. The processor then fetches all
streams ahead while it multiplies the slopes back into rows that are still in its first cache.
A product over a block of rows would copy the block first, and leave memory idle meanwhile.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxreg.problems.linear.losses import Loss

# From 0.12 on, XLA takes several sums in one loop without vector instructions.
VECTORISED = jax.__version_info__ < (0, 12)
_PIECE = 128  # values of a row that are multiplied at a time where it does not


def sum_in_streams(
    loss: Loss, streams: int, x: jax.Array, y: jax.Array, weights: jax.Array, threshold: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the sums of the rows' losses and gradients. The rows must fill the streams."""
    wide, length = jnp.promote_types(y.dtype, jnp.float32), len(x) // streams
    weights, wide_y = weights.astype(wide), y.astype(wide)
    pieces = _cut(weights)

    # A closure takes only the arrays that it uses. XLA aborts on an unused one in such a call.
    @jax.jit
    def walk() -> jax.Array:
        def rows_at(index: jax.Array) -> list[jax.Array]:
            return [widen(at(x, index + k * length)) for k in range(streams)]

        def add_rows(gradient: jax.Array, slopes: jax.Array, index: jax.Array) -> jax.Array:
            return sum((slopes[k] * row for k, row in enumerate(rows_at(index))), gradient)

        # Slopes are used a turn later, which makes XLA compute them once, and as a vector.
        def turn(index: jax.Array, sums: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            total, gradient, slopes = sums
            gradient = add_rows(gradient, slopes, jnp.maximum(index - 1, 0))
            if VECTORISED:
                dots = _dots_at_once(rows_at(index), weights)
            else:
                dots = _dots_in_pieces(x.reshape(streams, length, -1), index, pieces)
            targets = jnp.stack([at(wide_y, index + k * length) for k in range(streams)])
            pair = dots.astype(y.dtype), targets.astype(y.dtype)
            slopes = loss.slope(jnp, *pair, threshold).astype(wide)
            return total + loss.value(jnp, *pair, threshold), gradient, slopes

        zeros = jnp.zeros(streams, wide)
        first = zeros, jnp.zeros_like(weights), zeros
        total, gradient, slopes = lax.fori_loop(0, length, turn, first)
        gradient = add_rows(gradient, slopes, jnp.int32(length - 1))
        return jnp.append(gradient, total.sum())

    # As one native function. XLA would otherwise dispatch each operation of each turn.
    sums = set_xla_metadata(walk(), xla_cpu_small_call="true", inlineable="false")
    return sums[-1], sums[:-1]


def _dots_at_once(rows: list[jax.Array], weights: jax.Array) -> jax.Array:
    products, zeros = [row * weights for row in rows], [jnp.zeros((), weights.dtype)] * len(rows)
    return jnp.stack(lax.reduce(products, zeros, lambda a, b: list(map(jnp.add, a, b)), (0,)))


def _cut(weights: jax.Array) -> jax.Array:
    """Return pieces. The last ends with the row, and has zeros where it overlaps the one before."""
    size = min(_PIECE, len(weights))
    whole = (len(weights) - 1) // size * size
    overlap = jnp.zeros(whole + size - len(weights), weights.dtype)
    return jnp.concatenate([weights[:whole], overlap, weights[whole:]]).reshape(-1, 1, size)


def _dots_in_pieces(x: jax.Array, index: jax.Array, pieces: jax.Array) -> jax.Array:
    """Return `x[:, index] @ weights` from sums of vectors. Only long rows repay the last step."""
    count, _, size = pieces.shape

    def add_piece(k: jax.Array, sums: jax.Array) -> jax.Array:
        corner = [jnp.zeros_like(index), index, k.astype(index.dtype) * size]
        part = lax.dynamic_slice(x, corner, (len(x), 1, size), allow_negative_indices=False)
        return sums + widen(part[:, 0]) * at(pieces, k)

    sums = lax.fori_loop(0, count, add_piece, jnp.zeros((len(x), size), pieces.dtype))
    return sums @ jnp.ones(size, pieces.dtype)


def at(array: jax.Array, index: jax.Array) -> jax.Array:
    """Return `array[index]`, for an index that is not negative."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def widen(x: jax.Array) -> jax.Array:
    """Return bfloat16 values that are stored as bits in float32, and others as they are."""
    return (x.astype(jnp.uint32) << 16).view(jnp.float32) if x.dtype == jnp.uint16 else x
