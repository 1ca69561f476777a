"""Training loops, and the cuts and prefixes that nccl-tests shares with them. All output is synthetic."""

# ruff: noqa: E501

import json
import re

import pytest
from cut_off import assert_no_cut_gives_a_wrong_row
from parsed import measurements, parse, stamped
from training_outputs import (
    MEGATRON,
    MODDED,
    NANOGPT,
    NCCL,
    TITAN,
    TRAINER,
    by_metric,
    megatron_step,
    titan_step,
)


@pytest.mark.parametrize("wrap", [str, stamped])
def test_torchtitan_keeps_one_ranks_steps_after_warm_up(wrap):
    rate = by_metric(wrap(TITAN))["tokens_per_s"]
    assert (rate.model, rate.value, rate.samples) == ("llama3 8B", 6175, [6100, 6200, 6150, 6300])
    assert (rate.unit, rate.direction) == ("tok/s", "higher")
    sizes = {"local_batch_size": "2", "global_batch_size": "8", "seq_len": "8192"}
    assert rate.params == sizes | {"parallelism": "dp_shard=4,tp=2"}


def test_two_runs_in_a_log_stay_apart_and_a_diverged_one_is_a_failure():
    second = TITAN.replace("[4, 2]", "[8, 1]").replace("7.25", "nan")
    rows = [m for m in measurements(TITAN + second + TITAN) if m.metric in ("tokens_per_s", "run_status")]
    assert [(m.params["parallelism"], m.value or m.status) for m in rows] == [
        ("dp_shard=4,tp=2", 6175),
        ("dp_shard=8", "nan_loss"),
        ("dp_shard=4,tp=2", 6175),
    ]


def test_megatron_takes_its_case_from_the_arguments_and_times_the_first_step_apart():
    found = by_metric(MEGATRON)
    assert (found["first_step_time"].value, found["step_time"].samples) == (9000.5, [810.2, 805.4, 807.1])
    assert found["tflops"].params == {"layers": "24", "tp": "2", "global_batch_size": "64"}
    ramped = measurements(MEGATRON + megatron_step(5, 1500.0, batch=128))
    assert [(m.params["global_batch_size"], m.value) for m in ramped if m.metric == "step_time"] == [
        ("64", 807.1),
        ("128", 1500),
    ]


def test_nanogpt_leaves_out_steps_that_hold_an_evaluation():
    took = by_metric(NANOGPT)["step_time"]
    assert (took.samples, took.params) == (
        [14.25, 14.75, 14.5],
        {"parameters": "10.65M", "tokens_per_step": "16384"},
    )


def test_modded_nanogpt_gives_totals_only_for_a_whole_run():
    found = by_metric(MODDED)
    assert {name: m.value for name, m in found.items()} == {
        "first_step_time": 140,
        "step_time": 61,
        "train_time": 324,
        "step_avg": 81,
        "peak_memory": 30001,
    }
    cut = by_metric("".join(MODDED.splitlines(keepends=True)[:4]))
    assert "train_time" not in cut and cut["step_avg"].work == {"steps": 3}


def test_trainer_counts_a_result_once_and_its_json_gives_the_same_series():
    def series(text):
        return [(m.model, m.metric, m.value, m.unit, m.direction, m.suite) for m in measurements(text)]

    values = {
        "train_runtime": 65.4321,
        "train_samples_per_second": 24.453,
        "eval_runtime": 3602.5,
        "eval_samples_per_second": 199.6,
    }
    assert {row[1]: row[2] for row in series(TRAINER)} == values
    assert series(TRAINER) == series(json.dumps(values | {"train_loss": 1.5}, indent=4) + "\n")
    ranks = "".join(f"[rank{rank}]: {line}\n" for rank in (0, 1) for line in TRAINER.splitlines()[1:])
    assert len(series(ranks)) == 4
    quoted = "{'train_runtime': '65.43', 'train_samples_per_second': '24.45', 'epoch': '1'}\n"
    assert [row[2] for row in series(quoted)] == [65.43, 24.45]


@pytest.mark.parametrize(
    "text", [TITAN, MEGATRON, NANOGPT, TRAINER, NCCL], ids=["titan", "megatron", "nanogpt", "trainer", "nccl"]
)
def test_no_cut_gives_a_number_that_was_not_printed(text):
    assert_no_cut_gives_a_wrong_row(text)


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (TITAN, "llama3 8B"),
        (MEGATRON, "mine"),
        (NANOGPT, "mine"),
        ("{'eval_samples_per_second': 4.5}\n", "mine"),
    ],
)
def test_the_model_flag_names_only_what_the_log_does_not(text, model):
    assert {row.model for row in measurements(text, model="mine")} == {model}


