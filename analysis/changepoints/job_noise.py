"""Searches series together, so that the noise which they share through their jobs hides no shift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.frames import Stretch
from ...core.metrics import Direction
from ..job_effects import MIN_SERIES, common_factors, job_numbers, sensitivities
from ..levels import moves
from ..row_statistics import by_length, counts, map_rows, medians
from .rank_test import MIN_POINTS
from .shifts import Shift, fitted_level, fitted_levels, measure_all

# A series is searched again if the common factor accounts for a tenth of its moves from run to run.
_QUIETER = 0.9
_NEWEST_RUNS = 60
_SIGNS = {"lower": 1, "higher": -1, None: 0}


class Observed(NamedTuple):
    rows: Stretch
    values: np.ndarray  # one for each point
    direction: Direction | None


class Searched(NamedTuple):
    values: np.ndarray
    shifts: list[Shift]
    usual_move: float  # between its newest runs, as the logarithm of a ratio; 0 where that is unknown
    adjusted: bool = False  # the values are as they would have been on the usual machine


def search_apart(series: Sequence[Observed]) -> list[Searched]:
    values = [one.values for one in series]
    usual = map_rows(_usual_moves, [own[-_NEWEST_RUNS:] for own in values])
    return list(map(Searched, values, measure_all(values), usual))


def search_together(series: Sequence[Observed]) -> list[Searched]:
    """Segments each series, takes out each job's median residual where that helps, and segments again."""
    values = [one.values for one in series]
    found, groups = search_apart(series), []
    for rows, matrix in by_length(values):
        signs = np.array([_SIGNS[series[i].direction] for i in rows.tolist()])
        usable = (signs != 0) & (matrix.min(axis=1) > 0) & (np.ptp(matrix, axis=1) > 0)
        if matrix.shape[1] >= MIN_POINTS and usable.any():
            levels = fitted_levels(matrix[usable], [found[i].shifts for i in rows[usable]])
            groups.append((rows[usable], signs[usable, None] * np.log(matrix[usable] / levels)))
    frames = [series[i].rows for rows, _ in groups for i in rows.tolist()]
    if len(frames) < MIN_SERIES:
        return found
    jobs = job_numbers(frames)
    factors = common_factors(np.concatenate([own.ravel() for _, own in groups]), jobs, jobs.max() + 1)[jobs]

    effects: list[tuple[int, float, bytes]] = []  # a series, its sensitivity, and its jobs' factors
    of_groups = np.split(factors, np.cumsum([own.size for _, own in groups])[:-1])
    for (rows, residuals), flat in zip(groups, of_groups, strict=True):
        shared = flat.reshape(residuals.shape)
        slopes = sensitivities(residuals, shared)
        left, whole = (moves(own).sum(axis=1) for own in (residuals - slopes[:, None] * shared, residuals))
        helped = np.flatnonzero(left < _QUIETER * whole)
        effects += ((int(rows[at]), slopes[at], shared[at].tobytes()) for at in helped)
    # The factors' lasting shifts stay in the series: a slowdown of the whole job is a change, not noise.
    speeds = {own: np.exp(np.frombuffer(own)) for own in {own for *_, own in effects}}
    shifts = dict(zip(speeds, measure_all([*speeds.values()]), strict=True))
    transient = {name: np.log(own / fitted_level(own, shifts[name])) for name, own in speeds.items()}
    adjusted = {
        i: values[i] * np.exp(-_SIGNS[series[i].direction] * slope * transient[own])
        for i, slope, own in effects
    }
    again = search_apart([series[i]._replace(values=own) for i, own in adjusted.items()])
    for i, searched in zip(adjusted, again, strict=True):
        found[i] = searched._replace(adjusted=True)
    return found


def _usual_moves(values: np.ndarray) -> list[float]:
    is_known = (counts(values) >= MIN_POINTS) & ~(values <= 0).any(axis=1)
    return list(medians(moves(np.log(np.where(is_known[:, None], values, 1)))).tolist())
