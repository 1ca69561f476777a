"""Statistics of many series at once. Each row is a series, and NaN is a run that it does not have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A matrix of about this size stays in the CPU's cache.
_MATRIX_CELLS = 50_000
_T = TypeVar("_T")


def right_aligned(rows: Sequence[np.ndarray], width: int) -> np.ndarray:
    """The last `width` entries of each row, with every row's newest in the last column."""
    matrix = np.full((len(rows), width), np.nan)
    for target, row in zip(matrix, rows, strict=True):
        target[width - min(len(row), width) :] = row[-width:]
    return matrix


def by_length(rows: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows of one length at a time: their positions, and their matrix."""
    for _, alike in _by_width(map(len, rows)):
        yield np.array(alike), np.array([rows[at] for at in alike])


def map_rows(
    function: Callable[..., Iterable[_T]], rows: Sequence[np.ndarray], *each: Sequence[Any]
) -> list[_T]:
    """Calls the function on matrices of rows that are padded with NaN, and gives its result for each row.

    `each` are further arguments, with an entry for each row. A row's padding depends on its own length alone,
    so that no rounding depends on the other rows.
    """
    found: dict[int, _T] = {}
    for width, alike in _by_width(map(_padded_width, map(len, rows))):
        own = [rows[at] for at in alike]
        matrix = np.full((len(own), width), np.nan)
        matrix[np.arange(width) < np.array(list(map(len, own)))[:, None]] = np.concatenate(own)
        results = function(matrix, *(np.array([argument[at] for at in alike]) for argument in each))
        found.update(zip(alike, results, strict=True))
    return [found[at] for at in range(len(rows))]


@cache
def _padded_width(length: int) -> int:
    step = 1 << max(length.bit_length() - 3, 5)
    return -(-length // step) * step


def _by_width(widths: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
    positions = defaultdict(list)
    for at, width in enumerate(widths):
        positions[width].append(at)
    for width, alike in positions.items():
        most = 1 + _MATRIX_CELLS // max(width, 1)
        yield from ((width, alike[first : first + most]) for first in range(0, len(alike), most))


def by_row(size: int, rows: np.ndarray, found: Iterable[_T]) -> list[list[_T]]:
    """For each of so many rows, what was found in it."""
    own: list[list[_T]] = [[] for _ in range(size)]
    for row, item in zip(rows.tolist(), found, strict=True):
        own[row].append(item)
    return own


def filled(values: np.ndarray) -> np.ndarray:
    """With zero for NaN."""
    return np.where(np.isnan(values), 0, values)


def means(values: np.ndarray) -> np.ndarray:
    found: np.ndarray = filled(values).sum(axis=-1) / counts(values)
    return found


def centred(values: np.ndarray) -> np.ndarray:
    """Each row less its mean, with zero for NaN."""
    return filled(values - means(values)[:, None])


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    found: np.ndarray = np.einsum("...i,...i", a, b)
    return found


def counts(values: np.ndarray) -> np.ndarray:
    found: np.ndarray = (~np.isnan(values)).sum(axis=-1)
    return found


def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """One entry of each row."""
    if values.ndim == 2:  # three times as fast
        return np.asarray(values[np.arange(len(values)), columns])
    return np.take_along_axis(values, columns[..., None], axis=-1)[..., 0]


def medians(values: np.ndarray) -> np.ndarray:
    """As np.nanmedian along the last axis, but several times faster, and silent on an empty row."""
    ordered, n = np.sort(values), counts(values)
    found: np.ndarray = (pick(ordered, np.maximum(n - 1, 0) // 2) + pick(ordered, n // 2)) / 2
    return found


def running_medians(values: np.ndarray, width: int) -> np.ndarray:
    """The median of the `width` points around each point. The ends take that of the nearest full window."""
    inner = medians(sliding_window_view(values, width, axis=1))
    first = np.minimum(values.shape[1] - counts(values), inner.shape[1] - 1)
    windows = np.clip(np.arange(values.shape[1]) - width // 2, first[:, None], inner.shape[1] - 1)
    return np.take_along_axis(inner, windows, axis=1)
