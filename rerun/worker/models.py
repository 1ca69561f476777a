"""Factories: functions that return a module with random weights, and its inputs.

Each loader does the slow imports and returns a factory, so that imports can happen before a replicate's turn.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any, Callable, Tuple

import torch

from . import architectures
from .protocol import Refusal

Factory = Callable[..., Tuple[Any, Any]]


def transformers_model(head: str, config: dict[str, Any], tokens: dict[str, int]) -> Factory:
    import transformers

    model_class = getattr(transformers, head)

    def build(batch_size: int, mode: str) -> tuple[Any, Any]:
        model = model_class(model_class.config_class(**config))
        ids = torch.randint(model.config.vocab_size, (batch_size, tokens[mode]))
        decoder = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
        return model, {"input_ids": ids, **decoder}

    return build


def torchvision_model(name: str) -> Factory:
    import torchvision

    return lambda batch_size: (getattr(torchvision.models, name)(), torch.randn(batch_size, 3, 224, 224))


def timm_model(name: str) -> Factory:
    import timm

    return lambda batch_size: (timm.create_model(name), torch.randn(batch_size, 3, 224, 224))


def own_model(name: str) -> Factory:
    factory: Factory = getattr(architectures, name)
    return factory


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
