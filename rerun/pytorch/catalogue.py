"""The built-in models: the shapes and batch sizes of PyTorch's benchmark suites, with random weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...parsers.pytorch.models import KNOWN_MODELS


@dataclass(frozen=True, kw_only=True)
class Definition:
    loader: str  # a function of worker/models.py
    arguments: Mapping[str, Any]
    suite: str = "torchbench"
    library: str | None = None
    train_batch: int
    eval_batch: int
    a100_eval_batch: int | None = None  # TorchBench has its own sizes for inference on this one card
    smoke_batch: int | None = None  # from the smoke test's --batch-size-file
    difference: str | None = None  # from the suite's own model


_PRETRAINED = "the weights are random, not pretrained"


def _batches(train: int, eval: int, a100: int | None = None, smoke: int | None = None) -> dict[str, Any]:
    return {"train_batch": train, "eval_batch": eval, "a100_eval_batch": a100, "smoke_batch": smoke}


def _transformers(
    head: str, tokens: tuple[int, int, int], batches: dict[str, Any], **config: Any
) -> Definition:
    """`tokens` are the sequence lengths for training, inference, and inference on the CPU."""
    lengths = dict(zip(("train", "eval", "cpu_eval"), tokens, strict=True))
    arguments = {"head": head, "config": config, "tokens": lengths}
    return Definition(loader="transformers_model", arguments=arguments, library="transformers", **batches)


def _hugging_face(head: str, tokens: int, batch: int, **config: Any) -> Definition:
    definition = _transformers(head, (tokens, tokens, tokens), _batches(batch, batch), **config)
    return replace(definition, suite="huggingface")


def _vision(library: str, name: str, batches: dict[str, Any]) -> Definition:
    return Definition(
        loader=f"{library}_model",
        arguments={"name": name},
        library=library,
        difference=_PRETRAINED,
        **batches,
    )


def _own(name: str, batches: dict[str, Any], **more: Any) -> Definition:
    return Definition(loader="own_model", arguments={"name": name}, **batches, **more)


_ALBERT_BASE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
_BART_BASE = {"d_model": 768, "attention_dropout": 0.1, "activation_dropout": 0.1} | {
    f"{half}_{name}": value
    for half in ("encoder", "decoder")
    for name, value in {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}.items()
}
_LONGFORMER_BASE = {
    "vocab_size": 50_265,
    "max_position_embeddings": 4098,
    "type_vocab_size": 1,
    "layer_norm_eps": 1e-5,
}
# The batch sizes for training, inference, inference on an A100, and the smoke test.
_TORCHVISION = {
    "alexnet": (128, 128, 1024, 1024),
    "densenet121": (4, 64, 64, 64),  # the harness lowers TorchBench's 256 for training
    "mnasnet1_0": (32, 32, 128, 256),
    "mobilenet_v2": (96, 16, 128, 128),
    "mobilenet_v3_large": (32, 32, 128, 256),
    "resnet18": (16, 8, 256, 512),
    "resnet50": (32, 32, 64, 128),
    "resnet152": (32, 32, 64, None),
    "resnext50_32x4d": (8, 8, 64, 128),
    "shufflenet_v2_x1_0": (128, 64, 128, 512),
    "squeezenet1_1": (32, 16, 256, 512),
    "vgg16": (64, 4, 8, 128),
}

MODELS = {
    "hf_Bert": _transformers("BertForMaskedLM", (512, 512, 512), _batches(4, 1, 8, 16)),
    "hf_GPT2": _transformers("GPT2LMHeadModel", (512, 1024, 256), _batches(4, 1, 16, 16)),
    "hf_Albert": _transformers("AlbertForMaskedLM", (512, 512, 512), _batches(8, 1, 16, 32), **_ALBERT_BASE),
    "hf_T5": _transformers(
        "T5ForConditionalGeneration", (1024, 2048, 512), _batches(8, 1, 4, 4), decoder_start_token_id=0
    ),
    "hf_DistilBert": _transformers("DistilBertForMaskedLM", (512, 512, 512), _batches(8, 1, 16)),
    "hf_Bart": _transformers(
        "BartForConditionalGeneration", (512, 512, 512), _batches(4, 1, 8, 16), **_BART_BASE
    ),
    "BERT_pytorch": _own("bert_pytorch", _batches(16, 16, 32, 128)),
    "nanogpt": _own("nanogpt", _batches(1, 1)),
    "maml_omniglot": _own(
        "maml_omniglot", _batches(5, 5), difference="the images are random, not Omniglot's"
    ),
    "timm_vision_transformer": _vision("timm", "vit_small_patch16_224", _batches(32, 32, 128, 256)),
    **{name: _vision("torchvision", name, _batches(*sizes)) for name, sizes in _TORCHVISION.items()},
    "AllenaiLongformerBase": _hugging_face("LongformerForMaskedLM", 1024, 4, **_LONGFORMER_BASE),
    "DistilBertForMaskedLM": _hugging_face("DistilBertForMaskedLM", 128, 128),
    "DistillGPT2": _hugging_face("GPT2LMHeadModel", 512, 16, n_layer=6),
    "GoogleFnet": _hugging_face("FNetForMaskedLM", 512, 16),
    "YituTechConvBert": _hugging_face("ConvBertForMaskedLM", 512, 16, pad_token_id=0),
}

# The models that have been run beside the real harness, and how. benchmarks/README.md has the figures.
COMPARED_WITH_HARNESS = {
    "hf_Bert": "timed in float16 training on an H200",
    "BERT_pytorch": "timed in float16 training on an H200",
    "nanogpt": "timed in bfloat16 inference on an H200",
    "DistillGPT2": "its traced graphs on the CPU, and no timings",
}

# TorchBench's other models, which need code, data or weights of their own.
HARNESS_ONLY = KNOWN_MODELS - MODELS.keys()
