"""Makes each `logscan ...` in a message work as pasted, with the store and config that this run was given."""

import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.errors import LogscanError

if TYPE_CHECKING:
    from ..reports.view import Block, Cell

_COMMAND = re.compile(r"`logscan (?!demo\b|init\b|-)([^`\n]+)`")
_given: dict[str, str] = {}


def remember(flag: str, value: str) -> str:
    """Notes a --store or --config that was typed."""
    if not value:  # an unset variable in a script must not select the default store
        raise LogscanError(f"{flag} is empty. Give it a value, or leave it out.")
    _given[flag] = value
    return value


def local_flags() -> list[str]:
    """The --store and --config that this run was given."""
    return [word for pair in _given.items() for word in pair]


def with_flags(text: str) -> str:
    def completed(command: re.Match[str]) -> str:
        lacking = ((flag, path) for flag, path in _given.items() if f" {flag} " not in command[1])
        flags = "".join(f" {flag} {shlex.quote(path)}" for flag, path in lacking)
        return f"`logscan {command[1]}{flags}`"

    return _COMMAND.sub(completed, text)


def block_with_flags(block: "Block") -> "Block":
    """Completes commands only in prose, since tables and verbatim lines hold text from logs."""
    from ..reports.view import Facts, Paragraph, Span

    def cell(text: "Cell") -> "Cell":
        return (
            replace(text, text=with_flags(text.text)) if isinstance(text, Span) else text and with_flags(text)
        )

    if isinstance(block, Facts):
        return Facts([(label, cell(value)) for label, value in block.pairs])
    return replace(block, text=cell(block.text) or "") if isinstance(block, Paragraph) else block
