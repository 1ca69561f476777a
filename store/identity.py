"""Which series a row belongs to when its output leaves some labels, or its source, unstated.

The answer rests on what is stated, and never on a value.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..core.frames import positions_in
from ..core.labels import Labels
from ..core.series_key import KEY_COLUMNS, SOURCE_FIELDS, SeriesKey, fitting_pairs

log = logging.getLogger(__name__)


class Keyed(NamedTuple):
    rows: pl.DataFrame  # its column `key` is a position in `keys`
    keys: list[SeriesKey]

    def relabelled(self) -> pl.DataFrame:
        """The rows, with the labels that their keys now have."""
        labels = pl.Series([key.labels.json for key in self.keys], dtype=pl.String)
        return self.rows.with_columns(labels=labels.gather(self.rows["key"]))


def with_keys(rows: pl.DataFrame) -> Keyed:
    """Gives each row the key that it states itself."""
    stated = [name for name in KEY_COLUMNS if name == "metric" or rows[name].count()]
    hashes = rows.select(pl.col(stated).hash()).hash_rows()
    distinct = rows.select(*KEY_COLUMNS, hash=hashes)[hashes.arg_unique()].sort("hash")
    keys = [SeriesKey.from_row(row) for row in distinct.iter_rows(named=True)]
    return Keyed(rows.with_columns(key=positions_in(distinct["hash"], hashes)), keys)


def linked(found: Keyed) -> Keyed:
    """Moves the rows that leave something unstated to the only key that states all that they do.

    The keys of one series can still differ in their units, which convert.
    """
    keys = found.keys
    used = np.bincount(found.rows["key"]).nonzero()[0].tolist()
    fitting = defaultdict(set)
    for a, b in fitting_pairs([keys[n] for n in used]):
        fitting[used[a]].add(used[b])
        fitting[used[b]].add(used[a])
    if not fitting:
        return found
    # For each key, the keys that fit it and state something that it does not.
    fuller = {n: {m for m in others if not keys[n].states_all_of(keys[m])} for n, others in fitting.items()}
    _keep_apart_within_jobs(fuller, found)
    # The keys whose statements no other key includes. Each of the rest may join one of these.
    complete = {n for n, others in fuller.items() if not any(keys[m].states_all_of(keys[n]) for m in others)}

    joined, ambiguous = list(keys), {}
    for n in complete:
        joined[n] = _merged_with_peer(n, keys, fuller, complete)
        peers = {replace(keys[m], unit=None) for m in fuller[n] & complete if _same_tool(keys[n], keys[m])}
        if len({peer.labels for peer in peers}) > 1:
            ambiguous[keys[n]] = peers
    for n in fuller.keys() - complete:
        candidates = {_in_unit_of(joined[m], keys[n]) for m in fuller[n] & complete}
        if len({replace(key, unit=None) for key in candidates}) == 1:
            joined[n] = min(candidates, key=SeriesKey.order)
        elif candidates:
            ambiguous[keys[n]] = candidates
    _explain(
        [(own, new) for own, new in zip(keys, joined, strict=True) if own.labels != new.labels], ambiguous
    )
    return Keyed(found.rows, joined)


def _keep_apart_within_jobs(fuller: dict[int, set[int]], found: Keyed) -> None:
    """Two results that one job holds side by side are two benchmarks, however well their keys fit."""
    rows, keys = found
    # A failure that lacks only a unit is a repetition of the number beside it.
    pairs = [(n, m) for n, others in fuller.items() for m in others if keys[n].labels != keys[m].labels]
    table = pl.DataFrame(pairs, {"key": pl.UInt32, "other": pl.UInt32}, orient="row")
    held = rows.filter(pl.col("key").is_in(list(fuller))).select("key", "job").unique()
    beside = held.join(table, on="key").join(held, left_on=["other", "job"], right_on=["key", "job"])
    for n in beside["key"].unique():
        fuller[n].clear()


def _merged_with_peer(
    n: int, keys: Sequence[SeriesKey], fuller: dict[int, set[int]], complete: set[int]
) -> SeriesKey:
    """Merges two keys of one tool if each has labels that the other lacks, and neither fits a third.

    That is how an imported history meets the logs that continue it. Any other two such keys join only through
    a job that has both, whose row then states it all.
    """
    key, peers = keys[n], {replace(keys[m], unit=keys[n].unit) for m in fuller[n] & complete}
    back = {replace(keys[k], unit=key.unit) for m in fuller[n] & complete for k in fuller[m] & complete}
    if len(peers) != 1 or back != {key}:
        return key
    peer = peers.pop()
    if not _same_tool(key, peer):
        return key
    source: dict[str, Any] = {name: getattr(key, name) or getattr(peer, name) for name in SOURCE_FIELDS}
    labels = Labels({**key.labels, **peer.labels}, keep_empty=True)
    return replace(key, labels=labels, may_omit=key.may_omit & peer.may_omit, **source)


def _same_tool(a: SeriesKey, b: SeriesKey) -> bool:
    """Whether two keys that fit are known to come from one tool. A table or a pattern could be any tool's."""
    if "suite" not in a.labels or "suite" not in b.labels:
        return False
    is_nested = a.labels.items() <= b.labels.items() or b.labels.items() <= a.labels.items()
    return is_nested or "suite" not in a.may_omit | b.may_omit


def _in_unit_of(series: SeriesKey, key: SeriesKey) -> SeriesKey:
    return replace(series, unit=key.unit or series.unit)


def _explain(joined: list[tuple[SeriesKey, SeriesKey]], ambiguous: dict[SeriesKey, set[SeriesKey]]) -> None:
    if joined:
        own, series = min(joined, key=lambda pair: pair[0].order())
        log.info(
            "%s: results that state no %s join the only series that they fit, '%s'.",
            *(some_of([own for own, _ in joined]), _unstated(own, [series]), series.describe()),
        )
    if ambiguous:
        own = min(ambiguous, key=SeriesKey.order)
        first = min(ambiguous[own], key=SeriesKey.order)
        flags = [
            f"--param {name}={value}" for name, value in first.labels.without(own.labels).items() if value
        ]
        log.warning(
            "%s: results that state no %s fit several series, so they stay apart.%s",
            *(some_of(ambiguous), _unstated(own, ambiguous[own])),
            f" To choose, import them with flags such as {' '.join(flags)}." if flags else "",
        )


def _unstated(own: SeriesKey, others: Iterable[SeriesKey]) -> str:
    names = sorted({name for other in others for name in other.stated()} - own.stated().keys())
    return " or ".join(names[:3]) or "unit"


def some_of(keys: Collection[SeriesKey]) -> str:
    """The first of these series by name, and how many more there are."""
    names = sorted({" ".join(key.name) for key in keys})
    return names[0] + (f" (and {len(names) - 1:,} more)" if names[1:] else "")
