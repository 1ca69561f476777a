"""Same, different, or run more: a sequential t-test on the logarithms of per-process values. No I/O."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Literal

from ..analysis.distributions import t_isf

# Shared equally among all the looks (Bonferroni), so stopping at the first clear one is safe.
ERROR_RATE = 0.05
FEWEST_REPLICATES = 3
_FURTHEST_FORECAST = 1000

Verdict = Literal["confirmed", "not-reproduced", "inconclusive", "not-comparable"]
# interleaved: the nth values are a pair. stored: the baseline ran earlier on this machine.
# elsewhere: the baseline ran on other machines, whose spread is then added to the uncertainty.
Design = Literal["interleaved", "stored", "elsewhere"]


@dataclass(frozen=True, slots=True)
class ChangeEstimate:
    """The suspect against the baseline, in percent, with an interval that holds over all the looks."""

    verdict: Verdict
    change_pct: float
    low_pct: float
    high_pct: float
    suspected_pct: float
    more_replicates: int | None  # about how many more would settle an inconclusive one, if any number would

    def includes(self, change_pct: float) -> bool:
        return self.low_pct <= change_pct <= self.high_pct


def count_looks(budget: int) -> int:
    """How often a run of up to `budget` replicates a side can be judged."""
    return max(budget - FEWEST_REPLICATES + 1, 1)


def compare_samples(
    baseline: Sequence[float],
    suspect: Sequence[float],
    suspected_pct: float,
    *,
    looks: int = 1,
    design: Design = "interleaved",
    least_pct: float = math.inf,
) -> ChangeEstimate:
    """Judges whether the suspect moved by `suspected_pct`, from at least two positive values a side.

    An estimate that reaches half of that change, or `least_pct`, is confirmed once its interval
    excludes zero. A smaller one is not reproduced once its interval excludes the suspected change.
    """
    before, after = [math.log(v) for v in baseline], [math.log(v) for v in suspect]
    if design == "interleaved":
        after = [b - a for a, b in zip(before, after, strict=False)]
        change, fixed = fmean(after), 0.0
    else:
        change = fmean(after) - fmean(before)
        fixed = variance(before) * (1 / len(before) + (design == "elsewhere"))
    spread = variance(after)

    def margin(n: int) -> float:
        total = fixed + spread / n
        if not total:
            return 0.0
        # Welch's degrees of freedom, which are n - 1 for pairs.
        df = total**2 / (fixed**2 / (len(before) - 1) + (spread / n) ** 2 / (n - 1))
        return t_isf(ERROR_RATE / 2 / looks, df) * math.sqrt(total)

    suspected = math.log1p(suspected_pct / 100)
    towards = change if suspected > 0 else -change
    moved = towards >= min(abs(suspected) / 2, math.log1p(least_pct / 100))
    gap = towards if moved else abs(suspected) - towards
    n = len(after)
    verdict: Verdict = "confirmed" if moved else "not-reproduced"
    more = None
    if n < FEWEST_REPLICATES or margin(n) >= gap:
        verdict = "inconclusive"
        enough = bisect_left(range(_FURTHEST_FORECAST), True, lo=n + 1, key=lambda m: margin(m) < gap)
        more = enough - n if enough < _FURTHEST_FORECAST else None
    estimate, low, high = (100 * math.expm1(min(change + k * margin(n), 50)) for k in (0, -1, 1))
    return ChangeEstimate(verdict, estimate, low, high, suspected_pct, more)
