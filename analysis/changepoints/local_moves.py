"""What a few neighbouring runs show: spikes, jumps and brief levels."""

from itertools import pairwise

import numpy as np

from ..levels import as_shares, jitter, median
from ..row_statistics import medians, pick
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
    smooth = smoothed(values)
    shares, smooth_shares = as_shares(np.stack([values, smooth]))
    reach = FAR * jitter(shares)
    spikes = (np.abs(shares - smooth_shares) > reach).nonzero()[0]
    if not 0 < len(spikes) <= MOST_SPIKES:
        return values
    visits = np.abs(shares[spikes, None] - smooth_shares).min(axis=1) < reach / 2
    if visits.sum() > max(MOST_VISITS * len(values), 1):
        spikes = spikes[~visits]
    values = values.copy()
    values[spikes] = smooth[spikes]
    return values


def smoothed(values: np.ndarray) -> np.ndarray:
    """Along the last axis, each value held between the levels on its two sides."""
    # A level is the median of three points; at the ends of the series, of five.
    inner = _middle(values[..., 1:-3], values[..., 2:-2], values[..., 3:-1])
    first, last = (np.sort(end)[..., [2] * 4] for end in (values[..., :5], values[..., -5:]))
    levels = np.concatenate([first, inner, last], axis=-1)
    return _middle(levels[..., :-4], values, levels[..., 4:])


def _middle(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    middle: np.ndarray = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle


def jumps(values: np.ndarray) -> list[int]:
    """The positions at which one run moved far from the last, and the level moved with it."""
    shares = as_shares(values)
    least = max(JUMP_MOVES * median(np.abs(np.diff(shares))), JUMP_SHARE)
    at, before, after = _around_moves(shares, least, JUMP_RUNS)
    if not len(at):
        return []
    lasting = (medians(after) - medians(before)) * np.sign(after[:, 0] - before[:, -1])
    return list(map(int, at[lasting > least]))


def clean_steps(shares: np.ndarray, noise: float) -> list[int]:
    """The first position after each clean step. Outliers beside a step do not hide it."""
    least, found = max(JUMP_MOVES * noise, JUMP_SHARE), set()
    for runs in CLEAN_RUNS:
        at, before, after = _around_moves(shares, (1 - 2 * ON_LEVEL) * least, runs)
        if not len(at):
            break
        old, new = _majority_level(before), _majority_level(after)
        reach = ON_LEVEL * np.abs(new - old)
        clean = (np.abs(new - old) > least)[:, 0] & (np.abs(before - old) < reach)[:, -1]
        for side, own, other in ((before, old, new), (after, new, old)):
            clean &= (np.abs(side - own) < reach).sum(axis=1) > runs // 2
            clean &= ~(np.abs(side - other) < reach).any(axis=1)
        found.update(at[clean].tolist())
    return sorted(found)


def _around_moves(shares: np.ndarray, least: float, runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions just after larger moves than this, each with so many runs before it and from it on."""
    at = (np.abs(np.diff(shares)) > least).nonzero()[0] + 1
    at = at[(at >= runs) & (at <= len(shares) - runs)]
    after = at[:, None] + np.arange(runs)
    return at, shares[after - runs], shares[after]


def _majority_level(rows: np.ndarray) -> np.ndarray:
    """The middle of each row's tightest majority, which no outlier moves (Rousseeuw's shortest half)."""
    ordered, half = np.sort(rows), rows.shape[1] // 2
    tightest = (ordered[:, half:] - ordered[:, :-half]).argmin(axis=1)
    return pick(ordered, tightest + (half + 1) // 2)[:, None]


def far_streaks(values: np.ndarray, cuts: list[int]) -> list[tuple[int, int]]:
    """Between the cuts, where three runs or more in a row lie far to one side, such as at zero."""
    shares, n = as_shares(values), len(values)
    away = np.concatenate([part - median(part) for part in np.split(shares, cuts)])
    far = np.abs(away) > max(STREAK_MOVES * median(np.abs(np.diff(shares))), STREAK_SHARE)
    if np.count_nonzero(far) < MIN_AT_END:
        return []
    found = []
    for start, stop in pairwise((np.diff(np.sign(away) * far).nonzero()[0] + 1).tolist()):
        inside = all(cut <= start - MIN_AT_END or cut >= stop + MIN_AT_END for cut in (0, *cuts))
        if far[start] and stop - start >= MIN_AT_END and inside and not (far[start - 1] or far[stop]):
            others = np.count_nonzero(np.abs(away) > np.abs(away[start:stop]).min() / 2) - (stop - start)
            if n * ((others + 0.5) / n) ** MIN_AT_END < STREAK_CHANCE:
                found.append((start, stop))
    return found
