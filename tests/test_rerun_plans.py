"""`reproduce --plan`: what is recovered from a job, what is assumed, and what is refused."""

from pathlib import Path

import pytest
from rerun_support import define, write_history

from logscan.commands.reproduce import reproduce
from logscan.core.errors import LogscanError
from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs
from logscan.rerun.pytorch.catalogue import COMPARED_WITH_HARNESS, MODELS
from logscan.rerun.settings import shown_value

SMOKE = {
    "model": "hf_Bert",
    "mode": "train",
    "dtype": "float16",
    "batch_size": 16,
    "backend": "inductor",
    "cudagraphs": True,
    "dynamic": "none",
}


def plan_of(flags, result="cuda train hf_Bert 1.200x", time="2023-02-03T10:00:00.0000000Z", **options):
    lines = [f"+ python benchmarks/dynamo/torchbench.py --performance {flags}", *result.split("\n")]
    Path("7.log").write_text("".join(f"{time} {line}\n" for line in lines))
    return reproduce("7.log", plan=True, **options)


def test_a_job_is_fetched_and_its_settings_recovered_without_torch(cli):
    Path("torch.py").write_text("raise ImportError")
    with PyTorchCI(published_jobs()[:2]) as ci:
        plan = cli.json("reproduce", "11101705328", "--plan", env={**ci.environment, "PYTHONPATH": "."})
    assert plan.items() >= SMOKE.items()
    assert {name for name, source in plan["sources"].items() if source != "recovered"} == {"optimizer"}
    assert "assumed    optimizer=sgd" in cli("reproduce", "11101705328", "--plan").stdout


def test_a_pasted_row_gets_the_smoke_tests_settings_marked_as_assumed(cli):
    url = "https://ossci-raw-job-status.s3.amazonaws.com/log/123456"
    cli("import", "-", stdin=f"{url} 2023-02-03T23:05:00Z hf_Bert 1.2122\n")
    plan = cli.json("reproduce", "123456", "--model", "hf_Bert", "--metric", "speedup", "--plan")
    assert plan.items() >= SMOKE.items()
    assert set(plan["sources"].values()) == {"assumed"}


def test_every_setting_can_be_overridden(cli):
    job = write_history(count=1)[0]
    flags = (
        "--mode eval --dtype amp --batch-size 2 --backend aot_eager --no-cudagraphs --dynamic all --rounds 4"
    )
    plan = cli.json("reproduce", f"logs/{job.job_id}.log", "--plan", *flags.split())
    given = {name: plan[name] for name, source in plan["sources"].items() if source == "given"}
    assert list(given.values()) == ["eval", "amp", 2, "aot_eager", False, "all", 4]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--training --amp --inductor --disable-cudagraphs", {"dtype": "amp", "cudagraphs": False}),
        ("--training --inductor", {"dtype": "float32", "batch_size": 4}),
        ("--training --inductor --batch-size 7 -n50", {"batch_size": 7, "rounds": 50}),
        ("--training --inductor --batch-size-file a/torchbench_models_list.txt", {"batch_size": 16}),
        ("--training --inductor --dynamic-shapes", {"dynamic": "all"}),
        ("--training --inductor --dynamic-shapes --dynamic-batch-only", {"dynamic": "batch"}),
        ("--training --inductor --freezing", {"inductor": {"freezing": True}}),
        ("--training --backend eager", {"backend": "eager", "cudagraphs": False}),
    ],
)
def test_flags_become_settings(flags, expected):
    plan = plan_of(flags)
    assert {name: getattr(plan, name) for name in expected} == expected
    assert plan.not_honoured == ()


@pytest.mark.parametrize(
    "flag",
    [
        "--export-aot-inductor",
        "--quantization int8dynamic",
        "--batch-size-file mine.txt",
        "--inductor-config cpp.cxx=/bin/evil",
        "--backend $(touch${IFS}x)",
        "--never-heard-of-it",
    ],
)
def test_a_flag_that_cannot_be_honoured_is_listed_and_never_used(flag):
    plan = plan_of(f"--training {flag}")
    assert plan.not_honoured == (flag,)
    assert (plan.backend, plan.inductor, plan.sources["backend"]) == ("inductor", {}, "assumed")


