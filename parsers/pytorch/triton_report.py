"""Triton's perf_report: a plot's name, then a pandas table of inputs and one column for each provider."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ...core.labels import Labels
from ...core.metrics import Direction
from ...core.units import unit_named
from ..format import NUMBER, Format, Line, opening, rule

_HIDDEN = "..."  # the name of the column that stands for those that did not fit

_Meaning = tuple[str, Direction]
# Where only the direction is known. A guessed unit would be converted, wrongly, once the script states one.
_A_TIME: _Meaning = "time", "lower"
_A_RATE: _Meaning = "work/s", "higher"
_UNKNOWN_UNIT = "unknown"
_BY_WORDS: list[tuple[str, _Meaning]] = [
    (r"tflops?(?![a-z])", ("TFLOP/s", "higher")),
    (r"gbps|gb/s", ("GB/s", "higher")),
    (r"(?<![a-z])us(?![a-z])", ("us", "lower")),
    (r"(?<![a-z])ms(?![a-z])", ("ms", "lower")),
    (r"bandwidth|throughput|flops", _A_RATE),
    (r"latency|time", _A_TIME),
]
# How steeply values rise with the size, on logarithmic axes.
_LIKE_A_TIME, _LEVEL = 0.7, 0.3

_VALUE = re.compile(rf"{NUMBER}|NaN|None|-?inf")
_WHOLE_FLOAT = re.compile(r"\d+\.0|\d\.\d+e\+\d+")
_LABELLED = re.compile(r"(.+) \(([^()]*(?:\([^()]*\))?)\)")
_PROVIDER = re.compile(r"(?i)triton|torch|blas|cutlass|flash|vllm")
_TELLING = re.compile(r"(?i)perf|bench|flops|gb/s|gbps|latency|kernel|fwd|bwd")


class Column(NamedTuple):
    name: str
    cells: list[str]


def _columns_of(header: str, rows: Sequence[str]) -> list[Column]:
    """Cuts a frame as pandas prints it: the lines are of one length, and each row starts with its index.

    Names and cells can hold spaces, but are aligned to the right: a column ends where every line's word does.
    """
    lines = [header, *(row.lstrip("0123456789").rjust(len(row)) for row in rows)]
    word_ends = [{word.end() for word in re.finditer(r"\S+", line)} for line in lines]
    ends = [
        end
        for end in sorted(set.intersection(*word_ends))
        if any(not line[end : end + 2].strip() for line in lines)
    ]
    cut = ([line[start:end].strip() for line in lines] for start, end in pairwise([0, *ends]))
    return [Column(name, cells) for name, *cells in cut]


class TritonReport(Format):
    name, version = "triton", 3
    reach = 1

    def start(self) -> None:
        self._title = self._header = ""
        self._rows: list[Line] = []
        self._hides_rows = False

    # The table has no fixed text, so its first row is looked for, and the two lines above it.
    @opening(r"0 +\S.*(?:\d|NaN|None|inf)", starts=["0  "])
    def first_row(self, line: Line) -> None:
        self.closed()
        header = self.line_before(line)
        title = header and self.line_before(header)
        if header and title and title.text.endswith(":") and header.text.startswith(" "):
            self._title, self._header = title.text[:-1].strip(), header.text
            self.row(line)
            if header.text.endswith("  \\") and _PROVIDER.search(header.text):
                self.cannot_read(line, "pandas wrapped the table. Set its option display.width higher")
        if not self._rows:
            self.close()

    @rule(r"\d+ +\S.*")
    def row(self, line: Line) -> None:
        if len(line.text) == len(self._header):
            self._rows.append(line)

    @rule(r"\.\.[. ]+")
    def hidden_rows(self, line: Line) -> None:
        self._hides_rows = True

    def closed(self) -> None:
        if self._rows:
            self._read(_columns_of(self._header, [row.text for row in self._rows]))
        self.start()

    def _read(self, columns: list[Column]) -> None:
        title, first = self._title, self._rows[0]
        shown = [column for column in columns if column.name != _HIDDEN]
        inputs, providers, label = _divided(shown)
        if not (inputs and providers and _is_report(title, inputs, providers, label)):
            return
        if self._hides_rows or len(shown) < len(columns):
            self.warn(first, f"pandas hid part of {title!r}, which is lost. Newer Triton prints all of it.")
        unit, better = _stated(label or "") or _worded(title) or self._inferred(inputs, providers)
        added = []
        for n, line in enumerate(self._rows):
            params = Labels({name: _param(cells[n]) for name, cells in inputs})
            for name, cells in providers:
                value = _value(cells[n])
                added.append(self.add(line, title, "value", value, unit, better, params=params, backend=name))
        self.keep_apart(added)

    def _inferred(self, inputs: list[Column], providers: list[Column]) -> tuple[str, Direction | None]:
        """The values may suggest a direction. They never give the unit, which names the series."""
        points = sorted(zip(_sizes(inputs), range(len(self._rows)), strict=True))
        first, last = (_slope(part, providers) for part in (points[: len(points) // 2], _last_step(points)))
        guess: Direction | None = None
        if last > _LIKE_A_TIME and last > first - _LEVEL:
            guess, reason = "lower", "they grow with the size, so they are taken for times"
        elif last < _LEVEL / 2 and first > _LEVEL:
            guess, reason = "higher", "they rise and level off, so they are taken for rates"
        else:
            reason = "which way is better is not known"
        self.warn(
            self._rows[0],
            f"{self._title!r} states no unit for its values: {reason}. Name it in plot_name, as in NAME-ms.",
        )
        return _UNKNOWN_UNIT, guess


def _divided(columns: list[Column]) -> tuple[list[Column], list[Column], str | None]:
    """The inputs, the providers, and the axis label, which newer versions put after each provider's name."""
    count = max(
        (n for n, one in enumerate(columns, 1) if not all(map(_VALUE.fullmatch, one.cells))), default=1
    )
    labels = [found and found[2] for found in (_LABELLED.fullmatch(column.name) for column in columns)]
    if columns and _is_axis_label(labels[-1]):
        while count < len(columns) and not _is_axis_label(labels[count]):
            count += 1
    else:
        while count < len(columns) - 1 and _is_input(columns[count], columns[:count], columns[-1]):
            count += 1
    inputs, providers = columns[:count], columns[count:]
    if len(set(labels[count:])) != 1 or (label := labels[-1]) is None:
        return inputs, providers, None
    return inputs, [Column(name.removesuffix(f" ({label})"), cells) for name, cells in providers], label


