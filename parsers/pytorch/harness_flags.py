"""What a command of PyTorch's dynamo harness states, and the labels that it gives. It is read, never run."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ..scan import Fields
from ..shell import split_words

Flag = tuple[str, str | None]

_SUITES = {"torchbench.py": "torchbench", "huggingface.py": "huggingface", "timm_models.py": "timm_models"}
_ALIASES = {
    "-c": "--inductor-config",
    "-d": "--device",
    "-f": "--fast",
    "-k": "--filter",
    "-n": "--repeat",
    "-q": "--quiet",
    "-t": "--threads",
    "-v": "--verbose",
    "-x": "--exclude",
    "--devices": "--device",
}
# Flags that give a setting its value. Where two set the same one, the later in this table wins.
_SWITCHES = {
    "--training": ("mode", "train"),
    "--inference": ("mode", "eval"),
    "--inductor": ("backend", "inductor"),
    "--export": ("backend", "export"),
    "--export-aot-inductor": ("backend", "aot_inductor"),
    "--export-nativert": ("backend", "nativert"),
    "--torchscript-jit-trace": ("backend", "jit_trace"),
    "--float32": ("dtype", "float32"),
    "--float16": ("dtype", "float16"),
    "--bfloat16": ("dtype", "bfloat16"),
    "--amp": ("dtype", "amp"),
    "--dynamic-shapes": ("dynamic", "all"),
    "--dynamic-batch-only": ("dynamic", "batch"),
}
# Flags whose meaning a field of HarnessCommand holds.
SETTING_FLAGS = frozenset(
    {*_SWITCHES, "--device", "--backend", "--disable-cudagraphs", "--tag", "--only"}
    | {"--batch-size", "--batch-size-file"}
)
# Flags that choose models, output and reports, and leave each measurement as it is.
CONTEXT_FLAGS = frozenset(
    {"--performance", "--ci", "--dashboard", "--total-partitions", "--partition-id", "--timeout"}
    | {"--filter", "--exclude", "--exclude-exact", "--no-skip", "--fast", "--device-index", "--repeat"}
    | {"--output", "--output-directory", "--disable-output", "--retain-output", "--baseline"}
    | {"--timing", "--explain", "--stats", "--progress", "--verbose", "--quiet", "--minify"}
    | {"--print-memory", "--print-compilation-time", "--print-latency", "--print-dataframe-summary"}
    | {"--print-graph-breaks", "--log-graph-breaks", "--dump-raw-metrics", "--snapshot-memory"}
    | {"--export-profiler-trace", "--profiler-trace-name", "--profile-details", "--export-perfdoctor"}
    | {"--save-model-outputs-to", "--compare-model-outputs-with", "--distributed-master-port"}
)
# Flags that change how long compilation takes, and nothing else.
CACHE_FLAGS = frozenset({"--cold-start-latency", "--warm-start-latency"})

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


@dataclass(frozen=True, slots=True, kw_only=True)
class HarnessCommand:
    """Each setting is None where the command does not state it."""

    suite: str | None = None
    mode: str | None = None
    device: str | None = None
    backend: str | None = None
    dtype: str | None = None
    batch_size: int | None = None
    cudagraphs: bool | None = None
    dynamic: str | None = None
    tag: str | None = None
    only: str | None = None
    batch_size_file: str | None = None
    flags: tuple[Flag, ...] = ()  # in order, each under its long name with dashes


def read_command(text: str) -> HarnessCommand:
    words = split_words(text)
    names = [base_name(word) for word in words]
    # What comes before the script belongs to a launcher, such as `taskset -c 0-23`.
    script = max((i for i, name in enumerate(names) if name in (*_SUITES, "run_benchmark.py")), default=0)
    flags = tuple((_ALIASES.get(flag, flag), value) for flag, value in read_flags(words[script:]))
    given = dict(flags)
    switched = dict(setting for flag, setting in _SWITCHES.items() if flag in given)
    return HarnessCommand(
        suite=next((_SUITES[name] for name in names if name in _SUITES), None),
        mode=switched.get("mode"),
        device=given.get("--device"),
        backend=given.get("--backend") or switched.get("backend"),
        dtype=switched.get("dtype"),
        batch_size=read_batch_size(given.get("--batch-size")),
        cudagraphs=False if "--disable-cudagraphs" in given else None,
        dynamic=switched.get("dynamic"),
        tag=given.get("--tag"),
        only=given.get("--only"),
        batch_size_file=given.get("--batch-size-file"),
        flags=flags,
    )


def read_flags(words: list[str]) -> list[Flag]:
    """Pairs each flag with its value: what follows "=", or the next word if that is no flag."""
    flags: list[Flag] = []
    for word in words:
        if re.match(r"-(?:[nt]\d|dc[pu])", word):
            flags.append((word[:2], word[2:]))  # -n50, -dcuda
        elif re.match(r"--?[A-Za-z]", word):
            flag, equals, value = word.partition("=")
            flags.append((flag.replace("_", "-"), value if equals else None))
        elif flags and flags[-1][1] is None:
            flags[-1] = (flags[-1][0], word)
    return flags


def read_batch_size(text: object) -> int | None:
    """None for anything but a positive whole number: 0 is a placeholder, and "None" a default."""
    return int(str(text)) if re.fullmatch(r"[1-9][0-9]{0,11}", str(text)) else None


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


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
