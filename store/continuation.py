"""How new results continue an imported history, where one of the two cannot state what the other does.

github-action-benchmark's history does not record a Go benchmark's package, and asv's console does not
print the machine. Such rows join the single package or machine that has their benchmark: the one
exception to exact params. The action's custom JSON does not say which way is better, but its history does.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ..metrics import Direction
from ..params import Params
from ..records import Series, SeriesKey
from ..units import unit_named

log = logging.getLogger(__name__)

_NOT_ALWAYS_STATED = {"go": "pkg", "asv": "machine"}  # by suite
_NAME = ["suite", "model", "params"]


def continued(rows: pl.DataFrame, like: Sequence[SeriesKey], *, explain: bool) -> pl.DataFrame:
    """The rows, with the params of the series that they continue: their own, or those in `like`."""
    ours = rows.filter(pl.col("suite").is_in(list(_NOT_ALWAYS_STATED))).select(_NAME).unique()
    if ours.is_empty():
        return rows
    stored = _by_benchmark([(key.suite, key.model, key.params.json) for key in like])
    changes, joined, unclear = [], [], []
    for (suite, model, rest), values in _by_benchmark(ours.rows()).items():
        name, known = _NOT_ALWAYS_STATED[suite], stored.get((suite, model, rest), set())
        if None not in values and known != {None}:
            continue
        stated = sorted(filter(None, values | known))
        if len(stated) > 1:
            unclear.append((model, name, ", ".join(stated)))
        elif stated:
            joined.append((model, name, stated[0]))
            # A new run takes the stored series' params, whichever of the two leaves this one out.
            target = rest if known == {None} else rest | {name: stated[0]}
            changes += [(suite, model, (rest | {name: value}).json, target.json) for value in values]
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
) -> dict[tuple[str, str, Params], set[str | None]]:
    """The values that each benchmark has for its suite's param. None stands for rows that leave it out."""
    found = defaultdict(set)
    for suite, model, text in names:
        if suite and (name := _NOT_ALWAYS_STATED.get(suite)):
            params = Params.from_json(text)
            found[suite, model, params | {name: None}].add(params.get(name))
    return found


def _explain(joined: list[tuple[str, str, str]], unclear: list[tuple[str, str, str]]) -> None:
    def first(found: list[tuple[str, str, str]]) -> tuple[str, str, str]:
        model, name, values = min(found)
        return model + (f" (and {len(found) - 1:,} more)" if found[1:] else ""), name, values

    if joined:
        log.info(
            "%s: results that state no %s continue those of %s, the only one with that benchmark.",
            *first(joined),
        )
    if unclear:
        model, name, values = first(unclear)
        log.warning(
            "%s: results that state no %s stay apart, since several have that benchmark: %s. "
            "To choose, give them --param %s=VALUE.",
            *(model, name, values, name),
        )
