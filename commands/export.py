"""Getting results out: export."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from ..core.errors import LogscanError
from ..core.flat_keys import with_flat_keys
from ..core.selection import ANY_BRANCH, Selection
from ..reports.exported import WRITERS
from ..store.durable import replacing
from ..store.workspace import PathLike, Workspace


@dataclass(frozen=True)
class Exported:
    path: Path
    format: str
    measurements: int


def export(
    output: PathLike,
    model: str | None = None,
    *,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    format: str | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> Exported:
    """Writes the stored measurements, each beside its job, as CSV, JSON or Parquet. "-" is stdout."""
    path = Path(output).expanduser()
    to_stdout = str(output) == "-"
    chosen = (format or ("csv" if to_stdout else path.suffix[1:])).lower()
    if chosen not in WRITERS:
        raise LogscanError(
            f"cannot write {output} as {chosen or 'a format that it does not name'}. "
            "End its name with .csv, .json or .parquet, or pass one of those as --format."
        )
    history = Workspace(store, config).history()
    selection = Selection.of(model, metric=metric, where=where, since=since, until=until, branch=ANY_BRANCH)
    sizes = []

    def batches() -> Iterator[pl.DataFrame]:
        for rows in history.rows(selection):
            sizes.append(rows.height)
            yield with_flat_keys(rows)

    with nullcontext(sys.stdout.buffer) if to_stdout else replacing(path) as file:
        WRITERS[chosen](batches(), file)
        file.flush()
    return Exported(path, chosen, sum(sizes))
