"""Margins for all the results of one job, such that a healthy job crosses any of them only rarely.

Each result starts from the margin that normal noise would need. The job's own past then says how far
those must stretch, which allows for heavy tails and for models that move together.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...records import Series
from ..fitting import numbers
from .baseline import (
    MOST_INCIDENTS,
    Baseline,
    Noise,
    accepted_positions,
    baseline_of,
    least_noise,
    noise_of,
    worse_sign,
)
from .tails import upper_bound

_RECENT_RUNS = 100
_FEWEST_JOBS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Gate:
    baseline: Baseline
    noise: Noise
    worse: int | None  # as worse_sign gives it; None to watch both sides
    family: Hashable  # results of one family are taken to have like tails

    @classmethod
    def of(cls, series: Series) -> "Gate":
        """From the newest runs of a series that has several values."""
        points = series.points.drop_nulls("value").tail(_RECENT_RUNS)
        baseline = baseline_of(numbers(points), accepted_positions(series, points))
        worse = worse_sign(series.direction) if series.direction else None
        return cls(baseline, noise_of(baseline), worse, family=(series.key.unit, series.direction))

    def distance(self, values: np.ndarray | float) -> np.ndarray:
        """How far to the bad side of the centre."""
        offsets: np.ndarray = np.asarray(values) - self.noise.centre
        return abs(offsets) if self.worse is None else self.worse * offsets


@dataclass(frozen=True, slots=True)
class Margins:
    """Distances from a baseline's centre."""

    unusual: float  # rare if the noise is normal
    rare: float  # rare for the noise that this job has shown; never less than `unusual`


def margins(gates: Sequence[Gate], rate: float) -> list[Margins]:
    """Margins that a healthy job crosses, anywhere, with probability `rate`, shared evenly (Bonferroni)."""
    unusual = [gate.noise.reach(rate / len(gates)) for gate in gates]
    families = defaultdict(list)
    for gate, margin in zip(gates, unusual, strict=True):
        families[gate.family].append(_past_distances(gate) / margin)
    stretches = {family: _stretches(kin, rate * len(kin) / len(gates)) for family, kin in families.items()}
    return [Margins(m, m * next(stretches[gate.family])) for gate, m in zip(gates, unusual, strict=True)]


def _stretches(shares: list[np.ndarray], rate: float) -> Iterator[float]:
    """For each series, how far its margin stretches. `shares` holds its past runs, as shares of the margin.

    Many series that have strayed just once show that any may (Good 1953). Without that sign, the trouble
    is taken to stay where it has been, and the series that never strayed keep their margins.
    """
    # A third bad run in a row is no accident.
    persists = [bool((own[-2:] > 1).all()) for own in shares]
    shares = [_accidents(own) for own in shares]
    strays = [int((own > 1).sum()) for own in shares]
    anywhere = strays.count(1) > max(math.sqrt(len(shares) / 5), 1)  # over 2 of 20, 3 of 50
    stretch = _stretch(shares, rate)
    for strayed, lasting in zip(strays, persists, strict=True):
        yield stretch if (anywhere or strayed) and not lasting else 1.0


def _accidents(shares: np.ndarray) -> np.ndarray:
    """The shares, with bad runs in a row counted once, and not at all if they may be a regression's start."""
    bad = shares > 1
    repeated = bad & np.append(False, bad[:-1])
    ongoing = np.logical_and.accumulate(bad[::-1])[::-1]
    return np.where(repeated | ongoing, 0, shares)


def _stretch(shares: list[np.ndarray], rate: float) -> float:
    """The share of its margin that a healthy job's worst result exceeds at this rate, and at least 1."""
    # Go back only as far as half of the series do: older jobs would look calm for lack of results.
    jobs = sorted(map(len, shares))[len(shares) // 2]
    if jobs < _FEWEST_JOBS:
        return 1.0
    worst = np.zeros(jobs)
    for oldest_first in shares:
        own = oldest_first[::-1][:jobs]
        worst[: len(own)] = np.maximum(worst[: len(own)], own)
    if (worst > 1).sum() <= 1:  # the normal margins have held, but for one accident
        return 1.0
    return max(min(upper_bound(worst, rate), upper_bound(worst, rate, MOST_INCIDENTS)), 1.0)


def _past_distances(gate: Gate) -> np.ndarray:
    """How far to the bad side each run of the baseline lies from the others, rescaled to today's noise."""
    noise, n = gate.noise, gate.noise.df + 1
    distance = gate.distance(gate.baseline.sample)
    squares = np.sum(distance[noise.usual] ** 2)
    others = np.sqrt(np.maximum(squares - distance**2 * n / (n - 1), 0) / (n - 2))
    left_out = distance * math.sqrt(n / (n - 1)) / np.maximum(others, least_noise(gate.baseline.level))
    return np.where(noise.usual, left_out * noise.spread, distance)
