"""Gives each line, and each JSON document, to the rules that match it."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress, count, islice
from typing import Any, NamedTuple

import polars as pl

from .columns import Matches
from .envelope import Line
from .format import Format, UnreadableError
from .line_index import Block
from .prefilter import NO_SEARCHES, Search, Searches, TextSearch
from .rules import Rule
from .scan import Scan

# What a rule raises when the output is not shaped as it expects.
_MISSHAPEN = (
    UnreadableError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    pl.exceptions.PolarsError,
)
# A regex with a backreference, a named group or global flags cannot be joined to others.
_STANDS_ALONE = re.compile(r"\\\d|\(\?(?:[P(]|[a-z]+\))")

# A rule's regex, its format, the rule, and whether a match keeps the format open.
_Attempt = tuple[Callable[[str], re.Match[str] | None], type[Format], Rule, bool]


class _Handler(NamedTuple):
    order: tuple[int, bool, int]
    kind: type[Format]
    rule: Rule


class RuleIndex:
    """The rules of several formats, arranged to be found fast."""

    def __init__(self, formats: Sequence[type[Format]]) -> None:
        self.formats = formats
        handlers = [
            _Handler((place, not rule.is_dense, index), kind, rule)
            for place, kind in enumerate(formats)
            for index, rule in enumerate(kind.rules)
        ]
        self.documents = {Search(None, h.rule.has): h for h in handlers if h.rule.keys}
        self._marks = TextSearch(self.documents, first_only=True)
        of_lines = [h for h in handlers if not h.rule.keys]
        self.searches = {self._search_for(h): h for h in of_lines if h.rule.opens or h.rule.has}
        self._unsearched = [h for h in of_lines if not (h.rule.opens or h.rule.has)]
        # Only a format with a `@rule` or a `closed` method needs to be kept open.
        self._stay_open = {h.kind for h in of_lines if not h.rule.opens}
        self._stay_open |= {kind for kind in formats if kind.closed is not Format.closed}
        self.attempts_for = lru_cache(maxsize=4096)(self._attempts)
        self.screen_for = lru_cache(maxsize=256)(self._screen)

    def _search_for(self, handler: _Handler) -> Search:
        _, kind, rule = handler
        groups = tuple(rule.regex.groupindex.items()) if rule.is_dense else None
        return Search(rule.source, rule.has, rule.starts, rule.ends, is_rule=True, groups=groups, format=kind)

    def _in_order(self, searches: Searches, *opened: type[Format]) -> list[_Handler]:
        """The rules to try on a line, while these formats are open."""
        handlers = [*filter(None, map(self.searches.get, searches)), *self._unsearched]
        return sorted(h for h in handlers if h.rule.opens or h.kind in opened)

    def _attempts(self, searches: Searches, *opened: type[Format]) -> list[_Attempt]:
        return [
            (rule.regex.fullmatch, kind, rule, kind in self._stay_open and not rule.is_dense)
            for _, kind, rule in self._in_order(searches, *opened)
        ]

    def _screen(self, *opened: type[Format]) -> Callable[[str], object]:
        """One regex that matches at least the lines that these formats want, among those not searched for."""
        sources = (h.rule.source for h in self._in_order(NO_SEARCHES, *opened))
        joined = "|".join(".*" if _STANDS_ALONE.search(source) else source for source in sources)
        return re.compile(joined, re.ASCII).fullmatch

    def marked_in(self, text: str) -> list[_Handler]:
        """The rules that may want the JSON in this text."""
        return sorted(map(self.documents.__getitem__, self._marks.present(text.encode())))


class Dispatcher:
    """Runs the formats on one job's lines and JSON."""

    def __init__(self, index: RuleIndex, scan: Scan) -> None:
        self.scan = scan
        self._index = index
        self._formats: dict[type[Format], Format] = {}
        self._dense: dict[Rule, Matches] = {}

    def _format(self, kind: type[Format]) -> Format:
        if kind not in self._formats:
            self._formats[kind] = kind(self.scan)
        return self._formats[kind]

    def read_line(self, line: Line, searches: Searches) -> bool:
        """Returns whether a rule matched it."""
        opened, number, text = self.scan.open, line.number, line.text
        for last in opened.values():
            if number > last:
                self._close_before(line)
                break
        matched = None  # each format gets it once
        for fullmatch, kind, rule, keeps_open in self._index.attempts_for(searches, *opened):
            if kind is matched or not (match := fullmatch(text)):
                continue
            matched, format_ = kind, self._formats.get(kind) or self._format(kind)
            if keeps_open:
                opened[kind] = number + kind.reach
            if line.is_cut and (line.stamp or not kind.is_pasted) and _may_be_cut(match):
                format_.warn(line, "skipped the last line, which has no line feed and so may be cut off")
            elif rule.is_dense:
                self._matches(rule).add_line(line, match.groupdict())
            else:
                try:  # as `_guarded` does, but without the cost of a call
                    rule.method(format_, line, *match.groups())
                except _MISSHAPEN as error:
                    format_.cannot_read(line, _reason(error))
        return matched is not None

    def _close_before(self, line: Line) -> None:
        for format_ in [self._formats[kind] for kind, last in self.scan.open.items() if line.number > last]:
            self._guarded(format_, line, format_.close)

    def next_wanted(self, block: Block, first: int, past: int) -> int:
        """The first of these rows that an open format may match, or that closes one; else `past`."""
        past = max(first, min(past, int(block.numbers.searchsorted(min(self.scan.open.values()), "right"))))
        matches = map(self._index.screen_for(*self.scan.open), block.texts(first, past))
        return next(compress(count(first), matches), past)

    def take_frame(self, search: Search, lines: pl.DataFrame) -> None:
        _, kind, rule = self._index.searches[search]
        if lines.height:
            self._format(kind)
            self._matches(rule).add_frame(lines)

    def _matches(self, rule: Rule) -> Matches:
        if rule not in self._dense:
            self._dense[rule] = Matches(list(rule.regex.groupindex))
        return self._dense[rule]

    def _guarded(self, format_: Format, line: Line, call: Callable[..., None], *arguments: Any) -> bool:
        try:
            call(*arguments)
        except _MISSHAPEN as error:
            format_.cannot_read(line, _reason(error))
            return False
        return True

    def read_record(self, record: dict[str, Any], line: Line, likely: list[_Handler]) -> None:
        matched = None  # each format gets it once
        for _, kind, rule in likely:
            if kind is not matched and rule.keys <= record.keys():
                matched, format_, scan = kind, self._format(kind), self.scan
                rows, parts = len(scan.own.rows), len(scan.parts)
                if not self._guarded(format_, line, rule.method, format_, line, record):
                    del scan.own.rows[rows:]
                    scan.parts = dict(islice(scan.parts.items(), parts))

    def report_invalid(self, text: str, line: Line, likely: list[_Handler]) -> None:
        """Names the format that this JSON most resembles. If it is cut off, one key may be missing."""
        shown = [(sum(f'"{key}"' in text for key in h.rule.keys), h) for h in likely]
        fewest = 0 if line.number == 1 else 2  # within a log, one key is too little to go by
        enough = [
            (count, h)
            for count, h in shown
            if count >= max(len(h.rule.keys) - 1, min(fewest, len(h.rule.keys)))
        ]
        if enough:
            kind = max(enough, key=lambda pair: pair[0])[1].kind
            self._format(kind).cannot_read(line, "its JSON is cut off or not valid")

    def finish(self, last: Line) -> None:
        for kind in self._index.formats:
            if format_ := self._formats.get(kind):
                self._guarded(format_, last, format_.close)
                for rule in filter(self._dense.__contains__, kind.rules):
                    self._guarded(format_, last, rule.method, format_, self._dense.pop(rule).frame())
                self._guarded(format_, last, format_.finish)


def _may_be_cut(match: re.Match[str]) -> bool:
    """Whether a group runs to the line's end, so that more text could have changed it."""
    return any(start < end == len(match.string) for start, end in match.regs[1:])


def _reason(error: Exception) -> str:
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, KeyError):
        return f"it has no {error}"
    return f"it is not laid out as expected ({type(error).__name__}: {str(error)[:200]})"
