"""One plain word for a series."""

from typing import Literal

import numpy as np

from .changepoints.shifts import Shift
from .fitting import Fit

Verdict = Literal["stable", "noisy", "bimodal", "stepped", "drifting", "insufficient"]

MIN_POINTS_FOR_VERDICT = 10
# With more noise than this, one run cannot show a regression of 5%.
NOISY_PCT = 2.0
# A series that is quiet but for frequent wild runs is noisy too.
SPIKY_SHARE = 0.1
MIN_SPIKES = 3


def verdict_of_values(fit: Fit, shifts: list[Shift]) -> Verdict:
    n = len(fit.level)
    if shifts:
        largest = max(shifts, key=lambda shift: abs(shift.after - shift.before))
        return "stepped" if largest.shape == "step" else "drifting"
    if n < MIN_POINTS_FOR_VERDICT:
        return "insufficient"
    if fit.modes:
        return "bimodal"
    wild = fit.outliers & (np.abs(fit.levelled - fit.level) > NOISY_PCT / 100 * np.abs(fit.level))
    spiky = wild.sum() >= max(MIN_SPIKES, SPIKY_SHARE * n)
    return "noisy" if spiky or fit.noise_pct is None or fit.noise_pct > NOISY_PCT else "stable"


def verdict_of_statuses(n: int, shifts: list[Shift], stray_flips: int, split_commits: int) -> Verdict:
    """`stray_flips` are those that no lasting change accounts for."""
    if split_commits or stray_flips >= 2 + 2 * len(shifts):
        return "noisy"
    if shifts:
        return "stepped"
    # One flip, too near an end to have lasted, may be a flake or a break.
    return "insufficient" if stray_flips or n < MIN_POINTS_FOR_VERDICT else "stable"
