"""One plain word for a series."""

from typing import Literal

import numpy as np

from ..core.metrics import Direction
from .changepoints.rank_test import MIN_AT_END
from .changepoints.shifts import Shift
from .fitting import Fit
from .gates.judgement import GROSS, as_slowdown, percent_change

Verdict = Literal[
    "stable", "noisy", "bimodal", "stepped", "drifting", "flaky", "failing", "stopped", "insufficient"
]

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
    if not passed[-1]:
        return "failing"
    if shifts:
        return "stepped"
    # One flip, too near the start to have lasted, may be a flake or a fix.
    return "insufficient" if other_flips or len(passed) < MIN_POINTS_FOR_VERDICT else "stable"


def verdict_of_failures(passed: np.ndarray, shifts: list[Shift], split_commits: int) -> Verdict | None:
    """For a series of numbers in which some runs failed. None where the numbers should speak."""
    lasting = not passed[-MIN_AT_END:].any() and shifts and shifts[-1].after < min(shifts[-1].before, 0.5)
    # One failure, however long, makes two flips.
    if not lasting and (split_commits or _flips(passed) - len(shifts) > 2):
        return "flaky"
    return None if passed[-1] else "failing"


def has_collapsed(values: np.ndarray, fit: Fit, direction: Direction | None) -> bool:
    """Whether the newest run is so much worse than the level that `check` would fail it on any history."""
    size = percent_change(float(fit.level[-1]), float(values[-1]))
    return size is not None and fit.level[-1] > 0 and as_slowdown(size, direction) >= GROSS


def _flips(passed: np.ndarray) -> int:
    return int((passed[1:] != passed[:-1]).sum())
