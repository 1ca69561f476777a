"""Short names for series."""

from collections.abc import Mapping, Sequence

from ..analysis.variants import key_labels
from ..core.series_key import SeriesKey
from .view import Cell, Table, filled_columns

_LONG_NAME = 36  # with its metric; a longer one leaves no room for the numbers in 80 columns


def series_name(model: str, label: str) -> str:
    return f"{model} ({label})" if label else model


def series_names(keys: Sequence[SeriesKey]) -> list[str]:
    return [series_name(key.model, label) for key, label in zip(keys, key_labels(keys), strict=True)]


def series_table(*sections: Sequence[tuple[str, str, Mapping[str, Cell]]]) -> Table:
    """Rows of a name, a metric and other cells. Within a section, rows that share a long name are grouped."""
    rows = [(n, *row) for n, section in enumerate(sections) for row in section]
    if all(len(name) + len(metric) < _LONG_NAME for _, name, metric, _ in rows):
        return filled_columns([{"series": f"{name} {metric}", **cells} for _, name, metric, cells in rows])
    groups: dict[tuple[int, str], list[Mapping[str, Cell]]] = {}
    for n, name, metric, cells in rows:
        groups.setdefault((n, name), []).append({"series": name, "metric": metric, **cells})
    return filled_columns([row for group in groups.values() for row in group])
