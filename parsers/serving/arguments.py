"""The arguments of vLLM's and SGLang's benchmarks, as they print them or as a shell echoes them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath

from ..shell import without_incidentals

Arguments = dict[str, str]

# Python's print of an argparse.Namespace, or of the dataclass that SGLang has in its place.
NAMESPACE = r"(?:benchmark_args=)?(?:Namespace|TrafficArgs)\((.*)\)"

# What vLLM's engine logs as it starts: its version, and its arguments.
ENGINE = r".*Initializing an? (?:V\d )?LLM engine (?:\(v(\S+)\) )?with config: (.*)"
# The engine's arguments that may differ between namesakes, but name no series.
ENGINE_DETAILS = (
    *("dtype", "kv_cache_dtype", "enforce_eager", "enable_prefix_caching", "speculative_config"),
    *("max_num_seqs", "max_num_batched_tokens", "attention_backend", "compilation"),
)

LENGTHS = "input_len output_len prefix_len"

_PUNCTUATION = re.compile(r"""'[^']*'|"[^"]*"|[\[\](){}]|, ?(?=\w+=)""")
_FLAG = re.compile(r"""(?<!\S)--?([a-z][\w-]*)(?:[= ]+(?!--?[a-z])(?:'([^']*)'|"([^"]*)"|(\S+)))?""")
_SHORT = {"tp": "tensor_parallel_size", "pp": "pipeline_parallel_size", "q": "quantization"}
# How vLLM's own CI names its result files: latency_llama8B_tp1.json.
_TEST_NAME = re.compile(
    r"(?:latency|throughput|serving)_(\w[\w.-]*_tp\d[\w.-]*?)(?:\.pytorch)?\.json(?:\.\w+)?"
)
_LOAD_IN_NAME = re.compile(r"_qps_[^_]+(?:_concurrency_[^_]+)?")  # which are labels of their own
_COMPILATION = re.compile(
    r"""["'](?:level|mode|backend|cudagraph_mode|use_inductor_graph_partition)["']: ?[^,}]*"""
)


def echoed(benchmark: str) -> str:
    """A regex for a command as it is run. A script's listing has no prompt, and comes before all output."""
    return rf"(?:\++|\$|\w+ command:) +(?:\S+ +)*?\S*vllm bench {benchmark}( [^$]*)"


def namespace_arguments(text: str) -> Arguments:
    """The outermost fields: a nested config has a `model` and a `backend` of its own."""
    fields, start, depth = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if (sign := mark[0][0]) != ",":
            depth += (sign in "[({") - (sign in "])}")
        elif depth <= 0:
            fields.append(text[start : mark.start()])
            start = mark.end()
    pairs = [field.partition("=") for field in (*fields, text[start:])]
    return {name: value.strip("'") for name, _, value in pairs if value not in ("None", "''", "")}


def engine_arguments(text: str) -> Arguments:
    """Of its compilation's settings, only those that choose how it compiles: others hold paths and times."""
    arguments = namespace_arguments(text)
    return arguments | {
        "compilation": " ".join(_COMPILATION.findall(arguments.get("compilation_config", "")))
    }


def command_arguments(text: str) -> Arguments:
    flags = ((name.replace("-", "_"), "".join(value) or "True") for name, *value in _FLAG.findall(text))
    return {_SHORT.get(name, name): value for name, value in flags}


def invocation(command: str) -> Arguments:
    """A command's arguments, and itself as `command`."""
    return command_arguments(command) | {"command": without_incidentals(command)}


def asked_lengths(arguments: Arguments) -> dict[str, str]:
    found: Arguments = {}
    for flag, param in _length_flags(arguments.get("dataset_name", "random")).items():
        if length := arguments.get(flag):
            found.setdefault(param, length)
    return {param: length for param, length in found.items() if length != "0"}


@lru_cache(maxsize=64)
def _length_flags(dataset: str) -> dict[str, str]:
    """Each data set has its own flags, and ignores the rest. Of those for one param, the first counts."""
    own = "random" if dataset.startswith("random") or dataset == "image" else dataset
    own = "gsp" if dataset == "generated-shared-prefix" else own
    is_made_up = own in ("random", "sonnet")
    names = {
        "input_len": ["input_len"] * is_made_up + [f"{own}_{n}_len" for n in ("input", "question", "suffix")],
        "output_len": ["output_len", f"{own}_output_len"],
        "prefix_len": [f"{own}_prefix_len", f"{own}_system_prompt_len"] * (own != "sonnet"),
    }
    return {flag: param for param, flags in names.items() for flag in flags}


@lru_cache(maxsize=256)
def name_in_file(file_name: str) -> str | None:
    """Other file names say nothing lasting: before.json, or one with a date in it."""
    found = _TEST_NAME.fullmatch(PurePath(file_name).name)
    return _LOAD_IN_NAME.sub("", found[1]) if found else None


def name_in_arguments(arguments: Mapping[str, object]) -> str | None:
    """The same name, from the file that a run was told to write."""
    return name_in_file(str(arguments.get("result_filename") or arguments.get("output_json")))
