"""A grid of cells as FLAT_ROWS."""

from dataclasses import replace

import polars as pl

from ...core.errors import LogscanError
from ...core.records import FLAT_ROWS
from ..cell_messages import CELL, refuse, warn
from .cells import read_values, respelt, typed
from .columns import Columns, assign
from .exports import HAS_RESULT, complete, exported_rows, without_quote
from .grid import BLANKS, SHOWN, Grid
from .headers import PLACING, is_export, key
from .jobs import TIMES, run_key, with_jobs, with_repetitions
from .metric_columns import with_meanings
from .named_values import context_of, params_of
from .options import TableOptions
from .unclear import refusal, unclear_columns

_FAILED = r"(?i)fail|error|oom|time_?out|crash"
_NULL = pl.lit(None, pl.String)
_MAY_BE_BLANK = (CELL.is_in([*BLANKS, "None"]) | CELL.str.starts_with("'")).any()


def rows_of(grids: list[Grid], options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grids = [grid for grid in grids if not grid.cells.is_empty()]
    exported = [exported_rows(grid, options, warnings) for grid in grids if is_export(grid.headers)]
    written = [_written(grid, options, warnings) for grid in grids if not is_export(grid.headers)]
    if written:
        rows = with_repetitions(pl.concat(written, how="diagonal"), warnings)
        _warn_of_case(rows["model"], warnings)
        exported.append(complete(rows))
    return pl.concat(exported) if grids else FLAT_ROWS.to_frame()


def _written(grid: Grid, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    grid = grid.stripped()
    columns = assign(grid, options, warnings)
    described = _described(grid, columns, options, warnings)
    if unclear := unclear_columns(grid, columns, described):
        if options.refuse_unclear:
            raise refusal(grid, columns, unclear)
        for position, reason, role in unclear:
            outcome = "read as a param" if role == "param" else "left out"
            warnings.append(f"column {grid.named([position])} {reason}. It is {outcome}.")
        return _with_roles(grid, {one.position: one.safest for one in unclear}, options, warnings)
    _warn_of_defaults(grid, columns, warnings)
    if context := columns.having("context"):
        runs = described.select(run_key(described)).to_series()
        described = described.with_columns(context=context_of(grid, context, runs))
    alone = len(columns.measures) == 1
    rows = pl.concat(
        described.with_columns(
            cell=_NULL if position == columns.fields.get("samples") else grid.cells[str(position)],
            metric=pl.lit(metric) if metric else pl.coalesce("metric", pl.lit(options.metric, pl.String)),
            unit=pl.lit(unit) if unit else "unit" if alone else _NULL,
        )
        for position, metric, unit in columns.measures
    )
    try:
        cells = rows.select("line", "cell", "model", "metric")
        read = read_values(cells, options.decimal, grid.separator, warnings)
    except LogscanError as error:
        # Releases did not read these beside a named metric, and stored tables with any cells in them.
        lesser = [i for i in columns.having("statistic", "count", "numbers") if columns.having("metric")]
        if options.refuse_unclear or not lesser:
            raise
        warnings.append(f"{error} These columns are left out: {grid.named(lesser)}.")
        return _with_roles(grid, dict.fromkeys(lesser, "ignore"), options, warnings)
    # A failed run's number counts, since a low number can be why it failed. Its zero is a placeholder.
    placeholder = ((read["value"] == 0) & pl.col("status").str.contains(_FAILED)).fill_null(False)
    rows = rows.with_columns(value=pl.when(~placeholder).then(read["value"]), suffix=read["suffix"])
    status = pl.coalesce(read["status"], "status")
    if "samples" in rows:
        median = pl.when(read["status"].is_null()).then(pl.col("samples").list.median())
        rows = rows.with_columns(pl.coalesce("value", median))
        rows = rows.with_columns(samples=pl.when(pl.col("value").is_not_null()).then("samples"))
    rows = rows.with_columns(status=pl.when(pl.col("value").is_null()).then(status))
    if not rows.select(HAS_RESULT.all()).item():
        empty = ~HAS_RESULT.any().over("line") | (CELL != "") & ~HAS_RESULT
        warn(rows.with_columns(cell=SHOWN), empty, "lacks a value, which is left out.", warnings)
        rows = rows.filter(HAS_RESULT)
    rows = with_meanings(rows, options, warnings)
    rows = rows.select(name for name in rows.columns if name in FLAT_ROWS or name in ("repeat", "build"))
    return rows if alone else rows.sort("line", maintain_order=True)


def _with_roles(
    grid: Grid, roles: dict[int, str], options: TableOptions, warnings: list[str]
) -> pl.DataFrame:
    """Reads the table again, as if the user had given these columns these roles."""
    stated = {key(grid.headers[position]): role for position, role in roles.items()}
    return _written(grid, replace(options, remembered={**options.remembered, **stated}), warnings)


def _warn_of_defaults(grid: Grid, columns: Columns, warnings: list[str]) -> None:
    if text := columns.having("text"):
        warnings.append(
            f"columns of text read as params, which tell series apart: {grid.named(text)}. "
            "If one does not, pass --column context=HEADER or ignore=HEADER."
        )
    read = {measure.position for measure in columns.measures}
    others = columns.having("remark", "spread", "stamp", "metric", "statistic", "count", "numbers")
    if unread := [position for position in others if position not in read]:
        warnings.append(
            f"columns not read: {grid.named(unread)}. "
            "To read one, pass --column param=HEADER, context=HEADER or value=HEADER."
        )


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
    rows = with_jobs(rows, cells.get("job_id"), cells.get("url"))
    if options.model:
        rows = rows.with_columns(pl.col("model").fill_null(pl.lit(options.model)))

    if params := columns.having("param", "text"):
        rows = rows.with_columns(params=params_of(grid, params))
    for name in ("repeat", "build"):
        if positions := columns.having(name):
            numbers = [grid.cells[str(position)].str.zfill(20) for position in positions]
            rows = rows.with_columns(pl.concat_str(numbers, ignore_nulls=True).alias(name))
    if "commit_time" in rows and not columns.fields.keys() & TIMES:
        rows = rows.with_columns(time="commit_time")

    lines = rows.with_columns(cell=SHOWN)
    refuse(lines, pl.col("model").is_null(), "names no model. Fill the cell, or pass --model NAME.")
    if not columns.fields.keys() & PLACING:
        if "commit" in rows and rows["commit"].n_unique() > 1:
            warnings.append("it has no time column, so its commits are taken in the order of their rows.")
        return rows
    times = [pl.col(name).is_null() for name in TIMES if name in rows]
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
