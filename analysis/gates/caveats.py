"""Reasons to distrust a gate or a verdict that the statistics alone would not show."""

import re

import numpy as np
import polars as pl

from ..causes import factors
from ..environment import machines_of
from ..verdicts import MIN_POINTS_FOR_VERDICT
from .baseline import Regime

_DECIMAL = re.compile(r"(?<![\w.])-?\d+\.(\d+)(?!\.?\d|[eE][-+]?\d)")
_MOST_DECIMALS = 15


def is_last_digit(value: float, line: str | None, level: float, earlier: np.ndarray) -> bool:
    """Whether the value is one step of its last printed decimal from a baseline printed as coarsely."""
    decimals = [len(number[1]) for number in _DECIMAL.finditer(line or "") if float(number[0]) == value]
    if not decimals or max(decimals) > _MOST_DECIMALS:
        return False
    step = 10.0 ** -max(decimals)
    steps = earlier / step
    return abs(value - level) < 1.001 * step and bool(np.abs(steps - steps.round()).max() < 1e-6)


def noisy_machine_field(points: pl.DataFrame, regime: Regime) -> str | None:
    """The field, such as runner, whose values account for much of the current regime's noise.

    `points` are those that have a number.
    """
    if regime.runs < MIN_POINTS_FOR_VERDICT:
        return None
    machines = machines_of(points.tail(regime.runs) if regime.start else points)
    found = factors(machines, regime.own) if machines else []
    return found[0].field if found else None
