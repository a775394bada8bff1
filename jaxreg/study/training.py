"""Train with one given optimizer, and keep the whole run."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from msgspec import structs

from jaxreg.data import require_memory
from jaxreg.engine import Run, Seed, Task
from jaxreg.errors import JaxregError, LimitError, OptionError, explain
from jaxreg.linalg.threads import blas_threads_for
from jaxreg.loading import loading_once
from jaxreg.problems.linear.posing import pose_unsolved
from jaxreg.problems.linear.problem import LinearProblem
from jaxreg.runtime.failures import device_failure
from jaxreg.solvers import Method, select
from jaxreg.study.function_spec import FunctionSpec
from jaxreg.study.histories import ModelTraining, Training
from jaxreg.study.linear_spec import LinearSpec
from jaxreg.study.spec import CaseSpec
from jaxreg.study.specs import make_spec
from jaxreg.timing import Deadline


@loading_once()
def train(
    data: Any,
    y: Any = None,
    *,
    optimizer: Any = "sgd",
    learning_rate: float | None = None,
    **options: Any,
) -> Training | ModelTraining:
    """Take `steps` steps of one optimizer, with no tuning.

    Args:
        data: As for `compare`.
        y: The target, unless it is a column of `data`.
        optimizer: A name such as "adam(b1=0.8)", an Optax transformation, or a function of
            `learning_rate`. Settings that are not given keep their defaults.
        learning_rate: Needed unless the optimizer has its rate already.
        **options: Those of `compare`, except that `scale` is off unless you turn it on.
    """
    for key in options.keys() & {"trials", "tol", "seeds", "stream", "shard", "score", "rank_by"}:
        raise OptionError(f"train makes one run on one device, so it has no {key!r}.")
    spec = make_spec(data, y, {"schedule": "constant"} | options)
    method = _one_method(optimizer, learning_rate)
    try:
        if isinstance(spec, FunctionSpec):
            return _train_model(spec, method)
        assert isinstance(spec, LinearSpec)
        unscaled = structs.replace(spec.options, scale=bool(options.get("scale")))
        spec = replace(spec, options=unscaled, keep_float32=unscaled.degree == 1)
        return _train_linear(spec, method)
    except (JaxregError, MemoryError):
        raise
    except Exception as error:
        failure = OptionError(f"{method.name} failed. {explain(error)}")
        raise device_failure(error) or failure from error


def _one_method(optimizer: Any, learning_rate: Any) -> Method:
    method, *others = select(optimizer)
    if others:
        raise OptionError("train takes one optimizer. Use compare for several.")
    if learning_rate is None:
        return method
    if method.rate is None or "learning_rate" in getattr(method.build, "keywords", ()):
        raise OptionError("This optimizer has its rate already. Leave out learning_rate.")
    if not isinstance(learning_rate, Real):
        raise OptionError("learning_rate is a number. For a schedule, pass a transformation.")
    return replace(method, fixed={**method.fixed, method.rate: float(learning_rate)})


def _run(spec: CaseSpec, problem: Any, method: Method, records: int = 0) -> Run:
    options, tunable = spec.options, spec.tunable(method)
    if method.rate in tunable.axes and tunable.needs_rate:
        raise OptionError(f"{method.name} has no default rate. Give learning_rate.")
    task = Task(problem, options.steps, 0.0, options.batch_size, options.seed, score="gap")
    return Run(task, tunable, tunable.defaults() | tunable.pinned, records=records)


def _train_model(spec: FunctionSpec, method: Method) -> ModelTraining:
    run = _run(spec, spec.problem, method)
    return ModelTraining(
        spec.problem, run.trace(deadline=Deadline()), run.task.start(Seed()).gap_unit
    )


def _train_linear(spec: LinearSpec, method: Method) -> Training:
    if spec.streamed:
        raise LimitError("train needs the rows in memory, and this file is too large. Use fewer.")
    dataset, options = spec.source.dataset, spec.options
    with blas_threads_for(dataset.x.shape[1]):  # idle, they would spin on the loop's cores
        posed: Any = pose_unsolved(dataset, spec.formulation)
    require_memory(24 * options.steps * posed.start.size, "The history of the weights")
    problem = LinearProblem(posed, spec.arithmetic, spec.mesh, options.batch_size)
    run = _run(spec, problem, method, records=options.steps)
    path = np.concatenate([stack for _, stack, _ in run.walk(1)], dtype=np.float64)
    return Training(posed, path, dataset, spec.formulation)
