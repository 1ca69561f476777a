"""Which runs `check` compares with, what a team's policy changes, and what it says when it cannot judge."""

import json
import subprocess
from pathlib import Path

import pytest
from gate_runs import commit, harness_log, noisy, store_history
from stored import write

from logscan import LogscanError, check, import_files
from logscan.reports.checks import check_view


def verdicts(*runs, **options):
    return {r.model: r.verdict for r in check(*runs, **options) if r.verdict != "pass"}


def findings(*runs, **options):
    return {r.model for r in check(*runs, **options) if r.finding}


def headline(*runs, **options):
    return " ".join(
        str(getattr(b.text, "text", b.text)) for b in check_view(check(*runs, **options)).blocks[:3]
    )


def table(name="new.csv", **columns):
    row = {"model": "a", "metric": "speedup", **columns}
    return write(name, f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")


@pytest.mark.parametrize("own", ["new-cache", "pull-request:main"])
def test_a_pull_requests_own_pushes_are_never_its_baseline(own):
    store_history({"a": noisy(10)}, branch="main")
    store_history({"a": noisy(15, level=1.0), "added": noisy(15)}, first=10, branch=own)
    slow, added = check(harness_log({"a": 1.0, "added": 1.2}))
    assert (slow.verdict, slow.n, slow.baseline_branch) == ("regression", 10, "main")
    assert (added.reason, added.finding) == ("new", False)


def test_the_baseline_ends_at_the_base_that_a_flag_or_the_workflow_gives(monkeypatch, caplog):
    store_history({"a": noisy(20) + noisy(20, level=1.5)}, branch="main")
    assert verdicts(harness_log({"a": 1.2})) == {"a": "regression"}
    assert verdicts("new.log", base=commit(1019)[:8]) == {}
    assert verdicts("new.log", base="abcdef12") == {"a": "regression"} and "abcdef12" in caplog.text
    with pytest.raises(LogscanError, match="rev-parse"):
        check("new.log", base="origin/main")
    event = {"pull_request": {"base": {"sha": commit(1019), "ref": "main"}, "head": {"ref": "faster"}}}
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(write("event.json", json.dumps(event))))
    assert [(r.verdict, r.n) for r in check("new.log")] == [("pass", 20)]
    queued = {"merge_group": {"base_sha": commit(1018), "base_ref": "refs/heads/main"}}
    write("event.json", json.dumps(queued))
    assert [(r.verdict, r.n) for r in check("new.log")] == [("pass", 19)]
    monkeypatch.delenv("GITHUB_EVENT_PATH")
    monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", commit(1017))
    assert [(r.verdict, r.n) for r in check("new.log")] == [("pass", 18)]


def test_a_base_that_was_never_run_is_placed_by_the_clone(monkeypatch):
    store_history({"a": noisy(20) + noisy(20, level=1.5)})
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-01-20T12:00:00Z")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["commit", "-qm", "base", "--allow-empty"]):
        subprocess.run([*git, *words], check=True)
    base = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert [(r.verdict, r.n) for r in check(harness_log({"a": 1.2}), base=base)] == [("pass", 20)]


def test_an_old_commit_that_is_run_again_is_judged_at_its_place():
    store_history({"a": noisy(20) + noisy(20, level=1.5)})
    store_history({"a": [1.2]}, first=50, commit=commit(1015))
    assert [(r.verdict, r.n) for r in check("1050")] == [("pass", 16)]
    assert verdicts(harness_log({"a": 1.2}), commit=commit(1015)) == {}


def test_a_run_is_compared_with_its_own_gpu_but_a_replaced_gpu_keeps_the_history():
    store_history({"a": noisy(20)}, step=2, gpu="A100")
    store_history({"a": noisy(20, level=2, seed=1)}, first=1, step=2, gpu="H100")
    assert [(r.verdict, r.machine) for r in check(table(value=1.8, gpu="H100"))] == [
        ("regression", "gpu=H100")
    ]
    assert verdicts(table(value=1.2, gpu="A100")) == {}
    store_history({"b": noisy(20)}, first=100, gpu="Radeon Graphics")
    [result] = check(table(model="b", value=1.0, gpu="MI355X"))
    assert (result.verdict, result.n, result.differences[0].after) == ("suspect", 20, "MI355X")


