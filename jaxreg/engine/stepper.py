"""The two programs of a single run: its start, and a loop from any step to any later one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxreg.engine.lanes import require_room, unrolled
from jaxreg.engine.loop import Carry, Loop
from jaxreg.engine.task import Seed, Task
from jaxreg.runtime.devices import on_cpu
from jaxreg.runtime.programs import Program, compile_program
from jaxreg.solvers import Objective, Params, Tunable, Values

# Records save a call for every few steps. This much room costs a timed call about a microsecond.
_RECORD_BYTES, _MOST_RECORDS = 1 << 15, 512
_STATES = 3  # that a run holds: at its start, before a step and after it
_FEWEST_RECORDS, _MOST_RECORDED_LEAVES = 4, 32  # or they would not repay their kernels


class Inputs(NamedTuple):
    """What stays the same through a run."""

    arguments: Values
    start: Params
    objective: Objective
    batches: jax.Array | None


class Outputs(NamedTuple):
    """The flat outputs of the loop. The records have a row for each stride, and then spare ones."""

    carry: Sequence[jax.Array]
    extras: jax.Array
    records: Sequence[jax.Array]
    params: Sequence[jax.Array]


@dataclass(eq=False)
class Stepper:
    """One optimizer's compiled steps on one objective.

    A CPU has one loop for all lengths, so that even a chaotic run is, to the last bit, the same
    when it is recorded and when it is timed. A GPU must know a loop's length, or it would wait for
    the host at each step.
    """

    task: Task
    tunable: Tunable
    objective: Objective
    mesh: Mesh
    cached: bool = True
    records: int = 0  # the strides that one call records, for a loop that is never timed
    run_bytes: int = field(default=0, init=False)  # on a CPU, known after `begin`
    _programs: dict[Any, Program] = field(default_factory=dict)

    @cached_property
    def capacity(self) -> int:
        """How many strides one call can record."""
        if self.records:
            return self.records
        size = self.task.size * self.task.arithmetic.dtype.itemsize
        room = _RECORD_BYTES if on_cpu(self.mesh) else _RECORD_BYTES << 8
        records = min(room // size, _MOST_RECORDS, self.task.steps // 8)
        leaves = len(jax.tree.leaves(self.task.start(Seed()).params))
        return records if records >= _FEWEST_RECORDS and leaves <= _MOST_RECORDED_LEAVES else 1

    def inputs(self, values: Values, start: Params, seed: Seed, length: int = 0) -> Inputs:
        arguments = self.tunable.arguments(values, self.task.arithmetic.accumulator, length)
        return Inputs(arguments, start, self.objective, self.task.batches(seed))

    def begin(self, inputs: Inputs) -> Program:
        """Return the program from `inputs` to the first carry."""
        return self._compile("begin", lambda inputs: self._begin(inputs)[1], inputs)

    def loop(self, inputs: Inputs, carry: Any, count: int, stride: int) -> Program:
        """Return the program that takes `count` strides: from `inputs`, a carry and a span.

        The span holds the first step, the count and the stride.
        """
        lengths = (
            (self.capacity, None) if on_cpu(self.mesh) and not self.records else (count, stride)
        )
        shape: Any = *lengths, unrolled(self.task, self.tunable.method, self.mesh)
        return self._compile(
            ("advance", shape), partial(self.advance, *shape), inputs, list(carry), span(0, 0, 0)
        )

    def outputs(self, flat: Sequence[jax.Array], inputs: Inputs) -> Outputs:
        n = len(jax.tree.leaves(inputs.start))
        return Outputs(flat[: -2 * n - 1], flat[-2 * n - 1], flat[-2 * n : -n], flat[-n:])

    def advance(
        self,
        capacity: int,
        known_stride: int | None,
        unroll: int,
        inputs: Inputs,
        leaves: Any,
        span: jax.Array,
    ) -> Any:
        """The traced loop."""
        loop, first = self._begin(inputs)
        count, stride = (span[1], span[2]) if known_stride is None else (capacity, known_stride)

        def one_stride(done: Any, carry: Carry) -> Carry:
            def step(index: jax.Array, carry: Carry) -> Carry:
                at = span[0] + done * stride + index
                return loop.step(carry, None if inputs.batches is None else inputs.batches[at])

            return lax.fori_loop(0, stride, step, carry, unroll=unroll if known_stride else None)

        def recorded(done: jax.Array, state: tuple) -> tuple:
            carry = one_stride(done, state[0])
            write = partial(
                lax.dynamic_update_index_in_dim, index=done, axis=0, allow_negative_indices=False
            )
            return carry, jax.tree.map(write, state[1], record(carry))

        def record(carry: Carry) -> tuple[jax.Array | None, Params]:
            return carry.extra if loop.counts_extra else None, loop.params(carry)

        carry = jax.tree.unflatten(jax.tree.structure(first), leaves)
        if capacity == 1:
            carry = one_stride(0, carry)
            extras, records = jax.tree.map(lambda a: a[None], record(carry))
        else:
            blank = jax.tree.map(lambda a: jnp.zeros((capacity, *a.shape), a.dtype), record(carry))
            carry, (extras, records) = lax.fori_loop(0, count, recorded, (carry, blank))
        extras = jnp.zeros(capacity, jnp.int32) if extras is None else extras
        return carry, extras, records, loop.params(carry)

    def _begin(self, inputs: Inputs) -> tuple[Loop, Carry]:
        loop = Loop(self.tunable, inputs.arguments, inputs.objective, self.task.arithmetic)
        return loop, loop.begin(inputs.start, None if inputs.batches is None else inputs.batches[0])

    def _compile(self, purpose: Any, function: Callable[..., Any], *arguments: Any) -> Program:
        if purpose not in self._programs:
            identity = self.tunable.identity
            program = compile_program(
                function,
                arguments,
                mesh=self.mesh,
                arithmetic=self.task.arithmetic,
                identity=identity and (purpose, identity),
                cached=self.cached,
                timed=purpose != "begin",
            )
            if purpose == "begin":
                self.run_bytes = require_room(program, _STATES)
            self._programs[purpose] = program
        return self._programs[purpose]


def span(first: int, count: int, stride: int) -> np.ndarray:
    return np.array([first, count, stride], np.int32)
