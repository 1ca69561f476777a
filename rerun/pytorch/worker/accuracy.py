"""Checks that the compiled step computes what the eager one does.

A built-in model gets the check of PyTorch's harness, so that it passes or fails here as in CI.
A user's model gets a simpler check that needs none of torch's internals.
"""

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
    exact = _harness_results(*cast(copy.deepcopy(model), inputs, torch.float64), plan, reseed=False)
    exact = map_tensors(lambda t: t.double() if t.is_floating_point() else t, exact)
    eager = _harness_results(copy.deepcopy(model), inputs, plan)
    equal_nan = plan["dtype"] != "float32"
    if not same(eager, _harness_results(copy.deepcopy(model), inputs, plan), tol=0, equal_nan=equal_nan):
        return "eager_two_runs_differ"
    compiled = _harness_results(copy.deepcopy(model), inputs, plan, compiled=True)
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


def _harness_results(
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


# As in PyTorch's harness, both are held against float64, and compiled may be this many times further off.
ERROR_RATIO = 3
# Eager can be exact by luck, so an error this small beside the values always passes.
NEGLIGIBLE = 1e-4


def check_agreement(model: Any, inputs: Any, plan: dict[str, Any]) -> str:
    """Compares outputs and, in training, gradients. Dropout is off: compiled code draws other numbers."""
    model.eval()
    exact = _results(*cast(copy.deepcopy(model), inputs, torch.float64), {**plan, "dtype": "float64"})
    eager = _results(copy.deepcopy(model), inputs, plan)
    compiled = _results(copy.deepcopy(model), inputs, plan, compiled=True)
    if not all(t.isfinite().all() or not x.isfinite().all() for t, x in zip(eager, exact)):
        return "eager_not_finite"
    agree = len(compiled) == len(eager) and all(map(_close, compiled, eager, exact))
    return "pass" if agree else "fail_accuracy"


def _results(model: Any, inputs: Any, plan: dict[str, Any], compiled: bool = False) -> list[Any]:
    step = make_step(model, make_optimizer(model, {**plan, "optimizer": "none"}), plan)
    torch.manual_seed(0)
    results = tensors_in((compile_step(step, inputs, plan) if compiled else step)(inputs))
    gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
    # Taken one by one, gradients that are zero but for rounding would fail at random.
    return [t.detach().double().cpu() for t in results + ([torch.cat(gradients)] if gradients else [])]


def _close(compiled: Any, eager: Any, exact: Any) -> bool:
    finite = exact.isfinite()
    if compiled.shape != exact.shape or not torch.equal(compiled.isfinite(), finite):
        return False
    compiled, eager, exact = compiled[finite], eager[finite], exact[finite]
    return bool((compiled - exact).norm() <= ERROR_RATIO * (eager - exact).norm() + NEGLIGIBLE * exact.norm())
