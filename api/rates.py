"""Rates and percentages as users type them."""

import math

from ..errors import LogscanError


def read_rate(rate: float | str) -> float:
    text = str(rate).strip()
    try:
        fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        fraction = math.nan
    if not 1e-6 <= fraction < 0.5:
        raise LogscanError(
            f"--false-alarm-rate must be a fraction from 0.000001 to under 0.5, not {text}. "
            "For one run in a hundred, write 0.01 or 1%."
        )
    return fraction
