"""Sorts the columns that no field claimed into params, the job's context, and those left unread.

A param takes several values for one benchmark within a run. Context describes a run, and changes
between runs. Mistaking a param for context merges benchmarks; the reverse cuts a history into pieces.
"""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from ..cell_messages import quoted
from ..columns import hashed
from .columns import Columns
from .grid import Grid
from .hints import hint_at
from .repetitions import run_key, series_key

_SAME_SWEEP = timedelta(hours=1)  # the longest pause between the rows that one script appends
_FAR_APART = 1.5  # as sizes are, and the readings of one counter are not
_VALUE, _GROUP = pl.col("value"), ("series", "run")


def with_roles(grid: Grid, columns: Columns, rows: pl.DataFrame, warnings: list[str]) -> Columns:
    """`rows` holds the fields that were read from each of the grid's rows."""
    doubtful = [measure.position for measure in columns.measures if measure.may_be_param]
    candidates = [*columns.unread, *doubtful[: len(columns.measures) - 1]]
    if not candidates:
        return columns
    keys = rows.select(series=series_key(rows, "repeat"), run=run_key(rows), sweep=_sweep_key(rows))
    params: list[int] = []
    # Remarks and odd numbers come last, and count only for the rows that nothing else tells apart.
    likely = [i for i in candidates if _is_likely_param(grid, i)]
    for group in (likely, *([i] for i in candidates if i not in likely and _may_be_param(grid, i))):
        found = [i for i in group if _tells_apart(grid, i, keys, likely=group is likely)]
        keys = keys.with_columns(series=hashed(pl.col("series"), *map(pl.lit, map(grid.filled, found))))
        params += found
    rest = [i for i in columns.unread if i not in params]
    context = [i for i in rest if _describes_runs(grid, i, keys["run"])]

    def warn_of(positions: list[int], message: str) -> None:
        if positions:
            warnings.append(message.format(", ".join(quoted(grid.headers[i]) for i in positions)))

    warn_of(
        params,
        "columns read as params, since they tell rows apart: {}. Pass --column param=HEADER to read them so "
        "in every file, or context=HEADER, repeat=HEADER or ignore=HEADER.",
    )
    warn_of(
        [i for i in context if hint_at(grid, i) != "machine"],
        "columns read as the job's context: {}. If one tells series apart, pass --column param=HEADER.",
    )
    warn_of(
        [i for i in rest if i not in context],
        "columns not read: {}. To read one, pass --column param=HEADER, context=HEADER or value=HEADER.",
    )
    return replace(
        columns,
        measures=[measure for measure in columns.measures if measure.position not in params],
        params=[*columns.params, *params],
        context=[*columns.context, *context],
        unread=[],
    )


def _sweep_key(rows: pl.DataFrame) -> pl.Expr:
    """A looser idea of a run, for a sweep whose rows each have their own time or job."""
    if "time" not in rows:
        return pl.col("commit").hash() if "commit" in rows else run_key(rows)
    time = pl.col("time")
    burst = (time.sort().diff() > _SAME_SWEEP).fill_null(False).cum_sum().gather(time.arg_sort().arg_sort())
    return (pl.coalesce("commit", burst.cast(pl.String)) if "commit" in rows else burst).hash()


def _numbers(cells: pl.Series) -> pl.Series | None:
    """The cells as numbers, if most are. Only their size matters here, so either mark will do."""
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers if 2 * numbers.count() > cells.count() else None


def _looks_measured(grid: Grid, position: int) -> bool:
    """Whether it holds numbers, and not such as people choose: 1000, 4096, 0.25."""
    numbers = _numbers(pl.Series(grid.sample(position), dtype=pl.String))
    distinct = set(() if numbers is None else numbers.drop_nulls())
    chosen = sum(float(f"{n:.2g}") == n or n % 16 == 0 for n in distinct)
    return 4 * chosen < 3 * len(distinct)


def _is_likely_param(grid: Grid, position: int) -> bool:
    hint = hint_at(grid, position)
    return hint == "machine" or (hint in (None, "size") and not _looks_measured(grid, position))


def _may_be_param(grid: Grid, position: int) -> bool:
    return hint_at(grid, position) in (None, "size", "remark")


def _tells_apart(grid: Grid, position: int, keys: pl.DataFrame, *, likely: bool) -> bool:
    cells = grid.filled(position)
    if cells.n_unique() == 1:
        return False
    is_machine = hint_at(grid, position) == "machine"
    rows = keys.with_columns(value=cells)
    is_varied = rows.select(_VALUE.n_unique().over(_GROUP) > 1).to_series()
    varied = rows.filter(is_varied)
    if 2 * varied.height < rows.height and (is_machine or _drifts(rows.filter(~is_varied))):
        varied = varied.clear()  # a job was run again after the machine changed
    if varied.is_empty() and likely and not is_machine:
        varied = _varied_in_sweeps(rows.with_columns(run="sweep"))
    if varied.is_empty() or not _recurs(varied):
        return False
    if likely or (numbers := _numbers(varied["value"])) is None:
        return True
    # Odd numbers are sizes if they are far apart and, where they have fractions, come again.
    size = _VALUE.abs()
    spread = varied.with_columns(value=numbers).select((size.max() / size.min()).over(_GROUP).median()).item()
    is_whole = (numbers % 1 == 0).all()
    return bool((spread or 0) >= _FAR_APART and (is_whole or 2 * numbers.n_unique() <= varied.height))


def _drifts(rows: pl.DataFrame) -> bool:
    """Whether the value changes from run to run within a series."""
    stated = rows.drop_nulls("value")
    return stated.n_unique(["series", "value"]) > stated["series"].n_unique()


def _varied_in_sweeps(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of sweeps with several values, if that is the rule and not one change in a busy history."""
    varied = rows.filter(_VALUE.n_unique().over(_GROUP) > 1)
    changes = varied.select(_VALUE.ne_missing(_VALUE.shift()).over(_GROUP).sum()).item()
    is_sweep = varied["run"].n_unique() > 2 or 4 * changes >= 3 * varied.height
    return varied if 2 * varied.height >= rows.height and is_sweep else varied.clear()


def _recurs(rows: pl.DataFrame) -> bool:
    """Whether runs use the same values again, as they do a param's and not an id's."""
    cases = rows.n_unique(["series", "value"])
    in_a_run = (
        rows.group_by(_GROUP).agg(_VALUE.n_unique()).group_by("series").agg(_VALUE.max())["value"].sum()
    )
    return cases < 2 * in_a_run or 2 * cases <= rows.height


def _describes_runs(grid: Grid, position: int, runs: pl.Series) -> bool:
    hint = hint_at(grid, position)
    if hint not in (None, "size") or not _is_likely_param(grid, position):
        return hint == "machine"
    cells = grid.filled(position)
    pairs, count = pl.DataFrame([runs, cells]).drop_nulls().n_unique(), runs.n_unique()
    # What is new in every run would be named as the cause of every change.
    return pairs < 1.5 * count and cells.drop_nulls().n_unique() <= max(5, count // 2)