def test_torchbenchs_eager_mode_is_plain_eager():
    Path("run.log").write_text(
        "Running eval method from resnet50 on cuda in eager mode with input batch size 8.\n"
        "GPU Time: 12.5 milliseconds\n"
    )
    plan = reproduce("run.log", plan=True)
    assert (plan.metric, plan.backend, plan.mode, plan.batch_size) == ("latency_ms", "none", "eval", 8)


def test_a_job_with_many_models_gives_its_most_suspicious_point(cli):
    Path("logs").mkdir()
    for day in range(1, 13):
        values = {"hf_GPT2": 1.1, "resnet50": 1.8 if day == 12 else 2.0, "nanogpt": 9.0 if day == 12 else 4.0}
        lines = (f"cuda train {model} {value + day % 3 / 1000:.3f}x" for model, value in values.items())
        Path(f"logs/{day}.log").write_text(
            "".join(f"2023-02-{day:02}T10:00:00.0000000Z {x}\n" for x in lines)
        )
    cli("import", "logs")
    assert reproduce("12", plan=True).model == "resnet50"
    assert reproduce("12", plan=True, model="hf_GPT2").model == "hf_GPT2"
    with pytest.raises(LogscanError, match="It has: hf_GPT2, nanogpt, resnet50"):
        reproduce("12", plan=True, model="hf_T5")


def test_a_model_that_never_ran_does_not_hide_the_others():
    result = "cuda train moco\nTIMEOUT\ncuda train resnet50 1.500x\ncuda train alexnet 1.100x"
    assert plan_of("--training --inductor", result).model == "alexnet"


def test_a_given_mode_chooses_among_a_jobs_runs_of_one_model():
    second = "+ python benchmarks/dynamo/torchbench.py --performance --inference --bfloat16 --inductor"
    result = f"cuda train hf_Bert 1.200x\n{second}\ncuda eval  hf_Bert 2.000x"
    assert plan_of("--training --amp --inductor", result, mode="eval").dtype == "bfloat16"
    assert plan_of("--training --amp --inductor", result, mode="train").dtype == "amp"


def test_an_unknown_model_lists_the_ways_forward(cli):
    Path("run.log").write_text(
        "Running eval method from ranker on cuda in eager mode.\nGPU Time: 1.5 milliseconds\n"
    )
    for target in ("ranker", "run.log"):
        message = cli("reproduce", target, "--plan", code=2).stderr
        assert all(way in message for way in ("ranker", "factory", "command", "--harness", "hf_Bert"))


def test_every_built_in_model_has_a_plan_that_says_whether_it_was_compared():
    for model in MODELS:
        plan = reproduce(model, plan=True)
        assert plan.batch_size > 0
        assert ("never compared" in plan.notes[0]) == (model not in COMPARED_WITH_HARNESS)


def test_a_users_model_takes_its_settings_from_the_configuration():
    define("mine", factory="mine.py:build", mode="train", batch_size=3)
    plan = reproduce("mine", plan=True, dtype="amp")
    assert (plan.mode, plan.batch_size, plan.sources["mode"]) == ("train", 3, "configured")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int3"}, "Allowed: float32"),
        ({"batch_size": 0}, "whole number"),
        ({"metric": "tflops"}, "cannot measure"),
        ({"metric": "speedup", "backend": "none"}, "needs a backend"),
        ({"metric": "gpu_peak_mem_gb", "device": "cpu"}, "needs a GPU"),
        ({"baseline": {"colour": "red"}}, "unknown setting"),
        ({"baseline": "local-0"}, "no re-run local-0"),
        ({"change": 0}, "percentage"),
        ({"replicates": 0}, "above 0"),
        ({"harness": "nowhere"}, "checkout of PyTorch"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(options, message):
    with pytest.raises(LogscanError, match=message):
        reproduce("hf_Bert", plan=True, **options)


def test_an_inference_sweep_is_not_taken_for_the_smoke_test(cli, store):
    Path("sweep.log").write_text("cuda eval  alexnet                             1.250x\n")
    plan = cli.json("reproduce", "sweep.log", "--plan")
    assert (plan["mode"], plan["dtype"], plan["batch_size"]) == ("eval", "float32", 128)


def test_a_list_of_tokens_is_a_secret_but_a_count_of_them_is_not():
    names = "API_TOKENS", "hf_tokens", "TOKENIZER_KEY", "MAX_NEW_TOKENS", "TOKENIZERS_PARALLELISM"
    assert [shown_value(name, "8") for name in names] == ["HIDDEN", "HIDDEN", "HIDDEN", "8", "8"]
