"""Makes a result that is in several files of one job count once, at its best precision.

Result files repeat each other only where their values agree; otherwise they hold repetitions. Between
them and the log, the side with more repetitions counts, or with as many, the one with more digits.
"""

import polars as pl

from ..core.records import SeriesKey
from ..core.units import dimension_of, factor

_SAME = ["job", "model", "metric", "params", "status"]
_SETTINGS = [name for name in SeriesKey._fields if name not in (*_SAME, "unit")]
# A value such as 10 may be a rounded 10.3, but is more likely another repetition.
_MOST_ROUNDING = 0.01


def repeated_in_files(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, by `row` number, that another file of their job has too."""
    rows = rows.filter(pl.col("copies") > 1, pl.col("result_file").any().over("job"))
    results = _results(rows)
    files, logs = results.filter("result_file"), results.remove("result_file")

    pairs = _pairs(files, files).filter("agree")
    copies = pairs.filter(_is_better("_right", "", "count", "digits", "preference"))
    files = files.join(copies, on="id", how="anti").with_columns(
        pl.sum("count").over(*_SAME, *_SETTINGS), pl.max("digits").over(*_SAME, *_SETTINGS)
    )

    # A file that states no settings can fit several results of the log. Then its value must tell which.
    pairs = _pairs(logs, files)
    pairs = pairs.filter(pl.col("agree") | (pl.len().over("id_right") == 1))
    log_counts = _is_better("", "_right", "count", "digits")
    beaten = pl.concat([copies["id"], pairs.remove(log_counts)["id"], pairs.filter(log_counts)["id_right"]])
    return results.filter(pl.col("id").is_in(beaten.implode())).select(pl.col("row").explode())


def in_common_units(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds each row's `dimension`, and the `scale` that makes the values of one dimension comparable."""
    first: dict[str | None, str] = {}
    units = rows["unit"].drop_nulls().unique().sort()
    known = [(unit, of := dimension_of(unit), factor(unit, first.setdefault(of, unit))) for unit in units]
    table = pl.DataFrame(
        known, {"unit": pl.String, "dimension": pl.String, "scale": pl.Float64}, orient="row"
    )
    return rows.join(table, on="unit", how="left").with_columns(pl.col("scale").fill_null(1))


def _results(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each result of each file, with all its repetitions."""
    value = pl.col("value")
    # Twelve digits, since a conversion of units leaves noise in the last ones.
    text = value.abs().round_sig_figs(12).cast(pl.String).str.replace("e.*", "")
    digits = text.str.replace(".", "", literal=True).str.strip_chars("0").str.len_bytes()
    return (
        in_common_units(rows)
        .with_columns(digits=digits, count=pl.col("samples").list.len().fill_null(1))
        .group_by("entry", "result_file", "rank", *_SAME, *_SETTINGS, "dimension", "scale")
        .agg("row", value.median(), pl.max("digits").fill_null(0), pl.sum("count"))
        .with_columns(
            value=value * pl.col("scale"),
            last_digit=10 ** (value.abs().log10().floor() + 1 - pl.col("digits")) * pl.col("scale"),
            preference=-pl.col("rank"),
        )
        .with_row_index("id")
    )


def _pairs(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Results of different files that can be of one series, and whether one may be the other, rounded."""
    fits = ((pl.col(name) == pl.col(f"{name}_right")).fill_null(True) for name in (*_SETTINGS, "dimension"))
    ours, theirs = pl.col("value"), pl.col("value_right")
    rounding = pl.max_horizontal("last_digit", "last_digit_right") * 0.501
    near = (ours - theirs).abs() <= pl.min_horizontal(rounding, ours.abs() * _MOST_ROUNDING)
    return (
        left.drop("row")
        .join(right.drop("row"), on=_SAME, nulls_equal=True)
        .filter(pl.col("entry") != pl.col("entry_right"), *fits)
        .with_columns(agree=ours.eq_missing(theirs) | near.fill_null(False))
    )


def _is_better(side: str, other: str, *by: str) -> pl.Expr:
    """Compares two sides of a pair, named by their suffixes, by the first column in which they differ."""
    steps = ((pl.col(name + side), pl.col(name + other)) for name in by)
    return pl.coalesce(*(pl.when(a != b).then(a > b) for a, b in steps), False)
