"""Blocks as terminal text. Words are never cut, so numbers and job ids can be copied whole."""

import os
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, zip_longest
from typing import NamedTuple, TextIO

from .escaping import no_workflow_command, printable
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table

_STYLES = {"good": "32", "bad": "1;31", "warn": "33", "dim": "2", "title": "1"}
_NUMBER = re.compile(r"[-+<>±~]?[\d.,]+(e[-+]\d+)?[%x]?|-|")
_GAP = "  "
_NARROWEST_PROSE = 20
_WIDEST_PARAGRAPH = 100


def write(blocks: Sequence[Block], out: TextIO) -> None:
    colour = out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    out.write(render(blocks, shutil.get_terminal_size().columns, colour))


def render(blocks: Sequence[Block], width: int = 80, colour: bool = False) -> str:
    page = _Page(max(width, 40), colour)
    lines: list[str] = []
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before is not None and not isinstance(before, Heading):
            lines.append("")
        lines += map(str.rstrip, page.lines(block))
    # Wrapping can move any word to the start of a line.
    return no_workflow_command("\n".join([*lines, ""]))


def _text(cell: Cell) -> str:
    return printable(cell.text if isinstance(cell, Span) else cell or "")


def _tone(cell: Cell) -> str | None:
    return cell.tone if isinstance(cell, Span) else None


def _wrap(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False) or [""]


class _Size(NamedTuple):
    widest: int
    narrowest: int

    @classmethod
    def of(cls, column: list[str]) -> "_Size":
        prose = min(max(map(len, column[1:]), default=0), _NARROWEST_PROSE)
        return cls(max(map(len, column)), max(prose, max(map(len, " ".join(set(column)).split()), default=1)))


class _Page:
    def __init__(self, width: int, colour: bool) -> None:
        self.width = width
        self.colour = colour

    def lines(self, block: Block) -> Iterator[str]:
        if isinstance(block, Heading):
            yield from (self._paint(line, "title") for line in _wrap(_text(block.text), self.width))
        elif isinstance(block, Paragraph):
            lines = _wrap(_text(block.text), min(self.width, _WIDEST_PARAGRAPH))
            yield from (self._paint(line, _tone(block.text)) for line in lines)
        elif isinstance(block, Facts):
            yield from self._facts(block.pairs)
        elif isinstance(block, Table):
            yield from self._table(block)
        else:
            yield from (_GAP + line for line in printable(block.text, lines=True).split("\n"))

    def _paint(self, text: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style and text.strip() else text

    def _facts(self, pairs: Sequence[tuple[str, Cell]]) -> Iterator[str]:
        stated = [(_text(label), value) for label, value in pairs if value is not None]
        indent = max((len(label) for label, _ in stated), default=0)
        for label, value in stated:
            for n, line in enumerate(_wrap(_text(value), self.width - indent - len(_GAP))):
                head = ("" if n else label).ljust(indent)
                yield self._paint(head, "dim") + _GAP + self._paint(line, _tone(value))

    def _table(self, table: Table) -> Iterator[str]:
        header = [Span(name, "dim") for name in table.columns]
        rows: list[Sequence[Cell]] = [header, *table.rows]
        by_column = list(zip(*rows, strict=True))
        columns = [list(map(_text, column)) for column in by_column]
        right = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
        sizes = list(map(_Size.of, columns))
        shared = any(above == below for above, below in pairwise(columns[0]))
        widths, start = self._layout(sizes, shared)
        notes_below = False
        if start and table.columns[-1] == "note":
            narrower = self._layout(sizes[:-1], shared)
            if notes_below := start == 2 or not widths or narrower[1] == 0:
                widths, start = narrower
        if widths is None:
            for r, row in enumerate(table.rows):
                yield from [""] * (r > 0)
                yield from self._facts(list(zip(table.columns, row, strict=True)))
            return
        cells = [
            self._column(columns[i], by_column[i], width, right[i]) if i >= start else [()] * len(rows)
            for i, width in enumerate(widths)
        ]
        blanks = [" " * width for width in widths]
        for r, (row, *lines) in enumerate(zip(rows, *cells, strict=True)):
            if start and (r <= 1 or columns[0][r] != columns[0][r - 1]):
                yield from (self._paint(line, _tone(row[0])) for line in _wrap(columns[0][r], self.width))
            if start == 2:
                yield _GAP + self._paint(columns[1][r], _tone(row[1]))
            for parts in zip_longest(*lines):
                yield _GAP.join([part or blank for part, blank in zip(parts, blanks, strict=True)])
            if notes_below and r and columns[-1][r]:
                indent = " " * 5
                for line in _wrap(columns[-1][r], self.width - len(indent)):
                    yield indent + self._paint(line, _tone(row[-1]) or "dim")

    def _column(self, texts: list[str], cells: Sequence[Cell], width: int, right: bool) -> list[list[str]]:
        """The lines of each cell, at the full width."""

        @cache
        def lines(text: str, tone: str | None = None) -> list[str]:
            return [
                self._paint(line.rjust(width), tone)
                if right
                else self._paint(line, tone) + " " * (width - len(line))
                for line in _wrap(text, width)
            ]

        return list(map(lines, texts, map(_tone, cells)) if self.colour else map(lines, texts))

    def _layout(self, columns: list[_Size], shared: bool) -> tuple[list[int] | None, int]:
        """The widths, and how many leading columns get lines of their own. `shared`: rows repeat a name."""
        widths = self._fit(columns)
        # A name that is repeated may not wrap, and no name may take over two lines.
        if widths and widths[0] * (1 if shared else 2) >= columns[0].widest:
            return widths, 0
        widths = self._fit([_Size(1, 1), *columns[1:]])
        if widths or not shared or len(columns) < 3:
            return widths, 1
        return self._fit([_Size(0, 1), _Size(0, 1), *columns[2:]]), 2

    def _fit(self, columns: list[_Size]) -> list[int] | None:
        """Column widths that fit the page, narrowing the widest prose first, or None."""
        widths, floors = map(list, zip(*columns, strict=True))
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - self.width
        if excess > max(sum(widths) - sum(floors), 0):
            return None
        for _ in range(excess):
            widths[max(range(len(widths)), key=lambda i: widths[i] - floors[i])] -= 1
        return widths
