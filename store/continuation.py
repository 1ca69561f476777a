"""How one form of a tool's results continues another, where one cannot state what the other does.

github-action-benchmark's history does not record a Go benchmark's package, asv's console does not print the
machine, and the JSON of vLLM's offline benchmarks has no lengths. Such rows join the single package, machine
or workload that has their benchmark: the one exception to exact params. The action's custom JSON does not
say which way is better, but its history does.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ..core.metrics import Direction
from ..core.params import NO_PARAMS, Params
from ..core.records import Series, SeriesKey
from ..core.units import unit_named

log = logging.getLogger(__name__)

_NOT_ALWAYS_STATED = {  # by suite
    "go": ("pkg",),
    "asv": ("machine",),
    **dict.fromkeys(("vllm-latency", "vllm-throughput"), ("input_len", "output_len", "prefix_len")),
}
_NAME = ["suite", "model", "params"]


def continued(rows: pl.DataFrame, like: Sequence[SeriesKey], *, explain: bool) -> pl.DataFrame:
    """The rows, with the params of the series that they continue: their own, or those in `like`."""
    ours = rows.filter(pl.col("suite").is_in(list(_NOT_ALWAYS_STATED))).select(_NAME).unique()
    if ours.is_empty():
        return rows
    stored = _by_benchmark([(key.suite, key.model, key.params.json) for key in like])
    changes, joined, unclear = [], [], []
    for (suite, model, rest), values in _by_benchmark(ours.rows()).items():
        known = stored.get((suite, model, rest), set())
        if NO_PARAMS not in values and known != {NO_PARAMS}:
            continue
        stated = sorted(filter(None, values | known))
        if len(stated) > 1:
            unclear.append((model, stated))
        elif stated:
            joined.append((model, stated))
            # A new run takes the stored series' params, whichever of the two leaves these out.
            target = rest if known == {NO_PARAMS} else rest | stated[0]
            changes += [(suite, model, (rest | value).json, target.json) for value in values]
    if explain:
        _explain(joined, unclear)
    if not changes:
        return rows
    table = pl.DataFrame(changes, dict.fromkeys([*_NAME, "target"], pl.String), orient="row")
    matched = rows.select(_NAME).join(
        table.with_columns(changes=True), on=_NAME, how="left", nulls_equal=True, maintain_order="left"
    )
    return rows.with_columns(matched.select(params=pl.when("changes").then("target").otherwise("params")))


def overrules_unit(key: SeriesKey, direction: Direction | None) -> bool:
    """Whether a custom result's direction was stated, since its unit would not give it: free memory in MB."""
    unit = unit_named(key.unit or "")
    return key.suite == "custom" and direction not in (None, unit and unit.direction)


def with_stored_directions(series: Sequence[Series], like: Sequence[Series]) -> list[Series]:
    def name(one: Series) -> tuple[object, ...]:
        return one.key.suite, one.key.model, one.key.metric, one.key.params

    stated = {name(one): one.direction for one in like if overrules_unit(one.key, one.direction)}
    return [replace(one, direction=stated[name(one)]) if name(one) in stated else one for one in series]


def _by_benchmark(
    names: Sequence[tuple[str | None, str, str | None]],
) -> dict[tuple[str, str, Params], set[Params]]:
    """What each benchmark's rows state of the params that their suite can leave out."""
    found = defaultdict(set)
    for suite, model, text in names:
        if suite and (optional := _NOT_ALWAYS_STATED.get(suite)):
            params = Params.from_json(text)
            stated = Params({name: params.get(name) for name in optional})
            found[suite, model, params | dict.fromkeys(optional)].add(stated)
    return found


def _explain(joined: list[tuple[str, list[Params]]], unclear: list[tuple[str, list[Params]]]) -> None:
    def first(found: list[tuple[str, list[Params]]]) -> tuple[str, str, str]:
        model, stated = min(found)
        more = f" (and {len(found) - 1:,} more)" if found[1:] else ""
        return model + more, " or ".join(stated[0]), ", ".join("/".join(one.values()) for one in stated)

    if joined:
        log.info(
            "%s: results that state no %s continue those of %s, the only one with that benchmark.",
            *first(joined),
        )
    if unclear:
        log.warning(
            "%s: results that state no %s stay apart, since several have that benchmark: %s. "
            "To choose, give them %s.",
            *first(unclear),
            " ".join(f"--param {name}=VALUE" for name in min(unclear)[1][0]),
        )
