"""Tables in JSON, JSON Lines and Parquet. A row's number stands in for its line."""

import io
import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from ...core.decompress import MAX_PARQUET_ROWS
from ...core.errors import LogscanError
from ...core.flat_keys import MAPS
from ...core.labels import storable
from ...core.records import FLAT_ROWS, TIME
from .grid import Grid, check_width
from .headers import field_named, is_export
from .options import TableOptions

PARQUET = b"PAR1"

_NESTED = {**MAPS, "samples": FLAT_ROWS["samples"]}
_FIRST_OBJECT = re.compile(r"\s*(?:\[\s*)?(?=\{)")
_OTHER_LINE = re.compile(r"\n[^{\r\n]")


def is_json_table(text: str, options: TableOptions) -> bool:
    """Whether the first object of a JSON array, or of JSON Lines, is a row of results."""
    if not (start := _FIRST_OBJECT.match(text)):
        return False
    try:
        record: dict[str, object] = json.JSONDecoder().raw_decode(text, start.end())[0]
    except (ValueError, RecursionError):
        return False
    plain = [name for name, value in record.items() if not isinstance(value, dict | list)]
    roles = set(map(options.field_of, plain))
    roles |= {"value"} if isinstance(record.get("samples"), list) else set()
    # Programs log in JSON too, among other lines.
    only_records = "[" in start[0] or not _OTHER_LINE.search(text, start.end(), 1 << 16)
    is_one_run = only_records and all(name in plain or field_named(name) in _NESTED for name in record)
    return bool("value" in roles and ("time" in roles or is_one_run) and ("model" in roles or options.model))


def exported_json_grid(data: bytes) -> Grid | None:
    """An export as it was written, one object a line, which Polars reads in far less time and memory."""
    if data.startswith(b"[\n{") and data.endswith(b"}\n]\n"):
        with suppress(pl.exceptions.PolarsError, ValueError, RecursionError):
            names = json.loads(data[2 : data.find(b"\n", 2)].rstrip(b","))
            if is_export(names):
                schema = {name: _NESTED.get(name, pl.String()) for name in names}
                frame = pl.read_ndjson(data[2:-2].replace(b"},\n", b"}\n"), schema=schema)
                return _grid(frame.select(map(_as_text, frame)))
    return None


def json_grid(text: str) -> Grid:
    is_array = text.lstrip().startswith("[")
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    records: list[Any] = []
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
    check_width(len(names))
    cells = {_text(name) or "": [_text(record.get(name)) for record in records] for name in names}
    return _grid(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list):  # its numbers were read as text
        return f"[{','.join(map(str, value))}]"
    return None if value is None else json.dumps(value)


def parquet_grid(data: bytes) -> Grid:
    try:
        source = pl.scan_parquet(io.BytesIO(data))
        if source.select(pl.len()).collect().item() > MAX_PARQUET_ROWS:
            raise LogscanError(f"it holds more than the limit of {MAX_PARQUET_ROWS:,} rows. Split it.")
        check_width(len(source.collect_schema()))
        frame = source.collect()
        return _grid(frame.select(_as_text(column) for column in frame if _is_readable(column)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise LogscanError(f"its Parquet data is damaged or cut off ({error}). Export it again.") from None


def _is_readable(column: pl.Series) -> bool:
    return (field_named(column.name) or column.name) in _NESTED or not column.dtype.is_nested()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        as_json = column.alias("x").to_frame().to_struct(column.name).struct.json_encode()
        return as_json.str.slice(len('{"x":')).str.head(-1).replace("null", None)
    if column.dtype == pl.Datetime:
        return column.cast(TIME).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return column.cast(pl.String)


def _grid(frame: pl.DataFrame) -> Grid:
    cells = frame.rename({name: str(position) for position, name in enumerate(frame.columns)})
    line = pl.int_range(1, pl.len() + 1, dtype=pl.Int64)
    return Grid(frame.columns, cells.with_columns(line=line, text=pl.lit(None, pl.String)), None)
