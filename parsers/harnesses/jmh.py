"""JMH's console output, result table, CSV and JSON. A benchmark is `Class.method`, as in the table."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...core.labels import NO_LABELS, Labels
from ..csv_lines import csv_cells
from ..format import Line, UnreadableError, document, opening, rule
from ..scan import Fields
from .cases import BenchmarkTool, Case, metric_for, numbers_in, pairs_in

# Java prints the locale's decimal mark, and never groups thousands here.
_SCORE = r"\d+[.,]\d+"
_ROW = re.compile(
    rf" *(\S++)((?: *+[^ ]++)*?) ++(thrpt|avgt|sample|ss) +(?:\d+ +)?(-?{_SCORE}|NaN|[^\d\s]+ (?:0|10\S*))"
    rf"(?: +(?:[^\d\s]+ *)?(?:{_SCORE}|NaN))? +(\S+)"
)
_WHOLE_UNIT = re.compile(r".+/op|ops/(?:[num]?s|min|hr|day)")
_NOT_IN_TABLE = "package threads chart"
_MODES = {"Throughput": "thrpt", "Average": "avgt", "Sampling": "sample", "Single": "ss"}


@dataclass(slots=True)
class _Progress:
    """What JMH prints of one benchmark while it runs."""

    name: str
    mode: str
    threads: int
    java: Labels
    params: Labels = NO_LABELS
    samples: list[float] = field(default_factory=list)
    result: tuple[Line, float, str] | None = None
    has_failed: bool = False
    in_warm_up_fork: bool = False

    @property
    def case(self) -> Case:
        return case_of(self.name, self.params, self.threads, self.mode).detailed(**self.java)


class Jmh(BenchmarkTool):
    may_omit = "chart"
    name, version = "jmh", 6
    reach = 1000  # benchmarks may log between the iterations

    def start(self) -> None:
        self._trials: list[_Progress] = []  # those that no table has shown yet
        self._mode, self._threads = "", 1
        self._java = Labels()
        self._columns: dict[str, int] | None = None  # where each param's column ends
        self._row_trial: _Progress | None = None
        self._csv_header = ""

    @opening(r" *# VM version: JDK ([^,]+), .*", has="# VM version: ")
    def java(self, line: Line, version: str) -> None:
        self._java = Labels({"jdk": version})
        self.state(context=self._java)

    @rule(r" *# VM options: (.+)")
    def options(self, line: Line, options: str) -> None:
        self._java |= {"jvm_args": None if options == "<none>" else options}

    @opening(r" *# Threads: (\d+) thread.*", has="# Threads: ")
    def threads(self, line: Line, count: str) -> None:
        self._threads = int(count)

    @opening(r" *# Benchmark mode: (\w+)\W.*", has="# Benchmark mode: ")
    def mode(self, line: Line, word: str) -> None:
        self._mode = _MODES.get(word, word)

    @opening(r" *# Benchmark: (\S+\.\S+)", has="# Benchmark: ")
    def benchmark(self, line: Line, name: str) -> None:
        self._columns = None
        self._trials.append(_Progress(name, self._mode, self._threads, self._java))

    @rule(r" *# Parameters: \((.*)\)")
    def parameters(self, line: Line, text: str) -> None:
        if self._trials:
            self._trials[-1].params = pairs_in(text, " = ")

    @rule(rf" *Iteration +\d+: +({_SCORE}) .*(?:/op|ops/\w+)")
    def iteration(self, line: Line, score: str) -> None:
        if self._trials and not (line.is_cut or self._trials[-1].in_warm_up_fork):
            self._trials[-1].samples.append(_number(score))

    @rule(r" *# (Warmup )?Fork: .*")
    def fork(self, line: Line, warm_up: str | None) -> None:
        if self._trials:
            self._trials[-1].in_warm_up_fork = bool(warm_up)

    @rule(r" *# Warmup Iteration.*(?<!<failure>)")
    def progress(self, line: Line) -> None:
        """Keeps the format open."""

    @rule(r".*<(?:failure>|forked VM failed with exit code \d+>)", has=("<failure>", "<forked VM failed"))
    def failure(self, line: Line) -> None:
        if self._trials and not self._trials[-1].has_failed:
            self._trials[-1].has_failed = True
            self.report_failure(line, self._trials[-1].case)

    @rule(rf" +(?:mean = +)?({_SCORE}) (?:\S+\(99[.,]9%\) \S+ )?(\S+/op|ops/\w+)(?: \[Average\])?")
    def result(self, line: Line, score: str, unit: str) -> None:
        if self._trials and not self._trials[-1].result:
            self._trials[-1].result = line, _number(score), unit

    @opening(
        r" *Benchmark +(?:\(\S+\) +)*Mode +(?:Cnt|Samples) +Score +(?:Score e|E)rror +Units", has="  Units"
    )
    def header(self, line: Line) -> None:
        self._columns = {found[1]: found.end() for found in re.finditer(r"\((\S+)\)", line.text)}

    # A spreadsheet saves it without most of the quotes.
    @opening(r'"?Benchmark"?[,;\t]"?Mode"?[,;\t].*Score Error \(99[.,]9%\).*', has="Score Error (99")
    def csv_header(self, line: Line) -> None:
        self._csv_header = line.text

    @rule(r'(?:"[^"]+"|[^",;\t]++)([,;\t])("?(?:thrpt|avgt|sample|ss)"?\1.*)')
    def csv_row(self, line: Line, separator: str, _: str) -> None:
        if not self._csv_header:
            return
        names, cells = csv_cells(self._csv_header, separator), csv_cells(line.text, separator)
        if separator == "\t":  # trailing tabs were stripped from the line
            cells += [""] * (len(names) - len(cells))
        row = dict(zip(names, cells, strict=True))
        name, _, label = row["Benchmark"].partition(":")
        params = {
            key.removeprefix("Param: "): value for key, value in row.items() if key.startswith("Param: ")
        }
        case, score = case_of(name, params, int(row["Threads"]), row["Mode"]), _number(row["Score"])
        if not (score or label):
            self._too_small(line, case)
        elif not (label and math.isnan(score)):
            self._score(line, case, label, score, row["Unit"], form="csv")

    @opening(rf" *[\w$]+\.\S+ .* (?:thrpt|avgt) .*{_SCORE} +(?:\w+/op|ops/\w+)", has=("  thrpt ", "  avgt "))
    @rule(r" *\S+ .*\b(?:thrpt|avgt|sample|ss) .*")
    def row(self, line: Line) -> None:
        if not (found := _ROW.fullmatch(line.text)):
            return
        name, cells, mode, score, unit = found.groups()
        if self._columns is None and cells.strip():
            raise UnreadableError("the table's header, which names its params, is missing")
        if line.is_cut and not _WHOLE_UNIT.fullmatch(unit):
            raise UnreadableError("its last line may be cut off")
        name, _, label = name.partition(":")
        params = self._params(cells, found.end(1))
        case, value = case_of(name, params, 1, mode), _number(score)
        if not label:
            self._row_trial = self._take_trial(case)
        described: Fields = {"may_omit": _NOT_IN_TABLE}
        if trial := self._row_trial:
            described = {"samples": () if label else trial.samples}
        else:  # the table shortens the package, and does not show the threads
            case = Case(case.model, case.params.without(["package"]), Labels({"shown": name}))
        if not math.isnan(value):
            self._score(line, trial.case if trial else case, label, value, unit, **described)
        elif not label:
            self._too_small(line, case)

    def _too_small(self, line: Line, case: Case) -> None:
        self.warn(line, f"skipped {case.model}, whose score is too small to print. Use a smaller unit (-tu)")

    def _params(self, cells: str, start: int) -> dict[str, str]:
        columns = self._columns or {}
        values = [value for part in cells.strip().split("  ") if (value := part.lstrip(" "))]
        if len(values) != len(columns):
            values = cells.split()
        if len(values) != len(columns):  # some are empty, or hold spaces
            ends = [end - start for end in columns.values()]
            values = [cells[left:right].strip() for left, right in zip([0, *ends], ends, strict=False)]
        return {name: value for name, value in zip(columns, values, strict=True) if value != "N/A"}

    def _take_trial(self, shown: Case) -> _Progress | None:
        for index, trial in enumerate(self._trials):
            model, params, _ = case_of(trial.name, trial.params, 1, trial.mode)
            if model == shown.model and params.without(["package"]) == shown.params.without(["package"]):
                return self._trials.pop(index)
        return None

    @document("primaryMetric", "benchmark")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        line = self.line_of(record["benchmark"])
        case = case_of(
            record["benchmark"], record.get("params") or {}, record.get("threads", 1), record["mode"]
        ).detailed(jdk=record.get("jdkVersion"), jvm_args=" ".join(record.get("jvmArgs") or ()))
        for label, metric in {"": record["primaryMetric"], **record.get("secondaryMetrics", {})}.items():
            samples = [value for fork in metric.get("rawData", ()) for value in numbers_in(fork)]
            score = float(metric["score"])
            if not (label and math.isnan(score)):
                self._score(line, case, label, score, metric["scoreUnit"], samples=samples, form="json")
        self.state(context={"jdk": record.get("jdkVersion")})

    def _score(self, line: Line, case: Case, label: str, value: float, unit: str, **described: Any) -> None:
        # Older versions spell labels `·gc.count` and `method·p0.99`.
        metric = (label and re.sub(r".*[·?\ufffd]", "", label)) or metric_for(unit)
        if metric in ("gc.count", "gc.time"):  # sums over the iterations, which are no samples of them
            described["samples"] = ()
        row = self.report(line, case, metric, value, unit, **described)
        if metric.startswith("gc.") and not metric.endswith(".norm"):
            row.direction = None  # faster code allocates more in a second

    def finish(self) -> None:
        # The run was stopped before its table.
        for trial in self._trials:
            if trial.result:
                line, value, unit = trial.result
                self._score(line, trial.case, "", value, unit, samples=trial.samples)


def case_of(name: str, params: Mapping[str, str], threads: int, mode: str | None = None) -> Case:
    parts, start = name.split("."), 0
    while start < len(parts) - 2 and parts[start] == parts[start].lower():
        start += 1
    case = Case(".".join(parts[start:]), Labels(params))
    package = ".".join(parts[:start])
    return case.labelled(package=package, threads=threads if threads > 1 else None, benchmark_mode=mode)


def _number(score: str) -> float:
    """NaN for a score such as ≈ 10⁻⁴, which gives only an order of magnitude."""
    if " " in score:
        return 0.0 if score.endswith(" 0") else math.nan
    return float(score.replace(",", "."))
