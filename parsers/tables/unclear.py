"""Finds the columns whose role by header or by default would merge two benchmarks, or split one.

Such a table is refused with the flags to paste. The cells never give a column another role.
"""

import shlex
from typing import NamedTuple

import polars as pl

from ...core.errors import LogscanError
from ..cell_messages import CELL
from .cells import WHOLE, count_results
from .columns import Columns
from .grid import Grid
from .headers import key
from .jobs import is_one_job, run_key, series_key

_FEWEST_RUNS = 4  # of one benchmark, to show that a column is new in most of them
_MOST_SHOWN = 10


class Unclear(NamedTuple):
    position: int
    reason: str
    safest: str  # its role where nobody can be asked


def unclear_columns(grid: Grid, columns: Columns, rows: pl.DataFrame) -> list[Unclear]:
    """`rows` holds the fields and params that were read from each of the grid's rows."""
    only_values = [measure.position for measure in columns.measures if len(columns.measures) == 1]
    positions = columns.having("param", "text", "context", "remark", "repeat", "count", "numbers")
    positions = [i for i in positions if i not in columns.stated and i not in only_values]
    if not positions:
        return []
    keys = rows.select(
        "line",
        benchmark=series_key(rows.drop("params", strict=False)),
        series=series_key(rows),
        point=series_key(rows, "repeat") + run_key(rows),
        one_job=is_one_job(rows),
        period=_commit_or_day(rows),
    )
    found = (_doubt(grid, i, columns.roles[i], keys.with_columns(cell=grid.filled(i))) for i in positions)
    return [one for one in found if one]


def _doubt(grid: Grid, position: int, role: str, rows: pl.DataFrame) -> Unclear | None:
    if role in ("param", "text"):
        reason = "is new in most runs, so as a param it would leave no history"
        return Unclear(position, reason, "ignore") if _is_new_in_most_runs(rows) else None
    if role == "repeat":
        reason = "does not count in steps of one, as repetitions do"
        is_amount = key(grid.headers[position]) in ("iter", "iteration") and _skips_numbers(rows)
        return Unclear(position, reason, "param") if is_amount else None
    if lines := _merged_lines(rows):
        reason = f"differs between lines {lines[0]} and {lines[1]}, which would count as one benchmark"
        return Unclear(position, reason, "param")
    if role != "numbers":
        return None
    numbers, _, others = count_results(rows["cell"])
    if others:
        return Unclear(position, "holds both text and numbers", "param" if others >= numbers else "ignore")
    # Inputs come again in later runs, so whole numbers that do not are results.
    if not rows["cell"].str.contains(WHOLE).all() or _is_new_in_most_runs(rows):
        return None
    is_sweep = rows.n_unique(["series", "cell"]) > rows["series"].n_unique()
    reason = "holds whole numbers, which can be inputs or results"
    return Unclear(position, reason, "param" if is_sweep else "ignore")


def _commit_or_day(rows: pl.DataFrame) -> pl.Expr:
    """A looser idea of a run, which also holds a sweep whose rows have their own times."""
    stated = [pl.col("commit").hash()] if "commit" in rows else []
    stated += [pl.col("time").dt.date().hash()] if "time" in rows else []
    return stated[0] if stated else run_key(rows)


def _is_new_in_most_runs(rows: pl.DataFrame) -> bool:
    if rows["cell"].n_unique() < _FEWEST_RUNS:
        return False
    benchmark, cell, period = pl.col("benchmark"), CELL.hash(), pl.col("period") * 31
    benchmarks, runs, cases, points = (
        rows.select(number.n_unique()).item()
        for number in (benchmark, benchmark + period, benchmark + cell, benchmark + period + cell)
    )
    return bool(runs >= _FEWEST_RUNS * benchmarks and points < 2 * cases)


def _skips_numbers(rows: pl.DataFrame) -> bool:
    """Allows for a few gaps, left by runs that failed."""
    number = CELL.str.strip_prefix("#").cast(pl.Float64, strict=False)
    return bool(rows.select(number.max() - number.min() >= 2 * number.n_unique()).item())


def _merged_lines(rows: pl.DataFrame) -> list[int]:
    """Lines of one benchmark and run that differ in the column."""
    if rows["point"].n_unique() == rows.height:
        return []
    differs = CELL.n_unique().over("point") > 1
    # Two runs can share a date and differ in a remark, but not on most days.
    merged = rows.with_columns(differs=differs).filter(
        pl.col("differs") & (pl.col("one_job") | (pl.col("differs").mean().over("series") >= 0.5))
    )
    first = merged.filter(pl.col("point") == pl.col("point").first())
    return first.filter(CELL.is_first_distinct())["line"].to_list()


def refusal(grid: Grid, columns: Columns, unclear: list[Unclear]) -> LogscanError:
    def choice(role: str, positions: list[int], effect: str) -> str:
        flags = (f"--column {shlex.quote(f'{role}={grid.headers[i]}')}" for i in positions)
        return f"`{' '.join(flags)}` {effect}"

    unclear = unclear[:_MOST_SHOWN]
    positions = [one.position for one in unclear]
    choices = [choice("param", positions, "to tell benchmarks apart")]
    if numbers := [i for i in positions if count_results(grid.filled(i))[0]]:
        if "metric" not in columns.fields and all(measure.metric for measure in columns.measures):
            # Naming one column of values leaves the others out, so all are named.
            values = sorted({*numbers, *(measure.position for measure in columns.measures)})
            choices.append(choice("value", values, "for results"))
        choices.append(choice("repeat", numbers, "to number repetitions"))
    choices += [
        choice("context", positions, "to describe the run"),
        choice("ignore", positions, "to leave out"),
    ]
    reasons = "; ".join(f"column {grid.named([one.position])} {one.reason}" for one in unclear)
    return LogscanError(f"{reasons}. Pass {', or '.join(choices)}. `import` remembers the answer.")
