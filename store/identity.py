"""Decides which series a row belongs to when it leaves fields unstated."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from operator import itemgetter

from ..records import SeriesKey


def settle(keys: Iterable[SeriesKey]) -> tuple[dict[SeriesKey, SeriesKey], list[SeriesKey]]:
    """Maps each key to its series' key. Also returns the keys that fit several series and stay apart."""
    series = {key: key for key in keys}
    fitting = _fitting(series)
    # A key that no other spells out further is a series, or a part of one.
    fullest = {key for key, others in fitting.items() if not any(_extends(o, key) for o in others)}
    for key in fullest:
        # Two that each state what the other does not, and that fit nothing else, are one series.
        peers = fitting[key] & fullest
        if len(peers) == 1 and fitting[peer := next(iter(peers))] & fullest == {key}:
            series[key] = SeriesKey(*(b if a is None else a for a, b in zip(key, peer, strict=True)))  # type: ignore[arg-type]
    ambiguous = []
    for key, others in fitting.items():
        candidates = {series[other] for other in others & fullest if key.fits(series[other])}
        if len(candidates) > 1:
            ambiguous.append(key)
        elif candidates and key not in fullest:
            series[key] = candidates.pop()
    return series, ambiguous


def _extends(fuller: SeriesKey, key: SeriesKey) -> bool:
    return all(a is not None or b is None for a, b in zip(fuller, key, strict=True))


def _fitting(keys: Iterable[SeriesKey]) -> dict[SeriesKey, set[SeriesKey]]:
    """The keys that each key fits. Those that state the same fields cannot, so they are never compared."""
    by_stated: dict[tuple[str, str], dict[frozenset[int], list[SeriesKey]]] = defaultdict(dict)
    for key in keys:
        stated = frozenset(n for n, value in enumerate(key) if value is not None)
        by_stated[key.model, key.metric].setdefault(stated, []).append(key)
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