def test_steps_after_a_return_to_a_checkpoint_are_not_taken_for_copies():
    steps = [(1, 900), (2, 100), (3, 100), (4, 100), (5, 100), (3, 900), (4, 150), (5, 150)]
    rows = measurements("".join(megatron_step(*step) for step in steps))
    assert [row.value for row in rows if row.metric == "step_time"] == [100, 150]


NO_LOSS = megatron_step(5, 700).replace("lm loss: 1.08E+01 | ", "")
NAN_DICT = "{'train_samples_per_second': 4.5, 'train_loss': nan}\n"
NAN_BLOCK = "***** train metrics *****\n  train_loss = nan\n  train_samples_per_second = 4.5\n"


@pytest.mark.parametrize(
    "text",
    [
        MEGATRON + NO_LOSS.replace("nan iterations:   0", "nan iterations:   1"),
        MEGATRON
        + NO_LOSS.replace("number of skipped", "loss scale: 1.0 | grad norm: nan | number of skipped"),
        NAN_DICT,
        NAN_BLOCK,
        NAN_DICT + NAN_BLOCK,
        '{"train_loss": NaN, "train_samples_per_second": 4.5}\n',
    ],
    ids=["megatron", "megatron-deepspeed", "dict", "block", "dict and block", "json"],
)
def test_a_run_whose_loss_is_nan_fails_in_each_tools_spelling(text):
    assert [row.status for row in measurements(text) if row.status] == ["nan_loss"]


def test_a_step_that_overflowed_with_a_finite_loss_is_no_divergence():
    step = megatron_step(100, 700).replace("lm loss: 1.08E+01", "mlm loss: 1.08E+01 | grad norm: nan")
    assert not any(row.status for row in measurements(MEGATRON + step))


def test_trainers_runtime_can_be_days():
    (row,) = measurements("***** train metrics *****\n  train_runtime = 1 day, 1:01:01.50\n")
    assert row.value == 90061.5


def test_modded_nanogpt_fails_on_the_only_loss_that_it_prints():
    found = by_metric(MODDED.replace("9.1000", "nan"))
    assert found["run_status"].status == "nan_loss" and "train_time" not in found


def test_modded_nanogpt_may_count_in_seconds():
    text = "step:0/50 val_loss:10.8 train_time:0.000s step_avg:0.01ms\nstep:50/50 val_loss:3.3 train_time:7.351s step_avg:147.02ms\n"
    assert {name: m.value for name, m in by_metric(text).items()} == {"train_time": 7351, "step_avg": 147.02}


def test_gpt_neox_has_its_own_arguments_and_scales_its_flops():
    text = (
        "-------------------- arguments --------------------\n"
        "  num_layers ...................... 12..........................updated\n"
        "  pipe_parallel_size .............. 2...........................updated\n"
        "  train_batch_size ................ 32..........................default\n"
        "---------------- end of arguments ----------------\n"
    ) + "".join(
        f"node-a:  samples/sec: 64.000 | iteration {step:8}/     900 | elapsed time per iteration (ms): 500.0 | "
        f"approx flops per GPU: {flops} | lm_loss: 7.1E+00 | number of nan iterations:   0 |\n"
        for step, flops in [(10, "950.0GFLOPS"), (20, "1.1TFLOPS")]
    )
    found = by_metric(text)
    assert (found["step_time"].value, found["samples_per_s"].value) == (500, 64)
    assert found["tflops"].samples == pytest.approx([0.95, 1.1])
    assert found["tflops"].params == {"layers": "12", "pp": "2", "global_batch_size": "32"}
    assert by_metric(text.replace("7.1E+00", "NAN"))["run_status"].status == "nan_loss"


@pytest.mark.parametrize(
    "line",
    [
        "[2025-01-02 03:04:05,678][I][log:40]  iteration=  7/  90 | elapsed_time_per_iteration_ms=2500.0 | global_batch_size= 64 | lm loss=2.5 |",
        "[default7]: iteration  7/  90 | elapsed time per iteration (s): 2.50 | global batch size:  64 |",
        "pod/a-1 [--log.py:40] :  iteration 7/ 90 | elapsed time per iteration (ms): 2500.0/2600.0 | global batch size: 64",
    ],
)
def test_megatrons_forks_give_the_same_series(line):
    (row,) = (row for row in measurements(line + "\n") if row.value)
    assert (row.metric, row.value, row.params) == ("step_time", 2500, {"global_batch_size": "64"})
    assert not measurements(f"# {line}\n")


