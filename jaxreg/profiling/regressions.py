"""Profile synthetic regressions: tune against the direct solve, then pose each dtype."""

from collections.abc import Sequence

import jax

from jaxreg.engine import Task
from jaxreg.problems.linear.direct import direct_solvers
from jaxreg.problems.linear.problem import LinearProblem
from jaxreg.problems.linear.rows import place_rows
from jaxreg.problems.linear.tolerance import choose_tolerance
from jaxreg.profiling.probes import Job
from jaxreg.profiling.workload import Optimizer, Workload
from jaxreg.results import Comparison, Result
from jaxreg.results.roofline import Size, Sized, TunedRun
from jaxreg.runtime.devices import Arithmetic
from jaxreg.solvers import Method
from jaxreg.study.baselines import DIRECT
from jaxreg.study.case import CaseRunner
from jaxreg.study.linear_spec import LinearSpec
from jaxreg.study.options import Options
from jaxreg.study.runner import CasePlan
from jaxreg.timing import Deadline


def tune_regression(
    size: Size, options: Options, methods: Sequence[Method]
) -> tuple[Task, list[Optimizer], list[TunedRun]]:
    """Tune and time as `compare` does. Returns the task, the optimizers that ran, and all runs."""
    spec = LinearSpec(f"synthetic:rows={size.rows},features={size.features}", options=options)
    plan, (task, case) = CasePlan(spec, methods), spec.prepare()
    results: dict[str, Result] = {}

    def save(result: Result, timed: bool) -> None:
        results[result.optimizer] = result

    runner = CaseRunner(task, case, Deadline(), save, lambda *_: None, survey=False)
    runner.run(plan.tunables, [DIRECT], {})
    comparison = Comparison(case, plan.environment, list(results.values()), 0.0)
    pairs = [(tunable, results[tunable.method.name]) for tunable in plan.tunables]
    optimizers = [
        # Past the tolerance, a line search would only flounder.
        Optimizer(tunable, tunable.values(result.settings), result.steps or task.steps)
        for tunable, result in pairs
        if result.status != "error"
    ]
    return task, optimizers, [_record(size, comparison, result) for _, result in pairs]


def regression_workload(tuned: Task, dtype: str) -> Workload:
    """Return the regression of a tuned task in this dtype."""
    arithmetic = Arithmetic(dtype, only_vectors=dtype == "tf32")  # these problems have one target
    task = tuned if dtype == tuned.arithmetic.name else _in_dtype(tuned, arithmetic)
    problem = task.problem
    assert isinstance(problem, LinearProblem)
    regression, arithmetic, layout = problem.regression, task.arithmetic, problem.rows.layout
    rows, features = regression.n_rows, len(regression.start)

    def transfer() -> None:
        # So that the device never holds them twice. Whatever needs them next lays them out anew.
        vars(problem).pop("rows", None)
        jax.block_until_ready(place_rows(regression, arithmetic, layout))

    def direct_solve() -> Job:
        _, program, arguments = next(direct_solvers(regression, problem.rows_to_solve, arithmetic))
        return program.bind(*arguments)

    return Workload(
        task,
        Sized(rows=rows, features=features, dtype=dtype),
        str(layout),
        working_set_bytes=rows * (features + 1) * arithmetic.dtype.itemsize,
        flops_per_gradient=4 * rows * features,
        transfer=transfer,
        direct_solve=direct_solve,
    )


def _in_dtype(task: Task, arithmetic: Arithmetic) -> Task:
    assert isinstance(task.problem, LinearProblem)
    regression = task.problem.regression
    tolerance, _ = choose_tolerance(
        regression, asked=None, epsilon=arithmetic.epsilon, steps=task.steps, batch_size=None
    )
    return Task(LinearProblem(regression, arithmetic, task.mesh), task.steps, tolerance)


def _record(size: Size, comparison: Comparison, result: Result) -> TunedRun:
    direct = comparison[DIRECT]
    disturbed = result.converged and (result.disturbed or direct.disturbed)
    comparable = result.converged and direct.converged and not disturbed
    return TunedRun(
        rows=size.rows,
        features=size.features,
        dtype=comparison.environment.dtype,
        optimizer=result.optimizer,
        status=result.status,
        tolerance=comparison.case.tolerance,
        steps=result.steps,
        seconds=result.seconds,
        direct_seconds=direct.seconds,
        ahead=comparable and comparison.faster(result, direct),
        code=result.code,
        message=result.message,
        disturbed=disturbed,
    )
