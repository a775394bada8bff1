"""The two yardsticks of a regression: the direct solve, and conjugate gradient."""

import dataclasses
from functools import partial

import numpy as np
from msgspec.structs import replace

from jaxreg.engine import Run, Task
from jaxreg.linalg import solve_quickly
from jaxreg.problems.linear.direct import direct_solvers
from jaxreg.problems.linear.problem import LinearProblem
from jaxreg.results import Case, Result
from jaxreg.runtime.devices import on_cpu
from jaxreg.solvers import CONJUGATE_GRADIENT, Tunable
from jaxreg.study.records import Recorder, finite
from jaxreg.study.scoring import Untimed, ready_to_time
from jaxreg.timing import Deadline, Stopwatch, measure
from jaxreg.tuning import judge

DIRECT = "direct solve"
_RACE_SECONDS = 0.01


def baseline_names(*, quadratic: bool, streamed: bool) -> list[str]:
    """Name the baselines that a case has."""
    return [] if streamed else [DIRECT, CONJUGATE_GRADIENT.name][: 1 + quadratic]


def baseline(name: str, task: Task, case: Case, deadline: Deadline) -> Untimed:
    """Run a baseline on full batches, to the optimizers' tolerance."""
    assert isinstance(task.problem, LinearProblem)
    problem = task.problem.full_batch()
    if name == DIRECT:
        return _fastest(_direct(problem, task.tolerance, deadline), problem, case, deadline)
    whole = dataclasses.replace(task, problem=problem, batch_size=None, score="steps")
    return _conjugate_gradient(whole, problem, case, deadline)


def _direct(problem: LinearProblem, tolerance: float, deadline: Deadline) -> Untimed:
    regression, rows, first = problem.regression, problem.rows_to_solve, None
    for name, program, arguments in direct_solvers(regression, rows, problem.arithmetic):
        deadline.check()
        first, job = first or program, program.bind(*arguments)
        with Stopwatch() as watch:
            weights = np.asarray(job()[0])
        gap = float(regression.gaps(weights[None])[0])
        solved = gap <= tolerance
        compiled = program if regression.loss.quadratic else first
        result = Result(
            optimizer=DIRECT,
            kind="direct",
            status="converged" if solved else "out_of_steps",
            gap=finite(gap),
            distance=finite(regression.distance(weights)),
            code=name,
            compile_seconds=compiled.trace_seconds + compiled.compile_seconds,
            compile_cached=compiled.cached,
            message="" if solved else f"{name} misses the tolerance in {problem.arithmetic.name}.",
        )
        if solved:
            return Untimed(result, job, warm_up_seconds=watch.seconds)
    return Untimed(result)


def _fastest(compiled: Untimed, problem: LinearProblem, case: Case, deadline: Deadline) -> Untimed:
    """On a CPU, race the compiled solve against `jaxreg.solve`, which gave the optimum itself."""
    regression, dataset = problem.regression, problem.regression.dataset
    if (
        not (dataset and regression.loss.quadratic and on_cpu(problem.mesh))
        or problem.mesh.size > 1
    ):
        return compiled
    solve = partial(
        solve_quickly,
        dataset.x,
        dataset.y,
        intercept=case.intercept,
        ridge=case.ridge,
        row_weights=dataset.row_weights,
    )
    result = Result(optimizer=DIRECT, kind="direct", status="converged", code="jaxreg.solve")
    own = Untimed(result, solve)
    if not (compiled.job and compiled.warm_up_seconds):
        return own
    with Stopwatch() as watch:
        solve()
    own = dataclasses.replace(own, warm_up_seconds=watch.seconds)
    # Both have now run once. Only a near thing is worth a race.
    first = {compiled: compiled.warm_up_seconds, own: watch.seconds}
    if max(first.values()) < max(1.5 * min(first.values()), 10 * _RACE_SECONDS):
        jobs = {each: each.job for each in first if each.job}
        timings = measure(jobs, warm_ups=first, cap_seconds=_RACE_SECONDS, deadline=deadline)
        first = {each: timing.median for each, timing in timings.items()}
    return min(first, key=first.__getitem__)


def _conjugate_gradient(
    task: Task, problem: LinearProblem, case: Case, deadline: Deadline
) -> Untimed:
    tunable, regression = Tunable(CONJUGATE_GRADIENT, "constant", task.steps), problem.regression
    values = {"probe_length": regression.weight_size * len(regression.start) ** 0.5}
    run = Run(task, tunable, values)
    # Its gap never rises, so it stops at the tolerance, as it does wherever it is used.
    traces = run.trace(deadline=deadline, until_hit=True)
    outcome = judge(traces, task)
    if outcome.first_hit is not None:
        outcome = outcome._replace(status="converged")
    result = Recorder(task, tunable, case).runs(values, [(traces, outcome)])
    return ready_to_time(replace(result, kind="conjugate_gradient", settings={}, code=""), run)
