"""A column's cells as values, statuses or a typed field of FLAT_ROWS."""

import json
from contextlib import suppress

import polars as pl

from ...core import metrics
from ...core.labels import Labels
from ...core.records import FLAT_ROWS, TIME, Work
from ...core.units import unit_named
from ..cell_messages import CELL, refuse
from ..decimals import read_numbers, without_spaces
from .dates import read_times
from .grid import BLANKS
from .jobs import ROUNDED, ROUNDED_FIX
from .options import TableOptions

NUMBER_LIKE = r"^[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[A-Za-zµμ%×/]{0,12}(?:\s*\(?(?:±|\+/?-).*)?$"
WHOLE = r"^#?\d+(?:\.0)?$"
STATUS = (
    r"^(?i:(?:\w{1,20}[_ ]){0,4}(?:x?pass(?:ed)?|x?fail(?:ed|ure)?|error|oom|time_?out|timed[_ ]out"
    r"|skip(?:ped)?|ok|success|improved|crash(?:ed)?|cancell?ed|differ|variation)(?:_\w+)?)$"
)

_STATUS_METRICS = [name for name, metric in metrics.METRICS.items() if metric == metrics.STATUS]
_PARTS = (
    r"^(?P<digits>[-+]?[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?)"
    r"\s*(?P<suffix>[^\d\s.,±(+][^±(+]*?)?\s*(?:\(?(?:±|\+/?-).*)?$"
)
_YES, _NO = ("true", "yes", "on", "1", "1.0", "y"), ("false", "no", "off", "0", "0.0", "n")
_BOOLEANS = dict.fromkeys(_YES, "true") | dict.fromkeys(_NO, "false")
_CHOICES = {
    "cudagraphs": _BOOLEANS,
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


def read_values(
    cells: pl.DataFrame, decimal: str | None, separator: str | None, warnings: list[str]
) -> pl.DataFrame:
    """`value`, `status` and `suffix` (a unit) for each `cell`, beside which stand `model` and `metric`."""
    decimal = decimal if separator else "point"
    plain = cells["cell"].cast(pl.Float64, strict=False)
    all_plain = plain.null_count() == cells["cell"].null_count() and plain.is_finite().all()
    if all_plain and decimal != "comma" and separator != ";":
        nothing = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
        return pl.DataFrame({"value": plain, "status": nothing, "suffix": nothing})

    cells = cells.with_columns(without_spaces(CELL).str.extract_groups(_PARTS).struct.unnest())
    values = read_numbers(cells, decimal, warnings, semicolons=separator == ";")
    has_no_other_text = pl.col("suffix").is_in(_units_among(cells)).fill_null(True)
    cells = cells.with_columns(value=pl.when(has_no_other_text).then(values))

    blank = CELL.is_in([*BLANKS, "None", "none"])
    takes_any_word = pl.col("metric").is_in(_STATUS_METRICS).fill_null(False)
    is_status = CELL.str.contains(STATUS) | (takes_any_word & CELL.str.contains(r"^\p{L}"))
    cells = cells.with_columns(status=pl.when(is_status & ~blank).then(CELL))
    refuse(
        cells,
        ~blank & pl.col("value").is_null() & pl.col("status").is_null(),
        "is not a finite number, or a status such as fail or OOM. Correct the cell, or empty it.",
    )
    return cells.select("value", "status", "suffix")


def count_results(cells: pl.Series) -> tuple[int, int, int]:
    """How many of these cells are numbers, with or without a unit, how many statuses, and how many text."""
    rest = cells.filter(cells.cast(pl.Float64, strict=False).is_null() & (cells != "None")).to_frame("cell")
    plain = cells.count() - (cells == "None").sum() - rest.height
    if rest.is_empty():
        return int(plain), 0, 0
    parts = rest.select(without_spaces(CELL).str.extract_groups(_PARTS).struct.unnest())
    is_version = pl.col("digits").str.contains(r"\.\d\d?\.")
    is_number = pl.col("suffix").is_in(_units_among(parts)).fill_null(True) & ~is_version
    numbers, statuses = parts.filter(is_number).height, rest.filter(CELL.str.contains(STATUS)).height
    return int(plain) + numbers, statuses, rest.height - numbers - statuses


def _units_among(parts: pl.DataFrame) -> list[str]:
    return [suffix for suffix in parts["suffix"].drop_nulls().unique().head(100) if unit_named(suffix)]


def _whole_numbers(cells: pl.DataFrame) -> pl.Series:
    numbers = cells["cell"].str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[.,'’\s](\d{3})", "$1")
    numbers = numbers.cast(pl.Int64, strict=False)
    refuse(cells, CELL.is_not_null() & numbers.is_null(), "is not a whole number. Correct the cell.")
    return numbers


def typed(name: str, cells: pl.DataFrame, options: TableOptions, warnings: list[str]) -> pl.Series:
    """The cells in the field's type. Text is left as it is."""
    if FLAT_ROWS[name] == TIME:
        return read_times(cells, options.date_order, warnings)
    if FLAT_ROWS[name] == pl.Int64:
        return _whole_numbers(cells)
    if choices := _CHOICES.get(name):
        chosen = (
            cells["cell"].str.to_lowercase().replace_strict(choices, default=None, return_dtype=pl.String)
        )
        allowed = " or ".join(dict.fromkeys(choices.values()))
        refuse(cells, CELL.is_not_null() & chosen.is_null(), f"cannot be read as {name}. Write {allowed}.")
        return chosen == "true" if FLAT_ROWS[name] == pl.Boolean else chosen
    if name == "samples":
        return _samples(cells)
    if name in ("work", "resolution"):
        return _of_numbers(name, cells)
    if name in _JSON:
        bad = [cell for cell in cells["cell"].drop_nulls().unique() if not _holds_text(cell, _JSON[name])]
        refuse(cells, CELL.is_in(bad), f"is not the JSON that `export` writes for {name}. Empty the cell.")
    if name in ("params", "context"):
        distinct = cells["cell"].drop_nulls().unique()
        return cells["cell"].replace({text: Labels.from_json(text).json for text in distinct})
    if name == "commit":
        refuse(
            cells, CELL.str.contains(ROUNDED), f"is a commit that a spreadsheet has rounded. {ROUNDED_FIX}"
        )
    return cells["cell"]


def _of_numbers(name: str, cells: pl.DataFrame) -> pl.Series:
    """An export's `resolution`, which is a number, or its `work`, which is a JSON object of numbers."""
    read: dict[str, object] = {}
    for cell in cells["cell"].drop_nulls().unique():
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            read[cell] = Work(json.loads(cell)).json if name == "work" else float(cell)
    refuse(cells, ~CELL.is_in(list(read)), f"is not what `export` writes for {name}. Empty the cell.")
    return (
        cells["cell"].replace_strict(read, default=None, return_dtype=FLAT_ROWS[name]).cast(FLAT_ROWS[name])
    )


def _samples(cells: pl.DataFrame) -> pl.Series:
    """Reads [1.5, 2], 1.5;2 and 1.5 2. Between spaces or semicolons, a comma is a decimal mark."""
    text = CELL.str.strip_chars("[]() ")
    commas_are_decimal = text.str.contains(r"\d[ ;|]+[-\d]") & ~text.str.contains(r"\.|, ")
    text = pl.when(commas_are_decimal).then(text.str.replace_all(",", ".", literal=True)).otherwise(text)
    samples = text.str.extract_all(r"[^\s,;|]+").cast(FLAT_ROWS["samples"], strict=False)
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
