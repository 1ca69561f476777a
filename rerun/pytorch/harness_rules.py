"""What PyTorch's harness chooses where its command line is silent, and how that changed over time.

The facts are from its common.py, torchbench.py, huggingface.py and their YAML files, as mirrored in
pytorch/benchmark up to August 2026.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from .catalogue import MODELS

FLOAT32_ONLY = frozenset({"GoogleFnet"})

_ADAM = date(2023, 12, 19)  # until then every model had SGD, and zero_grad was compiled
_BERT_HEADS = date(2024, 3, 7)  # until then BERT_pytorch was the bare encoder
_LABELS = date(2024, 3, 20)  # since then TorchBench's hf_ models compute a loss, which the harness discards
_VARIED_BATCH = date(2025, 6, 2)
_NO_KV_CACHE = date(2025, 8, 12)
_HF_AND_TIMM_UNLISTED = date(2025, 10, 9)  # TorchBench's hf_ and timm_ models left the harness's lists

_SGD = frozenset(
    {"BERT_pytorch", "alexnet", "densenet121", "mobilenet_v2", "resnet18", "shufflenet_v2_x1_0"}
    | {"squeezenet1_1", "vgg16"}
)
_SGD_UNTIL_UNLISTED = frozenset({"hf_T5", "timm_vision_transformer"})
_SGD_IN_CI = frozenset({"resnet50"})
_A100 = "NVIDIA A100-SXM4-40GB"


@dataclass(frozen=True, kw_only=True)
class HarnessRules:
    """For one built-in model, in one job."""

    model: str
    day: date | None  # None: a log with no date, or no job at all. Both get the newest rules
    accuracy: bool
    ci: bool = False  # the flag --ci
    gpu: str | None = None  # the job's

    def _since(self, change: date) -> bool:
        return self.day is None or self.day >= change

    def optimizer(self, device: str) -> str:
        if device != "cuda":
            return "none"
        if not self._since(_ADAM):
            return "sgd"
        listed = self.model in _SGD_UNTIL_UNLISTED and not self._since(_HF_AND_TIMM_UNLISTED)
        sgd = listed or self.model in _SGD or (self.ci and self.model in _SGD_IN_CI)
        return "uncompiled-sgd" if sgd else "adam"

    def batch_size(self, mode: str, device: str, from_file: bool) -> int:
        """`from_file`: the smoke test's --batch-size-file applies. It overrides the size for accuracy too."""
        definition = MODELS[self.model]
        # An undated job that used the file for these models must be from before they left it.
        unlisted = self.model.startswith(("hf_", "timm_")) and self.day and self.day >= _HF_AND_TIMM_UNLISTED
        if from_file and definition.smoke_batch and not unlisted:
            return definition.smoke_batch
        if self.accuracy and not from_file and self.model != "maml_omniglot":  # whose batch is fixed
            if definition.suite == "huggingface":
                return 1
            return 2 if self.model == "hf_GPT2" and not self._since(_HF_AND_TIMM_UNLISTED) else 4
        if mode == "train":
            return definition.train_batch
        if device == "cpu":
            return 2 if self.model == "BERT_pytorch" else definition.eval_batch
        return (self.gpu == _A100 and definition.a100_eval_batch) or definition.eval_batch

    @property
    def varies_eager_batch(self) -> bool:
        """With --dynamic-batch-only, the harness times the eager step on a batch of another size."""
        return self._since(_VARIED_BATCH) and not self.accuracy

    def definition(self, settings: Mapping[str, Any], freezing: bool) -> dict[str, Any]:
        """All that the worker needs, beside the settings, to build the model and its step."""
        definition, mode = MODELS[self.model], settings["mode"]
        hugging_face = definition.suite == "huggingface"
        arguments = dict(definition.arguments)
        if definition.library == "transformers":
            on_cpu = mode == "eval" and settings["device"] == "cpu"
            arguments["tokens"] = arguments["tokens"]["cpu_eval" if on_cpu else mode]
            arguments["labels"] = hugging_face or (mode == "train" and self._since(_LABELS))
            if self._since(_NO_KV_CACHE):
                arguments["config"] = {**arguments["config"], "use_cache": False}
        if self.model == "BERT_pytorch":
            arguments["heads"] = self._since(_BERT_HEADS)
        return {
            "loader": definition.loader,
            "arguments": arguments,
            "loss": "own" if hugging_face else "mean",
            "compile_zero_grad": not self._since(_ADAM),
            # TorchBench checks the accuracy of training with dropout off and batch norms frozen.
            "train_mode": mode == "train" and (hugging_face or not self.accuracy),
            "tolerance": self._tolerance(settings, freezing) if self.accuracy else None,
        }

    def _tolerance(self, settings: Mapping[str, Any], freezing: bool) -> float:
        training = settings["mode"] == "train"
        if MODELS[self.model].suite == "huggingface":
            return 1e-2 if training else 1e-3
        half = settings["dtype"] in ("float16", "amp")
        if not (half or (training and settings["device"] == "cuda")):
            return 1e-4
        loose = self.model == "squeezenet1_1" or (half and freezing and self.model == "mobilenet_v2")
        return 8e-2 if loose else 1e-3
