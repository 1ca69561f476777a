"""airspeed velocity's console output and result files. The value is the median."""

import math
import re
from collections import defaultdict
from itertools import accumulate, product
from typing import Any

from ...core.labels import Labels
from ...core.records import SIDE, Job
from ...core.resolution import last_digit
from ..format import NUMBER, Line, document, opening, rule
from .cases import BenchmarkTool, Case, numbers_in, text_of, time_of

_STEP = r" *\[ *[\d.]+%\] (?:·)+ "
_CELL = re.compile(rf"({NUMBER})(?:±{NUMBER})?([nμum]?s|[mhdkMGTP])?")
# The first versions put the result on the line that announces the benchmark.
_RESULT = re.compile(r"(?:Running )?([\w.]*[._][\w.]*)(?: +(?:(ok|\d+/\d+ failed)|(\S+)))?")
_RULE = re.compile("=[= ]+")
_KIND = re.compile(r"[a-z]+(?=_)|Timeraw|Time|PeakMem|Mem")
_TOOL = re.compile(r"^[a-z]+-(?=py)")  # which made the environment. Old files do not say
_SECONDS = {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SCALES = _SECONDS | {prefix: 1000**power for power, prefix in enumerate("kMGTP", 1)}
_STATUSES = {"failed": "failed", "n/a": "skipped", "skipped": "skipped"}
_KINDS = {
    "time": ("time", "s"),
    "timeraw": ("time", "s"),
    "mem": ("memory", "B"),
    "peakmem": ("peak_memory", "B"),
}


class Asv(BenchmarkTool):
    may_omit = "machine"
    name, version = "asv", 3

    def start(self) -> None:
        self._commit = self._environment = self._benchmark = ""
        self._has_failed = self._is_continuous = False
        self._table: list[str] = []  # its first rule and the lines under it, up to the first row
        self._by_commit: defaultdict[str, list[tuple[Line, Case, str]]] = defaultdict(list)

    @opening(_STEP + r"(.*)", has="%] ·")
    def step(self, line: Line, text: str) -> None:
        self._table = [text] if self._benchmark and _RULE.fullmatch(text) else []
        if self._table:
            if self._has_failed:  # the table says so again, for each param
                self._by_commit[self._commit].pop()
            self._has_failed = False
            return
        self._benchmark = ""
        if commit := re.match(r"For .* commit (?:hash )?([0-9a-f]{7,40})\b", text):
            self._commit = commit[1]
        elif text.startswith("Benchmarking "):
            self._environment = text.removeprefix("Benchmarking ")
        elif result := _RESULT.fullmatch(text):
            self._benchmark, self._has_failed = result[1], result[3] == "failed"
            if result[3]:
                self._keep(line, [], result[3])

    @rule(r" {4,}(\S.*)")
    def table_line(self, line: Line, text: str) -> None:
        """One or more params may run across the top, and then the header has two more lines."""
        table = self._table
        runs_across = len(table) > 1 and table[1].startswith("-- ")
        if table and len(table) < (5 if runs_across else 3):
            table.append(text)
        elif _RULE.fullmatch(text):
            self._table = []
        elif table:
            cells = re.split(" {3,}", text)
            if not runs_across:
                self._keep(line, cells[:-1], cells[-1])
                return
            ends = accumulate(len(column) + 1 for column in table[0].split())
            left = sum(end <= len(table[2].split()[0]) + 1 for end in ends)
            for title, cell in zip(re.split(" {3,}", table[3])[left:], cells[left:], strict=True):
                self._keep(line, [*cells[:left], *title.split(" / ")], cell)

    @opening(
        r" *(?:SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY|BENCHMARKS NOT SIGNIFICANTLY CHANGED)\.",
        has=" SIGNIFICANTLY",
    )
    def verdict(self, line: Line) -> None:
        """Only `asv continuous` prints this. Its last round runs the new commit first, and then the base."""
        self._is_continuous = True

    def _keep(self, line: Line, values: list[str], cell: str) -> None:
        if cell in _STATUSES or _CELL.fullmatch(cell):
            case = _case(self._benchmark, values, self._environment)
            self._by_commit[self._commit].append((line, case, cell))

    def finish(self) -> None:
        commits = {commit: kept for commit, kept in self._by_commit.items() if kept}
        is_pair = self._is_continuous and len(commits) == 2
        sides = dict(zip(commits, ("after", "before"), strict=True)) if is_pair else {}
        for commit, kept in commits.items():
            if len(commits) == 1:
                self.state(commit=commit or None)
                self._report_printed(kept)
            else:
                context = {SIDE: sides[commit]} if sides else {}
                job = Job(commit=commit or None, time=kept[0][0].time, context=context)
                with self.other_job(commit or "unknown", job):
                    self._report_printed(kept)
        lines = (line for kept in commits.values() for line, case, _ in kept if case.model.startswith("..."))
        if shortened := next(lines, None):
            self.warn(
                shortened, "long names are cut short here. Import the results folder, or set COLUMNS=200"
            )

    def _report_printed(self, kept: list[tuple[Line, Case, str]]) -> None:
        for line, case, cell in kept:
            is_cut = case.model.startswith("...")
            case = self.once_in(id(kept), case) if is_cut else case
            if number := _CELL.fullmatch(cell):
                scale = _SCALES.get(number[2], 1)
                value, resolution = float(f"{float(number[1]) * scale:.12g}"), last_digit(number[1]) * scale
                metric, unit = _kind(case.model)
                if is_cut and "." not in case.model[3:] and number[2] in _SECONDS:  # it has lost its time_
                    metric, unit = _KINDS["time"]
                self.report(line, case, metric, value, unit=unit, direction="lower", resolution=resolution)
            else:
                self.report_failure(line, case, _STATUSES[cell])

    @document("commit_hash", "results")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        machine = record.get("params") or {}
        environment = record.get("env_name") or _environment_of(record)
        started = list((record.get("started_at") or {}).values())
        for name, stored in record["results"].items():
            if "result_columns" in record:
                entry = dict(zip(record["result_columns"], stored, strict=False))
            else:  # the first file format
                entry = stored if isinstance(stored, dict) else {"result": stored}
            started.append(entry.get("started_at"))
            self._report_saved(self.line_of(name), name, entry, environment, text_of(machine, "machine"))
        committed = time_of(record.get("date"))
        self.state(
            commit=text_of(record, "commit_hash"),
            commit_time=committed,
            time=min(filter(None, map(time_of, started)), default=committed),
            context={key: machine.get(key) for key in ("cpu", "arch", "os")}
            | {"cpu_count": machine.get("num_cpu")},
        )

    def _report_saved(
        self, line: Line, name: str, entry: dict[str, Any], environment: str, machine: str | None
    ) -> None:
        combinations = list(product(*entry.get("params") or ()))
        results = entry.get("result")
        results = results if isinstance(results, list) else [results] * len(combinations)
        samples = entry.get("samples") or [None] * len(results)
        if numbers_in(samples):  # old files do not nest the samples of a benchmark without params
            samples = [samples]
        metric, unit = _kind(name)
        for values, result, taken in zip(combinations, results, samples, strict=True):
            case = _case(name, list(map(_as_printed, values)), environment, machine)
            if result is None or math.isnan(result):
                self.report_failure(line, case, "failed" if result is None else "skipped", form="json")
            else:
                self.report(line, case, metric, result, unit, "lower", samples=numbers_in(taken), form="json")

    @document("version", has='"param_names"')
    @document("machine", "version", has='"ram"')
    def description(self, line: Line, record: dict[str, Any]) -> None:
        """benchmarks.json and machine.json lie among the results, but hold none and are no tables."""
        is_list = any(isinstance(item, dict) and "param_names" in item for item in record.values())
        if is_list or "ram" in record:
            self.scan.recognised = self.scan.is_description = True


def _case(name: str, values: list[str], environment: str, machine: str | None = None) -> Case:
    # A result file does not hold the params' names, so they get asv's default ones.
    params = {f"param{place}": value for place, value in enumerate(values, 1)}
    return Case(name, Labels(params | {"env": _TOOL.sub("", environment), "machine": machine}))


def _kind(name: str) -> tuple[str, str | None]:
    """The name decides the metric and unit. Results do not hold a track_ benchmark's unit."""
    word = _KIND.match(name.rpartition(".")[2])
    return _KINDS.get(word[0].lower() if word else "", ("value", None))


def _as_printed(value: str) -> str:
    found = re.fullmatch(r"u?'(.*\S.*)'|<class '(.+)'>", value)
    return found[1] or found[2] if found else value


def _environment_of(record: dict[str, Any]) -> str:
    packages = sorted((record.get("requirements") or {}).items())
    return "-".join(
        [f"py{record.get('python', '')}", *(f"{name}{version or ''}" for name, version in packages)]
    )
