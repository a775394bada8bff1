"""Take a tuned optimizer to the real rows, where its result is settled and its time is taken."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from jaxreg.engine import Solo, Traces, Track
from jaxreg.optimizers import Recipe
from jaxreg.results import Progress, Result
from jaxreg.study.records import (
    evaluations_of,
    finite,
    median_run,
    run_record,
    trial_record,
)
from jaxreg.timing import Deadline, Stopwatch
from jaxreg.tuning import Entry, Outcome, Tuned, judge, progress, sensitivity

_ATTEMPTS = 3  # finalists that may fail over the rows before the optimizer does
_AGREEMENT = 0.02  # between the forms' gaps, in units of the tolerance
_SHORT_STRETCH = 20  # steps timed for a run that has no step count


@dataclass(frozen=True)
class Final:
    """A result that lacks only its time, and the run to time."""

    result: Result
    job: Callable[[], object] | None = None
    warm_up_seconds: float | None = None

    def timed(self, samples: list[float], budget: int) -> Result:
        result, seconds = self.result, float(np.median(samples))
        if result.kind != "direct":
            result = replace(result, step_seconds=seconds / _timed_steps(result, budget))
        return replace(result, seconds=seconds, samples=samples) if result.converged else result


def _timed_steps(result: Result, budget: int) -> int:
    return result.steps or min(_SHORT_STRETCH, budget)


def ready_to_time(result: Result, solo: Solo, warm_up_seconds: float | None = None) -> Final:
    """Pair a result with its run: with seeds, that of the median one."""
    costs = [math.inf if cost is None else cost for cost in result.seed_evaluations]
    seed = median_run(costs) if costs else 0
    steps = _timed_steps(result, solo.track.steps)
    job = solo.job(steps, seed)
    programs = solo.programs["begin"], solo.loop_program(steps)
    result = replace(
        result,
        compile_seconds=sum(p.trace_seconds + p.compile_seconds for p in programs),
        compile_cached=all(program.cached for program in programs),
    )
    return Final(result, job, warm_up_seconds)


def resume(result: Result, track: Track, recipe: Recipe) -> Final:
    """Return a saved result that was tuned but never timed, ready to time."""
    final = ready_to_time(result, Solo(track, recipe, recipe.values(result.settings)))
    return Final(result, final.job)


def confirm(tuned: Tuned, *, seeds: int, survey: bool, deadline: Deadline) -> Final:
    """Settle the result of the best finalist that the rows bear out."""
    sweep = tuned.ledger.sweep
    recipe, best = sweep.recipe, tuned.finalists[0]
    rivals = [e for e in tuned.finalists[1:_ATTEMPTS] if e.outcome.converged]
    entry, final = best, _over_rows(tuned, best, seeds, deadline)
    # Scoring seeds must choose nothing, so with minibatches the winner stands however it does.
    for rival in [] if final.result.converged or sweep.track.batch_size else rivals:
        if (other := _over_rows(tuned, rival, seeds, deadline)).result.converged:
            entry, final = rival, other
            break
    entries = tuned.ledger.entries
    remark = recipe.method.remark(sweep.track.problem.start.shape)
    result = replace(
        final.result,
        trials=len(entries),
        trial_log=[trial_record(recipe, e.values, e.outcome) for e in entries],
        at_edge=tuned.proposer.at_edge(entry, entries) if len(entries) > 1 else [],
        notes=[remark] if remark else [],
    )
    if survey:
        result = replace(
            result,
            sensitivity=[trial_record(recipe, *run) for run in sensitivity(tuned, entry.values)],
            progress=[
                Progress(trials=n, evaluations=evaluations_of(recipe, o), gap=finite(o.gap))
                for n, o in progress(tuned)
            ],
        )
    return Final(result, final.job, final.warm_up_seconds)


def _over_rows(tuned: Tuned, entry: Entry, seeds: int, deadline: Deadline) -> Final:
    sweep = tuned.ledger.sweep
    track, recipe, searched = sweep.track, sweep.recipe, entry.outcome

    def record(runs: list[tuple[Traces, Outcome]]) -> Result:
        moved = runs[0][1].steps != searched.steps and searched.converged and not track.batch_size
        result = run_record(track, recipe, entry.values, runs)
        return replace(result, chaotic=entry.chaotic or moved)

    if track.problem.dataset is None:
        return Final(record([(tuned.ledger.traces(entry), searched)]))
    solo = Solo(track, recipe, entry.values)
    if track.arithmetic.wide and not track.batch_size and not entry.chaotic:
        traces = tuned.ledger.traces(entry)
        if not searched.converged:
            return ready_to_time(record([(traces, searched)]), solo)
        job = solo.job(searched.steps)
        with Stopwatch() as watch:
            weights = job()[-1]
        gap = track.problem.gaps(np.asarray(weights)[None])[0]
        apart = abs(gap - traces.gaps[searched.steps])
        if gap <= track.tolerance and apart <= _AGREEMENT * track.tolerance:
            warm_up = watch.seconds if searched.steps else None
            return ready_to_time(record([(traces, searched)]), solo, warm_up)
    runs = [solo.trace(seed=seed, deadline=deadline) for seed in range(seeds)]
    return ready_to_time(record([(traces, judge(traces, track)) for traces in runs]), solo)
