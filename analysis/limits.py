"""Margins for all the results of one job, such that a healthy job crosses any of them only rarely.

Each result starts from the margin that normal noise would need. The job's own past then says how far
those must stretch, which allows for heavy tails and for models that move together.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from .baseline import MOST_INCIDENTS, Baseline, Noise, least_noise
from .tails import upper_bound

_FEWEST_JOBS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Gate:
    baseline: Baseline
    noise: Noise
    worse: int  # 1 where a higher value is worse, -1 where a lower one is
    family: Hashable  # results of one family are taken to have like tails


@dataclass(frozen=True, slots=True)
class Margins:
    """Distances from a baseline's centre."""

    unusual: float  # rare if the noise is normal
    rare: float  # rare for the noise that this job has shown; never less than `unusual`


def margins(gates: Sequence[Gate], rate: float) -> list[Margins]:
    """Margins that a healthy job crosses, anywhere, with probability `rate`, shared evenly (Bonferroni)."""
    unusual = [gate.noise.reach(rate / len(gates)) for gate in gates]
    shares = defaultdict(list)
    for gate, margin in zip(gates, unusual, strict=True):
        shares[gate.family].append(_past_distances(gate) / margin)
    stretch = {family: _stretch(kin, rate * len(kin) / len(gates)) for family, kin in shares.items()}
    return [Margins(m, m * stretch[gate.family]) for gate, m in zip(gates, unusual, strict=True)]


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
    return max(min(upper_bound(worst, rate), upper_bound(worst, rate, MOST_INCIDENTS)), 1.0)


def _past_distances(gate: Gate) -> np.ndarray:
    """How far to the bad side each run of the baseline lies from the others, rescaled to today's noise."""
    noise, n = gate.noise, gate.noise.df + 1
    distance: np.ndarray = gate.worse * (gate.baseline.sample - noise.centre)
    squares = np.sum(distance[noise.usual] ** 2)
    others = np.sqrt(np.maximum(squares - distance**2 * n / (n - 1), 0) / (n - 2))
    left_out = distance * math.sqrt(n / (n - 1)) / np.maximum(others, least_noise(gate.baseline.level))
    return np.where(noise.usual, left_out * noise.spread, distance)
