"""What has been read of one job so far. Formats add to it."""

import math
import sys
from collections.abc import Callable, Hashable
from functools import lru_cache
from statistics import median
from typing import Any, TypeVar

import polars as pl

from ..core.errors import LogscanError
from ..core.flat_keys import USUAL_LABELS, with_params
from ..core.labels import NO_LABELS, Labels, storable
from ..core.metrics import Direction, describe_metric
from ..core.records import NO_WORK, Job, Measurement, Work
from .envelope import Line
from .results import ParsedJob

MAX_MEASUREMENTS = 2_000_000
MAX_TEXT = 1000

# A measurement's labels by name, beside any other keyword of `description`.
Fields = dict[str, Any]
# What the rows of one benchmark share: their labels, command, work, details, form and may_omit.
Description = tuple[Labels, str | None, Work, str | None, str | None, str | None]
_Shared = TypeVar("_Shared")


class Scan:
    line_before: Callable[[Line], Line | None]
    line_of: Callable[[str], Line]

    def __init__(self, warnings: list[str], file_name: str, model: str | None, decimal: str | None) -> None:
        self.warnings = warnings
        self.file_name = file_name
        self.model, self.decimal = model, decimal  # as the user gave them
        self.facts: dict[str, Any] = {}  # keyword arguments for the Job, as the CI states them
        self.packages: dict[str, str] = {}
        self.commands: dict[str, None] = {}
        self.own = ParsedJob(Job())  # its `job` holds what formats have stated
        self.parts: dict[str, ParsedJob] = {}  # other jobs whose results this one quotes
        self.target = self.own  # where rows go
        self.sampled: dict[Hashable, tuple[Measurement, list[float]]] = {}
        self.kept_beside_patterns: set[int] = set()  # the ids of rows that no pattern replaces
        self.open: dict[Any, int] = {}  # each open format's class, with the last line within its reach
        self.recognised = False  # by a format that comes before tables
        self.is_description = False  # a tool's file that lies among its results, and is no run
        # While set, this is offered every line before the rules are, and says whether it took it.
        self.intercept: Callable[[Line], bool] | None = None
        # While set, this says which lines are quoted, not printed.
        self.is_quoted: Callable[[Line], bool] | None = None
        self._kept = 0
        self._shared: dict[object, Any] = {}

    def shared(self, kind: Callable[["Scan"], _Shared]) -> _Shared:
        """This job's one object of a kind, for formats that need to know what the others have seen."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        found: _Shared = self._shared[kind]
        return found

    def add(
        self, line: Line, model: str | None, metric: str, result: float | str, fields: Fields
    ) -> Measurement:
        """A row exactly as given, without the defaults of `Format.add`."""
        row = measure(line, model, metric, result, {"may_omit": USUAL_LABELS} | fields)
        self.kept_beside_patterns.add(id(row))
        self.keep(row)
        return row

    def keep(self, measurement: Measurement) -> None:
        self.target.rows.append(measurement)
        self._kept += 1
        if self._kept > MAX_MEASUREMENTS:
            check_limit(self._kept)

    def keep_frame(self, rows: pl.DataFrame) -> None:
        self.target.frames.append(rows)
        self.count(rows.height)

    def count(self, more: int) -> None:
        self._kept += more
        check_limit(self._kept)

    def part(self, name: str, job: Job) -> ParsedJob:
        return self.parts.setdefault(name, ParsedJob(job, [], name))

    def warn(self, line: Line, message: str) -> None:
        self.warnings.append(f"line {line.number}: {message}")

    def add_package(self, name: str, version: str) -> None:
        """The latest version counts, but not one installed after results were printed."""
        name = name.lower().replace("_", "-")
        if not self._kept or name not in self.packages:
            self.packages[name] = version

    def finish(self) -> ParsedJob:
        for measurement, samples in self.sampled.values():
            if len(samples) > 1:
                measurement.value, measurement.samples = median(samples), samples
        packages = {**self.own.job.packages, **self.packages}
        job = Job(**self.facts, packages=packages, commands=tuple(self.commands))
        self.own.job = job.filled_from(self.own.job)
        return self.own


def check_limit(results: int) -> None:
    if results > MAX_MEASUREMENTS:
        raise LogscanError(f"it holds more than the limit of {MAX_MEASUREMENTS:,} results; split it")


@lru_cache(maxsize=1 << 12, typed=True)
def description(
    params: Labels = NO_LABELS,
    command: str | None = None,
    work: Work = NO_WORK,
    details: str | None = None,
    form: str | None = None,
    may_omit: str | None = None,
    **labels: Hashable,
) -> Description:
    stated = Labels(labels, keep_empty=True)
    merged = with_params(stated, params) if params.json else stated
    return merged, command, work, details, form, may_omit


def measure(line: Line, model: str | None, metric: str, result: float | str, fields: Fields) -> Measurement:
    unit, direction = describe_metric(metric)
    return new_row(line, model, metric, result, description(**fields), unit, direction)


def new_row(
    line: Line,
    model: str | None,
    metric: str,
    result: float | str,
    described: Description,
    unit: str | None,
    direction: Direction | None,
    samples: list[float] | None = None,
    resolution: float | None = None,
) -> Measurement:
    """Text is a status. So is a number that is not finite."""
    value = status = None
    if isinstance(result, str) or not math.isfinite(result):
        status, samples = sys.intern(storable(str(result)[:MAX_TEXT])), None
    else:
        value = float(result)
    time, text = line.time if line.stamp else None, storable(line.text[:MAX_TEXT])
    labels, command, work, details, form, may_omit = described
    return Measurement(
        model, metric, value, status, unit, direction, labels, command, line.number, time,
        text, samples, resolution, work, details, form, may_omit,
    )  # fmt: skip
