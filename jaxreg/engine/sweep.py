"""Race many settings of one optimizer to the tolerance, and stop once the rest tells nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg.engine.lanes import fitting_width, on_all_cores, require_room, unrolled
from jaxreg.engine.loop import Carry, Loop
from jaxreg.engine.task import Seed, Task, Traces, largest_divisor
from jaxreg.runtime.devices import put, split
from jaxreg.runtime.programs import Program, compile_program
from jaxreg.solvers import Objective, Params, Tunable, Values

_CHUNK_STEPS = 25  # between two stopping checks; an accelerator waits for its host at each
# Each copy of a trial gets a fixed error in its gradient: one rounding error times a range to
# this power. Sizes matter, as Adam magnifies an error by its logarithm.
COPY_POWERS = (0.0, 0.7, -0.4, 1.0, 0.25, 0.5, -0.15, 0.85)
_TUNING = Seed(0, scoring=False)


class Lane(NamedTuple):
    """One run.

    Attributes:
        horizon: It is given up once it is outside the tolerance after this many evaluations.
        race: Lanes of one race end once any of them has stayed within the tolerance for a while.
            With None it goes on to the end of the budget.
        earliest: It ends no race before this many evaluations.
    """

    values: Values
    copy: int = 0
    horizon: float = math.inf
    race: int | None = None
    earliest: float = 0.0


@dataclass(frozen=True)
class _Offset:
    """An objective with a fixed error in its gradient, as a stand-in for other rounding."""

    objective: Objective
    offset: Params

    def value_and_gradient(self, params: Params) -> tuple[jax.Array, Params]:
        value, gradient = self.objective.value_and_gradient(params)
        return value, jax.tree.map(jnp.add, gradient, self.offset)

    def per_example_gradients(self, params: Params) -> Params:
        return self.objective.per_example_gradients(params)

    def batch(self, indices: jax.Array) -> "_Offset":
        return _Offset(self.objective.batch(indices), self.offset)


@dataclass(eq=False)
class Sweep:
    """The compiled sweep of one optimizer on one task."""

    task: Task
    tunable: Tunable

    def __post_init__(self) -> None:
        task, method = self.task, self.tunable.method
        self.view = task.problem.search_view(method)
        # Over the rows the devices share the rows; on the reduced form they share the lanes.
        self._devices = self.view.mesh.size if self.view.reduced else 1
        self.width = (
            math.ceil(fitting_width(task, self.view, method) / self._devices) * self._devices
        )
        self._offsets = None if task.seeded else self._draw_offsets()
        self._unroll = unrolled(task, method, self.view.mesh) if task.stride == 1 else 1
        self._program: Program | None = None

    @property
    def _chunks(self) -> tuple[int, int]:
        """Their number, and the checkpoints in one. With minibatches, a remainder is left out."""
        task = self.task
        checkpoints, length = task.steps // task.stride, max(_CHUNK_STEPS // task.stride, 5)
        roughly = task.batch_size and checkpoints >= 20 * length
        length = length if roughly else largest_divisor(checkpoints, length)
        return checkpoints // length, length

    def prepare(self) -> Program:
        """Compile the sweep."""
        if self._program is None:
            task, identity = self.task, self.tunable.identity
            idle = Lane(dict.fromkeys(self.tunable.names, 1))
            program = compile_program(
                self.function,
                self.arguments([idle] * self.width, _TUNING, task.tolerance),
                mesh=self.view.mesh,
                arithmetic=task.arithmetic,
                x64=True,  # for the gaps; the loop sets its own
                identity=identity and ("sweep", task.steps, task.stride, self._unroll, identity),
                timed=False,
            )
            self._program, self._call_bytes = program, require_room(program)
        return self._program

    def run(
        self, lanes: Sequence[Lane], seed: Seed = _TUNING, tolerance: float | None = None
    ) -> list[Traces]:
        """Run to the end of the budget, or until every lane is given up or not finite."""
        task, program, width = self.task, self.prepare(), self.width
        start = task.start(seed)
        structure: Any = jax.tree.structure(start.params)

        def run_part(first: int) -> list[Traces]:
            part = list(lanes[first : first + width])
            filled = part + part[-1:] * (width - len(part))
            outputs = program(*self.arguments(filled, seed, tolerance or task.tolerance))
            chunks, excess, extra, last_extra, *leaves = map(np.asarray, outputs)
            stack = self.view.leave(
                structure.unflatten(a[: len(part)] for a in leaves), start.params
            )

            def joined(records: np.ndarray, last: np.ndarray) -> np.ndarray:
                return np.c_[np.hstack(list(records[:chunks, : len(part)])), last[: len(part)]]

            with np.errstate(over="ignore"):
                gaps = (
                    joined(np.maximum(excess[:chunks], 0), task.problem.excess(stack))
                    / start.gap_unit
                )
            steps = np.arange(gaps.shape[1]) * task.stride
            if chunks == self._chunks[0]:
                steps[-1] = task.steps
            spent = steps + joined(extra, last_extra) if extra.size else [steps] * len(part)
            leaves = jax.tree.leaves(stack)
            return [
                Traces(steps, gaps[i], spent[i], structure.unflatten(a[i] for a in leaves))
                for i in range(len(part))
            ]

        firsts = range(0, len(lanes), width)
        parts = on_all_cores(run_part, firsts, self.view.mesh, self._call_bytes)
        return [traces for part in parts for traces in part]

    def arguments(self, lanes: Sequence[Lane], seed: Seed, tolerance: float) -> tuple:
        """Return what `function` takes to run these lanes."""
        task, view, start = self.task, self.view, self.task.start(seed)
        values = self.tunable.stacked([lane.values for lane in lanes], task.arithmetic.accumulator)
        copies = [lane.copy for lane in lanes]
        each = values, jax.tree.map(lambda offsets: offsets[copies], self._offsets)
        if self._devices > 1:
            each = put(each, split(view.mesh))
        limits = np.array([(lane.earliest, lane.horizon) for lane in lanes], np.float64)
        races = np.array([np.nan if lane.race is None else lane.race for lane in lanes], np.float64)
        rules = limits, races[:, None] == races, np.float64(tolerance * start.gap_unit)
        return each, (
            view.objective,
            view.gauge,
            view.enter(start.params),
            task.batches(seed),
            *rules,
        )

    def function(self, each: tuple, shared: tuple) -> Any:
        """The traced sweep: the chunks run, the records of all lanes, and each one's last state."""
        lane = jax.vmap(
            lambda *own: self._lane(*own, *shared),
            out_axes=(None, None, None, 0, 0),
            axis_name="lanes",
            axis_size=len(shared[-2]),  # for an optimizer with no setting to map over
        )
        return lane(*each)

    def _lane(
        self,
        arguments: Values,
        offset: Params,
        objective: Any,
        gauge: Any,
        start: Params,
        batches: jax.Array | None,
        limits: jax.Array,
        rivals: jax.Array,
        tolerated: jax.Array,
    ) -> tuple[Any, ...]:
        stride, gauge = self.task.stride, objective if gauge is None else gauge
        (chunks, length), (earliest, horizons) = self._chunks, limits.T
        objective = objective if offset is None else _Offset(objective, offset)
        loop = Loop(self.tunable, arguments, objective, self.task.arithmetic)
        carry = loop.begin(start, None if batches is None else batches[0])

        def checkpoint(carry: Carry, own: jax.Array | None) -> tuple[Carry, list[jax.Array]]:
            # Taken before the step, where it shares its matrix product with the gradient.
            excess = gauge.excess(loop.params(carry))
            record = [excess.astype(jnp.float64), carry.extra][: 1 + loop.counts_extra]
            if own is None:
                return loop.step(carry, None), record
            return lax.scan(lambda c, rows: (loop.step(c, rows), None), carry, own)[0], record

        def chunk(state: tuple) -> tuple:
            carry, records, done, alive, _ = state
            own = (
                None
                if batches is None
                else batches[: chunks * length * stride].reshape(chunks, length, stride, -1)[done]
            )
            carry, record = lax.scan(checkpoint, carry, own, length=length, unroll=self._unroll)
            # From here on all lanes hold the same. A stopping test for each lane would make every
            # `cond` in the optimizer run both of its branches.
            excess, *extra = record = lax.all_gather(record, "lanes")
            records = [
                lax.dynamic_update_index_in_dim(whole, part, done, 0)
                for whole, part in zip(records, record, strict=True)
            ]
            # Only the chunk's ends are looked at: that delays a stop, but never causes one.
            spent = ((done + 1) * length - 1) * stride + (extra[0][:, -1] if extra else 0)
            within = excess[:, -1] <= tolerated
            alive &= within | ((spent < horizons) & jnp.isfinite(excess[:, -1]))
            settled = alive & within & (excess[:, 0] <= tolerated) & (spent >= earliest)
            alive &= ~jnp.any(rivals & settled[None], axis=1)
            return carry, records, done + 1, alive, alive.any() & (done + 1 < chunks)

        kinds = [jnp.float64, jnp.int32][: 1 + loop.counts_extra]
        records = [jnp.zeros((chunks, len(horizons), length), kind) for kind in kinds]
        state = carry, records, jnp.int32(0), jnp.ones(len(horizons), bool), jnp.array(True)
        carry, records, done, *_ = lax.while_loop(lambda state: state[-1], chunk, state)
        extra = records[1] if loop.counts_extra else jnp.zeros(0, jnp.int32)
        return done, records[0], extra, carry.extra, loop.params(carry)

    def _draw_offsets(self) -> Params:
        """Return the error in each copy's gradient.

        Sums over many rows and standardised columns reach thousands of rounding errors. That range
        is narrowed where it would move the optimum by a visible share of the tolerance.
        """
        task, view, rng = self.task, self.view, np.random.default_rng(0)
        with np.errstate(all="ignore"):
            tolerated = np.float64(task.tolerance * task.start(_TUNING).gap_unit)
            room = np.nan_to_num(1e-4 * np.sqrt(tolerated / view.moved_excess))
        sizes = np.clip(room, 4, 4096) ** np.array(COPY_POWERS)
        sizes[0] *= view.reduced  # the real problem makes its own rounding errors

        def draw(rounding: np.ndarray) -> np.ndarray:
            draws = rounding * rng.standard_normal((len(sizes), *rounding.shape))
            return (draws.T * sizes).T.astype(task.arithmetic.dtype)

        return jax.tree.map(draw, view.rounding)
