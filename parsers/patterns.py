"""Users' formats: a regex whose named groups fill a measurement."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from ..config import Pattern
from ..errors import LogscanError
from .envelope import Line
from .harness_flags import read_batch_size
from .runs import Fields
from .scan import Scan

if TYPE_CHECKING:
    import regex

# A pattern may take this long on one line. On a whole log, each character tried adds a little.
TIME_LIMIT_S = 2.0
_ALLOWANCE_S = 10e-6

_TEXT_FIELDS = ("device", "mode", "suite", "backend", "dtype", "input_shape", "dynamic", "tag", "extra_args")
_GROUPS = ("value", "status", "model", "metric", "batch_size", "cudagraphs", *_TEXT_FIELDS)
_NUMBER = re.compile(
    r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|[+-]?inf", re.I
)
# These lines hold a command that is about to print the same text.
_SCRIPT = re.compile(r"(?:\++|\$) (?:echo|printf) |##\[group\]Run ")
# An escape or a set, which stay as they are; or an anchor or a simple lookaround.
_POSITIONAL = re.compile(
    r"(\\[^AZ]|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*+\])|\\[AZ]|[\^$]|\(\?<?[=!](?:\\.|[^()])*+\)"
)
# Rust reads these differently, and without complaint.
_PYTHON_ONLY = re.compile(r"\\[<>]|&&|--\]|~~|\[[^\]]*(?:\[[^:]|--)|\(\?[a-z]*x")


class RunawayPatternError(LogscanError):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(name, line)
        self.name, self.line = name, line

    def __str__(self) -> str:
        return (
            f"pattern {self.name!r} was stopped at line {self.line} by the time limit. "
            "Nested or overlapping repeats, such as (a+)+ or .*.*, are the usual cause; simplify the regex."
        )


def check_patterns(patterns: Sequence[Pattern]) -> None:
    for pattern in patterns:
        _compile(pattern)


@cache
def _compile(pattern: Pattern) -> "regex.Pattern[str]":
    import regex  # which has time limits; most runs have no pattern, and need not load it

    where = f"pattern {pattern.name!r}"
    try:
        compiled = regex.compile(pattern.regex)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise LogscanError(f"{where}: its regex is not valid: {error}.") from None
    groups = set(compiled.groupindex)
    if unknown := sorted(groups.difference(_GROUPS)):
        raise LogscanError(f"{where}: unknown group {unknown[0]!r}. Allowed: {', '.join(_GROUPS)}.")
    if not groups & {"value", "status"}:
        raise LogscanError(
            f"{where}: its regex needs a group named value or status, as in (?P<value>[0-9.]+)."
        )
    return compiled


@cache
def _for_bulk_search(source: str) -> str:
    """A regex for Polars that matches at least the same lines, in their envelopes. "" matches all."""
    loose = _POSITIONAL.sub(lambda found: found[1] or "(?:)", source)
    try:
        pl.Series([""]).str.contains(loose)
    except pl.exceptions.PolarsError:
        return ""
    return "" if _PYTHON_ONLY.search(source) else loose


@dataclass(slots=True)
class _Matcher:
    pattern: Pattern
    compiled: "regex.Pattern[str]"
    time_left: float = TIME_LIMIT_S

    def matches(self, line: Line) -> list[dict[str, str]]:
        start = time.thread_time()
        try:
            found = list(self.compiled.finditer(line.text, timeout=TIME_LIMIT_S))
        except (TimeoutError, MemoryError):
            raise RunawayPatternError(self.pattern.name, line.number) from None
        self.time_left += _ALLOWANCE_S * (len(line.text) + 1) - (time.thread_time() - start)
        if self.time_left < 0:
            raise RunawayPatternError(self.pattern.name, line.number)
        return [{name: text.strip() for name, text in match.groupdict().items() if text} for match in found]


class UserPatterns:
    """The patterns at work on one log."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._matchers = [_Matcher(pattern, _compile(pattern)) for pattern in patterns]
        self._searches = [_for_bulk_search(pattern.regex) for pattern in patterns]

    def search(self, data: bytes) -> list[int]:
        """The positions of the lines that a pattern may match. Polars' regexes take linear time."""
        text = pl.Series("text", [data.decode(errors="replace")])
        present = [pl.col("text").str.contains(s) for s in self._searches if text.str.contains(s).item()]
        if not present:
            return []
        lines = text.str.split("\n").explode().head(-1).to_frame()
        return lines.select(pl.any_horizontal(present).arg_true()).to_series().to_list()

    def apply(self, line: Line, scan: Scan) -> None:
        if _SCRIPT.match(line.text):
            return
        for matcher in self._matchers:
            for groups in matcher.matches(line):
                _add(matcher.pattern, groups, line, scan)


def _add(pattern: Pattern, groups: dict[str, str], line: Line, scan: Scan) -> None:
    value = groups.get("value")
    result: float | str | None = groups.get("status")
    if value and _NUMBER.fullmatch(value):
        result = float(value.replace(",", ""))
    if result is None or result == "":
        if value:
            scan.warnings.append(
                f"line {line.number}: pattern {pattern.name!r}: {value[:40]!r} is not a number"
            )
        return
    fields: Fields = {
        name: groups.get(name, "") for name in _TEXT_FIELDS if name in _compile(pattern).groupindex
    }
    fields["batch_size"] = read_batch_size(groups.get("batch_size"))
    if "cudagraphs" in groups:
        fields["cudagraphs"] = groups["cudagraphs"].lower() not in (
            "0",
            "false",
            "no",
            "off",
            "no-cudagraphs",
        )
    metric = pattern.metric or groups.get("metric") or pattern.name
    measurement = scan.add(line, groups.get("model") or pattern.model, metric, result, fields)
    measurement.unit = pattern.unit or measurement.unit
    measurement.direction = pattern.direction or measurement.direction
