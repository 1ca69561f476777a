"""A column's cells as one field of ROWS."""

import json

import polars as pl

from ...params import Params
from ...records import ROWS, TIME
from ..cells import CELL, refuse
from .dates import read_times
from .jobs import ROUNDED, ROUNDED_FIX
from .numbers import whole_numbers
from .options import TableOptions

_YES, _NO = ("true", "yes", "on", "1", "1.0", "y"), ("false", "no", "off", "0", "0.0", "n")
_CHOICES = {
    "cudagraphs": dict.fromkeys(_YES, "true") | dict.fromkeys(_NO, "false"),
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
        try:
            return cells["cell"].str.json_decode(ROWS[name])
        except pl.exceptions.PolarsError:
            refuse(
                cells, CELL.is_not_null(), "or a later cell is not a JSON array of numbers. Empty the cell."
            )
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
