"""Rows in columns, for formats and patterns whose lines can come by the million."""

from dataclasses import dataclass, field
from functools import cache, reduce
from typing import Any

import polars as pl

from ..core.records import MEASUREMENTS, TIME
from .envelope import Line
from .scan import MAX_TEXT, check_limit, meaning_of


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


_no_rows = cache(lambda: pl.DataFrame(schema=MEASUREMENTS))


def completed(rows: pl.DataFrame, may_omit: str | None) -> pl.DataFrame:
    """As MEASUREMENTS, with the defaults that single rows get. One with no value or status is dropped."""
    stated = [column.cast(MEASUREMENTS[column.name]) for column in rows if column.name in MEASUREMENTS]
    rows = pl.DataFrame(stated).hstack(_no_rows().drop(rows.columns, strict=False).clear(rows.height))
    rows, value, status = rows[MEASUREMENTS.names()], pl.col("value"), pl.col("status")
    if rows["value"].has_nulls() or rows["status"].count() or not rows["value"].is_finite().all():
        rows = rows.filter(value.is_not_null() | status.is_not_null()).with_columns(
            value=pl.when(value.is_finite() & status.is_null()).then(value),
            status=status.fill_null(
                pl.when(~value.is_finite()).then(value.cast(pl.String).str.to_lowercase())
            ),
        )
    # Python decides once for each distinct metric and unit.
    kinds = rows.select(hashed(pl.col("metric"), pl.col("unit"))).to_series()
    firsts = kinds.arg_unique()
    firsts = firsts.gather(kinds[firsts].arg_sort())
    meanings = [meaning_of(metric or "", unit) for metric, unit in rows["metric", "unit"][firsts].rows()]
    usual = pl.DataFrame(meanings, {"unit": pl.String, "direction": pl.String}, orient="row")
    usual = usual[kinds[firsts].search_sorted(kinds)]
    return rows.with_columns(
        pl.coalesce("unit", usual["unit"]),
        pl.coalesce("direction", usual["direction"]),
        pl.coalesce("may_omit", pl.lit(may_omit, pl.String)),
        pl.col("text").str.head(MAX_TEXT),
    )


def hashed(*columns: pl.Expr) -> pl.Expr:
    """One hash of several columns. Hashing a struct would first copy all their text."""
    hashes = (column.hash() for column in columns)
    return reduce(lambda so_far, one: (so_far * 31 + one).hash(), hashes)
