"""A column's cells as one field of ROWS."""

import json

import polars as pl

from ...core.params import Params
from ...core.records import ROWS, TIME
from ..cell_messages import CELL, refuse
from .dates import read_times
from .jobs import ROUNDED, ROUNDED_FIX
from .numbers import whole_numbers
from .options import TableOptions

_YES, _NO = ("true", "yes", "on", "1", "1.0", "y"), ("false", "no", "off", "0", "0.0", "n")
_BOOLEANS = dict.fromkeys(_YES, "true") | dict.fromkeys(_NO, "false")
_CHOICES = {
    "cudagraphs": _BOOLEANS,
    "is_repeat": _BOOLEANS,
    "direction": dict.fromkeys(("higher", "higher is better", "bigger", "up", "max"), "higher")
    | dict.fromkeys(("lower", "lower is better", "smaller", "down", "min"), "lower"),
}
# Lower-cased, and spelt as logs spell them, so that a table's rows join a log's series.
_SPELLINGS: dict[str, dict[str, str]] = {
    "mode": {"training": "train", "inference": "eval"},
    "dtype": {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"},
    "dynamic": dict.fromkeys(_YES, "all") | dict.fromkeys((*_NO, "static"), "none"),
    "device": {},
    "service": {},
    "conclusion": {},
}
_JSON = {"packages": dict, "commands": list, "params": dict, "context": dict}


def typed(name: str, cells: pl.DataFrame, options: TableOptions, warnings: list[str]) -> pl.Series:
    """The cells in the field's type. Text is left as it is."""
    if ROWS[name] == TIME:
        return read_times(cells, options.date_order, warnings)
    if ROWS[name] == pl.Int64:
        return whole_numbers(cells)
    if choices := _CHOICES.get(name):
        chosen = (
            cells["cell"].str.to_lowercase().replace_strict(choices, default=None, return_dtype=pl.String)
        )
        allowed = " or ".join(dict.fromkeys(choices.values()))
        refuse(cells, CELL.is_not_null() & chosen.is_null(), f"cannot be read as {name}. Write {allowed}.")
        return chosen == "true" if ROWS[name] == pl.Boolean else chosen
    if name == "samples":
        return _samples(cells)
    if name in _JSON:
        bad = [cell for cell in cells["cell"].drop_nulls().unique() if not _holds_text(cell, _JSON[name])]
        refuse(cells, CELL.is_in(bad), f"is not the JSON that `export` writes for {name}. Empty the cell.")
    if name in ("params", "context"):
        distinct = cells["cell"].drop_nulls().unique()
        return cells["cell"].replace({text: Params.from_json(text).json for text in distinct})
    if name == "commit":
        refuse(
            cells, CELL.str.contains(ROUNDED), f"is a commit that a spreadsheet has rounded. {ROUNDED_FIX}"
        )
    return cells["cell"]


def _samples(cells: pl.DataFrame) -> pl.Series:
    """Reads [1.5, 2], 1.5;2 and 1.5 2. Between spaces or semicolons, a comma is a decimal mark."""
    text = CELL.str.strip_chars("[]() ")
    commas_are_decimal = text.str.contains(r"\d[ ;|]+[-\d]") & ~text.str.contains(r"\.|, ")
    text = pl.when(commas_are_decimal).then(text.str.replace_all(",", ".", literal=True)).otherwise(text)
    samples = text.str.extract_all(r"[^\s,;|]+").cast(ROWS["samples"], strict=False)
    cells = cells.with_columns(samples=pl.when(text != "").then(samples))
    is_finite = pl.element().is_finite().fill_null(False)
    bad = ~pl.col("samples").list.eval(is_finite).list.all()
    refuse(cells, bad, "is not a list of numbers such as [1.5, 1.6]. Correct the cell, or empty it.")
    return cells["samples"]


def respelt(name: str, cells: pl.Series) -> pl.Series:
    if name in ("tag", "extra_args"):
        # Beside rows that have a tag, a blank means "none", and must not join their series.
        return cells.fill_null("") if cells.count() else cells
    if name == "commit":
        return cells.str.to_lowercase().zip_with(cells.str.contains("^[0-9A-F]+$").fill_null(False), cells)
    return cells.str.to_lowercase().replace(_SPELLINGS[name]) if name in _SPELLINGS else cells


def _holds_text(cell: str, kind: type) -> bool:
    try:
        found = json.loads(cell)
    except (ValueError, RecursionError):
        return False
    items = found.values() if isinstance(found, dict) else found
    return isinstance(found, kind) and all(isinstance(item, str) for item in items)
