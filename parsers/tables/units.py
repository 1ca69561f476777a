"""Units: their spellings, which way is better, and how they convert."""

import re
from typing import NamedTuple

from ...metrics import Direction, describe_metric


class Unit(NamedTuple):
    name: str
    quantity: str  # units of one quantity convert
    size: float = 1
    direction: Direction | None = None


_SECONDS = {
    "ns nsec nanosecond nanoseconds": 1e-9,
    "us µs μs usec microsecond microseconds": 1e-6,
    "ms msec msecs millis millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hour hours": 3600,
}
_BYTES = {"B bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_QUANTITIES: dict[str, tuple[Direction | None, dict[str, float]]] = {
    "time": ("lower", _SECONDS),
    "memory": ("lower", _BYTES),
    "bandwidth": ("higher", {f"{name.split()[0]}/s": size for name, size in _BYTES.items()}),
    "flops": ("higher", {"GFLOP/s gflops": 1e9, "TFLOP/s tflops": 1e12}),
    "ratio": (None, {"x × ratio": 1}),
    "percent": (None, {"% percent pct": 1}),
    "count": (None, {"count": 1}),
}
_UNITS = {
    spelling.lower(): Unit(spellings.split()[0], quantity, size, direction)
    for quantity, (direction, sizes) in _QUANTITIES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}


def unit_named(text: str) -> Unit | None:
    """The unit, if it is one that logscan can recognise."""
    bits = re.fullmatch("[kKMGT]b(/s)?", text)
    if not bits and (unit := _UNITS.get(text.lower())):
        return unit
    amount, _, per = re.sub(r"\s*/\s*|[ _]per[ _]", "/", text.lower()).partition("/")
    above, below = _UNITS.get(amount), _UNITS.get(per)
    if (below and below.quantity == "time") or text.lower() in ("qps", "fps", "rps", "tps", "hz", "ops"):
        return Unit(text, text.lower(), direction="higher")
    return above._replace(name=text) if above and per and not below else None  # ms/iter, B/op


def unit_in_name(metric: str) -> Unit | None:
    """The unit of a known metric, or the one that a name such as ttft_ms ends with."""
    if known := describe_metric(metric).unit:
        return unit_named(known)
    if rate := re.search(r"([^\W_]+)(?:_per_|/)(?:s|sec|second)$", metric.lower()):
        return unit_named(f"{rate[1]}/s")
    stem, _, last = metric.lower().rpartition("_")
    # tokens_s is a rate, and latency_min a minimum.
    unclear = last in ("min", "h", "b", "x") or (
        last in ("s", "sec") and not re.search("time|latency|duration", stem)
    )
    unit = _UNITS.get(last) if stem and not unclear and not stem.endswith("_per") else None
    return unit if unit and unit.quantity in ("time", "memory") else None
