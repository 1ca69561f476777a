"""Brings a benchmark's rows into one unit, so that a change from us to ms does not start a new series."""

from collections.abc import Sequence

import polars as pl

from ..core.config import Config
from ..core.params import Params
from ..core.records import POSITION, SeriesKey
from ..core.units import dimension_of, factor

_NAME = ["model", "metric", "params", "unit"]


def in_common_units(rows: pl.DataFrame, config: Config, like: Sequence[SeriesKey]) -> pl.DataFrame:
    """The unit is that in `like`, else in logscan.toml, else of the oldest row by `when`.

    So it stays the same as runs are added, and thresholds keep their meaning.
    """
    units = {*rows.select("metric", "unit").unique().rows(), *((key.metric, key.unit) for key in like)}
    units |= {(name, told.unit) for name, told in config.metrics.items()}
    if len({(metric, dimension_of(unit)) for metric, unit in units}) == len(units):
        return rows
    chosen = {(k.model, k.metric, _unplaced(k.params), dimension_of(k.unit)): k.unit for k in like}
    printed = rows.group_by(_NAME).agg(pl.min("when", "job")).sort("when", "job", "unit", nulls_last=True)
    changes = []
    for model, metric, params, unit in printed.select(_NAME).iter_rows():
        told = config.metrics[metric].unit if metric in config.metrics else None
        name = model, metric, _unplaced(Params.from_json(params)), dimension_of(unit)
        target = chosen.setdefault(name, told if factor(unit, told) and unit else unit)
        if target != unit:
            changes.append((model, metric, params, unit, target, factor(unit, target)))
    if not changes:
        return rows
    schema = dict.fromkeys([*_NAME, "target"], pl.String) | {"factor": pl.Float64}
    table = pl.DataFrame(changes, schema, orient="row")
    scale = pl.col("factor")
    return rows.join(table, on=_NAME, how="left", nulls_equal=True, maintain_order="left").with_columns(
        # Rounding undoes the error of the multiplication: 1.35 ms is 1350 us exactly.
        value=pl.coalesce((pl.col("value") * scale).round_sig_figs(14), "value"),
        samples=pl.col("samples") * scale.fill_null(1),
        unit=pl.coalesce("target", "unit"),
    )


def _unplaced(params: Params) -> Params:
    return params | {POSITION: None} if POSITION in params else params
