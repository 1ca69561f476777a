import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fake_ci import pointed_at, smoke_jobs
from gate_runs import commit, decide, harness_log, noisy, series, store_history
from stored import JOBS, contents, pasted, write, write_logs

from logscan import check, import_files, threshold
from logscan.analysis.gates.check import check_runs
from logscan.core.errors import LogscanError
from logscan.core.records import Job, JobResults
from logscan.fixtures.server import PyTorchCI

FIFTY = {f"model_{n}": noisy(30, seed=n) for n in range(50)}
THREE = {name: noisy(20, seed=n) for n, name in enumerate("abc")}
HEALTHY = dict.fromkeys(THREE, 1.2)


def verdicts(reference, **options):
    return {r.model: r.verdict for r in check(reference, **options) if r.verdict != "pass"}


def test_one_regression_among_fifty_models_is_caught_and_nothing_is_stored(cli, store):
    store_history(FIFTY)
    before = contents(store)
    run = dict(zip(FIFTY, noisy(50, seed=99), strict=True))
    assert {r["verdict"] for r in cli.json("check", harness_log(run))} == {"pass"}

    worst, *rest = cli.json("check", harness_log(run | {"model_7": 1.14}), code=1)
    assert (worst["model"], worst["value"], worst["verdict"]) == ("model_7", 1.14, "regression")
    assert worst["interval_pct"][0] < -5 < worst["interval_pct"][1] < 0
    assert not any(r["finding"] for r in rest)
    assert max(map(len, cli("check", "new.log", code=1).stdout.splitlines())) <= 80
    assert contents(store) == before


@pytest.mark.parametrize("df", [3, 1000])
def test_the_false_alarm_rate_holds_across_the_job(df):
    rng, rates = np.random.default_rng(0), []
    fresh = 100 + rng.standard_t(df, (2000, 20))
    run = [series([100], "lower", str(n), first_job=30) for n in range(20)]
    for _ in range(20):
        history = [series(100 + rng.standard_t(df, 30), "lower", str(n)) for n in range(20)]
        limits = [r.limit for r in check_runs([JobResults(Job(job_id="30"), [])], run, history, 0.05)]
        rates.append(np.mean((fresh > limits).any(axis=1)))
    assert np.mean(rates) < 0.075


def test_direction_decides_what_is_a_regression():
    store_history({"up": [*noisy(20), 1.4], "down": [*noisy(20), 1.0]}, metric="latency_ms")
    assert verdicts("1020") == {"up": "regression", "down": "improvement"}


def test_without_a_direction_a_change_is_shown_but_is_no_finding():
    store_history({"a": [*noisy(20), 1.0]}, metric="widgets")
    assert verdicts("1020") == {"a": "changed"}


def test_past_spikes_and_steps_do_not_hide_a_regression():
    spiked = noisy(30)
    spiked[4] = spiked[20] = 0.6
    store_history({"spiked": spiked, "stepped": noisy(15, level=0.9) + noisy(15, seed=1)})
    assert set(verdicts(harness_log({"spiked": 1.1, "stepped": 1.1})).items()) == {
        ("spiked", "regression"),
        ("stepped", "regression"),
    }


def test_a_regression_under_way_blinds_neither_its_own_series_nor_others():
    calm = noisy(42, seed=3)
    calm[9] = 1.178
    store_history({"falling": [*noisy(40), 1.1, 1.1], "calm": calm, "other": noisy(42, seed=4)})
    assert verdicts(harness_log({"falling": 1.1, "calm": 1.08, "other": 1.2})) == {"calm": "regression"}
    assert verdicts(harness_log({"falling": 1.0, "calm": 1.2, "other": 1.2})) == {"falling": "regression"}


def test_one_step_of_the_last_printed_digit_is_only_suspect(cli):
    store_history({"a": [1.2] * 20})
    assert "1 suspect result" in cli("check", write("new.log", "cuda train a 1.1x\n")).stdout
    assert verdicts(write("new.log", "cuda train a 1.0x\n")) == {"a": "regression"}
    assert verdicts(harness_log({"a": 1.1})) == {"a": "regression"}


