"""Finds JSON: a whole file of it, or documents printed among other text."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any

from ..core.errors import LogscanError
from .blocks import BLOCK_BYTES
from .envelope import Line
from .rules import NUMBER, REACH
from .scan import MAX_TEXT

MAX_DOCUMENT_BYTES = 16 << 20
_DEPTH_PROBE = 64 << 10  # characters

# A script such as data.js assigns its document to a name.
_ASSIGNMENT = r"(?:(?:var|let|const) )?[\w.]++ *+= *+"
_FILE_START = re.compile(rf'\s*+(?:{_ASSIGNMENT})?(?=(?:\[\s*+)?\{{\s*+"|(?:\[\s*+){{100}})')
_FIRST_LINE = re.compile(
    rf"(?:[\w .-]++: *+|[A-Z]++ |{_ASSIGNMENT}|\s*+(?:```(?:json)?+ *+)?)"
    rf'((?:\[ *+)?\{{(?: *+".*)?|\[)',
    re.ASCII,
)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# A line of JSON, once NULs stand for its strings.
_SKELETON = re.compile(
    rf"(?:[\s\0{{}}\[\]:,]++|(?:{NUMBER}|true|false|null|NaN|-?Infinity)(?= *[,}}\]]|$))++"
)
_BETWEEN_DOCUMENTS = re.compile(r"[\s,;]*+")
DECODER = json.JSONDecoder(strict=False)


class NestedTooDeepError(LogscanError):
    def __str__(self) -> str:
        return "its JSON is nested past the limit of about 1,000 levels"


def json_start(head: str) -> int | None:
    """Where the JSON starts, in a file that opens with an object or an array of them."""
    found = _FILE_START.match(head)
    return found.end() if found else None


def ends_within(head: str, start: int) -> bool:
    """Whether a file's first document ends within this much of it, as that of JSON Lines does."""
    return next(JsonText.of_file(head, start).records(), None) is not None


class JsonText:
    """One document or several in a row, and the lines that they came from."""

    def __init__(self, text: str, line_at: Callable[[int], Line], start: int = 0) -> None:
        self.text, self._line_at = text, line_at
        self._spellings = [encode_basestring_ascii, encode_basestring]
        self._start = self._end = self._cursor = start
        self.first_line = line_at(start)  # of the document that is being read

    @classmethod
    def of_file(cls, text: str, start: int) -> "JsonText":
        line, counted, end = Line(1, ""), 0, -1  # the last line that was asked for, an offset in it, its end

        def line_at(offset: int) -> Line:
            nonlocal line, counted, end
            if counted <= offset < end:
                return line
            passed = text.count("\n", counted, offset) or -text.count("\n", offset, counted)
            counted, earliest = offset, offset - MAX_TEXT - 1 if offset > MAX_TEXT else 0
            first = text.rfind("\n", earliest, offset) + 1 or earliest
            if (end := text.find("\n", first, first + MAX_TEXT + 1)) >= 0 or len(text) - first <= MAX_TEXT:
                shown = text[first:end] if end >= 0 else text[first:]
            else:  # a very long line is shown from the offset on
                shown = text[offset : offset + 200].partition("\n")[0]
            line = Line(line.number + passed, shown.rstrip())
            return line

        return cls(text, line_at, start)

    @property
    def may_be_too_deep(self) -> bool:
        head = self.text[:_DEPTH_PROBE]
        return sum(map(head.count, "[{")) - sum(map(head.count, "]}")) > 100

    def records(self) -> Iterator[dict[str, Any] | None]:
        """Each object that is a document or an item of one. None, last, if the rest is not valid."""
        while self._start < len(self.text):
            self.first_line = self._line_at(self._start)
            try:
                value, self._end = DECODER.raw_decode(self.text, self._start)
            except RecursionError:
                raise NestedTooDeepError from None
            except ValueError:
                yield None
                return
            self._cursor = self._start
            for item in value if isinstance(value, list) else [value]:
                if type(item) is dict:
                    yield item
            between = _BETWEEN_DOCUMENTS.match(self.text, self._end)
            self._start = between.end() if between else self._end

    def line_of(self, wanted: str) -> Line:
        """The next line of the document that holds this string, or else the first that does."""
        for spell in self._spellings:
            spelt = spell(str(wanted))
            for start in (self._cursor, self._start):
                if (found := self.text.find(spelt, start, self._end)) >= 0:
                    self._cursor = found + 1
                    # Each search in the wrong spelling would read the whole document.
                    if spell is not self._spellings[0]:
                        self._spellings.reverse()
                    return self._line_at(found)
        return self.first_line


