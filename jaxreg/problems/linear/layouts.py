"""Choose how the rows are laid out: by a measured rule on a CPU, by a measurement on a GPU."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxreg.data.memory import available_bytes, require_memory
from jaxreg.errors import LimitError
from jaxreg.problems.linear.cpu_kernel import VECTORISED
from jaxreg.problems.linear.gpu_kernel import tilings
from jaxreg.problems.linear.regression import Unsolved
from jaxreg.problems.linear.rows import Layout, Rows, move_rows, place_rows, stage_rows
from jaxreg.runtime.devices import Arithmetic, core_mesh, free_device_bytes, on_cpu, put, replicated
from jaxreg.runtime.programs import compile_program
from jaxreg.timing import measure

# Below this, a second pass over X comes from the cache, and blocks would only add overhead.
CACHE_BYTES = 32 << 20
_WIDEST_BLOCKED = 4096  # beyond this many columns, a few rows fill a card's registers
_FEWEST_BLOCKED_ROWS = 20_000  # or the rows that fill up a card's last blocks would count
_FEWEST_ROWS_A_CORE = 128  # the same on a CPU
_LONG_ROW, _LONGEST_IN_BLOCKS = 512, 8192  # beyond the second, a block leaves a core's cache
_TALL = 8  # rows a core, for each column
_GPU_BLOCK_BYTES = 32 << 20  # around the size of a card's L2 cache
_RACED_GRADIENTS = 4


def lay_out(problem: Unsolved, arithmetic: Arithmetic, mesh: Mesh) -> Rows:
    """Place the rows in the fastest layout, which every optimizer on the problem then shares."""
    return _measured(place_rows(problem, arithmetic, _rule(problem, arithmetic, mesh)), arithmetic)


def lay_out_for_batches(problem: Unsolved, arithmetic: Arithmetic, mesh: Mesh) -> tuple[Rows, Rows]:
    """Return rows to draw batches from, and those of `lay_out`. Large ones share their memory."""
    layout, plain = _rule(problem, arithmetic, mesh), Layout(mesh)
    staged = stage_rows(problem, arithmetic, layout)
    whole = _measured(move_rows(staged), arithmetic)
    if layout.transposed:
        return place_rows(problem, arithmetic, plain), whole
    if layout.mesh is mesh:
        return replace(whole, layout=plain), whole
    return move_rows(replace(staged, layout=plain)), whole


def _rule(problem: Unsolved, arithmetic: Arithmetic, mesh: Mesh) -> Layout:
    n, columns = problem.n_rows, len(problem.start)
    row_bytes = columns * arithmetic.dtype.itemsize
    widened = 3 if arithmetic.name == "bfloat16" and on_cpu(mesh) else 1  # for a while, both forms
    _require_room(widened * n * row_bytes, mesh)
    # With several targets the products are matrix products, which block themselves.
    if problem.start.ndim > 1:
        return Layout(mesh)
    plain = Layout(mesh, transposed=mesh.size == 1 and n > columns)
    if n * row_bytes <= CACHE_BYTES:
        return plain
    if on_cpu(mesh):
        cores = core_mesh() if mesh.size == 1 else mesh
        size = 32 if columns <= 32 else 128 if columns <= 256 else 16 if columns <= 2048 else 8
        streams = _streams_pay(problem, arithmetic) * (8 if row_bytes < 1024 else 4)
        shared = Layout(cores, block_rows=size, streams=streams)
        return shared if n >= _FEWEST_ROWS_A_CORE * cores.size else plain
    if columns > _WIDEST_BLOCKED or n < _FEWEST_BLOCKED_ROWS:
        return plain
    # Processes would time differently in a race, and must run the same program.
    if mesh.is_multi_process:
        return Layout(mesh)
    # Few enough rows that those which fill up the last block hardly count.
    most = min(_GPU_BLOCK_BYTES / row_bytes, n / (32 * mesh.size))
    return Layout(mesh, block_rows=1 << int(np.log2(most)))


def _streams_pay(problem: Unsolved, arithmetic: Arithmetic) -> bool:
    columns = len(problem.start)
    if VECTORISED:
        # They take the loss row by row, which costs more than a short row if it has a logarithm.
        return columns >= _LONG_ROW or not problem.loss.labels
    return columns > _LONGEST_IN_BLOCKS or (columns >= _LONG_ROW and arithmetic.name == "bfloat16")


def _measured(rows: Rows, arithmetic: Arithmetic) -> Rows:
    raced = rows.layout.block_rows and not on_cpu(rows.layout.mesh)
    return fastest_layout(rows, arithmetic, gpu_layouts(rows)) if raced else rows


def gpu_layouts(rows: Rows) -> list[Layout]:
    """Return the ways in which a GPU can walk rows that are stored for blocks, plain XLA first."""
    mesh = rows.layout.mesh
    shape = rows.x.shape[0] // mesh.size, rows.n_columns
    kernels = [Layout(mesh, tiles=tiles) for tiles in tilings(shape, rows.x.dtype)]
    return [Layout(mesh), rows.layout, *kernels]


def fastest_layout(rows: Rows, arithmetic: Arithmetic, layouts: Sequence[Layout]) -> Rows:
    """Race layouts of the same buffer. One must give the first one's loss and gradient to win."""
    mesh = rows.layout.mesh
    draws = np.random.default_rng(0).standard_normal(rows.n_columns) / np.sqrt(rows.n_columns)
    weights = put(draws.astype(arithmetic.dtype), replicated(mesh))

    def prepare(layout: Layout) -> Callable[[], tuple[jax.Array, ...]]:
        arguments = replace(rows, layout=layout), weights
        return compile_program(
            _repeated_gradient, arguments, mesh=mesh, arithmetic=arithmetic, identity="layout"
        ).bind(*arguments)

    jobs = {layouts[0]: prepare(layouts[0])}
    expected = [np.asarray(part, float) for part in jobs[layouts[0]]()]
    # Half the digits: another order of summation stays far inside, and a wrong index outside.
    slack = float(jnp.finfo(arithmetic.dtype).eps) ** 0.5
    for layout in layouts[1:]:
        # Mosaic refuses older cards and toolkits with errors of every kind.
        with contextlib.suppress(Exception):
            job = prepare(layout)
            if all(
                np.linalg.norm(np.asarray(found, float) - right) <= slack * np.linalg.norm(right)
                for found, right in zip(job(), expected, strict=True)
            ):
                jobs[layout] = job
    timings = measure(jobs, cap_seconds=0.05)
    return replace(rows, layout=min(timings, key=lambda layout: timings[layout].median))


