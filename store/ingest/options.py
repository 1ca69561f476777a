"""What the user says about local files: how to read a table, and which run a file is of."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from ...core.errors import LogscanError
from ...core.labels import Labels, storable
from ...core.masking import masked, masked_record
from ...core.times import parse_time
from ...parsers.tables import TableOptions
from ..archive import RunFacts, read_receipt, receipt_path
from ..folder import Store
from .layouts import Layout


@dataclass(frozen=True)
class InputOptions:
    table: TableOptions = field(default_factory=TableOptions)
    facts: RunFacts = field(default_factory=RunFacts)
    layout: Layout | None = None

    @classmethod
    def of(
        cls,
        flags: Mapping[str, Any],
        *,
        metric: str | None = None,
        model: str | None = None,
        layout: str | None = None,
    ) -> Self:
        """From the `InputFlags` of a command. `layout` is that of logscan.toml."""
        given: dict[str, Any] = masked_record({name: v for name, v in flags.items() if v is not None})
        commit, branch, time = (given.pop(name, None) for name in ("commit", "branch", "time"))
        params, context = given.pop("params", {}), given.pop("context", {})
        is_flag, layout = "layout" in given, given.pop("layout", layout)
        # An unset variable in a script gives an empty flag, and must not pass for no flag.
        named = {"--commit": commit, "--branch": branch} | {f"--param {k}": v for k, v in params.items()}
        named |= {f"--context {name}": value for name, value in context.items()}
        for flag, value in named.items():
            if value is not None and not str(value).strip():
                raise LogscanError(f"{flag} is empty. Give it a value, or leave it out.")
        facts = RunFacts(
            commit and _flag_text(commit),
            branch and _flag_text(branch).removeprefix("refs/heads/"),
            None if time is None else parse_time(time),
            Labels(params),
            Labels(context),
        )
        return cls(
            TableOptions(metric=metric and masked(metric), model=model and masked(model), **given),
            facts,
            None if layout is None else Layout(layout, is_flag),
        )


def _flag_text(text: object) -> str:
    return storable(str(text).strip())


def with_remembered_columns(options: InputOptions, store: Store) -> InputOptions:
    """Adds what `--column` said in earlier imports. Of two roles for one header, the later counts."""
    tables = store.snapshot().read("jobs", pl.col("origin") == "table", ["digest", "receipt", "stored_at"])
    remembered: dict[str, str] = {}
    for digest, receipt_id, _ in tables.unique().sort("stored_at", "receipt").iter_rows():
        with suppress(LogscanError):  # `store verify` reports a damaged receipt
            receipt = read_receipt(receipt_path(store.archive, digest, receipt_id))
            remembered |= TableOptions(**receipt.options).stated
    return replace(options, table=replace(options.table, remembered=remembered))
