"""The flags that say how to read a table. Importing this must stay cheap: --help pays for it."""

from collections.abc import Iterable
from typing import Annotated

import typer

from .options import split_pairs


def read_columns(pairs: Iterable[str] | None) -> dict[str, str | list[str]]:
    """Reads repeated `--column FIELD=HEADER` flags. A field that is given again gets a list."""
    found: dict[str, list[str]] = {}
    for name, header in split_pairs(pairs):
        found.setdefault(name, []).append(header)
    return {name: headers if headers[1:] else headers[0] for name, headers in found.items()}


TableMetricOption = Annotated[
    str | None,
    typer.Option("--metric", metavar="NAME", help="What a table's values measure, or the column to read."),
]
TableModelOption = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="The model, where the file names none.")
]
UnitOption = Annotated[
    str | None, typer.Option("--unit", metavar="UNIT", help="The unit of a table's values: ms, iter/s.")
]
DirectionOption = Annotated[
    str | None, typer.Option("--direction", metavar="higher|lower", help="Which way is better.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=HEADER",
        help="Read a field from this column: time=started, param=threads. Can be repeated.",
    ),
]
DateOrderOption = Annotated[
    str | None, typer.Option("--date-order", metavar="dmy|mdy", help="How to read a date like 01/02/2024.")
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", metavar="point|comma", help="The decimal mark, for 1,234 or 1.234.")
]
