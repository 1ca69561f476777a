"""pytest-benchmark's table. A test's latency is its median or, where that is not shown, its mean."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from ...core.flat_keys import USUAL_LABELS
from ...core.records import Measurement
from ..format import Format, Line, opening, rule
from ..pytorch.torchbench_keys import read_test_name
from ..rules import REACH
from ..scan import Fields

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
_NUMBER = re.compile(r"\d[\d,]{0,30}(?:\.\d{1,30})?", re.ASCII)
_CELL = re.compile(rf"{_NUMBER.pattern}|\d+;\d+", re.ASCII)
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
    rows: list[Measurement] = field(default_factory=list)
    has_rows: bool = False

    @property
    def is_wrapped(self) -> bool:
        return len(self.rule) > 1

    def joined(self, texts: list[str]) -> str:
        return "".join(text.ljust(self.rule[0]) for text in texts).rstrip() if self.is_wrapped else texts[0]


class PytestTable(Format):
    may_omit = USUAL_LABELS
    name, version = "pytest-benchmark-table", 1
    yields_to_patterns = False

    def start(self) -> None:
        self._table: _Table | None = None
        self._group: str | None = None
        self._tables: list[_Table] = []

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
        cells = list(re.finditer(r"\S+", _RATIO.sub(lambda ratio: " " * len(ratio[0]), text)))[-len(titles) :]
        name = text[: cells[0].start()].strip() if cells and titles else ""
        if not name or "  " in name or not all(_CELL.fullmatch(cell[0]) for cell in cells):
            return False
        # Only its place shows that a cell is whole, and the right one.
        if (table.is_wrapped or line.is_cut) and [cell.end() for cell in cells] != list(titles.values()):
            return False
        table.titles, table.last_line, table.has_rows = titles, line.number, True
        shown = next((title for title in _METRICS if title in titles), None)
        # With --benchmark-compare, the table also holds earlier runs.
        if shown and not _SAVED_RUN.search(name):
            number = Decimal(cells[list(titles).index(shown)][0].replace(",", ""))
            time = 1000 / (number * _OPS[shown]) if shown in _OPS else number * _MILLISECONDS[table.unit]
            name = name.removesuffix("(NOW)").strip()
            model, settings = read_test_name(name) or (name, {})
            described: Fields = {"unit": "ms", "suite": "pytest-benchmark", **settings}
            table.rows.append(self.add(line, model, _METRICS[shown], float(time), **described))
        return True

    def closed(self) -> None:
        table, self._table = self._table, None
        if table is None:
            return
        self._tables.append(table)
        if table.pieces:
            self.cannot_read(table.pieces[0], "its rows are wrapped or cut off. Use the raw log, or its JSON")
        elif not table.has_rows:
            self.cannot_read(table.line, "no row fits its header")
        elif not table.titles.keys() & _METRICS.keys():
            self.cannot_read(table.line, "it shows no time. Add median to --benchmark-columns")

    def finish(self) -> None:
        """A name in two groups, or twice in one table, is two tests."""
        groups: defaultdict[object, set[str | None]] = defaultdict(set)
        for table in self._tables:
            for row in table.rows:
                groups[row.model, row.labels].add(table.group)
        for table in self._tables:
            for row in table.rows:
                if len(groups[row.model, row.labels]) > 1:
                    row.labels |= {"group": table.group}
            self.keep_apart(table.rows)


def _titles(header: str) -> dict[str, int]:
    return {title[0]: title.end() for title in _TITLE.finditer(header, header.index(")"))}
