"""Run many settings of one optimizer side by side, and stop once the rest would tell nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg.engine.devices import Arithmetic, on_cpu, put, split
from jaxreg.engine.layouts import free_device_bytes
from jaxreg.engine.loop import Carry, Form, Loop
from jaxreg.engine.programs import Program, compile_program
from jaxreg.engine.rows import Rows
from jaxreg.engine.track import Track, largest_divisor
from jaxreg.optimizers import Recipe, Values

# On a CPU, eight lanes cost little more a lane than 128, and a narrow sweep can stop sooner.
NARROW = 8
_WIDE = 128  # what an accelerator runs at about the cost of eight
_CHUNK_STEPS = 25  # between two stopping checks; an accelerator waits for its host at each
_HOST_BYTES = 2 << 30
_STATE_COPIES = 64  # of the weights in one lane; L-BFGS, the largest, holds about 50
# Each copy of a trial gets a fixed error in its gradient: one rounding error times the track's
# `rounding_range` to this power. Sizes matter, as Adam magnifies an error by its logarithm.
COPY_POWERS = (0.0, 0.7, -0.4, 1.0, 0.25, 0.5, -0.15, 0.85)


class Lane(NamedTuple):
    """One run. It is given up once it is outside the tolerance after `horizon` evaluations."""

    values: Values
    copy: int = 0
    horizon: float = math.inf


class Traces(NamedTuple):
    """One lane's gap and count of gradients at each checkpoint it reached; its last weights."""

    gaps: np.ndarray
    evaluations: np.ndarray
    weights: np.ndarray
    stride: int = 1  # the steps between two checkpoints


