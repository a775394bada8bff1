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
# Multiples of a rounding error that the copies of a trial get in their gradient.
ROUNDING_SIZES = (1.0, 8.0, 1 / 16, 16.0, 2.0, 1 / 4, 4.0, 1.0)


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
            gaps, extras, weights, done = map(np.asarray, outputs)
            reached = int(done[0]) + 1
            evaluations = extras[:, :reached] + np.arange(reached) * self.track.stride
            traces += [
                Traces(gaps[i, :reached], evaluations[i], weights[i]) for i in range(len(part))
            ]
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

        def measure(carry: Carry) -> tuple[jax.Array, jax.Array]:
            # Taken before a step, where it shares its matrix product with the gradient.
            excess = (form if gauge is None else gauge).excess(loop.weights(carry))
            return excess.astype(jnp.float64) / gap_unit, carry.extra

        def checkpoint(carry: Carry, indices: jax.Array | None) -> tuple[Carry, Any]:
            if indices is None:
                return loop.step(carry, None), measure(carry)
            return lax.scan(lambda c, i: (loop.step(c, i), None), carry, indices)[0], measure(carry)

        def chunk(state: Any) -> Any:
            carry, done, records, alive, _ = state
            indices = None
            if batches is not None:
                indices = batches.reshape(-1, length, stride, batches.shape[1])[done // length]
            carry, (gaps, extras) = lax.scan(checkpoint, carry, indices, length=length)
            outside = ~(gaps <= tolerance)
            late = (done + jnp.arange(length)) * stride + extras >= horizon
            alive &= ~jnp.any((outside & late) | ~jnp.isfinite(gaps))
            # Summed over the lanes, the test is the same for all. A test for each lane would make
            # every `cond` in the optimizer run both of its branches.
            living, holding = _count(alive), _count(alive & ~jnp.any(outside))
            going = (living > 0) & (done + length < checkpoints) & (holding * eager == 0)
            return carry, done + length, _record(records, (gaps, extras), done), alive, going

        carry = loop.begin(start, None if batches is None else batches[0])
        blank = jnp.zeros(checkpoints + 1, jnp.float64), jnp.zeros(checkpoints + 1, jnp.int32)
        first = (carry, jnp.int32(0), blank, jnp.array(True), jnp.array(True))
        carry, done, records, _, _ = lax.while_loop(lambda state: state[-1], chunk, first)
        last = tuple(part[None] for part in measure(carry))
        return *_record(records, last, done), loop.weights(carry), done

    def _offsets(self) -> np.ndarray:
        shape = self.course.start.shape
        draws = np.random.default_rng(0).standard_normal((len(ROUNDING_SIZES), *shape))
        sizes = np.array(ROUNDING_SIZES)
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


def _count(flag: jax.Array) -> jax.Array:
    return lax.psum(flag.astype(jnp.int32), "lanes")


def _record(records: tuple, parts: tuple, at: jax.Array) -> tuple[jax.Array, ...]:
    pairs = zip(records, parts, strict=True)
    return tuple(lax.dynamic_update_slice(whole, part, (at,)) for whole, part in pairs)
