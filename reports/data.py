"""Results as JSON and CSV."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..core.results import plain
from .escaping import inert_json, printable, spreadsheet_text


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
