"""Gathers the patterns' matches in one job, and turns them into rows at its end."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from ...core.config import Pattern
from ...core.records import with_context
from ..columns import Matches
from ..envelope import Line
from ..prefilter import Search
from ..results import ParsedJob
from ..scan import Scan
from .compiled import RESULTS, PatternSet, RunawayPatternError, column_of
from .overlap import replace_with_patterns
from .rows import ContextStates, JsonResults, frame_of
from .taken import TakenNumbers

if TYPE_CHECKING:
    import regex

# A pattern may take this long on one line, and on a whole log this plus an allowance for each character.
TIME_LIMIT_S = 2.0
_ALLOWANCE_S = 10e-6
# These lines hold a command that is about to print the same text.
_SCRIPT = re.compile(r"^(?:(?:\++|\$) (?:echo|printf) |##\[group\]Run )")


class PatternReader:
    is_in_table = False  # then the next line may hold a number that is wanted, without its label

    def __init__(self, patterns: PatternSet, scan: Scan) -> None:
        self._patterns, self._scan = patterns, scan
        self._matches: dict[Search, Matches] = {}
        self._time_left: defaultdict[Pattern, float] = defaultdict(lambda: TIME_LIMIT_S)
        self._from_json = {pattern: JsonResults(pattern, scan) for pattern in patterns.mappings}
        self.maps_json = bool(patterns.mappings or patterns.labelled)
        self._taken = TakenNumbers(patterns.labelled, scan)

    def read_labels(self, line: Line, offered: Collection[Search], earlier: Iterator[Line]) -> None:
        if _SCRIPT.match(line.text):
            return
        if self._patterns.settings in offered:
            self._taken.note_settings(line)
        if self._patterns.labels in offered or self.is_in_table:
            self._taken.read_line(line, earlier)
            self.is_in_table = self._taken.is_in_table

    def _matches_of(self, search: Search) -> Matches:
        if search not in self._matches:
            _, compiled = self._patterns.searches[search]
            self._matches[search] = Matches(list(map(column_of, compiled.groupindex)))
        return self._matches[search]

    def read_line(self, line: Line, offered: Collection[Search]) -> None:
        for one, (pattern, compiled) in self._patterns.searches.items():
            if one not in offered or _SCRIPT.match(line.text):
                continue
            for match in self._timed_matches(pattern, compiled, line):
                # Pasted text often lacks its last line feed, but a CI log only if it was cut off.
                if line.is_cut and line.stamp and match.end(match.lastindex or 0) == len(match.string):
                    self._scan.warn(
                        line, f"pattern {pattern.name!r}: skipped the last line, which is cut off"
                    )
                else:
                    groups = {column_of(name): text for name, text in match.groupdict().items()}
                    self._matches_of(one).add_line(line, groups)
                    self._scan.count(one.groups is not None)

    def _timed_matches(
        self, pattern: Pattern, compiled: "regex.Pattern[str]", line: Line
    ) -> "list[regex.Match[str]]":
        start = time.thread_time()
        try:
            found = _matches_in(line, compiled)
        except (TimeoutError, MemoryError):
            raise RunawayPatternError(pattern.name, line.number) from None
        self._time_left[pattern] += _ALLOWANCE_S * (len(line.printed) + 1) - (time.thread_time() - start)
        if self._time_left[pattern] < 0:
            raise RunawayPatternError(pattern.name, line.number)
        return found

    def take_frame(self, search: Search, lines: pl.DataFrame) -> None:
        if (printed := lines.remove(pl.col("text").str.contains(_SCRIPT.pattern))).height:
            self._matches_of(search).add_frame(printed)
            self._scan.count(printed.height)

    def read_record(self, record: dict[str, Any], line: Line, is_file: bool) -> bool:
        """Returns whether a pattern maps this JSON object."""
        added = 0
        if self._patterns.labelled:
            self._taken.read_record(record, self._scan.line_of)
        for pattern, mapping in self._patterns.mappings.items():
            # With no fixed key, it would fit whatever JSON a log happens to hold.
            for fields, keys in mapping.results(record) if is_file or mapping.key else ():
                added += self._from_json[pattern].add(fields, self._scan.line_of(keys[-1]) if keys else line)
        self._scan.count(added)
        self._scan.recognised |= added > 0
        return added > 0

    def report_invalid(self, text: str, line: Line) -> None:
        for pattern, mapping in self._patterns.mappings.items():
            if f'"{mapping.key}"' in text:
                self._scan.warn(line, f"pattern {pattern.name!r}: the JSON here is cut off or not valid")

    def finish(self) -> None:
        frames = [results.frame() for results in self._from_json.values() if results.matches.count]
        for search, (pattern, _) in self._patterns.searches.items():
            if search.groups and (matches := self._matches.pop(search, None)):
                frames.append(frame_of(pattern, matches, self._context(pattern), self._scan))
            elif pattern.fact and (rows := self._matches_of(search).rows):
                stated = {pattern.fact: rows[0][1][column_of("fact")] or ""}
                self._scan.own.job = with_context(self._scan.own.job, stated)
        made = ParsedJob(self._scan.own.job, frames=frames)
        if made.count:
            replace_with_patterns(self._scan.own, made, self._scan.kept_beside_patterns)
        self._scan.own.rows += self._taken.rows(self._context)

    def _context(self, pattern: Pattern) -> ContextStates:
        """After each line that a context regex matches, the groups of each one's latest match."""
        contexts = [
            self._matches_of(search)
            for search, (owner, _) in self._patterns.searches.items()
            if owner is pattern and not search.groups
        ]
        events = [(line.number, groups) for matches in contexts for line, groups in matches.rows]
        state: dict[str, str | None] = {name: None for matches in contexts for name in matches.groups}
        states = {0: state}
        for number, groups in sorted(events, key=lambda event: event[0]):
            state = states[number] = state | groups
        return ContextStates(list(states), list(states.values()))


def _matches_in(line: Line, compiled: "regex.Pattern[str]") -> "list[regex.Match[str]]":
    """In the line's own text, unless the pattern matches the prefix on purpose."""

    def search(text: str) -> "list[regex.Match[str]]":
        return list(compiled.finditer(text, timeout=TIME_LIMIT_S))

    found = search(line.text)
    if line.prefix and (whole := search(line.printed)) and not (found and _swallows(whole[0], line.prefix)):
        return whole
    if not found and line.in_brackets and line.stamp:
        return search(f"[{line.stamp.decode()}] {line.printed}")
    return found


def _swallows(match: "regex.Match[str]", prefix: str) -> bool:
    """Whether a name or a result comes from the prefix, or any group runs from it into the text."""
    spans = ((name, *match.span(name)) for name in match.re.groupindex)
    return any(
        0 <= start < len(prefix) and (end > len(prefix) or name in ("model", "metric", *RESULTS))
        for name, start, end in spans
    )
