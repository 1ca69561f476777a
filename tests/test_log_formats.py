"""The formats page, the labelled samples, and the formats other than the harness's. Inputs are synthetic."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

import pytest
from parsed import EXAMPLES, PAGE, measurements, parse, rows, stamped

from logscan.core.metrics import METRICS


@pytest.mark.parametrize(("config", "log", "table"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_pages_examples_give_the_rows_under_them(cli, tmp_path, config, log, table):
    (tmp_path / "logscan.toml").write_text(config)
    got = cli.json("parse", "-", stdin=log)
    shown = [[r["model"] or "-", r["metric"], r["status"] or f"{r['value']:g}"] for r in got]
    assert shown == [re.split(" {2,}", line) for line in table.splitlines()]


def test_the_page_gives_every_metric_its_unit_and_direction():
    listed = {
        name: (unit, better.replace("passing", "higher"))
        for names, unit, better in re.findall(r"^\| (`.*?`) \| (\S+) \| (higher|lower|passing) ", PAGE, re.M)
        for name in re.findall(r"\w+", names)
    }
    assert listed == METRICS
    assert len(EXAMPLES) == PAGE.count("```log")


def test_real_samples_give_their_labelled_rows_and_context(samples):
    manifest = json.loads((samples / "logs" / "manifest.json").read_text())

    def judged(found):
        return Counter(
            (model, metric, status or f"{value:.6g}", line)
            for model, metric, status, value, line in found
            if metric in manifest["vocabulary"] or metric.startswith("counter.")
        )

    for sample in (s for s in manifest["samples"] if not s["file"].startswith("series/")):
        parsed = parse((samples / "logs" / sample["file"]).read_bytes())
        got = [(m.model, m.metric, m.status, m.value, m.line) for j in parsed.jobs for m in j.measurements]
        want = [map(row.get, ("model", "metric", "status", "value", "line")) for row in sample["expected"]]
        warnings = [text for text in parsed.warnings if "after the header of" not in text]
        assert (judged(got), warnings) == (judged(want), []), sample["file"]
        job = parsed.jobs[0].job
        renamed = {"sha": job.commit, "job_name": job.name, "torch_version": job.packages.get("torch")}
        for name, value in sample.get("context", {}).items():
            assert (renamed.get(name) or getattr(job, name)) == value, (sample["file"], name)


def test_context_comes_from_the_job_and_not_from_its_lookalikes():
    log = f"""\
Current runner version: '2.317.0'
Runner name: 'box-1'
Complete job name: build / test (smoke, 1, 2, linux.a100)
[command]/usr/bin/git log -1 --format='%H'
'{"a" * 40}'
  GIT_DEFAULT_BRANCH: main
  BASE_SHA: {"b" * 40}
  SHA1: {"c" * 40}
  BRANCH: pull/7
  TEST_CONFIG: smoke
  JOB_ID: 123
