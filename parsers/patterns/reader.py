"""The patterns at work on one job: they gather matches, which become rows at its end."""

import re
import time
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import polars as pl

from ...core.config import Pattern
from ..columns import Matches
from ..envelope import Line
from ..prefilter import Wanted
from ..results import ParsedJob
from ..scan import Scan
from .compiled import RESULTS, PatternSet, RunawayPatternError, column_of
from .overlap import drop_doubles
from .rows import ContextStates, frame_of, row_of_json, rows_of

if TYPE_CHECKING:
    import regex

# A pattern may take this long on one line. On a whole log, each character tried adds a little.
TIME_LIMIT_S = 2.0
_ALLOWANCE_S = 10e-6
# These lines hold a command that is about to print the same text.
_SCRIPT = re.compile(r"^(?:(?:\++|\$) (?:echo|printf) |##\[group\]Run )")


class PatternReader:
    def __init__(self, patterns: PatternSet, scan: Scan) -> None:
        self._patterns, self._scan = patterns, scan
        self._matches: dict[Wanted, Matches] = {}
        self._time_left: defaultdict[Pattern, float] = defaultdict(lambda: TIME_LIMIT_S)
        self._from_json = ParsedJob(scan.own.job)
        self.maps_json = bool(patterns.mappings)

    def _matches_of(self, wanted: Wanted) -> Matches:
        if wanted not in self._matches:
            self._matches[wanted] = Matches(list(map(column_of, self._patterns.wanted[wanted][1].groupindex)))
        return self._matches[wanted]

    def read_line(self, line: Line, wanted: Collection[Wanted]) -> None:
        for one, (pattern, compiled) in self._patterns.wanted.items():
            if one not in wanted or _SCRIPT.match(line.text):
                continue
            for match in self._search(pattern, compiled, line):
                # Pasted text often lacks its last line feed, but a CI log only if it was cut off.
                if line.is_cut and line.stamp and match.end(match.lastindex or 0) == len(match.string):
                    self._scan.warn(
                        line, f"pattern {pattern.name!r}: skipped the last line, which is cut off"
                    )
                else:
                    groups = {column_of(name): text for name, text in match.groupdict().items()}
                    self._matches_of(one).add_line(line, groups)
                    self._scan.count(one.groups is not None)

    def _search(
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

    def take_frame(self, wanted: Wanted, lines: pl.DataFrame) -> None:
        if (printed := lines.remove(pl.col("text").str.contains(_SCRIPT.pattern))).height:
            self._matches_of(wanted).add_frame(printed)
            self._scan.count(printed.height)

    def read_record(self, record: dict[str, Any], line: Line, is_file: bool) -> bool:
        """Returns whether a pattern maps this JSON object."""
        before = self._from_json.count
        for pattern, mapping in self._patterns.mappings.items():
            # With no fixed key, it would fit whatever JSON a log happens to hold.
            for fields, keys in mapping.results(record) if is_file or mapping.key else ():
                found = self._scan.line_of(keys[-1]) if keys else line
                self._from_json.rows += row_of_json(pattern, fields, found, self._scan)
        self._scan.count(self._from_json.count - before)
        self._scan.recognised |= self._from_json.count > before
        return self._from_json.count > before

    def report_invalid(self, text: str, line: Line) -> None:
        for pattern, mapping in self._patterns.mappings.items():
            if f'"{mapping.key}"' in text:
                self._scan.warn(line, f"pattern {pattern.name!r}: the JSON here is cut off or not valid")

    def finish(self) -> None:
        made = self._from_json
        for wanted, (pattern, _) in self._patterns.wanted.items():
            if wanted.groups is None or not (matches := self._matches.pop(wanted, None)):
                continue
            if matches.frames:
                made.frames.append(frame_of(pattern, matches, self._context(pattern), self._scan))
            else:
                made.rows += rows_of(pattern, matches, self._context(pattern), self._scan)
        if made.count:
            own = self._scan.own
            drop_doubles(own, made, self._scan.kept_beside_patterns)
            own.rows += made.rows
            own.frames += made.frames

    def _context(self, pattern: Pattern) -> ContextStates:
        """After each line that a context regex matches, the groups of each one's latest match."""
        sources = [w for w, (owner, _) in self._patterns.wanted.items() if owner is pattern and not w.groups]
        events = [(line.number, groups) for w in sources for line, groups in self._matches_of(w).rows]
        state: dict[str, str | None] = {name: None for w in sources for name in self._matches_of(w).groups}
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
