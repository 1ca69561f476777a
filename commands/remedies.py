"""Makes each `logscan ...` in a message work as pasted, with the store and config that this run was given."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..reports.view import Block, Cell

_COMMAND = re.compile(r"`logscan (?!demo\b|init\b|-)([^`\n]+)`")
_given: dict[str, Path | None] = {}


def remember(param: typer.CallbackParam, value: Path | None) -> Path | None:
    """The callback of --store and --config."""
    _given[param.opts[0]] = value
    return value


def local_flags() -> list[str]:
    """The --store and --config that this run was given."""
    return [word for flag, path in _given.items() if path for word in (flag, str(path))]


def with_flags(text: str) -> str:
    def completed(command: re.Match[str]) -> str:
        lacking = ((flag, path) for flag, path in _given.items() if path and f" {flag} " not in command[1])
        flags = "".join(f" {flag} {shlex.quote(str(path))}" for flag, path in lacking)
        return f"`logscan {command[1]}{flags}`"

    return _COMMAND.sub(completed, text)


def block_with_flags(block: "Block") -> "Block":
    """Only prose: tables and verbatim lines hold text from logs."""
    from ..reports.view import Facts, Paragraph, Span

    def cell(text: "Cell") -> "Cell":
        return (
            replace(text, text=with_flags(text.text)) if isinstance(text, Span) else text and with_flags(text)
        )

    if isinstance(block, Facts):
        return Facts([(label, cell(value)) for label, value in block.pairs])
    return replace(block, text=cell(block.text) or "") if isinstance(block, Paragraph) else block
