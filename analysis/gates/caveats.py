"""Reasons to distrust a gate or a verdict that the statistics alone would not show."""

import re

import numpy as np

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
