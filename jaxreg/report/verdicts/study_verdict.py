"""Say in plain sentences what several cases show together."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from jaxreg.report.verdicts.caveats import few_trials, footing, unequal_gradients
from jaxreg.report.verdicts.verdict import comparison_verdict
from jaxreg.report.wording import MEASURE_NAMES, figure, listed
from jaxreg.results import Comparison, Standing, Study
from jaxreg.results.evidence import better_on, cost_ratio, shared_by
from jaxreg.results.noise import CONFIDENCE, sign_test
from jaxreg.results.repeats import Repeats
from jaxreg.text import counted, one_line


def study_headline(study: Study) -> str:
    """Sum the study up in a few sentences."""
    unfinished = "This study is unfinished: run the same command again to go on."
    sentences = [] if study.complete else [unfinished]
    if len(study.comparisons) == 1:
        sentences.append(comparison_verdict(study.comparisons[0]))
    elif study.standings:
        sentences += [*_sentences(study), *_caveats(study.comparisons)]
    return " ".join(sentences) or "This study has no results."


def study_verdict(study: Study) -> str:
    """Return the headline, then a line for each optimizer on where it wins and loses."""
    standings = study.standings if len(study.comparisons) > 1 else []
    return "\n".join([study_headline(study), *map(standing_sentence, standings)])


def standing_record(standing: Standing) -> str:
    """Say where it wins and loses, as the rest of a sentence that starts with its name."""
    outcomes = (
        ("wins on", standing.wins),
        ("shares the lead on", standing.ties),
        ("is beaten on", standing.beaten),
        ("fails on", standing.fails),
    )
    return "; ".join(f"{verb} {listed(cases, most=3)}" for verb, cases in outcomes if cases)


def standing_sentence(standing: Standing) -> str:
    """Return the record with its optimizer's name."""
    return f"{one_line(standing.optimizer)} {standing_record(standing)}."


def _sentences(study: Study) -> Iterator[str]:
    """Yield the sentences that sum up several cases."""
    table, problems = study.standings, study.problems
    noun = "case" if len(problems) == len(study.comparisons) else "problem"
    to_tolerance = all(c.case.score == "steps" for c in study.comparisons)
    verb = "converges" if to_tolerance else "succeeds"
    if not any(standing.solved for standing in table):
        yield f"No optimizer {verb} on any {noun}."
        return
    first = table[0]
    level = [standing.optimizer for standing in table if _tally(standing) == _tally(first)]
    yield (
        f"{listed(level)} {'each come' if level[1:] else 'comes'} first on "
        f"{len(first.wins) + len(first.ties)} of {counted(first.cases, noun)}"
        + (f" ({len(first.ties)} shared)" if first.ties else "")
        + f" and {verb.removesuffix('s') if level[1:] else verb} on {first.solved}."
    )
    if len(table) > 1:
        yield from _head_to_head(study, first.optimizer, table[1].optimizer)
    most = max(standing.solved for standing in table)
    if most > first.solved:
        names = listed([standing.optimizer for standing in table if standing.solved == most])
        yield f"The most {noun}s, {most}, are solved by {names}."
    if unsolved := [p.name for p in problems if p.optimizers and not p.winners]:
        yield f"No optimizer {verb} on {listed(unsolved)}."
    yield from _against_direct(study.comparisons)


def _tally(standing: Standing) -> tuple[int, ...]:
    return len(standing.wins), len(standing.ties), standing.solved, standing.cases


def _head_to_head(study: Study, first: str, second: str) -> Iterator[str]:
    groups, noun = shared_by(study.groups, first, second), "problem"
    if [len(group) for group in groups] == [1]:  # a lone problem: its seeds are the evidence
        seeds = [[Repeats(c.case.name, [c])] for c in groups[0][0].comparisons]
        groups, noun = shared_by(seeds, first, second), "data seed"
    if len(groups) < 2:
        if groups and len(study.groups) == 1:
            yield "All cases pose one problem, so they say nothing of others."
        return
    wins = sum(better_on(group, first, second) for group in groups)
    losses = sum(better_on(group, second, first) for group in groups)
    chance = sign_test(wins, losses)
    sure = "more than chance would give" if chance < 1 - CONFIDENCE else "which could be chance"
    among = counted(len(groups), noun)
    if any(group[1:] for group in groups):
        yield f"Cases on the same data count once, which leaves {among}."
    yield (
        f"Against {one_line(second)}, the next in line, {one_line(first)} is better on {wins}, "
        f"worse on {losses} and not told apart on {len(groups) - wins - losses}"
        f"{f' of {among}' * (noun != 'problem')}, {sure} (sign test, p = {chance:.2g})."
    )
    if ratio := cost_ratio(groups, first, second):
        low, high, confidence = ratio.interval
        yield (
            f"In {MEASURE_NAMES[ratio.measure]}, the median ratio of {one_line(second)} to "
            f"{one_line(first)} over the {noun}s is {_factor(ratio.median)} "
            f"({confidence:.0%} interval: {_factor(low)} to {_factor(high)})."
        )


def _factor(ratio: float) -> str:
    return figure(ratio, 2) if math.isfinite(ratio) else "∞"


def _against_direct(comparisons: Sequence[Comparison]) -> Iterator[str]:
    timed = [
        (ratio, c.faster(c.direct, c.quickest))
        for c in comparisons
        if c.direct and c.quickest and (ratio := c.relative_to_direct(c.quickest))
    ]
    cases = counted(len(timed), "timed case")
    if ratios := [ratio for ratio, sure in timed if sure]:
        yield (
            f"The direct solve is faster than the quickest optimizer on {len(ratios)} of "
            f"{cases}, typically {figure(geometric_mean(ratios), 2)} times."
        )
    elif timed:
        yield f"The direct solve beats the quickest tuned optimizer on none of {cases}."


def _caveats(comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield from footing(comparisons)
    if names := dict.fromkeys(name for c in comparisons for name in unequal_gradients(c)):
        yield f"The budget counts steps, and {listed(list(names))} used more gradients in it."
    if blind := [c.case.name for c in comparisons if c.case.optimal_loss is None]:
        yield f"There is no gap on {listed(blind, most=3)}, where the optimal loss is unknown."
    if chosen := [c.case.name for c in comparisons if c.case.score == "held_out"]:
        yield f"The held-out rows also chose the settings on {listed(chosen, most=3)}."
    if brief := [c.case.name for c in comparisons if few_trials(c)]:
        where = f" on {listed(brief, most=3)}" * (len(brief) < len(comparisons))
        yield f"With so few trials{where}, better settings may change the order."
    if busy := [c.case.name for c in comparisons if c.disturbed]:
        yield f"The machine was too busy for times to be compared on {listed(busy, most=3)}."
