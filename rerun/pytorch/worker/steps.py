"""The step that is timed. For a built-in model it gives the compiler the same graphs as PyTorch's harness."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Mapping
from typing import Any, Callable

import torch

from .errors import Refusal

Step = Callable[[Any], Any]
SEED = 1337


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([map_tensors(function, item) for item in value])
    return value


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    return [t for item in value for t in tensors_in(item)] if isinstance(value, (list, tuple)) else []


def cast(model: Any, inputs: Any, dtype: Any) -> tuple[Any, Any]:
    return model.to(dtype), map_tensors(lambda t: t.to(dtype) if t.is_floating_point() else t, inputs)


def make_step(model: Any, optimizer: Any, plan: dict[str, Any]) -> Step:
    amp, device = plan["dtype"] == "amp", plan["device"]

    def forward(inputs: Any) -> Any:
        with torch.autocast(device) if amp else contextlib.nullcontext():
            output = model(**inputs) if isinstance(inputs, dict) else model(*inputs)
        return output if built_in else getattr(output, "logits", output)

    def train(inputs: Any) -> Any:
        inputs = map_tensors(torch.clone, inputs)
        (optimizer or model).zero_grad(True)
        output = forward(inputs)
        first, *others = [t.mean() for t in tensors_in(output) if t.requires_grad]
        sum(others, first).backward()
        if optimizer is not None:
            optimizer.step()
        return output

    built_in = plan["definition"] is not None and hasattr(torch, "compile")
    if plan["mode"] != "train":
        return forward
    return _harness_training_step(model, optimizer, plan) if built_in else train


def _harness_training_step(model: Any, optimizer: Any, plan: dict[str, Any]) -> Step:
    """Calls the same helpers of torch as the harness. Dynamo does not trace them, so they end a graph."""
    clone_inputs = importlib.import_module("torch._dynamo.utils").clone_inputs
    mean_of_outputs = importlib.import_module("torch._dynamo.testing").reduce_to_scalar_loss
    amp, device, own_loss = plan["dtype"] == "amp", plan["device"], plan["definition"]["loss"] == "own"

    def zero_grad() -> None:
        (optimizer or model).zero_grad(True)

    def update() -> None:
        if optimizer is not None:
            optimizer.step()

    clear_gradients = (
        zero_grad if plan["definition"]["compile_zero_grad"] else torch._dynamo.disable(zero_grad)
    )

    def train(inputs: Any) -> Any:
        inputs = clone_inputs(inputs)
        clear_gradients()
        with torch.autocast(device) if amp else contextlib.nullcontext():
            output = model(**inputs) if isinstance(inputs, dict) else model(*inputs)
            loss = output[0] if own_loss else mean_of_outputs(output)
        loss.backward()
        update()
        return loss  # not the output, which the compiler need not keep

    return train


def make_optimizer(model: Any, plan: dict[str, Any]) -> Any:
    name, weights = plan["optimizer"], list(model.parameters())
    if plan["mode"] == "train" and not weights:
        raise Refusal("usage", "the model has no parameters to train: give --mode eval")
    if name in (None, "none"):
        return None
    if name == "adam":
        return torch.optim.Adam(weights, lr=0.01, capturable=plan["device"] == "cuda", foreach=True)
    optimizer = torch.optim.SGD(weights, lr=0.01, foreach=True)
    if name == "uncompiled-sgd":
        optimizer.step = torch._dynamo.disable(optimizer.step)
    return optimizer
