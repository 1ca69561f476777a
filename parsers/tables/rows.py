"""A grid of cells as ROWS."""

import polars as pl

from ...core.records import ROWS
from ..cell_messages import CELL, quoted, refuse, warn
from . import jobs
from .columns import Columns, assign
from .escapes import unescaped, without_quote
from .fields import respelt, typed
from .grid import BLANKS, Grid
from .headers import PLACING, is_export, words
from .metric_columns import with_meanings
from .named_values import context_of, params_of
from .numbers import read_values
from .options import TableOptions
from .other_columns import with_roles
from .repetitions import SHOWN, run_key, with_repetitions

_FAILED = r"(?i)fail|error|oom|time_?out|crash"
_TIMES = ("time", "job_time", "run_time")
_NULL = pl.lit(None, pl.String)
_NULLS = {name: pl.lit(None, dtype).alias(name) for name, dtype in ROWS.items()}
_MAY_BE_BLANK = (CELL.is_in([*BLANKS, "None"]) | CELL.str.starts_with("'")).any()
_HAS_RESULT = pl.col("value").is_not_null() | pl.col("status").is_not_null()


def rows_of(grids: list[Grid], options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grids = [grid for grid in grids if not grid.cells.is_empty()]
    exported = [_exported(grid, options, warnings) for grid in grids if is_export(grid.headers)]
    written = [_written(grid, options, warnings) for grid in grids if not is_export(grid.headers)]
    if written:
        rows = with_repetitions(pl.concat(written, how="diagonal"), warnings)
        _warn_of_case(rows["model"], warnings)
        exported.append(_complete(rows))
    return pl.concat(exported) if grids else ROWS.to_frame()


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    stated = set(rows.columns)
    return rows.select(pl.col(name) if name in stated else null for name, null in _NULLS.items())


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
        elif name not in ("", "file", "unnamed_0"):
            warnings.append(
                f"column {quoted(grid.headers[position])} is no part of an export, and is not read."
            )
    rows = _complete(pl.DataFrame(fields, height=grid.cells.height))
    cells = rows.select("model", "metric", line=grid.cells["line"], cell=pl.col("value").cast(pl.String))
    rows = rows.with_columns(_values(cells, grid, options, warnings)["value"])
    incomplete = rows.select(~_HAS_RESULT | pl.col("metric").is_null()).to_series()
    lines = grid.cells.select("line", cell="text")
    refuse(lines, incomplete, "lacks a metric, or both a value and a status. Remove the row.")
    return rows.with_columns(status=pl.when(pl.col("value").is_null()).then("status"))


def _written(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grid = grid.stripped()
    columns = assign(grid, options, warnings)
    described = _described(grid, columns, options, warnings)
    told = columns.params
    columns = with_roles(grid, columns, described, warnings)
    if columns.params != told:
        described = described.with_columns(params=params_of(grid, columns.params))
    if columns.context:
        runs = described.select(run_key(described, "runner")).to_series()
        described = described.with_columns(context=context_of(grid, columns.context, runs))
    alone = len(columns.measures) == 1
    rows = pl.concat(
        described.with_columns(
            cell=_NULL if position == columns.fields.get("samples") else grid.cells[str(position)],
            metric=pl.lit(metric) if metric else pl.coalesce("metric", pl.lit(options.metric, pl.String)),
            unit=pl.lit(unit) if unit else "unit" if alone else _NULL,
        )
        for position, metric, unit, _ in columns.measures
    )
    read = _values(rows.select("line", "cell", "model", "metric"), grid, options, warnings)
    # A failed run's number counts, as gates fail when it is low. A failed run's zero is no number.
    placeholder = ((read["value"] == 0) & pl.col("status").str.contains(_FAILED)).fill_null(False)
    rows = rows.with_columns(value=pl.when(~placeholder).then(read["value"]), suffix=read["suffix"])
    status = pl.coalesce(read["status"], "status")
    if "samples" in rows:
        median = pl.when(read["status"].is_null()).then(pl.col("samples").list.median())
        rows = rows.with_columns(pl.coalesce("value", median))
        rows = rows.with_columns(samples=pl.when(pl.col("value").is_not_null()).then("samples"))
    rows = rows.with_columns(status=pl.when(pl.col("value").is_null()).then(status))
    if not rows.select(_HAS_RESULT.all()).item():
        empty = ~_HAS_RESULT.any().over("line") | (CELL != "") & ~_HAS_RESULT
        warn(rows.with_columns(cell=SHOWN), empty, "lacks a value, which is left out.", warnings)
        rows = rows.filter(_HAS_RESULT)
    rows = with_meanings(rows, options, warnings)
    rows = rows.select(name for name in rows.columns if name in ROWS or name in ("repeat", "build"))
    return rows if alone else rows.sort("line", maintain_order=True)


def _stated(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    """A field's cells, with null for blanks and without the quotes that guard against formulas."""
    if not cells.select(_MAY_BE_BLANK).item():
        return cells
    blanks = [""] if name == "model" else BLANKS if name == "dynamic" else [*BLANKS, "None"]
    return cells.with_columns(cell=pl.when(~CELL.is_in(blanks)).then(without_quote(CELL)))


def _described(grid: Grid, columns: Columns, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """Everything that a row says apart from its values."""
    cells = {name: _stated(grid.column(position), name) for name, position in columns.fields.items()}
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
    if options.model:
        rows = rows.with_columns(pl.col("model").fill_null(pl.lit(options.model)))

    if columns.params:
        rows = rows.with_columns(params=params_of(grid, columns.params))
    for name, positions in (("repeat", columns.repeats), ("build", columns.builds)):
        if positions:
            numbers = [grid.cells[str(position)].str.zfill(20) for position in positions]
            rows = rows.with_columns(pl.concat_str(numbers, ignore_nulls=True).alias(name))
    if "commit_time" in rows and not columns.fields.keys() & _TIMES:
        rows = rows.with_columns(time="commit_time")

    lines = rows.with_columns(cell=SHOWN)
    refuse(lines, pl.col("model").is_null(), "names no model. Fill the cell, or pass --model NAME.")
    if not columns.fields.keys() & PLACING:
        if "commit" in rows and rows["commit"].n_unique() > 1:
            warnings.append("it has no time column, so its commits are taken in the order of their rows.")
        return rows
    times = [pl.col(name).is_null() for name in _TIMES if name in rows]
    untimed = pl.all_horizontal(*times) if times else pl.col("line").is_not_null()
    if rows.select(~untimed.any()).item():
        return rows
    unplaced = untimed & pl.col("job_id").is_null() if "job_id" in rows else untimed
    refuse(lines, unplaced, "has no time. Fill the cell.")
    warn(lines, untimed, "has no time, so its place in the series is a guess. Add a time column.", warnings)
    return rows


def _warn_of_case(models: pl.Series, warnings: list[str]) -> None:
    names = models.unique()
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated()).sort()):
        warnings.append(f"models that differ only in case stay apart: {', '.join(map(repr, alike[:6]))}.")
