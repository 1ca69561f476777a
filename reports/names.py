"""Short names for series."""

from collections.abc import Sequence

from ..analysis.variants import key_labels
from ..records import SeriesKey


def series_name(model: str, label: str) -> str:
    return f"{model} ({label})" if label else model


def series_names(keys: Sequence[SeriesKey]) -> list[str]:
    return [series_name(key.model, label) for key, label in zip(keys, key_labels(keys), strict=True)]
