"""Where to try next: scan the rate, spread over the other settings, then close in on the best."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxreg.optimizers import DECAY, Axis, LogRange
from jaxreg.tuning.ledger import Entry

_ELITE = 6
_SCAN_DECAY = 0.35  # enough for a method that plateaus to show what its rate can do
_WIDEST_STEP, _FINEST_STEP = 0.12, 0.015  # of a range, as the search closes in


class Proposer:
    """Proposes positions, one coordinate for each axis; the first axis is the rate."""

    def __init__(self, axes: Mapping[str, Axis], defaults: Mapping[str, float], seed: int) -> None:
        self.axes, self.names = axes, list(axes)
        self.rng = np.random.default_rng([seed, 4])
        self.low, self.high = np.array([axis.limits for axis in axes.values()]).reshape(-1, 2).T
        self.default = np.array(
            [self._position(axis, defaults.get(name)) for name, axis in axes.items()]
        )
        # Steps are taken as if no range spanned more than five decades.
        self.reach = np.array([min(1.0, 5 / _decades(axis)) for axis in axes.values()])

    def values(self, position: np.ndarray) -> dict[str, float]:
        pairs = zip(self.axes.items(), position.tolist(), strict=True)
        return {name: axis.value(place) for (name, axis), place in pairs}

    def scan(self, count: int) -> np.ndarray:
        """Cover the rate's range, with the other settings at their defaults."""
        positions = np.tile(self.default, (count, 1))
        if DECAY in self.axes:
            positions[:, self.names.index(DECAY)] = _SCAN_DECAY
        positions[:, 0] = np.linspace(0, 1, count) if count > 3 else np.linspace(0.5, 0.75, count)
        return self._inside(positions)

    def along_rate(self, ranked: Sequence[Entry], count: int) -> np.ndarray:
        """Fill in between the best rate and its neighbours, or go on where it has none."""
        best = ranked[0].position
        everyone = np.array([entry.position for entry in ranked])
        line = everyone[(everyone[:, 1:] == best[1:]).all(axis=1), 0] - best[0]
        spread = np.abs(everyone[:_ELITE, 0] - best[0]).max()
        outward = max(np.ptp(line), 0.02) if len(line) > 1 else min(spread, 0.05) or 0.05
        offsets = []
        for side, share in ((-1, count // 2), (1, count - count // 2)):
            span = (side * line)[side * line > 1e-9].min(initial=math.inf)
            span = outward if span == math.inf else span
            offsets += [side * span * (i + 1) / (share + 1) for i in range(share)]
        positions = np.tile(best, (count, 1))
        positions[:, 0] += offsets
        return self._inside(positions)

    def spread(self, ranked: Sequence[Entry], count: int) -> np.ndarray:
        """Cover the other settings' ranges evenly, with rates within a decade of the best."""
        strata = self.rng.permuted(np.tile(np.arange(count), (len(self.names), 1)), axis=1).T
        positions = (strata + self.rng.random(strata.shape)) / count
        if isinstance(rate := self.axes[self.names[0]], LogRange):
            positions[:, 0] = ranked[0].position[0] + (2 * positions[:, 0] - 1) / _decades(rate)
        if DECAY in self.axes:
            column = self.names.index(DECAY)
            positions[:, column] = 1.15 * positions[:, column] - 0.15  # some have none at all
        return self._inside(positions)

    def close_in(self, ranked: Sequence[Entry], count: int, progress: float) -> np.ndarray:
        """Sample around the best trial, along the directions in which the next best lie."""
        elite = np.array([entry.position for entry in ranked[:_ELITE]])
        apart = elite[1:] - elite[0]
        along = self.rng.standard_normal((count, len(apart))) @ apart / math.sqrt(len(elite))
        step = _WIDEST_STEP * (_FINEST_STEP / _WIDEST_STEP) ** progress
        jitter = step * self.reach * self.rng.standard_normal(along.shape)
        sizes = np.exp(self.rng.normal(-0.4, 0.6, (count, 1)))
        return self._inside(elite[0] + sizes * (along + jitter))

    def nudged(self, position: np.ndarray, size: float) -> np.ndarray:
        """Return a position nearby."""
        return self._inside(position + size * self.reach * self.rng.standard_normal(len(position)))

    def at_edge(self, entry: Entry, entries: Sequence[Entry]) -> list[str]:
        """Name the settings whose value ends their range, with nothing tried beyond it."""
        tried = np.array([other.position for other in entries])
        place = entry.position
        top = (place >= 1 - 1e-6) & (place >= tried.max(axis=0))
        bottom = (place <= 1e-6) & (place <= tried.min(axis=0))
        ends = zip(self.axes.items(), top, bottom, strict=True)
        return [name for (name, axis), high, low in ends if high or (low and not axis.closed)]

    def _inside(self, positions: np.ndarray) -> np.ndarray:
        return np.clip(positions, self.low, self.high)

    @staticmethod
    def _position(axis: Axis, value: float | None) -> float:
        try:
            return 0.5 if value is None else axis.position(value)
        except ValueError:  # a default that this kind of range cannot hold, such as 0 or 1
            return 0.0


def _decades(axis: Axis) -> float:
    return math.log10(axis.high / axis.low) if isinstance(axis, LogRange) else 1.0
