"""The Action with the input `query`: what a job spends on the API, and a job whose name has no history."""

import gzip
import json
import re
from pathlib import Path

import pytest
from action_runner import Job, git, write

from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs

WORKFLOW = ".github/workflows/gate.yml"


@pytest.fixture
def ci():
    """Twelve runs, each of the jobs "flags (a)" and "lint"."""
    write("new.log", "BenchmarkEncode-4 1000 1001 ns/op\n")
    with PyTorchCI(published_jobs()[:12], jobs_per_run=2) as server:
        for n, (other, benchmark) in enumerate(server.jobs.values()):
            log = f"{benchmark['started_at'][:19]}.0000000Z BenchmarkEncode-4 1000 {1000 + n % 4} ns/op\n"
            for logs in (server.bucket_logs, server.github_logs):
                logs[benchmark["id"]] = gzip.compress(log.encode())
            other["name"], benchmark["name"] = "lint", "flags (a)"
        yield server


@pytest.fixture
def action(ci, tmp_path):
    """Makes a job whose query takes the jobs with this in their names."""
    git("init", "-q", "--bare", "server/acme/widgets.git")
    git("config", "uploadpack.allowFilter", "true", cwd="server/acme/widgets.git")

    def make(event="pull_request", query="flags", **inputs):
        write(
            "logscan.toml", f'[queries.q]\nrepo = "{ci.repo}"\nbranch = "main"\njob = "{query}"\nlast = 12\n'
        )
        inputs = {"query": "q", "comment": "false", "token": ci.environment["GH_TOKEN"]} | inputs
        return Job((tmp_path / "server").as_uri(), event, env=ci.environment, **inputs).with_this_logscan()

    return make


def open_pull_request(job, base, head, row=None):
    """Checks out, shallowly, a merge that turns the workflow's jobs from `base` to `head`."""
    git("init", "-q", "-b", "main")
    commits = []
    for jobs in (base, head):
        write(WORKFLOW, json.dumps({"on": "pull_request", "jobs": jobs}))
        git("add", WORKFLOW)
        git("commit", "-qm", "Change the workflow", "--allow-empty")
        commits.append(git("rev-parse", "HEAD"))
    merge = git("commit-tree", "HEAD^{tree}", "-m", "Merge", "-p", commits[0], "-p", commits[1])
    git("push", "-q", "server/acme/widgets.git", f"{commits[0]}:refs/heads/main")
    git("reset", "-q", merge)
    write(".git/shallow", f"{merge}\n")
    job.env |= {"GITHUB_SHA": merge, "GITHUB_WORKFLOW_REF": f"acme/widgets/{WORKFLOW}@refs/pull/7/merge"}
    job.values["toJSON(matrix)"] = json.dumps(row)


def matrix(*values):
    return {"benchmark": {"strategy": {"matrix": {"flag": list(values)}}}}


def message(job, level):
    (found,) = re.findall(f"::{level}::logscan: (.*)", job.printed)
    return found.replace("%0A", "\n")


def test_after_the_default_branch_has_fetched_a_job_spends_two_requests(ci, action):
    assert (nightly := action("schedule")).run(), nightly.printed
    assert len(ci.api.requests) > 12
    ci.api.requests.clear()
    job = action(job="flags (a)", results="new.log")
    assert job.run() and "No findings" in (job.temp / "summary").read_text(), job.printed
    assert len(ci.api.requests) == 2


def test_a_misnamed_job_fails_with_the_nearest_name_and_the_lines_that_mend_it(action):
    job = action(job="flags (a, )", results="new.log")
    open_pull_request(job, matrix("a"), matrix("a", "b"), row={"flag": "a"})
    assert not job.run(), job.printed
    said = message(job, "error")
    assert "The nearest names are:\n  flags (a)\n" in said
    mended = action(job="flags (a, )", results="new.log")
    with open("logscan.toml", "a") as config:
        config.write(said.partition("logscan.toml:")[2])
    assert mended.run() and "No findings" in (mended.temp / "summary").read_text(), mended.printed


def test_a_misnamed_job_outside_a_matrix_is_given_its_input(action):
    job = action(job="flag", results="new.log")
    open_pull_request(job, {"benchmark": {}}, {"benchmark": {}, "other": {}})
    assert not job.run() and message(job, "error").endswith('\n  job: "flags (a)"'), job.printed


@pytest.mark.parametrize(
    ("base", "head", "row"),
    [(matrix("a"), matrix("a", "b"), {"flag": "b"}), ({"other": {}}, {"benchmark": {}}, None)],
)
def test_a_job_that_the_pull_request_adds_passes_with_a_notice(action, base, head, row):
    job = action(job="flags (b)", results="new.log")
    open_pull_request(job, base, head, row)
    assert job.run() and "this change adds the job" in message(job, "notice"), job.printed


def test_a_query_that_matches_no_name_runs_the_benchmark_and_then_says_how_to_mend_it(action):
    job = action(query="flogs", job="flags (a)", run="touch ran; cat new.log")
    open_pull_request(job, matrix("a"), matrix("a"), row={"flag": "a"})
    assert not job.run() and Path("ran").exists(), job.printed
    assert message(job, "error").endswith('\n  job = "flags (a)"')


def test_a_workflow_that_has_not_run_yet_passes_with_a_warning(ci, action):
    ci.runs.clear()
    job = action(job="flags (a)", results="new.log")
    assert job.run() and "finds no history yet" in message(job, "warning"), job.printed


def test_a_history_that_cannot_be_fetched_does_not_pass_for_a_missing_one(action):
    job = action(job="flags (a)", results="new.log", token="expired")
    assert not job.run() and "could not be fetched" in message(job, "error"), job.printed
