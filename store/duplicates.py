"""Makes a result count once, however often it arrived.

Two rows are one result if their keys fit and their values agree as far as both were printed. They must also
come from different places: a log and its artifact, a log's text and its JSON, or a job and a row pasted from
it. Only between two copies of the same job do the values not matter, since there the better copy counts.
"""

import json
import math
from dataclasses import replace
from functools import cached_property

import polars as pl

from ..core.labels import Labels
from ..core.resolution import ROUNDING
from ..core.series_key import fitting_pairs
from ..core.units import dimension_of, factor
from .identity import Keyed, with_keys

NAMED = -1  # the rank of a run that the user named, which comes before any stored copy of it
SECOND = pl.col("time").dt.truncate("1s")
# A whole number hides its trailing zeros, so 10 is taken for 10.0 and not for a rounded 10.3.
_OF_WHOLE_NUMBER = 0.02
# A row that was pasted from a job's log may have lost digits, but a run of another job must not pass for it.
_PASTED_ROUNDING = 1e-3
# Amounts of work that a format has worked out from rounded rates are this exact.
_WORK_ROUNDING = 0.03
_FINEST = 1e-5  # of a value, since converting a unit makes up further digits
_VALUE, _OTHER_VALUE = pl.col("value"), pl.col("value_right")
_ROUNDING = pl.max_horizontal("resolution", "resolution_right") * ROUNDING
_AGREE = ((_VALUE - _OTHER_VALUE).abs() <= _ROUNDING).fill_null(
    pl.col("status").eq_missing(pl.col("status_right"))
)


def may_have_duplicates(rows: pl.DataFrame) -> bool:
    """`rows` holds measurements joined to the entries of `jobs.resolve`, and a `row` number."""
    return bool((rows["copies"] > 1).any() or rows["form"].count()) or _may_be_pasted(rows)


def without_duplicates(rows: pl.DataFrame) -> Keyed:
    found = Duplicates(rows)
    if (rows["copies"] > 1).any():
        found.merge_copies()
    if rows["form"].count() or (rows["result_file"] & (rows["copies"] > 1)).any():
        found.merge_forms()
    if _may_be_pasted(rows):
        found.drop(found.pasted())
    return Keyed(found.rows, found.keys)


def _may_be_pasted(rows: pl.DataFrame) -> bool:
    return bool(
        (rows["made_up"] | (rows["rank"] == NAMED)).any()
        and rows["time"].count()
        and rows["file"].n_unique() > 1
    )


