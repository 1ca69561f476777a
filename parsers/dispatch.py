"""Gives each line, and each JSON document, to the rules that match it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from .columns import DenseLines
from .envelope import Line
from .format import Format, UnreadableError
from .prefilter import WINDOW, Prefilter
from .prefixes import prefix_ends
from .rules import Rule
from .scan import Opened, Scan
from .search import TextSearch

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_LARGE_BUFFER_BYTES = 30 << 20
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_DOCUMENTS = re.compile(r"[\s,;]*+")
# What a rule raises when the output is not shaped as it expects.
_MISSHAPEN = (UnreadableError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class _Handler(NamedTuple):
    order: tuple[int, int]
    kind: type[Format]
    rule: Rule


def _edge(text: str) -> bytes:
    return text.encode().translate(_DIGITS_AS_ZEROS)


class RuleIndex:
    """The rules of several formats, arranged to be found fast."""

    def __init__(self, formats: Sequence[type[Format]]) -> None:
        self.formats = formats
        handlers = [
            _Handler((place, index), kind, rule)
            for place, kind in enumerate(formats)
            for index, rule in enumerate(kind.rules)
        ]
        self.documents = [h for h in handlers if h.rule.keys]
        self.inner: defaultdict[type[Format], list[_Handler]] = defaultdict(list)
        by_text: defaultdict[str, list[_Handler]] = defaultdict(list)
        for handler in handlers:
            if handler.rule.opens:
                for text in handler.rule.has:
                    by_text[text].append(handler)
            elif handler.rule.regex:
                self.inner[handler.kind].append(handler)
        self.search, self._by_text = TextSearch(list(by_text)), list(by_text.values())
        self._by_edge = [
            (
                h,
                tuple(_edge(t)[:WINDOW] for t in h.rule.starts),
                tuple(_edge(t)[-WINDOW:] for t in h.rule.ends),
            )
            for h in handlers
            if h.rule.starts or h.rule.ends
        ]
        self.prefilter = Prefilter(
            starts=(start for _, starts, _ in self._by_edge for start in starts),
            ends=(end for _, _, ends in self._by_edge for end in ends),
            search=self.search,
        )
        self._with_edges = lru_cache(maxsize=8192)(self._find_by_edges)

    def _find_by_edges(self, edges: bytes) -> list[_Handler]:
        return [h for h, starts, ends in self._by_edge if edges.startswith(starts) or edges.endswith(ends)]

    def handlers_for(self, text: str, has_text: bool, opened: Iterable[Format]) -> list[_Handler]:
        found = self._with_edges(_edge(f"{text[:WINDOW]}\n{text[-WINDOW:]}"))
        if not (has_text or opened):
            return found
        more = {handler for format_ in opened for handler in self.inner[type(format_)]}
        if has_text:
            more.update(h for which, _ in self.search.find(text.encode()) for h in self._by_text[which])
        return sorted(more.union(found))


_INDEXES: dict[tuple[type[Format], ...], RuleIndex] = {}


def index_of(formats: tuple[type[Format], ...]) -> RuleIndex:
    if formats not in _INDEXES:
        # Once glibc has freed a large buffer, it keeps such memory for reuse. Until then it hands every
        # block's memory back to the system, and faulting it in again takes longer than searching it.
        bytes(_LARGE_BUFFER_BYTES)
        _INDEXES[formats] = RuleIndex(formats)
    return _INDEXES[formats]


class Dispatcher:
    """The formats at work on one job."""

    def __init__(self, index: RuleIndex, scan: Scan) -> None:
        self.scan = scan
        self._index = index
        self._formats: dict[type[Format], Format] = {}
        self._dense: dict[Rule, DenseLines] = {}
        scan.read_json = self.read_json

    def _format(self, kind: type[Format]) -> Format:
        if kind not in self._formats:
            self._formats[kind] = kind(self.scan)
        return self._formats[kind]

    def read_line(self, line: Line, has_text: bool) -> None:
        """`has_text` says that it holds a fixed text of some opening rule."""
        opened = self.scan.open
        if opened:
            for format_ in [f for f, at in opened.items() if line.number - at.last_line > f.reach]:
                self._guarded(format_, line, format_.close)
        served = None
        for handler in self._index.handlers_for(line.text, has_text, opened):
            if handler.kind is not served and self._try(handler, line):
                served = handler.kind

    def _try(self, handler: _Handler, line: Line) -> bool:
        _, kind, rule = handler
        assert rule.regex
        text, parts, match = line.text, 0, None
        if rule.starts or rule.ends:
            match = rule.regex.fullmatch(text)
        elif rule.has:
            for parts, start in enumerate(prefix_ends(text)):  # noqa: B007
                if match := rule.regex.fullmatch(text[start:]):
                    break
        elif at := self.scan.open.get(self._formats[kind]):
            parts = at.prefix_parts
            *_, start = islice(prefix_ends(text), parts + 1)
            match = rule.regex.fullmatch(text[start:])
        if not match:
            return False
        format_ = self._format(kind)
        if match.string is not text:
            line = replace(line, text=match.string, prefix=text[: len(text) - len(match.string)])
        if self._index.inner[kind] or kind.closed is not Format.closed:
            self.scan.open[format_] = Opened(line.number, parts)
        if line.is_cut and not (rule.starts or rule.ends) and _may_be_cut(match):
            format_.warn(line, "skipped the last line, which has no line feed and so may be cut off")
            return True
        if rule.is_dense:
            self._dense.setdefault(rule, DenseLines(rule.regex)).add(line, match)
        else:
            self._guarded(format_, line, rule.method, format_, line, *match.groups())
        return True

    def _guarded(self, format_: Format, line: Line, call: Callable[..., None], *arguments: Any) -> bool:
        try:
            call(*arguments)
        except _MISSHAPEN as error:
            format_.cannot_read(line, _reason(error))
            return False
        return True

    def read_json(self, text: str, line_at: Callable[[int], Line]) -> None:
        """Reads one document or several in a row. `line_at` gives the line of an offset in the text."""
        likely = [h for h in self._index.documents if any(mark in text for mark in h.rule.has)]
        start = cursor = 0

        def line_of(wanted: str) -> Line:
            nonlocal cursor
            spelt = json.dumps(wanted, ensure_ascii=text.isascii())
            if (found := text.find(spelt, cursor, end)) < 0 and (found := text.find(spelt, start, end)) < 0:
                return line_at(start)
            cursor = found + 1
            return line_at(found)

        self.scan.line_of = line_of
        while likely and start < len(text):
            try:
                value, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                marks = {h.kind: sum(f'"{key}"' in text for key in h.rule.keys) for h in likely}
                kind = max(marks, key=marks.__getitem__)
                self._format(kind).cannot_read(line_at(start), "its JSON is cut off or not valid")
                return
            cursor = start
            for record in value if isinstance(value, list) else [value]:
                if isinstance(record, dict):
                    self._read_record(record, line_at(start), likely)
            start = _BETWEEN_DOCUMENTS.match(text, end).end()  # type: ignore[union-attr]

    def _read_record(self, record: dict[str, Any], line: Line, likely: list[_Handler]) -> None:
        served = None
        for _, kind, rule in likely:
            if kind is not served and rule.keys <= record.keys():
                served, format_, scan = kind, self._format(kind), self.scan
                rows, parts = len(scan.own.rows), len(scan.parts)
                if not self._guarded(format_, line, rule.method, format_, line, record):
                    del scan.own.rows[rows:]
                    scan.parts = dict(islice(scan.parts.items(), parts))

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
