"""What `--column` said in earlier imports, so that the next table with such a header needs no flag."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from ...core.errors import LogscanError
from ...parsers.tables import TableOptions
from ..archive import read_receipt, receipt_path
from ..folder import Store
from .options import InputOptions


def with_remembered_columns(options: InputOptions, store: Store) -> InputOptions:
    """Of two roles for one header, the later counts."""
    tables = store.snapshot().read("jobs", pl.col("origin") == "table", ["digest", "receipt", "stored_at"])
    remembered: dict[str, str] = {}
    for digest, receipt_id, _ in tables.unique().sort("stored_at", "receipt").iter_rows():
        with suppress(LogscanError):  # `store verify` reports a damaged receipt
            receipt = read_receipt(receipt_path(store.archive, digest, receipt_id))
            remembered |= TableOptions(**receipt.options).stated
    return replace(options, table=replace(options.table, remembered=remembered))
