"""Finds JSON: a whole file of it, or documents printed among other text."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from .envelope import Line
from .format import NUMBER, Format, opening
from .rules import REACH
from .scan import MAX_TEXT

MAX_DOCUMENT_BYTES = 16 << 20

# A script such as data.js assigns its document to a name.
_ASSIGNMENT = r"(?:(?:var|let|const) )?[\w.]++ *+= *+"
_FILE_START = re.compile(rf'\ufeff?\s*+(?:{_ASSIGNMENT})?(?=(?:\[\s*+)?\{{\s*+")')
_OPENING = r'(?:\[ *+)?\{(?: *+".*)?|\['
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# A line of JSON, once NULs stand for its strings.
_SKELETON = re.compile(
    rf"(?:[\s\0{{}}\[\]:,]++|(?:{NUMBER}|true|false|null|NaN|-?Infinity)(?= *[,}}\]]|$))++"
)


def json_start(head: str) -> int | None:
    """Where the JSON starts, in a file that opens with an object or an array of them."""
    found = _FILE_START.match(head)
    return found.end() if found else None


def lines_of_file(text: str) -> Callable[[int], Line]:
    """Gives the line at an offset. Of a very long line, its text is the part from there on."""
    starts: list[int] = []

    def line_at(offset: int) -> Line:
        if not starts:
            starts.extend([0, *(feed.end() for feed in re.finditer("\n", text)), len(text) + 1])
        number = bisect_right(starts, offset)
        start, end = starts[number - 1], starts[number] - 1
        if end - start > MAX_TEXT:
            start, end = offset, min(end, offset + 200)
        return Line(number, text[start:end].rstrip())

    return line_at


class JsonDocuments(Format):
    name, version = "json", 1

    def start(self) -> None:
        self._lines: list[tuple[Line, str]] = []
        self._depth = self._size = 0

    @opening(
        rf"(?:[\w ]++: *+|{_ASSIGNMENT}| *+(?:```(?:json)?+ *+)?)({_OPENING})",
        starts=["{", "[{", "[ {"],
        ends=[": {", "= {", "  {", "[", "}}", "}]"],
    )
    def first_line(self, line: Line, text: str) -> None:
        self.finish()
        if not self._take(line, text):
            self.scan.read_json(text, lambda _: line)
        if self._lines:
            self.scan.follower = self._follow

    def _follow(self, line: Line) -> bool:
        last, last_text = self._lines[-1]
        text = line.text.strip()
        out_of_place = text.startswith(("{", "[")) and not last_text.endswith(("[", ",", ":"))
        if (out_of_place and re.fullmatch(_OPENING, text)) or line.number - last.number > REACH:
            self.finish()
            return False
        return not out_of_place and self._take(line, text)

    def _take(self, line: Line, text: str) -> bool:
        text = text.rstrip("`;")
        skeleton = _STRING.sub("\0", text)
        if not _SKELETON.fullmatch(skeleton):
            return False
        self._lines.append((line, text))
        self._size += len(text) + 100  # a line's own cost, so that short lines are bounded too
        self._depth += sum(map(skeleton.count, "{[")) - sum(map(skeleton.count, "}]"))
        if self._size > MAX_DOCUMENT_BYTES:
            limit = f"the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"
            self.scan.warn(self._lines[0][0], f"skipped the JSON that starts here: it is larger than {limit}")
            self._lines = []
        if self._depth <= 0 or not self._lines:
            self.finish()
        return True

    def finish(self) -> None:
        lines = self._lines
        self.start()
        if self.scan.follower == self._follow:
            self.scan.follower = None
        ends = list(accumulate(len(text) + 1 for _, text in lines))
        self.scan.read_json("\n".join(text for _, text in lines), lambda at: lines[bisect_right(ends, at)][0])
