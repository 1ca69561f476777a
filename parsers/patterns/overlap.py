"""A result that both a user's pattern and a format read is the pattern's, so that its series goes on."""

import polars as pl

from ...core.flat_keys import with_flat_keys
from ...core.units import factor
from ..results import ParsedJob, to_frame

_COLUMNS = ("line", "model", "metric", "labels", "value", "unit", "samples")
_VALUE = pl.col("value")
# With more digits than this, two values in one job are not equal by chance.
_COINCIDENCE_DIGITS = 6


def drop_doubles(formats: ParsedJob, patterns: ParsedJob, kept: set[int]) -> None:
    """Removes the formats' rows that the patterns' repeat, except those whose ids are in `kept`."""
    rows = [row for row in formats.rows if id(row) not in kept]
    if not (rows or formats.frames):
        return
    theirs = to_frame([patterns]).select(_COLUMNS)
    doubled = _doubled(to_frame([ParsedJob(formats.job, rows)]), theirs)
    dropped = {id(row) for row, is_double in zip(rows, doubled, strict=True) if is_double}
    formats.rows = [row for row in formats.rows if id(row) not in dropped]
    formats.frames = [frame.filter(~_doubled(frame, theirs)) for frame in formats.frames]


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
