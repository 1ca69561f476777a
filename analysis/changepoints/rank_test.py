"""The second pass: a rank test inside one segment, which finds small, recent and brief shifts."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..levels import Level, autocorrelations, jitters, levels_of, separation, smallest_material
from ..row_statistics import by_row, centred, counts, dots, map_rows, pick

MIN_POINTS = 8
# A shift has lasted once this many points follow it.
MIN_AT_END = 3
MIN_INSIDE = 4
# The likelihood ratio that a split must reach is this plus the log of the number of points.
MIN_EVIDENCE = 9.5
# A brief shift in the past has many places to arise by chance, and matters less. So it must stand this many
# standard errors apart, and move the mean of the series (or of 500 points of a longer one) by this share.
BRIEF = 10
MIN_PAST_SEPARATION = 10
MIN_PAST_WEIGHT = 0.001
LONGEST_HISTORY = 500
# Where points jump about this many times more than is usual, it is a burst of noise, and only a shift
# of CLEAR_JUMPS such jumps counts.
NOISE_BURST = 2
CLEAR_JUMPS = 5
# Ranks ignore the size of a step, so in a short series a split that explains this much also counts.
SHORT = 60
OBVIOUS_SHARE = 0.85
# Points whose score is beyond this lengthen a window, and the others shorten it: a CUSUM (Page 1954).
ALLOWANCE = 0.7


class Segment(NamedTuple):
    series: np.ndarray
    first: int
    end: int
    noise: float  # of the whole series

    @property
    def values(self) -> np.ndarray:
        return self.series[self.first : self.end]


class _Window(NamedTuple):
    start: int
    stop: int
    dependent: bool  # autocorrelation could have made it


def scan(segments: Sequence[Segment]) -> list[list[int]]:
    """In each segment, one cut where the level shifts, two around a temporary shift, or none.

    Each needs MIN_POINTS values.
    """
    parts = [segment.values for segment in segments]
    candidates = map_rows(_candidates, parts, [smallest_material(segment.noise) for segment in segments])
    windows = [(i, window) for i, own in enumerate(candidates) for window in own]
    sides: list[np.ndarray] = []
    for i, (start, stop, _) in windows:
        sides += parts[i][start:stop], np.concatenate([parts[i][:start], parts[i][stop:]])
    levels, roughness = levels_of(sides), map_rows(jitters, sides)
    found: list[list[int]] = [[] for _ in segments]
    for k, (i, window) in enumerate(windows):
        both = slice(2 * k, 2 * k + 2)
        if not found[i] and _holds(segments[i], window, levels[both], roughness[both]):
            found[i] = [at for at in window[:2] if at < len(parts[i])]
    return found


def _holds(segment: Segment, window: _Window, levels: list[Level], roughness: list[float]) -> bool:
    """`levels` and `roughness` are of the window, and of the rest of the segment."""
    (series, first, end, noise), (start, stop, dependent), (inside, outside) = segment, window, levels
    n, gap, current = end - first, abs(inside.mean - outside.mean), first + stop == len(series)
    # The present level may be rougher than the old one: regressions often are.
    roughest = roughness[1] if current else max(roughness)
    if gap <= smallest_material(noise) or roughest > max(NOISE_BURST * noise, gap / CLEAR_JUMPS):
        return False
    if stop < n or start < min(BRIEF, n / 3) or (not current and n - start < BRIEF):
        weight = gap * min(inside.size, outside.size) / min(len(series), LONGEST_HISTORY)
        return weight >= MIN_PAST_WEIGHT and separation(inside, outside) >= MIN_PAST_SEPARATION
    return not dependent


def _candidates(values: np.ndarray, material: np.ndarray) -> list[list[_Window]]:
    """Each row's windows that shuffling would not give, likeliest first."""
    n, order = counts(values), np.fmin(values, np.inf).argsort()
    ordered = np.take_along_axis(values, order, axis=1)
    varies = pick(ordered, n - MIN_AT_END) - ordered[:, MIN_AT_END - 1] > material

    short = np.flatnonzero(varies & (n <= SHORT))
    away = centred(values[short])
    share, start, stop = _windows(away / np.sqrt(dots(away, away) / n[short])[:, None], n[short])
    obvious = share >= OBVIOUS_SHARE
    found = [
        (short[obvious.nonzero()[0]], start[obvious], stop[obvious], np.zeros(obvious.sum(), dtype=bool))
    ]

    scores, size = _rank_scores(ordered, order, n), n[:, None]
    share, start, stop = _windows(scores, n)
    needed = MIN_EVIDENCE + np.log(size) + (stop < size) * 2 * np.log(size / np.maximum(stop - start, 1))
    evidence = -size * np.log(np.maximum(1 - share, 1e-9))
    clear = (evidence >= needed) & varies[:, None]
    rows, start, stop = clear.nonzero()[0], start[clear], stop[clear]
    dependent = evidence[clear] < needed[clear] * _dependence(scores[rows], n[rows], start, stop)
    found.append((rows, start, stop, dependent))
    rows, *windows = map(np.concatenate, zip(*found, strict=True))
    return by_row(len(values), rows, map(_Window, *(column.tolist() for column in windows)))


