"""pytest-benchmark's table. A test's latency is its median, or its mean where no median is shown."""

import re
from decimal import Decimal

from ..envelope import Line
from ..format import Format, opening
from ..pytorch.torchbench_keys import read_test_name
from ..rules import REACH

_MILLISECONDS = {"s": Decimal(1000), "ms": Decimal(1), "us": Decimal("1e-3"), "ns": Decimal("1e-6")}
# With several tests, each cell gains its ratio to the best, as in "(1.05)" or "(>1000.0)".
_RATIO = re.compile(r"\((?:>?[\d.,]+|inf)\)")
_CELL = re.compile(r"[\d,]{1,30}(?:\.\d{1,30})?|\d+;\d+", re.ASCII)
_SAVED_RUN = re.compile(r"\(\d{4}_.*\)$")


class PytestTable(Format):
    name, version = "pytest-benchmark-table", 1

    @opening(r"Name \(time in (s|ms|us|ns)\) +(.+)", starts=["Name (time"])
    def header(self, line: Line, unit: str, titles: str) -> None:
        self._columns = re.sub(r"\(\w+/s\)", "", titles).split()
        self._statistic = next((name for name in ("Median", "Mean") if name in self._columns), None)
        self._scale = _MILLISECONDS[unit]
        self._last_line, self._has_rows = line.number, False
        if self._statistic:
            self.scan.follower = self._row
        else:
            self.scan.warnings.append(f"line {line.number}: this table shows neither a median nor a mean")

    def _row(self, line: Line) -> bool:
        name, *cells = _RATIO.sub("", line.text).rsplit(maxsplit=len(self._columns)) or [""]
        if len(cells) != len(self._columns) or not all(map(_CELL.fullmatch, cells)):
            if (self._has_rows and line.text.startswith("-----")) or line.number - self._last_line > REACH:
                self.scan.follower = None
            return False
        self._last_line, self._has_rows = line.number, True
        number = cells[self._columns.index(str(self._statistic))].replace(",", "")
        # With --benchmark-compare, the table also holds earlier runs.
        if not _SAVED_RUN.search(name) and number.replace(".", "").isdigit():
            name = name.removesuffix("(NOW)").strip()
            model, fields = read_test_name(name) or (name, {})
            milliseconds = float(Decimal(number) * self._scale)
            self.scan.add(line, model, "latency_ms", milliseconds, fields | {"suite": "pytest-benchmark"})
        return True