@dataclass(eq=False)
class Sweep:
    """The compiled sweep of one recipe on one track."""

    track: Track
    recipe: Recipe

    def __post_init__(self) -> None:
        self.course = self.track.course(self.recipe.method)
        self.names = self.recipe.names
        self.reduced = not isinstance(self.course.form, Rows)
        # Over the rows the devices share the rows; on the reduced form they share the lanes.
        self.devices = self.course.mesh.size if self.reduced else 1
        self.widest = self._fitting(NARROW if on_cpu(self.course.mesh) else _WIDE)
        self.offsets = self._offsets()
        self.programs: dict[int, Program] = {}

    def prepare(self, lanes: int = NARROW) -> tuple[int, Program]:
        """Compile the sweep that runs this many lanes, and return its width."""
        width = min(self.widest, NARROW if lanes <= NARROW else _WIDE)
        width = math.ceil(width / self.devices) * self.devices
        if width not in self.programs:
            track, identity = self.track, self.recipe.identity
            shape = ("sweep", self.names, track.arithmetic, track.steps, track.stride)
            idle = Lane(dict.fromkeys(self.names, 0.0))
            self.programs[width] = compile_program(
                self.function,
                self.arguments([idle] * width, eager=False, seed=0),
                mesh=self.course.mesh,
                arithmetic=Arithmetic(),  # gaps are float64; the loop sets its own arithmetic
                identity=identity and (shape, identity),
                timed=False,
            )
        return width, self.programs[width]

    def run(self, lanes: Sequence[Lane], *, eager: bool = False, seed: int = 0) -> list[Traces]:
        """Run to the end of the budget, or until every lane is given up or not finite.

        With `eager`, also stop once any lane has stayed within the tolerance for a while.
        """
        width, program = self.prepare(len(lanes))
        traces: list[Traces] = []
        for first in range(0, len(lanes), width):
            part = list(lanes[first : first + width])
            outputs = program(*self.arguments(part + part[-1:] * (width - len(part)), eager, seed))
            records, last, weights, done = map(np.asarray, outputs)
            records = np.concatenate([records[:, : done[0]], last[:, None]], axis=1)
            evaluations = np.arange(done[0] + 1) * self.track.stride + records[..., 1:].sum(axis=2)
            weights = self.track.restore(self.course, weights)
            runs = zip(records[: len(part), :, 0], evaluations, weights, strict=False)
            traces += (Traces(*run, self.track.stride) for run in runs)
        return traces

    def arguments(self, lanes: Sequence[Lane], eager: bool, seed: int) -> tuple:
        """Return what `function` takes to run these lanes."""
        track, course = self.track, self.course
        values = [[lane.values[name] for name in self.names] for lane in lanes]
        each = (
            np.array(values, track.arithmetic.accumulator),
            self.offsets[[lane.copy for lane in lanes]],
            np.array([lane.horizon for lane in lanes], np.float64),
        )
        if self.devices > 1:
            each = put(each, split(course.mesh))
        rules = np.array([track.problem.gap_unit, track.tolerance, eager], np.float64)
        batches = track.batches(seed, scoring=False)
        return each, (course.form, course.gauge, course.start, batches, rules)

    def function(self, each: tuple, shared: tuple) -> Any:
        """The traced sweep."""
        return jax.vmap(lambda *own: self._lane(*own, *shared), axis_name="lanes")(*each)

    def _lane(
        self,
        values: jax.Array,
        offset: jax.Array,
        horizon: jax.Array,
        form: Form,
        gauge: Form | None,
        start: jax.Array,
        batches: jax.Array | None,
        rules: jax.Array,
    ) -> tuple[jax.Array, ...]:
        gap_unit, tolerance, eager = rules
        stride = self.track.stride
        checkpoints = self.track.steps // stride
        length = largest_divisor(checkpoints, max(_CHUNK_STEPS // stride, 5))
        loop = Loop(self.recipe, self.names, values, form, self.track.arithmetic, offset)
        carry = loop.begin(start, None if batches is None else batches[0])

        def measure(carry: Carry) -> jax.Array:
            excess = (form if gauge is None else gauge).excess(loop.weights(carry))
            gap = excess.astype(jnp.float64) / gap_unit
            return jnp.stack([gap, carry.extra]) if loop.counts_extra else gap[None]

        def checkpoint(state: tuple, _: None) -> tuple[tuple, None]:
            carry, records, done = state
            # Taken before the step, where it shares its matrix product with the gradient.
            records = lax.dynamic_update_index_in_dim(records, measure(carry), done, 0)
            if batches is None:
                return (loop.step(carry, None), records, done + 1), None
            own = batches.reshape(checkpoints, stride, -1)[done]
            carry = lax.scan(lambda carry, rows: (loop.step(carry, rows), None), carry, own)[0]
            return (carry, records, done + 1), None

        def chunk(state: tuple) -> tuple:
            carry, records, done = lax.scan(checkpoint, state[0], length=length)[0]
            # Only the chunk's ends are looked at: that delays a stop, but never causes one.
            first, last = records[done - length], records[done - 1]
            late = (done - 1) * stride + (last[1] if loop.counts_extra else 0) >= horizon
            within = last[0] <= tolerance
            alive = state[1] & (within | (~late & jnp.isfinite(last[0])))
            settled = within & (first[0] <= tolerance) & (eager > 0)
            # Summed over the lanes, the test is the same for all. A test for each lane would make
            # every `cond` in the optimizer run both of its branches.
            votes = lax.psum(alive * jnp.where(settled, -_WIDE * _WIDE, 1), "lanes")
            return (carry, records, done), alive, (votes > 0) & (done < checkpoints)

        records = jnp.zeros((checkpoints, 1 + loop.counts_extra), jnp.float64)
        state = (carry, records, jnp.int32(0)), jnp.array(True), jnp.array(True)
        carry, records, done = lax.while_loop(lambda state: state[-1], chunk, state)[0]
        return records, measure(carry), loop.weights(carry), done

    def _offsets(self) -> np.ndarray:
        shape = self.course.start.shape
        draws = np.random.default_rng(0).standard_normal((len(COPY_POWERS), *shape))
        sizes = self.track.rounding_range ** np.array(COPY_POWERS)
        sizes[0] *= self.reduced  # the rows make their own rounding errors
        offsets = np.einsum("c,j,cj...->cj...", sizes, self.course.rounding, draws)
        return offsets.astype(self.track.arithmetic.dtype)

    def _fitting(self, width: int) -> int:
        """Narrow a sweep whose lanes would not fit in memory together."""
        track, weights = self.track, self.track.problem.optimum
        values = _STATE_COPIES * weights.size + 4 * track.steps // track.stride
        if not self.reduced:
            per_row = weights.size if self.recipe.method.per_example else weights[0].size
            values += 3 * per_row * (track.batch_size or track.problem.n_rows)
        room = (free_device_bytes(self.course.mesh) or 2 * _HOST_BYTES) // 2
        while width > 1 and 8 * values * width > room:
            width //= 2
        return width
