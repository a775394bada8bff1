"""Say in one paragraph, for a paper, how a study's numbers were got. Every fact is a record's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from jaxreg.report.figures.measures import measure_name
from jaxreg.report.wording import counted, listed, one_line
from jaxreg.results import Case, Comparison, Study

_PACKAGES = {"python": "Python", "jax": "JAX", "optax": "Optax", "numpy": "NumPy"}
_SCHEDULE_SETTINGS = {
    "learning_rate_decay": "An exponential decay",
    "learning_rate_warmup": "A warm-up before a cosine decay",
}
_AIMS = {
    "steps": "the fewest gradient evaluations after which the gap stayed within {} to the end of "
    "the budget",
    "gap": "the least gap at the end of the budget",
    "loss": "the least loss at the end of the budget",
    "held_out": "the least loss on held-out rows at the end of the budget",
}


def methods_paragraph(study: Study) -> str:
    """Return the paragraph for a study on one machine."""
    comparisons = study.comparisons
    cases = [comparison.case for comparison in comparisons]
    sentences = (
        _scope(study),
        _budget(cases),
        *_tuning(comparisons),
        *_scoring(comparisons),
        *_timing(comparisons),
        _software(comparisons),
    )
    return one_line(" ".join(sentences))


def _span(numbers: Iterable[float], form: str = ",") -> str:
    """Write one number, or the range of several."""
    ends = sorted(numbers)
    return " to ".join(dict.fromkeys(format(end, form) for end in (ends[0], ends[-1])))


def _amount(numbers: Iterable[int], noun: str) -> str:
    span = _span(numbers)
    return f"{span} {noun}{'' if span == '1' else 's'}"


def _scope(study: Study) -> str:
    names = listed(sorted((s.optimizer for s in study.standings), key=str.lower), most=10)
    cases = [comparison.case for comparison in study.comparisons]
    rows = [case.rows for case in cases if case.rows]
    parameters = [case.columns * (case.targets if case.linear else 1) for case in cases]
    sizes = [_amount(n, noun) for n, noun in ((rows, "row"), (parameters, "parameter")) if n]
    where = cases[0].name if len(cases) == 1 else f"the {len(cases):,} cases of {study.name}"
    return f"We ran {names} on {where} ({', '.join(sizes)})."


def _budget(cases: Sequence[Case]) -> str:
    sizes = [case.batch_size for case in cases if case.batch_size]
    batches = ["the full gradient"] * (len(sizes) < len(cases))
    batches += [f"batches of {_span(sizes)}"] if sizes else []
    steps = _amount((case.steps for case in cases), "step")
    return f"Each run had a budget of {steps}, with {' or '.join(batches)}."


def _tuning(comparisons: Sequence[Comparison]) -> Iterator[str]:
    cases = [comparison.case for comparison in comparisons]
    tolerance = _span([case.tolerance for case in cases if case.score == "steps"] or [0], ".2g")
    scores = Counter(case.score for case in cases)
    aims = [
        _AIMS[score].format(tolerance) + f" ({counted(count, 'case')})" * (len(scores) > 1)
        for score, count in scores.items()
    ]
    results = [r for c in comparisons for r in c.ranking if r.status != "error"]
    searches = [len(result.search_scores) for result in results if result.search_scores]
    how = ""
    if max(searches, default=0) > 1:
        how = (
            f", shared by {_span(searches)} independent searches and by last rounds around the "
            "best of them"
        )
    each = " on each case" if len(cases) > 1 else ""
    trials = _amount((case.trials for case in cases), "trial")
    yield f"Every optimizer was tuned{each} with up to {trials}{how}."
    yield f"Tuning sought {listed(aims)}."
    if "held_out" in scores:
        yield "The held-out rows thus served as a validation set, not as a test set."
    if any(trial.status == "pruned" for result in results for trial in result.trial_log):
        yield "Some trials were run for less than the whole budget."
    if any(case.optimal_loss is not None for case in cases):
        start = "its initial value"
        if any(case.linear and case.intercept for case in cases):
            start += ", or to that of the intercept alone where that is smaller"
        yield f"The gap is the loss above the known optimum, relative to {start}."
    yield from _schedules(comparisons)
    if short := sorted({result.optimizer for c in comparisons for result in c.less_tuned}):
        unequal = sum(bool(comparison.less_tuned) for comparison in comparisons)
        where = f" on {counted(unequal, 'case')}" * (unequal < len(comparisons))
        yield f"Fewer settings were tuned for {listed(short)} than for some of the others{where}."


def _schedules(comparisons: Sequence[Comparison]) -> Iterator[str]:
    asked = dict.fromkeys(c.case.schedule for c in comparisons if c.case.schedule != "tuned")
    if asked:
        names = " or ".join(name.replace("warmup_", "warm-up and ") for name in asked)
        yield f"The learning rate's schedule was {names} wherever an optimizer takes one."
    left_open = [r for c in comparisons if c.case.schedule == "tuned" for r in c.ranking]
    if left_open and not any(result.searched for result in left_open):  # format 1 does not say
        yield "A decay of the learning rate was tuned for the optimizers that need one."
    for setting, what in _SCHEDULE_SETTINGS.items():
        had = [r for r in left_open if any(each.name == setting for each in r.searched)]
        if tuned := {result.optimizer for result in had}:
            ran = sum(r.optimizer in tuned and bool(r.searched) for r in left_open)
            some = ", though not on every case" if len(had) < ran else ""
            yield f"{what} of the learning rate was tuned for {listed(sorted(tuned), 10)}{some}."


def _scoring(comparisons: Sequence[Comparison]) -> Iterator[str]:
    seeds = [c.case.seeds for c in comparisons if c.case.seeds > 1]
    if seeds:
        which = "Results" if len(seeds) == len(comparisons) else "Results of random runs"
        yield f"{which} are medians over {_amount(seeds, 'seed')} that tuning never saw."
    if repeats := [
        len(p.comparisons) for p in Study("", comparisons).problems if p.comparisons[1:]
    ]:
        yield f"{counted(len(repeats), 'problem')} had {_amount(repeats, 'seed')} of the data."
    measures = dict.fromkeys(measure_name(c.measure) for c in comparisons if c.winners)
    doubts = {
        "the searches": any(r.search_scores[1:] for c in comparisons for r in c.ranking),
        "the seeds": bool(seeds),
        "the timings": "time" in measures,
    }
    if measures:
        spreads = listed([source for source, counts in doubts.items() if counts])
        shared = f", and share a place where the spread of {spreads} leaves their order open"
        yield f"Optimizers are ranked by {' or '.join(measures)}{shared if spreads else ''}."


def _timing(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if repeats := [len(r.samples) for c in comparisons for r in c.ranking if r.samples]:
        yield (
            f"Times are medians of {_amount(repeats, 'run')} of the best setting, and leave out "
            "compilation and tuning."
        )
    if busy := sum(comparison.disturbed for comparison in comparisons):
        where = f" on {counted(busy, 'case')}" if len(comparisons) > 1 else ""
        yield f"The machine was too busy for the times{where} to be compared."


def _software(comparisons: Sequence[Comparison]) -> str:
    environments = [comparison.environment for comparison in comparisons]
    first = environments[0]
    versions = [f"{_PACKAGES.get(name, name)} {number}" for name, number in first.versions.items()]
    dtypes = " or ".join(dict.fromkeys(each.dtype for each in environments))
    seeds = " or ".join(dict.fromkeys(str(each.seed) for each in environments))
    return (
        f"We used {listed(versions, 10)}, in {dtypes} and with seed {seeds}, on {first.hardware}."
    )
