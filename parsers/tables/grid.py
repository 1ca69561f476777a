"""A table as text cells, whatever it was written in."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

# How people and programs write "nothing here".
_BLANKS = ("", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "nan", "NaN", "null", "nil", "<na>", "NaT")
BLANKS = sorted({*_BLANKS, *map(str.upper, _BLANKS)})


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
