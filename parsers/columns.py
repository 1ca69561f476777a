"""Rows in columns, for formats and patterns whose lines can come by the million."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import polars as pl

from ..core.flat_keys import with_labels
from ..core.metrics import describe_metric
from ..core.records import MEASUREMENTS, TIME
from ..core.units import direction_of
from .envelope import Line
from .scan import MAX_TEXT, check_limit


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
        whole = pl.concat([*self.frames, self.frame_of_lines()])
        return whole if whole["line"].is_sorted() else whole.sort("line", maintain_order=True)

    def frame_of_lines(self) -> pl.DataFrame:
        """Those that were added one by one, in that order."""
        schema = {"line": pl.Int64(), "time": TIME} | dict.fromkeys(["text", *self.groups], pl.String())
        rows = [
            (line.number, line.time, line.text, *map(found.get, self.groups)) for line, found in self.rows
        ]
        return pl.DataFrame(rows, schema, orient="row")


def completed(rows: pl.DataFrame, suite: str | None, may_omit: str | None) -> pl.DataFrame:
    """As MEASUREMENTS, with the defaults that single rows get. One with no value or status is dropped."""
    rows = with_labels(rows if "suite" in rows else rows.with_columns(suite=pl.lit(suite, pl.String)))
    defaults = {"may_omit": may_omit}
    rows = rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(defaults.get(name))).cast(dtype).alias(name)
        for name, dtype in MEASUREMENTS.items()
    )
    value = pl.col("value")
    not_finite = pl.when(~value.is_finite()).then(value.cast(pl.String).str.to_lowercase())
    metrics = {name: describe_metric(name) for name in rows["metric"].drop_nulls().unique()}
    rows = rows.filter(value.is_not_null() | pl.col("status").is_not_null()).with_columns(
        value=pl.when(value.is_finite() & pl.col("status").is_null()).then(value),
        status=pl.coalesce("status", not_finite),
        text=pl.col("text").str.head(MAX_TEXT),
        unit=pl.coalesce("unit", _looked_up("metric", {name: m.unit for name, m in metrics.items()})),
    )
    # Python decides once for each distinct metric and unit.
    kinds = rows.select("metric", "unit").unique()
    usual = pl.Series("usual", [direction_of(name or "", unit) for name, unit in kinds.rows()], pl.String)
    rows = rows.join(
        kinds.with_columns(usual), ["metric", "unit"], "left", nulls_equal=True, maintain_order="left"
    )
    return rows.with_columns(direction=pl.coalesce("direction", "usual")).drop("usual")


def hashed(*columns: pl.Expr) -> pl.Expr:
    """One hash of several columns. Hashing a struct would first copy all their text."""
    hashes = (column.hash() for column in columns)
    return reduce(lambda so_far, one: (so_far * 31 + one).hash(), hashes)


def _looked_up(column: str, table: Mapping[str, str | None]) -> pl.Expr:
    known = {key: text for key, text in table.items() if text}
    if not known:
        return pl.lit(None, pl.String)
    return pl.col(column).replace_strict(known, default=None, return_dtype=pl.String)
