"""The first pass over a series: the best piecewise-constant fit, which finds the large shifts.

It is optimal partitioning (Jackson et al. 2005) with an absolute loss, over a grid of levels.
"""

import math

import numpy as np

from ..levels import median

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


def partition(values: np.ndarray, noise: float) -> list[int]:
    """The positions at which the fit changes level. Differences of values are shares of the level."""
    cuts: list[int] = []
    for core in range(0, len(values), BLOCK):
        start = max(core - OVERLAP, 0)
        found = _fit_block(values[start : core + BLOCK + OVERLAP], noise)
        cuts += (start + cut for cut in found if core <= start + cut < core + BLOCK)
    return cuts


def _serial_correlation(values: np.ndarray) -> float:
    """How alike neighbours are, in standard errors: Fisher's z of von Neumann's (1941) ratio."""
    moves, centred = values[1:] - values[:-1], values - values.sum() / len(values)
    if not (squares := float(centred @ centred)):
        return 0
    correlation = 1 - float(moves @ moves) / (2 * squares)
    return math.atanh(min(correlation, 0.999)) * math.sqrt(len(values))


def _fit_block(values: np.ndarray, noise: float) -> list[int]:
    unit = max(UNIT * math.sqrt(noise), noise)
    scaled = KNEE * np.arcsinh((values - median(values)) / (unit * KNEE))
    if _serial_correlation(scaled) < MIN_SERIAL_CORRELATION:
        return []
    penalty = PENALTY * max(min(len(values) / LONG, 1), noise / unit)
    cuts = _cheapest_cuts(scaled, penalty)
    if cuts and penalty < PENALTY:
        residuals = np.concatenate([part - part.mean() for part in np.split(scaled, cuts)])
        if _serial_correlation(residuals) > WANDERING:
            return _cheapest_cuts(scaled, PENALTY)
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
