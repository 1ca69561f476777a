"""The built-in models and their step, in this process and shrunk to suit the CPU."""

import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest
import torch

from logscan.commands.reproduce import reproduce
from logscan.rerun.pytorch.catalogue import MODELS
from logscan.rerun.pytorch.worker import architectures, measuring
from logscan.rerun.pytorch.worker.steps import make_step

pytestmark = pytest.mark.slow

ALONE = SimpleNamespace(wait=lambda state: "")  # in place of the turns that replicates take
TINY = {"num_hidden_layers": 1, "vocab_size": 50}
ALSO = {
    "hf_T5": {"num_decoder_layers": 1},
    "hf_Bart": {"decoder_layers": 1},
    "AllenaiLongformerBase": {"attention_window": 4},
}


@pytest.fixture(autouse=True)
def fresh_torch(store):
    yield
    torch.use_deterministic_algorithms(False)
    torch._dynamo.reset()


def request_for(model, **settings):
    plan = asdict(reproduce(model, plan=True, device="cpu", batch_size=2, **settings))
    return {"plan": plan, "profile": None}


@pytest.mark.parametrize("model", [name for name, found in MODELS.items() if found.library == "transformers"])
def test_a_training_step_of_each_transformer_gives_gradients(model):
    request = request_for(model, backend="none")
    arguments = request["plan"]["definition"]["arguments"]
    arguments |= {"tokens": 8, "config": {**arguments["config"], **TINY, **ALSO.get(model, {})}}
    module, inputs = measuring.load(request)(batch_size=2)
    loss = make_step(module, None, request["plan"])(inputs)
    # Guessing among 50 words costs about log(50) = 3.9. TorchBench takes the mean of the logits instead.
    assert (loss.item() > 3) == (MODELS[model].suite == "huggingface")
    assert module.get_input_embeddings().weight.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("build", "weights", "shapes"),
    [
        (lambda: architectures.bert_pytorch(3, heads=True), 115_805_991, [(3, 2), (3, 128, 20_005)]),
        (lambda: architectures.nanogpt(3), 124_475_904, [(3, 1, 50_304)]),
    ],
)
def test_our_own_models_have_torchbenchs_sizes(build, weights, shapes):
    with torch.device("meta"):
        module, inputs = build()
    outputs = module(*inputs) if isinstance(inputs, tuple) else [module(inputs)]
    assert (sum(weight.numel() for weight in module.parameters()), [t.shape for t in outputs]) == (
        weights,
        shapes,
    )


@pytest.mark.parametrize(("error", "status"), [(1.0, "pass"), (1.1, "fail_accuracy")])
@pytest.mark.parametrize("mode", ["train", "eval"])
def test_the_accuracy_check_of_a_built_in_model_catches_a_wrong_compiler(mode, error, status):
    request = request_for("maml_omniglot", metric="accuracy", mode=mode, backend="eager")
    factory = measuring.load(request)
    request["plan"]["backend"] = lambda graph, _: lambda *inputs: [t * error for t in graph(*inputs)]
    assert measuring.measure(factory, request, ALONE)["values"]["accuracy"] == status


@pytest.mark.parametrize(
    ("model", "library"), [("resnet18", "torchvision"), ("timm_vision_transformer", "timm")]
)
def test_an_image_classifier_is_timed_with_cudnns_autotuner_on(model, library, monkeypatch):
    def create(name="resnet18"):
        return torch.nn.Conv2d(3, 1, 224)

    stand_in = SimpleNamespace(models=SimpleNamespace(resnet18=create), create_model=create)
    monkeypatch.setitem(sys.modules, library, stand_in)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    request = request_for(model, backend="none", rounds=1)
    assert measuring.measure(measuring.load(request), request, ALONE)["values"]["eager_ms"] > 0
    assert torch.backends.cudnn.benchmark
