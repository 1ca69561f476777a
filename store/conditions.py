"""Selecting rows by `FIELD=VALUE`."""

from collections.abc import Mapping

import polars as pl

from ..errors import LogscanError
from ..records import SeriesKey

OF_SERIES = SeriesKey._fields[2:-1]
OF_JOBS = ("branch", "runner", "runner_type", "gpu")

Conditions = Mapping[str, str]


def check(where: Conditions) -> None:
    if not isinstance(where, Mapping):
        raise LogscanError(f"where takes a dict, such as {{'branch': 'main'}}, not {where!r}.")
    for name in where:
        if name not in OF_SERIES + OF_JOBS:
            raise LogscanError(f"--where knows no field {name!r}. Fields: {', '.join(OF_SERIES + OF_JOBS)}.")


def key_meets(key: SeriesKey, where: Conditions) -> bool:
    stated = ((getattr(key, name), wanted) for name, wanted in where.items() if name in OF_SERIES)
    return all(str("" if value is None else value).lower() == str(wanted).lower() for value, wanted in stated)


def row_meets(where: Conditions, fields: tuple[str, ...] = OF_SERIES + OF_JOBS) -> pl.Expr:
    tests = (
        pl.col(name).cast(pl.String).fill_null("").str.to_lowercase() == str(wanted).lower()
        for name, wanted in where.items()
        if name in fields
    )
    return pl.all_horizontal(pl.lit(True), *tests)
