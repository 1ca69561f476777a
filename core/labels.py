"""Labels: the names and values that say which case of a benchmark ran, such as concurrency=64."""

import json
import re
from collections.abc import ItemsView, Iterable, Iterator, Mapping
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any, TypeVar

import polars as pl

# The label that tells apart benchmarks of one name. The first has none, and the others count from 2.
POSITION = "position"
# The `suite` of numbers that were taken by their label.
TAKEN_SUITE = "taken"

_Value = TypeVar("_Value")


class JsonMap(Mapping[str, _Value]):
    """Immutable and in the order of its names."""

    __slots__ = ("_items", "json")

    _items: dict[str, _Value]
    json: str | None  # as a frame's column holds it, since text hashes and joins faster than a map

    def __getitem__(self, name: str) -> _Value:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def items(self) -> ItemsView[str, _Value]:
        return self._items.items()  # several times faster than Mapping's own

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(self.json)

    def __eq__(self, other: object) -> bool:
        return self.json == other.json if isinstance(other, type(self)) else self._items == other

    def __repr__(self) -> str:
        return repr(self._items)


class Labels(JsonMap[str]):
    """Values become text; None and "" are left out.

    With `keep_empty`, "" stays, and says that the run is known to have none, as of a tag.
    """

    __slots__ = ()

    def __new__(
        cls, items: Mapping[str, object] | Iterable[tuple[str, object]] = (), *, keep_empty: bool = False
    ) -> "Labels":
        stated = items if isinstance(items, dict) else items._items if type(items) is Labels else dict(items)
        try:
            return _made(keep_empty, **stated)
        except TypeError:  # a list or an object, from JSON
            return _made.__wrapped__(keep_empty, **stated)

    @staticmethod
    @lru_cache(maxsize=1 << 16)
    def from_json(text: str | None) -> "Labels":
        return Labels(json.loads(text), keep_empty=True) if text else NO_LABELS

    def __lt__(self, other: "Labels") -> bool:
        return self.order() < other.order()

    def __or__(self, other: Mapping[str, object]) -> "Labels":
        """These labels with the others set. A value of None or "" removes its label."""
        if not other:
            return self
        changed = {name: None if value == "" else value for name, value in other.items()}
        return Labels(self._items | changed, keep_empty=True)

    def without(self, names: Iterable[str]) -> "Labels":
        return Labels(self._items | dict.fromkeys(self._items.keys() & names), keep_empty=True)

    def __reduce__(self) -> tuple[object, tuple[str | None]]:
        return Labels.from_json, (self.json,)

    def describe(self) -> str:
        """In words: "concurrency=64 size=1000"."""
        return " ".join(map("=".join, self._items.items()))

    def order(self) -> str:
        """Sorts size=64 before size=1000."""
        return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), self.describe())


@lru_cache(maxsize=1 << 12, typed=True)
def _made(keep_empty: bool, /, **stated: Any) -> Labels:
    """Most results repeat the labels of others, and share one object with them."""
    labels, items, spelt = object.__new__(Labels), {}, []
    for name in sorted(stated):
        if (value := stated[name]) is not None and (keep_empty or value != ""):
            name = name if name.isascii() else storable(name)
            items[name] = text = value if type(value) is str and value.isascii() else _as_text(value)
            spelt.append(f"{encode_basestring(name)}:{encode_basestring(text)}")
    labels._items, labels.json = items, f"{{{','.join(spelt)}}}" if items else None
    return labels


def _as_text(value: object) -> str:
    """One spelling for a value, whether a tool printed it or wrote it as JSON."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else storable(str(value))


def storable(text: str) -> str:
    """Spells out half characters, which JSON, file names and arguments can hold but UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


NO_LABELS = Labels()


def labels_column(columns: Mapping[str, pl.Expr], *, keep_empty: bool = False) -> pl.Expr:
    """`Labels.json` for each row, from a column of text for each name. Nulls and "" are as in Labels."""
    if not columns:
        return pl.lit(None, pl.String)
    pairs = (
        pl.when(cell.is_not_null() if keep_empty else cell != "").then(
            f"{encode_basestring(name)}:" + json_string(cell)
        )
        for name, cell in sorted(columns.items())
    )
    joined = pl.concat_str(pairs, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then("{" + joined + "}")


def labels_of_pairs(pairs: pl.DataFrame, height: int) -> pl.Series:
    """`Labels.json` for rows whose names differ, from their `index`, `key` and `value`, without nulls."""
    item = json_string(pl.col("key")) + ":" + json_string(pl.col("value"))
    items = pairs.drop_nulls().sort("index", "key").select("index", item=item)
    rows = items.group_by("index").agg("item")
    return pl.repeat(None, height, dtype=pl.String, eager=True).scatter(
        rows["index"], "{" + rows["item"].list.join(",") + "}"
    )


def json_string(text: pl.Expr) -> pl.Expr:
    """The text as JSON spells it, in quotes."""
    return pl.struct(_=text).struct.json_encode().str.slice(len('{"_":')).str.head(-1)
