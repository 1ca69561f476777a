"""A grid of cells as ROWS."""

import polars as pl

from ...metrics import METRICS, STATUS
from ...records import ROWS, VARIANT_FIELDS
from . import jobs
from .columns import Columns, assign
from .escapes import unescaped, without_quote
from .fields import respelt, typed
from .grid import BLANKS, CELL, Grid, refuse, warn
from .headers import is_export, words
from .meanings import with_meanings
from .numbers import read_values
from .options import TableOptions

_NULL = pl.lit(None, pl.String)
_HAS_RESULT = pl.col("value").is_not_null() | pl.col("status").is_not_null()
_STATUS_METRICS = [name for name, metric in METRICS.items() if metric == STATUS]


def rows_of(grids: list[Grid], options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grids = [grid for grid in grids if not grid.cells.is_empty()]
    exported = [_complete(_exported(grid, options, warnings)) for grid in grids if is_export(grid.headers)]
    written = [_written(grid, options, warnings) for grid in grids if not is_export(grid.headers)]
    once = [_complete(_once_each(pl.concat(written, how="diagonal"), warnings))] if written else []
    return pl.concat(exported + once) if grids else ROWS.to_frame()


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    missing = (pl.lit(None, dtype).alias(name) for name, dtype in ROWS.items() if name not in rows)
    return rows.with_columns(missing).select(ROWS.names())


def _decimal(grid: Grid, options: TableOptions) -> str | None:
    return options.decimal if grid.separator else None


def _exported(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """An export says all there is to say, so nothing is filled in, respelt or merged."""
    rows = dict.fromkeys(
        ("metric", "status", "value"),
        pl.select(pl.repeat(None, grid.cells.height, dtype=pl.String)).to_series(),
    )
    for position, name in enumerate(map(words, grid.headers)):
        cells = grid.column(position)
        if grid.separator:
            cells = cells.with_columns(cell=pl.when(CELL != "").then(unescaped(CELL)))
        if name == "value":
            rows[name] = read_values(
                cells.with_columns(worded=False), _decimal(grid, options), None, warnings
            )["value"]
        elif name in ROWS:
            if name == "job_id":
                refuse(cells, CELL.str.contains(jobs.ROUNDED), f"is a rounded job id. {jobs.ROUNDED_FIX}")
            rows[name] = typed(name, cells, options, warnings)
    frame = pl.DataFrame(rows).cast({"value": pl.Float64})
    incomplete = frame.select(~_HAS_RESULT | pl.col("metric").is_null()).to_series()
    refuse(
        grid.cells.select("line", cell="text"),
        incomplete,
        "lacks a metric, or a value or status. Remove the row.",
    )
    return frame.with_columns(status=pl.when(pl.col("value").is_null()).then("status"))


def _written(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    cell = pl.exclude("line", "text").str.strip_chars()
    grid = Grid(grid.headers, grid.cells.with_columns(cell), grid.separator)
    columns = assign(grid, options, warnings)
    described = _described(grid, columns, options, warnings)
    alone = len(columns.measures) == 1
    rows = pl.concat(
        described.with_columns(
            cell=grid.cells[str(measure.position)],
            metric=pl.lit(measure.metric) if measure.metric else "metric",
            unit=pl.lit(measure.unit) if measure.unit else "unit" if alone else _NULL,
        )
        for measure in columns.measures
    )
    worded = pl.col("metric").fill_null(pl.lit(options.metric, pl.String)).is_in(_STATUS_METRICS)
    read = read_values(
        rows.select("line", "cell", worded=worded), _decimal(grid, options), grid.separator, warnings
    )
    # A run that failed still counts, as gates fail when the number is low. A failed run's zero is no number.
    placeholder = (read["value"] == 0) & pl.col("status").str.contains(r"(?i)fail|error|oom|time_?out|crash")
    rows = rows.with_columns(
        value=pl.when(~placeholder.fill_null(False)).then(read["value"]), suffix=read["suffix"]
    )
    rows = rows.with_columns(
        status=pl.when(pl.col("value").is_null()).then(pl.coalesce(read["status"], "status"))
    )
    if not rows.select(_HAS_RESULT.all()).item():
        empty = ~_HAS_RESULT.any().over("line")
        warn(rows.with_columns(cell="text"), empty, "has no value, and is left out.", warnings)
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

    lines = rows.with_columns(cell="text")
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
    telling |= {"unit", "value", "status", "device", "mode", *VARIANT_FIELDS}
    columns = [name for name in rows.columns if name in telling and rows[name].count()]
    is_first = (
        rows.select(pl.struct(columns).is_first_distinct()).to_series()
        if columns
        else pl.Series(dtype=pl.Boolean)
    )
    warn(rows.with_columns(cell="text"), ~is_first, "repeats an earlier row, and counts once.", warnings)
    names = rows["model"].unique(maintain_order=True)
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated()).sort()):
        warnings.append(f"models that differ only in case stay apart: {', '.join(map(repr, alike[:6]))}.")
    return rows.filter(is_first)
