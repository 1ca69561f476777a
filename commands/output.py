"""Results to stdout; warnings and progress to stderr."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING

from ..core.progress import Progress
from ..reports.escaping import printable
from .remedies import block_with_flags, with_flags

if TYPE_CHECKING:
    from ..reports.view import View


class OutputFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


def emit(view: "View", format: OutputFormat) -> None:
    from ..reports import data, markdown, terminal

    with until_the_reader_leaves():
        if format is OutputFormat.json:
            sys.stdout.write(data.to_json(view.data))
        elif format is OutputFormat.csv:
            sys.stdout.write(data.to_csv(view.data if view.rows is None else view.rows))
        elif format is OutputFormat.markdown:
            sys.stdout.write(markdown.render(view.blocks))  # it gets posted, so it has no local path
        else:
            terminal.write(list(map(block_with_flags, view.blocks)), sys.stdout)


@contextmanager
def until_the_reader_leaves() -> Iterator[None]:
    """A closed pipe, as after `| head`, ends the output but leaves the exit code to the command."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(message: str) -> None:
    """Writes a message for the person at the terminal."""
    print(printable(with_flags(message), lines=True), file=sys.stderr, flush=True)


class Messages(logging.Handler):
    """Shows the library's log records, each distinct one once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if message not in self._shown:
            self._shown.add(message)
            tell(message)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for each stage of the work, where stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda what, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bars

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Bars(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        stages: dict[str, TaskID] = {}

        def advance(what: str, done: int, total: int | None) -> None:
            if what not in stages:
                stages[what] = bars.add_task(printable(what), total=total)
            bars.update(stages[what], completed=done, total=total)

        yield advance
