"""The current regime of a series: the runs that say what to expect of the next one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.frames import Stretch
from ...core.metrics import Direction
from ...core.records import Series
from ..changepoints.segmentation import Segmented, segment
from ..levels import median
from .noise import LEAST_NOISE, MOST_OUTLIERS, OUTLIER_DEVIATIONS, RUNS_PER_OUTLIER

# Fewer runs than this do not show what is normal.
ENOUGH_RUNS = 8
# A regime with fewer runs than this knows its level but not its noise, so it borrows earlier noise.
_OWN_NOISE_RUNS = 10
_BORROWED_RUNS = 30


class Regime(NamedTuple):
    start: int  # the position of the regime's first run
    runs: int
    level: float
    sample: np.ndarray  # the regime's values, after any earlier ones moved to its level
    segmented: Segmented  # the runs since the newest accepted change

    @property
    def own(self) -> np.ndarray:
        """The sample without what is borrowed."""
        return self.sample[-self.runs :]

    @property
    def borrows(self) -> bool:
        return len(self.sample) > self.runs


def worse_sign(direction: Direction | None) -> int:
    """1 where a higher value is worse, -1 where a lower one is."""
    return -1 if direction == "higher" else 1


def accepted_positions(series: Series, points: Stretch) -> list[int]:
    """Where, among these points, each of the series' accepted changes begins."""
    if not series.accepted:
        return []
    runs = list(zip(points.values("job_id"), points.values("commit"), strict=True))
    firsts = (next((at for at, run in enumerate(runs) if c.begins_at(*run)), None) for c in series.accepted)
    return sorted(at for at in firsts if at is not None)


def current_regimes(series: Sequence[np.ndarray], accepted: Sequence[Sequence[int]]) -> list[Regime]:
    """`accepted` holds the positions of accepted changes, which start a regime without waiting for proof."""
    bounds = [
        (i, *ends)
        for i, (values, own) in enumerate(zip(series, accepted, strict=True))
        for ends in pairwise(sorted({0, *(at for at in own if at < len(values)), len(values)}))
    ]
    starts: list[list[int]] = [[] for _ in series]
    newest = {}
    for (i, first, end), own in zip(bounds, segment([series[i][a:b] for i, a, b in bounds]), strict=True):
        found, newest[i] = [first, *(first + at for at in own.cuts)], own
        starts[i] += found[: len(found) - _alternations([series[i][a:b] for a, b in pairwise([*found, end])])]
    return list(map(_newest_regime, series, starts, newest.values()))


def _newest_regime(values: np.ndarray, starts: list[int], segmented: Segmented) -> Regime:
    *earlier, current = (values[start:stop] for start, stop in pairwise([*starts, len(values)]))
    level = median(current)
    sample = current
    if earlier and len(current) < _OWN_NOISE_RUNS:
        borrowed = np.concatenate([_moved(regime, level) for regime in earlier])
        sample = np.concatenate([borrowed[-_BORROWED_RUNS:], current])
    return Regime(starts[-1], len(current), level, sample, segmented)


def _alternations(regimes: list[np.ndarray]) -> int:
    """How many of the last shifts only swap between two levels, as when two runners take turns.

    There and back once is a regression and its fix, and counts for none.
    """
    levels = [median(regime) for regime in reversed(regimes)] if regimes[3:] else []
    returns = 0
    for now, away, before in zip(levels, levels[1:], levels[2:], strict=False):
        if abs(now - before) > abs(now - away) / 4:
            break
        returns += 1
    return returns + 1 if returns >= 2 else 0


def _moved(regime: np.ndarray, level: float) -> np.ndarray:
    own = median(regime)
    moved: np.ndarray = regime * (level / own) if own > 0 and level > 0 else regime + (level - own)
    return moved


def least_noise(levels: np.ndarray) -> np.ndarray:
    return LEAST_NOISE * np.where(levels == 0, 1, np.abs(levels))


def usual_runs(samples: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each row, which of its values are no outliers."""
    distances = np.abs(samples - levels[:, None])
    kept = samples.shape[1] - min(samples.shape[1] // RUNS_PER_OUTLIER, MOST_OUTLIERS)
    nearest = distances.argsort().argsort() < kept
    deviations = np.maximum(samples.std(axis=1, ddof=1, where=nearest), least_noise(levels))
    return np.asarray(nearest | (distances <= OUTLIER_DEVIATIONS * deviations[:, None]))
