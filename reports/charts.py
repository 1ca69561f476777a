"""Charts made of text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .wording import number

_EIGHTHS = " ▏▎▍▌▋▊▉█"
_BAR_WIDTH = 40
_BINS = 8
_ROWS = 7
_COLUMNS = 65


def histogram(values: np.ndarray) -> str:
    """One bar a line, the highest values first, as in `trend`. Few distinct values get a bar each."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _BINS:
        names = _aligned(distinct)
    else:
        edges = np.linspace(distinct[0], distinct[-1], _BINS + 1)
        counts = np.bincount(edges[1:-1].searchsorted(values, "right"), minlength=_BINS)
        bounds = _aligned(edges)
        names = [f"{low} to {high}" for low, high in pairwise(bounds)]
    bars = (_bar(n / counts.max()) for n in counts)
    lines = [
        f"{name} │{bar} {n}" if n else f"{name} │" for name, bar, n in zip(names, bars, counts, strict=True)
    ]
    return "\n".join(reversed(lines))


def trend(values: np.ndarray, marked: Sequence[int], cuts: Sequence[int]) -> str:
    """Every point, oldest first, with the marked ones as ! and the cuts on the axis as ^."""
    n, low, high = len(values), values.min(), values.max()
    width = min(_COLUMNS, n * max(min(_COLUMNS // n, 3), 1))
    columns = np.arange(n) * width // n
    rows = np.rint((high - values) / (high - low) * (_ROWS - 1)).astype(int)
    grid = np.full((_ROWS, width), " ")
    grid[rows, columns] = "•"
    grid[rows[list(marked)], columns[list(marked)]] = "!"
    axis = np.full(width, "─")
    axis[columns[list(cuts)]] = "^"
    names = _aligned(np.linspace(high, low, _ROWS))
    blank = " " * len(names[0])
    lines = [
        f"{blank if r % 3 else names[r]} {'│' if r % 3 else '┤'}{''.join(grid[r])}" for r in range(_ROWS)
    ]
    return "\n".join([*lines, f"{blank} └{''.join(axis)}"])


def outcomes(passed: np.ndarray) -> str:
    """The newest runs, oldest first: a dot for a pass, an x for a failure."""
    return "".join("·" if ok else "x" for ok in passed[-_COLUMNS:])


def _bar(share: float) -> str:
    whole, part = divmod(max(round(share * _BAR_WIDTH * 8), 1), 8)
    return (_EIGHTHS[-1] * whole + _EIGHTHS[part]).rstrip()


def _aligned(values: np.ndarray) -> list[str]:
    """The values at one width, with enough decimals to tell them apart."""
    size, gap = np.abs(values).max(), np.abs(np.diff(values)).min()
    if 1e-4 < size < 1e12 and gap > 1e-9:
        decimals = 0 if (values == np.rint(values)).all() else max(1 - int(np.floor(np.log10(gap))), 0)
        texts = [f"{value:,.{decimals}f}" for value in values]
    else:
        texts = [number(value) for value in values]
    return [text.rjust(max(map(len, texts))) for text in texts]
