"""A table as text cells, whatever it was written in, and messages that point into it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...errors import LogscanError

CELL = pl.col("cell")
# How people and programs write "nothing here".
BLANKS = [
    spelling
    for word in (
        "",
        "-",
        "--",
        "–",
        "—",
        "?",
        "n/a",
        "na",
        "#n/a",
        "nan",
        "NaN",
        "null",
        "nil",
        "<na>",
        "NaT",
    )
    for spelling in {word, word.upper()}
]


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    cells: pl.DataFrame  # `line`, `text`, and a String column for each header, named by its position
    separator: str | None  # None for JSON and Parquet, whose numbers and text need no guessing

    def column(self, position: int) -> pl.DataFrame:
        """One column as `line` and `cell`."""
        return pl.DataFrame({"line": self.cells["line"], "cell": self.cells[str(position)]})

    def sample(self, position: int) -> list[str]:
        cells = self.cells[str(position)]
        return cells.filter(~cells.is_in(BLANKS)).head(50).to_list()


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
