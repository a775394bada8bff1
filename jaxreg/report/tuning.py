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
        best, rates, sweep = _sweep(result)
        by_rate.append((pen, [rate / best for rate in rates], [t.evaluations for t in sweep]))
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


def _sweep(result: Result) -> tuple[float, list[float], list[Trial]]:
    """Return the best rate, and the rates around it with their trials, in order.

    Not every method calls its rate `learning_rate`, so it is the setting that the trials vary.
    """
    for name, best in result.settings.items():
        trials = [t for t in result.sensitivity if _positive(t.settings.get(name))]
        if _positive(best) and len({trial.settings[name] for trial in trials}) > 1:
            trials.sort(key=lambda trial: trial.settings[name])
            return best, [trial.settings[name] for trial in trials], trials
    return 1.0, [], []


def _positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0
