"""Test trials for the fewest gradients to the tolerance, where runs do not depend on a seed.

A trial first runs until it has settled within the tolerance, or can no longer match the best so
far. Either way, its cost is then known from below. The cheapest are checked, by running them to
the end of the budget beside copies with other rounding errors, until one holds and no other can
cost less.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from jaxreg.engine import Lane, Sweep, Traces
from jaxreg.engine.lanes import NARROW
from jaxreg.engine.sweep import COPY_POWERS
from jaxreg.solvers import DECAY
from jaxreg.tuning.outcome import Outcome, judge
from jaxreg.tuning.trials import POOLED, Plan, Tester, Trial, by_score, log_regrets

# A trial's depth counts the copies that were compared, itself included: enough to steer by, or all.
_FEW, _ALL = 2, len(COPY_POWERS)
_RUNNER_UP = 1.15  # trials this near the best run until they settle, for the search learns there
_FAR_BEHIND = 6.0  # times the best of all searches; beyond it, a trial's pace has to steer
_STRAYING = 3.0  # seven copies are a small sample of all the ways to round
_VISIBLE = 1e-4  # the share of the tolerance from which an error may move a step count
_CHAOS_PENALTY, _RELAPSE_PENALTY = 2.0, 4.0
_WATCHED = 6.0  # times the best cost: most runs that will leave the tolerance have done so by then
_SWINGING = 1.3  # times its first hit: until then, a run may be outside and still about to settle
_NUDGE = 1e-3  # of each range: about the rounding of a setting to two or three digits
_NEEDLE = 1.15  # a winner whose neighbours mostly cost this much more yields to one that does not
_STAND_INS = 3


def _claims(trial: Trial) -> bool:
    """Whether it has settled, and nothing seen since speaks against that."""
    outcome = trial.outcome
    return outcome.holding and not trial.chaotic and (outcome.complete or not trial.depth)


def _has_left(trial: Trial) -> bool:
    """Whether it has been within the tolerance, and was outside it well after that."""
    outcome = trial.outcome
    return not outcome.holding and outcome.steps_run > _SWINGING * (outcome.first_hit or math.inf)


def _worth_watching(trials: Sequence[Trial]) -> bool:
    """Whether runs have left the tolerance often enough, beside those seen to stay within it."""
    outcomes = [trial.outcome for trial in trials if trial.outcome.holding]
    stayed = sum(o.complete or o.steps_run > _WATCHED / 2 * o.steps for o in outcomes)
    return stayed < NARROW / 2 + 2 * sum(map(_has_left, trials))


@dataclass(eq=False)
class SteadyTester(Tester[Sweep]):
    """The winner is the cheapest trial on whose step count all copies agree."""

    plan: ClassVar[Plan] = Plan(
        search_trials=(80, 100),
        pooled_share=0.15,
        pooled_round=NARROW,
        pooled_from=1.0,
        line_trials=16,
        noise=0.01,
    )

    _needles: dict[Trial, bool] = field(default_factory=dict)

    def screen(self, new: Sequence[Trial], earlier: Sequence[Trial], progress: float) -> None:
        searches = {trial.search for trial in new}
        groups = {k: [t for t in earlier if k in (POOLED, t.search)] for k in searches}
        # An adaptive method's quickest settings are often chaotic. Searches must hear of that
        # while they can still turn away.
        doubtful = len(searches) > 1 and not self.tunable.method.rotation_invariant
        if progress > 0.3 and doubtful and not self.wide:
            tops = (by_score([t for t in group if _claims(t)])[:1] for group in groups.values())
            self._check([(t, _FEW, t.outcome.cost) for top in tops for t in top if t.depth < _FEW])
        bars = {
            k: min((t.outcome.cost for t in group if _claims(t)), default=math.inf)
            for k, group in groups.items()
        }
        cap = _FAR_BEHIND * min((t.outcome.cost for t in earlier if _claims(t)), default=math.inf)
        lanes, watching = [], self._relapses and _worth_watching(earlier)
        for trial in new:
            bar = bars[trial.search]
            earliest = _WATCHED * bar if watching and bar < math.inf else 0
            lanes.append(Lane(trial.values, 0, min(_RUNNER_UP * bar, cap), trial.search, earliest))
        for trial, traces in zip(new, self._run(lanes), strict=True):
            self._record(trial, traces)

    @property
    def _relapses(self) -> bool:
        """Whether quick runs often leave the tolerance again: Adam's do, at a constant rate."""
        return DECAY not in self.tunable.axes and not self.tunable.method.rotation_invariant

    def ranked(self, trials: Sequence[Trial]) -> tuple[list[Trial], np.ndarray]:
        scores = {t: t.outcome.score * (_CHAOS_PENALTY if t.chaotic else 1) for t in trials}
        for trial in filter(_has_left, trials) if self._relapses else ():
            scores[trial] *= _RELAPSE_PENALTY
        ranked = sorted(scores, key=scores.__getitem__)
        return ranked, log_regrets([scores[trial] for trial in ranked])

    def champions(self, groups: Sequence[Sequence[Trial]]) -> list[Trial]:
        return self._cheapest(groups, _ALL if self.wide else _FEW)

    def leader(self, trials: Sequence[Trial]) -> Trial:
        """Prefer a slightly dearer trial whose neighbours do well to one whose neighbours fail."""
        (cheapest,) = self._cheapest([trials])
        bar, trial = _NEEDLE * cheapest.outcome.cost, cheapest
        others = [other for other in trials if other is not cheapest]
        for _ in range(_STAND_INS):
            if trial.chaotic or not trial.outcome.converged or trial.outcome.cost > bar:
                break
            hopeful = [other for other in others if _claims(other) and other.outcome.cost <= bar]
            if not (hopeful or trial is not cheapest) or not self._is_needle(trial):
                return trial
            if not hopeful:
                break
            (trial,) = self._cheapest([others])
            others.remove(trial)
        return cheapest

    def likely_leader(self, trials: Sequence[Trial]) -> Trial:
        """Return the best claim whose copies settle as it does, without running it to the end."""
        for trial in by_score([trial for trial in trials if _claims(trial)])[:_STAND_INS]:
            if self.tunable.method.rotation_invariant:
                return trial
            own, *others = self._run([Lane(trial.values, copy, race=copy) for copy in range(_ALL)])
            if all(
                _agrees(own.gaps, o.gaps, trial.outcome.steps, self.task.tolerance) for o in others
            ):
                return trial
            trial.chaotic = True
        return self.leader(trials)

    def _is_needle(self, trial: Trial) -> bool:
        if trial not in self._needles:
            units, bar = self.task.problem.units, _NEEDLE * trial.outcome.cost + 1
            axes = {name: axis.scaled(units) for name, axis in self.tunable.axes.items()}
            moves = np.random.default_rng(0).choice([-_NUDGE, _NUDGE], (NARROW // 2, len(axes)))
            lanes: list[Lane] = []
            for position in trial.position + np.r_[moves, -moves]:
                pairs = zip(axes.items(), position.tolist(), strict=True)
                values = {k: axis.value(float(np.clip(p, *axis.limits))) for (k, axis), p in pairs}
                lanes.append(Lane({**trial.values, **values}, horizon=bar, race=len(lanes)))
            outcomes = [judge(traces, self.task) for traces in self._run(lanes)]
            # At the edge of stability half of them fail, and that is still no needle.
            self._needles[trial] = (
                sum(o.holding and o.cost <= bar for o in outcomes) < len(lanes) / 2 - 1
            )
        return self._needles[trial]

    def _cheapest(self, groups: Sequence[Sequence[Trial]], copies: int = _ALL) -> list[Trial]:
        # Where no trial is steady, the best chaotic one has to do.
        for depth in (copies, 1):
            lacking = [
                group for group in groups if self._surest(group, copies) is None or depth > 1
            ]
            wary = False
            while checks := [c for g in lacking for c in self._due(g, depth, wary, len(lacking))]:
                self._check(checks)
                wary = True
        return [self._surest(g, copies) or _complete(g)[0] for g in groups]

    def interim(self, trials: Sequence[Trial]) -> Outcome:
        return self._cheapest([trials])[0].outcome

    def finalists(self, trials: Sequence[Trial]) -> list[Trial]:
        while (winner := self.leader(trials)).traces is None:
            (traces,) = self._run([Lane(winner.values)])
            self._record(winner, traces)
            winner.traces = traces
        return [winner, *(trial for trial in _complete(trials) if trial is not winner)]

    def complete(self, trials: Sequence[Trial]) -> list[Outcome]:
        cut = [trial for trial in trials if not trial.outcome.complete]
        runs = dict(zip(cut, self._run([Lane(trial.values) for trial in cut]), strict=True))
        return [judge(runs[t], self.task) if t in runs else t.outcome for t in trials]

    def _surest(self, group: Sequence[Trial], depth: int) -> Trial | None:
        """Return the cheapest trial that has converged, with this many copies agreeing."""
        done = (t for t in group if t.outcome.converged)
        sure = done if depth == 1 else (t for t in done if t.depth >= depth and not t.chaotic)
        return min(sure, key=lambda trial: trial.outcome.score, default=None)

    def _due(
        self, group: Sequence[Trial], depth: int, wary: bool, groups: int
    ) -> list[tuple[Trial, int, float]]:
        """Return the next checks that the group needs: each trial, its copies and its horizon."""
        leader = self._surest(group, depth)
        bar = leader.outcome.cost if leader else math.inf
        rivals = [
            trial
            for trial in group
            if trial.outcome.cost < bar
            and (depth == 1 or not trial.chaotic)
            and (trial.outcome.converged or not trial.outcome.complete)
        ]
        room, rivals = max(self.runs.width, NARROW) // groups, by_score(rivals)
        claims = [trial for trial in rivals if _claims(trial)] if depth > 1 else []
        if not claims:
            # A run that has left the tolerance looks quick, but will mostly leave it again. Such
            # runs wait for a bar, which makes them cheap to rule out, and then go all at once.
            fresh = [trial for trial in rivals if not _has_left(trial)]
            due = rivals if leader and not fresh else (fresh or rivals)[: max(room, 2)]
            return [(trial, 1, bar - 1) for trial in due]
        # Once a claim has failed, a few copies of several trials find a sound one sooner.
        doubted = wary and not self.wide and len(claims) > 1 and claims[0].depth < _FEW
        copies = _FEW if doubted else depth
        untried = [trial for trial in claims if trial.depth < copies]
        return [(trial, copies, trial.outcome.cost) for trial in untried[: max(room // copies, 1)]]

    def _check(self, checks: Sequence[tuple[Trial, int, float]]) -> None:
        # A line search accepts no step that climbs, so it need only settle. Beyond that, its
        # searches would fail after many evaluations, with each lane waiting for all others.
        line_search, budget = self.tunable.method.line_search, self.task.steps
        briefly = {
            t: line_search and t.depth != 1 and t.outcome.steps_run < budget for t, _, _ in checks
        }
        # Of a trial that is known to hold, a few copies need only show where they settle.
        known = {t for t, copies, _ in checks if copies == _FEW and t.outcome.converged}
        lanes: list[Lane] = []
        for trial, copies, horizon in checks:
            for copy in range(copies):
                race = len(lanes) if briefly[trial] or trial in known else None
                earliest = _RUNNER_UP * trial.outcome.cost * (trial in known)
                lanes.append(Lane(trial.values, copy, horizon, race, earliest))
        runs = iter(self._run(lanes))
        for trial, copies, _ in checks:
            own, *others = (next(runs) for _ in range(copies))
            if trial not in known:
                self._record(trial, own, settling_is_enough=briefly[trial])
            trial.depth = max(trial.depth, copies) if trial.outcome.converged else 1
            if trial.outcome.converged:
                steps, tolerance = trial.outcome.steps, self.task.tolerance
                trial.chaotic |= not all(
                    _agrees(own.gaps, o.gaps, steps, tolerance) for o in others
                )
                if copies == _ALL and not briefly[trial]:
                    trial.traces = own

    def _run(self, lanes: Sequence[Lane]) -> list[Traces]:
        self.deadline.check()
        return self.runs.run(lanes)

    def _record(self, trial: Trial, traces: Traces, settling_is_enough: bool = False) -> None:
        task, outcome = self.task, judge(traces, self.task)
        if settling_is_enough and outcome.holding:
            outcome = outcome._replace(status="converged")
        trial.outcome = outcome
        if outcome.holding and self.runs.view.reduced and traces.gaps.argmax():
            # A run that first flies far out picks up rounding errors there. Over the rows they
            # reach every direction; in the eigenbasis they do not, so copies would not show it.
            picked_up = traces.gaps.max() * task.arithmetic.epsilon**2
            trial.chaotic |= bool(picked_up > _VISIBLE * task.tolerance)


def _complete(trials: Sequence[Trial]) -> list[Trial]:
    return sorted((t for t in trials if t.outcome.complete), key=lambda trial: trial.outcome.rank)


def _agrees(own: np.ndarray, copy: np.ndarray, steps: int, tolerance: float) -> bool:
    """Say whether a copy takes the same steps, and would even if it strayed a few times further."""
    length = min(len(own), len(copy))
    if steps >= length:
        return False
    with np.errstate(all="ignore"):
        own, margin = own[:length], _STRAYING * np.abs(copy[:length] - own[:length])
        crossed = steps == 0 or own[steps - 1] - margin[steps - 1] > tolerance
        stays = np.all(own[steps:] + margin[steps:] <= tolerance) and copy[-1] <= tolerance
        return bool(crossed and stays)
