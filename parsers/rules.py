"""The decorators that say which lines or JSON documents a format's methods are called with.

A line is matched whole, without its time stamp, colours, trailing spaces and any launcher's or logger's
prefix, which is in `line.prefix`. Within a format, the first rule that matches gets the line, and its
method is called with the Line and the regex's groups.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from .regex_analysis import literals_in

NAME = r"[A-Za-z][\w./-]*+"
NUMBER = r"-?\d++(?:\.\d++)?+(?:[eE][+-]?\d++)?+"
# A table or a document has ended once this many lines in a row do not belong to it.
REACH = 50

_Method = TypeVar("_Method", bound=Callable[..., None])


@dataclass(frozen=True, eq=False)
class Rule:
    method: Callable[..., None]
    source: str = ""  # its regex
    keys: frozenset[str] = frozenset()  # for a JSON document's rule, in place of that
    has: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    opens: bool = False
    is_dense: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        # Not before it is needed: most rules never are, and compiling them all would slow every start.
        return re.compile(self.source, re.ASCII)


def opening(
    regex: str, *, has: str | Iterable[str] = (), starts: Iterable[str] = (), ends: Iterable[str] = ()
) -> Callable[[_Method], _Method]:
    """A line that may come anywhere. It opens the format, so that its `@rule`s are tried on what follows.

    Logs are searched for the longest fixed text in the regex, or for `has`: choose text that is rare in
    other output.

    A line with no such text can name what it `starts` or `ends` with instead. These count for eight
    characters, and a digit in them stands for any.
    """
    return _marking(source=regex, opens=True, has=_texts(has), starts=_texts(starts), ends=_texts(ends))


def command_rule(regex: str, *, has: str | Iterable[str]) -> Callable[..., None]:
    """A whole `@opening` method, which hands the regex's one group to the format's `note_command`."""
    return opening(regex, has=has)(lambda self, line, command: self.note_command(line, command))


def rule(regex: str, *, has: str | Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """A line that counts only while the format is open. With `has`, only lines that hold it are tried."""
    return _marking(source=regex, has=_texts(has))


def dense(regex: str, *, has: str | Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """An `@opening` for lines that can come by the million, which are matched in columns.

    The method is called once, before `finish`, with a Polars frame of all the matching lines in order:
    `line`, `time`, `text`, and a column for each named group. It hands its results to `add_frame`.
    Polars runs the regex too, unless it has a lookaround, backreference or atomic group, which is slow.
    It gets a line before the format's `@opening`s do, and does not open the format.
    """
    return _marking(source=regex, opens=True, has=_texts(has), is_dense=True)


def document(key: str, *others: str, has: str | Iterable[str] = ()) -> Callable[[_Method], _Method]:
    """A JSON object with all these keys: a file, an item of an array, a line, or printed in a log.

    Put the most telling key first, or give `has`: only JSON with that text is decoded, and if it is cut off
    the warning names this format. So does a missing key or a wrong type, and the object then gives no rows.
    """
    return _marking(keys=frozenset([key, *others]), has=_texts(has) or (f'"{key}"',))


def rules_of(kind: type) -> tuple[Rule, ...]:
    """A class's rules, inherited ones too, in the order of their definition."""
    methods: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        methods |= vars(base)
    functions = filter(inspect.isfunction, methods.values())
    return tuple(one for function in functions for one in vars(function).get("rules", ()))


def _marking(**fields: Any) -> Callable[[_Method], _Method]:
    def mark(method: _Method) -> _Method:
        made = Rule(method, **fields)
        if made.opens and not (made.has or made.starts or made.ends):
            made = replace(made, has=literals_in(made.source))
        vars(method)["rules"] = [made, *vars(method).get("rules", ())]
        return method

    return mark


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
