"""Where one variant of a benchmark replaced another, their history is read as one."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ..core.records import VARIANT_FIELDS, Series, SeriesKey


def join_replaced_variants(series: Sequence[Series]) -> list[Series]:
    """One model's series, with each replaced variant put before its successor, under the newest key.

    A joined series' points gain the columns "variant", which words the fields that differ, and "settings".
    """
    families = defaultdict(list)
    for one in series:
        families[one.key[: -len(VARIANT_FIELDS) - 1], one.key.params].append(one)
    return [_join(chain) for family in families.values() for chain in _chains(family)]


def _chains(family: list[Series]) -> list[list[Series]]:
    """Variants in the order that they replaced each other. Those that ran side by side stay apart."""
    if len(family) == 1 or any(one.points["time"].has_nulls() or one.points.is_empty() for one in family):
        return [[one] for one in family]
    family = sorted(family, key=lambda one: one.points["time"][0])
    chains: list[list[Series]] = []
    for one in family:
        old = _nearest(one, [chain[-1] for chain in chains if _precedes(chain[-1], one)])
        # Of the variants that began while this one ran, only the likest can be the successor.
        rivals = [new for new in family if old and _precedes(old, new) and not _precedes(one, new)]
        if old and _nearest(old, rivals) is one:
            next(chain for chain in chains if chain[-1] is old).append(one)
        else:
            chains.append([one])
    return chains


def _precedes(old: Series, new: Series) -> bool:
    return bool(old.points["time"][-1] < new.points["time"][0])


def _nearest(one: Series, others: list[Series]) -> Series | None:
    """The variant that differs in the fewest fields, or None on a tie."""
    distances = [len(differing_fields([one.key, other.key])) for other in others]
    nearest = [other for other, d in zip(others, distances, strict=True) if d == min(distances)]
    return nearest[0] if len(nearest) == 1 else None


def differing_fields(keys: Sequence[SeriesKey]) -> list[str]:
    """The fields that tell these keys apart."""
    return [name for name, *values in zip(SeriesKey._fields, *keys, strict=True) if len(set(values)) > 1]


def labels(series: Sequence[Series]) -> list[str]:
    return key_labels([one.key for one in series])


def key_labels(keys: Sequence[SeriesKey]) -> list[str]:
    """For each key, its params, and the settings that tell it from others of its model, metric and params."""
    kin = defaultdict(list)
    for key in keys:
        kin[key.model, key.metric, key.params].append(key)
    fields = {name: differing_fields(alike) if alike[1:] else [] for name, alike in kin.items()}
    return [
        key.describe(dict.fromkeys([*fields[key.model, key.metric, key.params], "params"])) for key in keys
    ]


def _join(chain: list[Series]) -> Series:
    if len(chain) == 1:
        return chain[0]
    names = differing_fields([one.key for one in chain])
    parts = (
        one.points.with_columns(
            variant=pl.lit(one.key.describe(names) or "default"),
            settings=pl.lit(json.dumps({name: getattr(one.key, name) for name in names})),
        )
        for one in chain
    )
    return replace(chain[-1], points=pl.concat(parts))


def key_at(series: Series, position: int) -> SeriesKey:
    """The key of the variant that a point belongs to."""
    if "settings" not in series.points.columns:
        return series.key
    return series.key._replace(**json.loads(series.points["settings"][position]))
