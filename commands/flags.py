"""The flags that several commands share. A command takes a group as `**flags: Unpack[Group]`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from ..core.errors import LogscanError
from ..core.flag import Argument, Flag
from .output import OutputFormat
from .remedies import remember

if TYPE_CHECKING:
    from ..core.selection import Selection
    from ..store.ingest.options import InputOptions
    from ..store.workspace import Workspace

PathLike = str | os.PathLike[str]
Time = str | datetime | None


def _split_pairs(pairs: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Reads `NAME=VALUE` flags. A field can be spelt `Batch-Size`; a param's name stays as typed."""
    from ..core.records import FLAT_ROWS

    for pair in pairs:
        name, equals, value = map(str.strip, pair.partition("="))
        if not (name and equals):
            raise LogscanError(f"cannot read {pair!r}. Write FIELD=VALUE.")
        field = name.lower().replace("-", "_")
        yield field if field in FLAT_ROWS else name, value


def read_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Reads repeated `NAME=VALUE` flags, of which each name has one value."""
    found: dict[str, str] = {}
    for name, value in _split_pairs(pairs):
        if found.setdefault(name, value) != value:
            raise LogscanError(f"{name} is given twice, as {found[name]!r} and {value!r}. Keep one.")
    return found


def read_columns(pairs: Iterable[str]) -> dict[str, str | list[str]]:
    """Reads repeated `--column FIELD=HEADER` flags. A field that is given again gets a list."""
    found: dict[str, list[str]] = {}
    for name, header in _split_pairs(pairs):
        found.setdefault(name, []).append(header)
    return {name: headers if headers[1:] else headers[0] for name, headers in found.items()}


def _stored_models(typed: Mapping[str, Any], start: str) -> list[str]:
    from ..store.folder import Store

    try:
        names = Store(typed.get("store")).snapshot().models()
    except (LogscanError, OSError):
        return []
    # The shell evaluates what is offered, so a name from a log is offered only if it has no shell syntax.
    plain = (name for name in names if all(c.isalnum() or c in "_-./:+=,@" for c in name))
    return [name for name in plain if name.startswith(start)]


def given_in(group: type, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a call's flags that belong to the group."""
    return {name: flags[name] for name in group.__annotations__ if name in flags}


Model = Annotated[
    str | None, Argument("A model's name; takes * and ?. Default: all.", "MODEL", complete=_stored_models)
]
Where = Annotated[
    Mapping[str, str] | None,
    Flag("By a setting, param or context: mode=train, branch=main.", "FIELD=VALUE", read=read_pairs),
]
FalseAlarmRate = Annotated[float | str, Flag("How often healthy runs may fail: 0.01 or 1%.", "R")]
MinChange = Annotated[float | str | None, Flag("Ignore changes under this percentage.", "PCT")]
Scheduler = Annotated[str | None, Flag("Run the work on this Dask cluster.", "ADDRESS")]
TableMetric = Annotated[str | None, Flag("What a table's values measure, or the column to read.", "NAME")]
TableModel = Annotated[str | None, Flag("The model, where the file names none.", "NAME")]
Format = Annotated[OutputFormat, Flag("How to print results.", "table|json|csv|markdown", default="table")]
Top = Annotated[int, Flag("Cut each list at N. JSON and CSV hold all.", "N", min=1)]
ExitCode = Annotated[bool, Flag("Exit with 1 if there is a finding.")]


class ConfigFlags(TypedDict, total=False):
    config: Annotated[
        PathLike | None,
        Flag("Default: the nearest logscan.toml, if any.", "FILE", read=partial(remember, "--config")),
    ]


class _StoreFlag(TypedDict, total=False):
    store: Annotated[
        PathLike | None,
        Flag(
            "The store. Default: $LOGSCAN_STORE, else your data folder.",
            "DIR",
            read=partial(remember, "--store"),
        ),
    ]


class StoreFlags(_StoreFlag, ConfigFlags):
    pass


def workspace(flags: Mapping[str, Any]) -> "Workspace":
    from ..store.workspace import Workspace

    return Workspace(**given_in(StoreFlags, flags), take=labels_to_take(flags))


def labels_to_take(flags: Mapping[str, Any]) -> list[str]:
    labels = flags.get("take") or ()
    return [labels] if isinstance(labels, str) else list(labels)


class TakeFlag(TypedDict, total=False):
    take: Annotated[
        Sequence[str] | None,
        Flag("Read the number with this label, which `discover` lists. Can be repeated.", "LABEL"),
    ]


class FilterFlags(TypedDict, total=False):
    metric: Annotated[str | None, Flag("Only this metric.", "NAME")]
    where: Where


class RangeFlags(FilterFlags, total=False):
    since: Annotated[Time, Flag("Only runs from then on: a date, or an age as 14d.", "TIME")]
    until: Annotated[Time, Flag("Only runs up to then.", "TIME")]


class SelectionFlags(RangeFlags, total=False):
    last: Annotated[int | None, Flag("Only the newest N points of each series.", "N", min=1)]


def selection(model: str | None, flags: Mapping[str, Any], branch: str | None = None) -> "Selection":
    from ..core.selection import Selection

    return Selection.of(model, branch=branch, **given_in(SelectionFlags, flags))


class InputFlags(TypedDict, total=False):
    """How to read local files. The first six describe the run, and the others are `TableOptions`."""

    commit: Annotated[str | None, Flag("The commit, where a file states none.", "SHA")]
    branch: Annotated[str | None, Flag("The branch, where a file states none.", "NAME")]
    time: Annotated[Time, Flag("When it ran, where a file does not say.", "TIME")]
    params: Annotated[
        Mapping[str, object] | None,
        Flag("A param of every result. Can be repeated.", "NAME=VALUE", names=("--param",), read=read_pairs),
    ]
    context: Annotated[
        Mapping[str, object] | None,
        Flag("Context of the job, such as gpu=h100. Can be repeated.", "NAME=VALUE", read=read_pairs),
    ]
    layout: Annotated[str | None, Flag("What a path says, as in '{gpu}/{time}/'.", "TEMPLATE")]
    unit: Annotated[str | None, Flag("The unit of a table's values: ms, iter/s.", "UNIT")]
    direction: Annotated[str | None, Flag("Which way is better.", "higher|lower")]
    columns: Annotated[
        Mapping[str, str | Sequence[str]] | None,
        Flag(
            "Read a field from this column: time=started, param=threads. Can be repeated.",
            "FIELD=HEADER",
            names=("--column",),
            read=read_columns,
        ),
    ]
    date_order: Annotated[str | None, Flag("How to read a date like 01/02/2024.", "dmy|mdy")]
    decimal: Annotated[str | None, Flag("The decimal mark, for 1,234 or 1.234.", "point|comma")]


def input_options(flags: Mapping[str, Any], metric: str | None, model: str | None) -> "InputOptions":
    from ..core.config import load_config
    from ..store.ingest.options import InputOptions

    layout = load_config(flags.get("config")).layout
    return InputOptions.of(given_in(InputFlags, flags), metric=metric, model=model, layout=layout)


def each_path(given: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    """Python may give a list or a glob's result in place of a path."""
    return [path for one in given for path in ([one] if isinstance(one, str | os.PathLike) else one)]


# A function has one `**flags`, so groups that are taken together are joined here.
class HistoryFlags(SelectionFlags, StoreFlags):
    """For a command that analyses stored series."""


class RowFlags(RangeFlags, StoreFlags):
    """For a command that lists what is stored."""


class NewRunFlags(FilterFlags, InputFlags, TakeFlag, StoreFlags):
    """For a command that judges a file against the history."""
