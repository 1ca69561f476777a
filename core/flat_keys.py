"""Labels as users get them: some usual ones under keys of their own, and the rest under `params`.

JSON, CSV, exports and frames all have this shape. Nothing but this module gives those labels a place apart.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import polars as pl

from .labels import POSITION, Labels, json_string

FLAT_LABELS: dict[str, type] = {
    **dict.fromkeys(("device", "mode", "suite", "backend", "dtype"), str),
    "batch_size": int,
    "input_shape": str,
    "cudagraphs": bool,
    **dict.fromkeys(("dynamic", "tag", "extra_args"), str),
}
# Tables and patterns may leave these labels unstated, as the value of a `may_omit` column.
USUAL_LABELS = " ".join(FLAT_LABELS)

_FLAT_SCHEMA = pl.Schema({**FLAT_LABELS, "params": str})
MAPS = {
    **dict.fromkeys(("params", "context"), pl.Map(pl.String, pl.String)),
    "work": pl.Map(pl.String, pl.Float64),
}
_JSON_ITEM = r'"(?:[^"\\]|\\.)*":"(?:[^"\\]|\\.)*"'


class FlatKeys:
    """Gives a result that has `labels` the attributes that its JSON has, such as `dtype` and `params`."""

    __slots__ = ()


@lru_cache(maxsize=1 << 16)
def flat_keys(labels: Labels) -> Mapping[str, Any]:
    """A label whose value does not suit its key, such as batch_size=large, stays among the params."""
    flat = {name: _typed(labels.get(name), kind) for name, kind in FLAT_LABELS.items()}
    return flat | {"params": labels.without(name for name, value in flat.items() if value is not None)}


def _flat_key(name: str, result: Any) -> Any:
    return flat_keys(result.labels)[name]


# Set here, out of a type checker's sight, so that logscan's own code keeps to `labels`.
for _name in _FLAT_SCHEMA:
    setattr(FlatKeys, _name, property(partial(_flat_key, _name)))


def _typed(text: str | None, kind: type) -> object:
    if text is None or kind is str:
        return text
    if kind is bool:
        return {"true": True, "false": False}.get(text)
    return (
        int(text) if text.isascii() and text.isdigit() and len(text) < 19 and str(int(text)) == text else None
    )


def with_params(labels: Labels, params: Mapping[str, str]) -> Labels:
    """Adds params to labels, which come first.

    A param that contradicts a label with a key of its own is renamed and kept, since dropping it could merge
    two benchmarks: `--param suite=nightly` on Go's results, whose suite is "go".
    """
    merged = dict(labels.items())
    for name, value in params.items():
        if merged.setdefault(name, value) != value and name in FLAT_LABELS:
            merged.setdefault(f"param_{name}", value)
    return Labels(merged, keep_empty=True)


@lru_cache(maxsize=1 << 12)
def in_words(labels: Labels) -> str:
    """For example "cuda train batch 16 size=64"."""
    return " ".join(filter(None, (_word(name, value) for name, value in flat_keys(labels).items())))


def _word(name: str, value: Any) -> str:
    if value is None or value == "":
        return ""
    if name == "cudagraphs":
        return "cudagraphs" if value else "no-cudagraphs"
    if name == "dynamic":
        return "static" if value == "none" else f"dynamic-{value}"
    return str(value.describe() if name == "params" else f"batch {value}" if name == "batch_size" else value)


@lru_cache(maxsize=1 << 12)
def sort_order(labels: Labels) -> Sequence[str]:
    """Sorts labels in the order in which `in_words` shows them."""
    *own, params = flat_keys(labels).values()
    return [
        *("" if v is None else f"{v:020}" if isinstance(v, int) else f" {v}" for v in own),
        params.order(),
    ]


def flat_schema(schema: Mapping[str, Any]) -> pl.Schema:
    """The schema of what `with_flat_keys` gives."""
    columns = (_FLAT_SCHEMA.items() if name == "labels" else [(name, kind)] for name, kind in schema.items())
    return pl.Schema(column for some in columns for column in some)


def with_flat_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with the flat columns in place of `labels`. `params` is JSON text."""
    texts = frame["labels"].fill_null("{}")
    distinct = texts.unique().sort()
    rows = (flat_keys(Labels.from_json(text)).values() for text in distinct)
    flat = pl.DataFrame([(*own, params.json) for *own, params in rows], _FLAT_SCHEMA, orient="row")
    return frame.hstack(flat[distinct.search_sorted(texts)]).select(flat_schema(frame.schema).names())


def with_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """The reverse of `with_flat_keys`, for the flat columns that the frame has. See `with_params`."""
    stated = [name for name in FLAT_LABELS if name in frame and frame[name].count()]
    params = pl.col("params") if "params" in frame else pl.lit(None, pl.String)
    flat = frame.with_columns(params=params).select(*stated, "params")
    hashes = flat.select(pl.all().hash()).hash_rows()
    distinct = flat.with_columns(hash=hashes).filter(pl.col("hash").is_first_distinct()).sort("hash")
    params = pl.col("params")
    for name in stated:
        text = pl.col(name).cast(pl.String)
        item = pl.when(text.is_not_null()).then(f'"{name}":' + json_string(text))
        renamed = params.str.replace(rf'([{{,])"{name}":', f'${{1}}"param_{name}":')
        clashes = ~params.str.contains(item, literal=True)
        distinct = distinct.with_columns(
            item.alias(name), params=pl.when(clashes).then(renamed).otherwise(params)
        )
    items = pl.concat_list(params.fill_null("").str.extract_all(_JSON_ITEM), *stated)
    # Earlier releases numbered the first of several namesakes too.
    joined = items.list.set_difference([None, f'"{POSITION}":"1"']).list.sort().list.join(",")
    labels = distinct.select(labels=pl.when(joined != "").then("{" + joined + "}"))
    return frame.drop(_FLAT_SCHEMA.names(), strict=False).hstack(
        labels[distinct["hash"].search_sorted(hashes)]
    )


def with_maps(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its JSON objects as maps, which are empty where there are none."""
    return frame.with_columns(_as_maps(frame[name]) for name in MAPS if frame.schema.get(name) == pl.String)


def _as_maps(texts: pl.Series) -> pl.Series:
    texts = texts.fill_null("{}")
    distinct = texts.unique().sort()
    maps = pl.Series(texts.name, [json.loads(text) for text in distinct], MAPS[texts.name])
    return maps.gather(distinct.search_sorted(texts))
