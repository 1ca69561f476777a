"""A pull request's job measures its merge with the target's tip, whatever base its event names."""

import json
import subprocess

import pytest
from stored import write

from logscan import check, import_files


def git(*words):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


@pytest.mark.parametrize(("checked_out", "runs"), [("merge", 24), ("feature", 12)])
def test_the_baseline_ends_at_what_was_merged_into(checked_out, runs, monkeypatch, tmp_path):
    git("init", "-q")
    tree, commits = git("write-tree"), []
    for n in range(24):
        commits.append(git("commit-tree", tree, "-m", str(n), *(["-p", commits[-1]] if commits else [])))
    # The feature's own tip is a merge too, whose first parent is not on main.
    own = git("commit-tree", tree, "-m", "own", "-p", commits[3])
    feature = git("commit-tree", tree, "-m", "feature", "-p", own, "-p", commits[11])
    merge = git("commit-tree", tree, "-m", "merge", "-p", commits[-1], "-p", feature)
    git("branch", "job", {"merge": merge, "feature": feature}[checked_out])
    git("clone", "-q", "--depth", "1", "--branch", "job", tmp_path.as_uri(), "shallow")
    monkeypatch.chdir("shallow")

    rows = (f"a,2026-03-{n + 1:02},{100 + n % 3},{commit},main\n" for n, commit in enumerate(commits))
    import_files(write("history.csv", "model,time,latency_ms,commit,branch\n" + "".join(rows)))
    event = {"pull_request": {"base": {"sha": commits[11], "ref": "main"}, "head": {"sha": feature}}}
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(write("event.json", json.dumps(event))))
    monkeypatch.setenv("GITHUB_REF", "refs/pull/1/merge")
    monkeypatch.setenv("GITHUB_SHA", merge)
    assert [result.n for result in check(write("new.csv", "model,latency_ms\na,101\n"))] == [runs]
