"""The flags of every command that reads local files. Importing this must stay cheap: --help pays for it."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import read_pairs
from .table_options import (
    ColumnOption,
    DateOrderOption,
    DecimalOption,
    DirectionOption,
    UnitOption,
    read_columns,
)

if TYPE_CHECKING:
    from ..store.ingest.options import InputFlags


def _input_flags(
    *,
    commit: Annotated[
        str | None, typer.Option("--commit", metavar="SHA", help="The commit, where a file states none.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="NAME", help="The branch, where a file states none.")
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", metavar="TIME", help="When it ran, where a file does not say.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=VALUE", help="A param of every result. Can be repeated."),
    ] = None,
    unit: UnitOption = None,
    direction: DirectionOption = None,
    column: ColumnOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> "InputFlags":
    return {
        "commit": commit,
        "branch": branch,
        "time": time,
        "params": read_pairs(param),
        "unit": unit,
        "direction": direction,
        "columns": read_columns(column),
        "date_order": date_order,
        "decimal": decimal,
    }


def with_input_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Puts these flags in the place of the command's keyword argument `flags`, which receives them."""
    shared = inspect.signature(_input_flags).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        flags = _input_flags(**{name: given.pop(name) for name in shared})
        command(**given, flags=flags)

    own = inspect.signature(command).parameters.values()
    parameters = [p for one in own for p in (shared.values() if one.name == "flags" else [one])]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
