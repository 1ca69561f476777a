"""BenchmarkDotNet's console output, summary table, CSV and JSON. The value is the mean."""

import re
from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from ...core.labels import Labels
from ..format import Line, UnreadableError, document, opening, rule
from ..rules import command_rule
from ..shell import shown
from .cases import BenchmarkTool, Case, numbers_in, pairs_in, time_of
from .dotnet_table import Amount, Table, in_job, nanoseconds

_DISPLAY = re.compile(r"(.+?\.(?:'.*'|[^:]+)): (.+?)(?: \[(\w+=.*)\])?")
_HEADER = (
    r"(?: *\|(?:.*\|)?|(?: *(?:Namespace|Type) +\|)*) *Method +\|"
    r"(?:.*\|)? +(?:Mean|Median)(?: \[\S+\])? +\|(?:.*\|)?"
)
_ITERATION = r"Result +\d+: (\d+) op, (\d+(?:[.,]\d+)?) ns, .*"
# The table shows the job and its runtime only where a run has several.
_NOT_IN_TABLE = "package job Runtime chart"


class BenchmarkDotNet(BenchmarkTool):
    may_omit = "package Runtime chart"
    name, version = "benchmarkdotnet", 6

    def start(self) -> None:
        self._running: tuple[Line, Case] | None = None
        self._display = ""
        self._samples: list[float] = []
        self._allocated: Amount | None = None
        self._started: set[str] = set()
        self._in_details = False
        self._table: Table | None = None
        self._table_lines: set[str] = set()
        self._run = 0  # the line where the one before it ended

    invoked = command_rule(shown("dotnet run"), has="dotnet run")

    @opening(r"// Benchmark: (.+: .+)")
    def benchmark(self, line: Line, display: str) -> None:
        self._result(None)
        self._running, self._samples, self._allocated = (line, _displayed(display)), [], None
        self._display = display
        self._started.add(display)

    @rule(r"// Execute: .* --benchmarkName (.+) --job .*")
    def executed(self, line: Line, name: str) -> None:
        """This has the method's own name and whole params, where the line before has a title and excerpts."""
        if self._running:
            case = case_of(name.strip('"').replace('\\"', '"'))
            self._running = self._running[0], _displayed(self._display, case)

    @opening(f"Workload{_ITERATION}", has="WorkloadResult ")
    @rule(_ITERATION)
    def iteration(self, line: Line, operations: str, time: str) -> None:
        self._samples.append(float(time.replace(",", ".")) / int(operations))

    @rule(r"(?:// )?GC: +\d+ \d+ \d+ (\d+) ([1-9]\d*)")
    def memory(self, line: Line, allocated: str, operations: str) -> None:
        self._allocated = Amount(round(int(allocated) / int(operations)))

    @opening(r"Mean = ([\d.,]+)[.,](\d+) (\S+), StdErr(?:or)? = .*", has=", StdErr")
    def mean(self, line: Line, whole: str, fraction: str, unit: str) -> None:
        if self._running:
            self._result(nanoseconds(f"{re.sub('[.,]', '', whole)}.{fraction}", unit), line)

    @opening(r"// \*+ BenchmarkRunner: Finish +\*+", has="BenchmarkRunner: Finish")
    def run_ends(self, line: Line) -> None:
        self._result(None)
        self._run, self._in_details = line.number, True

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

    def _result(self, time: Amount | None, line: Line | None = None) -> None:
        if self._running:
            (start, case), self._running = self._running, None
            self._results(self._run, line or start, case, time, self._allocated, self._samples)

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
        for line, case, cell, time, allocated in rows:
            if line.text in self._table_lines:  # a summary is often printed twice
                continue
            if time is not None or cell == "NA":
                # A table does not name its type, so namesakes in two tables may be two benchmarks as well.
                self._results("tables", line, case, time, allocated, may_omit=_NOT_IN_TABLE)
            elif cell:
                self.cannot_read(line, f"{cell!r} is no time")
        self._table_lines.update(row.line.text for row in rows)

    @document("Benchmarks", has=('"HostEnvironmentInfo"', '"MethodTitle"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = object()
        for item in record["Benchmarks"]:
            line = self.line_of(item["Method"])
            if item.get("FullName"):
                case = case_of(item["FullName"])
            else:
                pairs = (pair.partition("=") for pair in (item.get("Parameters") or "").split("&"))
                case = case_of(".".join(filter(None, map(item.get, ("Namespace", "Type", "Method")))))
                case = case._replace(params=case.params | {name: value for name, _, value in pairs})
            case = _displayed(item.get("DisplayInfo") or "", case)
            if not (statistics := item.get("Statistics")):
                self._results(run, line, case, None, form="json")
                continue
            memory = item.get("Memory") or {}
            allocated = memory.get("BytesAllocatedPerOperation") if memory.get("TotalOperations") else None
            samples = numbers_in(statistics.get("OriginalValues"))
            time, size = Amount(float(statistics["Mean"])), None if allocated is None else Amount(allocated)
            self._results(run, line, case, time, size, samples, form="json")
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
        run: Hashable,
        line: Line,
        case: Case,
        time: Amount | None,
        allocated: Amount | None = None,
        samples: Sequence[float] = (),
        **fields: Any,
    ) -> None:
        case = self.once_in(run, case)
        if time is None:
            self.report_failure(line, case, **fields)
            return
        mean, digit = time
        self.report(line, case, "time", mean, "ns", resolution=digit, samples=samples, **fields)
        if allocated:
            size, digit = allocated
            self.report(line, case, "allocated_bytes", size, "B/op", resolution=digit, **fields)


def case_of(full_name: str) -> Case:
    """From `Namespace.Type.Method(size: 64, text: "a")`."""
    path, _, arguments = full_name.partition("(")
    parts = path.split(".")
    return Case(".".join(parts[-2:]), _arguments(arguments[:-1])).labelled(package=".".join(parts[:-2]))


@lru_cache(maxsize=1 << 12)
def _arguments(text: str) -> Labels:
    return Labels({name: re.sub(r"""^(["'])(.+)\1$""", r"\2", v) for name, v in pairs_in(text, ": ").items()})


def _displayed(display: str, case: Case | None = None) -> Case:
    """From `Type.Title: Job(Runtime=.NET 8.0) [size=64]`. Given the `case`, it takes only the job."""
    if not (found := _DISPLAY.fullmatch(display)):
        return case or Case(display)
    job, _, settings = found[2].removesuffix(")").partition("(")
    return in_job(case or Case(found[1], pairs_in(found[3] or "", "=")), job, pairs_in(settings, "="))


def _without_clock(cpu: str) -> str:
    """The clock speed is measured anew in each run."""
    return re.sub(r" [\d.]+GHz.*", "", cpu)


def _time_in_title(title: str) -> datetime | None:
    found = re.search(r"-(\d{8})-(\d{6})$", title)
    return time_of(f"{found[1]}T{found[2]}") if found else None
