"""Builds the command line from the commands' signatures, and turns errors into messages and exit codes."""

import inspect
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin, is_typeddict

import typer
from typer.core import TyperGroup

from .. import __version__
from ..core.errors import LogscanError
from ..core.flag import Argument, Flag
from .declaration import Command, commands_in, flag_of, type_of
from .output import Messages, OutputFormat, tell
from .repeated_flags import CheckedCommand


def _print_version(asked: bool) -> None:
    if asked:
        print(f"logscan {__version__}")
        raise typer.Exit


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


def find_commands(word: str = "") -> list[Command]:
    """The commands that begin with this word, or all if none does. Building them all takes time."""
    own = {"import": "import_files", "store": "upkeep"}.get(word, word)
    has_own_module = own.isidentifier() and find_spec(f".{own}", __package__)
    for module in (own, "registry") if has_own_module else ("registry",):
        commands = list(commands_in(import_module(f".{module}", __package__)))
        if named := [one for one in commands if one.words[0] == word]:
            return named
    return commands


class _LazyValidation:
    """Typer loads Pydantic to check any value, which adds a tenth to a short command. Most need no check."""

    types: ClassVar[Mapping[str, Any]] = {}

    def parse_args(self: Any, ctx: Any, args: list[str]) -> Any:
        for one in self.get_params(ctx):
            one.process_value = partial(_converted, one, self.types.get(one.name))
        return super().parse_args(ctx, args)  # type: ignore[misc]


def _converted(parameter: Any, kind: Any, ctx: Any, value: Any) -> Any:
    if value in (None, ()):
        if not parameter.required:
            return None
    elif kind in (str, bool, list[str], OutputFormat) or (kind and value == parameter.default):
        with suppress(ValueError):  # Typer words the error
            return kind(value)
    return type(parameter).process_value(parameter, ctx, value)


def build_app(commands: Iterable[Command]) -> typer.Typer:
    # Plain help: Rich's would take longer to import than the rest of the command line.
    app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
    group_class = type("Group", (_LazyValidation, TyperGroup), {})
    app.callback(cls=group_class, context_settings={"help_option_names": ["-h", "--help"]})(_root)
    groups: dict[str, typer.Typer] = {}
    for command in commands:
        first, *second = command.words
        if not second:
            app.add_typer(group := typer.Typer())  # Typer keeps the order only among groups
        elif first in groups:
            group = groups[first]
        else:  # a group's help is its module's docstring
            about = _help(sys.modules[command.function.__module__])
            group = groups[first] = typer.Typer(cls=group_class, no_args_is_help=True, help=about)
            app.add_typer(group, name=first)
        # Reversed, so that a command's own flag wins over a group's.
        types = {one.name: _typed_as(one) for one in reversed(command.parameters) if flag_of(one)}
        attributes = {"usage_codes": command.usage_codes, "types": types}
        checked = type("Command", (_LazyValidation, CheckedCommand), attributes)
        register = group.command(
            command.words[-1], cls=checked, help=_help(command.function), hidden=command.hidden
        )
        register(_callback(command))
    return app


def _help(documented: object) -> str:
    """A line that holds only a backspace stops Typer from wrapping the next paragraph."""
    return (inspect.getdoc(documented) or "").replace("\nExample:\n", "\n\b\nExample:\n")


def _callback(command: Command) -> Callable[..., None]:
    def run(**typed: Any) -> None:
        raise typer.Exit(command.run({name: v for name, v in typed.items() if v is not None and v != []}))

    # A command's own flag comes before a group's, and replaces one that is spelt the same.
    by_spelling: dict[str, inspect.Parameter] = {}
    for parameter in command.parameters:
        if flag := flag_of(parameter):
            names = flag.names or (f"--{parameter.name.replace('_', '-')}",)
            by_spelling.setdefault(names[0], _for_typer(parameter, flag, names))
    vars(run)["__signature__"] = inspect.Signature(list(by_spelling.values()))
    run.__annotations__ = {one.name: one.annotation for one in by_spelling.values()}
    return run


def _for_typer(parameter: inspect.Parameter, flag: Flag, names: Sequence[str]) -> inspect.Parameter:
    options: dict[str, Any] = {"help": flag.help, "metavar": flag.metavar, "min": flag.min, "max": flag.max}
    if complete := flag.complete:

        def offer(ctx: typer.Context, incomplete: str) -> list[str]:
            return complete(ctx.params, incomplete)

        options["autocompletion"] = offer
    kind = _typed_as(parameter)
    if parameter.kind is parameter.VAR_POSITIONAL:
        default = parameter.empty if flag.required else flag.default
    elif flag.default is None and parameter.default is parameter.empty:
        default = parameter.empty
    else:
        default = flag.default or parameter.default or None
    if isinstance(flag, Argument):
        declared = typer.Argument(**options)
    else:
        declared = typer.Option(*names, case_sensitive=False, **options)
    annotation = Annotated[kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(parameter.name, parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _typed_as(parameter: inspect.Parameter) -> Any:
    """The type that the command line reads. Python may accept more, such as a path or a time for text."""
    hint = type_of(parameter)
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    holds_several = any(get_origin(one) in (Sequence, Mapping, dict) or is_typeddict(one) for one in choices)
    if holds_several or parameter.kind is parameter.VAR_POSITIONAL:
        return list[str]
    return next((kind for kind in (str, bool, int, float, OutputFormat) if kind in choices), str)


def run(more: Iterable[Command] = ()) -> None:
    """`more` are commands from the layers above this one."""
    library = logging.getLogger("logscan")
    library.addHandler(Messages())
    library.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal without Unicode
    try:
        build_app([*find_commands("".join(sys.argv[1:2])), *more])(prog_name="logscan")
    except LogscanError as error:
        tell(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        tell(
            f"error: {os.fsdecode(error.filename) + ': ' if error.filename else ''}{error.strerror or error}"
        )
        sys.exit(2)
