"""Solve a dataset exactly, and restate it in the coordinates that optimizers work in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxreg.data import Dataset, require_memory
from jaxreg.errors import DataError, OptionError
from jaxreg.linalg import Reduction, Solution, solve_least_squares, solve_reduction
from jaxreg.problems.linear.losses import LOSSES
from jaxreg.problems.linear.newton import Newton
from jaxreg.problems.linear.regression import Regression, Unsolved
from jaxreg.problems.linear.scaling import Array, Moments, Scaling
from jaxreg.problems.linear.spectrum import Spectrum

_EPSILON = float(np.finfo(np.float64).eps)
_LARGEST = 1e70  # optimizers square gradients, which are products of two data values
_HUBER_DEVIATIONS = 1.345  # 95% as efficient as least squares under Gaussian noise
_DEVIATION_PER_MAD = 1.4826
_EXACT_FIT = 1e4 * _EPSILON  # residuals this far below the targets are rounding errors


@dataclass(frozen=True, kw_only=True)
class Formulation:
    """What to minimise over a dataset, and from where. `ridge` is in the data's own units."""

    loss: str = "squared"
    ridge: float = 0.0
    intercept: bool = True
    scale: bool = True
    huber_delta: float | None = None
    start: str = "zero"
    seed: int = 0

    @property
    def squared_ridge(self) -> float:
        """The penalty with which least squares has the Hessian that bounds the loss's own."""
        return self.ridge * 2 / LOSSES[self.loss].max_curvature


def pose(dataset: Dataset, formulation: Formulation) -> Regression:
    """Return the problem of minimising `formulation` over rows that are in memory."""
    n, d = dataset.x.shape
    copies = 1 + (dataset.x.dtype != np.float64)
    require_memory(
        8 * (copies * n + 6 * min(n, d)) * d, f"Comparing optimizers on {n:,} x {d:,} values"
    )
    rows = _rows_for(replace(dataset, x=np.asarray(dataset.x, np.float64)), formulation)
    solution = solve_least_squares(
        rows.x,
        rows.y,
        intercept=formulation.intercept,
        ridge=formulation.squared_ridge,
        row_weights=dataset.row_weights,
        x_low=rows.x_low,
    )
    x_moments = Moments.of_rows(rows.x, dataset.row_weights)
    y_moments = Moments.of_rows(rows.y.reshape(n, -1), dataset.row_weights)
    problem = _restate(solution, x_moments, y_moments, n, formulation).with_rows(rows)
    return problem if problem.loss.quadratic else _solve_by_newton(problem, formulation)


def pose_unsolved(dataset: Dataset, formulation: Formulation) -> Unsolved:
    """Return what an optimizer needs, solving only if the scaling or the threshold takes that."""
    if formulation.scale or (formulation.loss == "huber" and formulation.huber_delta is None):
        return pose(dataset, formulation)
    rows, (n, d) = _rows_for(dataset, formulation), dataset.x.shape
    scaling = Scaling(formulation.intercept, np.zeros(d), np.ones(d), np.zeros(rows.y[0].size), 1.0)
    penalty = _penalty(scaling, formulation)
    start = _start((len(penalty), *rows.y.shape[1:]), formulation)
    threshold = formulation.huber_delta or 0.0
    loss = LOSSES[formulation.loss]
    return Unsolved(rows, rows.y, n, scaling, loss, threshold, penalty, start, 0.0, 1.0)


def _rows_for(dataset: Dataset, formulation: Formulation) -> Dataset:
    loss, weights = LOSSES[formulation.loss], dataset.row_weights
    if not loss.quadratic and (dataset.y.ndim > 1 or weights is not None):
        raise OptionError(f"The {loss.name} loss takes one target and no row weights.")
    y = _labels(dataset) if loss.labels else dataset.y
    return replace(dataset, y=y, row_weights=None if weights is None else weights / weights.mean())


def _penalty(scaling: Scaling, formulation: Formulation) -> Array:
    slopes = (np.sqrt(formulation.ridge) * scaling.x_gain) ** 2
    return np.concatenate([np.zeros(int(scaling.intercept)), slopes])


def _start(shape: tuple[int, ...], formulation: Formulation) -> Array:
    if formulation.start == "zero":
        return np.zeros(shape)
    # A stream apart from the one that draws built-in problems, whose seed may be the same.
    return np.random.default_rng([formulation.seed, 1]).standard_normal(shape)


