"""Draw a whole study as shares of its cases: performance profiles, and the gain from tuning."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxreg.report.canvas import label_axis, log_axis, panels
from jaxreg.report.pens import Pens
from jaxreg.results import Comparison, Study


def cost_ratios(comparisons: Sequence[Comparison], name: str, measure: str) -> list[float]:
    """Return, for each case, this optimizer's cost over the least; infinite if it has none."""
    ratios = []
    for comparison in comparisons:
        costs = {r.optimizer: getattr(r, measure) for r in comparison.ranking if r.converged}
        if costs.get(name) is None:
            ratios.append(math.inf)
        else:  # a start within the tolerance ranks nobody
            best = min(cost for cost in costs.values() if cost is not None)
            ratios.append(costs[name] / best if best and comparison[name].steps else 1.0)
    return ratios


def draw_profiles(study: Study, everyone: Sequence[str]) -> Figure:
    """Return Dolan and Moré's profiles by time and by evaluations, and cases solved by trials."""
    # A case that nobody solved counts against all; one that was never timed is left out of time.
    timed = [c for c in study.comparisons if c.timed or not c.winners]
    profiles = [("gradient evaluations", "evaluations", study.comparisons)]
    if any(comparison.winners for comparison in timed):
        profiles.insert(0, ("time", "seconds", timed))
    titles = [f"By {label}, {len(cases)} cases" for label, _, cases in profiles]
    figure, axes = panels([*titles, "By tuning budget"])
    names = [standing.optimizer for standing in study.standings]
    pens = Pens(names, everyone)
    for panel, (_, measure, cases) in zip(axes, profiles, strict=False):
        ratios = {name: cost_ratios(cases, name, measure) for name in names}
        _draw_shares(panel, ratios, pens, "within this factor of the best")
    needed = {name: [_trials_needed(c, name) for c in study.comparisons] for name in names}
    most = max(comparison.case.trials for comparison in study.comparisons)
    _draw_shares(axes[-1], needed, pens, "trials (the first is the defaults)", most)
    axes[0].set_ylabel("cases solved")
    pens.legend(figure, {s.optimizer: "failed" for s in study.standings if not s.solved})
    return figure


def _trials_needed(comparison: Comparison, name: str) -> float:
    if not comparison[name].converged:
        return math.inf
    result = comparison[name]
    solved = (mark.trials for mark in result.progress if mark.evaluations is not None)
    return max(1, min(solved, default=result.trials))


def _draw_shares(
    panel: Axes, thresholds: dict[str, list[float]], pens: Pens, label: str, most: float = 1
) -> None:
    """Draw, against x, the share of each optimizer's thresholds that are at most x."""
    finite = {n: sorted(map(math.log10, filter(math.isfinite, t))) for n, t in thresholds.items()}
    right = 1.05 * max(0.7, math.log10(max(most, 1)), *(x for xs in finite.values() for x in xs))
    for name, xs in reversed(finite.items()):
        shares = [solved / len(thresholds[name]) for solved in (*range(len(xs) + 1), len(xs))]
        pen = pens.marked(name, failed=not xs)
        panel.plot([0, *xs, right], shares, drawstyle="steps-post", markevery=[-1], **pen)
    log_axis(panel.xaxis, label, (-0.02 * right, 1.03 * right))
    quarters = [0, 0.25, 0.5, 0.75, 1]
    label_axis(panel.yaxis, "", (-0.03, 1.03), quarters, [f"{q:.0%}" for q in quarters])
