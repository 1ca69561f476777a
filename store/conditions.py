"""Selecting by `NAME=VALUE`: a series' setting or param, else its job's field or context."""

from collections.abc import Iterable, Mapping

import polars as pl

from ..core.errors import LogscanError
from ..core.params import Params
from ..core.records import SeriesKey

OF_SERIES = SeriesKey._fields[2:-1]
OF_JOBS = ("branch", "runner", "runner_type", "gpu", "driver")

Conditions = Mapping[str, str]


def check(where: Conditions) -> None:
    if not isinstance(where, Mapping):
        raise LogscanError(f"where takes a dict, such as {{'branch': 'main'}}, not {where!r}.")


def plain_name(name: str) -> str:
    """What two spellings of a name share."""
    return name.strip().lower().replace("-", "_")


def unknown_names(where: Conditions, held: Iterable[str]) -> list[str]:
    """The names that are no field, and none of these params or context."""
    known = {*OF_SERIES, *OF_JOBS, *map(plain_name, held)}
    return [name for name in where if plain_name(name) not in known]


def stated_by(key: SeriesKey, name: str) -> str | None:
    """The key's setting or param of this name."""
    setting = getattr(key, plain_name(name)) if plain_name(name) in OF_SERIES else None
    return _look_up(key.params, name) if setting is None else str(setting)


def key_meets(key: SeriesKey, where: Conditions) -> bool:
    """A name that the key does not state is passed over."""
    stated = ((stated_by(key, name), wanted) for name, wanted in where.items())
    return all(value is None or equal(value, wanted) for value, wanted in stated)


def equal(value: str | None, wanted: object) -> bool:
    """In any letter case, and as numbers: rate=4 finds 4.0. "" finds what is absent."""
    a, b = (value or "").lower(), str(wanted).lower()
    # 7.1 and 7.10 are different versions, so only a whole number has two spellings.
    return a.removesuffix(".0") == b.removesuffix(".0") if a.removesuffix(".0").isdigit() else a == b


def rows_meet(rows: pl.DataFrame, where: Conditions) -> pl.Series:
    """Which rows meet every condition, judged by those of the columns of ROWS that they have."""
    meets = pl.repeat(True, rows.height, eager=True)
    for name, wanted in where.items():
        field = plain_name(name)
        stated = [rows[field].cast(pl.String)] if field in OF_SERIES + OF_JOBS and field in rows else []
        texts = (column for column in ("params", "context") if rows.schema.get(column) == pl.String)
        stated += [_values_of(rows[column], name) for column in texts]
        values = pl.select(pl.coalesce(*stated, pl.lit(""))).to_series()
        meets &= values.is_in([value for value in values.unique() if equal(value, wanted)])
    return meets


def _values_of(column: pl.Series, name: str) -> pl.Series:
    values = {text: _look_up(Params.from_json(text), name) for text in column.drop_nulls().unique()}
    return column.replace_strict(values, default=None, return_dtype=pl.String)


def _look_up(params: Params, name: str) -> str | None:
    alike = (value for held, value in params.items() if plain_name(held) == plain_name(name))
    return params.get(name) or next(alike, None)