def test_an_iteration_line_in_an_unknown_unit_is_reported():
    read = parse(megatron_step(2, 5.0).replace("(ms)", "(min)"))
    assert "looks like megatron" in read.warnings[0] and not read.jobs[0].measurements


@pytest.mark.parametrize(
    ("header", "params"),
    [
        (
            "Trainer is initialized with 4096 tokens per DP rank, 32768 tokens per train step, gradient accumulation steps 1, maximum context length 2048, total steps 9 (warmup 2)",
            {"local_tokens": "4096", "tokens_per_step": "32768", "seq_len": "2048"},
        ),
        (
            "Training starts at step 1, with local batch size: 8, sequence length: 2048, total steps: 9(2),",
            {"local_batch_size": "8", "seq_len": "2048"},
        ),
    ],
)
def test_torchtitans_header_of_other_versions(header, params):
    text = f"Building qwen3 0.6B\nModel qwen3 0.6B size: 596,049,920 total parameters\n{header}\n"
    rate = by_metric(text + titan_step(2, 6000))["tokens_per_s"]
    assert (rate.model, rate.params) == ("qwen3 0.6B", params)


def test_torchtitan_may_print_no_mfu():
    text = "step:  2  loss:  8.1000  memory:  4.50GiB(6.00%)  tps: 12,500\n"
    assert {name: m.value for name, m in by_metric(text).items()} == {"tokens_per_s": 12500, "memory": 4.5}
    assert not measurements(text[:-2])


@pytest.mark.parametrize(
    "text", [TITAN, MEGATRON, NANOGPT, MODDED, TRAINER.partition("\n")[2], NCCL], ids=range(6)
)
@pytest.mark.parametrize(
    "prefix",
    [
        "[INFO|trainer_pt_utils.py:918] 2021-05-06 07:08:09,123 >> ",
        "[INFO|2024-05-06 07:08:09] trainer.py:157 >> ",
        "05/06/2021 07:08:09 - INFO - __main__ - ",
        "2024-05-06 07:08:09.123 | INFO     | train:main:40 - ",
        "I0506 07:08:09.123456 1234 train.py:40] ",
        "07:08:09 ",
        "app-worker-1  | ",
    ],
)
def test_a_loggers_prefix_changes_nothing(text, prefix):
    def described(text):
        return [(m.model, m.metric, m.value, m.params, m.samples) for m in measurements(text)]

    plain = re.sub(r"(?m)^\[rank1.*\n|^\[rank0.*? INFO - ", "", text)
    assert described("".join(prefix + line for line in plain.splitlines(keepends=True))) == described(text)


def test_the_hour_of_a_clock_is_no_rank():
    text = "09:59:59 {'eval_samples_per_second': 4.5}\n10:00:01 {'eval_samples_per_second': 4.6}\n"
    assert [m.value for m in measurements(text)] == [4.5, 4.6]


def test_trainers_summary_counts_once_for_all_nodes_and_again_for_another_run():
    def runtimes(between):
        lines = (f"{{'train_runtime': {took}, 'train_samples_per_second': 4.5}}\n" for took in (90.11, 90.13))
        return [m.value for m in measurements(between.join(lines)) if m.metric == "train_runtime"]

    assert runtimes("") == [90.11]
    assert (
        runtimes("  0%|          | 0/50 [00:00<?, ?it/s]\n") == runtimes("+ python b.py\n") == [90.11, 90.13]
    )


def test_torchtitan_tells_sizes_of_one_class_apart_where_it_names_no_flavour():
    def run(size):
        return f"Model Otter.Config size: {size} total parameters\n" + "".join(
            f"step: {n}  loss: 8.1  memory: 40.10GiB(50.00%)  tps: 4,000  mfu: 30.10%\n" for n in (1, 2, 3)
        )

    found = [m for m in measurements(run("1,000") + run("8,000")) if m.metric == "tokens_per_s"]
    assert [(m.model, m.params["parameters"]) for m in found] == [("Otter", "1000"), ("Otter", "8000")]


def test_a_trainers_running_time_and_token_rate_count_once():
    steps = [
        {"loss": 2.5, "epoch": n / 2, "train_runtime": 10.0 * n, "train_tokens_per_second": 400.0 + n}
        for n in (1, 2)
    ]
    history = [*steps, {"train_runtime": 21.0, "train_samples_per_second": 7.5, "epoch": 1.0}]
    state = json.dumps({"global_step": 2, "log_history": history}, indent=1)
    for text in ("".join(f"{entry}\n" for entry in history), f"{state}\n"):
        assert sorted((m.metric, m.value) for m in measurements(text)) == [
            ("train_runtime", 21),
            ("train_samples_per_second", 7.5),
            ("train_tokens_per_second", 402),
        ]
