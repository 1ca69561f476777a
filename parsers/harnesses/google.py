"""Google Benchmark's console table and JSON. Every repetition is a row; aggregates are not benchmarks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from ...core.labels import Labels
from ...core.metrics import Direction
from ...core.resolution import last_digit
from ...core.units import unit_in_name
from ..format import NUMBER, Line, document, opening, rule
from ..scan import check_limit
from ..shell import shown
from .cases import BenchmarkTool, Case, program_name, text_of, time_of

_TIME = rf"({NUMBER}|-?(?i:nan|inf)) (ns|us|ms|s|%)"
_COUNTER = rf"({NUMBER})(?:([kKMGTPEmunpf])(i?))?(/s|s|%)?"
_ARGUMENT = re.compile(r"([A-Za-z_]\w*):([^:]+)")
_SCALES = dict(zip("fpnum_kMGTPE", range(-5, 7), strict=True)) | {"K": 1}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_USUAL_AGGREGATES = ("mean", "median", "stddev", "cv")
# An aggregate shows its number of repetitions where a benchmark shows its iterations.
_USUAL_REPETITIONS = 100
_NOT_COUNTERS = frozenset(
    (
        *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
        *("iterations", "real_time", "cpu_time"),
    )
)


class Quantity(NamedTuple):
    metric: str
    result: float | str
    unit: str | None = None
    direction: Direction | None = None
    resolution: float | None = None


@dataclass(slots=True)
class RunReport:
    """A row of the table, or an item of the JSON."""

    line: Line
    name: str
    iterations: int | None
    quantities: list[Quantity]
    aggregate: str | None = None  # the end of its name, if it is one

    @property
    def benchmark(self) -> str:
        return self.name.removesuffix(f"_{self.aggregate}") if self.aggregate else self.name


class GoogleBenchmark(BenchmarkTool):
    may_omit = "executable chart"  # the executable is named on stderr
    name, version = "google-benchmark", 5
    reach = 1000  # benchmarks may log between the rows

    def start(self) -> None:
        self._entries: list[RunReport] = []
        self._columns: list[str] = []
        self._results = 0
        self._unit: str | None = None  # the first version has it in the header
        self._executable: str | None = None
        self._running = Line(0, "")
        self._date: tuple[int, datetime | None] = 0, None

    @opening(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d)", ends=["0+00:00", "0-00:00"])
    def date(self, line: Line, stamp: str) -> None:
        self._date = line.number, time_of(stamp)
        self.scan.intercept = self.scan.intercept or self._after_date
        if not self._entries:
            self.close()

    def _after_date(self, line: Line) -> bool:
        """A line that only a carriage return ends is out of the reach of `line_before`."""
        self._running, self.scan.intercept = line, None
        return False

    @opening(r"Run on \((\d+) X [\d.]+ MHz CPU ?s?\)", has="Run on (")
    def machine(self, line: Line, cpus: str) -> None:
        self.closed()
        before = self._running if self._running.number == line.number else self.line_before(line)
        running = re.search(r"Running (.+)", before.text) if before else None
        self._executable, self.command = running[1] if running else None, None
        # No fixed text marks the command, but only the date lies between it and the executable's name.
        for _ in range(2):
            before = before and self.line_before(before)
            if running and before and (command := re.fullmatch(shown(re.escape(running[1])), before.text)):
                self.note_command(before, command[1])
        self.state(
            time=self._date[1] if line.number - self._date[0] <= 2 else None, context={"cpu_count": cpus}
        )

    @opening(r" *Benchmark +Time(?:\((ns)\))? +CPU(?:\(ns\))? +Iterations(.*)", has=" Iterations")
    def header(self, line: Line, unit: str | None, counters: str) -> None:
        self._unit = unit
        titles = counters.removesuffix(" UserCounters...")
        self._columns = _column_names(titles)
        if titles and not self._columns:
            self.warn(line, "skipped the counters, since the header does not show where each name ends")

    @rule(rf" *+(\S[^ ]*+(?: ++[^ ]++)*?) ++{_TIME} ++{_TIME} ++(\d+)( .*)?")
    def row(self, line: Line, name: str, real: str, unit: str, cpu: str, cpu_unit: str, *rest: str) -> None:
        iterations, counters = rest
        quantities = []
        if unit != "%":
            quantities.append(Quantity("time", float(real), unit, None, last_digit(real)))
            quantities.append(Quantity("cpu_time", float(cpu), cpu_unit, None, last_digit(cpu)))
            quantities += self._counters(counters) if counters else ()
        # Rows are added only at the table's end, which is too late to refuse a huge one.
        self._results += 0 if name.endswith(_USUAL_AGGREGATES) else len(quantities)
        check_limit(self._results)
        self._entries.append(RunReport(line, name, int(iterations), quantities))

    @rule(r" *((?:\S|(?<=,) )+) +(\d+) +(\d+) +(\d+)( .*)?")
    def row_without_units(self, line: Line, name: str, real: str, cpu: str, *rest: str) -> None:
        if self._unit:
            self.row(line, name, real, self._unit, cpu, self._unit, *rest)

    @rule(r" *(\S.*?) +(ERROR OCCURRED|SKIPPED): '.*")
    def stopped(self, line: Line, name: str, words: str) -> None:
        status = "skipped" if words == "SKIPPED" else "failed"
        self._entries.append(RunReport(line, name, None, [Quantity("run_status", status)]))

    def _counters(self, text: str) -> Iterator[Quantity]:
        # Older versions print these two without their names.
        if "B/s" in text or " items/s" in text:
            text = re.sub(r" +([\d.]+[kMGT]?)B/s", r" bytes_per_second=\1/s", text)
            text = re.sub(r" +([\d.]+[kMGT]?) items/s", r" items_per_second=\1/s", text)
        if not self._columns:
            for name, *number in re.findall(rf" ([^=\s\d][^=]*|\d[^=\s]*)={_COUNTER}(?!\S)", text):
                yield _counter(name, *number)
            return
        cells = [re.fullmatch(_COUNTER, cell) for cell in text.split()]
        numbers = cells[: cells.index(None)] if None in cells else cells
        if len(numbers) >= len(self._columns):
            yield from (
                _counter(name, *cell.groups())
                for name, cell in zip(self._columns, numbers, strict=False)
                if cell
            )

    def closed(self) -> None:
        entries, self._entries = self._entries, []
        self._report(entries, mark_aggregates(entries), self._executable, form=None)

    @document("benchmarks", "context", has=('"num_cpus"', '"cpu_time"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        items = [item for item in record["benchmarks"] if item.keys().isdisjoint(("big_o", "rms"))]
        check_limit(2 * sum("aggregate_name" not in item for item in items))  # a time and a CPU time each
        entries = [_entry(self.line_of(item["name"]), item) for item in items]
        unclear = None if all("run_type" in item for item in items) else mark_aggregates(entries)
        context = record["context"]
        self._report(entries, unclear, text_of(context, "executable"), form="json")
        self.state(
            time=time_of(context.get("date")),
            runner=text_of(context, "host_name"),
            context={"cpu_count": context.get("num_cpus")},
        )

    def _report(
        self, entries: list[RunReport], unclear: RunReport | None, executable: str | None, form: str | None
    ) -> None:
        if unclear:
            self.warn(
                unclear.line, f"skipped {unclear.name}, which may be the first of some cut-off aggregates"
            )
        program, path = program_name(executable), Labels({"path": executable})
        for case, entry in results_of([entry for entry in entries if entry is not unclear], program):
            shared = self.description_of_case(Case(case.model, case.params, path), {"form": form})
            for metric, value, unit, better, digit in entry.quantities:
                self.add(entry.line, case.model, metric, value, unit, better, digit, described_as=shared)


def mark_aggregates(entries: Sequence[RunReport]) -> RunReport | None:
    """Tells aggregates from benchmarks such as rolling_mean. Returns the last entry if it may be either."""
    base, count = None, None
    for index, entry in enumerate(entries):
        stem, _, ending = entry.name.rpartition("_")
        if base and entry.name.startswith(f"{base}_") and entry.iterations in (count, 0):
            entry.aggregate = entry.name[len(base) + 1 :]
            continue
        base = None
        if ending != "mean":
            continue
        after = entries[index + 1] if index + 1 < len(entries) else None
        follows_repetitions = index > 1 and entries[index - 1].name == entries[index - 2].name == stem
        starts_aggregates = after and after.name in (f"{stem}_{name}" for name in _USUAL_AGGREGATES[1:])
        if follows_repetitions or (after and starts_aggregates and after.iterations in (entry.iterations, 0)):
            entry.aggregate, base, count = ending, stem, entry.iterations
        elif not after and 1 < (entry.iterations or 0) <= _USUAL_REPETITIONS:
            return entry
    return None


def results_of(entries: Sequence[RunReport], program: str | None = None) -> Iterator[tuple[Case, RunReport]]:
    """The repetitions. Where only aggregates were kept, their median, or else their mean."""
    kinds = ("mean", "median", None)  # each replaces the one before
    best = {entry.benchmark: kind for kind in kinds for entry in entries if entry.aggregate == kind}
    for entry in entries:
        if best.get(name := entry.benchmark) == entry.aggregate:
            function, slash, arguments = name.partition("/")
            rest, params = _arguments(slash + arguments, program)
            yield Case(function + rest, params), entry


@lru_cache(maxsize=1 << 12)
def _arguments(text: str, program: str | None) -> tuple[str, Labels]:
    """`/size:64/stable` leaves `/stable` in the model, and gives the param size=64."""
    kept, params = [], {}
    for part in text.split("/"):
        pair = _ARGUMENT.fullmatch(part)
        if pair and pair[1] not in params:
            params[pair[1]] = pair[2]
        else:
            kept.append(part)
    return "/".join(kept), Labels({"executable": program, **params})


def _entry(line: Line, item: dict[str, Any]) -> RunReport:
    if item.get("error_occurred") or item.get("skipped"):
        status = "failed" if item.get("error_occurred") else "skipped"
        return RunReport(line, item["name"], None, [Quantity("run_status", status)])
    unit = item.get("time_unit", "ns")
    quantities = [
        Quantity("time", float(item["real_time"]), unit),
        Quantity("cpu_time", float(item["cpu_time"]), unit),
    ]
    for name, value in item.items():
        if name not in _NOT_COUNTERS and type(value) in (int, float):
            quantities.append(Quantity(name, value, _unit_of(name)))
    return RunReport(line, item["name"], item.get("iterations"), quantities, item.get("aggregate_name"))


def _counter(name: str, number: str, prefix: str | None, binary: str | None, kind: str | None) -> Quantity:
    # Older versions scale bytes_per_second by 1024 without saying so.
    step = 1024.0 if binary or name == "bytes_per_second" else 1000.0
    scale = step ** _SCALES[prefix or "_"]
    value = float(f"{float(number) * scale:.12g}")
    direction: Direction | None = "higher" if kind == "/s" else "lower" if kind == "s" else None
    return Quantity(name, value, _unit_of(name), direction, last_digit(number) * scale)


@lru_cache(maxsize=256)
def _unit_of(counter: str) -> str | None:
    """From the name alone, since the JSON does not say which counters are rates."""
    known = unit_in_name(counter)
    return _RATES.get(counter) or (known.name if known else None)


def _column_names(header: str) -> list[str]:
    """The names over tabular counters. Each is padded to 10 characters, and may hold spaces."""
    names = [name.strip() for name in re.findall(r" (.{9}\S+)", header)]
    is_right = "".join(f" {name:>10}" for name in names) == header and names == sorted(names)
    return names if is_right and not any("  " in name for name in names) else []
