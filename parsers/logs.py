"""Reads a log: blocks of lines, the few candidates among them, and the rules that those match."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ..config import Pattern
from ..records import JobResults, config_of
from .blocks import MAX_LINE_BYTES, TOO_LONG, blocks
from .envelope import Line
from .formats import FORMATS
from .patterns import UserPatterns
from .prefilter import Block, Mask
from .rules import Format, Rules
from .scan import Scan

_MAX_WARNINGS = 20
_LARGE_BUFFER_BYTES = 30 << 20


@dataclass(frozen=True, slots=True)
class ParsedLog:
    jobs: list[JobResults]  # at least one
    warnings: list[str]


def parse_log(
    chunks: Iterable[bytes],
    *,
    patterns: Sequence[Pattern] = (),
    model: str | None = None,
    formats: tuple[type[Format], ...] = FORMATS,
) -> ParsedLog:
    """Reads inflated content, given in chunks of any size. `model` names what the text does not."""
    reader = _LogReader(patterns, formats)
    for data in blocks(chunks):
        reader.read(data)
    jobs = reader.finish()
    for results in jobs:
        results.measurements.sort(key=attrgetter("line"))
        for measurement in results.measurements:
            measurement.model = measurement.model or model
    warnings = reader.warnings
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"and {len(warnings) - _MAX_WARNINGS:,} more warnings"]
    return ParsedLog(jobs, warnings)


_RULES: dict[tuple[type[Format], ...], Rules] = {}


def _rules_of(formats: tuple[type[Format], ...]) -> Rules:
    if formats not in _RULES:
        # Once glibc has freed a large buffer, it keeps such memory for reuse. Until then it hands every
        # block's memory back to the system, and faulting it in again takes longer than sieving it.
        bytes(_LARGE_BUFFER_BYTES)
        _RULES[formats] = Rules(formats)
    return _RULES[formats]


class _LogReader:
    def __init__(self, patterns: Sequence[Pattern], kinds: tuple[type[Format], ...]) -> None:
        self.warnings: list[str] = []
        self._kinds = kinds
        self._rules = _rules_of(kinds)
        self._patterns = UserPatterns(patterns) if patterns else None
        self._jobs: dict[bytes | None, tuple[Scan, list[Format]]] = {}
        self._name: bytes | None = None
        self._scan, self._formats = self._job(None)
        self._next_number = 1

    def _job(self, name: bytes | None) -> tuple[Scan, list[Format]]:
        if name not in self._jobs:
            scan = Scan(self.warnings)
            self._jobs[name] = scan, [kind(scan) for kind in self._kinds]
        return self._jobs[name]

    def read(self, data: bytes) -> None:
        if data.startswith(TOO_LONG):
            limit = f"the limit of {MAX_LINE_BYTES >> 20} MiB"
            self.warnings.append(f"line {self._next_number}: skipped, since it is longer than {limit}")
        block = Block(data, self._next_number)
        search = self._patterns.search if self._patterns else None
        rows, searched = self._rules.sieve.candidates(block, search)
        unread = self._follow(block, 0, searched)
        for row, lines in block.unwrap_each(rows):
            if row >= unread:
                self._read_lines(lines, searched.item(row))
                if self._scan.follower:
                    unread = self._follow(block, row + 1, searched)
        self._next_number += len(block) - (not data.endswith(b"\n"))

    def _follow(self, block: Block, row: int, searched: Mask) -> int:
        """Reads every line while a format asks for them all. Returns the first row left unread."""
        while self._scan.follower and row < len(block):
            self._read_lines(block.unwrap(row), searched.item(row))
            row += 1
        return row

    def _read_lines(self, lines: Iterable[Line], for_patterns: bool) -> None:
        for line in lines:
            if line.job and line.job != self._name:
                self._name = line.job
                self._scan, self._formats = self._job(line.job)
            scan = self._scan
            taken = scan.follower and scan.follower(line)
            if line.echoed or (scan.is_quoted and scan.is_quoted(line)):
                continue
            if not taken:
                self._rules.apply(line, self._formats)
            if for_patterns and self._patterns:
                self._patterns.apply(line, scan)

    def finish(self) -> list[JobResults]:
        own: list[JobResults] = []
        quoted: list[JobResults] = []
        for name, (scan, formats) in self._jobs.items():
            for format_ in formats:
                format_.finish()
            if name:
                scan.facts.setdefault("name", name.decode(errors="replace"))
                scan.facts["service"] = "github"
            if "name" in scan.facts:
                scan.facts.setdefault("test_config", config_of(scan.facts["name"]))
            if scan.measurements or scan.facts or (not scan.parts and len(self._jobs) == 1):
                own.append(JobResults(scan.job(), scan.measurements, (name or b"").decode(errors="replace")))
            quoted += scan.parts
        if len(own) == 1:
            own[0].part = ""
        return own + quoted
