"""The level of a segment, and the difference between two: Yuen's (1974) trimmed-mean test."""

import math
from typing import NamedTuple

import numpy as np

from .distributions import t_isf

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

    @classmethod
    def of(cls, values: np.ndarray, start: int, stop: int) -> "Level":
        return cls.of_rows(values[None, start:stop], start)[0]

    @classmethod
    def of_rows(cls, rows: np.ndarray, start: int = 0) -> list["Level"]:
        n = rows.shape[1]
        cut = (n + 1) // 5
        kept = np.sort(rows)[:, cut : n - cut]
        # Measuring from the least keeps equal values exact.
        least = kept[:, :1]
        winsorized = np.minimum(np.maximum(rows, least), kept[:, -1:]) - least
        winsorized -= winsorized.sum(axis=1, keepdims=True) / n
        squares, products = (
            (winsorized * winsorized).sum(axis=1),
            (winsorized[:, 1:] * winsorized[:, :-1]).sum(axis=1),
        )
        size, found = n - 2 * cut, []
        for low, total, square, product in zip(
            *(own.tolist() for own in (kept[:, 0], kept.sum(axis=1), squares, products)), strict=True
        ):
            figures = (
                (total / size, square / (n - 1) * (n / size) ** 2, product / square)
                if square
                else (low, 0.0, 0.0)
            )
            found.append(cls(start, start + n, *figures))
        return found

    @property
    def size(self) -> int:
        return self.stop - self.start


def levels_between(values: np.ndarray, cuts: list[int]) -> list[Level]:
    return [Level.of(values, a, b) for a, b in zip([0, *cuts], [*cuts, len(values)], strict=True)]


def median(values: np.ndarray) -> float:
    """As np.median, at a fifth of its cost on a few hundred points."""
    ordered, n = np.sort(values), len(values)
    return float(ordered[(n - 1) // 2] + ordered[n // 2]) / 2


def as_shares(values: np.ndarray) -> np.ndarray:
    """The values on a scale where a difference is a share of the level."""
    shares: np.ndarray = np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1)
    return shares


def jitter(values: np.ndarray) -> float:
    """The usual move from one point to the next: a measure of noise that shifts do not disturb."""
    moves = np.abs(values[1:] - values[:-1])
    usual, mean = median(moves), float(moves.sum()) / len(moves)
    # The median alone is zero for rounded values, and blind to a second mode.
    return max(usual, mean / 10) if usual else mean


def smallest_material(noise: float) -> float:
    """The smallest shift that is worth reporting. Both it and the noise are shares of the level."""
    return min(MATERIAL_SHARE, max(CLEAR_OF_NOISE * noise, NEGLIGIBLE_SHARE))


def autocorrelation(centred: np.ndarray) -> float:
    return float(centred[1:] @ centred[:-1]) / (float(centred @ centred) or 1)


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
    old, new = (max(side.variance, variance) / side.size for side in (before, after))
    noisier = before if before.variance / before.size > after.variance / after.size else after
    kept = 0.6 * (noisier.size if noisier.variance > 2 * variance else before.size + after.size)
    return t_isf(0.025, min(max(round(kept) - 1, 2), 200)) * math.sqrt((old * ratio**2 + new) * inflated)


def locate(values: np.ndarray, before: Level, after: Level) -> tuple[int, int, int]:
    """Where one level gives way to the other: the earliest plausible position, the best, and the latest."""
    gap, middle = before.mean - after.mean, (before.mean + after.mean) / 2
    variance = math.prod(_pooled(before, after))
    # Bounding each point's vote keeps a spike from moving the position.
    reach = abs(gap) / 2 + math.sqrt(variance)
    votes = np.minimum(np.maximum(values[before.start : after.stop - 1] - middle, -reach), reach)
    support = (votes * gap).cumsum()
    best = int(support.argmax())
    # Short levels know their variance poorly, so the limit grows as Student's t does.
    widening = (t_isf(0.025, min(round(0.6 * (before.size + after.size)), 200)) / 1.96) ** 2
    plausible = (support >= support[best] - POSITION_LIMIT * widening * variance).nonzero()[0]
    first = before.start + 1
    return first + int(plausible[0]), first + best, first + int(plausible[-1])
