"""Jobs, measurements and series, as types and as Polars schemas."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

import polars as pl

from .flat_keys import USUAL_LABELS, FlatKeys, flat_schema, with_labels
from .frames import Stretch
from .labels import NO_LABELS, POSITION, JsonMap, Labels
from .metrics import Direction
from .series_key import SeriesKey
from .units import factor

# The name of the context in which a tool that compares two commits marks a job as "before" or "after".
SIDE = "side"


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One CI job, as far as it is known. Times are UTC."""

    job_id: str | None = None
    service: str | None = None  # github, buildkite or gitlab
    repo: str | None = None
    test_config: str | None = None
    url: str | None = None  # a page or log that a person can open; never a signed URL
    name: str | None = None
    run_id: str | None = None
    run_time: datetime | None = None  # when its run was created, which a re-run does not change
    time: datetime | None = None  # when the job started
    commit: str | None = None
    branch: str | None = None
    conclusion: str | None = None
    runner: str | None = None  # the machine's name
    runner_type: str | None = None  # its label or instance type
    gpu: str | None = None
    driver: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()  # benchmark commands, as text; never run
    commit_time: datetime | None = None  # when its commit was made, which orders the commits
    # Whatever else it states of the machine or the build: a Docker image, a ROCm version, a CPU.
    context: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Job":
        """From a row that has the JOBS columns."""
        stated = {name: row[name] for name in JOBS}
        stated["packages"] = json.loads(row["packages"] or "{}")
        stated["commands"] = tuple(json.loads(row["commands"] or "[]"))
        stated["context"] = json.loads(row["context"] or "{}")
        return cls(**stated)

    def to_row(self) -> tuple[object, ...]:
        as_json = {
            "packages": json.dumps(dict(self.packages), sort_keys=True) if self.packages else None,
            "commands": json.dumps(self.commands) if self.commands else None,
            "context": Labels(self.context).json if self.context else None,
        }
        return tuple(map(as_json.get, _JOB_FIELDS, _job_values(self)))

    def filled_from(self, other: "Job", **first: object) -> "Job":
        """This job, with what it leaves unstated taken from `other`. Fields in `first` override both."""
        both = zip(_JOB_FIELDS, _job_values(self), _job_values(other), strict=True)
        stated = {name: ours if ours or theirs is None else theirs for name, ours, theirs in both}
        if self.context and other.context:
            stated["context"] = {**other.context, **self.context}
        stated.update((name, value) for name, value in first.items() if value)
        return Job(**stated)

    def __reduce__(self) -> tuple[Callable[..., "Job"], tuple[object, ...]]:
        # Several times faster than the default, and every job crosses between processes.
        return _job_of, _job_values(self)


# The repository that runs vLLM's benchmarks, and the one that those jobs check out and measure.
VLLM_RUNNER_REPO, VLLM_REPO = "pytorch/pytorch-integration-testing", "vllm-project/vllm"
# Context with one of these names fills the job's field of that name.
NAMED_FIELDS = ("repo", "test_config", "run_id", "runner", "runner_type", "gpu", "driver")


def with_context(job: Job, stated: Mapping[str, str]) -> Job:
    """The job, with what it leaves unstated taken from these names and values."""
    own: dict[str, Any] = {name: stated[name] for name in NAMED_FIELDS if name in stated}
    context = {name: value for name, value in stated.items() if name not in own}
    return job.filled_from(Job(**own, context=context)) if stated else job


def _job_of(*values: Any) -> Job:
    return Job(**dict(zip(_JOB_FIELDS, values, strict=True)))


_JOB_FIELDS = [f.name for f in fields(Job)]
_job_values = attrgetter(*_JOB_FIELDS)


class Work(JsonMap[float]):
    """The amounts of work that a result states: `requests`, `input_tokens`, `output_tokens`, `steps`."""

    __slots__ = ()

    def __init__(self, amounts: Mapping[str, float | None]) -> None:
        self._items = {name: float(n) for name, n in sorted(amounts.items()) if n is not None}
        self.json = json.dumps(self._items) if self._items else None


NO_WORK = Work({})


@dataclass(slots=True)
class Measurement(FlatKeys):
    """One value or status that a job printed. Exactly one of the two is set; values are finite."""

    model: str | None
    metric: str
    value: float | None = None
    status: str | None = None
    unit: str | None = None
    direction: Direction | None = None
    labels: Labels = NO_LABELS
    command: str | None = None  # the benchmark command that printed it: context, not identity
    line: int | None = None  # from 1, counting line feeds only
    time: datetime | None = None
    text: str | None = None  # the source line without its envelope
    samples: Sequence[float] | None = None  # the repetitions behind the value, in its unit
    resolution: float | None = None  # the size of the last printed digit, where the value does not show it
    work: Work = NO_WORK
    # What else the output states of the run. Results of one name whose details differ are numbered.
    details: str | None = None
    form: str | None = None  # tells apart the forms in which one file can hold a result twice, as "json"
    may_omit: str | None = None  # the labels that this output may leave unstated, between spaces

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Measurement":
        """From a row that has the MEASUREMENTS columns."""
        stated = {name: row[name] for name in MEASUREMENTS}
        stated["labels"] = Labels.from_json(row["labels"])
        stated["work"] = Work(json.loads(row["work"])) if row["work"] else NO_WORK
        return cls(**stated)

    def to_row(self) -> tuple[object, ...]:
        return _as_row(self)

    def key_in(self, job: Job) -> SeriesKey:
        source = job.service, job.repo, job.test_config
        may_omit = SeriesKey.names_in(self.may_omit)
        return SeriesKey(self.model or "", self.metric, self.unit, *source, self.labels, may_omit)


