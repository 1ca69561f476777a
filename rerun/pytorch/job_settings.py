"""The settings that a job states, and what becomes of each flag of its command.

Nothing from a log is run. A recovered value is a number, or one of a list of known words.
"""

import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from ...core.flat_keys import flat_keys
from ...core.records import Measurement
from ...parsers.pytorch.harness_flags import (
    CACHE_FLAGS,
    CONTEXT_FLAGS,
    SETTING_FLAGS,
    base_name,
    read_batch_size,
    read_command,
)
from ...parsers.shell import split_words
from ..settings import CHOICES, SETTINGS, shown_value
from .harness import PASSED_SWITCHES, SMOKE_BATCH_FILE, SPECIAL_BACKENDS

_BACKENDS = ("inductor", "eager", "aot_eager", "aot_eager_decomp_partition", "cudagraphs", "none")
_HARNESS_DEFAULTS = {"mode": "eval", "dtype": "float32", "cudagraphs": True, "dynamic": "none", "rounds": 30}
_INDUCTOR_SWITCHES = {
    "--freezing": ("freezing", True),
    "--disable-split-reductions": ("split_reductions", False),
    "--disable-persistent-reductions": ("triton.persistent_reductions", False),
    "--disable-divisible-by-16": ("triton.divisible_by_16", False),
}
# These choose the metric, the model and the harness's rules, which the plan shows in other words.
_SHOWN_ELSEWHERE = (SETTING_FLAGS - {"--tag"}) | {"--accuracy", "--performance", "--ci"}
_MEMORY_METRICS = ("gpu_peak_mem_gb", "compression_ratio")


@dataclass(kw_only=True)
class Recovered:
    """Each flag ends as a setting, a switch for the harness, not honoured, or ignored."""

    settings: dict[str, Any] = field(default_factory=dict)
    inductor: dict[str, Any] = field(default_factory=dict)
    switches: list[str] = field(default_factory=list)
    not_honoured: list[str] = field(default_factory=list)  # these may change the result
    ignored: list[str] = field(default_factory=list)  # these cannot
    from_harness: bool = False  # the job shows the harness's command
    accuracy: bool = False
    ci: bool = False
    smoke_batch_file: bool = False


def recover(measurement: Measurement, measured: str | None, through_harness: bool) -> Recovered:
    """`measured` is the field of a replicate that the re-run will judge."""
    command = read_command(measurement.command or "")
    accuracy = measurement.metric.startswith("accuracy") or "--accuracy" in dict(command.flags)
    found = Recovered(from_harness=bool(command.suite), accuracy=accuracy)
    stated: dict[str, Any] = dict(_HARNESS_DEFAULTS) if command.suite else {}
    for source in ({name: getattr(command, name, None) for name in SETTINGS}, flat_keys(measurement.labels)):
        stated |= {name: value for name in SETTINGS if (value := source.get(name)) not in (None, "")}
    if stated.get("backend") == "eager" and not command.suite and measurement.metric != "speedup":
        stated["backend"] = "none"  # outside the harness, the word means no compiler at all

    allowed = CHOICES | {"backend": (*_BACKENDS, *(SPECIAL_BACKENDS if through_harness else ()))}
    for name, value in stated.items():
        if name in allowed and value not in allowed[name]:
            found.not_honoured.append(SPECIAL_BACKENDS.get(value) or f"--{name} {value}")
        else:
            found.settings[name] = value
    if command.suite:
        found.not_honoured += _launcher(measurement.command or "")
        for flag, value in command.flags:
            _take_flag(found, flag, value, measured, through_harness)
    else:
        found.not_honoured += filter(None, map(measurement.labels.get, ("extra_args", "input_shape", "tag")))
    # Only a user's command can be told which case to run.
    found.not_honoured += (
        f"{name}={value}" for name, value in flat_keys(measurement.labels)["params"].items()
    )
    return found


def _take_flag(
    found: Recovered, flag: str, value: str | None, measured: str | None, through_harness: bool
) -> None:
    text = f"{flag} {value or ''}".strip()
    found.ci |= flag == "--ci"
    if through_harness and flag in PASSED_SWITCHES:
        found.switches.append(flag)
    elif flag == "--repeat" and (rounds := read_batch_size(value)):
        found.settings["rounds"] = rounds
    elif flag in _INDUCTOR_SWITCHES:
        found.inductor.update([_INDUCTOR_SWITCHES[flag]])
    elif flag == "--batch-size-file" and base_name(value or "") == SMOKE_BATCH_FILE:
        found.smoke_batch_file = True
    elif flag in ("--batch-size", "--batch-size-file"):
        if "batch_size" not in found.settings:
            found.not_honoured.append(text)
    elif flag not in _SHOWN_ELSEWHERE:
        (found.ignored if _is_harmless(flag, measured) else found.not_honoured).append(text)


def _is_harmless(flag: str, measured: str | None) -> bool:
    if flag in CACHE_FLAGS:  # compile time is always measured from an empty cache
        return measured != "compile_time_s" or flag == "--cold-start-latency"
    if flag in ("--use-warm-peak-memory", "--dashboard"):  # the second implies the first
        return measured not in _MEMORY_METRICS
    return flag != "--repeat" and flag in CONTEXT_FLAGS | {"--tag"}


def _launcher(command: str) -> list[str]:
    """What the job ran the harness under, such as `taskset -c 0-23` or TORCHINDUCTOR_MAX_AUTOTUNE=1."""
    words = []
    for word in takewhile(lambda word: not word.endswith(".py"), split_words(command)):
        name, equals, value = word.partition("=")
        if not re.fullmatch(r"\+*|\$|time|-u|python[\d.]*", base_name(word)) or equals:
            words.append(f"{name}={shown_value(name, value)}" if equals else word)
    return [" ".join(words)] if words else []
