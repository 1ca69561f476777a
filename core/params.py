"""Params: the names and values that say which case of a benchmark ran, such as concurrency=64."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import polars as pl

# What users get in a frame. Inside logscan the column is JSON text, which hashes and joins faster.
MAP = pl.Map(pl.String, pl.String)


class Params(Mapping[str, str]):
    """Immutable and in the order of its names. Values become text; None and "" are left out."""

    __slots__ = ("_items", "json")

    def __init__(self, items: Mapping[str, object] | Iterable[tuple[str, object]] = ()) -> None:
        stated = ((name, value) for name, value in dict(items).items() if value is not None and value != "")
        self._items = dict(sorted((_valid(name), _as_text(value)) for name, value in stated))
        # As a frame's column holds it: null where there are none.
        self.json = (
            json.dumps(self._items, ensure_ascii=False, separators=(",", ":")) if self._items else None
        )

    @staticmethod
    @lru_cache(maxsize=1 << 16)
    def from_json(text: str | None) -> "Params":
        return Params(json.loads(text)) if text else NO_PARAMS

    def __getitem__(self, name: str) -> str:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(self.json)

    def __eq__(self, other: object) -> bool:
        return self.json == other.json if isinstance(other, Params) else self._items == other

    def __lt__(self, other: "Params") -> bool:
        return self.order() < other.order()

    def __or__(self, other: Mapping[str, object]) -> "Params":
        return Params({**self._items, **other}) if other else self

    def __reduce__(self) -> tuple[object, tuple[str | None]]:
        return Params.from_json, (self.json,)

    def __repr__(self) -> str:
        return repr(self._items)

    def describe(self, only: Iterable[str] | None = None) -> str:
        """In words: "concurrency=64 size=1000"."""
        wanted = self._items.keys() if only is None else set(only)
        return " ".join(f"{name}={value}" for name, value in self._items.items() if name in wanted)

    def order(self) -> str:
        """Sorts size=64 before size=1000."""
        return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), self.describe())


def _as_text(value: object) -> str:
    """One spelling for a value, whether a tool printed it or wrote it as JSON."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else _valid(str(value))


def _valid(text: str) -> str:
    # JSON can spell half a character.
    return text if text.isascii() else text.encode(errors="replace").decode()


NO_PARAMS = Params()


def params_column(columns: Mapping[str, pl.Expr]) -> pl.Expr:
    """`Params.json` for each row, from a column of text for each name. Nulls and "" are left out."""
    if not columns:
        return pl.lit(None, pl.String)
    pairs = (
        pl.when(cell != "").then(pl.struct(cell.alias(name)).struct.json_encode().str.slice(1).str.head(-1))
        for name, cell in sorted(columns.items())
    )
    joined = pl.concat_str(pairs, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then("{" + joined + "}")


def params_of_pairs(pairs: pl.DataFrame, height: int) -> pl.Series:
    """`Params.json` for rows whose names differ, from their `index`, `key` and `value`, without nulls."""

    def encoded(name: str) -> pl.Expr:
        return pl.struct(_=name).struct.json_encode().str.slice(len('{"_":')).str.head(-1)

    items = (
        pairs.drop_nulls().sort("index", "key").select("index", item=encoded("key") + ":" + encoded("value"))
    )
    rows = items.group_by("index").agg("item")
    return pl.repeat(None, height, dtype=pl.String, eager=True).scatter(
        rows["index"], "{" + rows["item"].list.join(",") + "}"
    )


def with_maps(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame as users get it: `params` and `context` as maps, empty where there are none."""
    texts = (frame[name] for name in ("params", "context") if frame.schema.get(name) == pl.String)
    return frame.with_columns(map(_as_maps, texts))


def _as_maps(texts: pl.Series) -> pl.Series:
    texts = texts.fill_null("{}")
    distinct = texts.unique().sort()
    maps = pl.Series(texts.name, [json.loads(text) for text in distinct], MAP)
    return maps.gather(distinct.search_sorted(texts))