def test_min_and_max_change_bound_the_limit():
    store_history({"quiet": noisy(20), "noisy": noisy(20, noise=0.1), "young": noisy(2)})
    harness_log({"quiet": 1.14, "noisy": 1.0, "young": 0.9})
    assert findings("new.log") == {"quiet"}
    assert findings("new.log", min_change="6%") == set()
    assert findings("new.log", min_change=6, max_change=10) == {"noisy", "young"}
    for result in check("new.log", min_change=6, max_change=10):
        assert 0.9 - 1e-9 <= result.limit / result.baseline <= 0.94 + 1e-9
    for bad in ({"min_change": "-1"}, {"max_change": "much"}, {"min_change": 5, "max_change": 2}):
        with pytest.raises(LogscanError, match=r"m(in|ax)-change"):
            check("new.log", **bad)


def test_gates_set_the_policy_by_model_and_flags_override_them(cli):
    store_history({"hf_a": noisy(20), "other": noisy(20), "gone": noisy(20)})
    harness_log({"hf_a": 1.1, "other": 1.1, "new": 1.0})
    assert findings("new.log") == {"hf_a", "other", "gone"}
    Path("logscan.toml").write_text(
        '[[gates]]\nmissing = "warn"\nmin_change = "20%"\n[[gates]]\nmodel = "hf_*"\nmin_change = 5\n'
        '[[gates]]\nmodel = "new"\nstrict = true\n[[gates]]\nmodel = "hf-a"\nstrict = true\n'
    )
    assert findings("new.log") == {"hf_a", "new"}
    assert verdicts("new.log")["gone"] == "missing"
    done = cli("check", "new.log", "--min-change", "1", "--model", "oth*", "--format", "json", code=1)
    assert [r["model"] for r in json.loads(done.stdout)] == ["other"] and "hf-a" in done.stderr
    with pytest.raises(LogscanError, match="no model 'others'"):
        check("new.log", model="others")


def test_a_gate_that_judged_nothing_gives_the_real_reason_first(cli):
    store_history({"a": noisy(20)}, step=2, test_config="linux")
    store_history({"a": noisy(20)}, first=1, step=2, test_config="windows")
    said = headline(harness_log({"a": 0.5}))
    assert said.startswith("Not judged: the log is ambiguous") and "--where test_config=linux" in said
    assert cli("check", "new.log", code=1).stdout.startswith("Not judged")
    said = headline(table(value=0.5, test_config="ubuntu"))
    assert said.startswith("Not judged: no history under this job's name")
    assert check("new.csv")[0].renamed_entry == '[[renamed]]\njob_name = "linux"\nto = "ubuntu"'
    assert headline(harness_log({"b": 1.0})).startswith("Not judged: no history under these names")


def test_the_headline_has_the_largest_move_and_what_could_have_been_seen():
    store_history({"a": noisy(30), "b": noisy(30, seed=1), "wild": [1.2 * x**60 for x in noisy(30, 1)]})
    said = headline(harness_log({"a": 1.19, "b": 1.2, "wild": 1.3}))
    assert said.startswith("No findings. Worst: a speedup -")
    assert "would catch a slowdown of " in said and "1 series cannot catch a doubling" in said


def test_the_serving_collapse_fails_in_every_series_that_has_a_history(samples):
    import_files(samples / "histories/serving/atom.csv.gz")
    results = check("26114918009")
    collapsed = [r for r in results if "Qwen3.5" in r.model and r.n >= 9 and r.slowdown > 2]
    assert len(collapsed) >= 15 and all(r.verdict == "regression" for r in collapsed)
    assert all(r.limit > 0 for r in results if r.limit is not None)
