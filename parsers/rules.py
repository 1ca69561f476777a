"""The interface of a format, and the choice of the rule that gets a line."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar

from .envelope import Line
from .prefilter import WINDOW, Sieve
from .scan import Scan

NAME = r"[A-Za-z][\w./-]*+"
NUMBER = r"-?\d++(?:\.\d++)?+(?:e[+-]?\d++)?+"
# A table or a document has ended once this many lines in a row do not belong to it.
PATIENCE = 50

_Method = TypeVar("_Method", bound=Callable[..., None])
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


class Format:
    """Reads one kind of output in one job, through the methods marked with `rule`."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan

    def finish(self) -> None:
        """Called at the log's end, for what is still held back."""


@dataclass(frozen=True, slots=True)
class _Rule:
    regex: re.Pattern[str]
    starts: tuple[bytes, ...]
    ends: tuple[bytes, ...]


def rule(regex: str, *, starts: Iterable[str] = (), ends: Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """Has a Format's method called with each line that the regex matches whole, and with its groups.

    Only lines that start with one of `starts` or end with one of `ends` are tried. These clues count
    for eight characters, and a digit in them stands for any. Of several rules, the first gets the line.
    """

    def mark(method: _Method) -> _Method:
        method.__dict__["rule"] = _Rule(
            re.compile(regex, re.ASCII),
            tuple(_as_clue(text[:WINDOW]) for text in starts),
            tuple(_as_clue(text[-WINDOW:]) for text in ends),
        )
        return method

    return mark


def _as_clue(text: str) -> bytes:
    return text.encode().translate(_DIGITS_AS_ZEROS)


class _Handler(NamedTuple):
    rule: _Rule
    format: int
    method: Callable[..., None]


class Rules:
    """The rules of several formats."""

    def __init__(self, formats: Sequence[type[Format]]) -> None:
        self._handlers = [
            _Handler(method.rule, index, method)
            for index, kind in enumerate(formats)
            for method in vars(kind).values()
            if hasattr(method, "rule")
        ]
        self.sieve = Sieve(
            starts=(clue for handler in self._handlers for clue in handler.rule.starts),
            ends=(clue for handler in self._handlers for clue in handler.rule.ends),
        )
        self._handlers_for = lru_cache(maxsize=8192)(self._with_clue)

    def _with_clue(self, edges: bytes) -> list[_Handler]:
        return [h for h in self._handlers if edges.startswith(h.rule.starts) or edges.endswith(h.rule.ends)]

    def apply(self, line: Line, formats: Sequence[Format]) -> None:
        text = line.text
        for rule, index, method in self._handlers_for(_as_clue(f"{text[:WINDOW]}\n{text[-WINDOW:]}")):
            if match := rule.regex.fullmatch(text):
                method(formats[index], line, *match.groups())
                return
