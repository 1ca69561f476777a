"""What a regex's syntax tree tells of its matches: the fixed text in them, and how they start and end."""

import re
from collections.abc import Iterator, Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# Shorter text is in too many lines to be worth searching for.
_SHORTEST = 3
_MOST_SPELLINGS = 64
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_ZERO_WIDTH = ("AT", "ASSERT", "ASSERT_NOT")
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w"}

_Nodes = Sequence[tuple[Any, Any]]


def parse(regex: str) -> Any:
    return _parser.parse(regex, re.ASCII)


def _nodes(tree: Any) -> _Nodes:
    """Empty, so that they tell nothing, for a regex that ignores case."""
    return [] if tree.state.flags & re.IGNORECASE else list(tree)


def literals_in(tree: Any) -> tuple[str, ...]:
    """Texts of which every match holds one, as long as can be found. Empty if there are none."""
    best = _best(_nodes(tree))
    return tuple(sorted(best)) if min(map(len, best)) >= _SHORTEST else ()


def _best(nodes: _Nodes) -> set[str]:
    return max(_required(nodes), key=lambda texts: (min(map(_weight, texts)), -len(texts)), default={""})


def _weight(text: str) -> int:
    # Rules of dashes and runs of spaces are everywhere.
    return len(re.sub(r"(\W)\1+", r"\1", text))


def _required(nodes: _Nodes) -> Iterator[set[str]]:
    run = {""}
    for kind, value in nodes:
        spellings = _spellings([(kind, value)])
        if spellings and len(run) * len(spellings) <= _MOST_SPELLINGS:
            run = {start + end for start in run for end in spellings}
            yield run
            continue
        run = {""}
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


def _spellings(nodes: _Nodes) -> set[str] | None:
    """All that these match, if that is a few fixed texts."""
    found = {""}
    for kind, value in nodes:
        ends: set[str] | None = None
        if kind.name == "LITERAL":
            ends = {chr(value)}
        elif kind.name == "IN" and all(item.name == "LITERAL" for item, _ in value):
            ends = {chr(code) for _, code in value}
        elif kind.name == "BRANCH":
            branches = [_spellings(branch) for branch in value[1]]
            ends = set().union(*filter(None, branches)) if all(branches) else None
        elif kind.name not in _REPEATS and (inner := _inner(kind, value)):
            ends = _spellings(inner)
        if not ends or len(found) * len(ends) > _MOST_SPELLINGS:
            return None
        found = {start + end for start in found for end in ends}
    return found


def can_match_a_line(tree: Any) -> bool:
    """False if every match holds a line break or an escape code, or ends with a space."""
    nodes = _nodes(tree)
    if any(kind.name == "LITERAL" and chr(value) in "\r\n\x1b" for kind, value in nodes):
        return False
    while nodes and (inner := _inner(*nodes[-1])):
        nodes = inner
    return not (nodes and nodes[-1][0].name == "LITERAL" and chr(nodes[-1][1]) in " \t")


def can_start_with(tree: Any, text: str) -> bool:
    return _can_read(tree, text, {0}, 1)


def can_end_with(tree: Any, text: str) -> bool:
    return _can_read(tree, text[::-1], {0}, -1)


def can_hold(tree: Any, text: str) -> bool:
    return _can_read(tree, text, {-1, 0}, 1)


def _can_read(tree: Any, text: str, places: set[int], step: int) -> bool:
    """Walks the tree with the set of places reached in the text, where -1 is anywhere before it."""

    def walk(nodes: _Nodes, places: set[int]) -> set[int]:
        for kind, value in list(nodes)[::step]:
            if not places or len(text) in places:
                break
            if kind.name == "BRANCH":
                places = set().union(*(walk(branch, places) for branch in value[1]))
            elif kind.name in _REPEATS:
                places = walk(value[2], places) if value[0] else places
                for _ in range(min(value[1] - bool(value[0]), len(text))):
                    if (more := walk(value[2], places)) <= places:
                        break
                    places = places | more
            elif inner := _inner(kind, value):
                places = walk(inner, places)
            elif kind.name in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
                before = {-1, 0} if -1 in places else set()
                places = before | {at + 1 for at in places if at >= 0 and _accepts(kind, value, text[at])}
            elif kind.name not in _ZERO_WIDTH:
                places = {len(text)}  # too rare to model, so it gets the benefit of the doubt
        return places

    return not _nodes(tree) or len(text) in walk(_nodes(tree), places)


def _accepts(kind: Any, value: Any, char: str) -> bool:
    if kind.name == "IN":
        negated = value[0][0].name == "NEGATE"
        return bool(negated != any(_accepts(sort, item, char) for sort, item in value[negated:]))
    if kind.name == "CATEGORY":
        return bool(re.match(_CATEGORIES.get(value.name.removeprefix("CATEGORY_"), r"\W"), char, re.ASCII))
    if kind.name == "RANGE":
        return bool(value[0] <= ord(char) <= value[1] or (char == "0" and chr(value[0]).isdigit()))
    if kind.name == "LITERAL":
        return chr(value) == char or (char == "0" and chr(value).isdigit())
    return bool(kind.name == "ANY" or value != ord(char))
