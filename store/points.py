"""Turns rows into series: one point a job, in order, with the user's decisions applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from ..core.config import Config
from ..core.errors import LogscanError
from ..core.metrics import Direction
from ..core.params import Params
from ..core.records import POINTS, POSITION, Acceptance, Series, SeriesKey, config_of
from ..core.times import parse_span
from . import conditions
from .common_unit import in_common_units
from .continuation import continued, overrules_unit
from .identity import Assignment, StoredEvidence, assign_series
from .identity_messages import explain_identity
from .repetitions import as_one_point, in_printed_order, is_repeated, position, series_to_split

_OF_MEASUREMENT = ["value", "status", "time", "command", "line", "text", "samples"]
_KEY = pl.struct(SeriesKey._fields).hash().alias("key")


@dataclass(frozen=True, slots=True)
class Selection:
    """Which points to keep. What belongs to a series is decided on all of them."""

    where: conditions.Conditions = field(default_factory=dict)
    last: int | None = None
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(
        cls,
        where: conditions.Conditions | None = None,
        last: int | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> "Selection":
        """From flags as users give them."""
        conditions.check(where or {})
        if last is not None and last < 1:
            raise LogscanError(f"--last must be at least 1, not {last}.")
        # A job's whole name finds its configuration.
        where = {name: config_of(str(v)) if name == "test_config" else v for name, v in (where or {}).items()}
        return cls(where, last, *parse_span(since, until))

    def holds(self, time: pl.Expr) -> pl.Expr:
        """Whether a time lies in the range. With a range, a missing time does not."""
        return (time >= self.since if self.since else pl.lit(True)) & (
            time <= self.until if self.until else True
        )


@dataclass(frozen=True, slots=True)
class Rows:
    rows: pl.DataFrame  # measurements with their `job` and its source, free of duplicates
    jobs: pl.DataFrame  # JOBS and `stored_at`; `job` is each one's position here
    commits: pl.DataFrame  # from commit_places
    duplicates: pl.DataFrame | None = None  # the rows that were dropped as such


def series_of(
    found: Rows, config: Config, selection: Selection, like: Sequence[SeriesKey] = (), *, explain: bool = True
) -> list[Series]:
    """Series in the order of their keys. Those that `like` has too get its units and positions."""
    jobs = found.jobs.rechunk()  # gathering from chunks would copy a job's packages for each of its points
    rows = _without_excluded(found.rows, jobs, config)
    clocks = jobs.select("run_time", job_time="time")[rows["job"]]
    rows = rows.with_columns(when=pl.coalesce(clocks["run_time"], "time", clocks["job_time"]))
    rows = in_common_units(continued(rows, like, explain=explain), config, like).with_columns(_KEY)
    assigned, keys, directions, rows = _numbered(rows, found.duplicates)
    whole = len(keys)
    rows = rows.select("series", "job", "when", "is_repeat", *_OF_MEASUREMENT)
    points = _one_point_a_job(rows, keys, directions, like)
    if explain:
        explain_identity(assigned, keys[whole:])
    points = _in_commit_order(_selected(points, keys, jobs, selection), jobs, found.commits)

    series, end = [], 0
    runs = points["series"].rle().struct.unnest()
    points = points.select(POINTS.names())
    for length, n in runs.iter_rows():
        end += length
        length = min(length, selection.last or length)
        series.append(_decided(keys[n], directions[n], points.slice(end - length, length), config))
    return sorted(series, key=lambda one: one.key.order())


def _numbered(
    rows: pl.DataFrame, duplicates: pl.DataFrame | None
) -> tuple[Assignment, list[SeriesKey], list[Direction | None], pl.DataFrame]:
    """Each series' key and direction, and the rows with their number in those lists as `series`."""
    distinct = rows.unique("key", keep="first").select("key", "direction", *SeriesKey._fields).rows()
    stated = [(SeriesKey._make((*row[2:-1], Params.from_json(row[-1]))), row[0], row[1]) for row in distinct]
    hashes = {key: hashed for key, hashed, _ in stated}
    overruled = rows.clear() if duplicates is None else duplicates.with_columns(_KEY)
    assigned = assign_series(hashes, StoredEvidence(hashes, rows, overruled))
    number = {key: n for n, key in enumerate(dict.fromkeys(assigned.series.values()))}
    numbers = {hashed: number[assigned.series[key]] for key, hashed, _ in stated}
    stated.sort(key=lambda one: overrules_unit(one[0], one[2]))  # the last direction counts
    directions = {numbers[hashed]: direction for _, hashed, direction in stated if direction}
    series = pl.col("key").replace_strict(numbers, return_dtype=pl.UInt32)
    return (
        assigned,
        list(number),
        list(map(directions.get, number.values())),
        rows.with_columns(series=series),
    )