class JsonFinder:
    """Gathers the lines of a document in a log, once one of them has shown a key that is wanted."""

    def __init__(self, read: Callable[[JsonText], object], warn: Callable[[Line, str], None]) -> None:
        self._read, self._warn = read, warn
        self.lines: list[tuple[Line, str]] = []  # of the document so far
        self._depth = self._size = 0
        self._seen_until = 0

    def start(self, line: Line, earlier: Iterable[Line]) -> None:
        """`earlier` are the lines before the one with the key, latest first."""
        if not (_as_json(line.text) or _as_first_line(line.text)):
            return
        lines = [line]
        for before in earlier:
            if before.number <= self._seen_until or lines[-1].number - before.number > REACH:
                break
            if _as_json(before.text) or _as_first_line(before.text):
                lines.append(before)
        else:
            # Only the block before this one is kept, and the JSON reaches back to its start.
            if len(lines) > REACH and lines[-1].number > REACH:
                limit = f"the limit of {BLOCK_BYTES >> 20} MiB"
                self._warn(line, f"this JSON may be skipped, since it starts further back than {limit}")
        for one in reversed(lines):
            if not (self.lines and self.follow(one)) and (text := _as_first_line(one.text)):
                self.close()
                if not self._take(one, _as_json(text)):
                    self._read(JsonText(text, lambda _, at=one: at))  # type: ignore[misc]
        self._seen_until = line.number

    def follow(self, line: Line) -> bool:
        """Whether the line goes on with the document. Other output may come in between."""
        last, last_text = self.lines[-1]
        found = _as_json(line.text)
        out_of_place = found and found[0].startswith(("{", "[")) and not last_text.endswith(("[", ",", ":"))
        if (out_of_place and _as_first_line(line.text)) or line.number - last.number > REACH:
            self.close()
            return False
        return not out_of_place and self._take(line, found)

    def _take(self, line: Line, found: tuple[str, str] | None) -> bool:
        if not found:
            return False
        text, skeleton = found
        self.lines.append((line, text))
        self._seen_until = line.number
        self._size += len(text) + 100  # for each line's object, so that many short lines count too
        self._depth += sum(map(skeleton.count, "{[")) - sum(map(skeleton.count, "}]"))
        if self._size > MAX_DOCUMENT_BYTES:
            limit = f"the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"
            self._warn(self.lines[0][0], f"skipped the JSON that starts here, which is larger than {limit}")
            self.lines = []
        if self._depth <= 0 or not self.lines:
            self.close()
        return True

    def close(self) -> None:
        lines, self.lines, self._depth, self._size = self.lines, [], 0, 0
        if lines:
            ends = list(accumulate(len(text) + 1 for _, text in lines))
            self._read(
                JsonText("\n".join(text for _, text in lines), lambda at: lines[bisect_right(ends, at)][0])
            )


def is_json(line: str) -> bool:
    """Whether the line holds a key of a document that would be found."""
    return '":' in line and bool(_as_json(line) or _as_first_line(line))


def _as_json(line: str) -> tuple[str, str] | None:
    """The line's JSON and its skeleton, if it could be part of a document."""
    text = line.strip().rstrip("`;")
    return (text, skeleton) if _SKELETON.fullmatch(skeleton := _STRING.sub("\0", text)) else None


def _as_first_line(line: str) -> str | None:
    found = _FIRST_LINE.fullmatch(line) if "{" in line or line.endswith("[") else None
    return found[1] if found else None
