"""Rates and percentages as users type them."""

import math

from .errors import LogscanError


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


def read_percent(percent: float | str | None, flag: str) -> float | None:
    """5 and "5%" are both five percent."""
    if percent is None:
        return None
    try:
        number = float(str(percent).strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise LogscanError(f"{flag} must be a percentage of 0 or more, such as 5 or 5%, not {percent}.")
    return number
