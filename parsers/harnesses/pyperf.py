"""pyperf's and pyperformance's result lines, and their JSON. The value is the mean."""

import re
from statistics import fmean
from typing import Any

from ...core.resolution import last_digit
from ..format import NUMBER, Line, document, opening
from ..rules import command_rule
from ..shell import shown
from .cases import BenchmarkTool, Case, are_objects_with, metric_for, text_of, time_of

# pyperf's kB and MB were always powers of 1024.
_UNITS = {"second": "s", "sec": "s", "byte": "B", "bytes": "B", "kB": "KiB", "MB": "MiB", "integer": "count"}
_UNIT = r"(?:sec|[num]s|bytes?|kB|MB|KiB|MiB)"
_TITLE = re.compile(r"### (.+) ###$")
_CONTEXT = {"cpu": "cpu_model_name", "cpu_count": "cpu_count", "os": "platform", "python": "python_version"}


class Pyperf(BenchmarkTool):
    name, version = "pyperf", 4

    def start(self) -> None:
        self._printed: set[tuple[str, str]] = set()

    invoked = command_rule(
        shown("pyperf (?:timeit|command)|pyperformance run"), has=("pyperf ", "pyperformance run")
    )

    @opening(
        rf" *(?:(\S.*): )?Mean \+- std dev:( +)({NUMBER}) ({_UNIT}) \+- {NUMBER} {_UNIT}",
        has="Mean +- std dev:",
    )
    def result(self, line: Line, name: str | None, padding: str, value: str, unit: str) -> None:
        before = self.line_before(line)
        previous = before.text if before else ""
        unit = _UNITS.get(unit, unit)
        if title := _TITLE.search(previous):
            if (title[1], value) in self._printed:  # pyperformance ends by printing them all again
                return
            name = title[1]
        elif not name and (len(padding) > 1 or "pyperf show" in previous):
            # `pyperf stats` and `pyperf show` leave out the name, whatever it is.
            self.add(line, None, metric_for(unit), float(value), unit=unit)
            return
        case = Case(name or "timeit")
        self._printed.add((case.model, value))
        if case.model in ("timeit", "command"):  # the default names, whatever is measured
            case = self.once_in("log", case)
        self.report(line, case, metric_for(unit), float(value), unit=unit, resolution=last_digit(value))

    @document("benchmarks", has=('"runs"', '"perf_version"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        if not are_objects_with(record["benchmarks"], "runs"):
            return
        for benchmark in record["benchmarks"]:
            runs = benchmark["runs"]
            # Each fact is stored once, at the highest level where it is the same.
            metadata = (
                record.get("metadata", {}) | benchmark.get("metadata", {}) | runs[0].get("metadata", {})
            )
            if values := [value for run in runs for value in run.get("values", run.get("samples", ()))]:
                unit = _UNITS[metadata.get("unit", "second")]
                line, case = self.line_of(metadata["name"]), Case(metadata["name"])
                self.report(line, case, metric_for(unit), fmean(values), unit, samples=values, form="json")
            self._state_job(metadata)

    def _state_job(self, metadata: dict[str, Any]) -> None:
        self.state(
            time=time_of(metadata.get("date")),
            runner=text_of(metadata, "hostname"),
            commit=text_of(metadata, "commit_id"),
            commit_time=time_of(metadata.get("commit_date")),
            branch=text_of(metadata, "commit_branch"),
            context={name: metadata.get(key) for name, key in _CONTEXT.items()},
        )
