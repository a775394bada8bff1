"""How sure a measurement is: intervals for medians, and whether two results can be told apart."""

import math
import statistics
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from jaxreg.results.model import Case, Result

CONFIDENCE = 0.95
# Repeats in one process share a memory layout and a moment, so they agree better than two runs
# would. A time is never trusted beyond this factor, nor one sample beyond the second.
_LEAST_NOISE = 0.025
_ONE_SAMPLE_NOISE = 0.3
# Two processes on one machine disagree by more than the repeats within either.
BETWEEN_RUNS = 1.5
# Times differ at 99%, not 95%, since the pair is picked from many for lying far apart.
_DEVIATIONS = 2.576
_TICK = 1e-9  # seconds; no clock resolves less
# In a paired comparison, a seed that fails costs this many whole budgets.
_FAILURE_BUDGETS = 2
# Chance wins five seeds of five once in 32 tries; with fewer, a clean sweep says too little.
_SEEDS_FOR_SIGN_TEST = 5


class Interval(NamedTuple):
    """Bounds on a median, and the probability that they hold it."""

    low: float
    high: float
    confidence: float


def median_interval(values: Sequence[float]) -> Interval:
    """Return the narrowest order-statistic interval of 95%, or the range if there are too few.

    It assumes nothing about the distribution, and failures can enter as infinity.

    >>> median_interval([3, 1, 2, 5, 4])
    Interval(low=1, high=5, confidence=0.9375)
    """
    ordered, n = sorted(values), len(values)
    skip, outside = 0, 2
    while (wider := outside + 2 * math.comb(n, skip + 1)) / 2**n <= 1 - CONFIDENCE:
        skip, outside = skip + 1, wider
    return Interval(ordered[skip], ordered[-1 - skip], 1 - outside / 2**n)


def time_bounds(result: Result) -> tuple[float, float]:
    """Return the seconds between which a timed result's true time plausibly lies."""
    assert result.seconds is not None
    samples = result.samples or [result.seconds]
    low, high, _ = median_interval(samples)
    margin = time_margin(result)
    return min(low, result.seconds / margin), max(high, result.seconds * margin)


def time_margin(result: Result) -> float:
    """Return the factor within which a time is unsure, however well its samples agree."""
    return 1 + max(_LEAST_NOISE, _ONE_SAMPLE_NOISE / max(len(result.samples), 1))


def least_ratio(a: Result, b: Result) -> float:
    """Return a lower bound on how many times longer `b` takes than `a`.

    This is the end of the Mann-Whitney interval, which a few disturbed samples barely move.
    """
    assert a.seconds is not None
    assert b.seconds is not None
    pairs = list(product(a.samples or [a.seconds], b.samples or [b.seconds]))
    ratios = sorted(y / max(x, _TICK) for x, y in pairs)
    deviation = math.sqrt(len(pairs) * (len(a.samples) + len(b.samples) + 1) / 12)
    skip = max(0, math.floor(len(pairs) / 2 - _DEVIATIONS * deviation) - 1)
    return min(ratios[skip], b.seconds / max(a.seconds, _TICK) / time_margin(a) / time_margin(b))


def steps_interval(result: Result) -> Interval | None:
    """Return an interval for the median steps over seeds, infinite where seeds failed."""
    if len(result.seed_steps) < 2:
        return None
    return median_interval([math.inf if steps is None else steps for steps in result.seed_steps])


def success_rate(result: Result) -> float | None:
    """Return the share of scoring seeds that converged."""
    seeds = result.seed_steps
    return sum(steps is not None for steps in seeds) / len(seeds) if seeds else None


def beats(a: Result, b: Result, case: Case, *, timed: bool, margin: float = 1.0) -> bool:
    """Say whether `a` costs less than `b` divided by `margin`, beyond the noise in both.

    The cost is seconds if `timed`, or else gradient evaluations. Timing noise always counts
    against `a`. With seeds, the costs are also compared seed by seed. A failure beats nothing,
    and loses to a success unless the seeds leave doubt.
    """
    if not a.converged or a.steps == b.steps == 0:
        return False
    if timed and b.converged:
        cost_a, cost_b = 1.0 if a.timed_at == b.timed_at else BETWEEN_RUNS, least_ratio(a, b)
    else:
        cost_a, cost_b = a.evaluations or 0, b.evaluations or 0
    if b.converged and margin * cost_a >= cost_b:
        return False
    seeds = [len(r.seed_evaluations) for r in (a, b) if len(r.seed_evaluations) > 1]
    if not seeds or not cost_a or b.status == "error":
        return True
    costs_a, budget_a = _seed_costs(a, margin * cost_a, case, min(seeds))
    costs_b, budget_b = _seed_costs(b, cost_b or 1, case, min(seeds))
    failure = _FAILURE_BUDGETS * max(budget_a, budget_b)
    pairs = zip(costs_a, costs_b, strict=True)
    return _surely_positive([math.log((y or failure) / (x or failure)) for x, y in pairs])


def sign_test(wins: int, losses: int) -> float:
    """Return the chance that a fair coin splits at least this unevenly."""
    n = wins + losses
    return min(1.0, 2 * sum(math.comb(n, k) for k in range(min(wins, losses) + 1)) / 2**n)


def _seed_costs(
    result: Result, median_cost: float, case: Case, n: int
) -> tuple[list[float | None], float]:
    """Return each seed's cost (None for a failure) and the cost of the whole budget."""
    if len(result.seed_evaluations) < 2:  # a baseline sees no batches: every seed is the same
        return [median_cost if result.converged else None] * n, median_cost
    price = median_cost / (result.evaluations or 1)
    seeds = result.seed_evaluations[:n]
    costs = [None if spent is None else price * max(spent, 1) for spent in seeds]
    return costs, median_cost * case.steps / (result.steps or 1)


def _surely_positive(differences: list[float]) -> bool:
    """Apply a sign test, which one wild seed cannot upset, then a t test, which needs fewer."""
    n = len(differences)
    if n >= _SEEDS_FOR_SIGN_TEST and median_interval(differences).low > 0:
        return True
    from scipy.special import stdtrit

    error = statistics.stdev(differences) / math.sqrt(n)
    return bool(statistics.fmean(differences) > stdtrit(n - 1, (1 + CONFIDENCE) / 2) * error)
