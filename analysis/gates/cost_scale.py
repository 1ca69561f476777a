"""Turns series into costs: a scale on which higher is worse, and a difference is a share of the level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...core.frames import Stretch
from ...core.records import Series
from ..fitting import LARGEST, readings_of
from ..job_effects import MIN_SERIES, job_numbers
from ..levels import median
from ..row_statistics import right_aligned
from .baseline import ENOUGH_RUNS, accepted_positions, worse_sign
from .noise import LEVEL_RUNS
from .prediction import HISTORY_RUNS, Prediction, predict

# Fewer zeros than this among measurements are broken runs, not the series' range.
_BROKEN_SHARE = 0.25
_SERIES_FOR_A_FAMILY = 5
_CLEAR_GAIN = math.log(1.05)


@dataclass(frozen=True, slots=True, eq=False)
class Costs:
    """The newest runs of a series."""

    metric: str
    rows: Stretch
    values: np.ndarray
    sign: int  # 1 where a higher value is worse
    unit: float | None  # what counts as 100% in a series that reaches zero; None on a log scale
    new_levels: Sequence[int]  # the positions of accepted changes, switches and clear improvements

    @classmethod
    def of(cls, series: Series) -> "Costs":
        """Needs a series with a value."""
        rows, values, _ = readings_of(series.rows)
        rows, values = rows[-HISTORY_RUNS:], values[-HISTORY_RUNS:]
        sign, unit = worse_sign(series.direction), None
        if (least := values.min()) <= 0:
            if least == 0 and series.key.unit != "count" and (values == 0).mean() < _BROKEN_SHARE:
                rows, values = Stretch.of(rows.frame.filter(values > 0)), values[values > 0]
            else:
                unit = float(np.abs(values).mean()) or 1
        starts = accepted_positions(series, rows)
        starts += (at for at, (old, new) in enumerate(pairwise(rows.stated("variant")), 1) if old != new)
        if unit is None and (improved := _improved_lately((sign * np.log(values)).tolist())):
            starts.append(improved)
        return cls(series.key.metric, rows, values, sign, unit, sorted({*starts} - {0}))

    def to_cost(self, values: np.ndarray) -> np.ndarray:
        if self.unit:
            return np.asarray(self.sign * values.clip(-LARGEST, LARGEST) / self.unit)
        return np.asarray(self.sign * np.log(np.minimum(np.maximum(values, 1 / LARGEST), LARGEST)))

    def to_value(self, cost: float) -> float:
        value = self.sign * cost * self.unit if self.unit else math.exp(min(self.sign * cost, 700))
        return float(f"{value:.14g}")  # a logarithm and back would blur the last digits

    def levelled(self) -> np.ndarray:
        """The costs, with those from before each new level moved to it, so that they still tell the noise."""
        costs = self.to_cost(self.values)
        for start, stop in zip(self.new_levels, [*self.new_levels[1:], len(costs)], strict=False):
            costs[:start] += median(costs[start:stop][:LEVEL_RUNS]) - median(costs[:start][-LEVEL_RUNS:])
        return costs

    @property
    def level_runs(self) -> int:
        return len(self.values) - max(self.new_levels, default=0)


def _improved_lately(costs: list[float]) -> int | None:
    """Where the newest few runs begin, if all are far better than any before. The level is slow to follow."""
    if len(costs) <= ENOUGH_RUNS or costs[-1] > min(costs[: -LEVEL_RUNS // 2]) - _CLEAR_GAIN:
        return None
    for start in range(max(len(costs) - LEVEL_RUNS // 2 - 1, ENOUGH_RUNS - 1), len(costs)):
        gap, before = min(costs[:start]) - max(costs[start:]), sorted(costs[:start][-2 * LEVEL_RUNS :])
        # One fast run may have been on a fast machine, so it must stand out further.
        if gap > max(_CLEAR_GAIN, (before[-2] - before[1]) * (3 if start == len(costs) - 1 else 1)):
            return start
    return None


def predict_costs(series: Sequence[Costs], new: np.ndarray) -> Prediction:
    """For series of two runs or more. `new` has a row of costs for each."""
    width = max(*(len(one.values) for one in series), LEVEL_RUNS)
    past = right_aligned([one.levelled() for one in series], width)
    jobs = np.zeros(past.shape, dtype=np.int64)
    if len(series) >= MIN_SERIES:
        jobs[~np.isnan(past)] = job_numbers([one.rows for one in series])
    # One metric's spikes, such as a time to first token's, say little of another's. Rare metrics are pooled.
    _, metrics, sizes = np.unique([one.metric for one in series], return_inverse=True, return_counts=True)
    families = np.where(sizes[metrics] >= _SERIES_FOR_A_FAMILY, metrics, -1)
    return predict(past, jobs, new, np.array([one.level_runs for one in series]), families)
