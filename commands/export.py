"""`export`: writes the stored rows to a file."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import LogscanError
from ..core.flag import Flag
from .declaration import Call, command
from .flags import Model, PathLike, RowFlags, selection, workspace
from .output import tell, until_the_reader_leaves

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Exported:
    path: Path
    format: str
    measurements: int


def _show(call: Call[Exported]) -> None:
    from ..reports.wording import count

    with until_the_reader_leaves():
        done, output = call(), call.arguments["output"]
        if output != "-":
            tell(f"Wrote {count(done.measurements, 'measurement')} to {output}.")


@command(show=_show)
def export(
    output: Annotated[PathLike, Flag("Where to write; - is stdout.", "FILE", names=("--output", "-o"))],
    model: Model = None,
    *,
    format: Annotated[str | None, Flag("Default: from FILE's extension.", "csv|json|parquet")] = None,
    **flags: Unpack[RowFlags],
) -> Exported:
    """Write the stored rows as CSV, JSON or Parquet.

    `logscan import` reads each of them back without loss.

    Example:
      logscan export -o history.parquet
      logscan export hf_Bert --where branch=main -o hf_Bert.csv
    """
    from ..core.flat_keys import with_flat_keys
    from ..core.selection import ANY_BRANCH
    from ..reports.exported import WRITERS
    from ..store.durable import replacing

    path = Path(output).expanduser()
    to_stdout = str(output) == "-"
    chosen = (format or ("csv" if to_stdout else path.suffix[1:])).lower()
    if chosen not in WRITERS:
        raise LogscanError(
            f"cannot write {output} as {chosen or 'a format that it does not name'}. "
            "End its name with .csv, .json or .parquet, or pass one of those as --format."
        )
    history = workspace(flags).history()
    wanted = selection(model, flags, ANY_BRANCH)
    sizes = []

    def batches() -> "Iterator[pl.DataFrame]":
        for rows in history.rows(wanted):
            sizes.append(rows.height)
            yield with_flat_keys(rows)

    with nullcontext(sys.stdout.buffer) if to_stdout else replacing(path) as file:
        WRITERS[chosen](batches(), file)
        file.flush()
    return Exported(path, chosen, sum(sizes))
