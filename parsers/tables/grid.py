"""A table as text cells, whatever it was written in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from ...core.errors import LogscanError, first_few
from ..cell_messages import quoted

MAX_COLUMNS = 10_000
SHOWN = pl.coalesce("text", "model")  # a row in a message; JSON and Parquet have no text to quote
# How people and programs write "nothing here".
_BLANKS = ("", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "nan", "NaN", "null", "nil", "<na>", "NaT")
BLANKS = sorted({*_BLANKS, *map(str.upper, _BLANKS)})
_SAMPLED = 50
_MOST_NAMED = 30
_NULL = pl.Series([None], dtype=pl.String)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LogscanError(
            f"it has more than the limit of {MAX_COLUMNS:,} columns. Split it, or give each value a row "
            "under the headers metric and value."
        )


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    cells: pl.DataFrame  # `line`, `text`, and a String column for each header, named by its position
    separator: str | None  # None for JSON and Parquet, whose numbers and text need no guessing
    _samples: dict[int, list[str]] = field(default_factory=dict, init=False)

    def named(self, positions: Sequence[int]) -> str:
        """These columns' headers, for a message."""
        return first_few([quoted(self.headers[i]) for i in positions], _MOST_NAMED)

    def column(self, position: int) -> pl.DataFrame:
        """One column as `line` and `cell`."""
        return pl.DataFrame({"line": self.cells["line"], "cell": self.cells[str(position)]})

    def stripped(self) -> "Grid":
        """Without spaces around its cells. Only the columns that have some are copied."""
        padded = self.cells.select(pl.exclude("line", "text").str.contains(r"^\s|\s$").any()).row(
            0, named=True
        )
        names = [name for name, found in padded.items() if found]
        return (
            replace(self, cells=self.cells.with_columns(pl.col(names).str.strip_chars())) if names else self
        )

    def filled(self, position: int) -> pl.Series:
        """One column, with null for each way of writing "nothing here"."""
        cells = self.cells[str(position)]
        is_blank = cells.is_in(BLANKS)
        return cells.zip_with(~is_blank, _NULL) if is_blank.any() else cells

    def sample(self, position: int) -> list[str]:
        """A column's first cells that are not blank."""
        if position not in self._samples:
            cells = self.cells[str(position)]
            first = [cell for cell in cells.head(_SAMPLED).to_list() if cell and cell not in BLANKS]
            is_sparse = len(first) < _SAMPLED < len(cells)
            found = self.filled(position).drop_nulls().head(_SAMPLED).to_list() if is_sparse else first
            self._samples[position] = found
        return self._samples[position]

    def mostly(self, position: int, pattern: str) -> bool:
        """Whether at least half of a column's sample matches."""
        sample, search = self.sample(position), re.compile(pattern).search
        return 2 * sum(bool(search(cell)) for cell in sample) >= max(len(sample), 1)
