"""Summaries: series computed from a job's other series, such as a suite's geometric mean."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np
import polars as pl

from .config import Summary, matches
from .frames import compact, first_rows, positions_in, stacked, stretches
from .labels import Labels
from .metrics import Direction, is_explanatory, is_passing
from .records import POINTS, TIME, Series
from .series_key import SeriesKey
from .units import dimension_of, factor

SUITE_MODELS = 5
GEOMEAN = Summary(name="suite-geomean", kind="geomean", fewest=SUITE_MODELS)
PASS_RATE = Summary(name="suite-pass-rate", kind="pass_rate", fewest=SUITE_MODELS)
UNASKED = (GEOMEAN, PASS_RATE)  # every suite gets these, with no entry in logscan.toml
OVER_LIMIT = "over_limit"  # the status of a job in which no setting kept within the limits

Sides = Mapping[int, Sequence[Series]]
_Members = list[tuple[int, int, Series]]  # each with the number of its group, and its side
_SIZE = re.compile(r"[\d.,x/ -]+")
_OF_RESULT = ("value", "status", "line", "text", "samples", "work", "form", "command")
_OF_JOB = [name for name in POINTS if name not in (*_OF_RESULT, "time")]
_VALUE = pl.col("value")
# A job's id is unique only within its source and side. A cell is one job of one summary.
_JOB = (pl.col("run") ^ pl.col("source").hash()).alias("job")
_CELL = pl.col("run") ^ (pl.col("group").cast(pl.Int64) * 2**32 + pl.col("side")).hash()
_NEW_MODEL = (pl.col("cell") + pl.col("model")).is_first_distinct()
# A link joins a cell to the `earlier` one in which some of its members last ran.
_LINK = pl.col("cell") ^ pl.col("earlier").hash()


def key_of(summary: Summary, member: SeriesKey) -> SeriesKey | None:
    """The key of the summary that this series counts toward, if it does."""
    if not matches(member.model, summary.model) or is_explanatory(member.metric) or member.summary:
        return None
    if summary.kind == "pass_rate":
        # A checker's status says only whether a result was the expected one.
        counts = member.metric == summary.metric if summary.metric else not member.metric.endswith("_check")
        name, labels = (summary.name, "pass_rate", "%"), _of_suite(member.labels)
    elif summary.kind == "best":
        counts = member.metric == summary.metric and summary.over in member.labels
        name, labels = (member.model, summary.name, member.unit or ""), member.labels.without([summary.over])
    else:
        # Counts are often zero, and have no geometric mean then.
        counts = member.metric == summary.metric if summary.metric else member.unit not in ("status", "count")
        name, labels = (summary.name, member.metric, member.unit or ""), _of_suite(member.labels)
    if not counts:
        return None
    return SeriesKey(*name[:2], name[2] or None, *member.source, labels, member.may_omit, summary)


@lru_cache(maxsize=4096)
def _of_suite(labels: Labels) -> Labels:
    """The labels that name a suite, such as mode and backend. Sizes go, since each model has its own."""
    sizes = (name for name, value in labels.items() if _SIZE.fullmatch(value))
    return labels.without({"batch_size", "input_shape", *sizes})


def is_member(summary: SeriesKey, key: SeriesKey) -> bool:
    """Whether a series counts toward a summary, or is one of its limits."""
    how = summary.summary
    assert how
    if key.metric in how.at_most or key.metric in how.at_least:
        key = replace(key, metric=how.metric or "")
    if how.kind in ("geomean", "mean") and key.metric != summary.metric:
        return False
    own = key_of(how, key)
    if own and how.kind == "pass_rate" and not own.labels:  # it counts in a suite that it fits
        return summary.fits(own)
    return own is not None and replace(own, unit=summary.unit) == summary


def without_inaccurate(series: Sequence[Series], beside: Sequence[Series]) -> Iterator[Series]:
    """Each series without the jobs in which its model failed an accuracy test that is among `beside`."""

    def setting(key: SeriesKey) -> SeriesKey:
        return replace(key, metric="", unit=None, labels=_of_suite(key.labels).without(["extra_args"]))

    failures = defaultdict(list)
    for one in (one for one in beside if one.key.metric == "accuracy"):
        runs = zip(one.rows.values("job_id"), one.rows.values("status"), strict=True)
        if failed := [job for job, status in runs if status is not None and not is_passing(status)]:
            failures[one.key.model].append((setting(one.key), failed))
    for one in series:
        tests = failures.get(one.key.model, ())
        jobs = [job for key, failed in tests if key.fits(setting(one.key)) for job in failed]
        yield replace(one, points=one.points.remove(pl.col("job_id").is_in(jobs))) if jobs else one


def from_its_start(series: Series) -> Series:
    """A mean scaled to its oldest job's members, so that new jobs change none of its old values."""
    if "plain_mean" not in series.points.columns:
        return series
    first, plain = _VALUE.first(), pl.first("plain_mean")
    value = _VALUE * plain / first if series.key.summary_kind == "geomean" else _VALUE + plain - first
    return replace(series, points=series.points.with_columns(value=value))