class Duplicates:
    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows, self.keys = with_keys(rows)

    def drop(self, rows: pl.DataFrame) -> None:
        self.rows = self.rows.join(rows, on="row", how="anti", maintain_order="left")

    def superseded(self) -> pl.DataFrame:
        """Each row beside those of better copies of its job, and whether the two `agree`."""
        shared = self._comparable(self.rows.filter(pl.col("copies") > 1, ~pl.col("uploaded")))
        pairs = self._pairs(shared, shared, ["job", "result_file"])
        return pairs.filter(pl.col("rank_right") < pl.col("rank")).with_columns(agree=_AGREE)

    def merge_copies(self) -> None:
        pairs = self.superseded()
        self.drop(pairs)
        fuller = self._with_both_keys(pairs).filter("is_only").group_by(row="row_right").agg(pl.min("both"))
        rows = self.rows.join(fuller, on="row", how="left", maintain_order="left")
        self.rows = rows.with_columns(key=pl.coalesce("both", "key")).drop("both")

    def pasted(self) -> pl.DataFrame:
        """The rows that another job, `job_right`, has at the same time. Two stored ids stay two jobs."""
        rows = self.rows.drop_nulls("time").with_columns(second=SECOND)
        is_shared = pl.col("file").n_unique().over("second", "model", "metric") > 1
        rows = self._comparable(rows.filter(is_shared))
        # Spreadsheets and people drop the fraction of a second.
        ours, theirs, whole = pl.col("time"), pl.col("time_right"), pl.col("second")
        return self._pairs(rows, rows, ["second"]).filter(
            pl.col("made_up") | (pl.col("is_table") & (pl.col("rank_right") == NAMED)),
            pl.col("rank_right") < pl.col("rank"),
            pl.col("file") != pl.col("file_right"),
            (ours == theirs) | (ours == whole) | (theirs == whole),
            _AGREE & _VALUE.is_close(_OTHER_VALUE, rel_tol=_PASTED_ROUNDING).fill_null(True),
        )

    def twin_jobs(self) -> pl.DataFrame:
        """The jobs whose every row another job has too: `job`, and that other as `twin`."""
        others = self.pasted().filter(pl.col("job") != pl.col("job_right")).sort("rank_right")
        matched = self.rows.join(others.group_by("row").agg(twin=pl.first("job_right")), on="row", how="left")
        return matched.group_by("job").agg(pl.min("twin"), partly=pl.col("twin").has_nulls()).remove("partly")

    def merge_forms(self) -> None:
        """Where a job has a result in several forms, such as text and JSON, keeps only the best row.

        That is the one with most samples, then most digits. It takes the labels and work of the others.
        """
        rows = self.rows.with_columns(source=pl.struct("entry", "form").hash())
        rows = self._comparable(rows.filter(pl.col("source").n_unique().over("job", "model", "metric") > 1))
        labels = pl.Series([len(key.labels) for key in self.keys], dtype=pl.Int64).gather(rows["key"])
        # A result is a row with its repetitions in the same form.
        rows = rows.with_columns(result=pl.struct("job", "source", "key", "status", "work", "details").hash())
        samples = pl.col("samples").list.len().fill_null(1)
        digits = -(pl.col("resolution") / _VALUE.abs()).min().over("result").round_sig_figs(3)
        is_saved = pl.col("result_file") | pl.col("form").is_not_null()
        best_first = rows.sort("rank", "row").sort(
            samples, digits, is_saved, labels, descending=True, maintain_order=True
        )
        # A row whose value matches several benchmarks is dropped only if it has no label that they lack.
        pairs = self._with_both_keys(self._agreeing(best_first.with_row_index("order")))
        pairs = pairs.filter(pl.col("is_only") | pl.col("both").is_null())
        self.drop(pairs)

        is_in_log = pl.col("result_file_right") & ~pl.col("result_file") | (
            (pl.col("details_right").is_null() | pl.col("form").is_null())
            & (pl.col("entry") == pl.col("entry_right"))
        )
        gains = {
            "both": pl.min("both"),
            "other_work": pl.col("work").first(ignore_nulls=True),
            # What the log states of the run counts, so that the result stays with its repetitions there.
            "takes_details": is_in_log.any(),
            "other_details": pl.col("details").filter(is_in_log).first(),
        }
        # A kept row takes these from its own dropped copies. With none, it uses those of its repetitions.
        pairs = pairs.sort("order")
        own = pairs.group_by(row="row_right").agg(**gains)
        rest = rows.select("row", "result").join(own, on="row", how="anti")
        shared = rest.join(pairs.group_by(result="result_right").agg(**gains), on="result")
        gained = pl.concat([own, shared.drop("result")])
        rows = self.rows.join(gained, on="row", how="left", maintain_order="left")
        self.rows = rows.with_columns(
            key=pl.coalesce("both", "key"),
            work=pl.coalesce("work", "other_work"),
            details=pl.when("takes_details").then("other_details").otherwise("details"),
        ).select(self.rows.columns)

    def _with_both_keys(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds `both`: a key with the labels of both rows, or null if the right one has them all.

        Other jobs' rows with either key then join its series. `is_only` says that neither row is also paired
        with another benchmark.
        """
        found = []
        for copy, kept in pairs["key", "key_right"].unique().sort("key", "key_right").rows():
            labels = Labels({**self.keys[copy].labels, **self.keys[kept].labels}, keep_empty=True)
            if labels != self.keys[kept].labels:
                found.append((copy, kept, len(self.keys)))
                self.keys.append(replace(self.keys[kept], labels=labels))
        vars(self).pop("_fitting", None)
        both = pl.DataFrame(found, dict.fromkeys(["key", "key_right", "both"], pl.UInt32), orient="row")
        kept_keys = pl.n_unique("key_right").over("row", "entry_right", "form_right")
        is_only = (kept_keys == 1) & (pl.n_unique("key").over("row_right", "entry", "form") == 1)
        return pairs.join(both, on=["key", "key_right"], how="left").with_columns(is_only=is_only)

    def _agreeing(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row beside the rows of other sources that come before it in `order` and have its value."""
        # Repetitions can number thousands, so each row meets only the nearest value of each other result.
        results = rows.unique("result").select("result", "job", "source", "key", "work")
        other = self._pairs(results, results, ["job"]).filter(pl.col("source") != pl.col("source_right"))
        works = other.select("work", "work_right").drop_nulls().unique()
        differs = pl.Series([_is_other_work(*pair) for pair in works.iter_rows()], dtype=pl.Boolean)
        other = other.join(works.filter(differs), on=works.columns, how="anti")
        values = pl.concat_list("value", (pl.col("samples") * pl.col("scale")).fill_null([]))
        theirs = rows.with_columns(value=values).explode("value").rename(lambda name: f"{name}_right")
        ours = rows.join(other.select("result", "result_right"), on="result")
        pairs = (
            ours.with_columns(at=_VALUE.fill_null(0))
            .sort("at")
            .join_asof(
                theirs.with_columns(at=_OTHER_VALUE.fill_null(0)).sort(
                    "at", "order_right", descending=[False, True]
                ),
                on="at",
                by="result_right",
                strategy="nearest",
                check_sortedness=False,
            )
        )
        return pairs.filter(_AGREE, pl.col("order_right") < pl.col("order"))

    def _pairs(self, left: pl.DataFrame, right: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        """The rows that agree in these columns and whose keys fit. Those of `right` get that suffix."""
        right = right.rename({"key": "key_right"})
        return left.join(self._fitting, on="key").join(right, on=[*on, "key_right"], nulls_equal=True)

    @cached_property
    def _fitting(self) -> pl.DataFrame:
        pairs = list(fitting_pairs(self.keys))
        pairs += [*(pair[::-1] for pair in pairs), *((n, n) for n in range(len(self.keys)))]
        return pl.DataFrame(pairs, {"key": pl.UInt32, "key_right": pl.UInt32}, orient="row")

    def _comparable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with `value` and `resolution` in one unit for each dimension, and that `scale`."""
        first: dict[str | None, str | None] = {}
        units = (key.unit for key in self.keys)
        scales = [factor(unit, first.setdefault(dimension_of(unit), unit)) or 1.0 for unit in units]
        scale = pl.Series("scale", scales, pl.Float64).gather(rows["key"])
        stated = pl.coalesce("resolution", _shown_resolution())
        return rows.drop("text", "command", "labels", "may_omit").with_columns(
            scale,
            value=_VALUE * scale,
            resolution=pl.max_horizontal(stated, _VALUE.abs() * _FINEST) * scale,
        )


def _is_other_work(work: str, other: str) -> bool:
    """Whether the two differ in an amount that both state."""
    ours, theirs = json.loads(work), json.loads(other)
    return not all(
        math.isclose(ours[n], theirs[n], rel_tol=_WORK_ROUNDING) for n in ours.keys() & theirs.keys()
    )


def _shown_resolution() -> pl.Expr:
    """The size of a value's last digit."""
    size = _VALUE.abs()
    text = size.round_sig_figs(12).cast(pl.String).str.replace("e.*", "").str.replace(".", "", literal=True)
    digits = text.str.strip_chars("0").str.len_bytes()
    last_digit = 10 ** (size.log10().floor() + 1 - digits)
    return pl.when(size % 1 > 0).then(last_digit).otherwise((size * _OF_WHOLE_NUMBER).clip(upper_bound=1))
