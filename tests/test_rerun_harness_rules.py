"""Plans follow what PyTorch's harness does where its command line is silent. The logs are synthetic."""

from pathlib import Path

import pytest
from recent_smoke_jobs import ACCURACY_MODELS, recent_ci, recent_jobs

from logscan.commands.reproduce import reproduce
from logscan.core.errors import LogscanError
from logscan.rerun.pytorch.harness_runs import harness_arguments

FILE = "--batch-size-file benchmarks/dynamo/torchbench_models_list.txt"


def plan_of(model, flags, day=None, script="torchbench.py", launcher="", before=(), **options):
    header = (
        f"{'cpu ' if '-dcpu' in flags else 'cuda'} {'train' if '--training' in flags else 'eval '} {model}"
    )
    result = "pass" if "--accuracy" in flags else "1.200x"
    lines = [*before, f"+ {launcher}python benchmarks/dynamo/{script} --inductor {flags}", header, result]
    stamp = f"{day}T10:00:00.0000000Z " if day else ""
    Path("7.log").write_text("".join(f"{stamp}{line}\n" for line in lines))
    return reproduce("7.log", plan=True, **options)


@pytest.mark.parametrize(
    ("model", "flags", "day", "optimizer"),
    [
        ("hf_Bert", "", "2023-02-03", "sgd"),
        ("hf_Bert", "", "2024-02-03", "adam"),
        ("hf_Bert", "", None, "adam"),
        ("hf_Bert", "--accuracy", None, "adam"),
        ("hf_Bert", "-dcpu", None, "none"),
        ("BERT_pytorch", "", None, "uncompiled-sgd"),
        ("hf_T5", "", "2025-02-03", "uncompiled-sgd"),
        ("hf_T5", "", "2026-02-03", "adam"),
        ("resnet50", "--accuracy", None, "adam"),
        ("resnet50", "--accuracy --ci", None, "uncompiled-sgd"),
    ],
)
def test_the_optimizer(model, flags, day, optimizer):
    assert plan_of(model, f"--training {flags}", day).optimizer == optimizer


@pytest.mark.parametrize(
    ("model", "flags", "day", "batch_size"),
    [
        ("resnet50", "--training", None, 32),
        ("resnet50", "--training --accuracy", None, 4),
        ("resnet50", "--inference --accuracy --batch-size 9", None, 9),
        ("resnet50", f"--training --accuracy {FILE}", None, 128),
        ("densenet121", "--training", None, 4),
        ("densenet121", "--inference", None, 64),
        ("maml_omniglot", "--inference --accuracy", None, 5),
        ("BERT_pytorch", "--inference -dcpu", None, 2),
        ("hf_Bert", f"--training {FILE}", "2025-08-01", 16),
        ("hf_Bert", f"--training {FILE}", "2026-01-01", 4),
        ("DistillGPT2", "--training", None, 16),
        ("DistillGPT2", "--training --accuracy", None, 1),
    ],
)
def test_the_batch_size(model, flags, day, batch_size):
    script = "huggingface.py" if model == "DistillGPT2" else "torchbench.py"
    assert plan_of(model, flags, day, script).batch_size == batch_size


def test_inference_has_its_own_batch_size_on_an_a100():
    card = ["+ nvidia-smi --query-gpu=gpu_name --format=csv,noheader --id=0", "NVIDIA A100-SXM4-40GB"]
    assert plan_of("resnet18", "--inference", "2026-01-01", before=card).batch_size == 256


def test_a_model_is_built_as_it_was_on_the_day_of_the_job():
    def arguments(model, day):
        return plan_of(model, "--training", day).definition["arguments"]

    assert [arguments("hf_Bert", day)["labels"] for day in ("2023-02-03", "2024-06-01", None)] == [
        False,
        True,
        True,
    ]
    assert [arguments("BERT_pytorch", day)["heads"] for day in ("2023-02-03", None)] == [False, True]


def test_every_dropped_flag_is_listed():
    flags = "--training --ci --timing --tag a --threads 4 --repeat many --cold-start-latency --channels-last"
    plan = plan_of(
        "resnet50", flags, launcher="TORCHINDUCTOR_KEY=abc taskset -c 0-3 ", optimizer="adam", mode="eval"
    )
    assert plan.ignored == ("--timing", "--tag a", "--cold-start-latency")
    launcher, *others = plan.not_honoured
    assert launcher.endswith("taskset -c 0-3")
    assert "abc" not in launcher
    assert others == ["--threads 4", "--repeat many", "--channels-last", "--optimizer"]


def test_a_warm_start_matters_only_to_compile_time():
    flags = "--training --warm-start-latency"
    assert plan_of("resnet50", flags).ignored == ("--warm-start-latency",)
    assert plan_of("resnet50", flags, metric="compile_time_s").not_honoured == ("--warm-start-latency",)


def test_a_model_with_no_definition_is_planned_through_the_harness():
    plan = plan_of("beit_base_patch16_224", "--training --amp", script="timm_models.py")
    assert (plan.needs_harness, plan.harness, plan.libraries) == (True, None, ("timm", "torchvision"))
    assert "install.py yolov3" in " ".join(plan_of("yolov3", "--training").needs)
    with pytest.raises(LogscanError, match="--harness PATH"):
        reproduce("7.log")


def test_the_harness_gets_ci_and_its_own_batch_size_file():
    folder = Path("benchmark/userbenchmark/dynamo/dynamobench").absolute()
    folder.mkdir(parents=True)
    (folder / "torchbench.py").touch()
    plan = plan_of("dcgan", f"--training --ci {FILE}", harness="benchmark")
    words = " ".join(harness_arguments(plan, Path("out.csv")))
    assert f"--batch-size-file {folder}/torchbench_models_list.txt --ci" in words
    assert (plan.needs, plan.optimizer) == ((), None)


def test_the_recent_smoke_test_is_fetched_summarised_and_planned(cli):
    jobs = recent_jobs()
    with recent_ci(jobs) as ci:
        cli("fetch", "--query", "last-65", env=ci.environment)
    summary = cli("stats").stdout
    assert all(model in summary for model in ("yolov3", *ACCURACY_MODELS))
    job = jobs[-1].job_id
    for device, optimizer in (("cuda", "adam"), ("cpu", "none")):
        yolov3, *checks = cli.json("reproduce", job, "--plan", "--model", "*", "--device", device)
        assert (yolov3["model"], yolov3["needs_harness"], yolov3["dtype"]) == ("yolov3", True, "amp")
        assert [(p["model"], p["dtype"]) for p in checks] == [
            (model, "float32" if model == "GoogleFnet" else "amp") for model in ACCURACY_MODELS
        ]
        settings = {
            (p["metric"], p["mode"], p["batch_size"], p["optimizer"], *p["not_honoured"]) for p in checks
        }
        assert settings == {("accuracy", "train", 1, optimizer)}
