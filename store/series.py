"""Turns rows into series: one point a job, in order, with the user's decisions applied.

The history and a new run both pass through here, together, so that they get the same names and units.
"""

import logging
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..core.config import Config
from ..core.frames import Stretch, compact, stretches
from ..core.metrics import Direction, is_passing
from ..core.records import MEASUREMENTS, POINTS, Acceptance, Series
from ..core.selection import Selection, meeting, stated_in
from ..core.series_key import SOURCE_FIELDS, SeriesKey
from ..core.units import dimension_of, direction_of, factor
from .duplicates import may_have_duplicates, without_duplicates
from .identity import Keyed, linked, some_of
from .main_branch import MainBranches
from .namesakes import may_have_namesakes, numbered, with_lengths

log = logging.getLogger(__name__)

STORED = 0  # the side of stored jobs
_OF_MEASUREMENT = [name for name in POINTS if name in MEASUREMENTS or name == "repetitions"]
# Repetitions that lie this many times apart get a warning, since they may be different benchmarks.
_SUSPICIOUS_RATIO = 3


@dataclass(frozen=True, slots=True)
class Rows:
    found: Keyed  # measurements with their `job` and its source, free of duplicates
    # JOBS, with `job` as each one's position here, and `side`: STORED, or a group of named runs.
    jobs: pl.DataFrame
    commits: pl.DataFrame  # from commit_places
    branches: MainBranches


def series_of(given: Rows, config: Config, selection: Selection) -> dict[int, list[Series]]:
    """Each side's series, in the order of their keys."""
    jobs = compact(given.jobs)  # gathering from chunks would copy a job's packages for each of its points
    rows = _with_times(_without_excluded(given.found.rows, jobs, config), jobs)
    named = numbered(linked(with_lengths(Keyed(rows, given.found.keys))))
    rows, keys, directions = _in_common_units(named, config)
    rows = rows.with_columns(repetitions=pl.lit(1, pl.UInt32))
    points = _one_point_a_job(rows.select("series", "job", "when", *_OF_MEASUREMENT), keys)
    points = _in_commit_order(_selected(points, keys, jobs, selection, given.branches), jobs, given.commits)
    sides: defaultdict[int, list[Series]] = defaultdict(list)
    for (n, side), own in stretches(points.select("job", *POINTS), points["series", "side"]):
        newest = own[-selection.last :] if selection.last and side == STORED else own
        sides[side].append(with_decisions(keys[n], directions[n], newest, config))
    for found in sides.values():
        found.sort(key=lambda one: one.key.order())
    return sides