# Where a Measurement keeps each column of MEASUREMENTS.
MEASUREMENT_ATTRIBUTES = {f.name: f.name for f in fields(Measurement)} | {
    "labels": "labels.json",
    "work": "work.json",
}
_as_row = attrgetter(*MEASUREMENT_ATTRIBUTES.values())


class Measurements(Sequence[Measurement]):
    """Rows of MEASUREMENTS, which become objects only if they are read one by one."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    @cached_property
    def _objects(self) -> list[Measurement]:
        return [Measurement.from_row(row) for row in self.frame.iter_rows(named=True)]

    def __getitem__(self, index: Any) -> Any:
        return self._objects[index]

    def __len__(self) -> int:
        return self.frame.height


@dataclass(slots=True)
class JobResults:
    """A job with what it printed. One file can hold several: the two commits of a bisection, say."""

    job: Job
    measurements: Sequence[Measurement]
    part: str = ""  # tells apart the jobs of one file; "" for the file's own

    @property
    def rows(self) -> pl.DataFrame:
        """The measurements as MEASUREMENTS."""
        if isinstance(self.measurements, Measurements):
            return self.measurements.frame
        return pl.DataFrame([one.to_row() for one in self.measurements], MEASUREMENTS, orient="row")


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A change that the user has accepted, named by the first commit or job after it."""

    reason: str
    commit: str | None = None
    job: str | None = None

    def begins_at(self, job_id: str | None, commit: str | None) -> bool:
        return same_commit(self.commit, commit) if self.commit and commit else self.job == job_id


class _Points:
    """A field that is given a frame or a stretch of one, and is read as a frame."""

    def __get__(self, series: "Series | None", owner: object = None) -> pl.DataFrame:
        if series is None:
            raise AttributeError  # the field has no default
        return series.rows.frame

    def __set__(self, series: "Series", points: pl.DataFrame | Stretch) -> None:
        object.__setattr__(series, "rows", Stretch.of(points))


@dataclass(frozen=True, eq=False)
class Series:
    """Comparable measurements, one point a job, in commit order. Excluded jobs are already left out."""

    key: SeriesKey
    direction: Direction | None  # None where nobody said which way is better
    points: _Points = _Points()  # POINTS; a point has a value, a status, or both where repeats differ
    muted: str | None = None  # the user's reason
    accepted: tuple[Acceptance, ...] = ()
    rows: Stretch = field(init=False, repr=False)  # the points, for what reads many series at once

    def in_unit(self, unit: str | None) -> "Series":
        """This series in another unit, or as it is if its own does not convert to that."""
        scale = factor(self.key.unit, unit)
        if scale is None or unit == self.key.unit:
            return self
        points = self.points.with_columns(pl.col("value", "samples") * scale)
        return replace(self, key=replace(self.key, unit=unit), points=points)


TIME = pl.Datetime("us", "UTC")


def _schema(names: Iterable[str], **others: pl.DataType) -> pl.Schema:
    return pl.Schema({name: others.get(name, pl.String()) for name in names})


# What tells one job from another: ids are unique only within a repository.
JOB_KEY = ("job_id", "service", "repo")

# `packages`, `context`, `labels` and `work` are JSON objects and `commands` a JSON array, or null if empty.
JOBS = _schema((f.name for f in fields(Job)), run_time=TIME, time=TIME, commit_time=TIME)
MEASUREMENTS = _schema(
    (f.name for f in fields(Measurement)),
    value=pl.Float64(),
    line=pl.Int64(),
    time=TIME,
    samples=pl.List(pl.Float64),
    resolution=pl.Float64(),
)
# Measurements beside their jobs.
JOB_COLUMN_IN_ROWS = {name: f"job_{name}" if name in ("time", "name") else name for name in JOBS}
ROWS = pl.Schema({**MEASUREMENTS, **{JOB_COLUMN_IN_ROWS[name]: dtype for name, dtype in JOBS.items()}})
# The same as `export` writes them and tables hold them.
FLAT_ROWS = flat_schema(ROWS)
# `time` is when the point's run began. `text` and `packages` are null unless they were asked for.
POINTS = pl.Schema(
    {
        name: ROWS[name]
        for name in (
            *("job_id", "value", "status", "time", "commit", "branch", "url", "runner", "runner_type"),
            *("gpu", "driver", "command", "line", "text", "packages", "samples", "context", "commit_time"),
            *("work", "form"),
        )
    }
    | {"repetitions": pl.UInt32()}  # how many results of the job the point stands for
)

# A job with no id of its own is named by its content: "log-" for a log, "row-" for a table's row.
MADE_UP_ID = r"^(log|row)-[0-9a-f]{16}"


def has_own_id(job_id: str) -> bool:
    """Whether a CI service or the user gave this id."""
    return re.match(MADE_UP_ID, job_id) is None


def same_commit(a: str, b: str) -> bool:
    """Either hash may be the shortened one."""
    return a.lower().startswith(b.lower()) or b.lower().startswith(a.lower())


def rows_with_labels(flat: pl.DataFrame) -> pl.DataFrame:
    """FLAT_ROWS as ROWS. Drops `position` where namesakes will be numbered again, from details or work."""
    is_derived = pl.col("details").is_not_null() | pl.col("work").is_not_null()
    unnumbered = pl.col("params").str.replace(rf'"{POSITION}":"\d+"', "")
    params = pl.when(is_derived).then(unnumbered).otherwise("params")
    rows = flat.with_columns(pl.col("may_omit").fill_null(USUAL_LABELS), params=params)
    return with_labels(rows).select(ROWS.names())