def pose_reduction(reduction: Reduction, formulation: Formulation) -> Regression:
    """Return the least-squares problem of rows that were streamed past."""
    if not LOSSES[formulation.loss].quadratic:
        raise OptionError(f"The {formulation.loss} loss needs the rows in memory. Use fewer rows.")
    solution = solve_reduction(reduction, intercept=formulation.intercept, ridge=formulation.ridge)
    split = 1 + reduction.n_features
    x_moments = Moments.of_triangle(reduction.triangle, slice(1, split))
    y_moments = Moments.of_triangle(reduction.triangle, slice(split, None))
    return _restate(solution, x_moments, y_moments, reduction.n_rows, formulation)


def _labels(dataset: Dataset) -> Array:
    classes = np.unique(dataset.y)
    if len(classes) != 2:
        raise DataError(
            f"The logistic loss needs a target with two values, but {dataset.target_names[0]!r} "
            f"has {len(classes):,}. Choose another with --target."
        )
    return (dataset.y == classes[1]).astype(np.float64)


def _restate(
    solution: Solution, x: Moments, y: Moments, n: int, formulation: Formulation
) -> Regression:
    loss, intercept, scale = LOSSES[formulation.loss], formulation.intercept, formulation.scale
    scaling = Scaling.choose(
        x,
        y,
        intercept=intercept,
        features=scale,
        target=scale and not loss.labels,
        ridge=formulation.squared_ridge,
    )
    if scale:
        # A column that varies by rounding alone is constant to the solver; do not magnify it.
        sizes: Any = np.hypot.reduce(scaling.scale_factor(solution.factor), axis=0, initial=0)
        kept = sizes[int(intercept) :] > np.sqrt(n) / 2
        scaling = replace(scaling, x_gain=scaling.x_gain * kept)
    root = scaling.scale_factor(solution.factor) * np.sqrt(loss.max_curvature / n)
    live = root.any(axis=0)
    if len(root) > live.sum():  # a penalty gave rank to columns that scaling has now zeroed
        triangle = np.linalg.qr(root[:, live], mode="r")
        root = np.zeros((len(triangle), len(live)))
        root[:, live] = triangle
    y_size = np.hypot(y.mean - scaling.y_shift, y.deviation) / scaling.y_unit
    _check_range(root, y_size, formulation)
    spectrum = Spectrum.of_root(root)

    slopes = solution.weights.reshape(len(x.mean), len(y.mean))
    optimum = scaling.scale_weights(slopes, np.zeros(len(y.mean)) + solution.intercept)
    optimum = optimum.reshape(len(optimum), *solution.weights.shape[1:])
    start = _start(optimum.shape, formulation)
    if len(root) < len(optimum):
        optimum = start + spectrum.project(optimum - start)

    def scaled(original_loss: float) -> float:
        return float((np.sqrt(original_loss) / scaling.y_unit) ** 2)

    rounding = np.square(_EPSILON * np.linalg.norm(root, axis=0)) @ np.square(optimum)
    problem = Regression(
        dataset=None,
        targets=None,
        n_rows=n,
        scaling=scaling,
        loss=loss,
        threshold=0.0,
        penalty=_penalty(scaling, formulation),
        start=start,
        optimum=optimum,
        optimal_loss=scaled(solution.loss),
        root=root,
        spectrum=spectrum,
        condition=spectrum.condition,
        rank=solution.rank,
        solver=solution.method,
        reference_error=max(scaled(solution.loss_error), float(np.sum(rounding))),
        gap_unit=1.0,
        target_size=float(np.sqrt(np.mean(y_size**2))),
        gradient_noise=scaled(solution.loss) * len(root),
    )
    if not loss.quadratic:
        return problem  # so far only the guess that Newton's method starts from
    level = (y.mean - scaling.y_shift) / scaling.y_unit
    return _with_gap_unit(problem, _flat_model(problem, x, level))


