"""Gives each line, and each JSON document, to the rules that match it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from .columns import Matches
from .envelope import Line
from .format import Format, UnreadableError
from .prefilter import Search, Searches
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
        self.documents = [h for h in handlers if h.rule.keys]
        self.inner: defaultdict[type[Format], list[_Handler]] = defaultdict(list)
        for handler in handlers:
            if not (handler.rule.keys or handler.rule.opens):
                self.inner[handler.kind].append(handler)
        # Only a format with a `@rule` or a `closed` method needs to be kept open.
        self.stay_open = {kind for kind in formats if self.inner[kind] or kind.closed is not Format.closed}
        self.openings = {self._search_for(h): h for h in handlers if h.rule.opens}
        self.attempts_for = lru_cache(maxsize=4096)(self._in_order)

    def _search_for(self, handler: _Handler) -> Search:
        _, kind, rule = handler
        groups = tuple(rule.regex.groupindex.items()) if rule.is_dense else None
        return Search(rule.source, rule.has, rule.starts, rule.ends, is_rule=True, groups=groups, format=kind)

    def _in_order(self, searches: Searches, *opened: type[Format]) -> list[_Handler]:
        """The rules to try on a line, while these formats are open."""
        handlers = [self.openings[one] for one in searches if one in self.openings]
        handlers += [handler for kind in opened for handler in self.inner[kind]]
        return sorted(handlers)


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

    def read_line(self, line: Line, searches: Searches) -> None:
        if opened := self.scan.open:
            for format_ in [f for f, last in opened.items() if line.number - last > f.reach]:
                self._guarded(format_, line, format_.close)
            attempts = self._index.attempts_for(searches, *map(type, opened))
        else:
            attempts = self._index.attempts_for(searches)
        matched = None  # each format gets it once
        for _, kind, rule in attempts:
            if kind is not matched and (match := rule.regex.fullmatch(line.text)):
                matched = kind
                self._call(kind, rule, line, match)

    def _call(self, kind: type[Format], rule: Rule, line: Line, match: re.Match[str]) -> None:
        format_ = self._formats.get(kind) or self._format(kind)
        if kind in self._index.stay_open and not rule.is_dense:
            self.scan.open[format_] = line.number
        if line.is_cut and (line.stamp or not kind.is_pasted) and _may_be_cut(match):
            format_.warn(line, "skipped the last line, which has no line feed and so may be cut off")
        elif rule.is_dense:
            self._matches(rule).add_line(line, match.groupdict())
        else:
            try:  # as `_guarded` does, but without the cost of a call
                rule.method(format_, line, *match.groups())
            except _MISSHAPEN as error:
                format_.cannot_read(line, _reason(error))

    def take_frame(self, search: Search, lines: pl.DataFrame) -> None:
        _, kind, rule = self._index.openings[search]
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

    def marked_in(self, text: str) -> list[_Handler]:
        """The rules that may want the JSON in this text."""
        return [h for h in self._index.documents if any(mark in text for mark in h.rule.has)]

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