def _summed(rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    """One row for each key, with its sums and with what the first of its rows says."""
    firsts = pl.col("^(cell|earlier|group|side|run|source|time|best|text)$").first()
    sums = pl.col("^(models|members|total|stated|step)$").sum()
    return rows.group_by(key=key, maintain_order=True).agg(firsts, sums, pl.max("at")).drop("key")


class Summariser:
    """Takes series a few whole models at a time, and keeps only sums for each job."""

    def __init__(self, summary: Summary, commits: pl.DataFrame | None = None, *, fewest: int = 0) -> None:
        """`commits` gives each commit's `place` and `first_run`. Without it, jobs are in order of time.

        `fewest` replaces the summary's own least number of models.
        """
        self.summary, self._fewest = summary, fewest or summary.fewest
        unordered = pl.DataFrame(schema={"commit": pl.String, "place": TIME, "first_run": TIME})
        self._commits = unordered if commits is None else commits
        self._numbers: dict[object, int] = {}
        self._groups: list[tuple[SeriesKey, Direction | None]] = []
        self._jobs: list[pl.DataFrame] = []
        self._sums: list[pl.DataFrame] = []

    def add(self, sides: Sides) -> None:
        members: _Members = []
        for side, series in sorted(sides.items()):
            kept = series if self.summary.kind == "pass_rate" else without_inaccurate(series, series)
            for one in kept:
                if not one.muted and one.rows.height and (key := key_of(self.summary, one.key)):
                    members.append((self._group(key, one.direction), side, one))
        if not members:
            return
        if self.summary.kind == "pass_rate":
            self._add_passes(members)
        elif self.summary.kind == "best":
            self._add_best(members, sides)
        else:
            self._add_values(members)

    def _group(self, key: SeriesKey, direction: Direction | None) -> int:
        identity = key.name, key.source, key.labels, dimension_of(key.unit)
        if identity not in self._numbers:
            self._numbers[identity] = len(self._groups)
            self._groups.append((key, "higher" if self.summary.kind == "pass_rate" else direction))
        return self._numbers[identity]

    def _rows(self, members: _Members, column: str) -> pl.DataFrame:
        """One column of all their points. Values are in the units of their groups."""
        parts, models = [one.rows for *_, one in members], dict[str, int]()
        facts = pl.DataFrame(
            [
                (group, side, models.setdefault(one.key.model, n), hash((side, *one.key.source)))
                for n, (group, side, one) in enumerate(members)
            ],
            {"group": pl.UInt32, "side": pl.Int32, "model": pl.UInt32, "source": pl.Int64},
            orient="row",
        )
        rows = stacked(parts, "job_id", "time", column)
        rows = rows.hstack(facts[rows["series"]]).with_columns(run=pl.col("job_id").hash())
        self._jobs.append(first_rows(parts, rows, _JOB, _OF_JOB))
        if column == "value":
            scales = [
                float(factor(one.key.unit, self._groups[group][0].unit) or 1) for group, _, one in members
            ]
            rows = rows.with_columns(_VALUE * pl.Series(scales).gather(rows["series"]))
        return rows.with_columns(cell=_CELL, members=pl.lit(1, pl.UInt32))

    def _add_passes(self, members: _Members) -> None:
        rows = self._rows(members, "status")
        failures = [word for word in rows["status"].drop_nulls().unique() if not is_passing(word)]
        failure = pl.when(pl.col("status").is_in(failures)).then(pl.col("cell") + pl.col("model"))
        failed, stated = failure.is_first_distinct() & failure.is_not_null(), pl.col("status").is_not_null()
        rows = rows.with_columns(models=_NEW_MODEL, members=_NEW_MODEL, total=failed, stated=stated)
        self._sums.append(_summed(rows, _CELL))

    def _add_values(self, members: _Members) -> None:
        value = pl.when(_VALUE > 0).then(_VALUE.log()) if self.summary.kind == "geomean" else _VALUE
        rows = self._rows(members, "value").drop("job_id").with_columns(total=value).drop_nulls("total")
        # Each value is set against the same member's last, so that only members that stay move the mean.
        numbers: dict[SeriesKey, int] = {}
        of_series = [numbers.setdefault(one.key, n) for n, (*_, one) in enumerate(members)]
        member = np.take(of_series, rows["series"])
        order, last = member.argsort(kind="stable"), np.arange(rows.height)
        last[order[1:]] = np.where(np.diff(member[order]), order[1:], order[:-1])
        earlier = rows["cell", "total"][last]
        is_one_each = len({(group, side, one.key.model) for group, side, one in members}) == len(members)
        rows = rows.with_columns(earlier=earlier["cell"], step=rows["total"] - earlier["total"])
        rows = rows.with_columns(models="members" if is_one_each else _NEW_MODEL)
        self._sums.append(_summed(rows, _LINK))

    def _add_best(self, members: _Members, sides: Sides) -> None:
        how, rows = self.summary, self._rows(members, "value").with_columns(within=_VALUE.is_not_null())
        cases = {(side, o.key.model, o.key.source, o.key.labels): n for n, (_, side, o) in enumerate(members)}
        for metric in {*how.at_most, *how.at_least}:
            limits = [
                one.points.select("job_id", series=pl.lit(cases[case], pl.UInt32), limit="value")
                for side, series in sides.items()
                for one in series
                if one.key.metric == metric
                and (case := (side, one.key.model, one.key.source, one.key.labels)) in cases
            ]
            if not limits:
                return
            within = pl.col("limit").is_between(
                how.at_least.get(metric, -np.inf), how.at_most.get(metric, np.inf)
            )
            rows = rows.join(pl.concat(limits), on=["series", "job_id"], maintain_order="left")
            rows = rows.with_columns(pl.col("within") & within).drop("limit")
        settings = pl.Series([f"{how.over}={one.key.labels[how.over]}" for *_, one in members])
        signs = pl.Series([1 if one.direction == "lower" else -1 for *_, one in members])
        rows = rows.with_columns(
            best=pl.when("within").then(_VALUE), text=pl.when("within").then(settings.gather(rows["series"]))
        ).sort(pl.col("best") * signs.gather(rows["series"]), nulls_last=True, maintain_order=True)
        self._sums.append(_summed(rows, _CELL))

    def series(self) -> dict[int, list[Series]]:
        """Each side's summaries of what was added. Their points also count their `members`."""
        found: defaultdict[int, list[Series]] = defaultdict(list)
        if not self._sums:
            return found
        sums = pl.concat(self._sums)
        if self.summary.kind == "pass_rate":
            sums = self._in_suites(sums)
        elif self.summary.kind != "best":
            sums = _summed(sums, _LINK)
        jobs = _summed(sums, _CELL)
        runs = pl.concat(self._jobs).unique("job", keep="first").join(self._commits, on="commit", how="left")
        runs = compact(runs.with_columns(number=pl.col("job_id").cast(pl.UInt64, strict=False)))
        jobs = jobs.hstack(
            runs.drop("job").with_row_index("job")[positions_in(runs["job"], jobs.select(_JOB).to_series())]
        )
        order = "group", "side", pl.coalesce("place", "time"), "first_run", "time", "number", "at", "job_id"
        jobs = self._with_values(jobs.sort(order, nulls_last=True), sums)
        jobs = jobs.with_columns(
            pl.lit(None, POINTS[name]).alias(name) for name in _OF_RESULT if name not in jobs
        )
        for (group, side), points in stretches(
            jobs.select("job", *POINTS, "members", "^plain_mean$"), jobs["group", "side"]
        ):
            found[side].append(Series(*self._groups[group], points))
        return {side: sorted(own, key=lambda one: one.key.order()) for side, own in found.items()}

    def _in_suites(self, jobs: pl.DataFrame) -> pl.DataFrame:
        """Models that fail to load state no settings. They count in the one suite that they fit.

        The suites of their own job come first. If it has none, all do.
        """
        keys = list(enumerate(key for key, _ in self._groups))
        pairs = [(n, m) for n, key in keys if not key.labels for m, to in keys if to.labels and to.fits(key)]
        fitting = pl.DataFrame(pairs, {"group": pl.UInt32, "suite": pl.UInt32}, orient="row")
        beside = fitting.join(jobs.select("side", "run", suite="group").unique(), on="suite")
        only = pl.when(pl.len() == 1).then(pl.first("suite"))
        cell = "group", "side", "run"
        jobs = jobs.join(beside.group_by(cell).agg(of_job=only), on=cell, how="left", maintain_order="left")
        jobs = jobs.join(
            fitting.group_by("group").agg(of_all=only), on="group", how="left", maintain_order="left"
        )
        own = pl.when(~pl.col("group").is_in(fitting["group"].implode())).then("group")
        return jobs.with_columns(group=pl.coalesce(own, "of_job", "of_all")).drop_nulls("group")

    def _with_values(self, jobs: pl.DataFrame, sums: pl.DataFrame) -> pl.DataFrame:
        members, total = pl.col("members"), pl.col("total")
        is_suite = pl.col("models") >= self._fewest
        if self.summary.kind == "best":
            return jobs.with_columns(
                value="best", status=pl.when(pl.col("best").is_null()).then(pl.lit(OVER_LIMIT))
            )
        if self.summary.kind == "pass_rate":
            return jobs.filter(is_suite, pl.sum("stated").over("group") > 0).with_columns(
                value=100 * (members - total) / members, text=pl.format("{} of {}", members - total, members)
            )
        jobs = jobs.with_columns(level=_levels(jobs["cell"], sums)).filter(is_suite)
        # The newest value is the plain mean of the newest commit's jobs, and the others follow from it.
        is_newest = (pl.col("commit") == pl.last("commit")).fill_null(pl.col("run") == pl.last("run"))
        is_newest &= pl.col("side") == pl.last("side")
        offset = ((total - members * pl.col("level")) * is_newest).sum() / (members * is_newest).sum()
        mean = pl.col("level") + offset.over("group")
        value, plain = (x.exp() if self.summary.kind == "geomean" else x for x in (mean, total / members))
        return jobs.with_columns(
            value=value.round_sig_figs(12), plain_mean=plain, text=pl.format("{} models", "models")
        )


def _levels(cells: pl.Series, links: pl.DataFrame) -> pl.Series:
    """A chained index: the mean over a job's members of their step, plus the level they came from."""
    place, start = (positions_in(cells, links[name]) for name in ("cell", "earlier"))
    links = links.select("step", "members", place=place, start=start)
    links = links.filter(start < place).sort("place", "start")
    members = np.bincount(links["place"], links["members"], len(cells)).tolist()
    rows = zip(*(links[name].to_list() for name in ("start", "step", "members")), strict=True)
    levels: list[float] = []
    level = 0.0  # a job of new members alone keeps the last one
    for count, total in zip(np.bincount(links["place"], minlength=len(cells)).tolist(), members, strict=True):
        if count:
            level = sum([step + n * levels[at] for at, step, n in islice(rows, count)]) / total
        levels.append(level)
    return pl.Series(levels, dtype=pl.Float64)
