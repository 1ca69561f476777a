"""pytest-benchmark's table and JSON. A test's latency is its median or, where that is not shown, its mean."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...core.labels import NO_LABELS, Labels
from ...core.resolution import last_digit
from ...core.units import convert
from ..format import Line, document, opening, rule
from ..pytorch.torchbench_json import read_test_name
from ..rules import REACH, command_rule
from ..scan import Fields
from ..shell import shown
from .cases import BenchmarkTool, Case, numbers_in, text_of, time_of

_MILLISECONDS = {"s": Decimal(1000), "ms": Decimal(1), "us": Decimal("1e-3"), "ns": Decimal("1e-6")}
_OPS = {"OPS": 1, "OPS (Kops/s)": 1000, "OPS (Mops/s)": 1_000_000}
# The first of these that is shown is read. OPS is the inverse of the mean.
_METRICS = dict.fromkeys(("Median", "Mean", *_OPS), "latency_ms") | {
    "Min": "min_latency_ms",
    "Max": "max_latency_ms",
}
_TITLE = re.compile(r"\w+(?: \(\w+/s\))?")
# With several tests, each cell gains its ratio to the best, as in "(1.05)" or "(>1000.0)".
_RATIO = re.compile(r"\((?:>?[\d.,]+|inf)\)")
_WORD = re.compile(r"\S+")
_CELL = re.compile(r"\d[\d,]{0,30}(?:\.\d{1,30})?|\d+;\d+", re.ASCII)
_SAVED_RUN = re.compile(r"\(\d{4}_.*\)$")


@dataclass(slots=True)
class _Table:
    line: Line
    unit: str
    group: str | None
    header: list[str]  # its lines: several if a terminal wrapped it
    last_line: int
    rule: list[int] = field(default_factory=list)  # the length of each line of dashes under the header
    titles: dict[str, int] = field(default_factory=dict)  # with the column where each ends
    pieces: list[Line] = field(default_factory=list)  # of a wrapped row
    has_rows: bool = False

    @property
    def is_wrapped(self) -> bool:
        return len(self.rule) > 1

    def joined(self, texts: list[str]) -> str:
        return "".join(text.ljust(self.rule[0]) for text in texts).rstrip() if self.is_wrapped else texts[0]


class PytestTable(BenchmarkTool):
    may_omit = "module group chart"
    name, version = "pytest-benchmark-table", 2
    yields_to_patterns = False

    def start(self) -> None:
        self._table: _Table | None = None
        self._group: str | None = None

    invoked = command_rule(
        shown("pytest"), has=("+ pytest ", "$ pytest ", "Run pytest ", "-m pytest ", "run pytest ")
    )

    @opening(r"-+ benchmark(?: '(.*)')?: \d+ tests -*", has=[" benchmark '", " benchmark: "])
    def title(self, line: Line, group: str | None) -> None:
        self.close()
        self._group = group

    @opening(r"Name \(time in (s|ms|us|ns)\).*")
    def header(self, line: Line, unit: str) -> None:
        self.closed()
        self._table = _Table(line, unit, self._group, [line.text], line.number)
        self._group = None

    @rule(r".*")
    def body(self, line: Line) -> None:
        table = self._table
        if table is None or line.number - table.last_line > REACH:
            self.close()
        elif line.text and not line.text.strip("-"):
            if table.has_rows or table.pieces:
                self.close()
            elif not table.titles:
                table.rule.append(len(line.text))
        elif table.is_wrapped:
            self._piece(table, line)
        elif not self._row(table, line, line.text) and not table.rule:
            table.header.append(line.text)

    def _piece(self, table: _Table, line: Line) -> None:
        if table.pieces or line.text:
            table.pieces.append(line)
            if self._row(table, table.pieces[0], table.joined([piece.text for piece in table.pieces])):
                table.pieces.clear()
            elif len(table.pieces) >= len(table.rule):
                self.close()

    def _row(self, table: _Table, line: Line, text: str) -> bool:
        titles = table.titles or _titles(table.joined(table.header))
        cells = list(_WORD.finditer(_RATIO.sub(lambda ratio: " " * len(ratio[0]), text)))[-len(titles) :]
        name = text[: cells[0].start()].strip() if cells and titles else ""
        if not name or "  " in name or not all(_CELL.fullmatch(cell[0]) for cell in cells):
            return False
        # Only its place shows that a cell is whole, and the right one.
        if (table.is_wrapped or line.is_cut) and [cell.end() for cell in cells] != list(titles.values()):
            return False
        table.titles, table.last_line, table.has_rows = titles, line.number, True
        title = next(filter(titles.__contains__, _METRICS), None)
        # With --benchmark-compare, the table also holds earlier runs.
        if title and not _SAVED_RUN.search(name):
            number = cells[list(titles).index(title)][0].replace(",", "")
            case, settings = case_of(name.removesuffix("(NOW)").strip(), table.group)
            if title in _OPS:
                time = 1000 / (Decimal(number) * _OPS[title])
            else:
                time = Decimal(number) * _MILLISECONDS[table.unit]
                settings["resolution"] = last_digit(number) * float(_MILLISECONDS[table.unit])
            case = self.once_in(table.line.number, case)
            self.report(line, case, _METRICS[title], float(time), unit="ms", **settings)
        return True

    def closed(self) -> None:
        table, self._table = self._table, None
        if table is None:
            return
        if table.pieces:
            self.cannot_read(table.pieces[0], "its rows are wrapped or cut off. Use the raw log, or its JSON")
        elif not table.has_rows:
            self.cannot_read(table.line, "no row fits its header")
        elif not table.titles.keys() & _METRICS.keys():
            self.cannot_read(table.line, "it shows no time. Add median to --benchmark-columns")


def _titles(header: str) -> dict[str, int]:
    return {title[0]: title.end() for title in _TITLE.finditer(header, header.index(")"))}


class PytestJson(BenchmarkTool):
    may_omit = "module chart"
    name, version = "pytest-benchmark-json", 2

    @document("machine_info", "benchmarks")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        for test in record["benchmarks"]:
            case, settings = case_of(test.get("fullname") or test["name"], test.get("group"))
            median = convert(float(test["stats"]["median"]), "s", "ms") or 0.0
            samples = [seconds * 1000 for seconds in numbers_in(test["stats"].get("data"))]
            at = self.line_of(test["name"])
            self.report(at, case, "latency_ms", median, samples=samples, form="json", **settings)
        self._state_job(record["machine_info"], record.get("commit_info") or {}, record.get("datetime"))

    def _state_job(self, machine: dict[str, Any], commit: dict[str, Any], time: object) -> None:
        cpu = machine.get("cpu") or {}
        # Outside a repository these are "unversioned" and "(unknown)".
        sha, branch = text_of(commit, "id") or "", text_of(commit, "branch") or "("
        self.state(
            time=time_of(time),
            commit=sha if sha and not sha.strip("0123456789abcdef") else None,
            commit_time=time_of(commit.get("time")),
            branch=None if branch.startswith("(") else branch,
            runner=text_of(machine, "node"),
            context={
                "cpu": cpu.get("brand_raw") or cpu.get("brand"),
                "cpu_count": cpu.get("count"),
                "os": machine.get("system"),
                "arch": machine.get("machine"),
                "python": machine.get("python_version"),
            },
        )


def case_of(node: str, group: str | None) -> tuple[Case, Fields]:
    """From a test's name, or its whole node id, as in `tests/test_io.py::TestIo::test_load[a::b]`."""
    path, bracket, arguments = node.partition("[")
    module, _, function = path.rpartition("::")
    name = function + bracket + arguments
    model, settings = read_test_name(name) or (name, {})
    # With --benchmark-group-by, a table's title repeats the name or a param, and is no group of the JSON.
    repeats_name = group and (group in (function, name, arguments[:-1]) or re.search("::|=", group))
    params = Labels({"module": module, "group": None if repeats_name else group})
    details = Labels({"group": group}) if repeats_name else NO_LABELS
    return Case(model, params, details), {"suite": "pytest-benchmark", **settings}
