"""What the user says about local files: how to read a table, and which run a file is of."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, TypedDict, TypeVar

from ...core.errors import LogscanError
from ...core.labels import Labels, storable
from ...core.masking import masked, masked_record
from ...core.times import parse_time
from ...parsers.tables import TableOptions
from ..archive import RunFacts

_Function = TypeVar("_Function", bound=Callable[..., Any])


class InputFlags(TypedDict, total=False):
    """Keyword arguments of import_files, parse, check and compare, beside `metric` and `model`."""

    unit: str | None
    direction: str | None
    columns: Mapping[str, str | Sequence[str]] | None
    date_order: str | None
    decimal: str | None
    commit: str | None
    branch: str | None
    time: str | datetime | None
    params: Mapping[str, object] | None


@dataclass(frozen=True)
class InputOptions:
    table: TableOptions = field(default_factory=TableOptions)
    facts: RunFacts = field(default_factory=RunFacts)

    @classmethod
    def of(cls, flags: InputFlags, *, metric: str | None = None, model: str | None = None) -> Self:
        if unknown := flags.keys() - InputFlags.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        given: dict[str, Any] = masked_record({name: v for name, v in flags.items() if v is not None})
        commit, branch, time = (given.pop(name, None) for name in ("commit", "branch", "time"))
        params = given.pop("params", {})
        # An unset variable in a script gives an empty flag, and must not pass for no flag.
        named = {"--commit": commit, "--branch": branch} | {f"--param {k}": v for k, v in params.items()}
        for flag, value in named.items():
            if value is not None and not str(value).strip():
                raise LogscanError(f"{flag} is empty. Give it a value, or leave it out.")
        facts = RunFacts(
            commit and _flag_text(commit),
            branch and _flag_text(branch).removeprefix("refs/heads/"),
            None if time is None else parse_time(time),
            Labels(params),
        )
        return cls(
            TableOptions(metric=metric and masked(metric), model=model and masked(model), **given), facts
        )


def _flag_text(text: object) -> str:
    return storable(str(text).strip())


def lists_input_flags(function: _Function) -> _Function:
    """Makes help() and editors show each of InputFlags, in place of `**flags`."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in InputFlags.__annotations__.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
    return function
