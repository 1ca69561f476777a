"""`@command`, which makes a function a command. `app.py` builds the command line from its signature.

Every command's module is imported for `--help` and completion, so it imports Polars, NumPy and requests,
and whatever needs them, only inside its functions.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args, get_origin

from ..core.flag import Flag

_P = ParamSpec("_P")
_R = TypeVar("_R")


def flag_of(parameter: inspect.Parameter) -> Flag | None:
    """None for a parameter that only Python can give."""
    return next(iter(getattr(parameter.annotation, "__metadata__", ())), None)


def type_of(parameter: inspect.Parameter) -> Any:
    hint = parameter.annotation
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    """With each member of a group in place of `**flags: Unpack[Group]`."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            found += [
                inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=hint)
                for name, hint in get_args(parameter.annotation)[0].__annotations__.items()
            ]
        else:
            found.append(parameter)
    return found


def read_values(parameters: list[inspect.Parameter], typed: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those parameters whose flags were typed."""
    return {
        parameter.name: flag.read(typed[parameter.name]) if flag.read else typed[parameter.name]
        for parameter in parameters
        if (flag := flag_of(parameter)) and parameter.name in typed
    }


@dataclass(frozen=True)
class Call(Generic[_R]):
    """A command's function with what was typed for it. Calling it does the work."""

    function: Callable[..., _R]
    typed: Mapping[str, Any]

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        return read_values(parameters_of(self.function), self.typed)

    def __call__(self, **more: object) -> _R:
        signature = inspect.Signature(parameters_of(self.function))
        bound = inspect.BoundArguments(signature, self.arguments | more)
        return self.function(*bound.args, **bound.kwargs)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    function: Callable[..., Any]
    show: Callable[..., int | None] | None
    hidden: bool
    usage_codes: Mapping[str, int]

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The function's, then those that only say how to show its result."""
        return [*parameters_of(self.function), *(parameters_of(self.show)[1:] if self.show else ())]

    def run(self, typed: Mapping[str, Any]) -> int:
        call = Call(self.function, typed)
        code = self.show(call, **read_values(parameters_of(self.show), typed)) if self.show else call()
        return code or 0


def command(
    name: str | None = None,
    *,
    show: Callable[..., int | None] | None = None,
    hidden: bool = False,
    usage_codes: Mapping[str, int] | None = None,
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """The function's docstring is the command's help, and ends with an "Example:".

    `name` is what users type, where that is not the function's name.
    `show` takes a `Call` and any flags of its own. It makes the call, prints the result and returns the exit
    code. A command that has no Python function has no `show`, and does that itself.
    `usage_codes` gives the exit code for bad usage when one of these flags is present.
    """

    def declare(function: Callable[_P, _R]) -> Callable[_P, _R]:
        parameters = parameters_of(function)
        keywords = {one.name for one in parameters if one.kind is not one.VAR_POSITIONAL}

        @functools.wraps(function)
        def public(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            if unknown := kwargs.keys() - keywords:
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}")
            return function(*args, **kwargs)

        # So that help() shows each keyword and its meaning.
        bare = [one.replace(annotation=type_of(one)) for one in parameters]
        vars(public)["__signature__"] = inspect.signature(function).replace(parameters=bare)
        meanings = (f"\n  {one.name}: {flag.help}" for one in parameters if (flag := flag_of(one)))
        public.__doc__ = f"{inspect.getdoc(function)}\n\nArguments:{''.join(meanings)}"
        words = tuple((name or function.__name__).split())
        vars(public)["command"] = Command(words, function, show, hidden, usage_codes or {})
        return public

    return declare


def commands_in(module: ModuleType) -> Iterator[Command]:
    """Those that a module defines or imports, in order."""
    for value in vars(module).values():
        if inspect.isfunction(value) and hasattr(value, "command"):
            yield value.command