def _rank_scores(ordered: np.ndarray, order: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Logistic scores of mid-ranks. Ties shrink them, which makes rounded values err towards no change."""
    width, size = ordered.shape[1], n[:, None]
    # Equal values share the sum of their first and last place.
    places, rises = np.arange(width), ordered[:, 1:] != ordered[:, :-1]
    first, last = np.zeros_like(order), np.full_like(order, width - 1)
    first[:, 1:] = np.maximum.accumulate(rises * places[1:], axis=1)
    last[:, -2::-1] -= np.maximum.accumulate(rises[:, ::-1] * places[1:], axis=1)
    logs = np.append(np.log(np.arange(1, 2 * width)), np.full(2 * width, np.nan))
    scores = np.empty(ordered.shape)
    np.put_along_axis(scores, order, logs[first + last] - logs[2 * size - 2 - first - last], axis=1)
    return centred(scores / np.array(list(map(_logit_deviation, n.tolist())))[:, None])


@cache
def _logit_deviation(n: int) -> float:
    logs = np.log(np.arange(1, 2 * n, 2))
    return float((logs - logs[::-1]).std())


def _windows(scores: np.ndarray, n: np.ndarray) -> list[np.ndarray]:
    """The best tail, high window and low window of standard scores, as three columns, the best first.

    It gives the share of variance that each explains, its start and its stop.
    """
    sums, position, size = np.zeros((len(n), scores.shape[1] + 1)), np.arange(scores.shape[1] + 1), n[:, None]
    scores.cumsum(axis=1, out=sums[:, 1:])
    is_inner = (position >= MIN_AT_END) & (position <= size - MIN_AT_END)
    starts = [np.where(is_inner, sums**2 / np.maximum(position * (size - position), 1), -1).argmax(axis=1)]
    stops = [n]
    for walk in (sums - ALLOWANCE * position, -sums - ALLOWANCE * position):
        stops.append((walk - np.minimum.accumulate(walk, axis=1)).argmax(axis=1))
        starts.append(np.where(position <= stops[-1][:, None], walk, np.inf).argmin(axis=1))
    start, stop, rows = np.transpose(starts), np.transpose(stops), np.arange(len(n))[:, None]
    length = stop - start
    share = (sums[rows, stop] - sums[rows, start]) ** 2 / np.maximum(length * (size - length), 1)
    share[:, 1:] *= ((length >= MIN_INSIDE) & (start > 0) & (stop < size))[:, 1:]
    best_first = np.lexsort((-stop, -start, -share))
    return [own[rows, best_first] for own in (share, start, stop)]


def _dependence(scores: np.ndarray, n: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """How much autocorrelation overstates the evidence, once the shift, or else a trend, is taken out."""
    position = np.arange(scores.shape[1])
    step = (position >= start[:, None]) & (position < stop[:, None])
    shapes = (centred(np.where(position < n[:, None], shape, np.nan)) for shape in (step, position))
    rho = np.minimum(
        *(autocorrelations(scores - s * (dots(scores, s) / dots(s, s))[:, None]) for s in shapes)
    )
    return np.asarray((1 + rho) / (1 - rho))
