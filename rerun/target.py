"""What a re-run is about: a model and metric, and where it comes from CI, the job's point. No I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import median
from typing import Any

from ..analysis.fitting import SUSPICIOUS_DEVIATIONS
from ..analysis.flakiness import assess
from ..core.config import Config
from ..core.labels import NO_LABELS, Labels
from ..core.metrics import is_passing
from ..core.records import Job, Measurement, Series

# The metric to re-run where a job has only a failed check and no number.
STANDS_FOR = {"run_status": "speedup", "accuracy_check": "accuracy", "memory_check": "compression_ratio"}
_NEIGHBOURS = 15
_FEWEST_NEIGHBOURS = 3

Row = dict[str, Any]  # of records.POINTS


@dataclass(frozen=True, kw_only=True)
class CiPoint:
    """A job's value, and what was usual before it."""

    value: float | None
    status: str | None
    time: datetime | None
    commit: str | None
    level: float | None = None
    change_pct: float | None = None
    suspicious: bool = False
    previous_time: datetime | None = None  # of the last earlier job at the usual level
    previous_commit: str | None = None
    previous_job: str | None = None
    job: Job = field(repr=False)
    measurement: Measurement = field(repr=False)
    neighbours: Sequence[float] = field(default=(), repr=False)
    badness: float = field(default=0.0, repr=False)  # deviations in the worse direction

    def without_value(self) -> "CiPoint":
        """The same job and settings, for a metric that the job did not print."""
        return replace(self, value=None, level=None, change_pct=None, suspicious=False, neighbours=())


@dataclass(frozen=True)
class Subject:
    model: str
    metric: str | None
    point: CiPoint | None = None
    selection: Labels = NO_LABELS  # the settings and params that pick it from a command's output


def metric_to_run(model: str, metric: str, config: Config) -> str | None:
    """What to measure for a job's metric. None leaves it to a user's command."""
    own = config.definition(model)
    return None if own and own.command and metric == "run_status" else STANDS_FOR.get(metric, metric)


def locate(job: Job, result: Measurement, history: Sequence[Series]) -> CiPoint:
    """Compares a job's result with the history of its series."""
    failure = result.status and not is_passing(result.status)
    point = CiPoint(
        value=result.value,
        status=result.status,
        time=job.run_time or job.time or result.time,
        commit=job.commit,
        job=job,
        measurement=result,
    )
    fitting = [series for series in history if series.key.fits(result.key_in(job))]
    holding = [series for series in fitting if job.job_id in series.points["job_id"]] or fitting
    holding = [series for series in holding if series.key == result.key_in(job)] or holding
    series = holding[0] if len(holding) == 1 else None
    earlier, later = _around(point, series.points.to_dicts() if series else [])
    if series and point.value and point.value > 0:
        return _with_level(point, point.value, series, earlier, later)
    passing = [row for row in earlier if row["status"] is None or is_passing(row["status"])]
    # Every sweep has models that always fail, so a failure stands out only after a pass.
    broke = bool(failure and passing)
    return replace(_with_previous(point, passing), suspicious=broke, badness=math.inf if failure else 0)


def _around(point: CiPoint, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    ids = [row["job_id"] for row in rows]
    if point.job.job_id in ids:
        at = ids.index(point.job.job_id)
        return rows[:at], rows[at + 1 :]
    at = sum(not (point.time and row["time"] and row["time"] > point.time) for row in rows)
    return rows[:at], rows[at:]


def _with_level(
    point: CiPoint, value: float, series: Series, earlier: list[Row], later: list[Row]
) -> CiPoint:
    """Adds the usual level, taken from earlier jobs so that the first point after a shift stands out."""
    earlier, later = ([row for row in rows if (row["value"] or 0) > 0] for rows in (earlier, later))
    nearest = (
        earlier[-_NEIGHBOURS:] if len(earlier) >= _FEWEST_NEIGHBOURS else (earlier + later)[:_NEIGHBOURS]
    )
    found = assess(series)
    if len(nearest) < _FEWEST_NEIGHBOURS or not found.fit or found.fit.noise_pct is None:
        return _with_previous(point, earlier)
    neighbours = [row["value"] for row in nearest]
    level, noise = median(neighbours), max(found.fit.noise_pct / 100, 1e-9)
    at = found.points["job_id"].index_of(point.job.job_id)
    if at is not None and found.fit.outliers[at] and found.fit.level[at] > 0:
        level = float(found.fit.level[at])  # a spike, measured as `stats` lists it
    deviations = (value / level - 1) / noise
    usual = [row for row in earlier if abs(row["value"] / level - 1) <= SUSPICIOUS_DEVIATIONS * noise]
    return replace(
        _with_previous(point, usual),
        level=level,
        change_pct=100 * (value / level - 1),
        suspicious=abs(deviations) > SUSPICIOUS_DEVIATIONS,
        neighbours=neighbours,
        badness={"higher": -deviations, "lower": deviations, None: abs(deviations)}[series.direction],
    )


def _with_previous(point: CiPoint, usual: list[Row]) -> CiPoint:
    """Adds the last usual job before the point."""
    if not usual:
        return point
    last = usual[-1]
    return replace(
        point, previous_time=last["time"], previous_commit=last["commit"], previous_job=last["job_id"]
    )


def most_suspicious(points: Sequence[CiPoint], can_run: Callable[[Measurement], bool]) -> list[CiPoint]:
    """The most suspicious first. Then prefers a runnable model, a failed accuracy check, a low speedup."""

    def rank(point: CiPoint) -> tuple[float, ...]:
        metric = point.measurement.metric
        return (
            max(point.badness, 1e-9) if point.suspicious else 0,
            can_run(point.measurement),
            metric == "accuracy" and point.badness > 0,
            metric == "speedup",
            metric == "latency_ms",
            metric == "accuracy",
            point.badness,
            -(point.value or 0) if metric == "speedup" else 0,
        )

    return sorted(points, key=rank, reverse=True)
