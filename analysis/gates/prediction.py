"""Prediction limits for all the results of one job. analysis/README.md gives the reasons.

Everything here is a cost: the logarithm of a time, or of a rate's inverse, so that higher is worse.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..distributions import normal_isf, t_isf
from ..job_effects import MIN_SERIES, common_factors, from_similar_jobs, sensitivities
from ..row_statistics import counts, filled
from .noise import LEAST_NOISE, LEVEL_RUNS, RecentRuns, deviations

HISTORY_RUNS = 60
# The tails of a job's noise are read from the series that one in this many is spikier than.
_SERIES_PER_SPIKY = 20
# Margins widen by as much as past spikes exceeded normal noise, times an allowance, up to a bound.
TAIL_ALLOWANCE = 1.4
MOST_WIDENING = 7.0
_RUNS_FOR_WIDENING = 20
# Widening stops short of a doubling.
_WIDEST_MARGIN = math.log(1.85)
# A value this much worse than the series' worst run fails, unless that is within two deviations.
_BEYOND_THE_WORST = math.log(1.6)
# Runs of one commit share part of their error, so several need at least this factor.
_LEAST_WIDENING_OF_SEVERAL = 1.15
# A job's common factor is put down to its machine up to this many of its usual deviations.
_MACHINE_DEVIATIONS = 2.5
# On a fast machine a regression must still be worse than the level, by this share of its margin.
_LEAST_VISIBLE = 1 / 3
_MEDIAN_VARIANCE = 1.5  # of a median, over that of a mean


@dataclass(frozen=True, slots=True, eq=False)
class Spread:
    """How far each series' runs lie from what was expected of them."""

    deviation: np.ndarray
    n: np.ndarray
    widening: np.ndarray  # at least 1: how much heavier the tails are than normal ones
    ceiling: np.ndarray  # far beyond the series' worst run; no margin is wider

    @classmethod
    def of(cls, residuals: np.ndarray, families: np.ndarray) -> "Spread":
        deviation, n, residuals = deviations(residuals), counts(residuals), filled(residuals)
        ceiling = residuals.max(axis=1) + np.maximum(_BEYOND_THE_WORST, 2 * deviation)
        widening = np.ones(len(n))
        for family in np.unique(families):
            members = families == family
            widening[members] = _widening(residuals[members], deviation[members], int(n[members].sum()))
        return cls(deviation, n, widening, ceiling)

    def normal_margin(
        self, rate: float, runs: np.ndarray | int, level_runs: np.ndarray, fewest: int = 0
    ) -> np.ndarray:
        """Student's prediction limit, on one side, for the mean of so many runs."""
        t = np.array([t_isf(rate, n - 1) for n in np.maximum(self.n, fewest).tolist()])
        return np.asarray(t * self.deviation * np.sqrt(1 / runs + _MEDIAN_VARIANCE / level_runs))

    def margin(self, rate: float, runs: np.ndarray | int, level_runs: np.ndarray) -> np.ndarray:
        normal = self.normal_margin(rate, runs, level_runs)
        # A spike seldom comes twice in a row.
        widening = np.maximum(self.widening ** (1 / runs), np.where(runs > 1, _LEAST_WIDENING_OF_SEVERAL, 1))
        # Student's t for a short history already allows for much the same uncertainty.
        base = self.normal_margin(rate, runs, level_runs, fewest=_RUNS_FOR_WIDENING)
        widened = np.maximum(np.minimum(base * widening, _WIDEST_MARGIN), normal)
        return np.asarray(np.minimum(widened, self.ceiling))


