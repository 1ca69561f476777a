"""Statistics of many series at once. Each row is a series, and NaN is a run that it does not have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A matrix of about this size stays in the CPU's cache.
_MATRIX_CELLS = 50_000


def right_aligned(rows: Sequence[np.ndarray], width: int, fill: float = np.nan) -> np.ndarray:
    """The last `width` entries of each row, with every row's newest in the last column."""
    matrix = np.full((len(rows), width), fill)
    for target, row in zip(matrix, rows, strict=True):
        target[width - min(len(row), width) :] = row[-width:]
    return matrix


def by_length(rows: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows of one length at a time: their positions, and their matrix."""
    positions = defaultdict(list)
    for at, row in enumerate(rows):
        positions[len(row)].append(at)
    for length, alike in positions.items():
        most = 1 + _MATRIX_CELLS // max(length, 1)
        for first in range(0, len(alike), most):
            yield (
                np.array(alike[first : first + most]),
                np.array([rows[at] for at in alike[first : first + most]]),
            )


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


def group_medians(values: np.ndarray, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The median and the count of each of the groups 0 to size - 1. An empty group has the median 0."""
    # As np.lexsort, but several times faster: plain sorts use the CPU's vector instructions.
    order = values.argsort()
    keys = np.sort(groups[order].astype(np.int64) << 32 | np.arange(len(order)))
    ordered = np.append(values[order[keys & 0xFFFFFFFF]], 0)
    n = np.bincount(groups, minlength=size)
    start = n.cumsum() - n
    return np.where(n > 0, (ordered[start + (n - 1) // 2] + ordered[start + n // 2]) / 2, 0), n
