"""Linear regression behind the interface that the engine knows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jax.sharding import Mesh

from jaxreg.errors import OptionError
from jaxreg.problems.interface import Gauge, Start, View
from jaxreg.problems.linear.layouts import lay_out, lay_out_for_batches, lay_out_for_solving
from jaxreg.problems.linear.reduced import reduce_problem
from jaxreg.problems.linear.regression import Regression
from jaxreg.problems.linear.rows import Rows, place_rows
from jaxreg.runtime.devices import Arithmetic, put, replicated
from jaxreg.solvers import Method, Units


@dataclass(eq=False)
class LinearProblem:
    """A solved regression. Its rows move to the devices when they are first needed."""

    regression: Regression  # only its rows and start are needed to train
    arithmetic: Arithmetic
    mesh: Mesh
    batch_size: int | None = None
    random_start = False
    knows_optimum = True
    _views: dict[str, View] = field(default_factory=dict)
    _whole: Rows | None = None  # with minibatches, the rows as full batches want them

    @cached_property
    def rows(self) -> Rows:
        if self.regression.dataset is None:
            raise OptionError("It needs the rows in memory, and this file was streamed past.")
        if not self.batch_size:
            return lay_out(self.regression, self.arithmetic, self.mesh)
        rows, self._whole = lay_out_for_batches(self.regression, self.arithmetic, self.mesh)
        return rows

    @property
    def rows_to_solve(self) -> Rows:
        return lay_out_for_solving(self.regression, self.arithmetic, self.rows, self.mesh)

    @property
    def real(self) -> tuple[Rows, Mesh]:
        return self.rows, self.rows.layout.mesh

    @property
    def n_rows(self) -> int:
        return self.regression.n_rows

    @cached_property
    def units(self) -> Units:
        return Units(1 / (self.regression.spectrum.largest or 1.0), self.regression.weight_size)

    @property
    def cheap_gaps(self) -> bool:
        return self.regression.loss.quadratic

    @property
    def reducible(self) -> bool:
        """Whether the reduced form gives the iterates that the rows give, up to rounding."""
        exact_rows = self.arithmetic.name != "bfloat16" and not self.arithmetic.coarse
        return self.regression.loss.quadratic and not self.batch_size and exact_rows

    def start(self, seed: tuple[int, ...]) -> Start:
        return self._start

    @cached_property
    def _start(self) -> Start:
        return Start(self.regression.start.astype(self.arithmetic.dtype), self.regression.gap_unit)

    def excess(self, stack: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.regression.excess(np.asarray(stack, np.float64))

    def held_out_losses(self, stack: np.ndarray) -> None:
        return None

    def distance(self, params: np.ndarray) -> float:
        return self.regression.distance(params)

    def full_batch(self) -> "LinearProblem":
        """Return the same rows without minibatches, as the baselines run."""
        rows = self.rows
        whole = replace(self, batch_size=None, _views={})
        whole.rows = self._whole or rows
        return whole

    def search_view(self, method: Method) -> View:
        kind = "diagonal" if method.rotation_invariant else "hessian"
        kind = kind if self.reducible and not method.per_example else "rows"
        if kind not in self._views:
            self._views[kind] = self._over_rows() if kind == "rows" else self._reduced(kind)
        return self._views[kind]

    def _reduced(self, kind: str) -> View:
        form, start = reduce_problem(self.regression, kind, self.arithmetic.dtype)
        placed, axes = put(form, replicated(self.mesh)), self.regression.spectrum.axes
        view = View(placed, None, self.mesh, True, *self._rounding, lane_bytes=0)
        if form.kind != "diagonal":
            return view

        def leave(stack: np.ndarray, origin: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                return origin + np.moveaxis(np.moveaxis(stack - start, 1, -1) @ axes, -1, 1)

        rounding = np.full(start.shape, np.sqrt(np.mean(view.rounding**2)))
        return replace(view, rounding=rounding, enter=lambda _: start, leave=leave)

    def _over_rows(self) -> View:
        (rows, mesh), regression = self.real, self.regression
        gauge: Gauge | None = None
        if regression.loss.quadratic:
            gauge = put(reduce_problem(regression, "root", np.dtype(float))[0], replicated(mesh))
        elif not self.arithmetic.wide:
            gauge = place_rows(regression, Arithmetic(), rows.layout)
        predictions = regression.start[0].size * (self.batch_size or self.n_rows)
        return View(rows, gauge, mesh, False, *self._rounding, lane_bytes=24 * predictions)

    @cached_property
    def _rounding(self) -> tuple[np.ndarray, float]:
        """Return a view's `rounding` and `moved_excess`."""
        regression, arithmetic = self.regression, self.arithmetic
        # In float32 the weights' own rounding, which a sweep has too, outweighs the gradient's.
        epsilon = np.finfo(arithmetic.accumulator).eps / (1 if arithmetic.wide else 16)
        sizes = epsilon * regression.target_size * np.linalg.norm(regression.root, axis=0)
        with np.errstate(all="ignore"):
            moved = np.sum(regression.spectrum.axes**2 @ sizes**2 / regression.spectrum.values)
        return (np.ones_like(regression.start).T * sizes).T, float(moved)