def _widening(residuals: np.ndarray, deviation: np.ndarray, points: int) -> np.ndarray:
    """One series' few runs cannot show its tail, so the job's series show it together. No one series can."""
    rank = 1 + len(residuals) // _SERIES_PER_SPIKY
    if rank >= len(residuals):
        return np.ones(len(residuals))
    # Only lone spikes count: bad runs in a row may be a regression.
    bad = np.pad(residuals.clip(0), ((0, 0), (1, 1)))
    spikes = (residuals - np.maximum(bad[:, :-2], bad[:, 2:])).max(axis=1)
    # On real runners, spikes grow about as the square root of a series' usual noise.
    scale = np.sqrt(deviation)
    expected = np.sort(spikes / scale)[-1 - rank] * scale / deviation
    if_normal = normal_isf((rank + 0.7) / points)
    return np.asarray((TAIL_ALLOWANCE * expected / if_normal).clip(1, MOST_WIDENING))


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """Arrays have a row for each series, and those of two dimensions a column for each new run."""

    level: np.ndarray
    level_runs: np.ndarray
    expected: np.ndarray  # the level, plus what the run's machine accounts for
    around_level: Spread
    around_expected: Spread

    def limits(self, rate: float, runs: np.ndarray | int = 1, side: int = 1) -> np.ndarray:
        """The costs that a healthy job crosses at this rate, in any series, in so many runs at once.

        A value is beyond its limit if it is far from either the level or what was expected.
        `side` -1 gives the limits of an improvement.
        """
        plain, adjusted = (
            spread.margin(rate / len(self.level), runs, self.level_runs)[:, None]
            for spread in (self.around_level, self.around_expected)
        )
        machine = side * (self.expected - self.level[:, None])
        margin = np.minimum(plain, np.maximum(machine + adjusted, _LEAST_VISIBLE * adjusted))
        return np.asarray(self.level[:, None] + side * margin)

    def detectable(self, rate: float, runs: np.ndarray | int = 1) -> np.ndarray:
        """The rise in cost of one series that crosses its limit nine times in ten."""
        plain, adjusted = (
            spread.margin(rate / len(self.level), runs, self.level_runs) + normal_isf(0.1) * spread.deviation
            for spread in (self.around_level, self.around_expected)
        )
        return np.asarray(np.minimum(plain, adjusted))


def predict(
    past: np.ndarray,
    jobs: np.ndarray,
    new: np.ndarray,
    level_runs: np.ndarray | int = LEVEL_RUNS,
    families: np.ndarray | None = None,
) -> Prediction:
    """`past` holds each series' last costs, right-aligned, and `jobs` numbers the job of each, from 0.

    `new` has a column for each run to judge. `level_runs` says how many runs show the present level, where
    an accepted change leaves fewer than usual. Series with one number in `families` have like tails.
    """
    plain = RecentRuns.of(past)
    families = np.zeros(len(past)) if families is None else families
    level_runs = np.minimum(np.minimum(counts(past), LEVEL_RUNS), level_runs)
    around_level = Spread.of(plain.residuals, families)
    if len(past) < MIN_SERIES:  # too few to show anything of their machines
        expected = np.broadcast_to(plain.level[:, None], new.shape)
        return Prediction(plain.level, level_runs, expected, around_level, around_level)
    # Counts and sizes that never move would hold the median at zero.
    moves = plain.deviation > LEAST_NOISE
    factors = common_factors(plain.residuals[moves], jobs[moves], jobs.max() + 1)
    slopes = sensitivities(plain.residuals, factors[jobs])[:, None]
    adjusted = RecentRuns.of(past - slopes * factors[jobs])

    excess = (new - adjusted.level[:, None])[moves]
    new_factors = common_factors(excess, np.indices(excess.shape)[1], new.shape[1])
    # Machines explain only as much as they have before, so a slowdown of the whole job is still caught.
    usual = _MACHINE_DEVIATIONS * math.sqrt((factors**2).sum() / max(np.count_nonzero(factors), 1))
    expected = adjusted.level[:, None] + slopes * new_factors.clip(-usual, usual)

    of_past, of_new = _like_similar_jobs(adjusted, jobs, new - expected)
    around_expected = Spread.of(adjusted.residuals - of_past, families)
    return Prediction(plain.level, level_runs, expected + of_new, around_level, around_expected)


def _like_similar_jobs(past: RecentRuns, jobs: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of each past and new residual that similar jobs share."""
    known, scale = ~np.isnan(past.residuals), past.deviation[:, None]
    # Only jobs that ran many of these series can be compared.
    sizes = np.bincount(jobs[known], minlength=jobs.max() + 1)
    chosen = np.argsort(-sizes, kind="stable")[: min(2 * HISTORY_RUNS, (sizes >= sizes.max() / 2).sum())]
    column_of = np.full(len(sizes), -1)
    column_of[chosen] = np.arange(len(chosen))
    cells = np.nonzero(known & (column_of[jobs] >= 0))
    by_job = cells[0], column_of[jobs[cells]]

    table = np.hstack([np.zeros((len(jobs), len(chosen))), filled(new)])
    table[by_job] = past.residuals[cells]
    predicted = from_similar_jobs(table / scale, len(chosen)) * scale
    of_past = np.zeros(jobs.shape)
    of_past[cells] = predicted[by_job]
    return of_past, predicted[:, len(chosen) :]
