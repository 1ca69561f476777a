"""Reads the numbers in any JSON object. A number's label is its key, and the keys above say what it is of."""

import re
from collections.abc import Iterator
from typing import Any

from .drawn_tables import amount_in
from .labelled_lines import STATISTIC, Number, Statement, is_counter, is_of_one_run, split_unit

_CONTAINER = re.compile(r"(?i)results?|metrics|data|benchmarks|stats|statistics|summary|runs|log_history")
_SETUP = ("config", "params", "parameters", "args", "settings")
_DEEPEST = 8


def read_object(
    record: dict[str, Any], path: tuple[str, ...] = (), outer: Statement | None = None, details: str = ""
) -> Iterator[tuple[str, Statement]]:
    """Each object that holds numbers, with the key of its first."""
    said = Statement(step=list(outer.step) if outer else [])
    setup = (record[key] for key in _SETUP if isinstance(record.get(key), dict))
    for key, value in (item for one in setup for item in one.items()):
        if type(value) in (int, str):
            said.take_setting(key, str(value))
    unit = record["unit"] if isinstance(record.get("unit"), str) else None
    metric = next((record[key] for key in ("metric", "name") if isinstance(record.get(key), str)), None)
    metric, first_key = metric if "value" in record else None, ""
    for key, value in record.items():
        amounts = [_amount(item) for item in (value if isinstance(value, list) else [value])]
        is_plain = type(value) in (int, str) and not (metric and value == metric)
        if type(value) in (int, float) and 0 <= value < 1e15 and is_counter(key):
            said.step.append(value)
        elif is_plain and said.take_setting(key, str(value), is_leading=not said.numbers):
            continue
        elif amounts and all(amounts):
            name, above = metric if metric and key == "value" else key, path
            if path and (name == "value" or re.fullmatch(STATISTIC, name)):
                above, (label, stated) = path[:-1], split_unit(path[-1])
                label += f" {name}" * (name != "value")
            else:
                label, stated = split_unit(name)
            subject = " ".join(part for part in above if not _CONTAINER.fullmatch(part))
            for cell, own in filter(None, amounts):
                said.numbers.append(Number(label, cell, own or stated or unit, subject, details))
            first_key = first_key or key
            if type(value) is int and not (said.numbers[-1].is_result or is_of_one_run(key)):
                details += f" {key}={value}"
        elif type(value) in (str, bool) and not is_of_one_run(key):
            details += f" {key}={value}"[:200]
    said.settings = (outer.settings if outer else {}) | said.settings
    if said.numbers:
        yield first_key, said
    for key, value in record.items() if len(path) < _DEEPEST else ():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from read_object(item, (*path, key), said, details)


def _amount(value: object) -> tuple[str, str | None] | None:
    if type(value) in (int, float):
        return str(value), None
    return amount_in(value) if isinstance(value, str) and len(value) < 40 else None
