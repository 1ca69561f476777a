"""How well the difference between two sides is known: from their runs, their history, or their samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..distributions import t_isf
from ..levels import levels_of_rows, margin

RUNS_FOR_OWN_NOISE = 5
RUNS_FOR_ANY_NOISE = 4
_SAMPLES_FOR_NOISE = 3
# Values that never vary still have a last digit.
_LEAST_NOISE = 0.001

NoiseSource = Literal["runs", "history", "samples"]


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


def between_runs(old: Sequence[np.ndarray], new: Sequence[np.ndarray]) -> dict[int, Uncertainty]:
    """For each pair of sides that has enough runs."""
    return _from_spread(old, new, "runs", lambda m, n: min(m, n) > 0 and m + n >= RUNS_FOR_ANY_NOISE)


def within_runs(old: Sequence[np.ndarray], new: Sequence[np.ndarray]) -> dict[int, Uncertainty]:
    """From each side's repetitions, which show nothing of the noise between jobs."""
    return _from_spread(old, new, "samples", lambda m, n: min(m, n) >= _SAMPLES_FOR_NOISE)


def _from_spread(
    old: Sequence[np.ndarray],
    new: Sequence[np.ndarray],
    source: NoiseSource,
    are_enough: Callable[[int, int], bool],
) -> dict[int, Uncertainty]:
    shapes = defaultdict(list)
    for i, shape in enumerate(zip(map(len, old), map(len, new), strict=True)):
        shapes[shape].append(i)
    found: dict[int, Uncertainty] = {}
    for (m, n), alike in shapes.items():
        if not are_enough(m, n):
            continue
        a, b = _on_ratio_scale(np.array([old[i] for i in alike]), np.array([new[i] for i in alike]))
        weight = math.sqrt(1 / m + 1 / n)
        if min(m, n) >= RUNS_FOR_OWN_NOISE:
            levels = zip(levels_of_rows(a), levels_of_rows(b), strict=True)
            margins = [max(margin(*pair, in_logs=True), 2 * _LEAST_NOISE * weight) for pair in levels]
            df = round(0.6 * (m + n)) - 1  # the trimmed means keep three fifths of the values
        else:
            # A few values cannot show their own noise, so the sides share one.
            df = m + n - 2
            deviations = np.maximum(np.sqrt((m * a.var(axis=1) + n * b.var(axis=1)) / df), _LEAST_NOISE)
            margins = (t_isf(0.025, df) * deviations * weight).tolist()
        found |= {i: Uncertainty(half, df, source) for i, half in zip(alike, margins, strict=True)}
    return found


def _on_ratio_scale(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    """Logarithms or, in a row with a value that is not positive, shares of the first side's size."""
    positive = (np.minimum(a.min(axis=1), b.min(axis=1)) > 0)[:, None]
    size = np.abs(a.mean(axis=1, keepdims=True))
    size = np.where(size > 0, size, np.abs(b).mean(axis=1, keepdims=True))
    return [np.log(side, where=positive, out=side / np.where(size > 0, size, 1)) for side in (a, b)]
