"""BenchmarkDotNet's summary table, as CSV or in any of its Markdown dialects, with any choice of columns."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...core.labels import Labels
from ...core.resolution import last_digit
from ...core.units import convert
from ..csv_lines import csv_cells
from ..decimals import decimal_mark, read_number
from ..format import Line, UnreadableError
from .cases import Case

# The first says nothing, and the second changes from run to run.
_UNNAMED_JOB = re.compile(r"DefaultJob|Job-[A-Z]{6}")
_CELL = re.compile(r"(\d[\d.,\s]*?)\s*([^\d.,\s]+)")
_BAR = re.compile(r"\|(?<!\\\|)")
_BOLD = re.compile(r"^(\*\*?)(.*)\1$")
_TITLE = re.compile(r"(.*?)(?: \[(.+)\])?")
_MICROSECONDS = re.compile(r"[^a-zA-Z]+s|Î.s")  # a console in another code page garbles the μ
# Its KB is 1024 bytes.
_BYTES = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
_OWN_COLUMNS = {"Error", "StdErr", "StdDev", "Allocated"}
_JOB_COLUMNS = (
    *("Job", "Runtime", "Toolchain", "Jit", "Platform", "Server", "Concurrent", "Force", "Arguments"),
    *("EnvironmentVariables", "BuildConfiguration", "NuGetReferences", "RunStrategy", "IterationCount"),
    *("LaunchCount", "WarmupCount", "InvocationCount", "UnrollFactor", "IterationTime"),
)


class Amount(NamedTuple):
    value: float  # in nanoseconds or bytes
    resolution: float | None = None


class Row(NamedTuple):
    line: Line
    case: Case
    shown: str  # the cell of its time
    time: Amount | None
    allocated: Amount | None


class Table:
    def __init__(self, header: str, separator: str = "|") -> None:
        self.separator = separator
        self._header = self._cells(header.replace("||", "|"))
        self._lines: list[tuple[Line, list[str]]] = []
        # Other tables too have a Method and a Mean.
        self._is_known = separator != "|" or any(cell.split(" [")[0] in _OWN_COLUMNS for cell in self._header)

    def _cells(self, text: str) -> list[str]:
        if self.separator != "|":
            return csv_cells(text, self.separator)
        cells = _BAR.split(text.strip().removeprefix("|"))[:-1]
        return [
            html.unescape(_BOLD.sub(r"\2", cell) if "*" in cell else cell) for cell in map(str.strip, cells)
        ]

    def take(self, line: Line) -> None:
        if not line.text.strip("-:| "):
            self._is_known |= "- |-" in line.text  # no other writer pads its rule on one side only
        elif len(cells := self._cells(line.text)) == len(self._header):
            self._lines.append((line, cells))

    def _shown(self) -> dict[str, tuple[int, str | None]]:
        """Each title's place and unit."""
        titles = enumerate(map(_TITLE.fullmatch, self._header))
        return {title[1]: (at, title[2]) for at, title in titles if title}

    def _job_columns(self, rows: list[dict[str, str]], titles: list[str]) -> list[str]:
        if self.separator != "|":  # the CSV has every setting
            return titles[titles.index("Job") : titles.index("WarmupCount") + 1]
        # A param can have the name of a job's setting, and then varies within one job.
        jobs = {row.get("Job") for row in rows}
        return [
            title
            for title in titles
            if title in _JOB_COLUMNS and len({(row.get("Job"), row[title]) for row in rows}) == len(jobs)
        ]

    def rows(self, file_name: str) -> Iterator[Row]:
        if not self._is_known:
            return
        shown = self._shown()
        titles = list(shown)
        rows = [
            {title: _with_unit(cells[at], unit) for title, (at, unit) in shown.items()}
            for _, cells in self._lines
        ]
        # The first versions show only the median.
        statistic = "Mean" if "Mean" in titles else "Median"
        start = min(at for at, title in enumerate(titles) if title in ("Mean", "Median"))
        mark, of_job = _decimal_mark(rows, titles[start:], statistic), self._job_columns(rows, titles)
        # An exported table has its type only in its file's name: Namespace.Type-report-github.md.
        exported = re.search(r"(?:^|\.)([^\W\d]\w*)-report[\w-]*\.(?:md|csv)", file_name)
        for (line, _), row in zip(self._lines, rows, strict=True):
            if row["Method"]:
                names = {title: row[title] for title in titles[:start]}
                case = _case(names, of_job, exported[1] if exported else None)
                time, allocated = _time(row[statistic], mark), _bytes(row.get("Allocated", ""), mark)
                yield Row(line, case, row[statistic], time, allocated)


def _with_unit(cell: str, unit: str | None) -> str:
    return f"{cell} {unit}" if unit and cell[-1:].isdigit() else cell


def _decimal_mark(rows: list[dict[str, str]], titles: list[str], statistic: str) -> str:
    numbers = (_CELL.fullmatch(row[title]) for row in rows for title in titles)
    # A time always has decimals, so the comma of 1,234 ms groups no thousands.
    has_commas = all(re.match(r"\d+,\d+\s|NA|$", row[statistic]) for row in rows)
    return decimal_mark(number[1] for number in numbers if number) or ("comma" if has_commas else "point")


def _case(cells: dict[str, str], of_job: list[str], kind: str | None) -> Case:
    model = ".".join(filter(None, [cells.pop("Type", kind), cells.pop("Method")]))
    namespace, _ = cells.pop("Namespace", None), cells.pop("Categories", None)
    settings = {title: cells.pop(title) for title in of_job if title in cells}
    params = Labels({title: value for title, value in cells.items() if value != "?"})
    return in_job(Case(model, params).labelled(package=namespace), settings.pop("Job", ""), settings)


def in_job(case: Case, job: str, settings: Mapping[str, str]) -> Case:
    """A job's name and runtime are labels. Its other settings only keep namesakes apart."""
    runtime = None if job == "DefaultJob" else settings.get("Runtime")  # which is just the host's
    named = case.labelled(job=None if _UNNAMED_JOB.fullmatch(job) else job, Runtime=runtime)
    return named.detailed(**settings)


def nanoseconds(number: str, unit: str) -> Amount:
    """`number` has a decimal point, and no other mark."""
    name = "min" if unit == "m" else "us" if _MICROSECONDS.fullmatch(unit) else unit
    converted = convert(float(number), name, "ns")
    if converted is None:
        raise UnreadableError(f"{unit!r} is no unit of time")
    return Amount(converted, convert(last_digit(number), name, "ns"))


def _time(cell: str, mark: str) -> Amount | None:
    found = _CELL.fullmatch(cell)
    number = found and _with_point(found[1], mark)
    return nanoseconds(number, found[2]) if found and number else None


def _bytes(cell: str, mark: str) -> Amount | None:
    found = _CELL.fullmatch(cell)
    if found and found[2] in _BYTES and (number := _with_point(found[1], mark)):
        return Amount(round(float(number) * _BYTES[found[2]]), last_digit(number) * _BYTES[found[2]])
    return Amount(0) if cell == "-" else None


def _with_point(number: str, mark: str) -> str | None:
    decimals = number.partition("," if mark == "comma" else ".")[2]
    value = read_number(number, mark)
    return None if value is None else f"{value:.{len(decimals)}f}"
