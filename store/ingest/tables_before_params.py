"""A table continues the rows that a version without params stored from tables like it.

That version left a column such as `threads` unread. Where it held one value for a benchmark, new rows
with that value join the stored series, and other values start their own.
"""

import logging
from dataclasses import replace
from functools import cached_property

import polars as pl

from ...core.errors import LogscanError
from ...core.params import Params
from ...parsers.tables import TableOptions
from ..archive import Receipt, find_content, read_receipt, receipt_path
from ..folder import Store
from ..segments import among
from .reading import Reading, read_archived

log = logging.getLogger(__name__)

_NAME = ["model", "metric"]
_CASE = [*_NAME, "params"]
_NO_CASES = pl.DataFrame(schema=dict.fromkeys(_CASE, pl.String))


class EarlierTables:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unread: dict[str, pl.DataFrame] = {}  # by receipt

    def continued(self, receipt: Receipt, reading: Reading) -> Reading:
        """The reading, without the params that its stored series were imported without."""
        rows = reading.parsed.table
        if rows is None or not rows["params"].count() or _names_params(receipt):
            return reading
        ours = self._stored.join(rows.drop_nulls("params").select(_NAME).unique(), on=_NAME)
        latest = ours.filter(pl.col("params").is_null()).sort("stored_at").unique(_NAME, keep="last")
        unread = [_NO_CASES]
        for (digest, earlier), names in latest.group_by("digest", "receipt"):
            is_new = earlier not in self._unread
            cases = self._unread_cases(digest, earlier).join(names, on=_NAME, how="semi")
            is_single = pl.len().over(_NAME) == 1
            unread.append(cases.filter(is_single))
            if is_new and digest != receipt.digest and (mixed := cases.remove(is_single)).height:
                self._warn_of_mixed(receipt, digest, mixed)
        joining = pl.concat(unread).with_columns(joins=True)
        joins = rows.select(_CASE).join(joining, on=_CASE, how="left", maintain_order="left")["joins"]
        if not joins.any():
            return reading
        log.info(
            "%s: rows with %s continue series that were stored without params, and so get none.",
            *(receipt.name, Params.from_json(rows.filter(joins)["params"][0]).describe()),
        )
        rows = rows.with_columns(pl.when(joins.is_null()).then("params").alias("params"))
        return reading._replace(parsed=replace(reading.parsed, table=rows))

    @cached_property
    def _stored(self) -> pl.DataFrame:
        """The cases that each imported table has in the store."""
        snapshot, of_file = self._store.snapshot(), ["digest", "receipt", "stored_at"]
        entries = snapshot.read("jobs", pl.col("origin") == "table", ["entry", *of_file])
        rows = snapshot.read("measurements", among("entry", entries["entry"]), ["entry", *_CASE])
        return rows.join(entries, on="entry").drop("entry").unique()

    def _unread_cases(self, digest: str, receipt_id: str) -> pl.DataFrame:
        """The params that an archived table gives today, and that its stored rows lack."""
        if receipt_id not in self._unread:
            archive = self._store.archive
            try:
                receipt = read_receipt(receipt_path(archive, digest, receipt_id))
                rows = read_archived(archive, receipt, ()).parsed.table
            except LogscanError:
                rows = None
            today = _NO_CASES if rows is None else rows.select(_CASE).drop_nulls("params").unique()
            stored = self._stored.filter(receipt=receipt_id)
            self._unread[receipt_id] = today.join(stored, on=_CASE, how="anti")
        return self._unread[receipt_id]

    def _warn_of_mixed(self, receipt: Receipt, digest: str, cases: pl.DataFrame) -> None:
        model, _, params = cases.sort(_CASE).row(0)
        log.warning(
            "%s: the stored history of %s mixes rows that differ in %s, which an earlier logscan did not "
            "read, so these rows cannot continue it. Import the earlier tables again; the latest is kept "
            "as %s.",
            *(receipt.name, model, ", ".join(Params.from_json(params))),
            find_content(self._store.archive, digest),
        )


def _names_params(receipt: Receipt) -> bool:
    return "param" in TableOptions(**receipt.options).stated.values()
