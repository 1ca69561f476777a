"""The built-in models: TorchBench's shapes and batch sizes, with random weights and no downloads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Definition:
    loader: str  # a function of worker/models.py
    arguments: Mapping[str, Any]
    batch: tuple[int, int]  # TorchBench's defaults for training and evaluation
    smoke_batch: int | None  # from the smoke test's --batch-size-file
    difference: str  # from TorchBench
    library: str | None = None


def _transformers(
    head: str, tokens: tuple[int, int], batch: tuple[int, int], smoke_batch: int | None, **config: Any
) -> Definition:
    arguments = {"head": head, "config": config, "tokens": {"train": tokens[0], "eval": tokens[1]}}
    difference = "no labels are passed; since March 2024 TorchBench also computes a loss that it discards"
    return Definition("transformers_model", arguments, batch, smoke_batch, difference, "transformers")


def _vision(library: str, name: str, batch: tuple[int, int], smoke_batch: int | None) -> Definition:
    difference = "the weights are random, not pretrained"
    return Definition(f"{library}_model", {"name": name}, batch, smoke_batch, difference, library)


def _own(name: str, batch: int, smoke_batch: int | None, inputs: str) -> Definition:
    difference = f"written from the published shapes, with random {inputs}"
    return Definition("own_model", {"name": name}, (batch, batch), smoke_batch, difference)


_ALBERT_BASE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
_BART_BASE = {"d_model": 768, "attention_dropout": 0.1, "activation_dropout": 0.1} | {
    f"{half}_{name}": value
    for half in ("encoder", "decoder")
    for name, value in {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}.items()
}
_TORCHVISION = {
    "alexnet": ((128, 128), 1024),
    "densenet121": ((256, 64), 64),
    "mnasnet1_0": ((32, 32), 256),
    "mobilenet_v2": ((96, 16), 128),
    "mobilenet_v3_large": ((32, 32), 256),
    "resnet18": ((16, 8), 512),
    "resnet50": ((32, 32), 128),
    "resnet152": ((32, 32), None),
    "resnext50_32x4d": ((8, 8), 128),
    "shufflenet_v2_x1_0": ((128, 64), 512),
    "squeezenet1_1": ((32, 16), 512),
    "vgg16": ((64, 4), 128),
}

MODELS = {
    "hf_Bert": _transformers("BertForMaskedLM", (512, 512), (4, 1), 16),
    "hf_GPT2": _transformers("GPT2LMHeadModel", (512, 1024), (4, 1), 16),
    "hf_Albert": _transformers("AlbertForMaskedLM", (512, 512), (8, 1), 32, **_ALBERT_BASE),
    "hf_T5": _transformers("T5ForConditionalGeneration", (1024, 2048), (8, 1), 4),
    "hf_DistilBert": _transformers("DistilBertForMaskedLM", (512, 512), (8, 1), None),
    "hf_Bart": _transformers("BartForConditionalGeneration", (512, 512), (4, 1), 16, **_BART_BASE),
    "BERT_pytorch": _own("bert_pytorch", 16, 128, "tokens in place of short padded sentences"),
    "nanogpt": _own("nanogpt", 1, None, "tokens"),
    "maml_omniglot": _own("maml_omniglot", 5, None, "images in place of an Omniglot support set"),
    "timm_vision_transformer": _vision("timm", "vit_small_patch16_224", (32, 32), 256),
    **{name: _vision("torchvision", name, *sizes) for name, sizes in _TORCHVISION.items()},
}

# When the harness moved to Adam, these kept SGD, with its step left out of the compiled graph.
KEPT_SGD = frozenset(
    {"BERT_pytorch", "hf_T5", "timm_vision_transformer", "alexnet", "densenet121", "mobilenet_v2"}
    | {"resnet18", "shufflenet_v2_x1_0", "squeezenet1_1", "vgg16"}
)
