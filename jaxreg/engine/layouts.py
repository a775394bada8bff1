"""Choose how the rows are laid out: by a measured rule on a CPU, by a measurement on a GPU."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jax.sharding import Mesh

from jaxreg.data import require_memory
from jaxreg.engine.devices import Arithmetic, core_mesh, on_cpu, put, replicated
from jaxreg.engine.programs import compile_program
from jaxreg.engine.rows import Layout, Rows, place_rows
from jaxreg.errors import LimitError
from jaxreg.problems import Problem
from jaxreg.timing import measure

# Below this, a second pass over X comes from the cache, and blocks would only add overhead.
CACHE_BYTES = 32 << 20
_WIDEST_BLOCKED = 4096  # beyond this many columns, even a few rows leave a core's cache
_FEWEST_BLOCKED_ROWS = 20_000  # or the rows that fill up the last blocks would count
_GPU_BLOCK_BYTES = (32 << 20, 16 << 20, 8 << 20)  # around the size of a card's L2 cache


def lay_out(problem: Problem, arithmetic: Arithmetic, mesh: Mesh, *, minibatch: bool) -> Rows:
    """Place the rows in the fastest layout, which every optimizer on the problem then shares."""
    n, columns = problem.n_rows, len(problem.optimum)
    row_bytes = columns * arithmetic.dtype.itemsize
    _require_room(n * row_bytes, mesh)
    # With several targets the products are matrix products, which block themselves.
    if minibatch or problem.optimum.ndim > 1:
        return place_rows(problem, arithmetic, Layout(mesh))
    if n * row_bytes <= CACHE_BYTES or columns > _WIDEST_BLOCKED or n < _FEWEST_BLOCKED_ROWS:
        layout = Layout(mesh, transposed=mesh.size == 1 and n > columns)
        return place_rows(problem, arithmetic, layout)
    if on_cpu(mesh):
        size = 32 if columns <= 32 else 128 if columns <= 256 else 16
        layout = Layout(core_mesh() if mesh.size == 1 else mesh, block_rows=size)
        return place_rows(problem, arithmetic, layout)
    # Powers of two, so that rows padded for the largest block suit the others.
    sizes = [1 << int(np.log2(limit / row_bytes)) for limit in _GPU_BLOCK_BYTES]
    rows = place_rows(problem, arithmetic, Layout(mesh, block_rows=sizes[0]))
    # Processes would time differently, and must run the same program.
    return rows if mesh.is_multi_process else fastest_walk(rows, arithmetic, [0, *sizes])


def fastest_walk(rows: Rows, arithmetic: Arithmetic, block_sizes: Sequence[int]) -> Rows:
    """Time a gradient with each block size over the same buffer, and keep the quickest."""
    mesh = rows.layout.mesh
    weights = put(np.zeros(rows.x.shape[1], arithmetic.dtype), replicated(mesh))
    walks = {n: replace(rows, layout=replace(rows.layout, block_rows=n)) for n in block_sizes}
    jobs = {
        size: compile_program(
            lambda rows, weights: rows.value_and_gradient(weights)[1],
            (walk, weights),
            mesh=mesh,
            arithmetic=arithmetic,
            identity="gradient",
        ).bind(walk, weights)
        for size, walk in walks.items()
    }
    samples = measure(jobs, cap_seconds=0.05)
    return walks[min(samples, key=lambda size: statistics.median(samples[size]))]


def free_device_bytes(mesh: Mesh) -> int | None:
    """Return the room on one accelerator; None for the CPU, whose memory is the host's."""
    stats = mesh.local_devices[0].memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats else None


def _require_room(n_bytes: int, mesh: Mesh) -> None:
    require_memory(n_bytes * len(mesh.local_devices) // mesh.size, "The scaled copy of the rows")
    free = free_device_bytes(mesh)
    if free is not None and n_bytes / mesh.size > free:
        raise LimitError(
            f"The rows need {n_bytes / mesh.size / 1e9:.1f} GB on a device with "
            f"{free / 1e9:.1f} GB free. Use --shard, --dtype float32, or fewer rows."
        )
