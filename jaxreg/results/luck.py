"""How far another run of the search could move a result, judged by its independent searches."""

import math
import statistics
from collections.abc import Callable

from jaxreg.results.model import Case, Result
from jaxreg.results.scores import floored

# Searches that agree may all have missed a better basin, so a lead must always exceed this factor.
# A loss has no natural unit, and no factor suits every one.
_LEAST_LEAD = {"steps": 1.1, "gap": 1.25, "loss": 1.0, "held_out": 1.0}
# The spread taken for a lone search, and the least for a chaotic result. That of a loss asks for
# the same lead as a gap does, about 1.5: a positive loss moves by a smaller factor than its gap.
_ASSUMED_SPREAD = {"steps": 1.5, "gap": 2.0, "loss": 4.0, "held_out": 4.0}
# A winner is the best of its searches, so another run falls behind it by more than it gains on it.
# These are the shares of its spread that the one ahead may lose, and the one behind may gain.
_MAY_LOSE = 1.0
_MAY_GAIN = 0.25
# Under the other scores the searches are of short runs, and the rounds on the whole budget that
# follow them remove most of their spread.
_LEFT_OF_SHORT_SEARCHES = 0.3

Scale = Callable[[float], float]


def allowance(ahead: Result, behind: Result, case: Case, scale: Scale) -> float:
    """Return the lead, on `scale`, that the luck of two optimizers' searches could explain."""
    if not (_was_tuned(ahead) or _was_tuned(behind)):
        return 0.0
    spreads = _MAY_LOSE * _spread(ahead, case, scale), _MAY_GAIN * _spread(behind, case, scale)
    left = 1.0 if case.score == "steps" else _LEFT_OF_SHORT_SEARCHES
    return math.log(_LEAST_LEAD[case.score]) + left * math.hypot(*spreads)


def least_lead(case: Case) -> float:
    """Return the factor that any lead between two tuned results must exceed."""
    return _LEAST_LEAD[case.score]


def search_spread(result: Result, case: Case) -> float | None:
    """Return the worst successful search over the best; for losses, their difference."""
    scores = [floored(score, case) for score in result.search_scores if score is not None]
    if len(scores) < 2:
        return None
    ratio = case.score in ("steps", "gap")
    return max(scores) / min(scores) if ratio else max(scores) - min(scores)


def _was_tuned(result: Result) -> bool:
    """Say whether it tells of a search; a baseline, a fixed optimizer and format 1 do not."""
    return result.trials > 1 and bool(result.searched or result.search_scores)


def _spread(result: Result, case: Case, scale: Scale) -> float:
    """Return how far the median search lies behind the best; one stray search changes little."""
    assumed = math.log(_ASSUMED_SPREAD[case.score])
    scores = [scale(score) for score in result.search_scores if score is not None]
    if not _was_tuned(result):
        return 0.0
    if not scores or len(result.search_scores) == 1:
        return assumed
    failed = max(scores) + assumed
    if case.score == "steps" and result.steps and result.evaluations:  # it spent the whole budget
        failed = max(failed, scale(case.steps * result.evaluations / result.steps))
    scores += [failed] * result.search_scores.count(None)
    return max(statistics.median(scores) - min(scores), assumed * result.chaotic)
