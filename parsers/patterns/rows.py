"""What a pattern's groups mean: turns its matches, in text or in JSON, into a frame of measurements."""

import re
from math import isfinite
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from ...core.config import Pattern
from ...core.errors import LogscanError
from ...core.flat_keys import FLAT_LABELS, USUAL_LABELS
from ...core.labels import POSITION, Labels, labels_column
from ..cell_messages import quoted
from ..columns import Matches, with_results
from ..decimals import read_number, read_numbers
from ..envelope import Line
from ..scan import MAX_TEXT, Scan
from .compiled import column_of

# Any other group is a label.
_FIELDS = frozenset({"value", "status", "model", "metric", "unit"})
_OFF = ["0", "false", "no", "off", "no-cudagraphs"]
_BATCH_SIZE = r"^[1-9][0-9]{0,11}$"
_NOT_FINITE = r"(?i)^(?:nan|[+-]?inf)$"
_LONE_NUMBER = re.compile(r"(?<![^\s=:(])[0-9][0-9.,]*[0-9](?![^\s)%])")
_HINT_LINES = _WARNINGS = 1000


class ContextStates(NamedTuple):
    lines: list[int]  # ascending, from 0
    groups: list[dict[str, str | None]]  # by column, from each of those lines on


_NO_CONTEXT = ContextStates([0], [{}])


class JsonResults:
    """What a pattern's paths have found. Its numbers are read at once, since a list of them is one result."""

    def __init__(self, pattern: Pattern, scan: Scan) -> None:
        self._pattern, self._scan = pattern, scan
        self.matches = Matches([column_of(name) for name, _ in pattern.json])
        self._samples: list[list[float]] = []

    def add(self, fields: dict[str, Any], line: Line) -> bool:
        """Returns whether the fields hold a value or a status."""
        pattern, value = self._pattern, fields.get("value")
        groups = Labels({name: item for name, item in fields.items() if not isinstance(item, dict | list)})
        items = value if isinstance(value, list) else [value]
        try:
            numbers = [_json_number(item, self._scan.decimal or pattern.decimal) for item in items]
        except LogscanError as error:
            raise _refusal(pattern, f"line {line.number}: {error}") from None
        samples = [] if None in numbers else [number for number in numbers if number is not None]
        if samples or "status" in groups:
            self.matches.add_line(line, {column_of(name): text for name, text in groups.items()})
            self._samples.append(samples)
            return True
        # A wildcard also meets the keys that describe a run.
        if value is not None and not dict(pattern.json)["value"].endswith("*"):
            _warn(pattern, line, value, self._scan)
        return False

    def frame(self) -> pl.DataFrame:
        values = [median(samples) if samples else None for samples in self._samples]
        several = [some if len(some) > 1 and isfinite(median(some)) else None for some in self._samples]
        lines = _with_fields(self._pattern, self.matches.frame_of_lines(), _NO_CONTEXT).with_columns(
            value=pl.Series(values, dtype=pl.Float64), samples=pl.Series(several, dtype=pl.List(pl.Float64))
        )
        return _measurements(self._pattern, lines)


def _json_number(item: Any, mark: str | None) -> float | None:
    if isinstance(item, float):
        return item
    return read_number(str(item), mark) if type(item) in (int, str) else None


def frame_of(pattern: Pattern, matches: Matches, context: ContextStates, scan: Scan) -> pl.DataFrame:
    lines = _with_fields(pattern, matches.frame(), context)
    lines = lines.with_columns(value=_numbers(pattern, lines, scan))
    if lines["value"].has_nulls():
        cell, value = pl.col("cell"), pl.col("value")
        not_finite = pl.when(cell.str.contains(_NOT_FINITE)).then(cell.cast(pl.Float64, strict=False))
        lines = lines.with_columns(value=pl.coalesce(value, not_finite))
        unread = lines.filter(value.is_null() & cell.is_not_null() & _group(lines, "status").is_null())
        for number, text in unread.select("line", "cell").head(_WARNINGS).rows():
            _warn(pattern, Line(number, ""), text, scan)
    return _measurements(pattern, lines)


def _measurements(pattern: Pattern, lines: pl.DataFrame) -> pl.DataFrame:
    groups = {name[1:-1]: pl.col(name) for name in lines.columns if name.startswith("<")}
    labels = {name: _label(name, group) for name, group in groups.items() if name not in _FIELDS}
    rows = lines.with_columns(
        status=pl.when(pl.col("value").is_null()).then(_group(lines, "status").str.head(MAX_TEXT)),
        unit=pl.coalesce(_group(lines, "unit"), pl.lit(pattern.unit or None, pl.String)),
        direction=pl.lit(pattern.direction, pl.String),
        labels=labels_column(labels, keep_empty=True),
    )
    return with_results(rows, USUAL_LABELS)


def _label(name: str, group: pl.Expr) -> pl.Expr:
    if name == "batch_size":
        return pl.when(group.str.contains(_BATCH_SIZE)).then(group)
    if name == "cudagraphs":
        return (~group.str.to_lowercase().is_in(_OFF)).cast(pl.String)
    if name == POSITION:  # the first of several namesakes has none
        return group.replace("1", None)
    return group.fill_null("") if name in FLAT_LABELS else group


def _group(lines: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(column_of(name)) if column_of(name) in lines.columns else pl.lit(None, pl.String)


def _with_fields(pattern: Pattern, lines: pl.DataFrame, context: ContextStates) -> pl.DataFrame:
    """Adds the context's groups, `model`, `metric` and the value's `cell`. An empty group becomes null."""

    def stated(column: pl.Expr) -> pl.Expr:
        return column.str.strip_chars().replace("", None)

    lines = lines.with_columns(stated(pl.col("^<.*>$")))
    if names := list(context.groups[0]):
        places = pl.Series(context.lines).search_sorted(lines["line"], side="right") - 1
        states = pl.DataFrame(context.groups, dict.fromkeys(names, pl.String))
        earlier = states.select(stated(pl.all()))[places]
        lines = lines.with_columns(
            pl.coalesce(name, earlier[name]) if name in lines.columns else earlier[name] for name in names
        )

    return lines.with_columns(
        cell=_group(lines, "value"),
        model=pl.coalesce(_group(lines, "model"), pl.lit(pattern.model, pl.String)),
        metric=pl.coalesce(pl.lit(pattern.metric, pl.String), _group(lines, "metric"), pl.lit(pattern.name)),
    )


def _numbers(pattern: Pattern, lines: pl.DataFrame, scan: Scan) -> pl.Series:
    hints = (number for text in lines["text"].head(_HINT_LINES) for number in _LONE_NUMBER.findall(text))
    cells = lines["line", "cell", "model", "metric"]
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
    if not scan.own.rows:
        return None
    unclear = cells.filter(pl.col("cell").str.contains(r"^[0-9]{1,3},[0-9]{3}$")).head(_HINT_LINES)
    known = {(row.line, row.value) for row in scan.own.rows}
    for line, cell in unclear.filter(pl.col("line").is_in([at for at, _ in known]))["line", "cell"].rows():
        for mark in ("point", "comma"):
            if (line, read_number(cell, mark)) in known:
                return mark
    return None


def _refusal(pattern: Pattern, reason: str) -> LogscanError:
    remedy = 'To settle it for every file, give the pattern decimal = "point" or "comma".'
    return LogscanError(f"pattern {pattern.name!r}: {reason} {remedy}")


def _warn(pattern: Pattern, line: Line, cell: object, scan: Scan) -> None:
    scan.warn(line, f"pattern {pattern.name!r}: {quoted(cell)} is not a number")
