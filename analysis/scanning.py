"""The second pass: a rank test inside one segment, which finds small, recent and brief shifts."""

import math
from collections.abc import Iterator

import numpy as np

from .levels import Level, autocorrelation, separation, smallest_material

MIN_POINTS = 8
# A shift has lasted once this many points follow it.
MIN_AT_END = 3
MIN_INSIDE = 4
# The likelihood ratio that a split must reach. Shuffled series reach it about once in 300.
MIN_EVIDENCE = 14
# A stretch that comes back to the old level could be anywhere, and matters less: it must be plain.
MIN_EXCURSION_ERRORS = 10
# Ranks cannot tell a cliff from a kerb, so in a short series a split that explains this much also counts.
SHORT = 60
OBVIOUS_SHARE = 0.85
# Points whose score is beyond this draw a stretch out; the others wear it down (Page 1954).
ALLOWANCE = 0.7


def scan(values: np.ndarray, noise: float) -> list[int]:
    """One cut where the level shifts, two around a stretch that stands apart, or none."""
    n = len(values)
    if n < MIN_POINTS:
        return []
    ordered = np.sort(values)
    if ordered[-MIN_AT_END] - ordered[MIN_AT_END - 1] <= smallest_material(ordered[n // 2], noise):
        return []
    for start, stop in _candidates(values, ordered):
        inside = Level.of(values, start, stop)
        outside = Level.of(np.concatenate([values[:start], values[stop:]]), 0, n - inside.size)
        if abs(inside.mean - outside.mean) > smallest_material(outside.mean, noise):
            if stop == n:
                return [start]
            if separation(inside, outside) >= MIN_EXCURSION_ERRORS:
                return [start, stop]
    return []


def _candidates(values: np.ndarray, ordered: np.ndarray) -> Iterator[tuple[int, int]]:
    """The stretches that chance does not explain, likeliest first."""
    n = len(values)
    if n <= SHORT:
        standard = (values - values.mean()) / values.std()
        yield from ((start, stop) for share, start, stop in _stretches(standard) if share >= OBVIOUS_SHARE)
    # Logistic scores of mid-ranks. Ties shrink them, which makes rounded values err towards no change.
    rank = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * n)
    scores = np.log(rank / (1 - rank)) / math.sqrt(math.pi**2 / 3 * (1 - 1.6 * n**-0.8))
    scores -= scores.sum() / n
    for share, start, stop in _stretches(scores):
        needed = MIN_EVIDENCE + (2 * math.log(n / (stop - start)) if stop < n else 0)
        evidence = -n * math.log(max(1 - share, 1e-9))
        if evidence >= needed and evidence >= needed * _dependence(scores, start, stop):
            yield start, stop


def _stretches(scores: np.ndarray) -> list[tuple[float, int, int]]:
    """The best tail, high stretch and low stretch of standard scores, by the share of variance explained."""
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
