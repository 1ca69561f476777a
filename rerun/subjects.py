"""What a re-run is about: a model and metric, and where it comes from CI, the job's point. No I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from statistics import fmean, median
from typing import Any

from ..analysis.distributions import normal_isf
from ..metrics import is_passing
from ..records import Job, Measurement, Series, SeriesKey

# As in `stats`: a point this many robust deviations from its level is suspicious.
SUSPICIOUS_DEVIATIONS = 3.5
_NEIGHBOURS = 15
_FEWEST_NEIGHBOURS = 3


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


def locate(job: Job, repeats: Sequence[Measurement], history: Sequence[Series]) -> CiPoint:
    """Sets a job's repeats of one measurement beside the series that they belong to."""
    first = repeats[0]
    values = [m.value for m in repeats if m.value is not None]
    failure = next((m.status for m in repeats if m.status and not is_passing(m.status)), None)
    value = median(values) if values else None
    time = job.run_time or job.time or first.time
    key = SeriesKey.of(job, first)
    fitting = [series.points for series in history if series.key.fits(key)]
    holding = [points for points in fitting if job.job_id in points["job_id"]] or fitting
    rows = holding[0].to_dicts() if len(holding) == 1 else []
    ids = [row["job_id"] for row in rows]
    if job.job_id in ids:
        earlier = rows[: ids.index(job.job_id)]
    else:
        earlier = [row for row in rows if not (time and row["time"] and row["time"] > time)]

    def numbers(some: list[dict[str, Any]]) -> list[float]:
        return [row["value"] for row in some if (row["value"] or 0) > 0 and row["job_id"] != job.job_id]

    neighbours = numbers(earlier)[-_NEIGHBOURS:]
    if len(neighbours) < _FEWEST_NEIGHBOURS:
        neighbours = numbers(rows)[:_NEIGHBOURS]
    point = CiPoint(
        value=value, status=failure or first.status, time=time, commit=job.commit, job=job, measurement=first
    )
    if value is None or value <= 0 or len(neighbours) < _FEWEST_NEIGHBOURS:
        passing = [row for row in earlier if row["status"] and is_passing(row["status"])]
        return replace(_after(point, passing), suspicious=bool(failure), badness=math.inf if failure else 0)
    level, noise = median(neighbours), _noise(numbers(rows))
    deviations = math.log(value / level) / noise
    usual = [row for row in earlier if (row["value"] or 0) > 0]
    usual = [row for row in usual if abs(math.log(row["value"] / level)) <= SUSPICIOUS_DEVIATIONS * noise]
    return replace(
        _after(point, usual),
        level=level,
        change_pct=100 * (value / level - 1),
        suspicious=abs(deviations) > SUSPICIOUS_DEVIATIONS,
        neighbours=neighbours,
        badness={"higher": -deviations, "lower": deviations, None: abs(deviations)}[first.direction],
    )


def _after(point: CiPoint, usual: list[dict[str, Any]]) -> CiPoint:
    if not usual:
        return point
    return replace(point, previous_time=usual[-1]["time"], previous_commit=usual[-1]["commit"])


def _noise(values: Sequence[float]) -> float:
    """The relative deviation, from successive differences so that steps do not count."""
    steps = [abs(math.log(b / a)) for a, b in pairwise(values)]
    return (median(steps) or fmean(steps) or 1e-9) / (math.sqrt(2) * normal_isf(0.25))


def most_suspicious(points: Sequence[CiPoint], can_run: Callable[[Measurement], bool]) -> CiPoint:
    """Where none stands out: one that can run here, a speedup before other metrics, the lowest first."""

    def rank(point: CiPoint) -> tuple[float, ...]:
        metric = point.measurement.metric
        return (
            max(point.badness, 1e-9) if point.suspicious else 0,
            can_run(point.measurement),
            metric == "speedup",
            metric == "latency_ms",
            metric == "accuracy",
            point.badness,
            -(point.value or 0) if metric == "speedup" else 0,
        )

    return max(points, key=rank)
