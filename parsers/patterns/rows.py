"""What a pattern's groups mean. A few matches become objects, and many become a frame of the same rows."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from ...core.config import Pattern
from ...core.errors import LogscanError
from ...core.flat_keys import USUAL_LABELS
from ...core.labels import Labels, labels_column
from ...core.records import Measurement
from ...core.units import unit_named
from ..cell_messages import quoted
from ..columns import Matches, completed
from ..decimals import read_number, read_numbers
from ..envelope import Line
from ..scan import MAX_TEXT, Fields, Scan, measure
from .compiled import column_of

_SETTINGS = ("device", "mode", "suite", "backend", "dtype", "input_shape", "dynamic", "tag", "extra_args")
# Any other group is a param.
_FIELDS = frozenset({"value", "status", "model", "metric", "unit", "batch_size", "cudagraphs", *_SETTINGS})
_OFF = ["0", "false", "no", "off", "no-cudagraphs"]
_BATCH_SIZE = r"^[1-9][0-9]{0,11}$"
_NOT_FINITE = r"(?i)^(?:nan|[+-]?inf)$"
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_LONE_NUMBER = re.compile(r"(?<![^\s=:(])[0-9][0-9.,]*[0-9](?![^\s)%])")
_HINT_LINES = _WARNINGS = 1000


class ContextStates(NamedTuple):
    lines: list[int]  # ascending, from 0
    groups: list[dict[str, str | None]]  # by column, from each of those lines on


def rows_of(pattern: Pattern, matches: Matches, context: ContextStates, scan: Scan) -> Iterator[Measurement]:
    found = []
    for line, own in matches.rows:
        earlier = context.groups[bisect_right(context.lines, line.number) - 1]
        groups = {
            name: (own.get(name) or "").strip() or (earlier.get(name) or "").strip() for name in earlier | own
        }
        found.append({name[1:-1]: text for name, text in groups.items()})
    cells = [groups.get("value") for groups in found]
    numbers: list[float | None]
    if (scan.decimal or pattern.decimal) != "comma" and all(
        map(_PLAIN_NUMBER.fullmatch, filter(None, cells))
    ):
        numbers = [float(cell) if cell else None for cell in cells]
    else:
        numbers = _numbers(pattern, _with_fields(pattern, matches.frame(), context), scan).to_list()
    for (line, _), groups, cell, number in zip(matches.rows, found, cells, numbers, strict=True):
        if cell and re.match(_NOT_FINITE, cell):
            number = float(cell)
        if number is not None or groups.get("status"):
            yield _row(pattern, groups, groups["status"] if number is None else number, line)
        elif cell:
            _warn(pattern, line, cell, scan)


def row_of_json(pattern: Pattern, fields: dict[str, Any], line: Line, scan: Scan) -> Iterator[Measurement]:
    value = fields.get("value")
    plain = Labels({name: item for name, item in fields.items() if not isinstance(item, dict | list)})
    groups = dict.fromkeys(fields, "") | dict(plain)
    items = value if isinstance(value, list) else [value]
    try:
        numbers = [_json_number(item, scan.decimal or pattern.decimal) for item in items]
    except LogscanError as error:
        raise _refusal(pattern, f"line {line.number}: {error}") from None
    if numbers and len(samples := [number for number in numbers if number is not None]) == len(numbers):
        row = _row(pattern, groups, median(samples), line)
        row.samples = samples if len(samples) > 1 and row.value is not None else None
        yield row
    elif groups.get("status"):
        yield _row(pattern, groups, groups["status"], line)
    # A wildcard also meets the keys that describe a run.
    elif value is not None and not dict(pattern.json)["value"].endswith("*"):
        _warn(pattern, line, value, scan)


def _json_number(item: Any, mark: str | None) -> float | None:
    if isinstance(item, float):
        return item
    return read_number(str(item), mark) if type(item) in (int, str) else None


def _row(pattern: Pattern, groups: dict[str, str], result: float | str, line: Line) -> Measurement:
    fields: Fields = {name: groups[name] for name in _SETTINGS if name in groups}
    if re.match(_BATCH_SIZE, groups.get("batch_size", "")):
        fields["batch_size"] = int(groups["batch_size"])
    if groups.get("cudagraphs"):
        fields["cudagraphs"] = groups["cudagraphs"].lower() not in _OFF
    if params := {name: text for name, text in groups.items() if name not in _FIELDS}:
        fields["params"] = Labels(params)
    metric = pattern.metric or groups.get("metric") or pattern.name
    row = measure(
        line, groups.get("model") or pattern.model, metric, result, fields | {"may_omit": USUAL_LABELS}
    )
    row.unit = groups.get("unit") or pattern.unit or row.unit
    known = unit_named(row.unit) if row.unit else None
    row.direction = pattern.direction or row.direction or (known.direction if known else None)
    return row


def frame_of(pattern: Pattern, matches: Matches, context: ContextStates, scan: Scan) -> pl.DataFrame:
    lines = _with_fields(pattern, matches.frame(), context)
    groups = {name[1:-1]: pl.col(name) for name in lines.columns if name.startswith("<")}
    nothing = pl.lit(None, pl.String)
    cell, batch_size = pl.col("cell"), groups.get("batch_size", nothing)
    numbers = _numbers(pattern, lines, scan)
    value = pl.lit(numbers)
    if numbers.has_nulls():
        not_finite = pl.when(cell.str.contains(_NOT_FINITE)).then(cell.cast(pl.Float64, strict=False))
        value = pl.coalesce(value, not_finite)
        unread = lines.filter(value.is_null() & cell.is_not_null() & groups.get("status", nothing).is_null())
        for number, text in unread.select("line", "cell").head(_WARNINGS).rows():
            _warn(pattern, Line(number, ""), text, scan)
    rows = lines.select(
        "line",
        "time",
        "text",
        "model",
        "metric",
        *(groups[name].fill_null("").alias(name) for name in _SETTINGS if name in groups),
        value=value,
        status=pl.when(value.is_null()).then(groups.get("status", nothing).str.head(MAX_TEXT)),
        unit=pl.coalesce(groups.get("unit", nothing), pl.lit(pattern.unit or None, pl.String)),
        direction=pl.lit(pattern.direction, pl.String),
        batch_size=pl.when(batch_size.str.contains(_BATCH_SIZE)).then(batch_size),
        cudagraphs=~groups.get("cudagraphs", nothing).str.to_lowercase().is_in(_OFF),
        params=labels_column({name: group for name, group in groups.items() if name not in _FIELDS}),
    )
    return completed(rows, None, USUAL_LABELS)


def _with_fields(pattern: Pattern, lines: pl.DataFrame, context: ContextStates) -> pl.DataFrame:
    """Adds the context's groups, `model`, `metric` and the value's `cell`. An empty group becomes null."""

    def stated(column: pl.Expr) -> pl.Expr:
        return column.str.strip_chars().replace("", None)

    lines = lines.with_columns(stated(pl.col("^<.*>$")))
    if names := list(context.groups[0]):
        places = pl.Series(context.lines).search_sorted(lines["line"], side="right") - 1
        earlier = pl.DataFrame(context.groups, dict.fromkeys(names, pl.String)).select(stated(pl.all()))[
            places
        ]
        lines = lines.with_columns(
            pl.coalesce(name, earlier[name]) if name in lines.columns else earlier[name] for name in names
        )

    def group(name: str) -> pl.Expr:
        return pl.col(column_of(name)) if column_of(name) in lines.columns else pl.lit(None, pl.String)

    return lines.with_columns(
        cell=group("value"),
        model=pl.coalesce(group("model"), pl.lit(pattern.model, pl.String)),
        metric=pl.coalesce(pl.lit(pattern.metric, pl.String), group("metric"), pl.lit(pattern.name)),
    )


def _numbers(pattern: Pattern, lines: pl.DataFrame, scan: Scan) -> pl.Series:
    hints = (number for text in lines["text"].head(_HINT_LINES) for number in _LONE_NUMBER.findall(text))
    cells = lines.select("line", "cell", "model", "metric")
    warnings: list[str] = []
    try:
        mark = scan.decimal or pattern.decimal or _mark_of_formats(cells, scan)
        numbers = read_numbers(cells, mark, warnings, hints=hints)
    except LogscanError as error:
        raise _refusal(pattern, str(error)) from None
    scan.warnings += (f"pattern {pattern.name!r}: {warning}" for warning in warnings)
    return numbers


def _mark_of_formats(cells: pl.DataFrame, scan: Scan) -> str | None:
    """A built-in format that has read the same number knows what its tool's comma means."""
    unclear = cells.filter(pl.col("cell").str.contains(r"^[0-9]{1,3},[0-9]{3}$")).head(_HINT_LINES)
    known = {(row.line, row.value) for row in scan.own.rows} if unclear.height else set()
    for line, cell in unclear.select("line", "cell").rows():
        for mark in ("point", "comma"):
            if (line, read_number(cell, mark)) in known:
                return mark
    return None


def _refusal(pattern: Pattern, reason: str) -> LogscanError:
    remedy = 'To settle it for every file, give the pattern decimal = "point" or "comma".'
    return LogscanError(f"pattern {pattern.name!r}: {reason} {remedy}")


def _warn(pattern: Pattern, line: Line, cell: object, scan: Scan) -> None:
    scan.warn(line, f"pattern {pattern.name!r}: {quoted(cell)} is not a number")
