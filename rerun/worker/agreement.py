"""Whether the compiled step of a user's model computes what the eager one does."""

from __future__ import annotations

import copy
from typing import Any

import torch

from .compiling import compile_step
from .steps import cast, make_optimizer, make_step, tensors_in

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
