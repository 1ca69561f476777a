"""Results as users get them: as JSON's types, and as frames."""

import json
import math
import types
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from os import PathLike
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import polars as pl

from .flat_keys import FLAT_LABELS, flat_keys
from .labels import Labels
from .records import TIME, Work
from .times import iso

_T = TypeVar("_T")
_SCALARS = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean(), datetime: TIME}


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


class Results(list[_T]):
    """A list of results that can also be a frame."""

    def __init__(self, kind: type[_T], items: Iterable[_T] = ()) -> None:
        super().__init__(items)
        self._kind: type = kind

    def to_frame(self) -> pl.DataFrame:
        """A row for each result, and a column for each key of its JSON. Nested results are structs."""
        schema = _columns(self._kind)
        return pl.DataFrame([_cell(plain(one), pl.Struct(schema)) for one in self], schema)


def shown_types(kind: type) -> dict[str, Any]:
    """The type of each of a result's `shown_fields`."""
    hints = get_type_hints(kind)
    flat = {name: label | None for name, label in FLAT_LABELS.items()} | {"params": Labels}
    shown: dict[str, Any] = {}
    for name in [field.name for field in fields(kind) if field.repr] if is_dataclass(kind) else hints:
        shown |= flat if name == "labels" else {name: hints[name]}
    return shown


@cache
def _columns(kind: type) -> dict[str, pl.DataType]:
    """From the types, so that a column is the same whether or not any result fills it."""
    return {name: _dtype(hint) for name, hint in shown_types(kind).items()}


def _dtype(hint: Any) -> pl.DataType:
    """What has no one type in Polars becomes JSON text."""
    hint = {Labels: dict[str, str], Work: dict[str, float]}.get(hint, hint)
    origin = get_origin(hint)
    args = [one for one in get_args(hint) if one not in (types.NoneType, ...)]
    if origin is Literal:
        return _dtype(type(args[0]))
    if origin in (dict, Mapping):
        return pl.Map(pl.String, _dtype(args[1]))
    if origin in (Union, types.UnionType, list, tuple, Sequence):
        dtypes = set(map(_dtype, args))
        one = dtypes.pop() if len(dtypes) == 1 else pl.String()
        return one if origin in (Union, types.UnionType) else pl.List(one)
    if isinstance(hint, type) and (is_dataclass(hint) or hasattr(hint, "_asdict")):
        return pl.Struct(_columns(hint))
    return _SCALARS.get(hint, pl.String())


def _cell(value: Any, dtype: Any) -> Any:
    """A value from `plain`, as Polars takes it for this type."""
    if value is None:
        return None
    if isinstance(dtype, pl.Struct):
        return {field.name: _cell(value[field.name], field.dtype) for field in dtype.fields}
    if isinstance(dtype, pl.Map):
        return {key: _cell(item, dtype.value) for key, item in value.items()}
    if isinstance(dtype, pl.List):
        return [_cell(item, dtype.inner) for item in value]
    if dtype == pl.String:
        return value if isinstance(value, str) else json.dumps(value)
    return datetime.fromisoformat(value) if dtype == TIME else dtype.to_python()(value)
