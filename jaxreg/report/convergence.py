"""Draw one case's gap against steps, gradient evaluations and seconds."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxreg.report.canvas import FAINT, INK, log_axis, logs, panels, span
from jaxreg.report.pens import Pen, Pens
from jaxreg.results import Comparison, Result

_CONJUGATE: Pen = {"color": INK, "linewidth": 1.1, "zorder": 4}
_DIRECT: Pen = {"color": INK, "linewidth": 1.1, "linestyle": (0, (5, 1.5, 1, 1.5)), "zorder": 4}
TOLERANCE: Pen = {"color": FAINT, "linewidth": 1.0, "linestyle": ":"}
_DECADES_BELOW, _DECADES_ABOVE = 3, 3  # shown beyond the tolerance, and beyond the start

Positions = Callable[[Result], Sequence[float]]


def curve_seconds(result: Result) -> list[float]:
    """Return the time at each point of the curve, sharing it out by gradient evaluations.

    A converged curve is scaled to reach the tolerance at the very time that ranks it.
    """
    curve = result.curve
    if not (curve and curve.evaluations and curve.evaluations[-1]):
        return []
    if result.converged and result.seconds and result.evaluations:
        price = result.seconds / result.evaluations
    elif result.step_seconds:
        price = result.step_seconds * curve.steps[-1] / curve.evaluations[-1]
    else:
        return []
    return [price * spent for spent in curve.evaluations]


def failures(comparison: Comparison) -> dict[str, str]:
    """Return a legend's word for each optimizer that did not converge."""
    words = {"diverged": "diverged", "error": "error"}
    return {
        r.optimizer: words.get(r.status, "failed") for r in comparison.ranking if not r.converged
    }


def gap_limits(comparison: Comparison, highest: float) -> tuple[float, float]:
    """Return the logarithms between which gaps are worth seeing."""
    floor = min(0.0, math.log10(comparison.case.tolerance or 1e-30))
    below = _DECADES_BELOW if floor < -4 else 1
    return floor - below, min(max(highest, 0.0), _DECADES_ABOVE) + 0.4


def draw_convergence(comparison: Comparison, everyone: Sequence[str]) -> Figure:
    """Return the figure; it has no panel of seconds if nothing was timed."""
    drawn = [result for result in comparison.rows if result.curve and result.kind != "direct"]
    measures: dict[str, tuple[Positions, str]] = {
        "steps": (lambda r: r.curve.steps if r.curve else [], "steps"),
        "gradient evaluations": (lambda r: r.curve.evaluations if r.curve else [], "evaluations"),
    }
    if any(map(curve_seconds, drawn)):
        measures["seconds"] = curve_seconds, "seconds"
    figure, axes = panels([comparison.case.name, *[""] * (len(measures) - 1)])
    pens = Pens([result.optimizer for result in comparison.ranking], everyone)
    gaps = [gap for r in drawn if r.curve and r.status != "diverged" for gap in r.curve.gap if gap]
    limits = gap_limits(comparison, math.log10(max(gaps, default=1)))
    tolerance = logs([comparison.case.tolerance])[0]
    extras = [("conjugate gradient", _CONJUGATE)] * any(r.kind != "optimizer" for r in drawn)

    for panel, (label, (positions, field)) in zip(axes, measures.items(), strict=True):
        ends: list[float] = []
        for result in reversed(drawn):
            ends += _draw_curve(panel, result, positions(result), pens, limits)
            if (arrival := getattr(result, field)) and pens.coloured(result.optimizer):
                pen: Pen = pens.marked(result.optimizer) | {"markersize": 5, "zorder": 5}
                panel.plot([math.log10(arrival)], [tolerance], **pen)
        direct = comparison.direct
        if field == "seconds" and direct and direct.converged and direct.seconds:
            ends.append(math.log10(direct.seconds))
            panel.axvline(ends[-1], **_DIRECT)
            extras.append(("direct solve", _DIRECT))
        panel.axhline(tolerance, **TOLERANCE)
        log_axis(panel.xaxis, label, span(ends))
        log_axis(panel.yaxis, "gap" if panel is axes[0] else "", limits)
    pens.legend(figure, failures(comparison), [*extras, ("tolerance", TOLERANCE)])
    return figure


def _draw_curve(
    panel: Axes, result: Result, positions: Sequence[float], pens: Pens, limits: tuple[float, float]
) -> list[float]:
    """Draw a curve and its band, and return where it begins and where it last is in view."""
    curve = result.curve
    moved = np.asarray(positions) > 0  # the start has no place on a logarithmic axis
    if curve is None or not moved.any():
        return []
    x = logs(positions)[moved]

    def heights(gaps: list[float | None]) -> np.ndarray:
        # A gap that is no longer finite leaves through the top, and never just stops.
        outside = limits[0] - 1, limits[1] + 1
        return np.clip(np.nan_to_num(logs(gaps)[moved], nan=outside[1]), *outside)

    pen = _CONJUGATE
    if result.kind == "optimizer":
        pen = pens.line(result.optimizer, failed=not result.converged)
    y = heights(curve.gap)
    panel.plot(x, y, **pen)
    if curve.low and curve.high and pens.coloured(result.optimizer):
        band = heights(curve.low), heights(curve.high)
        panel.fill_between(x, *band, color=pen["color"], alpha=0.15, linewidth=0, gid=pen["gid"])
    in_view = np.flatnonzero(y > limits[0])
    return [x[0], x[min(int(in_view.max(initial=0)) + 1, len(x) - 1)]]
