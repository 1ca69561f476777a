"""Two things that the prefilter needs from a regex: fixed text to search for, and its spelling for Polars.

Both read Python's syntax tree, which only a private module gives.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import polars as pl

# Shorter text is in too many lines to be worth searching for.
_SHORTEST = 3
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_ANCHORS = {"BEGINNING": "^", "BEGINNING_STRING": "^", "END": "$", "END_STRING": "$"}
_ASCII_SETS = {"DIGIT": "0-9", "SPACE": r"\t-\r\x20", "WORD": "0-9A-Za-z_"}

_Nodes = Sequence[tuple[Any, Any]]


class PolarsRegex(NamedTuple):
    source: str  # matches at least what the original does; group N is named gN
    is_exact: bool  # whether it matches no more, and fills its groups alike


def _syntax_tree(regex: str, flags: int = 0) -> Any | None:
    """None for a regex that only the `regex` module reads, or reads its own way."""
    if re.search(r"\[:\w+:\]|\{[^{}]*[eids][^{}]*\}", regex):
        return None
    try:
        with warnings.catch_warnings(action="error"):
            return _parser.parse(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", regex), flags)
    except (re.error, Warning, OverflowError, RecursionError):
        return None


def literals_in(regex: str) -> tuple[str, ...]:
    """Texts of which every match holds one, as long as can be found. Empty if there are none."""
    tree = _syntax_tree(regex)
    best = _best(list(tree) if tree and not tree.state.flags & re.IGNORECASE else [])
    return tuple(sorted(best)) if min(map(len, best)) >= _SHORTEST else ()


def _best(nodes: _Nodes) -> set[str]:
    return max(_required(nodes), key=lambda texts: (min(map(_weight, texts)), -len(texts)), default={""})


def _weight(text: str) -> int:
    # Rules of dashes and runs of spaces are everywhere.
    return len(re.sub(r"(\W)\1+", r"\1", text))


def _required(nodes: _Nodes) -> Iterator[set[str]]:
    fixed = "".join(chr(value) if kind.name == "LITERAL" else "\n" for kind, value in nodes)
    yield from ({run} for run in fixed.split("\n"))
    for kind, value in nodes:
        if kind.name == "BRANCH":
            yield set().union(*map(_best, value[1]))
        elif inner := _inner(kind, value):
            yield _best(inner)


def _inner(kind: Any, value: Any) -> _Nodes | None:
    """What a group or a repeat matches at least once."""
    if kind.name == "SUBPATTERN" and not value[1] & re.IGNORECASE:
        return list(value[3])
    if kind.name in _REPEATS and value[0] > 0:
        return list(value[2])
    return list(value) if kind.name == "ATOMIC_GROUP" else None


@cache
def for_polars(regex: str, *, is_rule: bool) -> PolarsRegex | None:
    """Polars takes linear time, but has no lookaround or backreference.

    A format's rule is ASCII, and its possessive repeats are there for speed alone.
    """
    if (tree := _syntax_tree(regex, re.ASCII if is_rule else 0)) is None:
        return None
    writer = _Writer(bool(tree.state.flags & re.ASCII), set(tree.state.groupdict.values()), not is_rule)
    source = f"(?{'i' * bool(tree.state.flags & re.IGNORECASE)}:{writer.write(tree)})"
    try:
        pl.Series([""]).str.contains(source)
    except pl.exceptions.PolarsError:  # too large for it
        return None
    return PolarsRegex(source, writer.is_exact)


class _Writer:
    def __init__(self, is_ascii: bool, named: set[int], possessive: bool) -> None:
        self._is_ascii, self._named, self._possessive = is_ascii, named, possessive
        self.is_exact = True

    def write(self, nodes: Any) -> str:
        return "".join(self._node(kind.name, value) for kind, value in nodes)

    def _node(self, kind: str, value: Any) -> str:
        match kind:
            case "LITERAL":
                return _char(value)
            case "NOT_LITERAL":
                return f"[^{_char(value)}]"
            case "ANY":
                return "."
            case "IN":
                return f"[{self.write(value)}]"
            case "NEGATE":
                return "^"
            case "RANGE":
                return "-".join(map(_char, value))
            case "CATEGORY":
                name, negated = value.name.rpartition("_")[2], "_NOT_" in value.name
                members = _ASCII_SETS[name] if self._is_ascii else "\\" + name[0].lower()
                return f"[{'^' * negated}{members}]"
            case "BRANCH":
                return f"(?:{'|'.join(map(self.write, value[1]))})"
            case "SUBPATTERN" if not (value[1] | value[2]) & (re.ASCII | re.UNICODE):
                group, on, off, inner = value
                case = "i" if on & re.IGNORECASE else "-i" if off & re.IGNORECASE else ""
                return f"(?{f'P<g{group}>' if group in self._named else f'{case}:'}{self.write(inner)})"
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = value
                self.is_exact &= not (self._possessive and kind == "POSSESSIVE_REPEAT")
                # The engines differ on a repeat whose last round matches nothing.
                self.is_exact &= most <= 1 or inner.getwidth()[0] > 0
                bounds = f"{least},{'' if most == _parser.MAXREPEAT else most}"
                return f"(?:{self.write(inner)}){{{bounds}}}{'?' * (kind == 'MIN_REPEAT')}"
            case "AT" if anchor := _ANCHORS.get(value.name.removeprefix("AT_")):
                return anchor
            case "AT" if value.name == "AT_BOUNDARY":
                return r"(?-u:\b)" if self._is_ascii else r"\b"
        self.is_exact = False
        if kind == "ATOMIC_GROUP":
            return f"(?:{self.write(value)})"
        return "" if kind in ("AT", "ASSERT", "ASSERT_NOT") else ".*"


def _char(code: int) -> str:
    return chr(code) if chr(code).isalnum() else rf"\x{{{code:x}}}"
