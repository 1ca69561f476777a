"""One plain word for a series."""

from typing import Literal

import numpy as np

from .changepoints.rank_test import MIN_AT_END
from .changepoints.shifts import Shift
from .fitting import Fit

Verdict = Literal["stable", "noisy", "bimodal", "stepped", "drifting", "flaky", "failing", "insufficient"]

MIN_POINTS_FOR_VERDICT = 10
# With more noise than this, one run cannot show a regression of 5%.
NOISY_PCT = 2.0
# A series that is quiet but for frequent outliers is noisy too.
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
    spiky = False
    if np.count_nonzero(outliers := fit.outliers) >= MIN_SPIKES:
        far = outliers & (np.abs(fit.levelled - fit.level) > NOISY_PCT / 100 * np.abs(fit.level))
        spiky = far.sum() >= max(MIN_SPIKES, SPIKY_SHARE * n)
    return "noisy" if spiky or fit.noise_pct is None or fit.noise_pct > NOISY_PCT else "stable"


def verdict_of_statuses(passed: np.ndarray, shifts: list[Shift], split_commits: int) -> Verdict:
    other_flips = _flips(passed) - len(shifts)
    if split_commits or other_flips >= 2 + 2 * len(shifts):
        return "noisy"
    if shifts:
        return "stepped"
    # One flip, too near an end to have lasted, may be a flake or a break.
    return "insufficient" if other_flips or len(passed) < MIN_POINTS_FOR_VERDICT else "stable"


def verdict_of_failures(passed: np.ndarray, shifts: list[Shift], split_commits: int) -> Verdict | None:
    """For a series of numbers in which some runs failed. None where the numbers should speak."""
    if not passed[-MIN_AT_END:].any() and shifts and shifts[-1].after < min(shifts[-1].before, 0.5):
        return "failing"
    # One failure, however long, makes two flips.
    return "flaky" if split_commits or _flips(passed) - len(shifts) > 2 else None


def _flips(passed: np.ndarray) -> int:
    return int((passed[1:] != passed[:-1]).sum())