\x1b[36;1m| NVIDIA-SMI 1.2.3    Driver Version: 1.2.3    CUDA Version: 12.0     |\x1b[0m
| NVIDIA-SMI 550.54    Driver Version: 550.54    CUDA Version: 12.4     |
|   0  NVIDIA A100-SXM...  On   | 00000000:00:04.0 Off |                    0 |
NVIDIA A100-SXM4-40GB
Successfully installed torch-2.1.0a0+git1234567 typing_extensions-4.8.0
Requirement already satisfied: transformers>=4 in /opt/lib (4.30.0)
Package Version
------- -------
numpy   1.26.0
sympy   1.12
"""
    job = parse(stamped(log)).jobs[0].job
    assert (job.service, job.job_id, job.commit, job.branch) == ("github", "123", "c" * 40, "pull/7")
    assert (job.runner, job.runner_type) == ("box-1", "linux.a100")
    assert parse("Complete job name: bench (llama, 8, 64, fp8)\n").jobs[0].job.runner_type is None
    assert (job.gpu, job.driver) == ("NVIDIA A100-SXM4-40GB", "550.54")
    assert job.time == datetime(2024, 5, 6, 7, 0, 1, 123456, UTC)
    assert job.packages == {
        "torch": "2.1.0a0+git1234567",
        "typing-extensions": "4.8.0",
        "transformers": "4.30.0",
        "numpy": "1.26.0",
        "sympy": "1.12",
    }


def test_an_excerpt_states_nothing_about_its_job():
    job = parse(stamped(f"{'hf_Bert':34} 1.2122")).jobs[0].job
    assert (job.service, job.repo, job.job_id, job.time, job.test_config) == (None,) * 5


def digest(commit, latency):
    environ = {"pytorch_git_version": commit * 40, "pytorch_version": f"2.5+{commit}", "device": "NVIDIA T4"}
    return {"name": "nightly", "environ": environ, "metrics": {"test_eval[a-cuda-eager]_latency": latency}}


def pair(first, second):
    sides = {}
    for side, (commit, day, latency) in zip(("commit1", "commit2"), (first, second), strict=True):
        sides |= {side: commit * 9, f"{side}_time": f"2024-06-0{day} 03:00:00 +0200"}
        sides[f"{side}_digest"] = digest(commit, latency)
    return sides


BISECTION = [pair(("a", 1, 1.5), ("b", 2, 2.5)), pair(("b", 2, 2.5), ("c", 3, 4))]


@pytest.mark.parametrize("document", [BISECTION, {"start": "a", "result": BISECTION}])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "around",
    ["%s", "A signal {was found}.\n- test_eval[a-cuda-eager]_latency: +12.00000%%\n```\n%s\n```\ncc"],
)
def test_each_commit_of_a_bisection_is_one_job(document, indent, around):
    jobs = parse(around % json.dumps(document, indent=indent)).jobs
    assert [(j.job.commit, j.job.packages["torch"], [m.value for m in j.measurements]) for j in jobs] == [
        ("a" * 40, "2.5+a", [1.5]),
        ("b" * 40, "2.5+b", [2.5]),
        ("c" * 40, "2.5+c", [4]),
    ]
    assert (jobs[1].job.time, jobs[1].job.gpu) == (datetime(2024, 6, 2, 1, tzinfo=UTC), "NVIDIA T4")


def test_the_older_bisectors_seconds_become_milliseconds():
    old = {"commit1": "abc", "commit1_digest": {"test_train[a-cpu-jit]": 0.25}}
    assert rows(json.dumps({"result": [old]})) == [("a", "latency_ms", 250)]


def test_json_in_a_log_keeps_its_lines_after_other_json():
    other = json.dumps({"schemaVersion": 2, "layers": [{"size": 1}]}, indent=1)
    log = stamped(f"{{\n{other}\n{json.dumps(digest('a', 1.5), indent=1)}")
    [results] = parse(log).jobs
    [found] = results.measurements
    assert "_latency" in log.splitlines()[found.line - 1]
    assert results.job.commit == "a" * 40


@pytest.mark.parametrize("indent", [None, 2])
def test_json_that_is_cut_off_is_reported(indent):
    parsed = parse("text\n" + json.dumps(digest("a", 1.5), indent=indent)[:-12])
    assert parsed.warnings == [
        "line 2: this looks like torchbench-json, but cannot be read: its JSON is cut off or not valid"
    ]


def test_a_userbenchmarks_arguments_tell_series_apart():
    key = "model=m, test=eval, device=cuda, bs={}, extra_args={}, metric=latencies".format
    metrics = {key(None, []): 1, key(8, []): 2, key(None, "--precision bf16 --torchdynamo inductor"): 3}
    found = measurements(json.dumps({"name": "b", "environ": {}, "metrics": metrics}))
    assert [(m.backend, m.dtype, m.batch_size, m.extra_args) for m in found] == [
        ("eager", "", None, ""),
        ("eager", "", 8, "--bs=8"),
        ("inductor", "bfloat16", None, ""),
    ]


def test_a_sweeps_failure_is_a_status():
    entry = {"name": "m", "test": "eval", "device": "cpu", "status": "NotImplemented", "results": {}}
    assert rows(json.dumps([entry], indent=4)) == [("m", "run_status", "NotImplemented")]


def test_run_py_prefers_the_whole_step_and_needs_a_header():
    log = """\
GPU Time: 9.000 milliseconds
$ python run.py a -d cuda --precision amp --channels-last
Running train method from a on cuda in dynamo inductor mode.
GPU Time per batch:    2.000 milliseconds
CPU Wall Time per batch:   2.500 milliseconds
CPU Wall Time:   5.000 milliseconds
$ python run.py b
GPU Time: 7.000 milliseconds
"""
    assert rows(log) == [("a", "latency_ms", 2), ("a", "wall_time_ms", 5)]
    first = measurements(log)[0]
    assert (first.backend, first.dtype, first.extra_args) == ("inductor", "amp", "--channels-last")


def test_each_tritonbench_table_has_its_own_operator():
    table = (
        "  x_val    a-latency    a-best_config\n-------  -----------  ---------------\n      8          {}\n"
    )
    log = f"$ python run.py --op one\n{table.format(1.5)}$ python run.py --op=two,three\n{table.format(2.5)}"
    assert rows(log, model="given") == [("one", "latency_ms", 1.5), ("given", "latency_ms", 2.5)]


def test_only_inductors_counters_are_read():
    log = "Counter({'red': 4})\nassert c == Counter({'extern_calls': 1})\nI0101 Counter({'extern_calls': 2})"
    assert rows(log, model="m") == [("m", "counter.extern_calls", 2)]
