"""A table's columns as the `params` and `context` of its rows."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from ...core.labels import Labels, labels_column
from ..cell_messages import CELL, refuse
from .grid import Grid
from .headers import words

# A cell that holds several: {"size": 64, "dim": 2} or size=64, dim=2.
HOLDS_PAIRS = r"^(?:\{|[A-Za-z_][\w.-]* ?=)"

_NEXT_PAIR = re.compile(r"[\s,;&]+(?=[A-Za-z_][\w.-]* ?=)")
_MOST_SHOWN = 5  # of the values that one job gives for one name


def params_of(grid: Grid, positions: Sequence[int]) -> pl.Series:
    """Each row's `Labels.json`, with values spelt as they were before a spreadsheet or pandas saved them."""
    cells = {name: _respelt(column, grid.separator) for name, column in _by_name(grid, positions).items()}
    # Encoded once for each distinct combination, of which there are few.
    frame = _by_position(cells)
    params = labels_column({name: pl.col(str(i)) for i, name in enumerate(cells)})
    distinct = frame.unique().with_columns(json=params)
    return frame.join(distinct, on=frame.columns, how="left", nulls_equal=True, maintain_order="left")["json"]


def context_of(grid: Grid, positions: Sequence[int], runs: pl.Series) -> pl.Series:
    """Each row's job's context. A job that used several images, say, names them all."""
    cells = _by_name(grid, positions)
    values = pl.exclude("run").drop_nulls().unique().sort().head(_MOST_SHOWN).str.join(", ")
    jobs = _by_position(cells).with_columns(run=runs).unique().group_by("run").agg(values)
    context = jobs.select("run", json=labels_column({name: pl.col(str(i)) for i, name in enumerate(cells)}))
    return runs.to_frame("run").join(context, on="run", how="left", maintain_order="left")["json"]


def _respelt(cells: pl.Series, separator: str | None) -> pl.Series:
    """Undoes what saving does to a value: 64.0, 4,096, 5.0E-01, TRUE."""
    distinct = cells.drop_nulls().unique().to_list()
    # Beside no smaller number, 128,256 is more likely a list.
    group = "." if separator == ";" else ","
    marks = " \u202f'" + group * any(re.fullmatch(r"\d{1,3}", text) for text in distinct)
    changed = {}
    for text in distinct:
        new = text.lower() if text.lower() in ("true", "false") else text
        if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+", text):
            new = re.sub(r"\D", "", text)
        elif separator == ";" and re.fullmatch(r"-?\d+,\d+(?:[eE][-+]\d+)?", text):
            new = text.replace(",", ".")
        if re.fullmatch(r"-?\d+\.00?|-?\d\.\d+[eE][-+]\d\d", new):
            new = Labels({"number": float(new)})["number"]
        if new != text:
            changed[text] = new
    return cells.replace(changed) if changed else cells


def _by_position(cells: dict[str, pl.Series]) -> pl.DataFrame:
    """Polars takes some names for patterns, so the columns are numbered."""
    return pl.DataFrame({str(i): column for i, column in enumerate(cells.values())})


def _by_name(grid: Grid, positions: Sequence[int]) -> dict[str, pl.Series]:
    names = [words(grid.headers[position]) for position in positions]
    found: dict[str, pl.Series] = {}
    for position, name in zip(positions, names, strict=True):
        cells = grid.filled(position)
        if name in ("params", "context", "parameters") and grid.mostly(position, HOLDS_PAIRS):
            columns = _unpacked(grid, position)
        else:  # N and n can be two params
            columns = {name if name and names.count(name) == 1 else grid.headers[position]: cells}
        for name, cells in columns.items():
            if name in found:
                problem = f"is a second value for {name}. Remove one of the two."
                refuse(grid.column(position), (found[name] != cells).fill_null(False), problem)
                cells = cells.fill_null(found[name])
            found[name] = cells
    return found


def _unpacked(grid: Grid, position: int) -> dict[str, pl.Series]:
    cells = grid.filled(position)
    read = {cell: _pairs_in(cell) for cell in cells.drop_nulls().unique()}
    bad = [cell for cell, pairs in read.items() if pairs is None]
    refuse(grid.column(position), CELL.is_in(bad), 'is not like {"size": 64} or size=64. Correct the cell.')
    good = {cell: pairs for cell, pairs in read.items() if pairs}
    names = dict.fromkeys(name for pairs in good.values() for name in pairs)
    return {
        name: cells.replace_strict(
            {cell: pairs.get(name) for cell, pairs in good.items()}, default=None, return_dtype=pl.String
        )
        for name in names or [""]
    }


def _pairs_in(cell: str) -> Labels | None:
    if not cell.startswith("{"):
        pairs = [pair.partition("=") for pair in _NEXT_PAIR.split(cell)]
        return Labels((name.strip(), value.strip()) for name, _, value in pairs) if pairs[0][1] else None
    # pandas writes a column of dicts as Python prints them.
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return Labels((str(name), value) for name, value in dict(read(cell)).items())
    return None
