"""What a few neighbouring runs show: spikes, jumps and brief levels. Each row is a series."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..levels import as_shares, jitters, moves
from ..row_statistics import by_row, counts, map_rows, medians, pick
from .rank_test import MIN_AT_END

# A spike lies this many usual moves outside the levels on its two sides.
FAR = 4
# More spikes than this are ordinary noise, which ranks and trimmed means allow for.
MOST_SPIKES = 5
# Spikes to a level that the series holds elsewhere are a second mode, if over this share of runs make them.
MOST_VISITS = 0.05
# A jump is this many usual moves and this share of the level, and lasts in the median of so many runs.
JUMP_MOVES = 4
JUMP_SHARE = 0.03
JUMP_RUNS = 5
# A clean step parts two levels of which each holds most of so many runs on its side, and none on the other.
# A run is on a level if it lies within this share of the step from it.
CLEAN_RUNS = (6, 10)
ON_LEVEL = 0.15
# A streak too brief for the other tests is a level if it lies this many usual moves and this share of the
# level away, and if the series' other outliers would fall in a row with less than this chance.
STREAK_MOVES = 10
STREAK_SHARE = 0.2
STREAK_CHANCE = 0.02


def without_spikes(values: np.ndarray) -> np.ndarray:
    """The values, with each spike of one or two points moved to the nearer of the levels beside it."""
    smooth = _smoothed(values)
    shares, smooth_shares = np.hsplit(as_shares(np.hstack([values, smooth])), 2)
    reach = FAR * jitters(shares)[:, None]
    spikes = np.abs(shares - smooth_shares) > reach
    spikes &= spikes.sum(axis=1, keepdims=True) <= MOST_SPIKES
    rows, at = spikes.nonzero()
    visits = (np.abs(shares[rows, at, None] - smooth_shares[rows]) < reach[rows] / 2).any(axis=1)
    has_mode = np.bincount(rows[visits], minlength=len(values)) > np.maximum(MOST_VISITS * counts(values), 1)
    spikes[rows, at] = ~(visits & has_mode[rows])
    return np.where(spikes, smooth, values)


def _smoothed(values: np.ndarray) -> np.ndarray:
    """Each value held between the levels on its two sides."""
    # A level is the median of three points; at the ends of the series, of five.
    rows, ends = np.arange(len(values))[:, None], counts(values)[:, None]
    levels = np.full((len(values), values.shape[1] + 4), np.nan)
    levels[:, 4:-4] = _middle(values[:, 1:-3], values[:, 2:-2], values[:, 3:-1])
    levels[:, :4] = np.sort(values[:, :5])[:, 2:3]
    levels[rows, ends + np.arange(4)] = np.sort(values[rows, ends - 1 - np.arange(5)])[:, 2:3]
    return _middle(levels[:, :-4], values, levels[:, 4:])


def _middle(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    middle: np.ndarray = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle


def jumps(values: np.ndarray) -> list[list[int]]:
    """The positions at which one run moved far from the last, and the level moved with it."""
    shares = as_shares(values)
    least = np.maximum(JUMP_MOVES * medians(moves(shares)), JUMP_SHARE)
    rows, at, before, after = _around_moves(shares, least, JUMP_RUNS)
    lasts = (medians(after) - medians(before)) * np.sign(after[:, 0] - before[:, -1]) > least[rows]
    return by_row(len(values), rows[lasts], at[lasts].tolist())


def clean_steps(shares: np.ndarray, noise: np.ndarray) -> list[list[int]]:
    """The first position after each clean step. Outliers beside a step do not hide it."""
    least, found = np.maximum(JUMP_MOVES * noise, JUMP_SHARE), np.zeros(shares.shape, dtype=bool)
    for runs in CLEAN_RUNS:
        rows, at, before, after = _around_moves(shares, (1 - 2 * ON_LEVEL) * least, runs)
        old, new = _majority_level(before), _majority_level(after)
        reach = ON_LEVEL * np.abs(new - old)
        clean = (np.abs(new - old)[:, 0] > least[rows]) & (np.abs(before - old) < reach)[:, -1]
        for side, own, other in ((before, old, new), (after, new, old)):
            clean &= (np.abs(side - own) < reach).sum(axis=1) > runs // 2
            clean &= ~(np.abs(side - other) < reach).any(axis=1)
        found[rows[clean], at[clean]] = True
    rows, at = found.nonzero()
    return by_row(len(shares), rows, at.tolist())


def _around_moves(shares: np.ndarray, least: np.ndarray, runs: int) -> tuple[np.ndarray, ...]:
    """The rows and positions just after larger moves than this, and so many runs before and from each."""
    rows, at = (moves(shares) > least[:, None]).nonzero()
    inside = (at + 1 >= runs) & (at + 1 <= counts(shares)[rows] - runs)
    rows, at = rows[inside], at[inside] + 1
    after = at[:, None] + np.arange(runs)
    return rows, at, shares[rows[:, None], after - runs], shares[rows[:, None], after]


def _majority_level(rows: np.ndarray) -> np.ndarray:
    """The middle of each row's tightest majority, which no outlier moves (Rousseeuw's shortest half)."""
    ordered, half = np.sort(rows), rows.shape[1] // 2
    tightest = (ordered[:, half:] - ordered[:, :-half]).argmin(axis=1)
    return pick(ordered, tightest + (half + 1) // 2)[:, None]


def far_streaks(series: Sequence[np.ndarray], cuts: Sequence[list[int]]) -> list[list[tuple[int, int]]]:
    """Between the cuts, where three runs or more in a row lie far to one side, such as at zero."""
    segments = [[0, *own, len(values)] for values, own in zip(series, cuts, strict=True)]
    return map_rows(
        lambda rows, own: _far_streaks(rows, [segments[i] for i in own]), series, range(len(series))
    )


def _far_streaks(values: np.ndarray, bounds: list[list[int]]) -> Iterator[list[tuple[int, int]]]:
    shares = as_shares(values)
    parts = [shares[row, start:stop] for row, own in enumerate(bounds) for start, stop in pairwise(own)]
    away = shares.copy()
    away[~np.isnan(shares)] -= np.repeat(map_rows(medians, parts), list(map(len, parts)))
    far = np.abs(away) > np.maximum(STREAK_MOVES * medians(moves(shares)), STREAK_SHARE)[:, None]
    has_streak = (far[:, :-2] & far[:, 1:-1] & far[:, 2:]).any(axis=1)
    for row, (*cuts, n) in enumerate(bounds):
        yield _unlikely_streaks(away[row, :n], far[row, :n], cuts) if has_streak[row] else []


def _unlikely_streaks(away: np.ndarray, far: np.ndarray, starts: list[int]) -> list[tuple[int, int]]:
    n, found = len(away), []
    for start, stop in pairwise((np.diff(np.sign(away) * far).nonzero()[0] + 1).tolist()):
        inside = all(cut <= start - MIN_AT_END or cut >= stop + MIN_AT_END for cut in starts)
        if far[start] and stop - start >= MIN_AT_END and inside and not (far[start - 1] or far[stop]):
            others = np.count_nonzero(np.abs(away) > np.abs(away[start:stop]).min() / 2) - (stop - start)
            if n * ((others + 0.5) / n) ** MIN_AT_END < STREAK_CHANCE:
                found.append((start, stop))
    return found
