"""Factories: functions that return a module with random weights, and its inputs.

Each loader does the slow imports and returns a factory, so that imports can happen before a replicate's turn.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from functools import partial
from typing import Any, Callable, Tuple

import torch

from . import architectures
from .errors import Refusal

Factory = Callable[..., Tuple[Any, Any]]


def transformers_model(head: str, config: dict[str, Any], tokens: int, labels: bool) -> Factory:
    import transformers

    model_class = getattr(transformers, head)

    def build(batch_size: int) -> tuple[Any, Any]:
        model = model_class(model_class.config_class(**config))
        inputs = {"input_ids": torch.randint(model.config.vocab_size, (batch_size, tokens))}
        if labels:
            inputs["labels"] = torch.randint_like(inputs["input_ids"], model.config.vocab_size)
        elif model.config.is_encoder_decoder:
            inputs["decoder_input_ids"] = inputs["input_ids"]
        return model, inputs

    return build


def torchvision_model(name: str) -> Factory:
    import torchvision

    return _image_classifier(getattr(torchvision.models, name))


def timm_model(name: str) -> Factory:
    import timm

    return _image_classifier(partial(timm.create_model, name))


def _image_classifier(create: Callable[[], Any]) -> Factory:
    def build(batch_size: int) -> tuple[Any, Any]:
        torch.backends.cudnn.benchmark = True  # TorchBench lets cuDNN time its algorithms for these
        return create(), torch.randn(batch_size, 3, 224, 224)

    return build


def own_model(name: str, **options: Any) -> Factory:
    build = getattr(architectures, name)
    return lambda batch_size: build(batch_size, **options)


def user_model(factory: str) -> Factory:
    source, _, name = factory.rpartition(":")
    sys.dont_write_bytecode = True  # the user's checkout stays as it was
    sys.path.insert(0, os.getcwd())
    if source.endswith(".py"):
        path = os.path.abspath(os.path.expanduser(source))
        spec = importlib.util.spec_from_file_location("logscan_user_model", path)
        if not (os.path.isfile(path) and spec and spec.loader):
            raise Refusal("usage", f"the factory's file {path} does not exist")
        sys.path.insert(0, os.path.dirname(path))
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(source)
    if not callable(getattr(module, name, None)):
        raise Refusal("usage", f"{source} has no function {name}")
    function: Factory = getattr(module, name)
    return function