def test_a_latency_of_zero_is_no_improvement():
    store_history({"a": [*noisy(20), 0.0]}, metric="latency_ms")
    assert verdicts(1020) == {"a": "failing"}


def test_a_runner_that_blunts_the_gate_is_named():
    store_history({"a": noisy(20)}, step=2, runner="fast")
    store_history({"a": noisy(20, level=1.1, seed=1)}, first=1, step=2, runner="slow")
    (result,) = check(harness_log({"a": 1.08}))
    assert result.verdict == "pass"
    assert "--where runner=" in result.note
    assert "--where runner=" in threshold("a")[0].note


def test_a_slower_runner_that_comes_up_often_is_no_regression():
    store_history({"a": [value - 0.06 * (n % 4 == 0) for n, value in enumerate(noisy(30))]})
    assert verdicts(harness_log({"a": 1.135})) == {}


def test_a_steady_count_may_not_rise_but_a_last_digit_may():
    store_history({"none": [0] * 20 + [1], "two": [2] * 20 + [3], "same": [2] * 21}, metric="graph_breaks")
    store_history({"memory": [1.538] * 20 + [1.539]}, metric="gpu_peak_mem_gb")
    assert verdicts("1020") == {"none": "regression", "two": "regression"}


def test_a_stored_job_is_judged_against_earlier_runs_only():
    store_history({"a": noisy(20) + noisy(20, level=1.1, seed=1)})
    [result] = check("1020")
    assert (result.verdict, result.n) == ("regression", 20)
    assert verdicts("1039") == {}


@pytest.mark.parametrize("held_as", ["log", "row", "row with a URL"])
def test_a_log_is_not_in_its_own_baseline_however_the_store_holds_it(held_as):
    *earlier, last = sorted(JOBS[65:], key=lambda job: job.stamp)[:13]
    [path] = write_logs([last])
    import_files(write("earlier.txt", pasted(earlier)))
    import_files(path if held_as == "log" else write("own.txt", pasted([last], urls="URL" in held_as)))
    assert [r.n for r in check(path.rename("renamed.log"), metric="speedup")] == [12]


def test_a_job_is_downloaded_and_not_kept(monkeypatch, store):
    dropped = replace(max(JOBS, key=lambda job: job.stamp), speedup=1.15)
    import_files(write("runs.txt", pasted(JOBS[:65])))
    before = contents(store)
    with pointed_at(PyTorchCI([dropped]), monkeypatch):
        assert verdicts(str(dropped.job_id), metric="speedup") == {"hf_Bert": "regression"}
    assert contents(store) == before


def test_thin_history_is_never_a_pass(cli):
    store_history({"a": noisy(3), "b": noisy(6), "c": noisy(6)})
    assert verdicts(harness_log({"a": 0.9, "b": 1.2, "c": 0.5, "new": 1.2})) == {
        "a": "insufficient",
        "b": "insufficient",
        "c": "regression",
        "new": "insufficient",
    }
    done = cli("check", harness_log(HEALTHY))
    assert done.stdout.startswith("Not judged") and "pass" not in done.stdout
    assert "could not be judged" in cli("check", "new.log", "--format", "json").stderr


def test_a_log_without_results_and_an_empty_store_are_errors(cli):
    assert "is empty" in cli("check", harness_log(HEALTHY), code=2).stderr
    store_history(THREE)
    assert "cannot pass" in cli("check", write("died.log", "Segmentation fault\n"), code=2).stderr


def test_a_job_that_printed_nothing_lacks_its_namesakes_models():
    *earlier, last = write_logs(sorted(JOBS, key=lambda job: job.stamp)[:10])
    import_files(*earlier)
    head = last.read_text().partition("+ nvidia-smi")[0]
    assert verdicts(write("died.log", head)) == {"hf_Bert": "missing"}


def test_a_model_that_vanished_is_a_finding():
    store_history(THREE)
    assert verdicts(harness_log({"a": 1.2})) == {"b": "missing", "c": "missing"}


