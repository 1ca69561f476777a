"""Searches series together, so that the noise which they share through their jobs hides no shift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...metrics import Direction
from ..job_effects import MIN_SERIES, common_factors, job_numbers, sensitivities
from .rank_test import MIN_POINTS
from .shifts import Shift, fitted_level, measure_shifts

# A series is searched again if the common factor accounts for a tenth of its moves from run to run.
_QUIETER = 0.9


class Observed(NamedTuple):
    points: pl.DataFrame
    values: np.ndarray  # one for each point
    direction: Direction | None


class Searched(NamedTuple):
    values: np.ndarray
    shifts: list[Shift]
    adjusted: bool = False  # the values are as they would have been on the usual machine


def search_together(series: Sequence[Observed]) -> list[Searched]:
    """Segments each series, takes out each job's median residual where that helps, and segments again."""
    found = [Searched(one.values, measure_shifts(one.values)) for one in series]
    usable = [
        i
        for i, (_, values, direction) in enumerate(series)
        if direction and len(values) >= MIN_POINTS and 0 < values.min() < values.max()
    ]
    if len(usable) < MIN_SERIES:
        return found
    signs = [-1 if series[i].direction == "higher" else 1 for i in usable]
    residuals = [
        sign * np.log(found[i].values / fitted_level(found[i].values, found[i].shifts))
        for i, sign in zip(usable, signs, strict=True)
    ]
    every_job = job_numbers(
        *(pl.concat([series[i].points[name] for i in usable]) for name in ("job_id", "time"))
    )
    jobs = np.split(every_job, np.cumsum([len(own) for own in residuals])[:-1])
    factors = common_factors(np.concatenate(residuals), every_job, every_job.max() + 1)
    transient: dict[bytes, np.ndarray] = {}
    for i, sign, own, numbers in zip(usable, signs, residuals, jobs, strict=True):
        values, shared = found[i].values, factors[numbers]
        slope = sensitivities(own, shared)
        if _total_move(own - slope * shared) < _QUIETER * _total_move(own):
            # A lasting shift of the whole job is a change, not noise, so it stays in.
            if (key := numbers.tobytes()) not in transient:
                speed = np.exp(shared)
                transient[key] = np.log(speed / fitted_level(speed, measure_shifts(speed)))
            values = values * np.exp(-sign * slope * transient[key])
            found[i] = Searched(values, measure_shifts(values), adjusted=True)
    return found


def _total_move(values: np.ndarray) -> float:
    return float(np.abs(values[1:] - values[:-1]).sum())
