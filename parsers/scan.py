"""What has been read of one job so far. Formats add to it."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import LogscanError
from ..metrics import describe_metric
from ..records import Job, JobResults, Measurement
from .envelope import Line
from .harness_flags import base_name
from .reprints import Printing, Reprints, merge, rounding_of, stated_by
from .runs import COMPILE_METRICS, NO_RUN, Fields, Run

MAX_MEASUREMENTS = 2_000_000
MAX_TEXT = 1000

# A metric, its value or status as printed, and how far a value may lie from what was measured.
Reading = tuple[str, float | str, float]


class Scan:
    def __init__(self, warnings: list[str]) -> None:
        self.warnings = warnings
        self.facts: dict[str, Any] = {}  # keyword arguments for the Job
        self.packages: dict[str, str] = {}
        self.commands: dict[str, None] = {}
        self.measurements: list[Measurement] = []
        self.parts: list[JobResults] = []  # other jobs whose results this one quotes
        self.run = NO_RUN  # the harness's latest command
        self.runs_by_output: dict[str, Run] = {}
        self.models: set[str] = set()  # those that the harness has named
        self.reprints = Reprints()
        # While set, this is offered every line before the rules are, and says whether it took it.
        self.follower: Callable[[Line], bool] | None = None
        # While set, this says which lines are quoted, not printed.
        self.is_quoted: Callable[[Line], bool] | None = None

    def add(
        self, line: Line, model: str | None, metric: str, result: float | str, fields: Fields
    ) -> Measurement:
        measurement = measure(line, model, metric, result, fields)
        self.measurements.append(measurement)
        if len(self.measurements) > MAX_MEASUREMENTS:
            raise LogscanError(f"it holds more than the limit of {MAX_MEASUREMENTS:,} results; split it")
        return measurement

    def add_reprint(
        self,
        line: Line,
        model: str,
        readings: list[Reading],
        stated: Fields,
        printing: Printing,
        compile_args: str | None = None,
    ) -> None:
        """Adds one row of a CSV or a checker. What was printed before is merged, not added again.

        `compile_args` keeps accuracy and performance runs apart where the command is not known.
        """
        run = printing.run if printing.run.covers(model, stated) else NO_RUN
        for index, (metric, result, rounding) in enumerate(readings):
            copy = measure(line, model, metric, result, stated)
            printing = printing._replace(run=run)
            original = self.reprints.original(copy, rounding, printing)
            # Counts such as 0 recur by chance, so only the row's first value can pick its run.
            if original and (index == 0 or original.printings[0].run is run):
                merge(original, copy, rounding, printing)
                run, stated = original.printings[0].run, stated | stated_by(original.measurement)
                continue
            fields = run.fields_for(metric, stated)
            if metric in COMPILE_METRICS:
                fields.setdefault("extra_args", compile_args)
            self.reprints.remember(self.add(line, model, metric, result, fields), rounding, printing)

    def add_package(self, name: str, version: str) -> None:
        """The latest version counts, but not one installed after results were printed."""
        name = name.lower().replace("_", "-")
        if not self.measurements or name not in self.packages:
            self.packages[name] = version

    def run_that_wrote(self, words: Iterable[str]) -> Run:
        """The command whose CSV one of these words names; else the latest."""
        names = (base_name(word.rpartition("=")[2]) for word in words)
        return next((self.runs_by_output[name] for name in names if name in self.runs_by_output), self.run)

    def job(self) -> Job:
        return Job(**self.facts, packages=self.packages, commands=tuple(self.commands))


def measure(line: Line, model: str | None, metric: str, result: float | str, fields: Fields) -> Measurement:
    """Text is a status. So is a number that is not finite."""
    unit, direction = describe_metric(metric)
    measurement = Measurement(
        model=model,
        metric=metric,
        unit=unit,
        direction=direction,
        line=line.number,
        time=line.time,
        text=sys.intern(line.text[:MAX_TEXT]),
        **fields,
    )
    if isinstance(result, str) or not math.isfinite(result):
        measurement.status = sys.intern(str(result)[:MAX_TEXT])
    else:
        measurement.value = result
    return measurement


def reading(metric: str, number: str) -> Reading:
    return metric, float(number), rounding_of(number)
