"""Run many settings of one optimizer for a given length, and measure only where each ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxreg.engine.lanes import fitting_width, on_all_cores
from jaxreg.engine.loop import Carry, Loop
from jaxreg.engine.run import stepper_for
from jaxreg.engine.stepper import Inputs, Stepper, span
from jaxreg.engine.task import Seed, Task, Traces, largest_divisor
from jaxreg.problems.interface import Stack
from jaxreg.runtime.devices import on_cpu, put, replicated
from jaxreg.runtime.programs import Program, compile_program
from jaxreg.solvers import Params, Tunable, Values

SEEDS = 5  # that tuning can choose from
_CHUNK_STEPS = 125  # an accelerator waits for its host once for each chunk


@dataclass(eq=False)
class Ends:
    """One optimizer's runs on one task. A shorter run has its schedule squeezed to fit.

    A CPU gives each run a core and the program that is timed later, which is quicker for a network
    than `vmap`, and needs no further compilation. An accelerator runs them as lanes of one program.
    """

    task: Task
    tunable: Tunable
    steppers: dict[str, Stepper] = field(default_factory=dict)

    def __post_init__(self) -> None:
        task, tunable = self.task, self.tunable
        view = self.view = task.problem.search_view(tunable.method)
        self.width = 1 if on_cpu(view.mesh) else fitting_width(task, view, tunable.method)
        self.chunk = 1 if on_cpu(view.mesh) else largest_divisor(task.steps, _CHUNK_STEPS)
        self.shares_timed_programs = on_cpu(view.mesh) and not view.reduced
        self._stepper = Stepper(task, tunable, view.objective, view.mesh)
        if self.shares_timed_programs:
            self._stepper = stepper_for(task, tunable, self.steppers)
        self._lanes: tuple[Program, tuple] | None = None

    def prepare(self) -> None:
        """Compile whatever `run` needs."""
        idle = dict.fromkeys(self.tunable.names, 1)
        if on_cpu(self.view.mesh):
            inputs = self._inputs(idle, 0, self.task.steps)
            self._stepper.loop(inputs, self._stepper.begin(inputs)(inputs), 1, 1)
        elif self._lanes is None:
            each = [self._inputs(idle, seed, 0) for seed in range(SEEDS)]
            by_seed = jax.tree.map(lambda *a: np.stack(a), *[(i.start, i.batches) for i in each])
            shared = self.view.objective, *put(by_seed, replicated(self.view.mesh))
            identity = self.tunable.identity
            program = compile_program(
                self.function,
                (*self._lane_arguments([(idle, 0)], self.task.steps), *shared),
                mesh=self.view.mesh,
                arithmetic=self.task.arithmetic,
                identity=identity and ("ends", self.chunk, identity),
                timed=False,
            )
            self._lanes = program, shared

    def run(self, jobs: Sequence[tuple[Values, int]], length: int) -> list[Traces]:
        """Run each setting from its tuning seed, for `length` steps: a multiple of `chunk`."""
        self.prepare()
        task, problem = self.task, self.task.problem

        def run_part(first: int) -> list[Traces]:
            part = jobs[first : first + self.width]
            starts = [task.start(Seed(seed, scoring=False)) for _, seed in part]
            extras, *leaves = (self._together if self._lanes else self._alone)(part, length)
            stack: Stack = jax.tree.unflatten(jax.tree.structure(starts[0].params), leaves)
            stack = self.view.leave(stack, starts[0].params)
            with np.errstate(over="ignore"):
                gaps = problem.excess(stack) / [start.gap_unit for start in starts]
            held_out = problem.held_out_losses(stack) if task.score == "held_out" else None
            return [
                Traces(
                    np.array([length]),
                    gaps[i : i + 1],
                    length + extras[i : i + 1],
                    None,
                    None if held_out is None else held_out[i : i + 1],
                )
                for i in range(len(part))
            ]

        firsts = range(0, len(jobs), self.width)
        parts = on_all_cores(run_part, firsts, self.view.mesh, self._stepper.run_bytes)
        return [traces for part in parts for traces in part]

    def function(
        self, values: Values, seeds: Any, chunks: Any, objective: Any, starts: Params, batches: Any
    ) -> Any:
        """The traced lanes: the gradients that each took beyond one a step, and its parameters."""

        def lane(arguments: Values, seed: jax.Array) -> Any:
            loop = Loop(self.tunable, arguments, objective, self.task.arithmetic)

            def rows(step: Any) -> jax.Array | None:
                return None if batches is None else batches[seed, step]

            def chunk(done: jax.Array, carry: Carry) -> Carry:
                first = done * self.chunk
                return lax.fori_loop(
                    0, self.chunk, lambda i, c: loop.step(c, rows(first + i)), carry
                )

            start = jax.tree.map(lambda leaf: leaf[seed], starts)
            carry = lax.fori_loop(0, chunks, chunk, loop.begin(start, rows(0)))
            return carry.extra, loop.params(carry)

        return jax.vmap(lane)(values, seeds)

    def _inputs(self, values: Values, number: int, length: int) -> Inputs:
        seed = Seed(number, scoring=False)
        return self._stepper.inputs(
            values, self.view.enter(self.task.start(seed).params), seed, length
        )

    def _alone(self, part: Sequence[tuple[Values, int]], length: int) -> list[np.ndarray]:
        stepper, inputs = self._stepper, self._inputs(*part[0], length)
        carry = stepper.begin(inputs)(inputs)
        flat = stepper.loop(inputs, carry, 1, length)(inputs, carry, span(0, 1, length))
        found = stepper.outputs(flat, inputs)
        return [np.asarray(leaf)[:1] for leaf in (found.extras, *found.records)]

    def _together(self, part: Sequence[tuple[Values, int]], length: int) -> list[np.ndarray]:
        assert self._lanes is not None
        program, shared = self._lanes
        outputs = jax.device_get(program(*self._lane_arguments(part, length), *shared))
        return [leaf[: len(part)] for leaf in outputs]

    def _lane_arguments(self, part: Sequence[tuple[Values, int]], length: int) -> tuple:
        values, seeds = zip(*part, *[part[-1]] * (self.width - len(part)), strict=True)
        stacked = self.tunable.stacked(values, self.task.arithmetic.accumulator, length)
        return stacked, np.array(seeds, np.int32), np.int32(length // self.chunk)