def _without_excluded(rows: pl.DataFrame, jobs: pl.DataFrame, config: Config) -> pl.DataFrame:
    for decision in config.excluded:
        theirs = pl.col("job").is_in(jobs.filter(pl.col("job_id") == decision.job)["job"].implode())
        names = rows.filter(theirs).select("model", "metric").unique().rows()
        if covered := ["\0".join(name) for name in names if decision.covers(*name)]:
            rows = rows.remove(theirs & pl.concat_str("model", "metric", separator="\0").is_in(covered))
    return rows


def _one_point_a_job(
    rows: pl.DataFrame, keys: list[SeriesKey], directions: list[Direction | None], like: Sequence[SeriesKey]
) -> pl.DataFrame:
    """Results that are no repetitions get a series for each position, which is added to the two lists."""
    repeats = is_repeated(rows)
    if not repeats.any():
        return rows
    repeated = in_printed_order(rows.filter(repeats))
    split = _as_before(series_to_split(repeated), set(repeated["series"].unique()), keys, like)
    if split:
        is_split = pl.col("series").is_in(split)
        apart = repeated.filter(is_split).with_columns(n=position())
        places = apart.select("series", "n").unique().with_row_index("new", len(keys))
        for _, series, n in places.iter_rows():
            keys.append(keys[series]._replace(params=keys[series].params | {POSITION: n}))
            directions.append(directions[series])
        apart = apart.join(places, on=["series", "n"]).with_columns(series="new").select(rows.columns)
        repeated = pl.concat([repeated.filter(~is_split), apart])
    return pl.concat([rows.filter(~repeats), as_one_point(repeated)])


def _as_before(
    split: set[int], repeated: set[int], keys: list[SeriesKey], like: Sequence[SeriesKey]
) -> set[int]:
    """A long history tells better than one new run whether results are repetitions."""
    known = {(key.model, key.metric, key.params) for key in like}
    names = {n: (keys[n].model, keys[n].metric, keys[n].params) for n in repeated}
    apart = {n for n, (*name, params) in names.items() if (*name, params | {POSITION: 1}) in known}
    return apart | {n for n in split if names[n] not in known}


def _selected(
    points: pl.DataFrame, keys: list[SeriesKey], jobs: pl.DataFrame, selection: Selection
) -> pl.DataFrame:
    if selection.since or selection.until:
        points = points.filter(selection.holds(pl.col("when")))
    for name, wanted in selection.where.items():
        stated = [conditions.stated_by(key, name) for key in keys]
        of_key = pl.Series([conditions.equal(v, wanted) if v else None for v in stated], dtype=pl.Boolean)
        of_job = conditions.rows_meet(jobs, {name: wanted})
        points = points.filter(of_key.gather(points["series"]).fill_null(of_job.gather(points["job"])))
    return points


def _in_commit_order(points: pl.DataFrame, jobs: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    # Where times tie or are missing, job ids count upward, and files were given in order.
    number = pl.col("job_id").cast(pl.UInt64, strict=False)
    clocks = jobs.select("commit", "run_time", "stored_at", number=number, job_time="time")
    clocks = clocks.join(commits, on="commit", how="left", maintain_order="left").drop("commit")
    # Sorting by one number is several times faster, and will do where each job's run has a time of its own.
    if clocks["run_time"].drop_nulls().n_unique() == clocks.height:
        turns = clocks.select(
            pl.arg_sort_by(
                pl.coalesce("place", "run_time"), "first_run", "run_time", nulls_last=True
            ).arg_sort()
        )
        order = (
            points["series"].cast(pl.UInt64) * 2**32 + turns.to_series().gather(points["job"])
        ).arg_sort()
    else:
        keys = points.select("series", "when", "time", "line", "job").hstack(clocks[points["job"]])
        times = pl.coalesce("place", "when"), "first_run", "when", pl.coalesce("time", "job_time")
        by = "series", *times, "number", "stored_at", "line", "job"
        order = keys.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
    points = points.with_columns(time="when")[order]
    return points.hstack(jobs.select(name for name in POINTS if name not in _OF_MEASUREMENT)[points["job"]])


def _decided(key: SeriesKey, direction: Direction | None, points: pl.DataFrame, config: Config) -> Series:
    if told := config.metrics.get(key.metric):
        key, direction = key._replace(unit=key.unit or told.unit), told.direction
    name = key.model, key.metric
    return Series(
        key,
        direction,
        points,
        muted=next((decision.reason for decision in config.muted if decision.covers(*name)), None),
        accepted=tuple(Acceptance(d.reason, d.commit, d.job) for d in config.accepted if d.covers(*name)),
    )
