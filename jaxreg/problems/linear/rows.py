"""The loss and gradient over the real rows, laid out so that they are read from memory once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jax.sharding import Mesh, PartitionSpec

from jaxreg.errors import OptionError
from jaxreg.problems.linear.cpu_kernel import at, sum_in_streams, widen
from jaxreg.problems.linear.gpu_kernel import Tiles, sum_in_one_pass
from jaxreg.problems.linear.losses import LOSSES
from jaxreg.problems.linear.regression import Unsolved
from jaxreg.runtime.devices import AXIS, Arithmetic, on_cpu, put, replicated, split

_TALL_BLOCK_ROWS = 1024  # also the most rows in a tile of the GPU kernel
_FEWEST_TALL_BLOCKS = 8  # on a core; with fewer, the rows that fill up the last would count
_ALIGNMENT = 64  # JAX adopts a host buffer at this alignment instead of copying it


@dataclass(frozen=True)
class Layout:
    """How X is stored and walked.

    Attributes:
        mesh: The devices that share the rows.
        transposed: X is stored by columns.
        block_rows: Both products are taken on this many rows at a time, while they are still in
            the cache; 0 takes all rows at once.
        streams: One run's gradient comes from the CPU kernel, with this many streams.
        tiles: One run's gradient comes from the GPU kernel.
    """

    mesh: Mesh
    transposed: bool = False
    block_rows: int = 0
    streams: int = 0
    tiles: Tiles | None = None

    def __str__(self) -> str:
        order = "by columns" if self.transposed else "by rows"
        walk = f"blocks of {self.block_rows:,} rows" if self.block_rows else order
        if self.streams or self.tiles:
            walk = f"{self.streams} streams of rows" if self.streams else "the one-pass kernel"
        return walk if self.mesh.size == 1 else f"{walk}, in {self.mesh.size} parallel parts"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """The design and targets on their devices. Rows past `n_rows` are zeros that fill blocks.

    `y` has the arithmetic's dtype, and so has `x`, but for bfloat16 on a CPU. There XLA would widen
    all of X at every use, so its rounded values are kept in float32, or for the streams as bits,
    which are widened as they are read.
    """

    x: jax.Array
    y: jax.Array
    penalty: jax.Array | None
    threshold: jax.Array
    optimal_loss: jax.Array
    loss: str = field(metadata={"static": True})
    n_rows: int = field(metadata={"static": True})
    layout: Layout = field(metadata={"static": True})

    @property
    def n_columns(self) -> int:
        return int(self.x.shape[0 if self.layout.transposed else 1])

    @property
    def design(self) -> jax.Array:
        """X as numbers, with rows first."""
        return widen(self.x.T if self.layout.transposed else self.x)

    @property
    def accumulator(self) -> np.dtype:
        return np.dtype(np.float64 if self.y.dtype == np.float64 else np.float32)

    def sum_over_rows(self, term: Callable[..., Any], *shared: Any) -> Any:
        """Add up `term(x, y, *shared)` over all blocks of rows on all devices."""
        layout, size = self.layout, self.layout.block_rows

        def local(x: jax.Array, y: jax.Array, *shared: Any) -> Any:
            if not size:
                return term(widen(x.T if layout.transposed else x), y, *shared)
            xs, ys = x.reshape(-1, size, x.shape[1]), y.reshape(-1, size, *y.shape[1:])
            ys = ys.astype(self.accumulator)

            def part(index: Any) -> Any:
                return term(widen(at(xs, index)), at(ys, index).astype(y.dtype), *shared)

            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(part, 0))
            return lax.fori_loop(0, len(xs), lambda i, t: jax.tree.map(jnp.add, t, part(i)), zeros)

        return self._sum_over_devices(local, *shared)

    def _sum_over_devices(self, local: Callable[..., Any], *shared: Any) -> Any:
        if self.layout.mesh.size == 1:
            return local(self.x, self.y, *shared)
        rows, whole = PartitionSpec(AXIS), PartitionSpec()
        # Derivatives never pass backward through here, so the sum over devices is ours to take.
        return jax.shard_map(
            lambda *arguments: lax.psum(local(*arguments), AXIS),
            mesh=self.layout.mesh,
            in_specs=(rows, rows, *(whole for _ in shared)),
            out_specs=whole,
            check_vma=False,
        )(self.x, self.y, *shared)

    def in_tall_blocks(self) -> "Rows":
        """Return the same rows in the taller blocks that a matrix product wants, or in none."""
        size = self.layout.block_rows and max(self.layout.block_rows, _TALL_BLOCK_ROWS)
        size *= len(self.y) % (self.layout.mesh.size * _TALL_BLOCK_ROWS) == 0
        return replace(self, layout=replace(self.layout, block_rows=size))

    def value_and_gradient(self, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        loss, has_kernel = LOSSES[self.loss], self.layout.streams or self.layout.tiles
        total, gradient = (_sums_by_kernel if has_kernel else _sums_by_products)(self, weights)
        filler = (len(self.y) - self.n_rows) * float(loss.value(np, 0.0, 0.0, 1.0))
        value, gradient = (total - filler) / self.n_rows, gradient / self.n_rows
        if self.penalty is not None:
            value += jnp.sum(self.penalty * weights * weights)
            gradient += 2 * self.penalty * weights
        return value.astype(weights.dtype), gradient.astype(weights.dtype)

    def excess(self, weights: jax.Array) -> jax.Array:
        """Return f(w) - f*, which a loss that is not quadratic can only get by subtraction."""
        value = self.value_and_gradient(weights.astype(self.y.dtype))[0]
        return jnp.maximum(value - self.optimal_loss, 0)

    def per_example_gradients(self, weights: jax.Array) -> jax.Array:
        """Return one gradient for each row; their mean is the gradient."""
        if self.layout.mesh.is_multi_process:
            raise OptionError("It needs a gradient for each row, which one host must hold.")
        x, y = self.design[: self.n_rows].astype(self.y.dtype), self.y[: self.n_rows]
        slopes = LOSSES[self.loss].slope(jnp, x @ weights, y, self.threshold)
        gradients = jax.vmap(lambda row, slope: jnp.tensordot(row, slope, 0))(x, slopes)
        return gradients if self.penalty is None else gradients + (2 * self.penalty * weights)[None]

    def batch(self, indices: jax.Array) -> "Rows":
        """Return the minibatch of these rows."""
        x, y = (a.at[indices].get(mode="promise_in_bounds") for a in (self.x, self.y))
        return replace(self, x=x, y=y, n_rows=len(indices))


def _sums_by_products(rows: Rows, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the sums of the rows' losses and gradients, from two matrix products."""
    loss, layout = LOSSES[rows.loss], rows.layout
    product = partial(jnp.matmul, preferred_element_type=rows.accumulator)

    def term(x: jax.Array, y: jax.Array, weights: jax.Array, threshold: jax.Array) -> Any:
        weights = weights.astype(x.dtype)
        # Written so that each product runs along the stored order, with no transposed copy.
        predictions = ((weights.T @ x.T).T if layout.transposed else x @ weights).astype(y.dtype)
        slopes = loss.slope(jnp, predictions, y, threshold).astype(x.dtype)
        gradient = product(x.T, slopes) if layout.transposed else product(slopes.T, x).T
        values = loss.value(jnp, predictions, y, threshold)
        return jnp.sum(values, dtype=rows.accumulator), gradient

    return rows.sum_over_rows(term, weights, rows.threshold)


