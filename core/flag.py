"""How a function's parameter appears on the command line. It goes in the parameter's `Annotated`."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Flag:
    """The parameter's type says whether it is a switch, takes a number or text, or can be repeated."""

    help: str
    metavar: str | None = None
    _: KW_ONLY
    names: tuple[str, ...] = ()  # where they are not the parameter's own name
    read: Callable[[Any], object] | None = None  # turns what was typed into the parameter's value
    default: object = None  # where the command line's differs from the function's
    required: bool = False  # for `*args`; any other parameter is required if it has no default
    min: int | None = None
    max: int | None = None
    # From the flags typed so far and the start of a word, the words that the shell offers.
    complete: Callable[[Mapping[str, Any], str], list[str]] | None = None


class Argument(Flag):
    """Given by position."""
