"""A result that both a user's pattern and a format read is the pattern's, so that its series goes on."""

import polars as pl

from ...core.flat_keys import with_flat_keys
from ...core.units import factor
from ..results import ParsedJob, to_frame

_COLUMNS = ("line", "model", "metric", "labels", "value", "unit", "samples")
_VALUE = pl.col("value")
# With more digits than this, two values in one job are not equal by chance.
_COINCIDENCE_DIGITS = 6


def replace_with_patterns(formats: ParsedJob, patterns: ParsedJob, kept: set[int]) -> None:
    """Adds the patterns' rows, and removes the formats' that they repeat, except those with ids in `kept`."""
    rows = [row for row in formats.rows if id(row) not in kept]
    made = patterns.frames
    if rows or formats.frames:
        theirs = to_frame([patterns])
        listed, framed = ParsedJob(formats.job, rows), ParsedJob(formats.job, frames=formats.frames)
        ours = [to_frame([listed]), to_frame([framed])]
        doubled = [_doubled(frame, theirs.select(_COLUMNS)) for frame in ours]
        dropped = {id(row) for row, is_double in zip(rows, doubled[0], strict=True) if is_double}
        formats.rows = [row for row in formats.rows if id(row) not in dropped]
        formats.frames = [ours[1].filter(~doubled[1])] if formats.frames else []
        replaced = pl.concat(frame.filter(gone) for frame, gone in zip(ours, doubled, strict=True))
        made = [_with_runs_of(replaced, theirs)]
    formats.frames += made


def _with_runs_of(replaced: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A pattern's row takes what the format knew of its line as details, so that a sweep stays apart."""
    details = pl.concat_str("model", "labels", "details", separator=" ", ignore_nulls=True)
    runs = replaced.unique("line", keep="first").select("line", "work", details=details)
    return rows.drop("work", "details").join(runs, "line", "left", maintain_order="left").select(rows.columns)


def _doubled(rows: pl.DataFrame, theirs: pl.DataFrame) -> pl.Series:
    ours = rows.select(_COLUMNS).with_row_index()
    printed = _in_our_units(theirs, ours["unit"].unique().to_list())
    values = ours.with_columns(_VALUE.round_sig_figs(12))
    samples = (
        ours.drop_nulls("samples")
        .explode("samples")
        .select("index", "line", "unit", value=pl.col("samples").round_sig_figs(12))
    )
    unread = samples.join(printed, ["unit", "value"], "anti", nulls_equal=True)
    telling = values.filter(_VALUE.round_sig_figs(_COINCIDENCE_DIGITS) != _VALUE)
    same = ["line", "unit", "value"]
    doubles = [
        # The same number or a status, on the same line.
        # If two of the line's numbers are equal, only one of them is the pattern's.
        values.join(printed, same, "semi", nulls_equal=True, maintain_order="left").unique(
            same, keep="first"
        ),
        samples.join(printed, same, "semi", nulls_equal=True),
        # The same numbers, though the format names another line as their source.
        samples.join(unread, "index", "anti"),
        telling.join(printed, ["unit", "value"], "semi", nulls_equal=True),
        # Another number under the same name would merge into the pattern's series.
        with_flat_keys(ours).join(
            with_flat_keys(theirs), ["model", "metric", "params"], "semi", nulls_equal=True
        ),
    ]
    return ours["index"].is_in(pl.concat(found["index"] for found in doubles).implode())


def _in_our_units(theirs: pl.DataFrame, units: list[str | None]) -> pl.DataFrame:
    """Each value as printed, whatever unit the pattern says that it has, and converted."""
    scales = {
        (source, target, scale)
        for source in theirs["unit"].unique()
        for target in units
        for scale in (1.0, factor(source, target) or 1.0)
    }
    table = pl.DataFrame(
        list(scales), {"unit": pl.String, "ours": pl.String, "scale": pl.Float64}, orient="row"
    )
    return theirs.join(table, "unit", nulls_equal=True).select(
        "line", unit="ours", value=(_VALUE * pl.col("scale")).round_sig_figs(12)
    )
