"""Gives each row its metric's name, unit and direction, converting values where the units differ."""

import polars as pl

from ...core.errors import LogscanError, first_few
from ...core.metrics import STATUS, describe_metric, is_counter
from ...core.units import Unit, direction_of, unit_in_name, unit_named
from ..cell_messages import first_of, quoted, refuse
from .headers import known_spelling
from .options import TableOptions

_STATED = ["metric", "unit", "direction", "suffix", "is_number"]
_MEANINGS = {"metric": pl.String, "unit": pl.String, "direction": pl.String, "factor": pl.Float64}
_MAX_KINDS = 100_000


def with_meanings(rows: pl.DataFrame, options: TableOptions, warnings: list[str]) -> pl.DataFrame:
    """Python decides once for each distinct way that rows describe their values."""
    rows = rows.with_columns(is_number=pl.col("value").is_not_null())
    kinds = rows.select("line", "cell", *_STATED).unique(_STATED, keep="first", maintain_order=True)
    refuse(kinds.tail(-_MAX_KINDS), pl.lit(True), f"is past the limit of {_MAX_KINDS:,} metrics and units.")
    alone = kinds["metric"].n_unique() == 1
    meanings = []
    for index, (metric, unit, direction, suffix, is_number) in enumerate(kinds.select(_STATED).iter_rows()):
        name = known_spelling(metric or "")
        # Among several metrics, the flags speak for those that logscan does not know.
        if alone or not unit_in_name(name):
            unit = unit or (None if suffix else options.unit)
            direction = direction or options.direction
        elif options.unit or options.direction:
            warnings.append("--unit and --direction leave known metrics alone in a table that has several.")
        try:
            meanings.append(_meaning(name, unit, suffix, direction, is_number))
        except LogscanError as error:
            raise LogscanError(first_of(kinds[index], str(error))) from None
    decided = pl.DataFrame(meanings, schema=_MEANINGS, orient="row")
    _warn_of_unknowns(decided.filter(kinds["is_number"]), warnings)

    decided = kinds.select(_STATED).hstack(decided.select(pl.all().name.prefix("new_")))
    rows = rows.join(decided, on=_STATED, how="left", nulls_equal=True, maintain_order="left")
    if (decided["new_factor"] != 1).any():
        value, factor = pl.col("value"), pl.col("new_factor")
        rows = rows.with_columns(
            value=pl.when(factor == 1).then(value).otherwise((value * factor).round_sig_figs(15))
        )
        if "samples" in rows:
            rounded = (pl.col("samples") * factor).list.eval(pl.element().round_sig_figs(15))
            rows = rows.with_columns(samples=pl.when(factor == 1).then("samples").otherwise(rounded))
        refuse(rows, ~value.is_finite(), "is too large to convert. Correct the cell.")
    return rows.with_columns(metric="new_metric", unit="new_unit", direction="new_direction")


def _meaning(
    metric: str, stated: str | None, suffix: str | None, direction: str | None, is_number: bool
) -> tuple[str, str | None, str | None, float]:
    given, written = (unit_named(text) or Unit(text, text) if text else None for text in (stated, suffix))
    source = written or given
    metric = metric or _metric_for(source)
    known = describe_metric(metric)
    if known == STATUS and not is_number:
        return metric, *STATUS, 1
    target = unit_in_name(metric) or given or written
    if source and target and source.dimension != target.dimension:
        if not known.unit and not (given and written):  # a name only hints at a unit
            target = source
        else:
            raise LogscanError(
                f"is in {source.name}, which does not convert to {target.name}, the unit of {metric}. "
                "Give these values a metric of their own, or correct the unit."
            )
    direction = direction or direction_of(metric, target.name if target else None)
    return (
        metric,
        target.name if target else None,
        direction,
        source.size / target.size if source and target else 1,
    )


def _metric_for(unit: Unit | None) -> str:
    if unit and unit.direction == "higher":
        return "throughput"
    return {"time": "duration", "memory": "memory"}.get(unit.dimension, "value") if unit else "value"


def _warn_of_unknowns(decided: pl.DataFrame, warnings: list[str]) -> None:
    names = decided.filter(pl.col("direction").is_null())["metric"].unique(maintain_order=True).to_list()
    if "value" in names:
        warnings.append("the table names no metric, so its values are called 'value'. Pass --metric NAME.")
    if names := [name for name in names if not is_counter(name)]:
        listed = first_few(list(map(quoted, names)), 5)
        warnings.append(
            f"the table does not say which way is better for {listed}. "
            "Pass --direction higher or --direction lower, unless [metrics] in logscan.toml says."
        )