@jax.custom_jvp
@custom_vmap
def _sums_by_kernel(rows: Rows, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the same sums in one pass. Lanes and derivatives fall back on the products."""
    loss, layout = LOSSES[rows.loss], rows.layout
    kernel = partial(sum_in_streams, loss, layout.streams)
    if layout.tiles:
        kernel = partial(sum_in_one_pass, loss, layout.tiles)
    return rows._sum_over_devices(kernel, weights, rows.threshold)


@_sums_by_kernel.fun.def_vmap  # type: ignore[attr-defined]
def _in_lanes(count: int, batched: list[Any], *arguments: Any) -> tuple[Any, tuple[bool, bool]]:
    # All lanes share each product's pass over X, where the kernel would take one for each.
    axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
    return jax.vmap(_sums_by_products, axes, axis_size=count)(*arguments), (True, True)


@_sums_by_kernel.defjvp
def _with_tangent(primals: tuple[Rows, jax.Array], tangents: tuple[Rows, jax.Array]) -> Any:
    return jax.jvp(partial(_sums_by_products, primals[0]), primals[1:], tangents[1:])


def place_rows(problem: Unsolved, arithmetic: Arithmetic, layout: Layout) -> Rows:
    """Scale the rows straight into their final form, and move them to the devices, once."""
    return move_rows(stage_rows(problem, arithmetic, layout))


def move_rows(staged: Rows) -> Rows:
    """Move rows from NumPy to their layout's devices. A CPU adopts the buffers as they are."""
    mesh = staged.layout.mesh
    if mesh.size == 1:  # in one call, which is most of what a small run costs
        return put(staged, replicated(mesh))
    with jax.enable_x64(True):
        x, y = jax.make_array_from_process_local_data(split(mesh), (staged.x, staged.y))
    small = {name: getattr(staged, name) for name in ("penalty", "threshold", "optimal_loss")}
    return replace(staged, x=x, y=y, **put(small, replicated(mesh)))


def stage_rows(problem: Unsolved, arithmetic: Arithmetic, layout: Layout) -> Rows:
    """Return this process's rows in their final form, still in NumPy."""
    assert problem.dataset is not None
    assert problem.targets is not None
    dataset, dtype, mesh = problem.dataset, arithmetic.dtype, layout.mesh
    (held, *targets), columns = problem.targets.shape, len(problem.start)
    processes, own = mesh.size // len(mesh.local_devices), slice(None)
    if processes > 1 and held == problem.n_rows:
        own = slice(jax.process_index(), None, processes)
    multiple = _ALIGNMENT if mesh.size > 1 else 1
    if layout.block_rows or layout.tiles:
        few = problem.n_rows < _FEWEST_TALL_BLOCKS * _TALL_BLOCK_ROWS * mesh.size
        short = few and on_cpu(mesh) and not layout.tiles
        multiple = max(layout.block_rows, _ALIGNMENT // 4 if short else _TALL_BLOCK_ROWS)
    padded = -(-problem.n_rows // (mesh.size * multiple)) * len(mesh.local_devices) * multiple
    stored = _aligned_zeros((columns, padded) if layout.transposed else (padded, columns), dtype)
    x, y = stored.T if layout.transposed else stored, _aligned_zeros((padded, *targets), dtype)
    n = len(problem.targets[own])
    problem.scaling.write_rows(dataset.x[own], x)
    y[:n] = problem.targets[own]
    if dataset.row_weights is not None:
        for part in (x[:n].T, y[:n].T):
            np.multiply(part, np.sqrt(dataset.row_weights[own]), out=part, casting="unsafe")
    if arithmetic.name == "bfloat16" and on_cpu(mesh):
        stored = stored.view(np.uint16) if layout.streams else stored.astype(np.float32)
    penalty = problem.penalty.reshape(-1, *(1 for _ in targets))
    small = (
        penalty.astype(dtype) if penalty.any() else None,
        np.asarray(problem.threshold, dtype),
        np.asarray(problem.optimal_loss, dtype),
    )
    return Rows(stored, y, *small, problem.loss.name, problem.n_rows, layout)  # type: ignore[arg-type]


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    skip = -raw.ctypes.data % _ALIGNMENT
    return raw[skip : skip + size].view(dtype).reshape(shape)
