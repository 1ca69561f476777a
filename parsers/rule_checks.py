"""Finds a format's rules that could never fire, which would otherwise just give no rows."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

from .literals import can_end_with, can_hold, can_match_a_line, can_start_with, parse
from .rules import Rule, RuleError


def check_rules(rules: Sequence[Rule], *, is_whole: bool) -> None:
    """`is_whole` is false for a base class, whose subclasses may add the opening rule."""
    seen: dict[object, Rule] = {}
    for one in rules:
        reason = (
            _fault_of_arguments(one, 1, "the line and the object") if one.keys else _fault_of_line_rule(one)
        )
        if not one.keys and is_whole and not any(other.opens for other in rules):
            reason = reason or "its format has no @opening"
        earlier = seen.setdefault((one.source, one.keys, one.has, one.starts, one.ends), one)
        if earlier is not one:
            reason = reason or f"{earlier.method.__name__} takes all that it matches"
        if reason:
            raise RuleError(f"the rule {one.method.__qualname__} can never fire: {reason}.")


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
