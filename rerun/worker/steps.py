"""The step that is timed. For a built-in model it gives the compiler the same graphs as PyTorch's harness."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any, Callable

import torch

from .protocol import Refusal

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
    amp, device, definition = plan["dtype"] == "amp", plan["device"], plan["definition"]

    def autocast() -> Any:
        return torch.autocast(device) if amp else contextlib.nullcontext()

    def call(inputs: Any) -> Any:
        return model(**inputs) if isinstance(inputs, dict) else model(*inputs)

    def infer(inputs: Any) -> Any:
        with autocast():
            output = call(inputs)
        return output if definition else getattr(output, "logits", output)

    def train(inputs: Any) -> Any:
        inputs = map_tensors(torch.clone, inputs)
        (optimizer or model).zero_grad(True)
        output = infer(inputs)
        first, *others = [t.mean() for t in tensors_in(output) if t.requires_grad]
        sum(others, first).backward()
        update()
        return output

    def train_as_harness(inputs: Any) -> Any:
        # Only the loss leaves the forward graph. Were the logits returned too, the compiler would have to
        # write them out, and the backward graph would take a gradient for them.
        inputs = map_tensors(torch.clone, inputs)
        clear_gradients()
        with autocast():
            loss = loss_of(call(inputs))
        loss.backward()
        update()
        return loss

    def clear_gradients() -> None:
        (optimizer or model).zero_grad(True)

    def update() -> None:
        if optimizer is not None:
            optimizer.step()

    if plan["mode"] != "train":
        return infer
    if not definition:
        return train
    loss_of = _own_loss if definition["loss"] == "own" else _mean_output
    if not definition["compile_zero_grad"] and plan["backend"] != "none":
        clear_gradients = torch._dynamo.disable(clear_gradients)
    return train_as_harness


def _own_loss(output: Any) -> Any:
    return output[0]


def _mean_output(output: Any) -> Any:
    """TorchBench's loss. A loss that the model computed from labels is dropped, so only eager pays for it."""
    if isinstance(output, tuple):
        return sum(_mean_output(part) for part in output) / len(output)
    output = getattr(output, "logits", output)
    return output.sum() / output.numel()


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
