"""Undoes what github-action-benchmark does to each tool's names and units."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...core.labels import Labels
from ...core.metrics import Direction
from ..format import NUMBER, Line, UnreadableError
from . import cargo, catch2, dotnet, go, google, jmh, pytest_benchmark
from .cases import Case, metric_for

CUSTOM_SUITE = "custom"
_DIRECTIONS: dict[str | None, Direction] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_GO_NAME = re.compile(r"(\S+)(?: \((\S+)\))?( - \S+)?")


class StoredResult(NamedTuple):
    """A result as the action stores it."""

    line: Line
    name: str
    value: float
    unit: str
    extra: str
    group: str | None

    def noted(self, regex: str) -> str | None:
        found = re.search(regex, self.extra)
        return found[1] if found else None


class ImportedResult(NamedTuple):
    line: Line
    case: Case
    metric: str
    result: float | str
    described: dict[str, Any]  # its suite, unit and direction


def entries_of(
    tool: str | None, records: Sequence[dict[str, Any]], lines: Sequence[Line]
) -> Iterator[ImportedResult]:
    """One run's results."""
    benches = [bench_of(line, record) for line, record in zip(lines, records, strict=True)]
    # The action's first versions and some of its forks do not name the tool.
    tool = tool or next((_TOOLS_BY_UNIT.get(bench.unit) for bench in benches), None)
    if tool in _READERS:
        return _READERS[tool](benches)
    suite = CUSTOM_SUITE if not tool or tool in _DIRECTIONS else tool
    return (plain_entry(bench, suite, _DIRECTIONS.get(tool)) for bench in benches)


def bench_of(line: Line, record: dict[str, Any]) -> StoredResult:
    # The action takes a number in quotes too. Anything else becomes a status, and costs no other result.
    value = float(text) if re.fullmatch(NUMBER, text := str(record["value"]).strip()) else math.nan
    if record["name"] in (None, ""):
        raise UnreadableError("a result has no name")
    unit, extra = str(record["unit"] or ""), str(record.get("extra") or "")
    return StoredResult(line, str(record["name"]), value, unit, extra, record.get("group"))


def plain_entry(bench: StoredResult, suite: str, direction: Direction | None = None) -> ImportedResult:
    described = {"suite": suite, "unit": bench.unit or None, "direction": direction}
    return ImportedResult(bench.line, Case(bench.name), metric_for(bench.unit), bench.value, described)


def _cargo(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    for bench in benches:
        metric, unit, direction = cargo.describe(bench.unit)
        described = {"suite": cargo.CargoBench.name, "unit": unit, "direction": direction}
        yield ImportedResult(bench.line, Case(bench.name), metric, bench.value, described)


def _go(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    """By the action's version, a line with several metrics is stored whole, split by metric, or both."""
    names, is_split = [], False
    for bench in benches:
        found, procs = _GO_NAME.fullmatch(bench.name), bench.noted(r"(\d+) procs")
        name, package, metric = found.groups() if found else (bench.name, None, None)
        names.append((package, f"{name}-{procs}" if procs else name))
        is_split |= bool(metric)
    cases = go.cases_named(tuple(names))
    for bench, key in zip(benches, names, strict=True):
        words = [str(bench.value), *bench.unit.split()]
        if len(words) == 2 or not is_split:
            for value, unit in zip(words[::2], words[1::2], strict=False):
                described = {"suite": go.Go.name, "unit": unit}
                yield ImportedResult(
                    bench.line, cases[key], go.METRICS.get(unit, unit), float(value), described
                )


def _google(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    entries = []
    for bench in benches:
        unit = bench.unit.removesuffix("/iter")
        figures = [google.Quantity("time", bench.value, unit)]
        if cpu := bench.noted(rf"cpu: ({NUMBER})"):
            figures.append(google.Quantity("cpu_time", float(cpu), unit))
        iterations = bench.noted(r"iterations: (\d+)")
        if iterations == "0" and not bench.value:  # all that is left of an error
            figures = [google.Quantity("run_status", "failed")]
        entries.append(
            google.RunReport(bench.line, bench.name, int(iterations) if iterations else None, figures)
        )
    google.mark_aggregates(entries)
    for case, entry in google.results_of(entries):
        for figure in entry.quantities:
            described = {"suite": google.GoogleBenchmark.name, "unit": figure.unit}
            yield ImportedResult(entry.line, case, figure.metric, figure.result, described)


def _pytest(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    """The action keeps only the rate, which is the inverse of the mean."""
    for bench in benches:
        case, settings = pytest_benchmark.case_of(bench.name, bench.group)
        if bench.unit != "iter/sec":
            raise UnreadableError(f"pytest's {bench.name} is in {bench.unit}, not iter/sec")
        time = 1000 / bench.value if bench.value else math.nan
        yield ImportedResult(bench.line, case, "latency_ms", time, settings)
        # Neither pytest's table nor its JSON gives this metric, so it has a form of its own.
        rate = settings | {"unit": bench.unit, "form": "history"}
        yield ImportedResult(bench.line, case, "throughput", bench.value, rate)


def _jmh(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    for bench in benches:
        name, _, params = bench.name.removesuffix(" )").partition(" ( ")
        case = jmh.case_of(name, Labels(json.loads(params or "{}")), int(bench.noted(r"threads: (\d+)") or 1))
        yield plain_entry(bench, jmh.Jmh.name)._replace(case=case)


def _catch2(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    return (plain_entry(bench, catch2.Catch2.name) for bench in benches)


def _dotnet(benches: list[StoredResult]) -> Iterator[ImportedResult]:
    for bench in benches:
        yield plain_entry(bench, dotnet.BenchmarkDotNet.name)._replace(case=dotnet.case_of(bench.name))


_READERS: dict[str | None, Callable[[list[StoredResult]], Iterator[ImportedResult]]] = {
    "cargo": _cargo,
    "go": _go,
    "googlecpp": _google,
    "pytest": _pytest,
    "jmh": _jmh,
    "catch2": _catch2,
    "benchmarkdotnet": _dotnet,
}
_TOOLS_BY_UNIT = {"ns/iter": "cargo", "ns/op": "go", "iter/sec": "pytest", "ops/sec": "benchmarkjs"}
