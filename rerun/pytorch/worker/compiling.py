"""torch.compile, set up as the plan says."""

from __future__ import annotations

import contextlib
import importlib
from functools import reduce
from typing import Any

import torch

from .errors import Refusal
from .steps import Step, tensors_in

# torch imports these on first use. They take seconds, so they are loaded before the replicate's turn.
_LAZY_MODULES = ("compile_fx", "fx_passes.joint_graph", "runtime.triton_heuristics", "cudagraph_trees")


def load_compiler(plan: dict[str, Any]) -> None:
    if not hasattr(torch, "compile"):
        raise Refusal("usage", f"torch {torch.__version__} has no torch.compile: give --backend none")
    backends = importlib.import_module("torch._dynamo").list_backends
    if plan["backend"] == "inductor":
        for name in _LAZY_MODULES:
            with contextlib.suppress(ImportError):  # they differ between versions
                importlib.import_module(f"torch._inductor.{name}")
        _configure_inductor({"triton.cudagraphs": plan["cudagraphs"], **plan["inductor"]})
    elif plan["backend"] not in ("eager", "aot_eager") and plan["backend"] not in backends(()):
        raise Refusal("usage", f"torch {torch.__version__} has no backend {plan['backend']!r}")


def _configure_inductor(options: dict[str, Any]) -> None:
    config: Any = importlib.import_module("torch._inductor.config")
    if options.get("group_fusion") and hasattr(config, "pre_grad_fusion_options"):
        # Newer versions accept this switch but ignore it: each pass has to be named.
        passes = importlib.import_module("torch._inductor.fx_passes.group_batch_fusion")
        config.pre_grad_fusion_options = {name: {} for name in passes.PRE_GRAD_FUSIONS}
    for name, value in options.items():
        *sections, key = name.split(".")
        try:
            section = reduce(getattr, sections, config)
            getattr(section, key)
        except AttributeError:
            raise Refusal("usage", f"torch {torch.__version__} has no Inductor option {name!r}") from None
        setattr(section, key, value)


def compile_step(step: Step, inputs: Any, plan: dict[str, Any]) -> Step:
    if plan["dynamic"] == "batch":
        tensors = [t for t in tensors_in(inputs) if t.dim()]
        batch = plan["batch_size"] or tensors[0].size(0)
        for tensor in tensors:
            if batch > 1 and batch in tensor.shape:
                torch._dynamo.mark_dynamic(tensor, list(tensor.shape).index(batch))
    dynamic = {"dynamic": True} if plan["dynamic"] == "all" else {}
    compiled: Step = torch.compile(step, backend=plan["backend"], **dynamic)
    return compiled


def counters() -> dict[str, int]:
    """What the compiler did: how often each pass fired, and the graphs that it made."""
    groups = torch._dynamo.utils.counters
    counts = {str(name): int(n) for group in ("stats", "inductor") for name, n in groups[group].items()}
    return {**counts, "graph_breaks": sum(groups["graph_break"].values())}
