"""How well the difference between two sides is known: from their runs, their history, or their samples."""

import math
from typing import Literal, NamedTuple

import numpy as np

from ..distributions import t_isf
from ..levels import Level, margin

RUNS_FOR_OWN_NOISE = 5
_RUNS_FOR_ANY_NOISE = 4
_SAMPLES_FOR_NOISE = 3
# Values that never vary still have a last digit.
_LEAST_NOISE = 0.001

NoiseSource = Literal["runs", "history", "samples"]


class BorrowedNoise(NamedTuple):
    """Noise that was measured on many runs, for a side that has too few. Both figures are log ratios."""

    deviation: float
    df: int
    outlier: float  # how far one run gets by chance, for the tails that the series has shown
    source: NoiseSource


class Uncertainty(NamedTuple):
    """In log ratios."""

    margin: float  # half the 95% interval
    df: int
    source: NoiseSource
    outlier: float = 0  # how far one outlier could move the difference

    def limit(self, false_alarm_rate: float) -> float:
        """The difference that noise exceeds so rarely."""
        widening = t_isf(false_alarm_rate / 2, self.df) / t_isf(0.025, self.df)
        return max(self.margin * widening, self.outlier)


def on_ratio_scale(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logarithms or, where a value is not positive, shares of the first side's size."""
    if min(a.min(), b.min()) > 0:
        return np.log(a), np.log(b)
    size = abs(float(a.mean())) or float(np.abs(b).mean()) or 1
    return a / size, b / size


def between_runs(a: np.ndarray, b: np.ndarray, borrowed: BorrowedNoise | None) -> Uncertainty | None:
    """None if there are too few runs and no history."""
    a, b = on_ratio_scale(a, b)
    if borrowed and min(len(a), len(b)) < RUNS_FOR_OWN_NOISE:
        half = t_isf(0.025, borrowed.df) * borrowed.deviation * math.sqrt(1 / len(a) + 1 / len(b))
        return Uncertainty(half, borrowed.df, borrowed.source, borrowed.outlier / min(len(a), len(b)))
    return _from_spread(a, b, "runs") if len(a) + len(b) >= _RUNS_FOR_ANY_NOISE else None


def within_runs(a: np.ndarray, b: np.ndarray) -> Uncertainty | None:
    """From each side's repetitions, which show nothing of the noise between jobs."""
    enough = min(len(a), len(b)) >= _SAMPLES_FOR_NOISE
    return _from_spread(*on_ratio_scale(a, b), "samples") if enough else None


def _from_spread(a: np.ndarray, b: np.ndarray, source: NoiseSource) -> Uncertainty:
    n, weight = len(a) + len(b), math.sqrt(1 / len(a) + 1 / len(b))
    if min(len(a), len(b)) >= RUNS_FOR_OWN_NOISE:
        # On this scale the two levels need no correction for their ratio.
        old, new = (Level.of(side, 0, len(side))._replace(mean=1) for side in (a, b))
        # The trimmed means keep three fifths of the values.
        return Uncertainty(max(margin(old, new), 2 * _LEAST_NOISE * weight), round(0.6 * n) - 1, source)
    # A few values cannot show their own noise, so the sides share one.
    deviation = max(math.sqrt((len(a) * a.var() + len(b) * b.var()) / (n - 2)), _LEAST_NOISE)
    return Uncertainty(t_isf(0.025, n - 2) * deviation * weight, n - 2, source)
