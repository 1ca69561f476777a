"""Reads tables that are drawn in a log, with bars, boxes or spaces."""

import re
from collections.abc import Sequence

from ..core.metrics import words_of
from ..core.units import direction_of, unit_named
from .labelled_lines import (
    CELL,
    STATISTIC,
    UNIT,
    Number,
    Statement,
    is_counter,
    is_of_one_run,
    label_name,
    split_unit,
    unscaled,
)

BAR = "[|│┃║]"
RULE = r"[\s|:+=_~─-╿-]*+"
_BAR, _RULE = re.compile(BAR), re.compile(RULE)
_AMOUNT = re.compile(rf"({CELL})(?: ?(?:±|\+/?-) ?[\d.]++)?(?: ?({UNIT}))?(?: ?(?:±|\+/?-|\().*)?")
_VALUE = re.compile(r"(?i)|values?|results?|score|dataloader 0")
_AMOUNT_OF_WORK = re.compile(
    r"\b(?:count|calls|iterations|iters|samples|requests|runs|rounds|total|num of)\b"
)
_PROGRESS = re.compile(r":(?<=\S:) +\d+%[| ].*")
_DTYPE = re.compile(r"[A-Za-z]+\d+\w*")
_OF_METRICS = ("metric", "metrics", "statistic", "measure")


def cells_of(text: str) -> list[str]:
    """The cells between bars; none if the line has no bar."""
    cells = _BAR.split(text.strip())
    inner = cells[cells[0] == "" : len(cells) - (cells[-1] == "")]
    return [cell.replace("`", "").strip(" \t*") for cell in inner] if cells[1:] else []


def amount_in(cell: str) -> tuple[str, str | None] | None:
    """A cell's number as printed, and its unit."""
    found = _AMOUNT.fullmatch(unscaled(cell))
    return (found[1], found[2]) if found and (not found[2] or unit_named(found[2])) else None


class DrawnTable:
    """Follows a log's lines, and pairs each row of a table with its header."""

    def __init__(self) -> None:
        self.header: str | None = None
        self._names: list[str] = []  # the header's, if it has bars
        self._above: list[str] = []

    def row(self, text: str) -> list[tuple[str, str]] | None:
        """Each header with its cell, if the line is a row. Empty cells at its start repeat those above."""
        if _RULE.fullmatch(text):  # or a blank line
            return None
        text = _PROGRESS.sub("", text)
        for names, cells in self._splits(text):
            if len(names) == len(cells) > 1 and any(map(amount_in, cells)):
                blank = next(n for n, cell in enumerate(cells) if cell)
                self._above = cells = self._above[:blank] + cells[len(self._above[:blank]) :]
                return list(zip(names, cells, strict=True))
        cells = cells_of(text)
        if not (self._above and cells and len(cells) == len(self._above)):  # else a row with no number
            is_header = not any(map(amount_in, cells[-1:])) and not re.search(
                r"[:=] ?\d|(?<![\w.@])\d+\.\d+(?![\d%])", text
            )
            self.header, self._names, self._above = text if is_header else None, cells, []
        return None

    def _splits(self, text: str) -> list[tuple[list[str], list[str]]]:
        if not self.header:
            return []
        if self._names:
            return [(self._names, cells_of(text))]
        # Spaces within a cell are told from those between cells by the number of columns.
        headers, rows = (
            [re.split(gap, line.strip()) for gap in (r"\s{2,}|\t", r"\s++(?![(\[]|[nuµm]?s\b)")]
            for line in (self.header, text)
        )
        has_gaps = headers[0][1:] or (rows[0][1:] and headers[1][2:])
        if not has_gaps or "=" in text:
            return []
        pairs = [(names, row) for names in headers for row in rows if len(names) > 1]
        # pandas prints no header over its index.
        unnamed = [(["", *names], row) for names, row in pairs if self.header[0].isspace()]
        return [(names, row) for names, row in pairs + unnamed if not any(cell.endswith(":") for cell in row)]


def read_row(row: Sequence[tuple[str, str]]) -> Statement:
    """The columns before the first result are inputs. A metric is named by its column, or else by its row."""
    said = Statement()
    amounts = [amount_in(cell) for _, cell in row]
    # "Precision" heads results, or fp16 and int8.
    results = [n for n, (name, cell) in enumerate(row) if _names_result(name) and not _DTYPE.fullmatch(cell)]
    first_input = next((n for n, (name, _) in enumerate(row) if name), 0)
    numbers = (n for n, amount in enumerate(amounts) if amount and n > first_input)
    first_result = results[0] if results else next(numbers, len(row) - 1)
    details = ""
    names, metric, stated_unit = [], "", None
    for n, ((name, cell), amount) in enumerate(zip(row, amounts, strict=True)):
        words, is_measured = words_of(name), bool(amount and re.search(r"\.\d*[1-9]|\.00", cell))
        if words in ("unit", "units"):
            stated_unit = cell or None
        elif is_counter(name) and (counted := re.match(r"\d{1,15}(?:\.\d+)?", cell.replace(",", ""))):
            said.step.append(float(counted[0]))
        elif not cell or (n not in results and not is_measured and said.take_setting(name, cell)):
            continue
        elif n < first_result and not amount:
            if words in _OF_METRICS or (n == 0 and direction_of(*split_unit(cell))):
                metric = cell
            elif not is_of_one_run(name):
                names.append(cell)
        elif n < first_result and (n == 0 or not is_measured) and not _AMOUNT_OF_WORK.search(words):
            if not words:  # an index, or a name that is a number
                details = cell
            elif not is_of_one_run(name):
                said.settings[label_name(words)] = cell.removesuffix(".0")
        elif amount:
            label, unit = split_unit(name)
            if said.numbers and all(re.fullmatch(STATISTIC, one) for one in (label, said.numbers[-1].label)):
                unit = unit or said.numbers[-1].unit  # Min (sec), Max, Average
            said.numbers.append(Number(label, amount[0], amount[1] or unit, details=details))
    if not metric and len(said.numbers) == 1 and _VALUE.fullmatch(said.numbers[0].label) and names:
        metric = names.pop()
    for number in said.numbers:
        number.subject = " ".join(names)
        if metric:
            _name_by_row(number, metric)
        number.unit = number.unit or stated_unit
    said.numbers = [number for number in said.numbers if number.label]
    return said


def _names_result(header: str) -> bool:
    label, unit = split_unit(header)
    is_size = words_of(label).endswith(("size", "bytes"))
    return bool(
        re.fullmatch(f"{STATISTIC}|(?i:value)", label) or (not is_size and (unit or direction_of(label)))
    )


def _name_by_row(number: Number, metric: str) -> None:
    label, unit = split_unit(metric)
    if re.fullmatch(STATISTIC, number.label):
        label = f"{label} {number.label}"
    elif direction_of(number.label, number.unit) and not _VALUE.fullmatch(number.label):
        number.subject = f"{number.subject} {metric}".strip()
        return
    elif not _VALUE.fullmatch(number.label):
        number.subject = f"{number.subject} {number.label}".strip()
    number.label, number.unit = label, number.unit or unit
