"""What a user can choose about one side of a re-run."""

import json
import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Any, TypedDict, cast

from ..core.errors import LogscanError
from ..core.flag import Flag

_Path = str | os.PathLike[str] | None


def _read_group(group: str, assignments: Iterable[str]) -> object:
    return read_settings(f"{group}.{one}" for one in assignments).get(group)


class Settings(TypedDict, total=False):
    """Each one overrides what the job states. None counts as not given."""

    device: Annotated[str | None, Flag("Default: the job's, else cuda.", "cuda|cpu")]
    mode: Annotated[str | None, Flag("A training step, or inference.", "train|eval")]
    dtype: Annotated[str | None, Flag("float32, float16, bfloat16 or amp.", "TYPE")]
    batch_size: Annotated[int | None, Flag("Examples in a step.", "N")]
    backend: Annotated[str | None, Flag("A backend of torch.compile, or none for plain eager.", "NAME")]
    cudagraphs: Annotated[bool | None, Flag("CUDA graphs.", names=("--cudagraphs/--no-cudagraphs",))]
    dynamic: Annotated[str | None, Flag("Which sizes are symbolic.", "none|batch|all")]
    optimizer: Annotated[str | None, Flag("sgd, uncompiled-sgd, adam or none.", "NAME")]
    rounds: Annotated[int | None, Flag("Timed steps in each process. Default: 30.", "N")]
    inductor: Annotated[
        dict[str, Any] | None,
        Flag("An Inductor option: group_fusion=true.", "OPTION=VALUE", read=partial(_read_group, "inductor")),
    ]
    env: Annotated[
        dict[str, str] | None,
        Flag("A variable for the processes.", "NAME=VALUE", read=partial(_read_group, "env")),
    ]
    python: Annotated[_Path, Flag("The interpreter to measure. It needs torch, not logscan.", "PATH")]
    torch: Annotated[
        _Path, Flag("Run in an environment made with this release, nightly or wheel.", "VERSION")
    ]
    harness: Annotated[_Path, Flag("Run PyTorch's own harness, from this checkout.", "PATH")]
    folder: _Path  # where a user's factory or command is found and run


# Those that a plan holds.
SETTINGS = (
    "device",
    "mode",
    "dtype",
    "batch_size",
    "backend",
    "cudagraphs",
    "dynamic",
    "optimizer",
    "rounds",
)
CHOICES: dict[str, tuple[Any, ...]] = {
    "mode": ("train", "eval"),
    "dtype": ("float32", "float16", "bfloat16", "amp"),
    "cudagraphs": (True, False),
    "dynamic": ("none", "batch", "all"),
    "device": ("cuda", "cpu"),
    "optimizer": ("sgd", "uncompiled-sgd", "adam", "none"),
}
_COUNTS = ("batch_size", "rounds")
_GROUPS = ("inductor", "env")


def combine(*layers: Settings) -> dict[str, Any]:
    """Checks the settings that were given. Later layers win; their options and variables add up."""
    given: dict[str, Any] = {}
    for layer in layers:
        for name, value in cast("dict[str, Any]", layer).items():
            if name not in Settings.__annotations__:
                raise LogscanError(f"unknown setting {name!r}. Known: {', '.join(Settings.__annotations__)}.")
            if value is not None:
                given[name] = {**given.get(name, {}), **value} if name in _GROUPS else value
    for name, value in given.items():
        if name in CHOICES and value not in CHOICES[name]:
            allowed = ", ".join(str(choice).lower() for choice in CHOICES[name])
            raise LogscanError(f"{name} cannot be {value!r}. Allowed: {allowed}.")
        if name in _COUNTS and (type(value) is not int or value < 1):
            raise LogscanError(f"{name} must be a whole number from 1, not {value!r}.")
    return given


def read_settings(assignments: Iterable[str]) -> Settings:
    """Reads NAME=VALUE as typed on a command line, with inductor.OPTION and env.VARIABLE among the names."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        group, _, member = name.partition(".")
        if not equals or (group in _GROUPS and not member):
            raise LogscanError(
                f"cannot read {assignment!r}: write NAME=VALUE, as in dtype=amp, python=PATH, "
                "inductor.group_fusion=true or env.OMP_NUM_THREADS=1."
            )
        name = name.replace("-", "_")
        if group in _GROUPS:
            settings.setdefault(group, {})[member] = text if group == "env" else _typed(text)
        else:
            settings[name] = _typed(text) if name in (*_COUNTS, "cudagraphs") else text
    return cast("Settings", settings)


def _typed(text: str) -> Any:
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text


def shown_value(variable: str, value: str) -> str:
    """An environment variable's value, unless it may be a secret."""
    from ..core.masking import masked
    from ..core.secrets import is_secret_name

    return "HIDDEN" if is_secret_name(variable.upper()) or masked(value) != value else value


def shown_env(env: Mapping[str, str]) -> dict[str, str]:
    return {name: shown_value(name, value) for name, value in env.items()}


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The command-line words that give these options."""
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "cudagraphs":
            words.append(flag if value else "--no-cudagraphs")
        elif name in _GROUPS:
            for key, item in value.items():
                words += [flag, f"{key}={shown_value(key, item) if name == 'env' else json.dumps(item)}"]
        elif value is not None:
            words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return words
