"""Run one setting of one optimizer on the real problem: to time it, to score it, or to train."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxreg.engine.stepper import Inputs, Stepper, span
from jaxreg.engine.task import Seed, Task, Traces
from jaxreg.problems.interface import Stack
from jaxreg.runtime.devices import on_cpu
from jaxreg.runtime.programs import Program
from jaxreg.solvers import Params, Tunable, Values
from jaxreg.timing import Deadline


@dataclass(eq=False)
class Run:
    """One setting in its simplest form, which is the one that its printed code builds.

    Attributes:
        steppers: Shared between settings of one optimizer, so that all report what its first
            compilation took.
        records: For a run that is never timed, the checkpoints that one call records.
    """

    task: Task
    tunable: Tunable
    values: Values
    cached: bool = True
    steppers: dict[str, Stepper] = field(default_factory=dict)
    records: int = 0

    def __post_init__(self) -> None:
        self.tunable, self.values = self.tunable.simplest(self.values)
        self.stepper = stepper_for(
            self.task, self.tunable, self.steppers, cached=self.cached, records=self.records
        )
        self.mesh = self.stepper.mesh

    def job(self, steps: int, seed: int = 0) -> Callable[[], tuple[jax.Array, ...]]:
        """Return a call that takes the first `steps` steps. Its outputs end with the parameters."""
        inputs, carry = self._begin(Seed(seed))
        return self.stepper.loop(inputs, carry, 1, steps).bind(inputs, carry, span(0, 1, steps))

    def end_of(self, outputs: tuple[jax.Array, ...]) -> tuple[Params, int]:
        """Return a job's parameters, and the gradients that it took beyond one a step."""
        inputs = self.stepper.inputs(self.values, self.task.start(Seed()).params, Seed())
        found = self.stepper.outputs(outputs, inputs)
        return _like(inputs.start, found.params), int(np.asarray(found.extras)[0])

    def timed_programs(self, steps: int) -> tuple[Program, Program]:
        """Return the start and the loop: all that must be compiled to take these steps."""
        inputs, carry = self._begin(Seed())
        return self.stepper.begin(inputs), self.stepper.loop(inputs, carry, 1, steps)

    def trace(
        self,
        *,
        deadline: Deadline,
        seed: int = 0,
        first: int = 0,
        last: int | None = None,
        until_hit: bool = False,
    ) -> Traces:
        """Run to the step `last`, and measure in float64 from the step `first` on."""
        task, problem = self.task, self.task.problem
        unit, parts = task.start(Seed(seed)).gap_unit, []
        for steps, stack, extras in self.walk(task.scoring_stride, seed, first, last, until_hit):
            deadline.check()
            with np.errstate(over="ignore"):
                gaps = problem.excess(stack) / unit
            ends = ~np.isfinite(gaps) | (until_hit & (gaps <= task.tolerance))
            kept = slice(ends.argmax() + 1 if ends.any() else None)
            stack = jax.tree.map(operator.itemgetter(kept), stack)
            parts.append(
                (steps[kept], gaps[kept], (steps + extras)[kept], problem.held_out_losses(stack))
            )
            if ends.any():
                break
        columns: Any = [
            None if c[0] is None else np.concatenate(c) for c in zip(*parts, strict=True)
        ]
        return Traces(*columns[:3], jax.tree.map(lambda leaf: leaf[-1], stack), columns[3])  # type: ignore[call-arg]

    def walk(
        self,
        stride: int,
        seed: int = 0,
        first: int = 0,
        last: int | None = None,
        cautious: bool = False,
    ) -> Iterator[tuple[np.ndarray, Stack, np.ndarray]]:
        """Yield checkpoints in groups: their steps, parameters, and gradients beyond one a step.

        With `cautious`, groups start small, so that a short run is not carried far past its end.
        """
        stepper, last = self.stepper, self.task.steps if last is None else last
        inputs, carry = self._begin(Seed(seed))
        done, group = 0, 4 if cautious else stepper.capacity
        growth = 2 * on_cpu(self.mesh)  # a GPU would compile for each size
        if not first:
            start = jax.tree.map(lambda leaf: leaf[None], self.task.start(Seed(seed)).params)
            yield np.zeros(1, int), start, np.zeros(1, int)
        while done < last:
            length = first if done < first else min(stride, last - done)
            count = 1 if done < first else min((last - done) // length, group, stepper.capacity)
            program = stepper.loop(inputs, carry, count, length)
            found = stepper.outputs(program(inputs, carry, span(done, count, length)), inputs)
            stack = _like(inputs.start, [np.asarray(leaf)[:count] for leaf in found.records])
            yield done + length * np.arange(1, count + 1), stack, np.asarray(found.extras)[:count]
            carry, done, group = found.carry, done + count * length, group + growth

    def _begin(self, seed: Seed) -> tuple[Inputs, Any]:
        inputs = self.stepper.inputs(self.values, self.task.start(seed).params, seed)
        return inputs, list(self.stepper.begin(inputs)(inputs))


def stepper_for(
    task: Task,
    tunable: Tunable,
    known: dict[str, Stepper],
    *,
    cached: bool = True,
    records: int = 0,
) -> Stepper:
    """Return the optimizer's steps on the real problem, from `known` if they are there."""
    key = repr((tunable.names, tunable.schedule, tunable.constants))
    if key not in known:
        known[key] = Stepper(task, tunable, *task.problem.real, cached, records)
    return known[key]


def _like(tree: Params, leaves: Any) -> Params:
    return jax.tree.unflatten(jax.tree.structure(tree), [np.asarray(leaf) for leaf in leaves])
