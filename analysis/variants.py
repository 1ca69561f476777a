"""Where one variant of a benchmark replaced another, their history is read as one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

import polars as pl

from ..core.flat_keys import flat_keys
from ..core.labels import Labels
from ..core.records import Series
from ..core.series_key import SeriesKey, differing_names, fitting_pairs

# These labels say how a benchmark was run, and not which benchmark it is. Series that differ only in them
# are variants of each other.
SETTINGS = frozenset(
    {"backend", "dtype", "batch_size", "input_shape", "cudagraphs", "dynamic", "tag", "extra_args"}
)
# A change of one of these explains a change of the result. Other flags may do nothing, so they excuse none.
EXCUSING = SETTINGS - {"extra_args"}


def join_replaced_variants(series: Sequence[Series]) -> list[Series]:
    """One model's series, with each replaced variant put before its successor, under the newest key.

    A joined series' points gain the columns "labels" and "variant", which words the settings that differ.
    """
    if not any(SETTINGS.intersection(one.key.labels) for one in series):
        return list(series)
    alike = defaultdict(list)
    for one in series:
        key = one.key
        alike[key.name, key.unit, key.source, _without_settings(key.labels), key.may_omit].append(one)
    families = list(alike.values())
    firsts = [family[0] for family in families]
    family_of = {one: family for family in families for one in family}
    for a, b in fitting_pairs([one.key.without(SETTINGS) for one in firsts]):
        ours, theirs = family_of[firsts[a]], family_of[firsts[b]]
        if ours is not theirs:
            family_of |= dict.fromkeys(theirs, ours)
            ours += theirs
            theirs.clear()
    return [_join(chain) for family in families if family for chain in _chains(family)]


@lru_cache(maxsize=1 << 12)
def _without_settings(labels: Labels) -> Labels:
    return labels.without(SETTINGS)


def _chains(family: list[Series]) -> list[list[Series]]:
    """Variants in the order that they replaced each other. Those that ran side by side stay apart."""
    times = [own for one in family if (own := one.rows.column("time")) is not None and not own.has_nulls()]
    if len(family) == 1 or len(times) < len(family) or not all(one.rows.height for one in family):
        return [[one] for one in family]
    starts, ends = zip(*((own[0], own[-1]) for own in times), strict=True)

    @cache
    def distance(old: int, new: int) -> int:
        """In how many settings they differ, if in nothing else and `old` ended before `new` began. Else 0."""
        conflicts = family[old].key.conflicts(family[new].key) if ends[old] < starts[new] else ()
        return len(conflicts) if SETTINGS.issuperset(conflicts) else 0

    chains: dict[int, list[int]] = {}  # by their first members
    first_end = min(ends)  # most of a sweep's thousands of shapes begin before it
    for one in sorted(range(len(family)), key=starts.__getitem__):
        earlier = chains.items() if first_end < starts[one] else ()
        ended = {first: chain[-1] for first, chain in earlier if ends[chain[-1]] < starts[one]}
        first = _nearest({first: distance(last, one) for first, last in ended.items()}) if ended else None
        if first is not None:
            # Of the variants that began while this one ran, only the most similar can be the successor.
            rivals = (new for new in range(len(family)) if not distance(one, new))
            if _nearest({new: distance(ended[first], new) for new in rivals}) == one:
                chains[first].append(one)
                continue
        chains[one] = [one]
    return [[family[n] for n in chain] for chain in chains.values()]


def _nearest(distances: dict[int, int]) -> int | None:
    """The one at the least distance above zero, or None on a tie."""
    least = min(filter(None, distances.values()), default=None)
    nearest = [n for n, distance in distances.items() if distance == least]
    return nearest[0] if len(nearest) == 1 else None


def labels(series: Sequence[Series]) -> list[str]:
    return key_labels([one.key for one in series])


def key_labels(keys: Sequence[SeriesKey]) -> list[str]:
    """For each key, its params, and whatever else tells it from the others that have those."""
    names = [(key.model, key.metric, flat_keys(key.labels)["params"]) for key in keys]
    alike = defaultdict(list)
    for name, key in zip(names, keys, strict=True):
        alike[name].append(key)
    shown = {name: differing_names(group) for name, group in alike.items() if group[1:]}
    return [key.describe([*shown.get(name, ()), *name[2]]) for name, key in zip(names, keys, strict=True)]


def _join(chain: list[Series]) -> Series:
    if len(chain) == 1:
        return chain[0]
    chain = [one.in_unit(chain[-1].key.unit) for one in chain]
    names = {name for old, new in pairwise(chain) for name in old.key.conflicts(new.key)} & EXCUSING
    own = [(one.key.describe(names) or "default", one.key.labels.json) for one in chain]
    added = [row for one, row in zip(chain, own, strict=True) for _ in range(one.rows.height)]
    variants = pl.DataFrame(added, {"variant": pl.String, "labels": pl.String}, orient="row")
    points = pl.concat((one.points for one in chain), how="diagonal")  # some may be joined already
    return replace(chain[-1], points=points.with_columns(variants.get_columns()))


def key_at(series: Series, position: int) -> SeriesKey:
    """The key of the variant that a point belongs to."""
    if series.rows.column("variant") is None:
        return series.key
    return replace(series.key, labels=Labels.from_json(series.rows.item("labels", position)))
