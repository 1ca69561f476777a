"""Which series a row belongs to when it leaves fields unstated. The wildcard rule lives here alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import combinations
from operator import itemgetter
from typing import Literal, NamedTuple

import polars as pl

from ..core.records import SOURCE_FIELDS, SeriesKey

# Two sets of values fit if they overlap where they meet in time, or lie within this ratio there.
FITTING_RATIO = 1.25
_NEAREST_RUNS = 5

Evidence = Literal["they share a job", "the same CI job printed them", "their values fit"]
FindEvidence = Callable[[SeriesKey, SeriesKey], Evidence | None]


class Assignment(NamedTuple):
    series: dict[SeriesKey, SeriesKey]  # for each key, that of its series
    joined: dict[SeriesKey, Evidence]  # the keys that gained settings, and why
    ambiguous: list[SeriesKey]  # they fit several series, and stay apart
    unproven: dict[SeriesKey, SeriesKey]  # they fit this one, but nothing shows that they belong to it


def assign_series(keys: Iterable[SeriesKey], evidence: FindEvidence) -> Assignment:
    """An unstated source joins the one series that fits. An unstated setting or unit needs evidence too."""
    found = Assignment({key: key for key in keys}, {}, [], {})
    fitting = _fitting(found.series)

    def join(key: SeriesKey, other: SeriesKey, series: SeriesKey) -> None:
        if _same_settings(key, other):
            found.series[key] = series
        elif reason := evidence(key, other):
            found.series[key], found.joined[key] = series, reason
        else:
            found.unproven[key] = other

    # A key that no other spells out further is a series, or a part of one.
    fullest = {key for key, others in fitting.items() if not any(_extends(o, key) for o in others)}
    for key in fullest:
        # Two that each state what the other does not, and that fit nothing else, may be one series.
        peers = fitting[key] & fullest
        if len(peers) == 1 and fitting[peer := next(iter(peers))] & fullest == {key}:
            join(key, peer, SeriesKey(*(b if a is None else a for a, b in zip(key, peer, strict=True))))  # type: ignore[arg-type]
    for key, others in fitting.items():
        candidates = [other for other in others & fullest if key.fits(found.series[other])]
        if len({found.series[other] for other in candidates}) > 1:
            candidates = [other for other in candidates if evidence(key, other) == "they share a job"]
            if key in fullest or len({found.series[other] for other in candidates}) != 1:
                found.ambiguous.append(key)
                continue
        if candidates and key not in fullest:
            best = min(candidates, key=lambda other: (not _same_settings(key, other), repr(other)))
            join(key, best, found.series[best])
    return found


class StoredEvidence:
    """Finds evidence in rows that have `key`, `job`, `when` and `value`."""

    def __init__(self, hashes: dict[SeriesKey, int], rows: pl.DataFrame, duplicates: pl.DataFrame) -> None:
        """`duplicates` are the rows, with `key` and `job`, that another copy of their job overrules."""
        self._hashes = hashes
        self._frames = rows.select("key", "job", "when", "value"), duplicates.select("key", "job")
        self._parts: list[dict[tuple[object, ...], pl.DataFrame]] = []

    def __call__(self, a: SeriesKey, b: SeriesKey) -> Evidence | None:
        # Most stores never ask.
        self._parts = self._parts or [frame.partition_by("key", as_dict=True) for frame in self._frames]
        rows, overruled = ([parts.get((self._hashes[key],)) for key in (a, b)] for parts in self._parts)
        for copies, kept in zip(overruled, rows[::-1], strict=True):
            if copies is not None and kept is not None and not set(copies["job"]).isdisjoint(kept["job"]):
                return "they share a job"
        if a.test_config and a.test_config == b.test_config and a.unit == b.unit:
            return "the same CI job printed them"
        ours, theirs = (self._frames[0].clear() if one is None else one for one in rows)
        return "their values fit" if _values_fit(ours, theirs) else None


def _values_fit(a: pl.DataFrame, b: pl.DataFrame) -> bool:
    a, b = a.drop_nulls("value"), b.drop_nulls("value")
    if a.is_empty() or b.is_empty():
        return True  # a failure has no value to compare, and must not be hidden in a series of its own
    ours, theirs = _nearest_values(a, b), _nearest_values(b, a)
    # These are the edges of the gap between the two ranges, if there is one.
    low, high = min(max(ours), max(theirs)), max(min(ours), min(theirs))
    return high <= low or (low * high > 0 and max(high / low, low / high) <= FITTING_RATIO)


def _nearest_values(rows: pl.DataFrame, others: pl.DataFrame) -> list[float]:
    """The values of the rows nearest in time to the others, since a series may have moved far elsewhere."""
    middle = others["when"].median()
    if middle is not None and not rows["when"].has_nulls():
        rows = rows.bottom_k(_NEAREST_RUNS, by=(pl.col("when") - middle).abs())
    return rows["value"].to_list()


def _same_settings(a: SeriesKey, b: SeriesKey) -> bool:
    return all(x == y or name in SOURCE_FIELDS for name, x, y in zip(a._fields, a, b, strict=True))


def _extends(fuller: SeriesKey, key: SeriesKey) -> bool:
    return all(a is not None or b is None for a, b in zip(fuller, key, strict=True))


@lru_cache(maxsize=4096)
def _stated(settings: tuple[object, ...]) -> frozenset[int]:
    """The positions in a key of the model, the metric and those of these fields that are stated."""
    return frozenset({0, 1} | {n for n, value in enumerate(settings, 2) if value is not None})


def _fitting(keys: Iterable[SeriesKey]) -> dict[SeriesKey, set[SeriesKey]]:
    """The keys that each key fits. Those that state the same fields cannot, so they are never compared."""
    by_stated: dict[tuple[object, ...], dict[frozenset[int], list[SeriesKey]]] = defaultdict(dict)
    for key in keys:
        by_stated[key.model, key.metric, key.params].setdefault(_stated(key[2:-1]), []).append(key)
    fitting: dict[SeriesKey, set[SeriesKey]] = defaultdict(set)
    for groups in by_stated.values():
        for ours, theirs in combinations(groups, 2):
            shared = itemgetter(*(ours & theirs))
            lookup = defaultdict(list)
            for key in groups[ours]:
                lookup[shared(key)].append(key)
            for other in groups[theirs]:
                for key in lookup.get(shared(other), ()):
                    fitting[key].add(other)
                    fitting[other].add(key)
    return fitting
