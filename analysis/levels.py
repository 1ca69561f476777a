"""The level of a segment, and the difference between two: Yuen's (1974) trimmed-mean test."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from .distributions import t_isf
from .row_statistics import centred, counts, dots, map_rows, means, medians, pick

# A shift under 0.6% is left alone, unless the series is so quiet that it stands ten times the noise.
MATERIAL_SHARE = 0.006
NEGLIGIBLE_SHARE = 0.0005
CLEAR_OF_NOISE = 10
# Above this, neighbours are alike because the level is moving, which is what is being looked for.
MAX_AUTOCORRELATION = 0.5
# The 95% point of the log likelihood ratio for a change's position (Siegmund 1988).
POSITION_LIMIT = 3.7


class Level(NamedTuple):
    """The points from `start` up to `stop`, with the top and bottom fifth set aside."""

    start: int
    stop: int
    mean: float
    variance: float  # of one point, such that variance / size is that of the mean
    autocorrelation: float

    @property
    def size(self) -> int:
        return self.stop - self.start


def levels_of(parts: Sequence[np.ndarray], starts: Sequence[int] = ()) -> list[Level]:
    return map_rows(levels_of_rows, parts, starts or [0] * len(parts))


def levels_of_rows(rows: np.ndarray, starts: np.ndarray | int = 0) -> Iterator[Level]:
    n, ordered, places = counts(rows), np.sort(rows), np.arange(rows.shape[1])
    cut = (n + 1) // 5
    least, most = pick(ordered, cut)[:, None], pick(ordered, n - cut - 1)[:, None]
    is_kept = (places >= cut[:, None]) & (places < (n - cut)[:, None])
    mean = np.where((least < most)[:, 0], means(np.where(is_kept, ordered, np.nan)), least[:, 0])
    # Measuring from the least keeps the variance of equal values at zero.
    winsorized = centred(np.minimum(np.maximum(rows, least), most) - least)
    variance = dots(winsorized, winsorized) / np.maximum(n - 1, 1) * (n / (n - 2 * cut)) ** 2
    fields = np.broadcast_arrays(starts, starts + n, mean, variance, autocorrelations(winsorized))
    return map(Level, *(own.tolist() for own in fields))


def levels_between(series: Sequence[np.ndarray], cuts: Sequence[Sequence[int]]) -> list[list[Level]]:
    """Each series' levels."""
    bounds = [
        (values, *ends)
        for values, own in zip(series, cuts, strict=True)
        for ends in pairwise([0, *own, len(values)])
    ]
    levels = iter(levels_of([values[a:b] for values, a, b in bounds], [a for _, a, _ in bounds]))
    return [list(islice(levels, len(own) + 1)) for own in cuts]


def median(values: np.ndarray) -> float:
    """As np.median, at a fifth of its cost on a few hundred points."""
    ordered, n = np.sort(values), len(values)
    return float(ordered[(n - 1) // 2] + ordered[n // 2]) / 2


def as_shares(values: np.ndarray) -> np.ndarray:
    """Each row on a scale where a difference is a share of the level."""
    has_zero = (values <= 0).any(axis=-1, keepdims=True)
    if not has_zero.any():
        return np.asarray(np.log(values))
    size = means(np.abs(values))[..., None]
    return np.asarray(np.log(values, where=~has_zero, out=values / np.where(size > 0, size, 1)))


def moves(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values[:, 1:] - values[:, :-1]))


def jitters(values: np.ndarray) -> np.ndarray:
    """Each row's usual move from one point to the next: a measure of noise that shifts do not disturb."""
    usual, mean = medians(own := moves(values)), means(own)
    # The median alone is zero for rounded values, and blind to a second mode.
    return np.where(usual > 0, np.maximum(usual, mean / 10), mean)


def smallest_material(noise: float) -> float:
    """The smallest shift that is worth reporting. Both it and the noise are shares of the level."""
    return min(MATERIAL_SHARE, max(CLEAR_OF_NOISE * noise, NEGLIGIBLE_SHARE))


def autocorrelations(rows: np.ndarray) -> np.ndarray:
    """Of rows whose mean is zero."""
    squares = dots(rows, rows)
    return np.asarray(dots(rows[..., 1:], rows[..., :-1]) / np.where(squares > 0, squares, 1))


def inflation(correlation: float) -> float:
    """How much autocorrelation multiplies the variance of a mean."""
    rho = min(max(correlation, 0), MAX_AUTOCORRELATION)
    return (1 + rho) / (1 - rho)


def _pooled(a: Level, b: Level) -> tuple[float, float]:
    """The variance of one point, and its inflation."""
    share = a.size / (a.size + b.size)
    correlation = share * a.autocorrelation + (1 - share) * b.autocorrelation
    return share * a.variance + (1 - share) * b.variance, inflation(correlation)


def separation(a: Level, b: Level) -> float:
    """The difference between two levels, in standard errors."""
    error = math.sqrt(math.prod(_pooled(a, b)) * (1 / a.size + 1 / b.size))
    gap = abs(b.mean - a.mean)
    return gap / error if error else math.inf if gap else 0.0


def margin(before: Level, after: Level, *, in_logs: bool = False) -> float:
    """Half the 95% interval of the change, in the values' unit, allowing for its being read as a ratio."""
    variance, inflated = _pooled(before, after)
    # A difference of logarithms is a ratio already.
    ratio = after.mean / before.mean if before.mean and not in_logs else 1
    # A few points can agree by luck, so neither side counts as quieter than the two together.
    m, n = before.size, after.size
    old, new = max(before.variance, variance) / m, max(after.variance, variance) / n
    noisier = before if before.variance / m > after.variance / n else after
    kept = 0.6 * (noisier.size if noisier.variance > 2 * variance else m + n)
    return t_isf(0.025, min(max(round(kept) - 1, 2), 200)) * math.sqrt((old * ratio**2 + new) * inflated)


class Step(NamedTuple):
    values: np.ndarray
    before: Level
    after: Level


def locate(steps: Sequence[Step]) -> list[tuple[int, int, int]]:
    """Where one level gives way to the other: the earliest plausible position, the best, and the latest."""
    parts, figures = [], []
    for values, before, after in steps:
        # Short levels know their variance poorly, so the limit grows as Student's t does.
        widening = (t_isf(0.025, min(round(0.6 * (before.size + after.size)), 200)) / 1.96) ** 2
        parts.append(values[before.start : after.stop - 1])
        figures.append((before.mean, after.mean, math.prod(_pooled(before, after)), widening))
    return map_rows(_positions, parts, figures, [step.before.start + 1 for step in steps])


def _positions(values: np.ndarray, figures: np.ndarray, first: np.ndarray) -> Iterator[tuple[int, int, int]]:
    before, after, variance, widening = figures.T[..., None]
    # Bounding each point's vote keeps a spike from moving the position.
    reach = np.abs(before - after) / 2 + np.sqrt(variance)
    votes = np.minimum(np.maximum(values - (before + after) / 2, -reach), reach)
    support = np.fmax((votes * (before - after)).cumsum(axis=1), -np.inf)
    plausible = support >= support.max(axis=1, keepdims=True) - POSITION_LIMIT * widening * variance
    found = (
        plausible.argmax(axis=1),
        support.argmax(axis=1),
        values.shape[1] - 1 - plausible[:, ::-1].argmax(axis=1),
    )
    return zip(*((first + at).tolist() for at in found), strict=True)
