"""A grid of cells as ROWS."""

from dataclasses import replace

import polars as pl

from ...records import ROWS, VARIANT_FIELDS
from ..cells import CELL, refuse, warn
from . import jobs
from .columns import Columns, assign
from .escapes import unescaped, without_quote
from .fields import respelt, typed
from .grid import BLANKS, Grid
from .headers import is_export, words
from .metric_columns import with_meanings
from .numbers import read_values
from .options import TableOptions

_FAILED = r"(?i)fail|error|oom|time_?out|crash"
_SHOWN = pl.coalesce("text", "model")  # JSON and Parquet have no text to quote
_NULL = pl.lit(None, pl.String)
_HAS_RESULT = pl.col("value").is_not_null() | pl.col("status").is_not_null()


def rows_of(grids: list[Grid], options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grids = [grid for grid in grids if not grid.cells.is_empty()]
    exported = [_exported(grid, options, warnings) for grid in grids if is_export(grid.headers)]
    written = [_written(grid, options, warnings) for grid in grids if not is_export(grid.headers)]
    once = [_complete(_once_each(pl.concat(written, how="diagonal"), warnings))] if written else []
    return pl.concat(exported + once) if grids else ROWS.to_frame()


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    missing = (pl.lit(None, dtype).alias(name) for name, dtype in ROWS.items() if name not in rows)
    return rows.with_columns(missing).select(ROWS.names())


def _values(cells: pl.DataFrame, grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    return read_values(cells, options.decimal if grid.separator else "point", grid.separator, warnings)


def _exported(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """An export says all there is to say, so nothing is filled in, respelt or merged."""
    fields = {}
    for position, name in enumerate(map(words, grid.headers)):
        cells = grid.column(position)
        if not (cells["cell"].count() if grid.separator is None else (cells["cell"] != "").any()):
            continue  # most columns of most exports
        if grid.separator:
            cell = CELL.str.strip_chars(" ")
            cells = cells.with_columns(cell=pl.when(cell != "").then(unescaped(cell)))
        if name == "job_id":
            refuse(cells, CELL.str.contains(jobs.ROUNDED), jobs.ROUNDED_ID)
        if name in ROWS:
            fields[name] = typed(name, cells, options, warnings)
    rows = _complete(pl.DataFrame(fields, height=grid.cells.height))
    cells = rows.select("model", "metric", line=grid.cells["line"], cell=pl.col("value").cast(pl.String))
    rows = rows.with_columns(_values(cells, grid, options, warnings)["value"])
    incomplete = rows.select(~_HAS_RESULT | pl.col("metric").is_null()).to_series()
    lines = grid.cells.select("line", cell="text")
    refuse(lines, incomplete, "lacks a metric, or both a value and a status. Remove the row.")
    return rows.with_columns(status=pl.when(pl.col("value").is_null()).then("status"))


def _written(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grid = replace(grid, cells=grid.cells.with_columns(pl.exclude("line", "text").str.strip_chars()))
    columns = assign(grid, options, warnings)
    described = _described(grid, columns, options, warnings)
    alone = len(columns.measures) == 1
    rows = pl.concat(
        described.with_columns(
            cell=grid.cells[str(position)],
            metric=pl.lit(metric) if metric else pl.coalesce("metric", pl.lit(options.metric, pl.String)),
            unit=pl.lit(unit) if unit else "unit" if alone else _NULL,
        )
        for position, metric, unit in columns.measures
    )
    read = _values(rows.select("line", "cell", "model", "metric"), grid, options, warnings)
    # A failed run's number counts, as gates fail when it is low. A failed run's zero is no number.
    placeholder = ((read["value"] == 0) & pl.col("status").str.contains(_FAILED)).fill_null(False)
    rows = rows.with_columns(value=pl.when(~placeholder).then(read["value"]), suffix=read["suffix"])
    status = pl.coalesce(read["status"], "status")
    rows = rows.with_columns(status=pl.when(pl.col("value").is_null()).then(status))
    if not rows.select(_HAS_RESULT.all()).item():
        empty = ~_HAS_RESULT.any().over("line") | (CELL != "") & ~_HAS_RESULT
        warn(rows.with_columns(cell=_SHOWN), empty, "lacks a value, which is left out.", warnings)
        rows = rows.filter(_HAS_RESULT)
    rows = with_meanings(rows, options, warnings)
    rows = rows.select(name for name in rows.columns if name in ROWS)
    return rows if alone else rows.sort("line", maintain_order=True)


def _described(grid: Grid, columns: Columns, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """Everything that a row says apart from its values."""
    cells = {}
    for name, position in columns.fields.items():
        blanks = [""] if name == "model" else BLANKS if name == "dynamic" else [*BLANKS, "None"]
        cells[name] = grid.column(position).with_columns(
            cell=pl.when(~CELL.is_in(blanks)).then(without_quote(CELL))
        )
    if (clock := cells.pop("clock", None)) is not None:
        joined = pl.concat_str(CELL, clock["cell"], separator=" ", ignore_nulls=True).replace("", None)
        cells["time"] = cells["time"].with_columns(cell=joined)

    rows = grid.cells.select("line", "text").with_columns(
        **dict.fromkeys(("model", "metric", "unit", "direction", "status"), _NULL)
    )
    rows = rows.with_columns(
        respelt(name, typed(name, column, options, warnings)).alias(name) for name, column in cells.items()
    )
    rows = jobs.with_jobs(rows, cells.get("job_id"), cells.get("url"))
    rows = rows.with_columns(pl.col("model").fill_null(pl.lit(options.model, pl.String)))

    lines = rows.with_columns(cell=_SHOWN)
    refuse(lines, pl.col("model").is_null(), "names no model. Fill the cell, or pass --model NAME.")
    times = [pl.col(name).is_null() for name in ("time", "job_time", "run_time") if name in rows]
    untimed = pl.all_horizontal(*times) if times else pl.col("line").is_not_null()
    refuse(
        lines,
        untimed & pl.col("job_id").is_null() if "job_id" in rows else untimed,
        "has no time. Fill the cell.",
    )
    warn(lines, untimed, "has no time, so its place in the series is a guess. Add a time column.", warnings)
    return rows


def _once_each(rows: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    telling = {
        "job_id",
        "repo",
        "test_config",
        "time",
        "job_time",
        "run_time",
        "commit",
        "runner",
        "model",
        "metric",
    }
    telling |= {"unit", "value", "status", "device", "mode", "params", *VARIANT_FIELDS}
    columns = [name for name in rows.columns if name in telling and rows[name].count()]
    is_first = (
        rows.select(pl.struct(columns).is_first_distinct()).to_series()
        if columns
        else pl.Series(dtype=pl.Boolean)
    )
    warn(rows.with_columns(cell=_SHOWN), ~is_first, "repeats an earlier row, and counts once.", warnings)
    names = rows["model"].unique(maintain_order=True)
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated()).sort()):
        warnings.append(f"models that differ only in case stay apart: {', '.join(map(repr, alike[:6]))}.")
    return rows.filter(is_first)
