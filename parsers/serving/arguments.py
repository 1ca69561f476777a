"""The arguments of vLLM's and SGLang's benchmarks, as they print them or as a shell echoes them."""

import re
from pathlib import PurePath

Arguments = dict[str, str]

# Python's print of an argparse.Namespace, or of the dataclass that SGLang has in its place.
NAMESPACE = r"(?:benchmark_args=)?(?:Namespace|TrafficArgs)\((.*)\)"

_FIELD = re.compile(r"(?:^|, )(\w+)=(?:'([^']*)'|([^,]*))")
_FLAG = re.compile(r"""(?<!\S)--?([a-z][\w-]*)(?:[= ]+(?!--?[a-z])(?:'([^']*)'|"([^"]*)"|(\S+)))?""")
_SHORT = {"tp": "tensor_parallel_size", "pp": "pipeline_parallel_size", "q": "quantization"}
# How vLLM's own CI names its result files: latency_llama8B_tp1.json.
_TEST_NAME = re.compile(r"(?:latency|throughput|serving)_(\w[\w.-]*_tp\d[\w.-]*?)\.json(?:\.\w+)?")


def echoed(benchmark: str) -> str:
    """A regex for a command as it is run. A script's listing has no prompt, and comes before all output."""
    return rf"(?:\++|\$|\w+ command:) +(?:\S+ +)*?\S*vllm bench {benchmark}( [^$]*)"


def namespace_arguments(text: str) -> Arguments:
    fields = ((name, quoted or plain) for name, quoted, plain in _FIELD.findall(text))
    return {name: value for name, value in fields if value not in ("None", "")}


def command_arguments(text: str) -> Arguments:
    flags = ((name.replace("-", "_"), "".join(value) or "True") for name, *value in _FLAG.findall(text))
    return {_SHORT.get(name, name): value for name, value in flags}


def name_in_file(file_name: str) -> str | None:
    """Other file names say nothing lasting: before.json, or one with a date in it."""
    found = _TEST_NAME.fullmatch(PurePath(file_name).name)
    return found[1] if found else None


def lengths(arguments: Arguments) -> tuple[str | None, str | None]:
    """The input and output lengths asked for. Each data set has its own flags, and ignores the rest."""
    dataset = arguments.get("dataset_name", "random").removesuffix("-ids").removesuffix("-mm")
    own = {"generated-shared-prefix": "gsp", "image": "random"}.get(dataset, dataset)
    found = [arguments.get(f"{own}_{side}_len") for side in ("input", "output")]
    if own in ("random", "sonnet"):
        return arguments.get("input_len") or found[0], arguments.get("output_len") or found[1]
    return arguments.get(f"{own}_question_len"), arguments.get("output_len") or found[1]


def workload(arguments: Arguments) -> str | None:
    """Such as 1024/128, or sharegpt."""
    inputs, outputs = lengths(arguments)
    if not arguments.get("dataset_path", arguments.get("dataset")):
        inputs = inputs or arguments.get("input_len")  # without a file, throughput's prompts are random
    if inputs and outputs:
        return f"{inputs}/{outputs}"
    dataset = arguments.get("dataset_name")
    return f"{dataset}/{outputs}" if dataset and outputs else dataset
