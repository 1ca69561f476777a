"""BenchmarkDotNet's console output, summary table, CSV and JSON. The value is the mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ...core.labels import NO_LABELS, Labels
from ...core.records import Measurement
from ..format import Line, UnreadableError, document, opening, rule
from .cases import BenchmarkTool, Case, numbers_in, time_of
from .dotnet_table import GENERATED_JOB, Table, nanoseconds

_DISPLAY = re.compile(r"(.+?\.(?:'.*'|[^:]+)): (.+?)(?: \[(\w+=.*)\])?")
_HEADER = (
    r"(?: *\|(?:.*\|)?|(?: *(?:Namespace|Type) +\|)*) *Method +\|"
    r"(?:.*\|)? +(?:Mean|Median)(?: \[\S+\])? +\|(?:.*\|)?"
)
_ITERATION = r"Result +\d+: (\d+) op, (\d+(?:[.,]\d+)?) ns, .*"


class _Benchmark(NamedTuple):
    case: Case
    settings: Labels = NO_LABELS  # its job's


# Rows, each with its job's settings. A run holds each benchmark once, so none of them is a repetition.
_Run = list[tuple[Measurement, Labels]]


class BenchmarkDotNet(BenchmarkTool):
    name, version = "benchmarkdotnet", 5

    def start(self) -> None:
        super().start()
        self._running: tuple[Line, _Benchmark] | None = None
        self._samples: list[float] = []
        self._allocated: float | None = None
        self._started: set[str] = set()
        self._packages: dict[str, str | None] = {}  # by type, for benchmarks that no command names
        self._in_details = False
        self._table: Table | None = None
        # A table does not name its type, so namesakes in two tables may be two benchmarks as well.
        self._in_tables: _Run = []
        self._table_lines: set[str] = set()
        self._printed: _Run = []
        self._runs = [self._in_tables, self._printed]

    @opening(r"// Benchmark: (.+: .+)")
    def benchmark(self, line: Line, display: str) -> None:
        self._result(None)
        case, settings = _displayed(display)
        case = case.qualified(package=self._packages.get(case.model.partition(".")[0]))
        self._running, self._samples, self._allocated = (line, _Benchmark(case, settings)), [], None
        self._started.add(display)

    @rule(r"// Execute: .* --benchmarkName (.+) --job .*")
    def command(self, line: Line, name: str) -> None:
        """This has the method's own name and whole params, where the line before has a title and excerpts."""
        if self._running:
            start, shown = self._running
            case = case_of(name.strip('"').replace('\\"', '"'))
            case = case.qualified(job=shown.case.qualifiers.get("job"))
            self._running = start, shown._replace(case=case)
            self._packages[shown.case.model.partition(".")[0]] = case.qualifiers.get("package")

    @opening(f"Workload{_ITERATION}", has="WorkloadResult ")
    @rule(_ITERATION)
    def iteration(self, line: Line, operations: str, time: str) -> None:
        self._samples.append(float(time.replace(",", ".")) / int(operations))

    @rule(r"(?:// )?GC: +\d+ \d+ \d+ (\d+) ([1-9]\d*)")
    def memory(self, line: Line, allocated: str, operations: str) -> None:
        self._allocated = round(int(allocated) / int(operations))

    @opening(r"Mean = ([\d.,]+)[.,](\d+) (\S+), StdErr(?:or)? = .*", has=", StdErr")
    def mean(self, line: Line, whole: str, fraction: str, unit: str) -> None:
        if self._running:
            self._result(nanoseconds(float(f"{re.sub('[.,]', '', whole)}.{fraction}"), unit), line)

    @opening(r"// \*+ BenchmarkRunner: Finish +\*+", has="BenchmarkRunner: Finish")
    def run_ends(self, line: Line) -> None:
        self._result(None)
        self._printed = []
        self._runs.append(self._printed)
        self._in_details = True

    @rule(r"Runtime = .*; GC =.*")
    def details(self, line: Line) -> None:
        """These list the run again, with the benchmarks that did not build or that the log has lost."""
        if self._started and (before := self.line_before(line)):
            display = before.text
            if display not in self._started and _DISPLAY.fullmatch(display):
                self.benchmark(before, display)

    @rule(r"There are not any results runs")
    def no_results(self, line: Line) -> None:
        self._result(None)

    @rule(r"// \* Summary \*")
    def summary(self, line: Line) -> None:
        self.close()

    def _result(self, time: float | None, line: Line | None = None) -> None:
        if self._running:
            (start, benchmark), self._running = self._running, None
            self._results(self._printed, line or start, benchmark, time, self._allocated, self._samples)

    @opening(
        r"(.+?),? (?:\d+ CPUs?, )(\d+) logical (?:cores? )?and \d+ physical cores?", has=" physical core"
    )
    def processor(self, line: Line, cpu: str, count: str) -> None:
        self.state(context={"cpu": _without_clock(cpu), "cpu_count": count})

    @opening(_HEADER, has=(" Mean ", " Median |"))
    def header(self, line: Line) -> None:
        self.closed()
        # After a run's own lines the table only repeats them, with less of each name.
        self._table = None if self._started else Table(line.text)

    @opening(
        r"(?:\w+[,;])*Job([,;])AnalyzeLaunchVariance.*[,;]WarmupCount[,;].*", has="AnalyzeLaunchVariance"
    )
    def csv_header(self, line: Line, separator: str) -> None:
        self.closed()
        self._table = None if self._started else Table(line.text, separator)

    @rule(r".*")
    def other_line(self, line: Line) -> None:
        if self._table and self._table.separator in line.text:
            if line.is_cut and self._table.separator != "|":
                raise UnreadableError("its last line may be cut off")
            self._table.take(line)
        elif not (self._running or self._in_details):
            self.close()

    def closed(self) -> None:
        table, self._table, self._in_details = self._table, None, False
        rows = list(table.rows(self.file_name)) if table else []
        for line, case, shown, time, allocated in rows:
            if line.text in self._table_lines:  # a summary is often printed twice
                continue
            if time is not None or shown == "NA":
                self._results(self._in_tables, line, _Benchmark(case), time, allocated)
            elif shown:
                self.cannot_read(line, f"{shown!r} is no time")
        self._table_lines.update(row.line.text for row in rows)

    @document("Benchmarks", has=('"HostEnvironmentInfo"', '"MethodTitle"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run: _Run = []
        self._runs.append(run)
        for item in record["Benchmarks"]:
            line = self.line_of(item["Method"])
            if item.get("FullName"):
                case = case_of(item["FullName"])
            else:
                pairs = (pair.partition("=") for pair in (item.get("Parameters") or "").split("&"))
                case = case_of(".".join(filter(None, map(item.get, ("Namespace", "Type", "Method")))))
                case = case._replace(params=Labels({name: value for name, _, value in pairs}))
            shown = _displayed(item.get("DisplayInfo") or "")
            benchmark = shown._replace(case=case.qualified(**shown.case.qualifiers))
            if not (statistics := item.get("Statistics")):
                self._results(run, line, benchmark, None, from_json=True)
                continue
            memory = item.get("Memory") or {}
            allocated = memory.get("BytesAllocatedPerOperation") if memory.get("TotalOperations") else None
            samples = numbers_in(statistics.get("OriginalValues"))
            self._results(run, line, benchmark, float(statistics["Mean"]), allocated, samples, from_json=True)
        host = record.get("HostEnvironmentInfo") or {}
        names = {
            "cpu_count": "LogicalCoreCount",
            "os": "OsVersion",
            "arch": "Architecture",
            "runtime": "RuntimeVersion",
        }
        cpu = host.get("ProcessorName")
        context = {name: host.get(key) for name, key in names.items()}
        self.state(
            time=_time_in_title(str(record.get("Title"))),
            context=context | {"cpu": _without_clock(cpu) if isinstance(cpu, str) else None},
        )

    def _results(
        self,
        run: _Run,
        line: Line,
        benchmark: _Benchmark,
        time: float | None,
        allocated: float | None = None,
        samples: Sequence[float] = (),
        from_json: bool = False,
    ) -> None:
        def keep(metric: str, result: float | str, **described: Any) -> None:
            row = self.report(line, benchmark.case, metric, result, from_json=from_json, **described)
            run.append((row, benchmark.settings))

        if time is None:
            keep("run_status", "failed")
            return
        keep("time", time, unit="ns", samples=samples)
        if allocated is not None:
            keep("allocated_bytes", allocated, unit="B/op")

    def finish(self) -> None:
        super().finish()
        for run in self._runs:
            _name_by_settings(run)
            self.keep_apart(row for row, _ in run)


def _name_by_settings(run: _Run) -> None:
    """Jobs can share a name, as ShortRun does on two runtimes. The table then shows what differs too."""
    namesakes: defaultdict[object, _Run] = defaultdict(list)
    for row, settings in run:
        namesakes[row.model, row.labels].append((row, settings))
    for group in namesakes.values():
        shared = set.intersection(*(set(settings.items()) for _, settings in group))
        for row, settings in group:
            row.labels |= dict(settings.items() - shared)


def case_of(full_name: str) -> Case:
    """From `Namespace.Type.Method(size: 64, text: "a")`."""
    path, _, arguments = full_name.partition("(")
    parts = path.split(".")
    pairs = (pair.partition(": ") for pair in re.split(r", (?=\w+: )", arguments[:-1]))
    params = {name: re.sub(r"""^(["'])(.+)\1$""", r"\2", value) for name, _, value in pairs}
    return Case(".".join(parts[-2:]), Labels(params)).qualified(package=".".join(parts[:-2]))


def _displayed(display: str) -> _Benchmark:
    """From `Type.Title: Job(Runtime=.NET 8.0) [size=64]`."""
    if not (found := _DISPLAY.fullmatch(display)):
        return _Benchmark(Case(display))
    job, _, settings = found[2].removesuffix(")").partition("(")
    job = settings if GENERATED_JOB.fullmatch(job) else job
    return _Benchmark(Case(found[1], _pairs(found[3] or "")).qualified(job=job), _pairs(settings))


def _pairs(text: str) -> Labels:
    pairs = (pair.partition("=") for pair in re.split(r", (?=\w+=)", text))
    return Labels({name: value for name, _, value in pairs})


def _without_clock(cpu: str) -> str:
    """The clock speed is measured anew in each run."""
    return re.sub(r" [\d.]+GHz.*", "", cpu)


def _time_in_title(title: str) -> datetime | None:
    found = re.search(r"-(\d{8})-(\d{6})$", title)
    return time_of(f"{found[1]}T{found[2]}") if found else None
