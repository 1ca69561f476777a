"""The nouns: jobs, measurements and series, as types and as Polars schemas.

In every identity field, None means "not stated" and "" means "known to be absent". A row that
leaves a field unstated can join a series that states it; a row with tag "" never joins tag "int8".
Params are no such field: they always match exactly.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from .metrics import Direction
from .params import NO_PARAMS, Params
from .units import factor

# Called with what is being done, how many are done, and the total where it is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(what: str, done: int, total: int | None) -> None:
    """The Progress of callers that show none."""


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
            "context": Params(self.context).json if self.context else None,
        }
        return tuple(map(as_json.get, _JOB_FIELDS, _job_values(self)))

    def filled_from(self, other: "Job", **first: object) -> "Job":
        """This job, with what it leaves unstated taken from `other`. `first` comes before both."""
        both = zip(_JOB_FIELDS, _job_values(self), _job_values(other), strict=True)
        stated = {name: ours if ours or theirs is None else theirs for name, ours, theirs in both}
        if self.context and other.context:
            stated["context"] = {**other.context, **self.context}
        stated.update((name, value) for name, value in first.items() if value)
        return Job(**stated)

    def __reduce__(self) -> tuple[Callable[..., "Job"], tuple[object, ...]]:
        # Several times faster than the default, and every job crosses between processes.
        return _job_of, _job_values(self)


def _job_of(*values: Any) -> Job:
    return Job(**dict(zip(_JOB_FIELDS, values, strict=True)))


_JOB_FIELDS = [f.name for f in fields(Job)]
_job_values = attrgetter(*_JOB_FIELDS)


@dataclass(slots=True)
class Measurement:
    """One value or status that a job printed. Exactly one of the two is set; values are finite."""

    model: str | None
    metric: str
    value: float | None = None
    status: str | None = None
    unit: str | None = None
    direction: Direction | None = None
    device: str | None = None
    mode: str | None = None  # train or eval
    suite: str | None = None
    backend: str | None = None
    dtype: str | None = None  # float32, float16, bfloat16 or amp
    batch_size: int | None = None
    input_shape: str | None = None
    cudagraphs: bool | None = None
    dynamic: str | None = None  # none, batch or all
    tag: str | None = None
    extra_args: str | None = None
    command: str | None = None  # the benchmark command that printed it: context, not identity
    line: int | None = None  # from 1, counting line feeds only
    time: datetime | None = None
    text: str | None = None  # the source line without its envelope
    params: Params = NO_PARAMS
    samples: Sequence[float] | None = None  # the repetitions behind the value, in its unit
    is_repeat: bool | None = None  # true if its tool ran it as one more repetition of the result before

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Measurement":
        """From a row that has the MEASUREMENTS columns."""
        stated = {name: row[name] for name in MEASUREMENTS}
        stated["params"] = Params.from_json(row["params"])
        return cls(**stated)

    def to_row(self) -> tuple[object, ...]:
        return _as_row(self)


# Where a Measurement keeps each column of MEASUREMENTS.
MEASUREMENT_ATTRIBUTES = {f.name: f.name for f in fields(Measurement)} | {"params": "params.json"}
_as_row = attrgetter(*MEASUREMENT_ATTRIBUTES.values())


@dataclass(slots=True)
class JobResults:
    """A job with what it printed. One file can hold several: the two commits of a bisection, say."""

    job: Job
    measurements: list[Measurement]
    part: str = ""  # tells apart the jobs of one file; "" for the file's own


class SeriesKey(NamedTuple):
    """What measurements must share to be comparable."""

    model: str
    metric: str
    unit: str | None = None
    service: str | None = None
    repo: str | None = None
    test_config: str | None = None
    device: str | None = None
    mode: str | None = None
    suite: str | None = None
    backend: str | None = None
    dtype: str | None = None
    batch_size: int | None = None
    input_shape: str | None = None
    cudagraphs: bool | None = None
    dynamic: str | None = None
    tag: str | None = None
    extra_args: str | None = None
    params: Params = NO_PARAMS

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "SeriesKey":
        """From a row of a frame. A column that it lacks is not stated."""
        params = row.get("params")
        named = {name: row.get(name) for name in cls._fields[:-1]}
        return cls(**named, params=Params(params) if isinstance(params, dict) else Params.from_json(params))  # type: ignore[arg-type]

    def to_row(self) -> tuple[object, ...]:
        return *self[:-1], self.params.json

    @classmethod
    def of(cls, job: Job, measurement: Measurement) -> "SeriesKey":
        return cls(*(getattr(job if name in SOURCE_FIELDS else measurement, name) for name in cls._fields))

    def order(self) -> tuple[str, str, list[str]]:
        """A sort key, in which numbers count upward."""
        return self.model, self.metric, _settings_order(self[2:-1], self.params)

    def fits(self, other: "SeriesKey") -> bool:
        """Whether the two agree in every field that both state."""
        return all(a is None or b is None or a == b for a, b in zip(self, other, strict=True))

    def describe(self, only: Iterable[str] | None = None) -> str:
        """The stated fields beyond model and metric, in words: "cuda train batch 16 size=64"."""
        names = self._fields[3:] if only is None else only
        words = [_in_words(name, value) for name in names if (value := getattr(self, name)) is not None]
        return " ".join(filter(None, words))


# The param that tells apart results of one name by their order in a job, from 1.
POSITION = "position"
SOURCE_FIELDS = SeriesKey._fields[3:6]
VARIANT_FIELDS = SeriesKey._fields[8:-1]


@lru_cache(maxsize=4096)
def _settings_order(settings: tuple[object, ...], params: Params) -> list[str]:
    stated = ("" if v is None else f"{v:020}" if isinstance(v, int) else f" {v}" for v in settings)
    return [*stated, params.order()]


def _in_words(name: str, value: object) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, Params):
        return value.describe()
    if name == "cudagraphs":
        return "cudagraphs" if value else "no-cudagraphs"
    if name == "dynamic":
        return "static" if value == "none" else f"dynamic-{value}"
    return f"batch {value}" if name == "batch_size" else str(value)


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A change that the user has accepted, named by the first commit or job after it."""

    reason: str
    commit: str | None = None
    job: str | None = None

    def begins_at(self, job_id: str | None, commit: str | None) -> bool:
        return same_commit(self.commit, commit) if self.commit and commit else self.job == job_id


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """Comparable measurements, one point a job, in commit order. Excluded jobs are already left out."""

    key: SeriesKey
    direction: Direction | None  # None where nobody said which way is better
    points: pl.DataFrame  # POINTS; a point has a value, a status, or both where repeats differ
    muted: str | None = None  # the user's reason
    accepted: tuple[Acceptance, ...] = ()

    def in_unit(self, unit: str | None) -> "Series":
        """This series in another unit, or as it is if its own does not convert to that."""
        scale = factor(self.key.unit, unit)
        if scale is None or unit == self.key.unit:
            return self
        points = self.points.with_columns(pl.col("value", "samples") * scale)
        return replace(self, key=self.key._replace(unit=unit), points=points)


