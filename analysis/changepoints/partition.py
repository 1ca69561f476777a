"""The first pass over a series: the best piecewise-constant fit, which finds the large shifts.

It is optimal partitioning (Jackson et al. 2005) with an absolute loss, over a grid of levels.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..levels import moves
from ..row_statistics import centred, counts, dots, filled, map_rows, medians

# Distances are in units of UNIT * sqrt(noise), so that a shift must matter beside both noise and level.
UNIT = 0.3
# Beyond this many units, distance counts by its logarithm, so that no spike pays for a segment.
KNEE = 3.0
# What a cut costs, in units times points.
PENALTY = 12.0
# Under this many points a cut costs proportionally less, but never under PENALTY times the noise.
LONG = 200
# Cheaper cuts are dropped if the residuals still correlate by this many standard errors: the level wanders.
WANDERING = 1.5
# The pass is skipped unless neighbours correlate by this many standard errors, as they do across a shift.
MIN_SERIAL_CORRELATION = 4
# A long series is fitted in overlapping blocks, which keeps time and memory linear.
BLOCK = 800
OVERLAP = 100
GRID = np.linspace(0, 1, 16)


def partition(series: Sequence[np.ndarray], noise: Sequence[float]) -> list[list[int]]:
    """The positions at which each fit changes level. Differences of values are shares of the level."""
    cores = [(i, core) for i, values in enumerate(series) for core in range(0, len(values), BLOCK)]
    blocks = [series[i][max(core - OVERLAP, 0) : core + BLOCK + OVERLAP] for i, core in cores]
    cuts: list[list[int]] = [[] for _ in series]
    for (i, core), found in zip(
        cores, map_rows(_fit_blocks, blocks, [noise[i] for i, _ in cores]), strict=True
    ):
        start = max(core - OVERLAP, 0)
        cuts[i] += (start + cut for cut in found if core <= start + cut < core + BLOCK)
    return cuts


def _serial_correlations(values: np.ndarray) -> np.ndarray:
    """How alike neighbours are, in standard errors: Fisher's z of von Neumann's (1941) ratio."""
    steps, away = filled(moves(values)), centred(values)
    squares = dots(away, away)
    correlation = (squares - dots(steps, steps) / 2) / np.where(squares > 0, squares, 1)
    return np.asarray(np.arctanh(correlation.clip(-0.999, 0.999)) * np.sqrt(counts(values)))


def _fit_blocks(values: np.ndarray, noise: np.ndarray) -> list[list[int]]:
    n, unit = counts(values), np.maximum(UNIT * np.sqrt(noise), noise)
    scaled = KNEE * np.arcsinh((values - medians(values)[:, None]) / (unit[:, None] * KNEE))
    penalties = PENALTY * np.maximum(np.minimum(n / LONG, 1), noise / unit)
    cuts: list[list[int]] = [[] for _ in n]
    residuals = scaled.copy()
    for row in np.flatnonzero(_serial_correlations(scaled) >= MIN_SERIAL_CORRELATION):
        cuts[row] = _cheapest_cuts(scaled[row, : n[row]], penalties[row])
        for start, stop in pairwise([0, *cuts[row], n[row]]):
            residuals[row, start:stop] -= scaled[row, start:stop].sum() / (stop - start)
    cheap = np.flatnonzero(np.array(list(map(bool, cuts))) & (penalties < PENALTY))
    for row in cheap[_serial_correlations(residuals[cheap]) > WANDERING]:
        cuts[row] = _cheapest_cuts(scaled[row, : n[row]], PENALTY)
    return cuts


def _cheapest_cuts(scaled: np.ndarray, penalty: float) -> list[int]:
    n, ordered = len(scaled), np.sort(scaled)
    levels = np.concatenate([ordered[n // 16 :: n // 8], ordered[2] + GRID * (ordered[-3] - ordered[2])])
    loss = np.zeros((len(levels), n + 1))
    np.abs(scaled - levels[:, None]).cumsum(axis=1, out=loss[:, 1:])
    # best[t] is the cheapest fit of the first t points. Each round allows it one more cut.
    best, previous = loss.min(axis=0), np.inf
    while (best < previous - 1e-6).any():
        opening = best + penalty - loss
        opening[:, 0] = 0
        total = np.minimum.accumulate(opening, axis=1) + loss
        best, previous = total.min(axis=0), best
    cuts, stop = [], n
    while stop := int(opening[total[:, stop].argmin(), :stop].argmin()):
        cuts.append(stop)
    return cuts[::-1]