def _is_axis_label(text: str | None) -> bool:
    return text is not None and (not text or _stated(text) is not None)


def _is_input(column: Column, earlier: Sequence[Column], last: Column) -> bool:
    """Whole numbers are. So is a fraction, such as a sparsity, that is round, or that tells rows apart."""
    if _PROVIDER.search(column.name) or not (numbers := _numbers(column)):
        return False
    if all(number.is_integer() for number in numbers):
        return True
    repeats = len(set(zip(*(one.cells for one in earlier), strict=True))) < len(numbers)
    return _decimals(column) <= 3 if repeats else _decimals(column) <= 2 < _decimals(last) - 1


def _decimals(column: Column) -> int:
    return max(len(cell.partition(".")[2]) for cell in column.cells)


def _is_report(title: str, inputs: list[Column], providers: list[Column], label: str | None) -> bool:
    """Other programs print data frames too, so this takes two signs."""
    named = any(_PROVIDER.search(provider.name) for provider in providers)
    signs = (
        named,
        named and max(map(_decimals, providers)) > 2,
        all(map(_WHOLE_FLOAT.fullmatch, inputs[0].cells)),  # pandas gives a row of numbers one type
        any(all(n > 0 and n % 8 == 0 for n in _numbers(column)) for column in inputs if _numbers(column)),
        _is_axis_label(label),
        bool(_TELLING.search(title)),
        bool(re.fullmatch(r"\S+[-_]\S+", title)),  # the plot's name is also a file's
    )
    return sum(signs) > 1


def _stated(label: str) -> tuple[str, Direction | None] | None:
    unit = unit_named(label.rpartition("(")[2].rstrip(")"))
    return (unit.name, unit.direction) if unit else _worded(label)


def _worded(text: str) -> _Meaning | None:
    return next((meaning for words, meaning in _BY_WORDS if re.search(words, text.lower())), None)


def _value(cell: str) -> float:
    return math.nan if cell == "None" else float(cell)


def _param(cell: str) -> object:
    return float(cell) if re.fullmatch(r"-?\d+\.\d+(?:e[+-]\d+)?", cell) else cell


def _numbers(column: Column) -> list[float]:
    return [*map(float, column.cells)] if all(re.fullmatch(NUMBER, cell) for cell in column.cells) else []


def _sizes(inputs: list[Column]) -> list[float]:
    """The first input where it rises from row to row. In a grid of several, their product."""
    columns = [numbers for column in inputs if (numbers := _numbers(column)) and min(numbers) > 0]
    if columns and all(low < high for low, high in pairwise(columns[0])):
        return columns[0]
    return [math.prod(column[n] for column in columns) for n in range(len(inputs[0].cells))]


def _last_step(points: list[tuple[float, int]]) -> list[tuple[float, int]]:
    """From about half the largest size on, since one step of a fine sweep is mostly noise."""
    smaller = [point for point in points if point[0] <= points[-1][0] / 2]
    return [*(smaller[-1:] or points[:1]), points[-1]]


def _slope(points: list[tuple[float, int]], providers: list[Column]) -> float:
    """From the first point to the last, each a size and its row. NaN where they are of one size."""
    if not points or points[0][0] == points[-1][0]:
        return math.nan
    (small, first), (large, last) = points[0], points[-1]
    ends = ([_value(one.cells[n]) for n in (first, last)] for one in providers)
    rises = [math.log(high / low) for low, high in ends if 0 < low < math.inf and 0 < high < math.inf]
    return median(rises) / math.log(large / small) if rises else math.nan
