"""Draw how much one case's results owe to tuning: by learning rate, and by number of trials."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxreg.report.canvas import log_axis, logs, panels, span
from jaxreg.report.convergence import TOLERANCE, failures, gap_limits
from jaxreg.report.pens import Pen, Pens
from jaxreg.results import Comparison, Result, Trial

Line = tuple[Pen, Sequence[float | None], Sequence[float | None]]


def draw_tuning(comparison: Comparison, everyone: Sequence[str]) -> Figure:
    """Return the cost and the final gap against the learning rate, and the cost against trials."""
    figure, (cost, gap, budget) = panels(
        ["Cost by learning rate", "Final gap by learning rate", "Best cost by tuning budget"]
    )
    pens = Pens([result.optimizer for result in comparison.ranking], everyone)
    limits = gap_limits(comparison, np.inf)
    by_rate: list[Line] = []
    by_trials: list[Line] = []
    for result in reversed(comparison.ranking):
        pen = pens.marked(result.optimizer, failed=not result.converged)
        sweep = _sweep(result)
        rates = [trial.learning_rate for trial in sweep]
        if rates:
            best = result.settings["learning_rate"]
            factors = [rate and rate / best for rate in rates]
            by_rate.append((pen, factors, [trial.evaluations for trial in sweep]))
        gaps = np.nan_to_num(logs(trial.gap for trial in sweep), nan=limits[1])
        gap.plot(logs(rates), np.clip(gaps, limits[0] + 0.2, limits[1] - 0.2), **pen)
        marks = [mark for mark in result.progress if mark.trials > 0]
        steps = pen | {"drawstyle": "steps-post", "markevery": [0, -1] if marks else None}
        by_trials.append((steps, [m.trials for m in marks], [m.evaluations for m in marks]))
    draw_costs(cost, by_rate, "learning rate over the best one")
    draw_costs(budget, by_trials, "trials (the first is the defaults)")
    log_axis(gap.xaxis, "learning rate", span(gap.dataLim.intervalx))
    log_axis(gap.yaxis, "gap", limits)
    gap.axhline(logs([comparison.case.tolerance])[0], **TOLERANCE)
    pens.legend(figure, failures(comparison), [("tolerance", TOLERANCE)])
    return figure


def draw_costs(
    panel: Axes, lines: Sequence[Line], x_label: str, y_label: str = "gradient evaluations"
) -> tuple[float, float]:
    """Draw costs on logarithmic axes, with failures (None) in a band above every success.

    Returns the logarithms between which successes lie.
    """
    heights = [np.maximum(logs(costs), 0) for _, _, costs in lines]
    low, high = span(value for line in heights for value in line)
    failed_at = high + 0.1 * (high - low)
    for (pen, xs, _), ys in zip(lines, heights, strict=True):
        panel.plot(logs(xs), np.nan_to_num(ys, nan=failed_at), **pen)
    panel.axhspan(high + 0.05 * (high - low), 2 * high - low, color="#fbeceb", linewidth=0)
    log_axis(panel.xaxis, x_label, span(value for _, xs, _ in lines for value in logs(xs)))
    log_axis(panel.yaxis, y_label, (low, high), failed_at=failed_at)
    return low, high


def _sweep(result: Result) -> list[Trial]:
    best = result.settings.get("learning_rate")
    if not isinstance(best, int | float) or best <= 0:
        return []
    rated = [trial for trial in result.sensitivity if (trial.learning_rate or 0) > 0]
    return sorted(rated, key=lambda trial: trial.learning_rate or 0)
