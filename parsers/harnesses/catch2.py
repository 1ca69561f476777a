"""Catch2's console tables of benchmarks, versions 2 and 3. The value is the mean."""

import re

from ...core.labels import Labels
from ..format import NUMBER, Line, opening, rule
from .cases import BenchmarkTool, Case, program_name

_TIME = rf"({NUMBER}|-?(?i:nan|inf)) (ns|us|ms|s|m)"
_NAME = r"((?: *+[^ ]++)*?) ++"  # word by word, which is many times faster than (.*?)
_FIRST_ROW = re.compile(rf"{_NAME}\d++ ++\d++ ++{_TIME}")
_MEAN_ROW = re.compile(rf"{_NAME}{_TIME} ++{_TIME} ++{_TIME}")
_FAILURE = re.compile(rf"{_NAME}Benchmark failed \(.*")
_PARTED = re.compile(r"\S.*  ")
_DASHES = re.compile(r"( *+)(-{20,})")
# The three columns of numbers and the gaps between them. Names wrap in what is left.
_NUMBERS_WIDTH = 44


class Catch2(BenchmarkTool):
    may_omit = "test_case executable chart"
    name, version = "catch2", 4

    def start(self) -> None:
        self._test_case: str | None = None
        self._title: list[str] | None = None  # while between the two rules around a test case's name
        self._in_header = self._in_table = self._has_analysis = False
        self._width = self._indent = self._run = 0
        self._executable: str | None = None
        self._parted = ""  # a name after which the benchmark printed something
        self._above: list[str] = []  # lines that may start a wrapped name
        self._awaited: str | None = None  # the benchmark whose mean comes next

    @opening(r" *(\S+) is a Catch2? v\S+ host application\.", has=" host application.")
    def banner(self, line: Line, executable: str) -> None:
        self.closed()
        self._executable, self._run = program_name(executable), line.number

    @opening(
        r" *benchmark name +samples +iterations +(?:estimated|est run time|mean)", has="benchmark name  "
    )
    def header(self, line: Line) -> None:
        self._in_header, self._title = True, None
        self._has_analysis = not line.text.endswith("mean")

    @rule(r" *+={20,}")
    def totals(self, line: Line) -> None:
        self.close()

    def closed(self) -> None:
        self._in_header = self._in_table = False
        self._title = self._test_case = self._awaited = None

    @rule(r".*")
    def any_line(self, line: Line) -> None:
        if dashes := _DASHES.fullmatch(line.text):
            self._indent = len(dashes[1])
            self._dashes(len(dashes[2]))
        elif self._in_table:
            self._table_line(line, line.text[self._indent :])
        elif self._title is not None:
            self._title.append(line.text.strip())

    def _dashes(self, width: int) -> None:
        self._in_table, self._above, self._awaited, self._parted = self._in_header, [], None, ""
        if self._in_header:
            self._in_header, self._width = False, width - _NUMBERS_WIDTH
        elif self._title is None:
            self._title = []
        else:
            self._test_case, self._title = " ".join(self._title), None

    def _table_line(self, line: Line, text: str) -> None:
        if self._awaited and (row := _MEAN_ROW.fullmatch(text)):
            self._mean(line, f"{self._awaited} {row[1]}".strip(), row[2], row[3])
            self._awaited = None
        elif row := _FIRST_ROW.fullmatch(text):
            name = self._whole_name(row[1])
            if not name:
                self.cannot_read(line, "other output parts this result from its name")
            elif self._has_analysis:
                self._awaited = name
            elif not (line.is_cut and row[3] == "m"):
                self._mean(line, name, row[2], row[3])
        elif row := _FAILURE.fullmatch(text):
            name, self._awaited = self._awaited or self._whole_name(row[1]), None
            if name:
                self.report_failure(line, self._case(name))
        elif not self._parted and _PARTED.fullmatch(cell := text[: self._width + 2]):
            self._parted = self._whole_name(cell)
        else:
            self._above = [*self._above, text] if 0 < len(text) <= self._width + 1 else []

    def _whole_name(self, last_line: str) -> str:
        name = last_line.strip()
        # A line above is part of the name only if the next word would not have fitted on it.
        while name and self._above and len(f"{self._above[-1]} {name.split()[0]}") > self._width:
            name = _rejoined(self._above.pop(), name, self._width)
        name, self._above, self._parted = name or self._parted, [], ""
        return name

    def _case(self, name: str) -> Case:
        case = Case(name, Labels({"test_case": self._test_case, "executable": self._executable}))
        return self.once_in(self._run, case)

    def _mean(self, line: Line, name: str, value: str, unit: str) -> None:
        unit = "min" if unit == "m" else unit
        self.report(line, self._case(name), "time", float(value), unit=unit)


def _rejoined(above: str, below: str, width: int) -> str:
    """A long word is broken at punctuation, or else anywhere, with a hyphen."""
    if " " not in above:
        if len(above) == width and above.endswith("-"):
            return above[:-1] + below
        if above[-1] in ".:/-=" or below[0] in "[({<":
            return above + below
    return f"{above} {below}"
