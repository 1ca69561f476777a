"""BenchmarkDotNet's console output, summary table and JSON. The value is the mean."""

import html
import re
from datetime import datetime
from typing import Any

from ...params import Params
from ...units import convert
from ..decimals import decimal_mark, read_number
from ..format import Line, UnreadableError, document, opening, rule
from .cases import BenchmarkTool, Case, numbers_in, time_of

_DISPLAY = re.compile(r"(.+?\.(?:'.*'|[^:]+)): (.+?)(?: \[(\w+=.*)\])?")
_CELL = re.compile(r"(\d[\d.,\s]*?)\s*([a-zA-Zµμ]+)")
_GENERATED_JOB = re.compile(r"Job-[A-Z]{6}")
# Its KB is 1024 bytes.
_BYTES = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
_JOB_COLUMNS = (
    *("Job", "Runtime", "Toolchain", "Jit", "Platform", "Server", "Concurrent", "Force", "Arguments"),
    *("EnvironmentVariables", "BuildConfiguration", "NuGetReferences", "RunStrategy", "IterationCount"),
    *("LaunchCount", "WarmupCount", "InvocationCount", "UnrollFactor", "IterationTime"),
)


class BenchmarkDotNet(BenchmarkTool):
    name, version = "benchmarkdotnet", 2

    def start(self) -> None:
        super().start()
        self._running: tuple[Line, Case] | None = None
        self._samples: list[float] = []
        self._allocated: float | None = None
        self._has_progress = False
        self._titles: list[str] = []
        self._table: list[tuple[Line, dict[str, str]]] = []

    @opening(r"// Benchmark: (.+: .+)")
    def benchmark(self, line: Line, display: str) -> None:
        self.run_ends(line)
        self._running = line, _displayed(display)
        self._samples, self._allocated, self._has_progress = [], None, True

    @opening(r"// Execute: .* --benchmarkName (.+) --job .*", has=" --benchmarkName ")
    def command(self, line: Line, name: str) -> None:
        """This has the method's own name and whole params, where the line before has a title and excerpts."""
        if self._running:
            case = case_of(name.strip('"').replace('\\"', '"'))
            self._running = self._running[0], case.qualified(**self._running[1].qualifiers)

    @opening(r"WorkloadResult +\d+: (\d+) op, (\d+(?:[.,]\d+)?) ns, .*", has="WorkloadResult ")
    def iteration(self, line: Line, operations: str, nanoseconds: str) -> None:
        self._samples.append(float(nanoseconds.replace(",", ".")) / int(operations))

    @opening(r"// GC: +\d+ \d+ \d+ (\d+) ([1-9]\d*)", has="// GC: ")
    def memory(self, line: Line, allocated: str, operations: str) -> None:
        self._allocated = round(int(allocated) / int(operations))

    @opening(r"Mean = ([\d.,]+)[.,](\d+) (\S+), StdErr = .*", has=", StdErr = ")
    def mean(self, line: Line, whole: str, fraction: str, unit: str) -> None:
        if self._running:
            nanoseconds = _nanoseconds(float(f"{re.sub('[.,]', '', whole)}.{fraction}"), unit)
            self._results(line, self._running[1], nanoseconds, self._allocated, self._samples)
            self._running = None

    @opening(r"// \*+ BenchmarkRunner: Finish +\*+", has="BenchmarkRunner: Finish")
    def run_ends(self, line: Line) -> None:
        if self._running:
            self.report_failure(*self._running)
            self._running = None

    @opening(
        r"(.+?),? (?:\d+ CPUs?, )(\d+) logical (?:cores? )?and \d+ physical cores?", has=" physical core"
    )
    def processor(self, line: Line, cpu: str, count: str) -> None:
        self.state(context={"cpu": _without_clock(cpu), "cpu_count": count})

    @opening(r"(?:.*\|)? *Method +\|(?:.*\|)? +Mean +\|.*(?:Error|StdErr|StdDev).*\|", has=" Mean ")
    def header(self, line: Line) -> None:
        self.closed()
        # After a run's own lines the table only repeats them, with less of each name.
        self._titles = [] if self._has_progress else _cells(line.text)

    @rule(r".*\|.*\|")
    def row(self, line: Line) -> None:
        cells = _cells(line.text)
        if len(cells) == len(self._titles) and (row := dict(zip(self._titles, cells, strict=True)))[
            "Method"
        ].strip("-: "):
            self._table.append((line, row))

    @rule(r"")
    def table_ends(self, line: Line) -> None:
        self.close()

    def closed(self) -> None:
        table, titles, self._table, self._titles = self._table, self._titles, [], []
        numbers = (
            _CELL.fullmatch(row[title]) for _, row in table for title in titles[titles.index("Mean") :]
        )
        mark = decimal_mark(number[1] for number in numbers if number) or "point"
        # A param can have the name of a job's setting, and then varies within one job.
        jobs = {row.get("Job") for _, row in table}
        of_job = [
            title
            for title in titles
            if title in _JOB_COLUMNS and len({(row.get("Job"), row[title]) for _, row in table}) == len(jobs)
        ]
        for line, row in table:
            case = self._case_in_table(
                {title: row[title] for title in titles[: titles.index("Mean")]}, of_job
            )
            if row["Mean"] == "NA":
                self.report_failure(line, case)
            elif (mean := _CELL.fullmatch(row["Mean"])) and (value := read_number(mean[1], mark)) is not None:
                self._results(
                    line, case, _nanoseconds(value, mean[2]), _bytes(row.get("Allocated", ""), mark), []
                )

    def _case_in_table(self, cells: dict[str, str], of_job: list[str]) -> Case:
        # The exported table has its type only in its file's name: Namespace.Type-report-github.md.
        exported = re.search(r"(\w+)-report[\w-]*\.md", self.file_name)
        kind = cells.pop("Type", None) or (exported[1] if exported else None)
        model = ".".join(filter(None, [kind, cells.pop("Method")]))
        namespace, _ = cells.pop("Namespace", None), cells.pop("Categories", None)
        settings = {title: cells.pop(title) for title in of_job if title in cells}
        job = settings.pop("Job", "")
        if not job or _GENERATED_JOB.fullmatch(job):
            job = ", ".join(f"{title}={value}" for title, value in settings.items())
        params = Params({title: value for title, value in cells.items() if value != "?"})
        return Case(model, params).qualified(package=namespace, job=job)

    @document("Benchmarks", has=('"HostEnvironmentInfo"', '"MethodTitle"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        for item in record["Benchmarks"]:
            line = self.line_of(item["Method"])
            if item.get("FullName"):
                case = case_of(item["FullName"])
            else:
                pairs = (pair.partition("=") for pair in (item.get("Parameters") or "").split("&"))
                case = case_of(".".join(filter(None, map(item.get, ("Namespace", "Type", "Method")))))
                case = case._replace(params=Params({name: value for name, _, value in pairs}))
            if display := item.get("DisplayInfo"):
                case = case.qualified(**_displayed(display).qualifiers)
            if not (statistics := item.get("Statistics")):
                self.report_failure(line, case, from_json=True)
                continue
            memory = item.get("Memory") or {}
            allocated = memory.get("BytesAllocatedPerOperation") if memory.get("TotalOperations") else None
            samples = numbers_in(statistics.get("OriginalValues"))
            self._results(line, case, float(statistics["Mean"]), allocated, samples, from_json=True)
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
        line: Line,
        case: Case,
        mean: float,
        allocated: float | None,
        samples: list[float],
        from_json: bool = False,
    ) -> None:
        self.report(line, case, "time", mean, unit="ns", samples=samples, from_json=from_json)
        if allocated is not None:
            self.report(line, case, "allocated_bytes", allocated, unit="B/op", from_json=from_json)


def case_of(full_name: str) -> Case:
    """From `Namespace.Type.Method(size: 64, text: "a")`."""
    path, _, arguments = full_name.partition("(")
    parts = path.split(".")
    pairs = (pair.partition(": ") for pair in re.split(r", (?=\w+: )", arguments[:-1]))
    params = {name: re.sub(r"""^(["'])(.+)\1$""", r"\2", value) for name, _, value in pairs}
    return Case(".".join(parts[-2:]), Params(params)).qualified(package=".".join(parts[:-2]))


def _displayed(display: str) -> Case:
    """From `Type.Title: Job(Runtime=.NET 8.0) [size=64]`."""
    if not (found := _DISPLAY.fullmatch(display)):
        return Case(display)
    pairs = (pair.partition("=") for pair in re.split(r", (?=\w+=)", found[3] or ""))
    job, _, settings = found[2].partition("(")
    # A generated name changes from run to run.
    job = settings[:-1] if _GENERATED_JOB.fullmatch(job) else job
    return Case(found[1], Params({name: value for name, _, value in pairs})).qualified(job=job)


def _cells(row: str) -> list[str]:
    return [html.unescape(cell.strip().strip("*")) for cell in row.strip().removeprefix("|").split("|")[:-1]]


def _nanoseconds(value: float, unit: str) -> float:
    converted = convert(value, "min" if unit == "m" else unit, "ns")
    if converted is None:
        raise UnreadableError(f"{unit!r} is no unit of time")
    return converted


def _bytes(cell: str, mark: str) -> float | None:
    found = _CELL.fullmatch(cell)
    value = read_number(found[1], mark) if found and found[2] in _BYTES else None
    return round(value * _BYTES[found[2]]) if found and value is not None else 0 if cell == "-" else None


def _without_clock(cpu: str) -> str:
    """The clock speed is measured anew in each run."""
    return re.sub(r" [\d.]+GHz.*", "", cpu)


def _time_in_title(title: str) -> datetime | None:
    found = re.search(r"-(\d{8})-(\d{6})$", title)
    return time_of(f"{found[1]}T{found[2]}") if found else None
