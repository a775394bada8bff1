"""How many runs go side by side: in one program on an accelerator, on threads on a CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from jax.sharding import Mesh

from jaxreg.data.memory import available_bytes, require_memory
from jaxreg.engine.task import Task
from jaxreg.problems.interface import View
from jaxreg.runtime.devices import count_cores, free_device_bytes, on_cpu
from jaxreg.runtime.loops import loop_plan
from jaxreg.runtime.programs import Program
from jaxreg.solvers import Method

A = TypeVar("A")
B = TypeVar("B")

# On a CPU, eight lanes cost little more a lane than 128, and a narrow sweep can stop sooner.
NARROW = 8
WIDE = 128  # what an accelerator runs at about the cost of eight
_LARGEST_UNROLLED = 1024  # parameters; a larger step hides its launch, and is slow to compile
_HOST_BYTES = 1 << 30  # for one program, whatever the machine: the width shapes the search
_STATE_COPIES = 16  # of the parameters in one lane
_LINE_SEARCH_COPIES = 256  # L-BFGS, the largest, holds its memory twice over while it steps


def require_room(program: Program, copies: int = 1) -> int:
    """Return the memory of this many calls. A host that lacked it would kill the process."""
    if not on_cpu(program.mesh):
        return 0
    plan: Any = program.compiled.memory_analysis()
    n_bytes = copies * int(plan.temp_size_in_bytes + plan.output_size_in_bytes)
    advice = "Use a smaller model, or an optimizer that remembers less."
    require_memory(n_bytes, "The optimizer's state", advice)
    return n_bytes


def fitting_width(task: Task, view: View, method: Method) -> int:
    """Return the lanes of one program: fewer where they would not fit in memory together."""
    copies = _LINE_SEARCH_COPIES if method.line_search else _STATE_COPIES
    if method.per_example:
        copies += 3 * (task.batch_size or task.problem.n_rows)
    lane_bytes = 8 * (copies * task.size + 4 * task.steps // task.stride) + view.lane_bytes
    room = (free_device_bytes(view.mesh) or 2 * _HOST_BYTES) // 2
    width = NARROW if on_cpu(view.mesh) else WIDE
    while width > 1 and lane_bytes * width > room:
        width //= 2
    return width


def unrolled(task: Task, method: Method, mesh: Mesh) -> int:
    """Return the steps in one turn of a loop of known length."""
    small = task.size <= _LARGEST_UNROLLED and not method.line_search
    return loop_plan(mesh).unroll if small else 1


def can_overlap(mesh: Mesh) -> bool:
    """Say whether threads may run programs side by side. Those that span devices keep an order."""
    return mesh.size == 1 and on_cpu(mesh)


def on_all_cores(
    work: Callable[[A], B], items: Sequence[A], mesh: Mesh, item_bytes: int = 0
) -> list[B]:
    """Apply `work`, which runs programs on `mesh`, to each item; in turn if memory is short."""
    fit = item_bytes <= _HOST_BYTES // 16 or item_bytes * count_cores() < available_bytes() / 2
    apply = _pool().map if len(items) > 1 and can_overlap(mesh) and fit else map
    return list(apply(work, items))  # type: ignore[operator]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count_cores(), "jaxreg-lanes")
