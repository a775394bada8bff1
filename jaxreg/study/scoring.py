"""Take a tuned optimizer to the real problem, where its result is settled and its time is taken."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from msgspec.structs import replace

from jaxreg.engine import Run, Task
from jaxreg.engine.lanes import on_all_cores
from jaxreg.results import Case, Result
from jaxreg.solvers import Tunable, Values
from jaxreg.study.records import Recorder
from jaxreg.study.spec import main_shape
from jaxreg.timing import Deadline, Stopwatch, Timing
from jaxreg.tuning import Search, Trial, judge, progress, sensitivity
from jaxreg.tuning.outcome import median_run

_ATTEMPTS = 3  # finalists that may fail on the real problem before the optimizer does
_AGREEMENT = 1e-3  # of the tolerance: forms whose gaps are this near need no closer look
_WATCHED_STEPS = 50
_STRETCH_VALUES = 20_000_000  # of X, read in a few milliseconds


@dataclass(frozen=True, eq=False)
class Untimed:
    """A result that lacks only its time, and the run to time."""

    result: Result
    job: Callable[[], object] | None = None
    steps: int = 0
    warm_up_seconds: float | None = None

    def with_fields(self, **fields: Any) -> "Untimed":
        return Untimed(replace(self.result, **fields), self.job, self.steps, self.warm_up_seconds)

    def timed(self, timing: Timing, when: str) -> Result:
        seconds, samples = timing.median, timing.samples
        step_seconds = seconds / self.steps if self.steps else None
        result = replace(
            self.result, step_seconds=step_seconds, timed_at=when, disturbed=timing.disturbed
        )
        return replace(result, seconds=seconds, samples=samples) if result.succeeded else result


def _short_stretch(task: Task) -> int:
    """Return enough steps for a failure's time a step not to be the cost of one call."""
    values = (task.batch_size or task.problem.n_rows or 1) * task.size
    return min(task.steps, int(np.clip(_STRETCH_VALUES // values, 10, 1000)))


def ready_to_time(result: Result, run: Run, warm_up_seconds: float | None = None) -> Untimed:
    """Pair a result with its run: with seeds, that of the median one."""
    costs = [math.inf if cost is None else cost for cost in result.seed_evaluations]
    steps = _short_stretch(run.task) if result.steps is None else result.steps
    job = run.job(steps, median_run(costs) if costs else 0)
    programs = run.timed_programs(steps)
    return Untimed(result, job, steps, warm_up_seconds).with_fields(
        compile_seconds=sum(p.trace_seconds + p.compile_seconds for p in programs),
        compile_cached=all(program.cached for program in programs),
    )


def resume(result: Result, task: Task, tunable: Tunable) -> Untimed:
    """Return a saved result that was tuned but never timed, ready to time."""
    untimed = ready_to_time(result, Run(task, tunable, tunable.values(result.settings)))
    return Untimed(result, untimed.job, untimed.steps)


@dataclass(eq=False)
class Scoring:
    """The result of one optimizer's search. `steppers` holds what the search has compiled."""

    search: Search
    tunable: Tunable
    case: Case
    deadline: Deadline
    steppers: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.task = self.search.tester.task
        self.recorder = Recorder(self.task, self.tunable, self.case)
        self.finalists = self.search.tester.finalists(self.search.trials)

    def settle(self) -> Untimed:
        """Return the result of the best finalist that the real problem bears out."""
        search, found = self.search, None
        for _ in range(_ATTEMPTS):
            self.finalists = search.tester.finalists(search.trials)
            self.winner = self.finalists[0]
            if not self._can_vouch() or (found := self._as_searched()):
                break
            self.winner.chaotic = True  # the rows are one more copy, and they took other steps
        else:
            self.finalists = search.tester.finalists(search.trials)
        untimed = found or self._by_real_runs()
        if untimed.job and not untimed.result.succeeded:
            untimed.job()  # an error here is the optimizer's own, and must not end the timing
        remark = self.tunable.method.remark(main_shape(self.task.problem.start((0,)).params))
        several = len(search.trials) > 1
        return untimed.with_fields(
            **self.recorder.search(search),
            at_edge=search.proposer.at_edge(self.winner, search.trials) if several else [],
            notes=[remark] if remark else [],
        )

    def surveyed(self, untimed: Untimed) -> Untimed:
        """Add the runs that only a report's figures need."""
        search, recorder = self.search, self.recorder
        return untimed.with_fields(
            sensitivity=[recorder.trial(*pair) for pair in sensitivity(search, self.winner)],
            progress=[recorder.progress(*pair) for pair in progress(search, self.winner)],
        )

    def _run(self, values: Values) -> Run:
        return Run(self.task, self.tunable, values, steppers=self.steppers)

    @property
    def _streamed(self) -> bool:
        return self.case.layout == "not in memory"

    def _can_vouch(self) -> bool:
        """Whether the search's own run may stand as the result, once the rows have been asked."""
        exact = self.task.arithmetic.wide and self.case.linear and not self.winner.chaotic
        return self.winner.traces is not None and (exact or self._streamed)

    def _as_searched(self) -> Untimed | None:
        """Return the search's result, unless the rows reach the tolerance at another step."""
        task, winner, traces = self.task, self.winner, self.winner.traces
        assert traces is not None
        result = self.recorder.runs(winner.values, [(traces, winner.outcome)])
        if self._streamed:
            return Untimed(replace(result, chaotic=winner.chaotic))
        run = self._run(winner.values)
        if not (steps := result.steps):
            return ready_to_time(result, run)
        job = run.job(steps)
        with Stopwatch() as watch:
            outputs = job()
        stack = jax.tree.map(lambda leaf: leaf[None], run.end_of(outputs)[0])
        gap = task.problem.excess(stack)[0] / task.problem.start((0,)).gap_unit
        agrees = gap <= task.tolerance
        if agrees and abs(gap - traces.gaps[steps]) > _AGREEMENT * task.tolerance:
            last = min(steps + _WATCHED_STEPS, task.steps)
            before, *after = run.trace(deadline=self.deadline, first=steps - 1, last=last).gaps
            agrees = before > task.tolerance and all(gap <= task.tolerance for gap in after)
        return ready_to_time(result, run, watch.seconds) if agrees else None

    def _by_real_runs(self) -> Untimed:
        """Run finalists on the real problem to the end of the budget, until one succeeds there.

        With seeds there is only one, since scoring seeds must choose nothing.
        """
        first, *rivals = self.finalists[:_ATTEMPTS]
        attempts: list[tuple[Trial, Untimed]] = []
        for trial in [first, *(rival for rival in rivals if rival.outcome.succeeded)]:
            attempts.append((trial, self._scored(trial)))
            if attempts[-1][1].result.succeeded:
                del attempts[:-1]
                break
        self.winner, untimed = attempts[0]
        return untimed

    def _scored(self, trial: Trial) -> Untimed:
        task, run = self.task, self._run(trial.values)

        def score(seed: int) -> Any:
            traces = run.trace(seed=seed, deadline=self.deadline)
            return traces, judge(traces, task)

        runs = [score(0)]
        runs += on_all_cores(score, range(1, self.case.seeds), run.mesh, run.stepper.run_bytes)
        result = self.recorder.runs(trial.values, runs)
        moved = trial.outcome.converged and result.steps != trial.outcome.steps
        return ready_to_time(
            replace(result, chaotic=not task.seeded and (trial.chaotic or moved)), run
        )
