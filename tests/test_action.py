"""The GitHub Action's shell steps, against a local git repository and a stand-in for GitHub."""

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from action_runner import ROOT, Job, lint
from stored import write

import logscan
from logscan.fixtures.forges import FakeGitHubForge


def benchmark(*nanoseconds):
    """A command that prints the next of these times on each run, as `go test -bench` would."""
    write("times", "".join(f"{value}\n" for value in nanoseconds))
    result = 'echo "BenchmarkEncode-4   1000   $(head -n 1 times) ns/op"'
    return f'{result}\nsed -i.old 1d times\ntest -z "${{GH_TOKEN-}}"'


@pytest.fixture
def server(tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", "server/acme/widgets.git"], check=True)
    return (tmp_path / "server").as_uri()


def stored_values(server):
    """Restores the store as the manual says to."""
    shutil.rmtree("restored", ignore_errors=True)
    clone = ["git", "clone", "-q", "--branch", "logscan-store", f"{server}/acme/widgets.git", "restored"]
    subprocess.run(clone, check=True)
    subprocess.run(["logscan", "store", "rebuild", "--store", "restored"], check=True, capture_output=True)
    return {s.series.params.get("job"): s.detail.values.tolist() for s in logscan.stats(store="restored")}


def seed_history(server, levels=(1000,) * 12, start=date(2024, 1, 1)):
    """Daily runs of main, pushed as a user would push an imported history."""
    for n, level in enumerate(levels):
        log = write("old.log", f"BenchmarkEncode-4   1000   {level + 3 * (n % 4)} ns/op\n")
        logscan.import_files(
            log, commit=f"{n + 1:07}f", branch="main", time=str(start + timedelta(days=n)), store="seed"
        )
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    push = ["push", "-q", f"{server}/acme/widgets.git", "HEAD:refs/heads/logscan-store"]
    for words in (["init", "-q"], ["add", ".", ":!tables"], ["commit", "-qm", "seed"], push):
        subprocess.run(["git", *identity, *words], cwd="seed", check=True)


def test_jobs_of_a_matrix_start_a_store_together_and_lose_nothing(server):
    jobs = [
        Job(server, run=f"echo 'BenchmarkEncode-4 1 {ns} ns/op' > out.txt", results="out.txt", job=name)
        for name, ns in (("bench (linux, $(exit 1))", 1000), ("bench (mac)", 1800))
    ]
    # Both restore before either saves.
    assert all([job.with_this_logscan().run(2) for job in jobs] + [job.run() for job in jobs]), jobs[
        1
    ].printed
    assert "no history of this job yet" in jobs[0].printed
    assert stored_values(server) == {"bench (linux, $(exit 1))": [1000], "bench (mac)": [1800]}
    outputs = dict(line.split("=") for line in (jobs[1].temp / "output").read_text().splitlines())
    assert Path(outputs["path"]).exists() and outputs["name"] == "logscan-report-bench-mac-"


def test_a_slow_pull_request_fails_with_a_comment_and_is_not_recorded(server):
    seed_history(server)
    with FakeGitHubForge("acme/widgets") as github:
        job = Job(
            server,
            "pull_request",
            env=github.environment,
            run=benchmark(2000),
            token=github.environment["GH_TOKEN"],
        )
        job.env.pop("GH_TOKEN")
        assert not job.with_this_logscan().run() and "::error::logscan: the check did not pass" in job.printed
        (comment,) = github.comments
    assert "regression" in comment["body"] and "regression" in (job.temp / "summary").read_text()
    assert len(stored_values(server)[None]) == 12


def test_a_suspect_result_runs_again_and_main_records_both_runs(server):
    seed_history(server)

    def verdict(value):
        return logscan.check(write("new.log", f"BenchmarkEncode-4 1000 {value} ns/op\n"), store="seed")[
            0
        ].verdict

    doubtful = next(value for value in range(1010, 1060) if verdict(value) == "suspect")
    job = Job(server, run=benchmark(doubtful, 1003)).with_this_logscan()
    assert job.run() and "the benchmark runs again" in job.printed, job.printed
    assert sorted(stored_values(server)[None][12:]) == [1003, doubtful]


def test_output_without_results_fails(server):
    job = Job(server, "pull_request", run="echo nothing").with_this_logscan()
    assert not job.run() and "holds no results" in job.printed


def test_a_broken_config_does_not_pass_for_a_missing_history(server):
    write("logscan.toml", "[gates\n")
    job = Job(server, "pull_request", run=benchmark(1000)).with_this_logscan()
    assert not job.run() and "could not be read" in job.printed, job.printed


def test_the_benchmark_gets_its_own_shell_and_only_logscan_gets_pythons_library(server):
    run = "import os; print('library', os.getenv('LD_LIBRARY_PATH'))"
    job = Job(server, env={"LD_LIBRARY_PATH": "own"}, run=run, shell="python {0}")
    job.values["strategy.job-total"] = "2"
    program = job.temp / "logscan/venv/bin/logscan"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH" >seen\n')
    program.chmod(0o755)
    assert job.run(3) and "library own\n" in job.printed and "share one history" in job.printed, job.printed
    first, rest = Path("seen").read_text().strip().split(":")
    assert (Path(first).resolve(), rest) == ((Path(sys.executable).parent / "../lib").resolve(), "own")


def test_a_nightly_watch_opens_an_issue_and_saves_its_record(server):
    seed_history(server, [1000] * 20 + [2000] * 6, start=datetime.now(UTC).date() - timedelta(days=26))
    with FakeGitHubForge("acme/widgets") as github:
        token = github.environment["GH_TOKEN"]
        job = Job(server, "schedule", env=github.environment, token=token, watch="true")
        assert job.with_this_logscan().run() and len(github.issues) == 1, job.printed
    stored_values(server)
    assert list(Path("restored/state").glob("*.json"))


def test_the_action_installs_itself(server):
    tracked = (
        subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
        if (ROOT / ".git").exists()
        else ""
    )
    if not tracked:
        pytest.skip("this is not a git checkout")
    for name in filter(None, tracked.split("\0")):
        if not name.startswith(("tests/", "docs/")) and (ROOT / name).exists():
            Path("source", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("source", name))
    # With no index to reach, the dependencies come from the tests' own environment.
    libraries = {str(Path(module.__file__).parent.parent) for module in (pytest, __import__("setuptools"))}
    offline = {
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_IGNORE_INSTALLED": "1",
    }
    offline["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *libraries])
    job = Job(server, "schedule", env=offline, action=Path("source").resolve())
    assert job.run(), job.printed
    assert list(job.temp.glob("logscan/venv/lib/*/site-packages/logscan/cli.py"))


def test_the_action_and_the_manuals_workflows_pass_their_linters():
    pages = "\n".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    workflows = [text for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", pages) if "jobs:" in text]
    assert workflows
    for workflow in workflows:
        lint(workflow)
    if shutil.which("shellcheck"):
        subprocess.run(["shellcheck", "-x", "action/steps.sh", "action/store.sh"], cwd=ROOT, check=True)
