"""Registers the subcommands, and turns errors into messages and exit codes."""

import io
import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from .. import __version__
from ..core.errors import LogscanError
from . import bisection_cli as bisection
from . import changes_cli as changes
from . import check_cli as check
from . import collect_cli as collect
from . import compare_cli as compare
from . import demo_cli as demo
from . import environments_cli as environments
from . import exporting_cli as exporting
from . import flaky_cli as flaky
from . import init_cli as init
from . import inventory_cli as inventory
from . import reporting_cli as reporting
from . import reruns_cli as reruns
from . import stats_cli as stats
from . import threshold_cli as threshold
from . import upkeep
from . import watch_cli as watch
from .output import Messages, tell
from .repeated_flags import CheckedCommand

# Plain help: Rich's would take longer to import than the rest of the command line.
app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for group in (
    *(init, collect, inventory, stats, flaky, changes, threshold, check, compare, watch),
    *(
        reruns,
        bisection,
        environments,
        reporting,
        exporting,
        upkeep,
        demo,
        import_module("logscan.action.command"),
    ),
):
    app.add_typer(group.app)
    for command in group.app.registered_commands:
        if not (command.cls and issubclass(command.cls, CheckedCommand)):
            command.cls = CheckedCommand


def _print_version(asked: bool) -> None:
    if asked:
        print(f"logscan {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Benchmark history from CI logs.

    \b
    Example:
      logscan demo
      logscan fetch --query last-65
      logscan stats hf_Bert
    """


def _drop_other_commands(word: str) -> None:
    """Typer builds every command's options on each start, which takes longer than most commands do."""
    for group in app.registered_groups:
        commands = group.typer_instance.registered_commands if group.typer_instance else []
        if any(word == (command.name or getattr(command.callback, "__name__", "")) for command in commands):
            app.registered_groups = [group]


def run() -> None:
    library = logging.getLogger("logscan")
    library.addHandler(Messages())
    library.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal without Unicode
    _drop_other_commands("".join(sys.argv[1:2]))
    try:
        app(prog_name="logscan")
    except LogscanError as error:
        tell(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        tell(
            f"error: {os.fsdecode(error.filename) + ': ' if error.filename else ''}{error.strerror or error}"
        )
        sys.exit(2)
