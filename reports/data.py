"""Results as JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from itertools import chain
from os import PathLike
from typing import Any

from ..core.flat_keys import flat_keys
from ..core.times import iso
from .escaping import inert_json, printable, spreadsheet_text


def plain(value: Any) -> Any:
    """The value in JSON's types. A dataclass field declared with repr=False is left out."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime):
        return iso(value)
    if isinstance(value, PathLike):
        return str(value)
    if is_dataclass(value):
        return {name: plain(item) for name, item in shown_fields(value).items()}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    # Named tuples, frames and NumPy's values, without importing their libraries.
    for method in ("_asdict", "to_dicts", "tolist"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    return [plain(item) for item in value]


def shown_fields(result: Any) -> dict[str, Any]:
    """A dataclass's fields as users get them, with the flat keys in place of `labels`."""
    shown: dict[str, Any] = {}
    for name in (field.name for field in fields(result) if field.repr):
        value = getattr(result, name)
        shown |= flat_keys(value) if name == "labels" else {name: value}
    return shown


def to_json(value: Any) -> str:
    return inert_json(json.dumps(plain(value), indent=2)) + "\n"


def to_csv(value: Any) -> str:
    """One row for each item. Nested objects become dotted columns, and lists become JSON."""
    items = plain(value)
    rows = [dict(_flatten(item)) for item in (items if isinstance(items, list) else [items])]
    if not rows:
        return ""
    out = io.StringIO()
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(printable, names))
    writer.writerows(map(row.get, names) for row in rows)
    return out.getvalue()


def _flatten(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in item.items():
        if value is None:
            yield prefix + name, None
            continue
        if name in ("params", "context", "work") and isinstance(value, dict):  # open names stay in one column
            value = json.dumps(value)
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
            continue
        cell = json.dumps(value) if isinstance(value, list | bool) else value
        yield prefix + name, spreadsheet_text(printable(cell)) if isinstance(cell, str) else cell
