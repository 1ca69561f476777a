"""Running a plan through a checkout of PyTorch's own benchmark harness."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import LogscanError

if TYPE_CHECKING:
    from .plans import Plan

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
)
_DYNAMIC_FLAGS = {"all": ["--dynamic-shapes"], "batch": ["--dynamic-shapes", "--dynamic-batch-only"]}


def find_script(checkout: str | os.PathLike[str], model: str, suite: str | None) -> Path:
    if not re.fullmatch(r"\w[\w./-]*", model):
        raise LogscanError(f"{model!r} is not a name that the harness has. Name one with --model.")
    name = f"{suite if suite in ('huggingface', 'timm_models') else 'torchbench'}.py"
    root = Path(checkout).expanduser().absolute()
    for script in (root / "benchmarks" / "dynamo" / name, root / name, root):
        if script.is_file():
            return script
    raise LogscanError(f"--harness: {root} has no benchmarks/dynamo/{name}. Name a checkout of PyTorch.")


def harness_arguments(plan: "Plan", output: Path) -> list[str]:
    special = SPECIAL_BACKENDS.get(plan.backend or "")
    return [
        str(plan.harness),
        "--accuracy" if plan.metric == "accuracy" else "--performance",
        "--training" if plan.mode == "train" else "--inference",
        f"--{plan.dtype}",
        *([special] if special else ["--backend", str(plan.backend)]),
        *("--device", str(plan.device), "--only", plan.model, "--repeat", str(plan.rounds)),
        *(["--batch-size", str(plan.batch_size)] if plan.batch_size else []),
        *([] if plan.cudagraphs else ["--disable-cudagraphs"]),
        *_DYNAMIC_FLAGS.get(plan.dynamic or "", []),
        *(f"--inductor-config={name}={value}" for name, value in plan.inductor.items()),
        *plan.harness_switches,
        *("--timing", "--output", str(output)),
    ]
