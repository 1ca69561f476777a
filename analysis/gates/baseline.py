"""The current regime of a series: the runs that say what to expect of the next one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from ...metrics import Direction
from ...records import Series
from ..changepoints.segmentation import find_shifts
from ..distributions import t_isf
from ..levels import median

# Fewer runs than this do not show what is normal.
ENOUGH_RUNS = 8
# A regime with fewer runs than this knows its level but not its noise, so it borrows earlier noise.
_OWN_NOISE_RUNS = 10
_BORROWED_RUNS = 30
# No series is taken to be steadier than this share of its level, so that a last digit is no finding.
_LEAST_NOISE = 0.001
# So many wild runs are taken for accidents. More than that are the benchmark's habit.
MOST_INCIDENTS = 2
_RUNS_PER_INCIDENT = 8
_INCIDENT_DEVIATIONS = 4.5


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    start: int  # the position of the regime's first run
    runs: int
    level: float
    sample: np.ndarray  # the regime's values, after any earlier ones moved to its level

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


def accepted_positions(series: Series, points: pl.DataFrame) -> list[int]:
    """Where, among these points, each of the series' accepted changes begins."""
    runs = points.select("job_id", "commit").rows() if series.accepted else []
    firsts = (next((at for at, run in enumerate(runs) if c.begins_at(*run)), None) for c in series.accepted)
    return sorted(at for at in firsts if at is not None)


def baseline_of(values: np.ndarray, accepted: Sequence[int] = ()) -> Baseline:
    """`accepted` holds the positions of accepted changes, which start a regime without waiting for proof."""
    parts = pairwise(sorted({0, *(at for at in accepted if at < len(values)), len(values)}))
    starts = []
    for first, end in parts:
        found = [first, *(first + at for at in find_shifts(values[first:end]))]
        starts += found[: len(found) - _alternations(np.split(values[:end], found)[1:])]
    *earlier, current = np.split(values, starts[1:])
    level = median(current)
    sample = current
    if earlier and len(current) < _OWN_NOISE_RUNS:
        borrowed = np.concatenate([_moved(regime, level) for regime in earlier])
        sample = np.concatenate([borrowed[-_BORROWED_RUNS:], current])
    return Baseline(starts[-1], len(current), level, sample)


def _alternations(regimes: list[np.ndarray]) -> int:
    """How many of the last shifts only swap between two levels, as when two runners take turns.

    There and back once is a regression and its fix, and counts for none.
    """
    levels = [median(regime) for regime in reversed(regimes)]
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


def least_noise(level: float) -> float:
    return _LEAST_NOISE * (abs(level) or 1)


@dataclass(frozen=True, slots=True, eq=False)
class Noise:
    """A baseline's scatter, with its incidents set aside."""

    centre: float
    deviation: float  # of one run
    spread: float  # of the next run's distance from the centre, which is uncertain too
    df: int
    usual: np.ndarray  # which of the sample's values are no incident

    def reach(self, rate: float) -> float:
        """The distance that the next run exceeds on one side at this rate, were the noise normal."""
        return t_isf(rate, self.df) * self.spread


def noise_of(baseline: Baseline) -> Noise:
    """Needs a sample of at least two values."""
    sample, least = baseline.sample, least_noise(baseline.level)
    usual = np.ones(len(sample), dtype=bool)
    if allowed := min(len(sample) // _RUNS_PER_INCIDENT, MOST_INCIDENTS):
        wildest = np.argsort(np.abs(sample - baseline.level))[-allowed:]
        usual[wildest] = False
        far = _INCIDENT_DEVIATIONS * max(float(sample[usual].std(ddof=1)), least)
        usual[wildest] = np.abs(sample[wildest] - baseline.level) <= far
    kept = sample[usual]
    deviation = max(float(kept.std(ddof=1)), least)
    spread = deviation * math.sqrt(1 + 1 / min(baseline.runs, len(kept)))
    return Noise(float(kept.mean()), deviation, spread, len(kept) - 1, usual)
