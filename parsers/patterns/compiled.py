"""A pattern, checked and ready to be searched for."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ...core.config import TAKE, Pattern
from ...core.errors import LogscanError
from ..labelled_lines import LASTING_WORDS, base_label
from ..prefilter import Search
from ..regex_analysis import literals_in
from .json_paths import JsonMapping

if TYPE_CHECKING:
    import regex

RESULTS = frozenset({"value", "status"})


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
    PatternSet(patterns)


def column_of(group: str) -> str:
    """The brackets keep a group named `line` or `text` apart from those columns."""
    return f"<{group}>"


class PatternSet:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.patterns = patterns
        self.searches: dict[Search, tuple[Pattern, regex.Pattern[str]]] = {}
        self.mappings = {pattern: JsonMapping(pattern) for pattern in patterns if pattern.json}
        self.json_keys = [f'"{mapping.key}"' for mapping in self.mappings.values() if mapping.key]
        for pattern in patterns:
            if not (pattern.json or pattern.label):
                self._add(pattern, pattern.regex, is_context=bool(pattern.fact))
            for source in pattern.context:
                self._add(pattern, source, is_context=True)
        # Of two that name one label, the one from logscan.toml counts, and then the one without a wildcard.
        labelled = (pattern for pattern in patterns if pattern.label)
        self.labelled = sorted(labelled, key=lambda one: ("*" in one.label, one.name.startswith(TAKE)))
        self.labels = Search(None, _texts_of(pattern.label for pattern in self.labelled))
        self.settings = Search(None, _texts_of(LASTING_WORDS))
        self.all_searches = [*self.searches]
        if self.labelled:
            self.all_searches += self.labels, self.settings
            self.json_keys += self.labels.has or ['":']

    def _add(self, pattern: Pattern, source: str, *, is_context: bool) -> None:
        where = f"pattern {pattern.name!r}: " + (f"its context {source!r}" if is_context else "its regex")
        compiled = _compile(source, where)
        names = compiled.groupindex.keys()
        if is_context and (not names or names & RESULTS):
            raise LogscanError(
                f"{where} needs a named group, as in (?P<size>[0-9]+), but not value or status."
            )
        if not is_context and not names & RESULTS:
            raise LogscanError(f"{where} needs a group named value or status, as in (?P<value>[0-9.]+).")
        groups = None if is_context else tuple((column_of(n), i) for n, i in compiled.groupindex.items())
        self.searches[Search(source, literals_in(source), groups=groups)] = pattern, compiled


@cache
def _compile(source: str, where: str) -> "regex.Pattern[str]":
    import regex  # which has time limits; most runs have no pattern, and need not load it

    try:
        return regex.compile(source)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise LogscanError(f"{where} is not valid: {error}.") from None


def _texts_of(labels: Iterable[str]) -> tuple[str, ...]:
    """What to search a log for: each label's longest word, in its usual spellings. Empty means every line."""
    texts: list[str] = []
    for label in labels:
        if not (words := re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", base_label(label)))):
            return ()
        word = max(words, key=len)
        texts += (word, word.lower(), word.upper(), word.title(), word[:-1].upper() + word[-1].lower())
        # A number with only a unit is called by the unit's dimension, which its line does not hold.
        if label.partition("/")[0].lower() in (
            "time",
            "memory",
            "bandwidth",
            "flops",
            "ops",
            "ratio",
            "energy",
        ):
            return ()
    return tuple(dict.fromkeys(texts))
