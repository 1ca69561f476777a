"""Tells quickly, for many series at once, which cannot have a shift. Most have none, and a search is slow.

Each test is that of a pass of the search, with a lower bar.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..row_statistics import by_length, medians, pick
from .local_moves import FAR, STREAK_SHARE, smoothed
from .partition import KNEE, MIN_SERIAL_CORRELATION, UNIT
from .rank_test import ALLOWANCE, MIN_AT_END, MIN_EVIDENCE, MIN_INSIDE, MIN_POINTS, OBVIOUS_SHARE, SHORT

_BAR = 0.9
# A drift needs about six standard errors as a ramp, and so over this many as a straight line.
_SLOPE_ERRORS = 3.5
# Screening fewer series of one length saves nothing.
_FEWEST = 4


def may_shift(series: Sequence[np.ndarray]) -> np.ndarray:
    """False for each series in which a search would find nothing."""
    possible = np.ones(len(series), dtype=bool)
    for rows, values in by_length(series):
        if values.shape[1] < MIN_POINTS:
            possible[rows] = False
        elif len(rows) >= _FEWEST:
            screened = values.min(axis=1) > 0
            possible[rows[screened]] = _may_shift(np.log(values[screened]))
            possible[rows[np.ptp(values, axis=1) == 0]] = False
    return possible


def _may_shift(logs: np.ndarray) -> np.ndarray:
    """The search may or may not set spikes aside first, so series that have any are tested both ways."""
    smooth, noise, away = smoothed(logs), _jitters(logs), logs - medians(logs)[:, None]
    spikes = np.abs(logs - smooth) > FAR * noise
    possible, spiky = _has_a_pattern(away, noise), spikes.any(axis=1)
    calm = np.where(spikes[spiky], smooth[spiky], logs[spiky])
    possible[spiky] |= _has_a_pattern(calm - medians(calm)[:, None], _jitters(calm))
    # A streak adds to the jitter itself, so the bar for it is lower still.
    far = np.abs(away) > np.maximum(FAR * noise, _BAR * STREAK_SHARE)
    possible |= (far[:, :-2] & far[:, 1:-1] & far[:, 2:]).any(axis=1)
    return possible


def _jitters(logs: np.ndarray) -> np.ndarray:
    moves = np.abs(np.diff(logs))
    usual, mean = medians(moves), moves.mean(axis=1)
    return np.asarray(np.where(usual > 0, np.maximum(usual, mean / 10), np.maximum(mean, 1e-300))[:, None])


def _has_a_pattern(logs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each row of `logs` has a median of zero."""
    n = logs.shape[1]
    unit = np.maximum(UNIT * np.sqrt(noise), noise)
    scaled = _standardized(np.arcsinh(logs / (unit * KNEE)))
    correlation = 1 - (np.diff(scaled) ** 2).sum(axis=1) / (2 * n)
    found: np.ndarray = correlation >= math.tanh(_BAR * MIN_SERIAL_CORRELATION / math.sqrt(n))

    scores = _rank_scores(logs)
    for share, length, inside in _windows(scores):
        needed = MIN_EVIDENCE + math.log(n) + inside * 2 * np.log(n / length)
        found |= share >= -np.expm1(-_BAR * needed / n)
    if n <= SHORT:
        values, line = _standardized(logs), _standardized(np.arange(n)[None])[0]
        for share, _, _ in _windows(values):
            found |= share >= _BAR * OBVIOUS_SHARE
        for each in (values, scores):
            found |= (each @ line / n) ** 2 >= _SLOPE_ERRORS**2 / (_SLOPE_ERRORS**2 + n - 2)
    return found


def _standardized(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    deviation = centred.std(axis=1, keepdims=True)
    found: np.ndarray = centred / np.where(deviation > 0, deviation, np.inf)
    return found


def _rank_scores(values: np.ndarray) -> np.ndarray:
    """The logistic scores of mid-ranks, as the rank test has them."""
    n = values.shape[1]
    order = values.argsort()
    # Equal values share the sum of their first and last place.
    rises, places = np.diff(np.take_along_axis(values, order, axis=1)) > 0, np.arange(n)
    first = np.maximum.accumulate(np.pad(rises, ((0, 0), (1, 0))) * places, axis=1)
    from_end = np.maximum.accumulate(np.pad(rises[:, ::-1], ((0, 0), (1, 0))) * places, axis=1)[:, ::-1]
    doubled = np.empty_like(order)
    np.put_along_axis(doubled, order, first + n - 1 - from_end, axis=1)
    logs = np.log(np.arange(1, 2 * n))
    logits = logs - logs[::-1]
    scores = logits[doubled] / math.sqrt(logits[::2] @ logits[::2] / n)
    found: np.ndarray = scores - scores.mean(axis=1, keepdims=True)
    return found


def _windows(scores: np.ndarray) -> list[tuple[np.ndarray, np.ndarray | int, bool]]:
    """For the best tail, high window and low window: the share explained, its length, and if it is inside."""
    n = scores.shape[1]
    sums, position = np.pad(scores.cumsum(axis=1), ((0, 0), (1, 0))), np.arange(n + 1)
    inner = position[MIN_AT_END:-MIN_AT_END]
    found: list[tuple[np.ndarray, np.ndarray | int, bool]] = [
        ((sums[:, inner] ** 2 / (inner * (n - inner))).max(axis=1), n, False)
    ]
    for walk in (sums - ALLOWANCE * position, -sums - ALLOWANCE * position):
        stop = (walk - np.minimum.accumulate(walk, axis=1)).argmax(axis=1)
        start = np.where(position <= stop[:, None], walk, np.inf).argmin(axis=1)
        length = (stop - start).clip(1, n - 1)
        share = (pick(sums, stop) - pick(sums, start)) ** 2 / (length * (n - length))
        found.append((share * (length >= MIN_INSIDE), length, True))
    return found
