"""Reads a log: blocks of lines, the few candidates among them, and the rules and patterns for those."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter

import polars as pl

from ..core.config import Pattern
from .blocks import MAX_LINE_BYTES, TOO_LONG, blocks
from .dispatch import Dispatcher, RuleIndex
from .documents import JsonFinder, JsonText, NestedTooDeepError
from .envelope import Line
from .format import Format
from .line_index import Block
from .patterns import PatternReader, PatternSet
from .prefilter import NO_SEARCHES, Candidates, Prefilter, Search, Searches
from .prefixes import Prefixes
from .registry import all_formats
from .results import ParsedFile, ParsedJob
from .scan import Scan

_MAX_WARNINGS = 20
_FEW_LINES = 4


class _Grammar:
    """The rules, the patterns and the prefilter that finds their lines."""

    def __init__(self, formats: tuple[type[Format], ...], patterns: tuple[Pattern, ...]) -> None:
        self.rules, self.patterns = RuleIndex(formats), PatternSet(patterns)
        keys = [key for search in self.rules.documents for key in search.has]
        self.json = Search(None, has=tuple(dict.fromkeys([*keys, *self.patterns.json_keys])))
        json = [self.json] if self.json.has else []
        self.prefilter = Prefilter([*self.rules.searches, *self.patterns.all_searches, *json])


_grammar: Callable[..., _Grammar] = cache(_Grammar)


def prepare(patterns: Sequence[Pattern] = (), formats: tuple[type[Format], ...] | None = None) -> _Grammar:
    """Does once what every file needs. Call it before forking, so that each process does not repeat it."""
    return _grammar(formats or all_formats(), tuple(patterns))


class _JobReader:
    def __init__(self, grammar: _Grammar, scan: Scan) -> None:
        self.scan, self._rules = scan, grammar.rules
        self.formats = Dispatcher(grammar.rules, scan)
        self.patterns = PatternReader(grammar.patterns, scan)
        self.json = JsonFinder(self._read_printed_json, scan.warn)

    def _read_printed_json(self, source: JsonText) -> None:
        try:
            self.read_json(source)
        except NestedTooDeepError as error:
            self.scan.warn(source.first_line, f"skipped, since {error}")

    def read_json(self, source: JsonText, *, is_file: bool = False) -> bool:
        """Returns False if it is not valid. JSON that no rule or pattern wants is not decoded."""
        likely = self._rules.marked_in(source.text)
        self.scan.line_of = source.line_of
        for record in source.records() if likely or self.patterns.maps_json or source.may_be_too_deep else ():
            if record is None:
                self.formats.report_invalid(source.text, source.first_line, likely)
                self.patterns.report_invalid(source.text, source.first_line)
                return False
            if not self.patterns.read_record(record, line := source.first_line, is_file):
                self.formats.read_record(record, line, likely)
        return True


class LogReader:
    """Reads inflated content, given in chunks of any size. `model` names what the text does not."""

    def __init__(
        self,
        patterns: Sequence[Pattern] = (),
        formats: tuple[type[Format], ...] | None = None,
        name: str = "",
        model: str | None = None,
        decimal: str | None = None,
    ) -> None:
        self._grammar = prepare(patterns, formats)
        self._warnings: list[str] = []
        self._file_name = name.replace("\\", "/").rpartition("/")[2]
        self._model, self._decimal = model, decimal
        self._jobs: dict[bytes | None, _JobReader] = {}
        self._name: bytes | None = None
        self._job = self._job_named(None)
        self._blocks: list[Block] = []  # the one being read, and the one before
        self._quoted: list[int] = []  # lines of that block
        self._prefixes = Prefixes()
        self._next_number = 1
        self._is_json = False

    def _job_named(self, name: bytes | None) -> _JobReader:
        if name not in self._jobs:
            scan = Scan(self._warnings, self._file_name, self._model, self._decimal)
            scan.line_before = lambda line: next(self._lines_before(line), None)
            self._jobs[name] = _JobReader(self._grammar, scan)
        return self._jobs[name]

    def read_json(self, text: str, start: int) -> bool:
        """Reads a file that holds only JSON from `start` on; `read` then adds only what patterns find."""
        self._is_json = True
        return self._job.read_json(JsonText.of_file(text, start), is_file=True)

    def read(self, chunks: Iterable[bytes]) -> None:
        for data in blocks(chunks):
            if data.startswith(TOO_LONG):
                limit = f"the limit of {MAX_LINE_BYTES >> 20} MiB"
                self._warnings.append(f"line {self._next_number}: skipped, since it is longer than {limit}")
            block = Block(data, self._next_number, self._prefixes)
            self._blocks = [block, *self._blocks[:1]]
            self._read_block(block, self._grammar.prefilter.candidates(block))
            self._next_number = block.numbers.item(-1) + data.endswith(b"\n")

    def _read_block(self, block: Block, found: Candidates) -> None:
        self._quoted.clear()
        found.offer_to_whole_lines(block, self._grammar.json)  # JSON may start in an earlier part
        rows, unread = sorted(found.rows), 0
        empty_groups = found.empty_groups(block, rows)
        for row in rows:
            if row < unread:
                continue
            if self._job.scan.open or self._wants_every_line(is_quoting=True):
                if unread < row:
                    self._read_between(block, found, unread, row)
            elif row in empty_groups:  # a step matters only for the candidates in it
                unread = empty_groups[row] + 1
                continue
            unread = row + 1
            self._read_line(block.line(row), found.rows[row])
        self._read_between(block, found, unread, len(block))
        for search, frame in found.frames.items():
            printed = frame.filter(~pl.col("line").is_in(self._quoted)) if self._quoted else frame
            if search in self._grammar.patterns.searches:
                self._job.patterns.take_frame(search, printed)
            elif not self._is_json:
                self._job.formats.take_frame(search, printed)

    def _wants_every_line(self, *, is_quoting: bool) -> object:
        job, scan = self._job, self._job.scan
        return scan.intercept or job.json.lines or job.patterns.is_in_table or (is_quoting and scan.is_quoted)

    def _read_between(self, block: Block, found: Candidates, row: int, past: int) -> None:
        """Reads the rows between candidates, while a format or a JSON document is open."""
        misses = 0
        while row < past:
            # After a few lines of other output, there are likely to be many.
            if not (misses < _FEW_LINES and self._job.scan.open) and not self._wants_every_line(
                is_quoting=bool(found.frames)
            ):
                row = self._job.formats.next_wanted(block, row, past) if self._job.scan.open else past
                if row == past:
                    return
            misses = 0 if self._read_line(block.line(row), NO_SEARCHES) else misses + 1
            row += 1

    def _read_line(self, line: Line, searches: Searches) -> bool:
        """Returns whether a rule matched it."""
        if line.job and line.job != self._name:
            self._name, self._job = line.job, self._job_named(line.job)
        job, grammar = self._job, self._grammar
        scan, is_matched = job.scan, False
        taken = self._is_json or (scan.intercept and scan.intercept(line))
        if line.echoed or (scan.is_quoted and scan.is_quoted(line)):
            self._quoted.append(line.number)
            return False
        if not (taken or (job.json.lines and job.json.follow(line))):
            if grammar.json in searches:
                job.json.start(line, self._lines_before(line))
            is_matched = job.formats.read_line(line, searches)
        if searches and grammar.patterns.searches:
            job.patterns.read_line(line, searches)
        if grammar.patterns.labelled and not taken:
            job.patterns.read_labels(line, searches, self._lines_before(line))
        return is_matched

    def _lines_before(self, line: Line) -> Iterator[Line]:
        """Latest first, as far back as the block before this one."""
        for block in self._blocks:
            yield from block.lines_before(line.number)

    def finish(self) -> ParsedFile:
        own: list[ParsedJob] = []
        quoted: list[ParsedJob] = []
        for name, job in self._jobs.items():
            job.json.close()
            job.formats.finish(Line(self._next_number, ""))
            scan = job.scan
            if name:
                scan.facts.setdefault("name", name.decode(errors="replace"))
                scan.facts["service"] = "github"
            parsed = scan.finish()
            job.patterns.finish()
            parts = [part for part in scan.parts.values() if part.count]
            if parsed.count or scan.facts or (not parts and len(self._jobs) == 1):
                parsed.part = (name or b"").decode(errors="replace")
                own.append(parsed)
            quoted += parts
        # Formats and their Scan refer to each other, so what they hold would wait for the garbage collector.
        self._blocks.clear()
        recognised = any(job.scan.recognised for job in self._jobs.values())
        is_description = self._is_json and self._job.scan.is_description and not self._job.scan.own.count
        for job in self._jobs.values():
            vars(job.scan).clear()
            vars(job).clear()
        if len(own) == 1:
            own[0].part = ""
        for parsed in own + quoted:
            parsed.rows.sort(key=attrgetter("line"))
            if self._model:
                parsed.name_unnamed(self._model)
        warnings = self._warnings
        if len(warnings) > _MAX_WARNINGS:
            warnings[_MAX_WARNINGS:] = [f"and {len(warnings) - _MAX_WARNINGS:,} more warnings"]
        return ParsedFile(own + quoted, None, warnings, is_description, recognised=recognised)