TIME = pl.Datetime("us", "UTC")


def _schema(names: Iterable[str], **others: pl.DataType) -> pl.Schema:
    return pl.Schema({name: others.get(name, pl.String()) for name in names})


# What tells one job from another: ids are unique only within a repository.
JOB_KEY = ("job_id", "service", "repo")

# `packages`, `context` and `params` are JSON objects and `commands` a JSON array, or null if empty.
JOBS = _schema((f.name for f in fields(Job)), run_time=TIME, time=TIME, commit_time=TIME)
MEASUREMENTS = _schema(
    (f.name for f in fields(Measurement)),
    value=pl.Float64(),
    batch_size=pl.Int64(),
    cudagraphs=pl.Boolean(),
    line=pl.Int64(),
    time=TIME,
    samples=pl.List(pl.Float64),
    is_repeat=pl.Boolean(),
)
# Measurements beside their jobs: what a table holds, and what `export` writes.
JOB_COLUMN_IN_ROWS = {name: f"job_{name}" if name in ("time", "name") else name for name in JOBS}
ROWS = pl.Schema({**MEASUREMENTS, **{JOB_COLUMN_IN_ROWS[name]: dtype for name, dtype in JOBS.items()}})
# `time` is when the point's run began. `text` and `packages` are null unless they were asked for.
POINTS = pl.Schema(
    {
        name: ROWS[name]
        for name in (
            *("job_id", "value", "status", "time", "commit", "branch", "url", "runner", "runner_type"),
            *("gpu", "driver", "command", "line", "text", "packages", "samples", "context", "commit_time"),
        )
    }
)

# A job with no id of its own is named by its content: "log-" for a log, "row-" for a table's row.
MADE_UP_ID = r"^(log|row)-[0-9a-f]{16}"


def has_own_id(job_id: str) -> bool:
    """Whether a CI service or the user gave this id."""
    return re.match(MADE_UP_ID, job_id) is None


def same_commit(a: str, b: str) -> bool:
    """Either hash may be the shortened one."""
    return a.lower().startswith(b.lower()) or b.lower().startswith(a.lower())


def config_of(job_name: str) -> str:
    """A job's test configuration. PyTorch's names add a shard and a runner, which are not part of it."""
    sharded = re.search(r"\(([\w.-]+), \d+, \d+[,)]", job_name)
    return sharded[1] if sharded else job_name
