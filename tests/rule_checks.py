"""Finds a format's rules that could never fire, which would otherwise just give no rows."""

import inspect
import re
from collections.abc import Sequence
from re import _parser
from typing import Any

from logscan.parsers.regex_analysis import _REPEATS, _inner, _Nodes
from logscan.parsers.rules import Rule

_ZERO_WIDTH = ("AT", "ASSERT", "ASSERT_NOT")
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w"}


def check_rules(rules: Sequence[Rule]) -> None:
    seen: dict[object, Rule] = {}
    for one in rules:
        reason = (
            _fault_of_arguments(one, 1, "the line and the object") if one.keys else _fault_of_line_rule(one)
        )
        if not one.keys and not any(other.opens for other in rules):
            reason = reason or "its format has no @opening"
        earlier = seen.setdefault((one.source, one.keys, one.has, one.starts, one.ends), one)
        if earlier is not one:
            reason = reason or f"{earlier.method.__name__} takes all that it matches"
        assert not reason, f"the rule {one.method.__qualname__} can never fire: {reason}."


def _fault_of_line_rule(rule: Rule) -> str | None:
    try:
        tree = parse(rule.source)
    except re.error as error:
        return f"its regex is not valid: {error}"
    if not can_match_a_line(tree):
        return "lines come without line breaks, colours and trailing spaces"
    if rule.opens and (reason := _fault_of_texts(rule, tree)):
        return reason
    if not rule.is_dense:
        groups = tree.state.groups - 1
        return _fault_of_arguments(rule, groups, f"the line and its regex's {groups} groups")
    if re.search(r"\(\?(?:<?[=!]|>|P=|\()|(?<!\\)\\[1-9]", rule.source):
        return "Polars has no lookaround, backreference or atomic group"
    if taken := tree.state.groupdict.keys() & {"line", "time", "text"}:
        return f"its group {taken.pop()!r} needs another name"
    return _fault_of_arguments(rule, 0, "a frame")


def _fault_of_texts(rule: Rule, tree: Any) -> str | None:
    checks = (rule.has, can_hold), (rule.starts, can_start_with), (rule.ends, can_end_with)
    if any(check(tree, text) for texts, check in checks for text in texts):
        return None
    if texts := (*rule.has, *rule.starts, *rule.ends):
        return f"no line that its regex matches has {texts[0]!r} there"
    return "its regex has no fixed text to search for. Give has=, starts= or ends="


def _fault_of_arguments(rule: Rule, count: int, what: str) -> str | None:
    code = inspect.unwrap(rule.method).__code__
    spare = 2 + count - code.co_argcount
    if spare < -len(rule.method.__defaults__ or ()) or (spare > 0 and not code.co_flags & inspect.CO_VARARGS):
        return f"its method must take {what}"
    return None


def parse(regex: str) -> Any:
    return _parser.parse(regex, re.ASCII)


def _nodes(tree: Any) -> _Nodes:
    """Empty, so that they tell nothing, for a regex that ignores case."""
    return [] if tree.state.flags & re.IGNORECASE else list(tree)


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
