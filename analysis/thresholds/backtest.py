"""How advised gates would have fared on the runs that came after them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..gates.baseline import current_regimes
from ..levels import median
from .fixed_gate import GateKind, thresholds_for

_WARM_UP = 10
_MOST_RUNS = 100
# A gate is advised anew after so many runs, after a failure, and after an accepted change.
_STRIDE = 10
_RUNS_TO_LAST = 5


class Backtest(NamedTuple):
    runs: int
    failures: list[tuple[int, float, bool]]  # each one's position, its gate, and whether it marked a shift


def backtest_all(
    series: Sequence[np.ndarray], accepted: Sequence[list[int]], kinds: Sequence[GateKind], rate: float
) -> list[Backtest]:
    """All the series advance together, one gate at a time."""
    starts = [max(_WARM_UP, len(values) - _MOST_RUNS) for values in series]
    found = [Backtest(max(len(values) - at, 0), []) for values, at in zip(series, starts, strict=True)]
    pending = dict(enumerate(starts))
    while pending := {i: at for i, at in pending.items() if at < len(series[i])}:
        regimes = current_regimes(
            [series[i][:at] for i, at in pending.items()], [accepted[i] for i in pending]
        )
        gates = thresholds_for(regimes, [kinds[i] for i in pending], rate)
        for (i, start), gate in zip(list(pending.items()), gates, strict=True):
            values, fails = series[i], kinds[i].fails
            for at, value in enumerate(values[start : start + _STRIDE - start % _STRIDE].tolist(), start):
                pending[i] = at + 1
                if at in accepted[i]:
                    break
                if fails(value, gate):
                    lasting = at + 2 < len(values) and fails(median(values[at : at + _RUNS_TO_LAST]), gate)
                    found[i].failures.append((at, gate, lasting))
                    break
    return found