def test_other_shards_and_models_that_left_or_come_and_go_are_not_missed():
    store_history(THREE | {"left": noisy(8), "sometimes": [1.2, None, 1.2, 1.2] * 5}, step=2)
    store_history({"x": noisy(20), "y": noisy(20)}, first=1, step=2)
    assert verdicts(harness_log(HEALTHY)) == {"sometimes": "flaky"}


def test_another_configuration_of_the_same_models_is_not_missed():
    store_history(THREE, step=2, mode="train")
    store_history(THREE | {"d": noisy(20)}, first=1, step=2, mode="eval")
    assert verdicts(harness_log(HEALTHY)) == {}


def test_a_model_that_began_to_fail_is_one_finding():
    store_history(THREE)
    [finding] = [r for r in check(harness_log(HEALTHY | {"b": "ERROR"})) if r.finding]
    assert (finding.model, finding.status, finding.verdict) == ("b", "ERROR", "failing")


def test_an_old_failure_does_not_excuse_a_lost_result():
    store_history(THREE)
    store_history({"b": ["ERROR"] * 20}, metric="run_status")
    assert [
        (r.metric, r.verdict) for r in check(harness_log(HEALTHY | {"b": "ERROR"})) if r.model == "b"
    ] == [
        ("speedup", "missing"),
        ("run_status", "already-failing"),
    ]


def test_a_model_that_moved_to_another_shard_is_not_missed():
    store_history({"a": noisy(21), "b": noisy(21), "c": noisy(20)})
    assert verdicts("1020") == {"c": "missing"}
    store_history({"c": [1.2], "x": [1.2]}, first=21, commit=commit(1020))
    assert verdicts("1020") == {}


def test_only_a_new_failure_is_a_finding():
    ok, bad = "pass", "fail_accuracy"
    statuses = {
        "new": [ok] * 20 + [bad],
        "mended long ago": [bad] * 5 + [ok] * 15 + [bad],
        "flaky": [ok, ok, bad, ok] * 5 + [bad],
        "broken": [ok] * 10 + [bad] * 11,
        "mended": [bad] * 20 + [ok],
    }
    store_history(statuses, metric="accuracy")
    assert verdicts("1020") == {
        "new": "failing",
        "mended long ago": "failing",
        "flaky": "flaky",
        "broken": "already-failing",
        "mended": "fixed",
    }


def test_a_switch_of_variant_is_compared_across_and_named():
    store_history({"a": noisy(20)}, dtype="float16")
    [result] = check(harness_log({"a": 1.0}, flags="--training --amp"))
    assert (result.verdict, result.finding, result.variant_change) == ("switched", False, "float16 -> amp")
    store_history({"a": [1.0]}, first=20, dtype="amp")
    assert verdicts("new.log") == {}
    assert verdicts(harness_log({"a": 0.9}, flags="--training --amp")) == {"a": "regression"}
    assert verdicts(harness_log({"a": 1.1}, flags="--training --float16")) == {"a": "regression"}


def test_a_log_that_fits_several_series_needs_where():
    store_history({"a": noisy(20)}, step=2, dtype="float16")
    store_history({"a": noisy(20, level=2)}, first=1, step=2, dtype="amp")
    [result] = check(harness_log({"a": 1.2}))
    assert result.verdict == "insufficient" and "--where" in result.note
    assert verdicts("new.log", where={"dtype": "amp"}) == {"a": "regression"}
    assert verdicts("new.log", where={"dtype": "float16"}) == {}


def test_the_baseline_is_the_main_branch_unless_where_names_another():
    store_history({"a": noisy(20)}, step=2, branch="main")
    store_history({"a": noisy(20, level=1.0)}, first=1, step=2, branch="experiment")
    assert verdicts(harness_log({"a": 1.0})) == verdicts("1039") == {"a": "regression"}
    assert verdicts("new.log", where={"branch": "experiment"}) == {}


def test_an_accepted_change_is_no_finding_and_is_the_baseline_at_once():
    store_history({"a": [*noisy(20), 1.1]})
    assert verdicts("1020") == {"a": "regression"}
    assert check(harness_log({"a": 1.1}))[0].standing.commit == commit(1020)
    decide("accepted", commit=commit(1020)[:7])
    assert verdicts("1020") == {"a": "accepted"}
    assert check("new.log")[0].standing is None
    assert verdicts("new.log") == {}
    assert verdicts(harness_log({"a": 1.0})) == {"a": "regression"}


