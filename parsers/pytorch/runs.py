"""A benchmark command, and the fields that it gives to the measurements it prints."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ..scan import Fields
from .harness_flags import CACHE_FLAGS, CONTEXT_FLAGS, SETTING_FLAGS, Flag, base_name, read_command

ACCURACY_FLAG = "--accuracy"
# These differ between accuracy and performance runs of one model, and both kinds print them.
COMPILE_METRICS = frozenset({"compile_time_s", "frame_compile_time_s", "graph_breaks"})

_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
# A run that states no batch size fits any series, so these also go among the extra arguments.
_BATCH_FLAGS = {"--batch-size", "--batch-size-file"}
_NOT_EXTRA = (SETTING_FLAGS | CONTEXT_FLAGS) - _BATCH_FLAGS
# The dashboard turns these on through the environment, and names its CSV after them.
_NAMED_IN_OUTPUT = {
    "inductor_max_autotune_": "MAX_AUTOTUNE",
    "_freezing_autotune_": "MAX_AUTOTUNE",
    "inductor_cpp_wrapper_": "CPP_WRAPPER",
}


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """One command of the dynamo harness."""

    fields: Fields = field(default_factory=dict)
    compile_args: str | None = None  # `extra_args` for compile times, which also depend on caches
    only: str | None = None
    output: str | None = None  # its CSV's file name
    is_performance: bool = False

    def fields_for(self, metric: str, stated: Fields) -> Fields:
        fields = self.fields | stated
        if self.compile_args is not None and metric.endswith("compile_time_s"):
            fields["extra_args"] = self.compile_args
        return fields

    def covers(self, model: str, stated: Fields) -> bool:
        """Whether this command can have printed that."""
        named = self.only in (None, model) or str(self.only).startswith("path:")
        return named and self.fields.get("mode") in (None, stated.get("mode", self.fields.get("mode")))


# Stands for a command that the log does not show.
NO_RUN = Run()


def harness_run(text: str) -> Run:
    command = read_command(text)
    given = dict(command.flags)
    output = base_name(given.get("--output") or "")
    settings = set(re.findall(r"(?<!\S)(?:TORCHINDUCTOR|TORCHDYNAMO)_(?!\w*_DIR=)\w+=\S+", text))
    settings |= {f"TORCHINDUCTOR_{name}=1" for part, name in _NAMED_IN_OUTPUT.items() if part in output}
    flags = [(flag, value) for flag, value in command.flags if flag != "--batch-size-file"]
    flags += [(setting, None) for setting in settings]
    if command.batch_size_file:
        flags.append(("--batch-size-file", base_name(command.batch_size_file).rstrip(")")))
    has_graphs = command.backend == "inductor" and command.device != "cpu"
    fields = {
        "command": text,
        "suite": command.suite,
        "device": command.device,
        "mode": command.mode,
        "backend": command.backend,
        "batch_size": command.batch_size,
        # The harness's defaults are known, so a flag's absence states them.
        "dtype": command.dtype or "float32",
        "cudagraphs": True if command.cudagraphs is None and has_graphs else command.cudagraphs,
        "dynamic": command.dynamic or "none",
        "tag": command.tag or "",
        "extra_args": extra_args(flags, _NOT_EXTRA | CACHE_FLAGS),
    }
    return Run(fields, extra_args(flags, _NOT_EXTRA), command.only, output or None, "--performance" in given)


def extra_args(flags: Iterable[Flag], leave_out: Collection[str]) -> str:
    """The other flags in one spelling and order, so that equal commands give equal text."""
    kept = {flag if value is None else f"{flag}={value}" for flag, value in flags if flag not in leave_out}
    return " ".join(sorted(kept))


def dtype_of(precision: str | None) -> str | None:
    """A dtype from TorchBench's name for it."""
    return _DTYPES.get(precision, precision) if precision else None
