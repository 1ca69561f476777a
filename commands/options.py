"""Options that several commands share. Importing this must stay cheap: --help pays for it."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import LogscanError
from .remedies import remember


class OutputFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


def split_pairs(pairs: Iterable[str] | None) -> Iterator[tuple[str, str]]:
    """Reads `NAME=VALUE` flags. A field can be spelt `Batch-Size`; a param's name stays as typed."""
    from ..core.records import FLAT_ROWS

    for pair in pairs or ():
        name, equals, value = map(str.strip, pair.partition("="))
        if not (name and equals):
            raise LogscanError(f"cannot read {pair!r}. Write FIELD=VALUE.")
        field = name.lower().replace("-", "_")
        yield field if field in FLAT_ROWS else name, value


def read_pairs(pairs: Iterable[str] | None) -> dict[str, str]:
    """Reads repeated `NAME=VALUE` flags, of which each name has one value."""
    found: dict[str, str] = {}
    for name, value in split_pairs(pairs):
        if found.setdefault(name, value) != value:
            raise LogscanError(f"{name} is given twice, as {found[name]!r} and {value!r}. Keep one.")
    return found


def _stored_models(ctx: typer.Context, incomplete: str) -> list[str]:
    from ..store.folder import Store

    try:
        names = Store(ctx.params.get("store")).snapshot().models()
    except (LogscanError, OSError):
        return []
    # The shell evaluates what is offered, so a name from a log is offered only if it is inert.
    inert = (name for name in names if all(c.isalnum() or c in "_-./:+=,@" for c in name))
    return [name for name in inert if name.startswith(incomplete)]


FormatOption = Annotated[
    OutputFormat,
    typer.Option(
        "--format", metavar="table|json|csv|markdown", case_sensitive=False, help="How to print results."
    ),
]
StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="DIR",
        callback=remember,
        help="The store. Default: $LOGSCAN_STORE, else your data folder.",
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", callback=remember, help="Default: the nearest logscan.toml, if any."
    ),
]
ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model's name; takes * and ?.", autocompletion=_stored_models)
]
OptionalModelArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="MODEL", help="A model's name; takes * and ?. Default: all.", autocompletion=_stored_models
    ),
]
MetricOption = Annotated[str | None, typer.Option("--metric", metavar="NAME", help="Only this metric.")]
LastOption = Annotated[
    int | None, typer.Option("--last", min=1, metavar="N", help="Only the newest N points of each series.")
]
RateOption = Annotated[
    str, typer.Option("--false-alarm-rate", metavar="R", help="How often healthy runs may fail: 0.01 or 1%.")
]
MinChangeOption = Annotated[
    str | None, typer.Option("--min-change", metavar="PCT", help="Ignore changes under this percentage.")
]
TopOption = Annotated[
    int, typer.Option("--top", min=1, metavar="N", help="Cut each list at N. JSON and CSV hold all.")
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="Only runs from then on: a date, or an age as 14d."),
]
UntilOption = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Only runs up to then.")]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where", metavar="FIELD=VALUE", help="By a setting, param or context: mode=train, branch=main."
    ),
]
ExitCodeOption = Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if there is a finding.")]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
]