def test_muted_series_raise_nothing_and_excluded_jobs_leave_the_baseline():
    store_history(THREE)
    decide("muted", model="?")
    assert verdicts(harness_log({"a": 0.5, "b": 1.2})) == dict.fromkeys("abc", "muted")
    decide("excluded", job=1005)
    assert {r.n for r in check(harness_log(HEALTHY))} == {19}


def test_a_file_of_several_runs_is_refused():
    store_history(THREE)
    with pytest.raises(LogscanError, match="20 runs"):
        check("history.csv")


def test_the_documented_workflow_fetches_main_and_gates_a_pull_request(monkeypatch):
    page = (Path(__file__).parent.parent / "docs/ci.md").read_text()
    script = re.search(r"```sh\n(logscan fetch .*?)```", page, re.DOTALL)[1]
    ci = PyTorchCI([])
    ci.workflow = "benchmark.yml"
    for job, speedup in zip(smoke_jobs(10), noisy(10), strict=True):
        ci.add(replace(job, speedup=speedup))["name"] = "benchmark"
    write("logscan.toml", f'[queries.main]\nrepo = "{ci.repo}"\nworkflow = "benchmark.yml"\nbranch = "main"')
    write("run-benchmarks.sh", "#!/bin/sh\ncat benchmark.log\n")
    Path("run-benchmarks.sh").chmod(0o755)
    with pointed_at(ci, monkeypatch):
        for speedup, code in ((1.2, 0), (1.1, 1)):
            harness_log({"hf_Bert": speedup}, "benchmark.log")
            done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True)
            assert (done.returncode, "insufficient" in done.stdout) == (code, False), done.stderr


ACTIONS = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}


def test_under_actions_the_summary_is_appended_and_json_stays_clean(cli):
    store_history(THREE)
    write("summary.md", "An earlier command's text")
    done = cli("check", harness_log(HEALTHY | {"b": 1.0}), "--format", "json", code=1, env=ACTIONS)
    assert json.loads(done.stdout)[0]["verdict"] == "regression"
    assert "\n::error title=logscan%3A regression in b::b speedup: 1 against" in "\n" + done.stderr
    assert "%25" in done.stderr
    summary = Path("summary.md").read_text()
    assert summary.startswith("An earlier command's text\n") and "| b speedup | **regression** |" in summary


def test_a_name_cannot_become_a_workflow_command_or_markup(cli):
    name = "x,y::z%0A\r\n::add-mask::<b> ##[error]"
    store_history({name: [*noisy(20), 1.0]})
    done = cli("check", "1020", code=1, env=ACTIONS)
    output = done.stdout + done.stderr
    [command] = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error title=logscan%3A regression in x%2Cy%3A%3Az%250A")
    assert "##[" not in output and "<b>" not in Path("summary.md").read_text()


def test_the_summary_and_annotations_keep_to_githubs_limits(cli):
    store_history(FIFTY)
    write("summary.md", "x" * ((1 << 20) - 1000))
    done = cli("check", harness_log(dict.fromkeys(FIFTY, 1.0)), code=1, env=ACTIONS)
    assert done.stdout.count("::error ") == 10 and "41 more" in done.stdout
    summary = Path("summary.md").read_bytes()
    assert len(summary) <= 1 << 20 and b"Check failed: 50 findings" in summary


def test_an_unwritable_summary_does_not_change_the_verdict(cli):
    store_history(THREE)
    done = cli("check", harness_log(HEALTHY), env={"GITHUB_STEP_SUMMARY": "no/such/folder.md"})
    assert "cannot write the step summary" in done.stderr


def test_any_kind_of_path_names_a_log():
    store_history(THREE)
    name = harness_log(HEALTHY)
    (entry,) = [entry for entry in os.scandir() if entry.name == name]
    assert verdicts(entry) == {}
