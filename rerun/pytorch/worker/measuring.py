"""One replicate: builds the model, then times it, checks its accuracy or profiles it."""

from __future__ import annotations

import contextlib
import inspect
import os
from typing import Any

import torch

from . import models
from .accuracy import allow_half_sums_in_attention, check_agreement, check_like_harness
from .compiling import counters, load_compiler
from .environment import describe_environment, host_peak_bytes
from .errors import Refusal
from .sharing import DeviceLock
from .steps import SEED, cast, map_tensors
from .timing import Timer
from .turns import Turns


def load(request: dict[str, Any]) -> models.Factory:
    """Does the imports, and leaves the GPU alone: another replicate may be about to use it."""
    plan, definition = request["plan"], request["plan"]["definition"]
    if definition:
        factory: models.Factory = getattr(models, definition["loader"])(**definition["arguments"])
    else:
        factory = models.user_model(plan["factory"])
    if plan["backend"] != "none":
        load_compiler(plan)
    return factory


def measure(factory: models.Factory, request: dict[str, Any], turns: Turns) -> dict[str, Any]:
    plan = request["plan"]
    # logscan names a lock where other replicates will compile beside this one.
    lock = DeviceLock(path) if (path := turns.wait("ready")) else None
    if lock:
        lock.hold(True)
    if plan["device"] == "cuda" and not torch.cuda.is_available():
        raise Refusal("no-gpu", f"torch {torch.__version__}")
    torch.backends.cuda.matmul.allow_tf32 = True
    if plan["definition"]:
        allow_half_sums_in_attention(True)
    torch.manual_seed(SEED)
    model, inputs = _build(factory, plan)
    with torch.set_grad_enabled(plan["mode"] == "train"):
        if request["profile"]:
            Timer(model, inputs, plan).profile(**request["profile"])
            return {"profiled": True}
        if plan["metric"] == "accuracy":
            check = check_like_harness if plan["definition"] else check_agreement
            values: dict[str, Any] = {"accuracy": check(model, inputs, plan)}
        else:
            values = Timer(model, inputs, plan).measure(turns, lock)
    return {
        "values": {**values, "cpu_peak_mem_gb": host_peak_bytes() / 1e9},
        "counters": {} if plan["backend"] == "none" else counters(),
        "environment": describe_environment(plan["device"]),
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
    model = model.to(device).train(
        plan["definition"]["train_mode"] if plan["definition"] else plan["mode"] == "train"
    )
    dtype = getattr(torch, "float32" if plan["dtype"] == "amp" else plan["dtype"])
    return cast(model, map_tensors(lambda t: t.to(device), inputs), dtype)
