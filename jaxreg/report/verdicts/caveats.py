"""Say what limits a comparison's verdict: unequal footing, a busy machine, thin evidence."""

from collections.abc import Iterator, Sequence

from jaxreg.report.wording import listed, whole
from jaxreg.results import Comparison, Result
from jaxreg.results.noise import BETWEEN_RUNS, time_bounds
from jaxreg.text import counted, one_line

_FEW_TRIALS = 48  # below this, tuning often leaves twice the steps that more trials find
_SCATTERED = 3.0  # times its median, which a sample reaches only if other work disturbs it
_UNEQUAL = 1.05  # a ratio of gradient counts; a first step's extra evaluation stays below it


def caveats(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each thing that a reader must know before quoting the ranking."""
    yield from footing([comparison])
    if not comparison.winners:
        return
    yield from _score(comparison)
    yield from _clock(comparison)
    yield from _search(comparison)
    failed = sum(not result.succeeded for result in comparison.ranking)
    if failed and len(comparison.ranking) - failed > 1:
        verb = "converge" if comparison.case.score == "steps" else "finish"
        yield f"{failed} of {len(comparison.ranking)} optimizers did not {verb}."


def footing(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Name the user's optimizers that had fewer settings tuned than their rivals, and where."""
    unequal = [comparison for comparison in comparisons if comparison.less_tuned]
    if not unequal:
        return
    # The counts differ between scores, so they are quoted from one case.
    short = {result.optimizer: len(result.searched) for result in unequal[0].less_tuned}
    rival = max(unequal[0].ranking, key=lambda result: len(result.searched))
    most = "at most " * (len(set(short.values())) > 1) + counted(max(short.values()), "setting")
    where = f" on {one_line(unequal[0].case.name)}" if comparisons[1:] else ""
    if unequal[1:]:
        where += f", and the counts differ on {counted(len(unequal) - 1, 'other case')} too"
    advice = "declare the ranges of any others in `.space`"
    if all(_lacks_only_decay(c, result) for c in unequal for result in c.less_tuned):
        advice = "give your function a weight_decay=0.0, which the held-out score tunes"
    yield (
        f"{listed(list(short))} had {most} tuned and {one_line(rival.optimizer)} had "
        f"{len(rival.searched)}{where}: for an equal footing, {advice}."
    )


def _lacks_only_decay(comparison: Comparison, result: Result) -> bool:
    def others(each: Result) -> int:
        return sum(setting.name != "weight_decay" for setting in each.searched)

    as_many = others(result) >= max(map(others, comparison.ranking))
    return comparison.case.score == "held_out" and as_many


def few_trials(comparison: Comparison) -> bool:
    """Say whether optimizers were tuned, but too briefly for their order to be trusted."""
    ranking = comparison.ranking
    return len(ranking) > 1 and 1 < max(result.trials for result in ranking) < _FEW_TRIALS


def unequal_gradients(comparison: Comparison) -> tuple[str, ...]:
    """Name the optimizers that spent more gradients than the others on a budget of steps."""
    counts = {r.optimizer: r.evaluations for r in comparison.ranking if r.succeeded}
    spent = {name: count for name, count in counts.items() if count}
    if comparison.case.score == "steps" or not spent:
        return ()
    least = min(spent.values())
    return tuple(name for name, count in spent.items() if count > _UNEQUAL * least)


def _score(comparison: Comparison) -> Iterator[str]:
    case = comparison.case
    if case.optimal_loss is None:
        yield "The optimal loss is unknown, so there is no gap: all may be far from the optimum."
    if case.score == "held_out":
        yield "The held-out rows also chose the settings, so new rows may give a higher loss."
    if names := unequal_gradients(comparison):
        counts = [r.evaluations for r in comparison.ranking if r.succeeded and r.evaluations]
        yield (
            f"The budget counts steps, and {listed(names)} used more gradients in it: "
            f"{'up to ' if names[1:] else ''}{whole(max(counts))} against {whole(min(counts))}."
        )


def _clock(comparison: Comparison) -> Iterator[str]:
    case, direct = comparison.case, comparison.direct
    by_time = case.score == "steps" and case.rank_by == "time"
    if comparison.disturbed:
        instead = ", so the ranking is by gradient evaluations" if by_time else ""
        yield f"The machine was too busy for times to be compared{instead}."
    elif by_time and not comparison.timed:
        yield "Times are missing, so the ranking is by gradient evaluations."
    elif direct and direct.disturbed and comparison.has_times:
        yield "The machine was too busy for the direct solve's time to be compared."
    if not comparison.timed:
        return
    if len({result.timed_at for result in comparison.results if result.seconds}) > 1:
        yield (
            f"These times come from separate runs, between which a factor of {BETWEEN_RUNS} "
            "means nothing; a new --out folder times all together."
        )
    if any(r.seconds and time_bounds(r)[1] > _SCATTERED * r.seconds for r in comparison.winners):
        yield "The times scatter widely: run this again on an idle machine."


def _search(comparison: Comparison) -> Iterator[str]:
    ranking = comparison.ranking
    if chaotic := [winner.optimizer for winner in comparison.winners if winner.chaotic]:
        what = "step count" if comparison.case.score == "steps" else "result"
        yield f"Rounding alone changes the {what} of {listed(chaotic)}: do not rely on it."
    trials = max(result.trials for result in ranking)
    if len(ranking) < 2 or trials <= 1:
        return
    if few_trials(comparison):
        yield "With so few trials, better settings may change the order."
    elif all(len(result.search_scores) < 2 for result in ranking):
        yield "The luck of the search was not measured, so another --seed may change the order."
