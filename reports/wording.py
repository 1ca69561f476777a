"""Numbers, counts and times as people read them."""

import math
from datetime import datetime

from ..core.units import fitting_unit
from .view import Span, Tone

_LOPSIDED = 0.2  # the share by which the two halves of an interval may differ and still be shown as ±
_RERUN_TONES: dict[str, Tone] = {"confirmed": "bad", "not-reproduced": "good"}


def number(value: float | None, digits: int = 5) -> str:
    """At least `digits` significant digits, and never an exponent for a large value."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def amount(value: float | None, unit: str | None, digits: int = 5, *, like: float | None = None) -> str:
    """A value in a unit that suits it, or that suits `like`: "1.23 µs", not "0.00123 ms"."""
    if value is None or not math.isfinite(value):
        return "-"
    shown, scale = fitting_unit(like or value, unit)
    return number(value * scale, digits) + ("" if shown in (None, "x", "count", "status") else f" {shown}")


def file_size(size: float | None) -> str:
    if size is None:
        return "size unknown"
    for unit in ("B", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} GB"


def percent(value: float | None, *, signed: bool = False) -> str:
    """A value that is already in percent, with a second decimal where it is small."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:{'+' if signed else ''}.{2 if 0 < abs(value) < 1 else 1}f}%"


def share(rate: float | None) -> str:
    return percent(None if rate is None else 100 * rate)


def change_in_words(pct: float | None, interval: tuple[float, float] | None) -> str:
    """With its interval, if it has one: "-5.1%±0.85%", or both ends where they are lopsided."""
    if pct is None:
        return ""
    change = percent(pct, signed=bool(pct))
    if not interval:
        return change
    below, above = pct - interval[0], interval[1] - pct
    if abs(above - below) <= _LOPSIDED * max(above, below):
        return f"{change}±{percent(max(above, below))}"
    return f"{change} ({percent(interval[0], signed=True)} to {percent(interval[1], signed=True)})"


def count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "-"


def verdict_span(verdict: str, headline: str) -> Span:
    """In the colour of a re-run's verdict."""
    return Span(headline, _RERUN_TONES.get(verdict, "warn"))
