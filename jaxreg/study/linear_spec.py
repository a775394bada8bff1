"""A case whose problem is a regression: on a file, on arrays, or built in."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxreg import data as reader
from jaxreg.data import DataOptions, Dataset
from jaxreg.datasets.builtin import parse_builtin
from jaxreg.datasets.marks import suspect_marks
from jaxreg.datasets.powers import with_powers
from jaxreg.datasets.solving import centred, solve_blocks
from jaxreg.datasets.source import Source, file_of, load_source, should_stream
from jaxreg.engine import Task
from jaxreg.errors import DataError, OptionError
from jaxreg.linalg import reduce_rows
from jaxreg.problems.linear.posing import Formulation, pose, pose_reduction
from jaxreg.problems.linear.problem import LinearProblem
from jaxreg.problems.linear.regression import Regression
from jaxreg.problems.linear.share import Share
from jaxreg.problems.linear.tolerance import choose_tolerance, gap_floor
from jaxreg.results import Case
from jaxreg.runtime.devices import Arithmetic
from jaxreg.study.baselines import baseline_names
from jaxreg.study.spec import CaseSpec

_LARGEST_NARROW = 1e18


@dataclass(eq=False)
class LinearSpec(CaseSpec):
    """Data with the options of its reader. Only training may `keep_float32` features as such."""

    data: Any
    data_options: DataOptions = field(default_factory=DataOptions)
    y: Any = None
    row_weights: Any = None
    keep_float32: bool = False

    @property
    def name(self) -> str:
        return self.labels.name or self.source.name

    @property
    def arithmetic(self) -> Arithmetic:
        name = self.options.dtype
        return Arithmetic(name, only_vectors=name == "tf32" and self.params_like[0].size == 1)

    @property
    def baselines(self) -> list[str]:
        return baseline_names(quadratic=self.options.loss == "squared", streamed=self.streamed)

    @cached_property
    def streamed(self) -> bool:
        """Whether no process keeps any rows."""
        alone = self.options.stream or not self.mesh.is_multi_process
        return alone and should_stream(self.data, self.data_options, self.options.stream)

    @cached_property
    def _in_blocks(self) -> bool:
        """Whether the file is read a block at a time. Newton's method needs all rows at once."""
        shared = self.mesh.is_multi_process and self.options.loss == "squared"
        return self.streamed or (shared and file_of(self.data) is not None)

    @cached_property
    def source(self) -> Source:
        """The data; of a streamed file, its first block."""
        return replace(self._as_read, dataset=self._expanded(self._as_read.dataset))

    @cached_property
    def _as_read(self) -> Source:
        intercept = self.options.intercept
        if self._in_blocks:
            return Source(next(self._read()), Path(self.data).name, intercept is not False)
        return load_source(
            self.data,
            self.y,
            self.data_options,
            self.row_weights,
            intercept=intercept,
            keep_float32=self.keep_float32,
        )

    @cached_property
    def _centres(self) -> np.ndarray | None:
        """What `fit` subtracts before taking powers, so that both have one optimum."""
        ridge, degree = self.options.ridge, self.options.degree
        if degree == 1:
            return None
        intercept = self.formulation.intercept
        return solve_blocks(self._read, intercept, ridge, degree, streamed=self._in_blocks)[2]

    def release(self) -> None:
        for name in ("source", "_as_read", "_digest"):
            vars(self).pop(name, None)

    @property
    def formulation(self) -> Formulation:
        options, source = self.options, self._as_read
        return Formulation(
            loss=options.loss,
            ridge=options.ridge,
            intercept=source.intercept,
            scale=options.scale and not source.builtin,
            huber_delta=options.huber_delta,
            start=options.start,
            seed=options.seed,
        )

    @property
    def params_like(self) -> np.ndarray:
        dataset = self.source.dataset
        return np.empty((dataset.x.shape[1] + self.formulation.intercept, *dataset.y.shape[1:]))

    def fingerprint(self) -> str:
        return repr((self.digest(), self.formulation, self.streamed))

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        """Hash the numbers themselves, so that neither a name nor a date can hide a change."""
        if self._in_blocks:
            with Path(self.data).expanduser().open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() + repr(self.data_options)
        if self._as_read.builtin:  # another machine would round its numbers differently
            return repr(parse_builtin(self.data))
        dataset, digest = self._as_read.dataset, hashlib.sha256()
        for array in (dataset.x, dataset.y, dataset.row_weights):
            if array is not None:
                digest.update(repr(array.shape).encode())
                rows = max(1, (1 << 20) // max(array[0].size, 1))
                for first in range(0, len(array), rows):
                    digest.update(np.ascontiguousarray(array[first : first + rows]).data)
        return digest.hexdigest()

    def prepare(self) -> tuple[Task, Case]:
        options = self.options
        if self.streamed and (
            options.batch_size or options.dtype != "float64" or self.score != "steps"
        ):
            raise OptionError(
                "Minibatches, --score gap and dtypes below float64 need the rows in memory, and "
                "this file is streamed. Leave those options out, or use fewer rows."
            )
        regression, notes = self._pose()
        size = max(regression.spectrum.largest**0.5, regression.target_size)
        if not self.arithmetic.wide and size > _LARGEST_NARROW:
            raise DataError(
                f"Optimizers would meet values near {size:.0e}, whose squares {options.dtype} "
                "cannot hold. Rescale the data, or use float64."
            )
        tolerance, remarks = choose_tolerance(
            regression,
            asked=options.tol,
            epsilon=self.arithmetic.epsilon,
            steps=options.steps,
            batch_size=self.smallest_batch or options.batch_size,
        )
        problem = LinearProblem(regression, self.arithmetic, self.mesh, options.batch_size)
        task = self._task(problem, tolerance, gap_floor(regression, self.arithmetic.epsilon))
        formulation, unit = self.formulation, regression.scaling.y_unit
        return task, self._case(
            task,
            [*notes, *self._posing_notes(regression), *remarks],
            columns=len(regression.start),
            targets=regression.start[0].size,
            rank=regression.rank,
            condition=regression.condition,
            loss=options.loss,
            ridge=options.ridge,
            intercept=formulation.intercept,
            scaled=formulation.scale,
            start=options.start,
            optimal_loss=regression.optimal_loss * unit * unit,
            solver=regression.solver,
            search_form="reduced" if problem.reducible else "rows",
            layout="not in memory" if self.streamed else str(problem.rows.layout),
        )

    def _read(self) -> Iterator[Dataset]:
        if self._in_blocks:
            return reader.stream_dataset(
                self.data, self.data_options, intercept=self.options.intercept is not False
            )
        return iter([self._as_read.dataset])

    def _expanded(self, block: Dataset) -> Dataset:
        return with_powers(centred(block, self._centres), self.options.degree)

    def _pose(self) -> tuple[Regression, tuple[str, ...]]:
        if not self._in_blocks:
            marks = [] if self._as_read.builtin else suspect_marks(self._as_read.dataset)
            return pose(self.source.dataset, self.formulation), (*self.source.dataset.notes, *marks)
        share = Share(jax.process_index(), jax.process_count(), keep=not self.streamed)
        blocks = map(self._expanded, self._read())
        problem = pose_reduction(reduce_rows(map(share.take, blocks)), self.formulation)
        if not self.streamed:
            return problem.with_rows(share.rows()), share.notes
        untimed = "Streamed the file: optimizers are tuned, but timing needs the rows in memory."
        return problem, (*share.notes, untimed)

    def _posing_notes(self, problem: Regression) -> Iterator[str]:
        formulation = self.formulation
        if formulation.scale:
            verb = "Standardised" if formulation.intercept else "Rescaled"
            what = "the features" if problem.loss.labels else "the features and the target"
            yield f"{verb} {what}; the settings apply to that data. --no-scale leaves it as it is."
        if formulation.loss == "huber" and formulation.huber_delta is None:
            delta = problem.threshold * problem.scaling.y_unit
            yield f"Chose {delta:.6g} for Huber's threshold. --huber-delta sets another."