def _check_range(root: Array, y_size: Array, formulation: Formulation) -> None:
    sizes = np.array([np.abs(root).max(initial=0), y_size.max()])
    if np.all((sizes == 0) | ((sizes < _LARGEST) & (sizes > 1 / _LARGEST))):
        return
    advice = "Use a smaller --ridge." if formulation.scale else "Leave out --no-scale."
    raise DataError(
        f"Optimizers would meet values outside {1 / _LARGEST:.0e} to {_LARGEST:.0e}, "
        f"whose squared gradients float64 cannot hold. {advice}"
    )


def _flat_model(problem: Regression, x: Moments, level: Array) -> Array | None:
    """Return the weights that predict `level` everywhere, if the design can."""
    weights = np.zeros((len(problem.optimum), len(level)))
    # A user's own constant column serves as an intercept too.
    constants = np.flatnonzero((x.deviation <= 4 * _EPSILON * abs(x.mean)) & (x.mean != 0))
    if problem.scaling.intercept:
        weights[0] = level
    elif len(constants):
        weights[constants[0]] = level / (x.mean * problem.scaling.x_gain)[constants[0]]
    else:
        return None
    return weights.reshape(problem.optimum.shape)


def _with_gap_unit(problem: Regression, flat_model: Array | None) -> Regression:
    """Measure gaps against the start or the model without slopes, whichever is nearer."""
    models = [problem.start] if flat_model is None else [problem.start, flat_model]
    zero = 100 * max(problem.reference_error, (_EPSILON * problem.target_size) ** 2)
    units = [float(excess) for excess in problem.excess(np.stack(models)) if excess > zero]
    # From a start that is already optimal, the target's size is the only unit left.
    return replace(problem, gap_unit=min(units, default=problem.target_size**2 or 1.0))


def _solve_by_newton(problem: Regression, formulation: Formulation) -> Regression:
    assert problem.dataset is not None
    assert problem.targets is not None
    loss, y, n, spectrum = problem.loss, problem.targets, problem.n_rows, problem.spectrum
    to_weights = spectrum.axes.T / np.sqrt(spectrum.values)
    design = np.empty((n, len(to_weights)))
    problem.scaling.write_rows(problem.dataset.x, design)
    threshold = _threshold(design @ problem.optimum - y, problem, formulation)
    design = design @ to_weights
    penalty = to_weights.T @ (problem.penalty[:, None] * to_weights)
    guess = np.sqrt(spectrum.values) * (spectrum.axes @ problem.optimum) * (not loss.labels)
    minimum = Newton(design, y, penalty, loss, threshold).minimise(guess)

    slopes = loss.slope(np, design @ minimum.weights, y, threshold)
    slope_covariance = design.T @ (design * slopes[:, None] ** 2) / n
    local_root = np.linalg.cholesky(minimum.hessian).T * np.sqrt(spectrum.values)
    problem = replace(
        problem,
        threshold=threshold,
        optimum=problem.start + spectrum.project(to_weights @ minimum.weights - problem.start),
        optimal_loss=minimum.loss,
        condition=Spectrum.of_root(local_root).condition,
        solver=f"Newton's method, certified within {minimum.bound:.0e}",
        # This gap is a difference of two losses, so their rounding limits it too.
        reference_error=max(minimum.bound, 8 * _EPSILON * minimum.loss),
        gradient_noise=float(np.trace(np.linalg.solve(minimum.hessian, slope_covariance))) / 2,
    )
    flat_model = None
    if formulation.intercept:
        ones = Newton(np.ones((n, 1)), y, np.full((1, 1), 1e-11), loss, threshold)
        level = ones.minimise(np.median(y, keepdims=True) * (not loss.labels)).weights
        flat_model = np.r_[level, np.zeros(len(problem.optimum) - 1)]
    return _with_gap_unit(problem, flat_model)


def _threshold(residuals: Array, problem: Regression, formulation: Formulation) -> float:
    if formulation.huber_delta is not None:
        return formulation.huber_delta / problem.scaling.y_unit
    deviation = _DEVIATION_PER_MAD * float(np.median(np.abs(residuals - np.median(residuals))))
    rounding = _EXACT_FIT * problem.target_size
    if deviation > rounding:
        return _HUBER_DEVIATIONS * deviation
    if np.abs(residuals).max() > rounding:
        raise DataError(
            "Most residuals are equal, so they give Huber's threshold no scale. Set --huber-delta "
            "to the largest error that is not an outlier, in the target's units."
        )
    return problem.target_size or 1.0  # every threshold has the same optimum
