"""The accuracy check of PyTorch's harness, so that a built-in model passes or fails here as in CI."""

from __future__ import annotations

import copy
import importlib
import os
from typing import Any

import torch

from .compiling import compile_step
from .steps import SEED, cast, make_optimizer, make_step, map_tensors, tensors_in

STEPS = 2
# These use operations that have no deterministic implementation.
_NOT_DETERMINISTIC = ("alexnet", "vgg16")


def check_like_harness(model: Any, inputs: Any, plan: dict[str, Any]) -> str:
    """Two steps in float64, twice eagerly and once compiled. torch's own `same` holds the error limits."""
    same = importlib.import_module("torch._dynamo.utils").same
    _remove_randomness(plan)
    exact = _results(*cast(copy.deepcopy(model), inputs, torch.float64), plan, reseed=False)
    exact = map_tensors(lambda t: t.double() if t.is_floating_point() else t, exact)
    eager = _results(copy.deepcopy(model), inputs, plan)
    equal_nan = plan["dtype"] != "float32"
    if not same(eager, _results(copy.deepcopy(model), inputs, plan), tol=0, equal_nan=equal_nan):
        return "eager_two_runs_differ"
    compiled = _results(copy.deepcopy(model), inputs, plan, compiled=True)
    agree = same(eager, compiled, exact, tol=plan["definition"]["tolerance"], equal_nan=equal_nan)
    return "pass" if agree else "fail_accuracy"


def _remove_randomness(plan: dict[str, Any]) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(plan["model"] not in _NOT_DETERMINISTIC)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    allow_half_sums_in_attention(False)
    # Compiled dropout then draws the same numbers as eager.
    inductor: Any = importlib.import_module("torch._inductor.config")
    inductor.fallback_random = plan["inductor"].get("fallback_random", True)


def allow_half_sums_in_attention(allowed: bool) -> None:
    if hasattr(torch.backends.cuda, "allow_fp16_bf16_reduction_math_sdp"):  # from torch 2.5
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(allowed)


def _results(
    model: Any, inputs: Any, plan: dict[str, Any], compiled: bool = False, reseed: bool = True
) -> Any:
    step = make_step(model, make_optimizer(model, plan), plan)
    inputs = map_tensors(torch.clone, inputs)
    if compiled:
        step = compile_step(step, inputs, plan)
    if reseed:
        torch.manual_seed(SEED)
    for _ in range(STEPS):
        result = step(inputs)
    if plan["mode"] != "train":
        return tensors_in(result)
    weights = list(model.parameters())
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    return [t.detach() for t in (result, *gradients, *weights, *model.buffers())]
