"""Messages that point at a cell, for frames that have `line` and `cell`."""

import polars as pl

from ..core.errors import LogscanError

CELL = pl.col("cell")


def quoted(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 100 else text[:97] + "...")


def first_of(rows: pl.DataFrame, problem: str) -> str:
    """A message on the first of these rows, which have `line` and `cell`, with a count of the others."""
    lines = rows["line"].unique().sort()
    others = ", ".join(map(str, lines[1:4])) + (f" and {len(lines) - 4:,} more" if len(lines) > 4 else "")
    cell = rows.filter(line=lines[0])["cell"][0]
    also = f" Also line{'s' * (len(lines) > 2)} {others}." if others else ""
    return f"line {lines[0]}: {quoted(cell)} {problem}{also}"


def refuse(rows: pl.DataFrame, bad: pl.Expr | pl.Series, problem: str) -> None:
    if not (found := rows.filter(bad)).is_empty():
        raise LogscanError(first_of(found, problem))


def warn(rows: pl.DataFrame, odd: pl.Expr | pl.Series, problem: str, warnings: list[str]) -> None:
    if not (found := rows.filter(odd)).is_empty():
        warnings.append(first_of(found, problem))
