"""The errors that a user can cause. Each message says what failed, where, and what to do next."""

from collections.abc import Collection
from itertools import islice


class LogscanError(Exception):
    """Bad usage or bad input."""

    exit_code = 2


class WriteError(LogscanError):
    """The disk is full, read-only or failing."""


class IncompleteError(LogscanError):
    """The work stopped early and a retry may get more. What was got is kept."""

    exit_code = 3


def first_few(names: Collection[object], most: int, hint: str = "") -> str:
    """For a message: "a, b and 3 more". The hint says how to see the rest."""
    more = f" and {len(names) - most:,} more" + (hint and f" ({hint})") if len(names) > most else ""
    return ", ".join(map(str, islice(names, most))) + more
