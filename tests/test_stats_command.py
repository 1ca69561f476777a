"""`stats` and `flaky`, through the real command."""

import shlex

import numpy as np
import pytest
from gate_runs import commit, decide, store_history
from stored import JOBS, pasted, write
from trend_shapes import after, quiet, runners, store_points


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_published_runs_give_the_published_figures(cli):
    cli("import", write("runs.txt", pasted(JOBS[:65])))
    (found,) = cli.json("stats", "hf_Bert")
    assert (found["n"], found["min"], found["max"]) == (65, 1.2036, 1.2231)
    assert found["std"] == pytest.approx(0.005782, abs=5e-7)
    assert [found["percentiles"][p] for p in ("p5", "p50", "p95")] == pytest.approx([1.20464, 1.2105, 1.2214])
    assert found["suspicious"] == []
    assert found["flakiness"]["fail_rate"] is found["flakiness"]["flip_rate"] is None
    assert max(map(len, cli("stats", "hf_Bert", "--threshold", 1.205).stdout.splitlines())) <= 80


def test_a_planted_drop_is_suspicious_and_its_command_runs(cli):
    rows = pasted(JOBS[:65]).splitlines()
    rows[20] = rows[20].replace(str(JOBS[20].speedup), f"{float(JOBS[20].speedup) * 0.97:.4f}")
    options = "--store", "my store", "--config", write("empty.toml", "")
    cli("import", write("runs.txt", "\n".join(rows)), *options)
    (point,) = cli.json("stats", "hf_Bert", *options)[0]["suspicious"]
    assert point["job_id"] == str(JOBS[20].job_id)
    assert point["command"] in cli("stats", "hf_Bert", *options).stdout
    assert cli.json(*shlex.split(point["command"])[1:], "--plan")["model"] == "hf_Bert"


def test_the_command_names_the_metric_and_the_setting_of_its_series(cli, rng):
    values = 20 * quiet(rng, 30) * (1 + after(30, 29))
    store_points("hf_Bert", values, "latency_ms", mode="eval")
    store_points("hf_Bert", values[:20], "latency_ms", mode="train", job_id=map(str, range(20)))
    inference, training = cli.json("stats", "hf_Bert")
    assert (inference["n"], training["n"]) == (30, 20)
    command = inference["suspicious"][0]["command"]
    assert command == "logscan reproduce 1029 --model hf_Bert --metric latency_ms --where mode=eval"


@pytest.mark.parametrize(("metric", "fail_rate"), [("speedup", 0.2), ("latency_ms", 0.7)])
def test_a_threshold_is_a_floor_or_a_ceiling_and_equal_passes(cli, metric, fail_rate):
    store_points("m", [3, 3, 1, 3, 3, 1, 3, 3, 3, 2], metric)
    (found,) = cli.json("stats", "m", "--threshold", 2)
    assert found["flakiness"]["fail_rate"] == pytest.approx(fail_rate)
    assert found["flakiness"]["flip_rate"] == pytest.approx((4 if metric == "speedup" else 5) / 9)
    assert sum(point["fails"] for point in found["suspicious"]) == round(10 * fail_rate)


@pytest.mark.parametrize(("threshold", "gated"), [(1.1, "speedup"), (45, "compile_time_s")])
def test_a_threshold_applies_only_to_the_metric_that_it_suits(cli, rng, threshold, gated):
    store_points("m", 40 * quiet(rng, 20), "compile_time_s")
    store_points("m", 1.2 * quiet(rng, 20), job_id=map(str, range(20)))
    found = cli.json("stats", "m", "--threshold", threshold)
    assert [one["metric"] for one in found] == ["speedup", "compile_time_s"]
    assert [one["metric"] for one in found if one["flakiness"]["fail_rate"] is not None] == [gated]


def test_bad_arguments_say_what_to_do(cli):
    store_points("hf_Bart", ["pass"] * 3, "accuracy")
    assert "hf_Bart" in cli("stats", "hf_Bert", code=2).stderr
    assert "accuracy" in cli("stats", "hf_Bart", "--metric", "speedup", code=2).stderr
    assert "accuracy" in cli("changes", "--metric", "speedup", code=2).stderr
    assert "only statuses" in cli("stats", "hf_Bart", "--threshold", 1, code=2).stderr
    assert "finite" in cli("stats", "hf_Bart", "--threshold", "nan", code=2).stderr


