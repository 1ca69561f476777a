"""PyTorch's own benchmark harness: where it is, and what it needs."""

import os
import re
from pathlib import Path

from ...core.errors import LogscanError

SUITES = ("torchbench", "huggingface", "timm_models")
SMOKE_BATCH_FILE = "torchbench_models_list.txt"
# What the harness itself imports.
HARNESS_PACKAGES = ("numpy", "pandas", "psutil", "pyyaml", "scipy", "tqdm")
# Where a checkout of pytorch/pytorch, or of pytorch/benchmark, keeps the scripts.
_FOLDERS = ("benchmarks/dynamo", "userbenchmark/dynamo/dynamobench", ".")
# Backends that are no part of torch.compile, and the flags that choose them.
SPECIAL_BACKENDS = {
    "aot_inductor": "--export-aot-inductor",
    "export": "--export",
    "nativert": "--export-nativert",
    "jit_trace": "--torchscript-jit-trace",
}
# Switches of a job's command that are handed on. They take no value, so no text of the log goes with them.
PASSED_SWITCHES = frozenset(
    {"--freezing", "--channels-last", "--cold-start-latency", "--warm-start-latency", "--cpp-wrapper"}
    | {"--use-eval-mode", "--use-warm-peak-memory", "--nopython", "--compiled-autograd", "--optimize-ddp"}
    | {"--ci", "--dashboard", "--cosine", "--specialize-int", "--no-translation-validation", "--no-skip"}
    | {"--disable-split-reductions", "--disable-persistent-reductions", "--disable-divisible-by-16"}
)


def find_script(checkout: str | os.PathLike[str], model: str, suite: str) -> Path:
    _check_name(model)
    root = Path(checkout).expanduser().absolute()
    for script in (*(root / folder / f"{suite}.py" for folder in _FOLDERS), root):
        if script.is_file():
            return script
    raise LogscanError(
        f"--harness: {root} has no benchmarks/dynamo/{suite}.py. Name a checkout of PyTorch or TorchBench."
    )


def _check_name(model: str) -> None:
    if not re.fullmatch(r"\w[\w./-]*", model):
        raise LogscanError(f"{model!r} is not a name that the harness has. Name one with --model.")


def harness_libraries(model: str, suite: str) -> tuple[str, ...]:
    if suite == "huggingface":
        return ("transformers",)
    if suite == "timm_models" or model.startswith("timm_"):
        return ("timm", "torchvision")
    return ("transformers", "torchvision") if model.startswith("hf_") else ("torchvision",)


def harness_needs(model: str, suite: str, commit: str | None) -> tuple[str, ...]:
    _check_name(model)
    at = f" at {commit[:12]}" if commit and re.fullmatch("[0-9a-f]+", commit) else ""
    packages = ", ".join(("torch", *harness_libraries(model, suite), *HARNESS_PACKAGES))
    model_files = "the Hugging Face Hub, from which the harness downloads configurations or weights"
    if suite == "torchbench":
        model_files = (
            f"a checkout of pytorch/benchmark beside it, in which `python install.py {model}` has run. "
            "That checkout holds a copy of the harness, so it can also serve as PATH"
        )
    return f"--harness PATH: a checkout of pytorch/pytorch{at}", model_files, f"the packages {packages}"


def torchbench_root(script: Path) -> Path | None:
    """The checkout of pytorch/benchmark that holds the script, or lies beside the one that does."""
    names = (".", "torchbench", "torchbenchmark", "benchmark")
    places = (parent / name for parent in script.parents[:4] for name in names)
    return next((place for place in places if (place / "torchbenchmark" / "models").is_dir()), None)
