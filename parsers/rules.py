"""The decorators that say which lines or JSON documents a format's methods are called with.

A line is matched whole, without its time stamp, colours and trailing spaces. Within a format, the first
rule that matches gets the line, and its method is called with the Line and the regex's groups.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from .literals import can_end_with, can_hold, can_match_a_line, can_start_with, literals_in, parse

NAME = r"[A-Za-z][\w./-]*+"
NUMBER = r"-?\d++(?:\.\d++)?+(?:[eE][+-]?\d++)?+"
# A table or a document has ended once this many lines in a row do not belong to it.
REACH = 50

_Method = TypeVar("_Method", bound=Callable[..., None])


class RuleError(TypeError):
    """A rule can never fire, or its method cannot take what it would be given."""


@dataclass(frozen=True, eq=False)
class Rule:
    method: Callable[..., None]
    source: str = ""  # its regex; empty for a JSON document's rule
    keys: frozenset[str] = frozenset()
    has: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    is_dense: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        # Not before it is needed: most rules never are, and compiling them all would slow every start.
        return re.compile(self.source, re.ASCII)

    @cached_property
    def opens(self) -> bool:
        return bool(self.source and (self.has or self.starts or self.ends))


def opening(
    regex: str, *, has: str | Iterable[str] = (), starts: Iterable[str] = (), ends: Iterable[str] = ()
) -> Callable[[_Method], _Method]:
    """A line that may come anywhere. It opens the format, so that its `@rule`s are tried on what follows.

    Logs are searched for the longest fixed text in the regex, or for `has`: choose text that is rare in
    other output. The line may follow a rank's, worker's or logger's prefix, which becomes `line.prefix`.

    A line with no such text can name what it `starts` or `ends` with instead. These count for eight
    characters, a digit in them stands for any, and `starts` allows no prefix.
    """

    def mark(method: _Method) -> _Method:
        made = Rule(method, regex, has=_texts(has), starts=_texts(starts), ends=_texts(ends))
        return _attach(method, _findable(made, _checked(method, regex)))

    return mark


def rule(regex: str) -> Callable[[_Method], _Method]:
    """A line that counts only while the format is open. It may have the same prefix as the opening line."""

    def mark(method: _Method) -> _Method:
        _checked(method, regex)
        return _attach(method, Rule(method, regex))

    return mark


def dense(regex: str, *, has: str | Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """An `@opening` for lines that can come by the million, which are matched in columns.

    The method is called once, before `finish`, with a Polars frame of all the matching lines in order:
    `line`, `time`, `text`, and a column for each named group. It hands its results to `add_frame`.
    Polars runs the regex too, so it can have no lookaround, backreference or atomic group.
    It gets a line before the format's `@opening`s do, and does not open the format.
    """

    def mark(method: _Method) -> _Method:
        tree = _parsed(method, regex)
        if re.search(r"\(\?(?:<?[=!]|>|P=|\()|(?<!\\)\\[1-9]", regex):
            raise _error(method, "Polars has no lookaround, backreference or atomic group")
        if taken := tree.state.groupdict.keys() & {"line", "time", "text"}:
            raise _error(method, f"its group {taken.pop()!r} needs another name")
        _check_arguments(method, 0, "a frame")
        return _attach(method, _findable(Rule(method, regex, has=_texts(has), is_dense=True), tree))

    return mark


def document(*keys: str, has: str | Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """A JSON object with all these keys: a file, an item of an array, a line, or printed in a log.

    Put the most telling key first, or give `has`: only JSON with that text is decoded, and if it is cut off
    the warning names this format. So does a missing key or a wrong type, and the object then gives no rows.
    """

    def mark(method: _Method) -> _Method:
        if not keys:
            raise _error(method, "it names no key")
        _check_arguments(method, 1, "the line and the object")
        return _attach(method, Rule(method, keys=frozenset(keys), has=_texts(has) or (f'"{keys[0]}"',)))

    return mark


def rules_of(kind: type) -> tuple[Rule, ...]:
    """A class's rules, inherited ones too, in the order of their definition."""
    methods: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        methods |= vars(base)
    rules = [one for method in methods.values() if inspect.isfunction(method) for one in _rules(method)]
    seen: dict[object, Rule] = {}
    for one in rules:
        if one.source and not any(other.opens for other in rules) and hasattr(kind, "name"):
            raise _error(one.method, f"{kind.__name__} has no @opening")
        earlier = seen.setdefault((one.source, one.keys, one.has, one.starts, one.ends), one)
        if earlier is not one:
            raise _error(one.method, f"{earlier.method.__name__} takes all that it matches")
    return tuple(rules)


def _findable(made: Rule, tree: Any) -> Rule:
    """An opening rule whose lines are sure to be found."""
    checks = (made.has, can_hold), (made.starts, can_start_with), (made.ends, can_end_with)
    # Mostly the text is spelt out in the regex, which spares every start the slower check.
    plain = made.source.replace("\\", "")
    spelt_out = any(text in plain and set(text).isdisjoint("*+?|()[]{}^$") for text in made.has)
    if (
        made.opens
        and not spelt_out
        and not any(check(tree, text) for texts, check in checks for text in texts)
    ):
        first = (*made.has, *made.starts, *made.ends)[0]
        raise _error(made.method, f"no line that its regex matches has {first!r} there")
    if not made.opens:
        made = replace(made, has=literals_in(tree))
    if not made.opens:
        raise _error(made.method, "its regex has no fixed text to search for. Give has=, starts= or ends=")
    return made


def _checked(method: Callable[..., None], regex: str) -> Any:
    tree = _parsed(method, regex)
    groups = tree.state.groups - 1
    _check_arguments(method, groups, f"the line and its regex's {groups} groups")
    return tree


def _parsed(method: Callable[..., None], regex: str) -> Any:
    try:
        tree = parse(regex)
    except re.error as error:
        raise _error(method, f"its regex is not valid: {error}") from None
    if not can_match_a_line(tree):
        raise _error(method, "lines come without line breaks, colours and trailing spaces")
    return tree


def _check_arguments(method: Callable[..., None], count: int, what: str) -> None:
    code = inspect.unwrap(method).__code__
    spare = 2 + count - code.co_argcount
    if spare < -len(method.__defaults__ or ()) or (spare > 0 and not code.co_flags & inspect.CO_VARARGS):
        raise _error(method, f"its method must take {what}")


def _rules(method: Callable[..., None]) -> list[Rule]:
    rules: list[Rule] = method.__dict__.get("rules", [])
    return rules


def _attach(method: _Method, made: Rule) -> _Method:
    method.__dict__["rules"] = [made, *_rules(method)]
    return method


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _error(method: Callable[..., None], reason: str) -> RuleError:
    return RuleError(f"the rule {method.__qualname__} can never fire: {reason}.")
