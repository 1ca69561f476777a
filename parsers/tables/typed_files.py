"""Tables in JSON, JSON Lines and Parquet. A row's number stands in for its line."""

import io
import json
import re
from contextlib import suppress

import polars as pl

from ...errors import LogscanError
from ...records import TIME
from .grid import Grid
from .headers import field_named, is_export, names_a_metric
from .options import TableOptions

PARQUET = b"PAR1"
MAX_PARQUET_ROWS = 50_000_000  # its size says nothing about how far it expands

_FIRST_OBJECT = re.compile(r"\s*(\[)?\s*(?=\{)")


def first_record(text: str, options: TableOptions) -> dict[str, object] | None:
    """The first object of a JSON array or of JSON Lines, if it is a row of results."""
    if not (start := _FIRST_OBJECT.match(text)):
        return None
    try:
        record: dict[str, object] = json.JSONDecoder().raw_decode(text, start.end())[0]
    except (ValueError, RecursionError):
        return None
    plain = [name for name, value in record.items() if not isinstance(value, dict | list)]
    mapped = {name: field_named(field) for field, name in options.columns.items()}
    roles = {mapped.get(name) or field_named(name) or (names_a_metric(name) and "value") for name in plain}
    return record if {"time", "value"} <= roles and ("model" in roles or options.model) else None


def json_grid(text: str, first: dict[str, object]) -> Grid:
    is_array = text.lstrip().startswith("[")
    if is_export(first):  # which can be large, and has every key in every row
        with suppress(pl.exceptions.PolarsError):
            read = pl.read_json if is_array else pl.read_ndjson
            return _grid(read(io.BytesIO(text.encode()), schema=dict.fromkeys(first, pl.String)))
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    records = []
    for offset, part in enumerate([text] if is_array else text.split("\n")):
        try:
            records += decode(part) if is_array else [decode(part)] if part.strip() else []
        except json.JSONDecodeError as error:
            raise LogscanError(f"line {offset + error.lineno}: not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise LogscanError("its JSON is nested too deeply to be a table.") from None
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise LogscanError(f"item {odd[0]} is not a JSON object like the first. Remove it.")
    names = dict.fromkeys(name for record in records for name in record)
    cells = {_text(name): [_text(record.get(name)) for record in records] for name in names}
    return _grid(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a character
    return None if value is None else json.dumps(value)


def parquet_grid(data: bytes) -> Grid:
    try:
        source = pl.scan_parquet(io.BytesIO(data))
        if source.select(pl.len()).collect().item() > MAX_PARQUET_ROWS:
            raise LogscanError(f"it holds more than the limit of {MAX_PARQUET_ROWS:,} rows. Split it.")
        frame = source.collect()
        return _grid(frame.select(_as_text(column) for column in frame if not column.dtype.is_nested()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise LogscanError(f"its Parquet data is damaged or cut off ({error}). Export it again.") from None


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.cast(TIME).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return column.cast(pl.String)


def _grid(frame: pl.DataFrame) -> Grid:
    cells = frame.rename({name: str(position) for position, name in enumerate(frame.columns)})
    line = pl.int_range(1, pl.len() + 1, dtype=pl.Int64)
    return Grid(frame.columns, cells.with_columns(line=line, text=pl.lit(None, pl.String)), None)
