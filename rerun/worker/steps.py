"""The step that is timed, as PyTorch's benchmark harness defines it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any, Callable

import torch

from .protocol import Refusal

Step = Callable[[Any], Any]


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


def make_step(model: Any, plan: dict[str, Any]) -> Step:
    amp, device, training = plan["dtype"] == "amp", plan["device"], plan["mode"] == "train"
    optimizer = _optimizer(model, plan) if training else None

    def forward(inputs: Any) -> Any:
        with torch.autocast(device) if amp else contextlib.nullcontext():
            output = model(**inputs) if isinstance(inputs, dict) else model(*inputs)
            return getattr(output, "logits", output)

    def train(inputs: Any) -> Any:
        inputs = map_tensors(torch.clone, inputs)
        (optimizer or model).zero_grad(True)
        output = forward(inputs)
        first, *others = [t.mean() for t in tensors_in(output) if t.requires_grad]
        sum(others, first).backward()
        if optimizer is not None:
            optimizer.step()
        return output

    return train if training else forward


def _optimizer(model: Any, plan: dict[str, Any]) -> Any:
    name, weights = plan["optimizer"], list(model.parameters())
    if not weights:
        raise Refusal("usage", "the model has no parameters to train: give --mode eval")
    if name == "none":
        return None
    if name == "adam":
        return torch.optim.Adam(weights, lr=0.01, capturable=plan["device"] == "cuda", foreach=True)
    optimizer = torch.optim.SGD(weights, lr=0.01, foreach=True)
    if name == "uncompiled-sgd":
        optimizer.step = torch._dynamo.disable(optimizer.step)
    return optimizer