def _repeated_gradient(rows: Rows, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Take the gradient several times, so that the call itself does not decide a race."""

    def again(_: jax.Array, last: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return rows.value_and_gradient(weights + 0 * (last[0] + last[1]))

    return lax.fori_loop(0, _RACED_GRADIENTS, again, (weights[0], weights))


def has_room(n_bytes: int, mesh: Mesh) -> bool:
    """Say whether each device can take this much more; yes, where processes might disagree."""
    room = free_device_bytes(mesh) or available_bytes() / len(mesh.local_devices)
    return mesh.is_multi_process or n_bytes < room


def lay_out_for_solving(problem: Unsolved, arithmetic: Arithmetic, rows: Rows, mesh: Mesh) -> Rows:
    """Return rows for the direct solve. Cores that share them would each factor the whole Gram
    matrix, which only many rows repay."""
    n, columns, cores = problem.n_rows, rows.n_columns, rows.layout.mesh
    if cores is mesh or n >= _TALL * columns * cores.size:
        return rows
    _require_room(n * columns * arithmetic.accumulator.itemsize, mesh)
    return place_rows(problem, arithmetic, Layout(mesh, transposed=n > columns))


def _require_room(n_bytes: int, mesh: Mesh) -> None:
    require_memory(n_bytes * len(mesh.local_devices) // mesh.size, "The scaled copy of the rows")
    free = free_device_bytes(mesh)
    if free is not None and n_bytes / mesh.size > free:
        raise LimitError(
            f"The rows need {n_bytes / mesh.size / 1e9:.1f} GB on a device with "
            f"{free / 1e9:.1f} GB free. Use --shard, --dtype float32, or fewer rows."
        )