def identified(rows: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    """The rows that `export` and `show` give: each result once, with namesakes numbered."""
    if not (may_have_duplicates(rows) or may_have_namesakes(rows)):
        return rows
    rows, keys = without_duplicates(rows)
    return numbered(Keyed(_with_times(rows, jobs), keys)).relabelled()


def _with_times(rows: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    """Adds `when` each row's run began."""
    clocks = jobs.select("run_time", job_time="time")[rows["job"]]
    return rows.with_columns(when=pl.coalesce(clocks["run_time"], "time", clocks["job_time"]))


def _without_excluded(rows: pl.DataFrame, jobs: pl.DataFrame, config: Config) -> pl.DataFrame:
    for decision in config.excluded:
        excluded = jobs.filter(job_id=decision.job, side=STORED)
        theirs = pl.col("job").is_in(excluded["job"].implode())
        names = rows.filter(theirs).select("model", "metric").unique().rows()
        if covered := ["\0".join(name) for name in names if decision.covers(*name)]:
            rows = rows.remove(theirs & pl.concat_str("model", "metric", separator="\0").is_in(covered))
    return rows


def _in_common_units(
    found: Keyed, config: Config
) -> tuple[pl.DataFrame, list[SeriesKey], list[Direction | None]]:
    """The rows with their `series`, which is a position in the lists of keys and directions.

    A series has the unit that logscan.toml gives, else that of its oldest row. So the unit stays as runs are
    added, and thresholds keep their meaning.
    """
    rows, stated = found
    oldest = rows.group_by("key", "direction").agg(pl.min("when", "job"))
    numbers: dict[Hashable, int] = {}
    keys: list[SeriesKey] = []
    directions: list[Direction | None] = []
    series_of_key, scales = [0] * len(stated), [1.0] * len(stated)
    for n, direction in oldest.sort("when", "job", "key", nulls_last=True)["key", "direction"].rows():
        key = stated[n]
        at = series_of_key[n] = numbers.setdefault(
            (key.name, key.source, key.labels, dimension_of(key.unit)), len(keys)
        )
        if at == len(keys):
            told = config.metrics[key.metric].unit if key.metric in config.metrics else None
            keys.append(replace(key, unit=told) if told and (not key.unit or factor(key.unit, told)) else key)
            directions.append(direction)
        elif direction and (directions[at] is None or _was_stated(direction, key)):
            directions[at] = direction
        if keys[at].may_omit - key.may_omit:
            keys[at] = replace(keys[at], may_omit=keys[at].may_omit & key.may_omit)
        scales[n] = factor(key.unit, keys[at].unit) or 1.0
    rows = rows.with_columns(series=pl.Series(series_of_key, dtype=pl.UInt32).gather(rows["key"]))
    if any(scale != 1 for scale in scales):
        scale = pl.lit(pl.Series(scales).gather(rows["key"]))
        # Rounding undoes the error of the multiplication: 1.35 ms is 1350 us exactly.
        converted = pl.when(scale != 1).then((pl.col("value") * scale).round_sig_figs(14)).otherwise("value")
        rows = rows.with_columns(value=converted, samples=pl.col("samples") * scale)
    return rows, keys, directions


def _was_stated(direction: Direction, key: SeriesKey) -> bool:
    """Whether the input stated this direction, as shown by its differing from what unit and name imply."""
    return direction != (direction_of(key.metric, key.unit) or direction_of(key.model))


def _one_point_a_job(rows: pl.DataFrame, keys: list[SeriesKey]) -> pl.DataFrame:
    """Repetitions become their median and are kept as samples. If one of them failed, the point fails."""
    places = rows["series"].cast(pl.UInt64) * 2**32 + rows["job"]
    if np.diff(np.sort(places.to_numpy())).all():
        return rows
    is_repeated = places.is_duplicated()
    repeated, value, status = rows.filter(is_repeated), pl.col("value"), pl.col("status")
    failures = [word for word in repeated["status"].drop_nulls().unique() if not is_passing(word)]
    merged = {
        "value": value.median(),
        "status": pl.coalesce(status.filter(status.is_in(failures)).first(), status.first(ignore_nulls=True)),
        "samples": pl.col("samples").explode().drop_nulls(),
        "repetitions": pl.len(),
        "spread": pl.when(value.min() > 0).then(value.max() / value.min()),
    }
    firsts = (name for name in rows.columns if name not in ("series", "job", *merged))
    points = (
        repeated.sort("line", maintain_order=True)
        .with_columns(pl.coalesce("samples", pl.concat_list("value")))
        .group_by("series", "job")
        .agg(pl.col(firsts).first(), **merged)
        .with_columns(pl.when(pl.col("samples").list.len() > 1).then("samples"))
    )
    usual = points.group_by("series").agg(pl.median("spread"))
    if far := [keys[n] for n in usual.filter(pl.col("spread") > _SUSPICIOUS_RATIO)["series"]]:
        log.warning(
            "%s: a job repeats this result with values that lie over %d times apart, and their median is its "
            "point. If they are different benchmarks, put what differs in the name or in a pattern's group.",
            *(some_of(far), _SUSPICIOUS_RATIO),
        )
    return pl.concat([rows.filter(~is_repeated), points.select(rows.columns)])


def _selected(
    points: pl.DataFrame,
    keys: list[SeriesKey],
    jobs: pl.DataFrame,
    selection: Selection,
    branches: MainBranches,
) -> pl.DataFrame:
    """The selected points. A run that the user named stays, unless its metric or labels do not match."""
    is_named = (jobs["side"] != STORED).gather(points["job"])
    kept = branches.of_points(points, keys, jobs, selection.branch)
    kept = points.select(selection.holds(pl.col("when")).fill_null(False) & kept | is_named).to_series()
    if selection.metric:
        kept &= pl.Series([key.metric == selection.metric for key in keys], dtype=pl.Boolean).gather(
            points["series"]
        )
    if selection.where:
        schema = dict.fromkeys(["unit", *SOURCE_FIELDS, "labels"], pl.String)
        of_keys = pl.DataFrame(
            [(key.unit, *key.source, key.labels.json) for key in keys], schema, orient="row"
        )
    for name, wanted in selection.where.items():
        stated = stated_in(of_keys, name)
        of_key = pl.select(pl.when(stated != "").then(meeting(name, stated, wanted))).to_series()
        of_job = meeting(name, stated_in(jobs.drop(SOURCE_FIELDS), name), wanted).gather(points["job"])
        kept &= of_key.gather(points["series"]).fill_null(of_job | is_named)
    return points if kept.all() else points.filter(kept)


def _in_commit_order(points: pl.DataFrame, jobs: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    # Where times tie or are missing, job ids count upward, and files were given in order.
    number = pl.col("job_id").cast(pl.UInt64, strict=False)
    clocks = jobs.select("side", "commit", "run_time", "stored_at", number=number, job_time="time")
    clocks = clocks.join(commits, on="commit", how="left", maintain_order="left").drop("commit")
    # Sorting by one number is several times faster, and will do where each job's run has a time of its own.
    if clocks["run_time"].drop_nulls().n_unique() == clocks.height:
        by_place = pl.arg_sort_by(
            "side", pl.coalesce("place", "run_time"), "first_run", "run_time", nulls_last=True
        )
        turns = clocks.select(by_place.arg_sort()).to_series()
        places = points["series"].cast(pl.UInt64) * 2**32 + turns.gather(points["job"])
        order = pl.Series(places.to_numpy().argsort(kind="stable"))
    else:
        keys = points.select("series", "when", "time", "line", "job").hstack(clocks[points["job"]])
        times = pl.coalesce("place", "when"), "first_run", "when", pl.coalesce("time", "job_time")
        by = "series", "side", *times, "number", "stored_at", "line", "job"
        order = keys.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
    points = compact(points.with_columns(time="when").drop("when"))[order]
    of_job = [name for name in POINTS if name not in _OF_MEASUREMENT]
    return points.hstack(jobs.select(*of_job, "side")[points["job"]])


def with_decisions(
    key: SeriesKey, direction: Direction | None, points: pl.DataFrame | Stretch, config: Config
) -> Series:
    told = config.metrics.get(key.metric)
    return Series(
        key,
        told.direction if told else direction,
        points,
        muted=next((decision.reason for decision in config.muted if decision.covers(*key.name)), None),
        accepted=tuple(Acceptance(d.reason, d.commit, d.job) for d in config.accepted if d.covers(*key.name)),
    )
