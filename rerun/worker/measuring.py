"""One replicate, by the protocol of PyTorch's Inductor smoke test."""

from __future__ import annotations

import contextlib
import inspect
import os
import platform
import re
import resource
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch

from . import models
from .agreement import check_agreement
from .compiling import compile_step, counters, load_compiler
from .protocol import Refusal
from .steps import Step, cast, make_step, map_tensors

WARM_UP_STEPS = 5
SEED = 1337


def load(request: dict[str, Any]) -> models.Factory:
    """Does the imports, and leaves the GPU alone: another replicate may be about to use it."""
    factory: models.Factory = getattr(models, request["loader"])(**request["arguments"])
    if request["plan"]["backend"] != "none":
        load_compiler(request["plan"])
    return factory


def measure(factory: models.Factory, request: dict[str, Any]) -> dict[str, Any]:
    plan = request["plan"]
    if plan["device"] == "cuda" and not torch.cuda.is_available():
        raise Refusal("no-gpu", f"torch {torch.__version__}")
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.manual_seed(SEED)
    model, inputs = _build(factory, plan)
    with torch.set_grad_enabled(plan["mode"] == "train"):
        if plan["metric"] == "accuracy":
            values: dict[str, Any] = {"accuracy": check_agreement(model, inputs, plan)}
        else:
            values = _time(make_step(model, plan), inputs, plan)
    return {
        "values": {**values, "cpu_peak_mem_gb": _host_peak_bytes() / 1e9},
        "counters": {} if plan["backend"] == "none" else counters(),
        "environment": _environment(plan["device"]),
        "pid": os.getpid(),
    }


def _build(factory: models.Factory, plan: dict[str, Any]) -> tuple[Any, Any]:
    device = torch.device(plan["device"])
    wanted = inspect.signature(factory).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values())
    offered = {name: plan[name] for name in ("batch_size", "mode", "device") if takes_any or name in wanted}
    if plan["batch_size"] is not None and "batch_size" not in offered:
        raise Refusal("usage", f"batch size {plan['batch_size']} needs a factory with a batch_size parameter")
    if plan["batch_size"] is None and "batch_size" in offered:
        del offered["batch_size"]
        if "batch_size" in wanted and wanted["batch_size"].default is inspect.Parameter.empty:
            raise Refusal("usage", "the factory needs a batch size: give --batch-size, or set batch_size")
    # Filling weights on the GPU saves seconds. A user's code may rely on the default device.
    on_device = plan["factory"] is None and hasattr(device, "__enter__")
    with device if on_device else contextlib.nullcontext():
        built = factory(**offered)
    if not (isinstance(built, (tuple, list)) and len(built) == 2 and isinstance(built[0], torch.nn.Module)):
        raise Refusal("usage", "a factory must return (module, inputs)")
    model, inputs = built
    inputs = inputs if isinstance(inputs, (tuple, list, dict)) else (inputs,)
    model = model.to(device).train(plan["mode"] == "train")
    dtype = getattr(torch, "float32" if plan["dtype"] == "amp" else plan["dtype"])
    return cast(model, map_tensors(lambda t: t.to(device), inputs), dtype)


def _time(eager: Step, inputs: Any, plan: dict[str, Any]) -> dict[str, float | None]:
    gpu = plan["device"] == "cuda"
    synchronize = torch.cuda.synchronize if gpu else lambda: None

    def seconds(step: Step) -> float:
        torch.manual_seed(SEED)
        synchronize()
        start = time.perf_counter()
        step(inputs)
        synchronize()
        return time.perf_counter() - start

    def warm_up(step: Step) -> tuple[float, float | None]:
        # A replayed CUDA graph allocates nothing, so the peak is taken here.
        if gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        total = sum(seconds(step) for _ in range(WARM_UP_STEPS))
        return total, torch.cuda.max_memory_allocated() / 1e9 if gpu else None

    seconds(eager)  # loads the GPU's libraries, which would count against the compile time
    eager_warm_up, eager_peak = warm_up(eager)
    if plan["backend"] == "none":
        eager_ms = 1000 * median(seconds(eager) for _ in range(plan["rounds"]))
        return {"eager_ms": eager_ms, "gpu_peak_mem_gb": eager_peak}
    compiled = compile_step(eager, inputs, plan)
    compiled_warm_up, peak = warm_up(compiled)
    rounds = [(seconds(eager), seconds(compiled)) for _ in range(plan["rounds"])]
    eager_ms, compiled_ms = (1000 * median(side) for side in zip(*rounds))
    return {
        "eager_ms": eager_ms,
        "compiled_ms": compiled_ms,
        "speedup": eager_ms / compiled_ms,
        "compile_time_s": compiled_warm_up - eager_warm_up,
        "gpu_peak_mem_gb": peak,
        "compression_ratio": eager_peak / peak if eager_peak and peak else None,
    }


def _field(file: str, name: str) -> str | None:
    path = Path("/proc", file)
    found = re.search(rf"^{name}\s*:\s*(.+)", path.read_text(), re.MULTILINE) if path.exists() else None
    return found[1] if found else None


def _host_peak_bytes() -> int:
    # On Linux, getrusage would include the parent's peak from before the exec.
    peak = _field("self/status", "VmHWM")
    if peak:
        return int(peak.split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _environment(device: str) -> dict[str, str]:
    processor = _field("cpuinfo", "model name") or platform.machine()
    libraries = ("torch", "triton", "transformers", "torchvision", "timm")
    facts = {
        "device": torch.cuda.get_device_name() if device == "cuda" else f"CPU ({processor})",
        "python": platform.python_version(),
        "cuda": torch.version.cuda if device == "cuda" else None,
        "torch_commit": re.sub("^Unknown$", "", torch.version.git_version or "")[:12],
        **{name: getattr(sys.modules.get(name), "__version__", None) for name in libraries},
    }
    return {name: str(value) for name, value in facts.items() if value}
