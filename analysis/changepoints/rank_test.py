"""The second pass: a rank test inside one segment, which finds small, recent and brief shifts."""

import math
from collections.abc import Iterator

import numpy as np

from ..levels import Level, autocorrelation, jitter, separation, smallest_material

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


def scan(series: np.ndarray, first: int, end: int, noise: float) -> list[int]:
    """Within series[first:end], one cut where the level shifts, two around a temporary shift, or none."""
    values, n, newest = series[first:end], end - first, end == len(series)
    if n < MIN_POINTS:
        return []
    ordered = np.sort(values)
    if ordered[-MIN_AT_END] - ordered[MIN_AT_END - 1] <= smallest_material(noise):
        return []
    for start, stop, dependent in _candidates(values, ordered):
        window, rest = values[start:stop], np.concatenate([values[:start], values[stop:]])
        inside, outside = Level.of(window, 0, len(window)), Level.of(rest, 0, len(rest))
        gap, current = abs(inside.mean - outside.mean), newest and stop == n
        # The present level may be rougher than the old one: regressions often are.
        roughness = max(jitter(rest), 0 if current else jitter(window))
        if gap <= smallest_material(noise) or roughness > max(NOISE_BURST * noise, gap / CLEAR_JUMPS):
            continue
        if stop < n or start < min(BRIEF, n / 3) or (not current and n - start < BRIEF):
            weight = gap * min(inside.size, outside.size) / min(len(series), LONGEST_HISTORY)
            holds = weight >= MIN_PAST_WEIGHT and separation(inside, outside) >= MIN_PAST_SEPARATION
        else:
            holds = not dependent
        if holds:
            return [start] if stop == n else [start, stop]
    return []


def _candidates(values: np.ndarray, ordered: np.ndarray) -> Iterator[tuple[int, int, bool]]:
    """The windows that shuffling would not give, likeliest first, and whether autocorrelation could."""
    n = len(values)
    if n <= SHORT:
        for share, start, stop in _windows((values - values.mean()) / values.std()):
            if share >= OBVIOUS_SHARE:
                yield start, stop, False
    # Logistic scores of mid-ranks. Ties shrink them, which makes rounded values err towards no change.
    twice_rank = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    logs = np.log(np.arange(1, 2 * n))
    logits = logs - logs[::-1]
    scores = logits[twice_rank - 1] / math.sqrt(logits[::2] @ logits[::2] / n)
    scores -= scores.sum() / n
    for share, start, stop in _windows(scores):
        needed = MIN_EVIDENCE + math.log(n) + (2 * math.log(n / (stop - start)) if stop < n else 0)
        evidence = -n * math.log(max(1 - share, 1e-9))
        if evidence >= needed:
            yield start, stop, evidence < needed * _dependence(scores, start, stop)


def _windows(scores: np.ndarray) -> list[tuple[float, int, int]]:
    """The best tail, high window and low window of standard scores, by the share of variance explained."""
    n = len(scores)
    sums, position = np.zeros(n + 1), np.arange(n + 1)
    scores.cumsum(out=sums[1:])
    inner = position[MIN_AT_END:-MIN_AT_END]
    found = [(MIN_AT_END + int((sums[inner] ** 2 / (inner * (n - inner))).argmax()), n)]
    for walk in (sums - ALLOWANCE * position, -sums - ALLOWANCE * position):
        stop = int((walk - np.minimum.accumulate(walk)).argmax())
        start = int(walk[: stop + 1].argmin())
        if stop - start >= MIN_INSIDE and start > 0 and stop < n:
            found.append((start, stop))
    shares = (float(sums[b] - sums[a]) ** 2 / ((b - a) * (n - b + a)) for a, b in found)
    return sorted(((share, a, b) for share, (a, b) in zip(shares, found, strict=True)), reverse=True)


def _dependence(scores: np.ndarray, start: int, stop: int) -> float:
    """How much autocorrelation overstates the evidence, once the shift, or else a trend, is taken out."""
    n = len(scores)
    step = np.zeros(n)
    step[start:stop] = 1
    shapes = step - (stop - start) / n, np.arange(n) - (n - 1) / 2
    rho = min(autocorrelation(scores - shape * (scores @ shape / (shape @ shape))) for shape in shapes)
    return (1 + rho) / (1 - rho)
