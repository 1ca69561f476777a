"""Units: their spellings, which way is better, how they convert, and which suits a value."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from .metrics import Direction, describe_metric, direction_in_name, is_counter


class Unit(NamedTuple):
    name: str
    dimension: str  # units of one dimension convert
    size: float = 1
    direction: Direction | None = None


_SECONDS = {
    "ps psec picosecond picoseconds": 1e-12,
    "ns nsec nsecs nanos nanosecond nanoseconds": 1e-9,
    "us µs μs usec usecs µsec μsec micros microsecond microseconds": 1e-6,
    "ms msec msecs millis millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
}
_BYTES = {
    "B byte bytes": 1,
    **{
        f"{prefix}B {prefix}byte {prefix}bytes {word}byte {word}bytes": base**power
        for base, prefixes, words in (
            (1000, "k M G T P", "kilo mega giga tera peta"),
            (1024, "Ki Mi Gi Ti Pi", "kibi mebi gibi tebi pebi"),
        )
        for power, (prefix, word) in enumerate(zip(prefixes.split(), words.split(), strict=True), 1)
    },
}
_FLOPS = {"FLOP/s flops": 1} | {
    f"{prefix}FLOP/s {prefix}flops": 1000**power for power, prefix in enumerate("kMGTP", 1)
}
_DIMENSIONS: dict[str, tuple[Direction | None, dict[str, float]]] = {
    "time": ("lower", _SECONDS),
    "memory": ("lower", _BYTES),
    "flops": ("higher", _FLOPS),
    "energy": ("lower", {"J joule joules": 1, "kJ": 1e3, "Wh": 3600, "kWh": 3.6e6}),
    "cycles": ("lower", {"cycles cycle": 1}),
    "instructions": ("lower", {"instructions instruction insns": 1}),
    "allocations": ("lower", {"allocs alloc allocations": 1}),
    "ratio": (None, {"x × ratio": 1}),
    "percent": (None, {"% percent pct": 1}),
    "count": (None, {"count": 1}),
}
_UNITS = {
    spelling.lower(): Unit(spellings.split()[0], dimension, size, direction)
    for dimension, (direction, sizes) in _DIMENSIONS.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}
# What rates count. Spellings of one thing convert; tokens and requests do not.
_THINGS = {
    spelling: spellings.split()[0]
    for spellings in (
        "ops op operation operations it iter iters iteration iterations call calls count 1",
        "tok toks token tokens t",
        "req reqs request requests query queries",
        "samples sample",
        "items item elem elems element elements",
        "images image img imgs",
        "frames frame",
        "steps step",
        "rows row",
        "msgs msg message messages",
        "flop",
    )
    for spelling in spellings.split()
}
_RATES = {"ops": "ops/s", "hz": "ops/s", "qps": "req/s", "rps": "req/s", "fps": "frames/s", "tps": "tps/s"}
_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
# The units that values are shown in, smallest first.
_LADDERS = [
    ("ps", "ns", "µs", "ms", "s"),
    ("B", "kB", "MB", "GB", "TB"),
    ("B", "KiB", "MiB", "GiB", "TiB"),
    ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"),
    ("B/s", "KiB/s", "MiB/s", "GiB/s", "TiB/s"),
    ("FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"),
]


@lru_cache(maxsize=4096)
def unit_named(text: str) -> Unit | None:
    """The unit, if it is one that logscan can recognise."""
    if unit := _simple(text):
        return unit
    amount, _, per = _with_slashes(text).partition("/")
    per, _, each = per.partition("/")  # tokens/s/GPU
    above, below = _simple(amount), _simple(per)
    if below and below.dimension == "time":
        if above and above.dimension == "time":
            return None  # a load, or a speed beside real time
        dimension, size = _rate_of(amount)
        name = f"{above.name}/{below.name}" if above and dimension == "bandwidth" and not each else text
        return Unit(name, f"{dimension}/{each.lower()}" if each else dimension, size / below.size, "higher")
    if not (above and per) or each:
        return None
    if below or re.search(r"\d", per) or above.dimension == "flops":  # ns/B, ms/1k tokens, GFLOPS/W
        return Unit(text, f"{above.dimension}/{per}", above.size, above.direction)
    return above._replace(name=text)  # ms/iter, B/op


def _simple(text: str) -> Unit | None:
    if re.fullmatch("[kKMGT]b", text):  # bits to some, and bytes to others
        return Unit(text, f"unit {text}", 1, "lower")
    if bits := re.fullmatch("([kKMGT]?)bits?", text):
        return Unit(text, "memory", _PREFIXES.get(bits[1], 1) / 8, "lower")
    return _UNITS.get(text.lower())


def _with_slashes(text: str) -> str:
    """Spells "Mops" as Mops/s, "Gbps" as Gbit/s and "items per second" as items/second."""
    if found := re.fullmatch(r"([kKMGT])b(?:ps|/s(?:ec)?)", text):
        return f"{found[1]}bit/s"
    if re.fullmatch("[kKMGT]i?Bps", text):
        return f"{text[:-2]}/s"
    if text[:1] in _PREFIXES and text[1:].lower() in ("ops", "hz", "qps"):
        return text[0] + _RATES[text[1:].lower()]
    return _RATES.get(text.lower()) or re.sub(r"(?i)\s*/\s*|[ _]per[ _]", "/", text)


def _rate_of(amount: str) -> tuple[str, float]:
    """The dimension and size of this amount per second: "Kops" gives ops/s and 1000."""
    if (unit := _simple(amount)) and unit.dimension == "memory":
        return "bandwidth", unit.size
    thing, size = _THINGS.get(amount.lower() or "ops"), 1.0
    if not thing and amount[0] in _PREFIXES:
        rest = amount[1:].strip().lower()
        # "M widgets" has a prefix, and "Messages" has none.
        if thing := _THINGS.get(rest or "ops") or (rest if amount[1] == " " else None):
            size = _PREFIXES[amount[0]]
    return "flops" if thing == "flop" else f"{thing or amount.lower()}/s", size


def dimension_of(unit: str | None) -> str | None:
    """What two units share if one converts to the other. An unknown unit is a dimension of its own."""
    known = unit_named(unit) if unit else None
    return known.dimension if known else unit and f"unit {unit}"


@lru_cache(maxsize=4096)
def factor(source: str | None, target: str | None) -> float | None:
    """What to multiply a value in `source` by to have it in `target`; None if they do not convert."""
    if source == target:
        return 1.0
    old, new = unit_named(source or ""), unit_named(target or "")
    if not (old and new and old.dimension == new.dimension):
        return None
    return float(f"{old.size / new.size:.15g}")  # 1e-6 / 1e-9 is not quite 1000


def convert(value: float, source: str | None, target: str | None) -> float | None:
    scale = factor(source, target)
    if scale is None or scale == 1:
        return None if scale is None else value
    # Dividing by 60 is exact, and multiplying by its inverse is not.
    return float(f"{value * scale if scale > 1 else value / (factor(target, source) or 1):.15g}")


def fitting_unit(value: float | None, unit: str | None) -> tuple[str | None, float]:
    """The unit to show such a value in, and the factor into it: 0.00123 ms gives µs and 1000.

    A value that reads well keeps its unit, so that it matches the log.
    """
    known = unit_named(unit) if unit else None
    if not (known and value and math.isfinite(value)) or 0.1 <= abs(value) < 100_000:
        return unit, 1.0
    base, per = known.name, ""
    if known.dimension in ("time", "memory") and (parts := re.fullmatch(r"(\w+)(/.+)", known.name)):
        base, per = parts.groups()
    base = (unit_named(base) or known).name
    base = "µs" if base == "us" else base
    ladder = next((ladder for ladder in _LADDERS if base in ladder), ())
    scales = [(name + per, factor(base, name) or 1.0) for name in ladder]
    return next(
        (one for one in reversed(scales) if abs(value) * one[1] >= 1), scales[0] if scales else (unit, 1.0)
    )


@lru_cache(maxsize=4096)
def unit_in_name(metric: str) -> Unit | None:
    """The unit of a known metric, or the one that a name such as ttft_ms ends with."""
    if known := describe_metric(metric).unit:
        return unit_named(known)
    if rate := re.search(r"([^\W_]+)(?:_per_|/)(?:s|sec|second)$", metric.lower()):
        return unit_named(f"{rate[1]}/s")
    stem, _, last = metric.lower().rpartition("_")
    # tokens_s is a rate, latency_min a minimum, and tokens_ps a rate again.
    unclear = last in ("min", "h", "b", "x") or (
        last in ("s", "sec", "ps") and not re.search("time|latency|duration", stem)
    )
    unit = _UNITS.get(last) if stem and not unclear and not stem.endswith("_per") else None
    return unit if unit and unit.dimension in ("time", "memory") else None


@lru_cache(maxsize=4096)
def direction_of(metric: str, unit: str | None = None) -> Direction | None:
    """Which way is better, where the input does not say: by a known metric, the unit, or a usual name."""
    known = describe_metric(metric).direction
    if known or is_counter(metric):
        return known
    stated = (unit_named(unit) if unit else None) or unit_in_name(metric)
    return (stated and stated.direction) or direction_in_name(metric)


@lru_cache(maxsize=1 << 12)
def meaning_of(metric: str, unit: str | None) -> tuple[str | None, Direction | None]:
    """A result's unit, which its name may tell, and which way is better."""
    unit = unit or describe_metric(metric).unit
    return unit, direction_of(metric, unit)
