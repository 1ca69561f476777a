"""Users' formats: a regex whose named groups fill a measurement."""

import json
import re
import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING

import xxhash

from ..config import Pattern
from ..errors import LogscanError
from .envelope import Line
from .literals import required_literals
from .pytorch.harness_flags import read_batch_size
from .scan import Fields, Scan
from .search import TextSearch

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


class RunawayPatternError(LogscanError):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(name, line)
        self.name, self.line = name, line

    def __str__(self) -> str:
        return (
            f"pattern {self.name!r} was stopped at line {self.line} by the time limit. "
            "Nested or overlapping repeats, such as (a+)+ or .*.*, are the usual cause; simplify the regex."
        )


def pattern_version(pattern: Pattern) -> str:
    """Changes when the pattern would give other rows."""
    stated = {name: value for name, value in asdict(pattern).items() if value}
    return xxhash.xxh3_64_hexdigest(json.dumps(stated, sort_keys=True).encode())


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


def _fixed_texts(source: str) -> tuple[str, ...]:
    """Texts of which every match holds one; empty if none are known."""
    # The regex module gives these a meaning that the standard parser does not see.
    if re.search(r"\[\[|\[:|\{[^}]*[a-z<]|\(\?V", source):
        return ()
    try:
        with warnings.catch_warnings(action="error"):
            return required_literals(source)
    except (re.error, Warning):
        return ()


@cache
def _search_for(patterns: tuple[Pattern, ...]) -> TextSearch:
    texts = [_fixed_texts(pattern.regex) for pattern in patterns]
    return TextSearch([text for some in texts for text in some] if all(texts) else ["\n"])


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
        self.search = _search_for(tuple(patterns))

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
