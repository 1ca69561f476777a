"""Reads a log: blocks of lines, the few candidates among them, and the rules that those match."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ..config import Pattern
from ..records import config_of
from .blocks import MAX_LINE_BYTES, TOO_LONG, blocks
from .dispatch import Dispatcher, index_of
from .documents import lines_of_file
from .envelope import Line
from .format import Format
from .patterns import UserPatterns
from .prefilter import Block, Mask
from .registry import all_formats
from .results import ParsedJob
from .scan import Scan

_MAX_WARNINGS = 20


@dataclass(frozen=True, slots=True)
class ParsedLog:
    jobs: list[ParsedJob]  # at least one
    warnings: list[str]
    recognised: bool  # by a format that comes before tables


def parse_log(
    chunks: Iterable[bytes],
    *,
    patterns: Sequence[Pattern] = (),
    model: str | None = None,
    formats: tuple[type[Format], ...] | None = None,
    name: str = "",
) -> ParsedLog:
    """Reads inflated content, given in chunks of any size. `model` names what the text does not."""
    reader = _LogReader(patterns, formats or all_formats(), name)
    for data in blocks(chunks):
        reader.read(data)
    return reader.finish(model)


def parse_json(text: str, start: int, *, model: str | None = None, name: str = "") -> ParsedLog:
    """Reads a file that holds only JSON from `start` on."""
    reader = _LogReader((), all_formats(), name)
    line_at = lines_of_file(text)
    reader.job.read_json(text[start:], lambda offset: line_at(start + offset))
    return reader.finish(model)


class _LogReader:
    def __init__(self, patterns: Sequence[Pattern], formats: tuple[type[Format], ...], name: str) -> None:
        self._warnings: list[str] = []
        self._file_name = name.replace("\\", "/").rpartition("/")[2]
        self._index = index_of(formats)
        self._patterns = UserPatterns(patterns) if patterns else None
        self._jobs: dict[bytes | None, Dispatcher] = {}
        self._name: bytes | None = None
        self._block: Block | None = None
        self._before_block: Line | None = None
        self._next_number = 1
        self.job = self._job(None)

    def _job(self, name: bytes | None) -> Dispatcher:
        if name not in self._jobs:
            scan = Scan(self._warnings, self._file_name)
            scan.line_before = self._line_before
            self._jobs[name] = Dispatcher(self._index, scan)
        return self._jobs[name]

    def _line_before(self, line: Line) -> Line | None:
        row = line.number - self._next_number
        return self._block.unwrap(row - 1)[-1] if self._block and row > 0 else self._before_block

    def read(self, data: bytes) -> None:
        if data.startswith(TOO_LONG):
            limit = f"the limit of {MAX_LINE_BYTES >> 20} MiB"
            self._warnings.append(f"line {self._next_number}: skipped, since it is longer than {limit}")
        self._block = block = Block(data, self._next_number)
        search = self._patterns.search if self._patterns else None
        rows, has_text, searched = self._index.prefilter.candidates(block, search)
        unread = self._follow(block, 0, has_text, searched)
        for row, lines in block.unwrap_each(rows):
            if row >= unread:
                self._read_lines(lines, has_text.item(row), searched.item(row))
                unread = self._follow(block, row + 1, has_text, searched)
        self._before_block = block.unwrap(len(block) - 1)[-1]
        self._next_number += len(block) - (not data.endswith(b"\n"))

    def _follow(self, block: Block, row: int, has_text: Mask, searched: Mask) -> int:
        """Reads every line while a format asks for them all. Returns the first row left unread."""
        while (self.job.scan.follower or self.job.scan.open) and row < len(block):
            self._read_lines(block.unwrap(row), has_text.item(row), searched.item(row))
            row += 1
        return row

    def _read_lines(self, lines: Iterable[Line], has_text: bool, for_patterns: bool) -> None:
        for line in lines:
            if line.job and line.job != self._name:
                self._name, self.job = line.job, self._job(line.job)
            scan = self.job.scan
            taken = scan.follower and scan.follower(line)
            if line.echoed or (scan.is_quoted and scan.is_quoted(line)):
                continue
            if not taken:
                self.job.read_line(line, has_text)
            if for_patterns and self._patterns:
                self._patterns.apply(line, scan)

    def finish(self, model: str | None) -> ParsedLog:
        own: list[ParsedJob] = []
        quoted: list[ParsedJob] = []
        for name, dispatcher in self._jobs.items():
            dispatcher.finish(self._before_block or Line(1, ""))
            scan = dispatcher.scan
            if name:
                scan.facts.setdefault("name", name.decode(errors="replace"))
                scan.facts["service"] = "github"
            if "name" in scan.facts:
                scan.facts.setdefault("test_config", config_of(scan.facts["name"]))
            parts = [part for part in scan.parts.values() if part.count]
            if scan.own.count or scan.facts or (not parts and len(self._jobs) == 1):
                own.append(scan.finish())
                own[-1].part = (name or b"").decode(errors="replace")
            else:
                scan.finish()
            quoted += parts
        if len(own) == 1:
            own[0].part = ""
        for parsed in own + quoted:
            parsed.rows.sort(key=attrgetter("line"))
            for row in parsed.rows:
                row.model = row.model or model
        warnings = self._warnings
        if len(warnings) > _MAX_WARNINGS:
            warnings[_MAX_WARNINGS:] = [f"and {len(warnings) - _MAX_WARNINGS:,} more warnings"]
        return ParsedLog(own + quoted, warnings, any(job.scan.recognised for job in self._jobs.values()))