def test_one_run_is_insufficient(cli):
    store_points("m", [1.0, 1.1, 1.2])
    (found,) = cli.json("stats", "m", "--last", 1)
    assert (found["n"], found["mean"], found["std"], found["verdict"]) == (1, 1.2, None, "insufficient")


def test_a_runner_is_named_only_where_it_explains_the_modes(cli, rng):
    names = runners(rng, 80, 3)
    store_points("m", quiet(rng, 80) - 0.06 * (names == "runner-1"), runner=names)
    ids = map(str, range(80))
    store_points("other", quiet(rng, 80) - 0.06 * (rng.random(80) < 0.3), runner=names, job_id=ids)
    explained, unexplained = (cli.json("stats", model)[0] for model in ("m", "other"))
    assert explained["verdict"] == unexplained["verdict"] == "bimodal"
    assert [(f["field"], f["groups"][0]["value"]) for f in explained["factors"]] == [("runner", "runner-1")]
    assert unexplained["factors"] == []
    assert "runner-1" in cli("stats", "m").stdout


@pytest.fixture
def mixed_store(rng):
    flips = ["fail_accuracy" if i % 7 == 3 else "pass" for i in range(40)]
    models = {
        "calm": (quiet(rng, 40, 0.002), "speedup", {}),
        "stepped": (quiet(rng, 40) + 0.5 * after(40, 20), "speedup", {}),
        "loud": (quiet(rng, 40, 0.05), "speedup", {}),
        "new": ([1, 5, 2, 9, 1, 4], "speedup", {}),
        "flips": (flips, "accuracy", {}),
        "split": (
            ["pass"] * 20 + ["fail_accuracy"] + ["pass"] * 19,
            "accuracy",
            {"commit": [commit(0)] * 40},
        ),
        "broke": (["pass"] * 25 + ["fail_accuracy"] * 15, "accuracy", {}),
    }
    for model, (values, metric, columns) in models.items():
        store_points(model, values, metric, job_id=[f"{model}{i}" for i in range(len(values))], **columns)


def test_flaky_ranks_flipping_checks_then_noise_and_not_lasting_changes(cli, mixed_store):
    assert [(one["model"], one["verdict"]) for one in cli.json("flaky")] == [
        ("split", "noisy"),
        ("flips", "noisy"),
        ("broke", "failing"),
        ("loud", "noisy"),
        ("stepped", "stepped"),
        ("calm", "stable"),
        ("new", "insufficient"),
    ]
    assert "5 more" in cli("flaky", "--top", 2).stdout
    assert "1 commit both passed and failed" in " ".join(cli("stats", "split").stdout.split())


def test_a_job_that_upsets_many_series_is_named(cli, rng):
    store_history({f"m{i}": (quiet(rng, 30) - 0.3 * (np.arange(30) == 7)).tolist() for i in range(5)})
    assert ["1007", "5"] in map(str.split, cli("flaky").stdout.splitlines())
    decide("excluded", job="1007")
    assert "1007" not in cli("flaky").stdout


def test_a_muted_series_is_not_ranked_and_stats_says_why(cli, mixed_store):
    decide("muted", model="loud")
    assert "loud" not in cli("flaky").stdout
    assert "as agreed" in cli("stats", "loud").stdout


def test_with_no_model_the_store_is_summed_up_and_the_printed_command_shows_the_worst(cli):
    rows = [
        f'2024-01-{day:02},{model},"{{""size"": ""{size}""}}",{0.00123 * (1 + day % 3 / 500) * slower}\n'
        for day in range(1, 29)
        for model in ("pack", "sort")
        for size in (8, 64)
        for slower in [2 if (model, size) == ("sort", 64) and day > 20 else 1]
    ]
    cli("import", write("t.csv", "time,model,params,latency_ms\n" + "".join(rows)), "--store", "s")
    printed = cli("stats", "--store", "s", env={"COLUMNS": "120"}).stdout
    assert "4 series of 2 models" in printed and "1.23" in printed and "µs" in printed
    page = cli(*shlex.split(printed.splitlines()[-1])[1:]).stdout
    assert "sort latency_ms (µs" in page and "size=64" in page and "size=8" not in page
    assert [one["n"] for one in cli.json("stats", "p*", "--since", "2024-01-21", "--store", "s")] == [8, 8]
