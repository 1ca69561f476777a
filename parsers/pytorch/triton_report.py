"""Triton's perf_report: a plot's name, then a pandas table of sizes and one column for each provider."""

import math
import re
from itertools import pairwise
from statistics import median

from ...metrics import Direction
from ...units import unit_named
from ..format import NUMBER, Format, Line, opening, rule

_VALUE = re.compile(r"-?\d+\.\d{2,}(?:e[+-]\d+)?|NaN|-?inf")
_SIZE = re.compile(r"\d+\.0|\d\.\d+e\+\d+")
_LABELLED = re.compile(r"(.+) \(([^()]*(?:\([^()]*\))?)\)")
_TELLING = re.compile(r"(?i)triton|torch|cublas|perf|bench|flops|gb/s|latency|kernel")
_BY_TITLE: list[tuple[str, str, Direction]] = [
    (r"tflops", "TFLOP/s", "higher"),
    (r"gbps|gb/s|bandwidth", "GB/s", "higher"),
    (r"(?<![a-z])us(?![a-z])", "us", "lower"),
    (r"(?<![a-z])ms(?![a-z])|latency|time", "ms", "lower"),
]
# How steeply values rise with the size, on logarithmic axes.
_LIKE_A_TIME, _LEVEL = 0.7, 0.3


class TritonReport(Format):
    name, version = "triton", 1
    reach = 1

    def start(self) -> None:
        self._title = ""
        self._columns: list[str] = []
        self._rows: list[tuple[Line, list[str]]] = []

    # The table has no fixed text, so its first row is looked for, and the two lines above it.
    @opening(r"(0 +\S.*(?:\d|NaN))", starts=["0  "])
    def first_row(self, line: Line, text: str) -> None:
        self.closed()
        header = self.line_before(line)
        title = header and self.line_before(header)
        if (
            header
            and title
            and title.text.endswith(":")
            and len(header.text) == len(text)
            and header.text[0] == " "
        ):
            # Columns are aligned to the right, and their names can hold spaces.
            self._ends = [cell.end() for cell in re.finditer(r"\S+(?: \S+)*?(?=  |$)", text)]
            self._title, self._columns = title.text[:-1].strip(), self._cut(header.text)
            self.row(line, text)
        else:
            self.close()

    @rule(r"((?:\d+|\.\.) +\S.*)")
    def row(self, line: Line, text: str) -> None:
        if self._columns and len(text) == self._ends[-1] and not text.startswith(".."):
            self._rows.append((line, self._cut(text)))

    def _cut(self, text: str) -> list[str]:
        return [text[start:end].strip() for start, end in pairwise(self._ends)]

    def closed(self) -> None:
        title, columns, rows = self._title, self._columns, self._rows
        self.start()
        cells = list(zip(*(row for _, row in rows), strict=True))
        measured = [n for n, column in enumerate(cells) if n and all(map(_VALUE.fullmatch, column))]
        # Other programs print data frames too. Triton's sizes are floats, unless some are text.
        if not measured or not (_SIZE.fullmatch(cells[0][0]) or _TELLING.search(" ".join([title, *columns]))):
            return
        labelled = [_LABELLED.fullmatch(columns[n]) for n in measured]
        labels = {found and found[2] for found in labelled}
        label = labels.pop() if len(labels) == 1 else None
        providers = [
            found[1] if found and label is not None else columns[n]
            for n, found in zip(measured, labelled, strict=True)
        ]
        unit, direction = self._meaning(
            rows[0][0], title, label or "", cells[0], [cells[n] for n in measured]
        )
        for line, row in rows:
            params = {
                name: _whole(cell)
                for name, cell in zip(columns[: measured[0]], row, strict=False)
                if name != "..."
            }
            for n, provider in zip(measured, providers, strict=True):
                self.add(
                    line,
                    title,
                    "value",
                    float(row[n]),
                    unit=unit,
                    direction=direction,
                    params=params,
                    backend=provider,
                )

    def _meaning(
        self, line: Line, title: str, label: str, sizes: tuple[str, ...], values: list[tuple[str, ...]]
    ) -> tuple[str | None, Direction | None]:
        """Newer versions put the axis label in each column's name. Older ones do not state the unit."""
        if unit := unit_named(label.rpartition("(")[2].rstrip(")")):
            return unit.name, unit.direction
        for words, name, direction in _BY_TITLE:
            if re.search(words, (label or title).lower()):
                return name, direction
        first, last = (_slope(sizes, values, part) for part in (slice(len(sizes) // 2), slice(-2, None)))
        guess: tuple[str | None, Direction | None] = None, None
        if last > _LIKE_A_TIME and last > first - _LEVEL:
            guess, reason = ("ms", "lower"), "they grow with the size, so they are taken for times in ms"
        elif last < _LEVEL / 2 and first > _LEVEL:
            guess, reason = ("work/s", "higher"), "they rise and level off, so they are taken for rates"
        else:
            reason = "which way is better is not known"
        self.warn(
            line, f"{title!r} does not state its values' unit: {reason}. Name it in plot_name, as in NAME-ms."
        )
        return guess


def _whole(cell: str) -> object:
    return float(cell) if _SIZE.fullmatch(cell) else cell


def _slope(sizes: tuple[str, ...], columns: list[tuple[str, ...]], part: slice) -> float:
    """NaN where there are too few rows, or they are not in order of size."""
    xs = [float(size) for size in sizes[part] if re.fullmatch(NUMBER, size)]
    ends = [(float(column[part][0]), float(column[part][-1])) for column in columns if len(xs) > 1]
    rises = [math.log(high / low) for low, high in ends if low > 0 and high > 0]
    return median(rises) / math.log(xs[-1] / xs[0]) if rises and xs[-1] > xs[0] > 0 else math.nan
