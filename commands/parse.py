"""`parse`: what local files hold."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Argument, Flag
from .declaration import Call, command
from .flags import (
    ConfigFlags,
    Format,
    InputFlags,
    PathLike,
    TableMetric,
    TableModel,
    TakeFlag,
    each_path,
    input_options,
    labels_to_take,
)
from .output import emit

if TYPE_CHECKING:
    import polars as pl


class ParseFlags(InputFlags, TakeFlag, ConfigFlags):
    pass


def _show(call: "Call[pl.DataFrame]", format: Format) -> None:
    from ..reports.collected import parsed_view

    emit(parsed_view(call(), with_text="pattern" in call.arguments), format)


@command(show=_show)
def parse(
    *paths: Annotated[
        PathLike | Iterable[PathLike], Argument("Logs or tables; - is stdin.", "FILE", required=True)
    ],
    pattern: Annotated[
        str | None, Flag("Show only what this pattern matches, with the lines.", "NAME|REGEX")
    ] = None,
    metric: TableMetric = None,
    model: TableModel = None,
    **flags: Unpack[ParseFlags],
) -> "pl.DataFrame":
    """Print what a log holds, and store nothing.

    Example:
      logscan parse job.log
      logscan parse job.log --take 'step time'
      logscan parse job.log --pattern '(?P<model>\\S+) took (?P<value>\\S+) s'
    """
    from ..core.config import load_config
    from ..store.ingest.discovery import advise
    from ..store.ingest.preview import preview

    options = input_options(flags, metric, model)
    files, labels = each_path(paths), labels_to_take(flags)
    rows = preview(files, pattern, options, load_config(flags.get("config")).taking(labels))
    if pattern is None:
        advise("parse", files, labels, rows["metric"].unique(), options)
    return rows
