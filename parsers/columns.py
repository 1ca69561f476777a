"""Rows in columns, for formats and patterns whose lines can come by the million."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..core.flat_keys import FLAT_LABELS
from ..core.records import MEASUREMENTS, TIME
from .envelope import Line
from .scan import MAX_TEXT, check_limit

_TYPES = {**MEASUREMENTS, **dict.fromkeys([*FLAT_LABELS, "params"], pl.String())}
_ALWAYS = ("model", "value", "status", "line", "time", "text", "may_omit")
_HAS_RESULT = pl.col("value").is_not_null() | pl.col("status").is_not_null()


@dataclass(slots=True)
class Matches:
    """The lines that one regex has matched: some one by one, and some in columns."""

    groups: list[str]
    rows: list[tuple[Line, dict[str, Any]]] = field(default_factory=list)
    frames: list[pl.DataFrame] = field(default_factory=list)
    count: int = 0

    def add_line(self, line: Line, groups: dict[str, Any]) -> None:
        self.rows.append((line, groups))
        self.count += 1
        check_limit(self.count)

    def add_frame(self, lines: pl.DataFrame) -> None:
        self.frames.append(lines)
        self.count += lines.height
        check_limit(self.count)

    def frame(self) -> pl.DataFrame:
        """All of them in order: `line`, `time`, `text` and the groups."""
        whole = pl.concat([*self.frames, self.frame_of_lines()]) if self.frames else self.frame_of_lines()
        return whole if whole["line"].is_sorted() else whole.sort("line", maintain_order=True)

    def frame_of_lines(self) -> pl.DataFrame:
        """Those that were added one by one, in that order."""
        schema = {"line": pl.Int64(), "time": TIME} | dict.fromkeys(["text", *self.groups], pl.String())
        rows = [
            (line.number, line.time, line.text, *map(found.get, self.groups)) for line, found in self.rows
        ]
        return pl.DataFrame(rows, schema, orient="row")


def with_results(rows: pl.DataFrame, may_omit: str | None) -> pl.DataFrame:
    """The rows that have a value or a status, and their columns that make a measurement.

    A call to Polars costs as much as reading ten lines, so `to_frame` does the rest, for many files at once.
    """
    stated = {name: pl.col(name).cast(_TYPES[name]) for name in rows.columns if name in _TYPES}
    stated = {name: pl.lit(None, _TYPES[name]) for name in _ALWAYS} | stated
    stated["may_omit"] = stated["may_omit"].fill_null(pl.lit(may_omit, pl.String))
    stated["text"] = stated["text"].str.head(MAX_TEXT)
    rows = rows.with_columns_seq(**stated)[list(stated)]
    return rows.filter(_HAS_RESULT) if rows["value"].has_nulls() else rows
