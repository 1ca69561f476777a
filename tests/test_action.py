"""The GitHub Action's steps, against a local git repository and a stand-in for GitHub."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from action_runner import (
    ROOT,
    Job,
    copy_of_action,
    git,
    lint,
    seed_history,
    stand_in_wheels,
    stored_values,
    write,
)

import logscan
from logscan.action import benchmark as benchmark_module
from logscan.action.benchmark import run_benchmark, stop_what_is_left
from logscan.fixtures.forges import FakeGitHubForge
from logscan.store.branch import basic_credentials

RESULT = "echo 'BenchmarkEncode-4 1000 1000 ns/op'"


def benchmark(*nanoseconds):
    """A command that prints the next of these times on each run, as `go test -bench` would."""
    write("times", "".join(f"{value}\n" for value in nanoseconds))
    result = 'echo "BenchmarkEncode-4   1000   $(head -n 1 times) ns/op"'
    return f'{result}\nsed -i.old 1d times\ntest -z "${{GH_TOKEN-}}"'


@pytest.fixture
def server(tmp_path):
    git("init", "-q", "--bare", "server/acme/widgets.git")
    return (tmp_path / "server").as_uri()


@pytest.fixture
def url(server):
    return f"{server}/acme/widgets.git"


def test_jobs_of_a_matrix_start_a_store_together_and_lose_nothing(server, url):
    jobs = [
        Job(server, run=f"echo 'BenchmarkEncode-4 1 {ns} ns/op' > out.txt", results="out.txt", job=name)
        for name, ns in (("bench (linux, $(exit 1))", 1000), ("bench (mac)", 1800))
    ]
    # Both restore before either saves.
    assert all(job.with_this_logscan().run(until="restore") for job in jobs)
    assert jobs[0].run() and jobs[1].run(report=True), jobs[0].printed + jobs[1].printed
    assert "has no history yet" in jobs[0].printed
    assert stored_values(url) == {"bench (linux, $(exit 1))": [1000], "bench (mac)": [1800]}
    assert Path(jobs[1].outputs["path"]).exists() and jobs[1].outputs["name"] == "logscan-report-bench-mac-"


def test_a_slow_pull_request_fails_with_a_comment_and_is_not_recorded(server, url):
    seed_history(url)
    before = git("ls-remote", url)
    with FakeGitHubForge("acme/widgets") as github:
        token = github.environment["GH_TOKEN"]
        job = Job(server, "pull_request", env=github.environment, run=benchmark(2000), token=token)
        assert not job.with_this_logscan().run() and "::error::logscan: the check did not pass" in job.printed
        (comment,) = github.comments
    assert "regression" in comment["body"] and "regression" in (job.temp / "summary").read_text()
    assert git("ls-remote", url) == before


def test_a_suspect_result_runs_again_without_the_first_runs_server_and_main_records_both(server, url):
    seed_history(url)

    def is_suspect(value):
        (result,) = logscan.check(write("new.log", f"BenchmarkEncode-4 1000 {value} ns/op\n"), store="seed")
        return result.verdict == "suspect"

    doubtful = next(filter(is_suspect, range(1010, 1060)))
    serve = "if [ -e times.old ]; then test -e stopped; else sh serve >/dev/null 2>&1 & fi\n"
    write("serve", "trap 'touch stopped; exit' TERM; sleep 60 & wait")
    job = Job(server, run=serve + benchmark(doubtful, 1003)).with_this_logscan()
    assert job.run() and "the benchmark runs again" in job.printed, job.printed
    assert sorted(stored_values(url)[None][12:]) == [1003, doubtful]


def proposal(server, url, before, after, **inputs):
    """A pull request's job, in a clone that lacks the base. `None` is a commit with no benchmark."""
    git("init", "-qb", "main", "project")
    for ns in (before, after):
        note = f'echo "${{GH_TOKEN-}}${{INPUT_TOKEN-}}" >> {os.getcwd()}/runs'
        write("project/bench.sh", f"{note}; echo 'BenchmarkEncode-4 1000 {ns} ns/op'" if ns else "exit 9")
        git("add", ".", cwd="project")
        git("commit", "-qm", "Change", "--allow-empty", cwd="project")
    git("push", "-q", url, "HEAD~1:refs/heads/main", "HEAD:refs/heads/feature", cwd="project")
    for words in (
        ["init", "-q"],
        ["fetch", "-q", "--depth=1", url, "feature"],
        ["checkout", "-q", "FETCH_HEAD"],
    ):
        git(*words)
    write(".git/info/exclude", "*")
    job = Job(server, "pull_request", run="sh bench.sh", comment="false", **inputs)
    base = {"sha": git("rev-parse", "HEAD~1", cwd="project"), "ref": "main"}
    write(job.temp / "event.json", json.dumps({"pull_request": {"base": base}}))
    return job.with_this_logscan()


@pytest.mark.parametrize(
    ("history", "before", "after", "inputs", "passes", "runs"),
    [
        (False, 1000, 1100, {"job": "linux"}, False, 9),
        (False, 1000, 1100, {"confirm": "never"}, True, 1),
        (False, None, 1000, {}, True, 1),
        (True, 900, 1003, {}, True, 1),
        (True, 900, 1003, {"confirm": "always"}, False, 9),
    ],
)
def test_a_pull_request_runs_in_turns_with_its_base(
    server, url, history, before, after, inputs, passes, runs
):
    if history:
        seed_history(url)
    job = proposal(server, url, before, after, **inputs)
    assert job.run() == passes, job.printed
    assert Path("runs").read_text() == "\n" * runs  # and none of them saw the token
    assert ("was not run in turns" in job.printed) == (before is None), job.printed
    assert passes or "4 pairs of runs in turns" in (job.temp / "summary").read_text()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"run": "echo nothing"}, "holds no results"),
        ({"run": f"{RESULT}; exit 3"}, "command failed"),
        ({"run": "true", "results": "old.txt"}, "no results file old.txt"),
        ({"run": RESULT, "shell": "no-such-shell {0}"}, "names no program"),
    ],
)
def test_a_benchmark_that_gives_no_sound_result_fails(server, inputs, message):
    write("old.txt", "BenchmarkEncode-4 1000 1000 ns/op\n")
    job = Job(server, "pull_request", **inputs).with_this_logscan()
    assert not job.run() and re.search(f"::error::.*{message}", job.printed), job.printed


def test_a_broken_config_does_not_pass_for_a_missing_history(server):
    write("logscan.toml", "[gates\n")
    job = Job(server, "pull_request", run=RESULT).with_this_logscan()
    assert not job.run() and re.search("::error::.*logscan.toml", job.printed), job.printed


def test_a_refused_push_fails_with_the_servers_reason(server):
    hook = write("server/acme/widgets.git/hooks/update", "#!/bin/sh\n[ $1 = ${1#refs/heads} ] || exec sh no")
    hook.chmod(0o755)
    write("server/acme/widgets.git/no", "echo 'Repository rule violations found'; exit 1")
    job = Job(server, run=RESULT).with_this_logscan()
    assert not job.run() and re.search("::error::.*rule violations", job.printed), job.printed
    assert "contents: write" not in job.printed


def test_a_token_that_may_only_read_is_told_which_permission_it_lacks(gitea_server):
    gitea = gitea_server.new_repo(hooks=["pre-receive"])
    gitea.api("PUT", "/collaborators/person", {"permission": "read"})
    token = gitea.server.tokens["person"]
    job = Job(gitea.server.url, repo=gitea.name, token=token, run=RESULT).with_this_logscan()
    assert not job.run() and re.search("::error::.*contents: write", job.printed), job.printed
    assert token not in job.printed


def test_a_server_left_in_the_background_lives_on_and_does_not_hold_the_step(monkeypatch, capfd):
    monkeypatch.setattr(benchmark_module, "LATE_OUTPUT_S", 0.3)
    os.mkfifo("go-on")
    os.mkfifo("alive")
    script = "(read -r _ <go-on; echo later; echo yes >alive; sleep 60) & echo one; echo two >/dev/stderr"
    process = run_benchmark(["bash", "-c", script], os.environ, Path("run.log"))
    try:
        assert (
            process.returncode == 0 and Path("run.log").read_text() == capfd.readouterr().out == "one\ntwo\n"
        )
        Path("go-on").write_text("\n")
        assert subprocess.check_output(["cat", "alive"], timeout=60) == b"yes\n"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    stop_what_is_left(process)  # nothing is, which is no error


def test_the_benchmark_gets_its_own_shell_and_none_of_the_actions_settings(server):
    run = (
        "import os; print('sees', os.getenv('LD_LIBRARY_PATH'), os.getenv('INPUT_TOKEN'), os.environ['MINE'])"
    )
    env = {"LD_LIBRARY_PATH": "own", "INPUT_TOKEN": "passed on", "MINE": "mine"}
    job = Job(server, env=env, run=run, shell="python {0}").with_this_logscan()
    job.values["strategy.job-total"] = "2"
    (job.temp / "logscan/python-lib").symlink_to("lib")
    assert job.run(until="measure") and "sees own None mine\n" in job.printed, job.printed
    assert "share one history" in job.printed


def test_the_token_that_checkout_leaves_is_away_while_the_benchmark_runs(server):
    token = "made-up-" + "0123456789"
    header = f"AUTHORIZATION: basic {basic_credentials(token)}"
    job = Job(server, "pull_request", token=token, run=f"{RESULT}; cat $FILES > seen").with_this_logscan()
    files = [
        ".git/config",
        ".git/modules/a/b/config",
        "lib/.git/config",
        f"{job.temp}/git-credentials-1.config",
    ]
    job.env["FILES"] = " ".join(files)
    for folder in (".", "lib"):
        git("init", "-q", folder)
    Path(files[1]).parent.mkdir(parents=True)
    for file in files:
        git("config", "--file", file, "http.http://127.0.0.1:9/.extraheader", header)
    before = [Path(file).read_text() for file in files]
    assert job.run(), job.printed
    assert Path("seen").read_text().count("[http") == 4 and header not in Path("seen").read_text()
    assert [Path(file).read_text() for file in files] == before


def test_no_secret_or_path_of_the_job_reaches_the_branch(server, url):
    secret = "made-up-" + "9f8e7d6c5b4a3210"
    job = Job(server, env={"DEPLOY_TOKEN": secret}, run=f'set -x; : "$DEPLOY_TOKEN"; {RESULT}')
    write(
        "logscan.toml",
        "[patterns.size]\nregex = 'size: (?P<value>[0-9]+)'\nunit = 'B'\ndirection = 'lower'\n",
    )
    assert job.with_this_logscan().run() and secret in job.printed, job.printed
    assert stored_values(url) == {None: [1000]}
    files = filter(Path.is_file, Path("restored").rglob("*"))
    contents = [gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files]
    assert any(b"BenchmarkEncode-4 1000" in content for content in contents)
    assert not any(secret.encode() in content for content in contents)
    pushed = git("grep", "-Ih", "", "logscan-store", cwd="server/acme/widgets.git")
    assert '"logscan.toml"' in pushed and os.getcwd() not in pushed


def test_a_nightly_watch_opens_an_issue_and_saves_its_record(server, url):
    seed_history(url, [1000] * 20 + [2000] * 6, start=datetime.now(UTC).date() - timedelta(days=26))
    with FakeGitHubForge("acme/widgets") as github:
        token = github.environment["GH_TOKEN"]
        job = Job(server, "schedule", env=github.environment, token=token, watch="true")
        assert job.with_this_logscan().run() and len(github.issues) == 1, job.printed
    assert git("ls-tree", "logscan-store", "state/", cwd="server/acme/widgets.git").endswith(".json")


@pytest.mark.slow
def test_the_action_installs_itself_whatever_the_job_has_set_for_pip_and_python(server, monkeypatch):
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    write("pip.conf", f"[global]\nfind-links = {stand_in_wheels()}\n[install]\nrequire-hashes = true\n")
    write("modules/typer.py", "raise SystemExit('the module of the job')")
    env = {
        "PIP_NO_INDEX": "1",
        "PIP_CONFIG_FILE": os.path.abspath("pip.conf"),
        "PIP_CONSTRAINT": os.path.abspath(write("constraints.txt", "polars==0.1\n")),
        "PIP_USER": "1",
        "PYTHONPATH": os.path.abspath("modules"),
    }
    job = Job(server, "schedule", env=env, action=copy_of_action(), python=sys.executable)
    assert job.run(), job.printed
    assert list(job.temp.glob("logscan/venv/lib/*/site-packages/logscan/cli.py"))
    assert "needs-python" not in job.outputs


@pytest.fixture
def pythons():
    """Makes stand-ins for Python, and gives a PATH with no other. One that works notes its installation."""
    Path("bin").mkdir()
    for name in ("bash", "mkdir", "ln", "dirname"):
        Path("bin", name).symlink_to(shutil.which(name))

    def make(**exit_codes):
        for name, code in exit_codes.items():
            note = f'[ "$2" = -c ] || echo "{name} $LD_LIBRARY_PATH" >>installed'
            write(f"bin/{name}", f"#!/bin/sh\n{note}\nexit {code}\n").chmod(0o755)
        return {"PATH": os.path.abspath("bin"), "LD_LIBRARY_PATH": "own"}

    return make


def test_the_machines_own_python_spares_setup_python(pythons):
    job = Job("", env=pythons(python3=1, python=0))
    assert job.run(until="install-with-setup-python") and not job.outputs, job.printed
    assert Path("installed").read_text() == "python own\n"


def test_setup_python_stands_in_for_one_that_is_too_old(pythons):
    job = Job("", env=pythons(python3=1, hosted=0))
    job.values["steps.python.outputs.python-path"] = os.path.abspath("bin/hosted")
    assert job.run(until="install-with-setup-python"), job.printed
    assert Path("installed").read_text() == f"hosted {job.temp}/logscan/python-lib:own\n"


@pytest.mark.parametrize(("named", "message"), [("", "name it in the input python"), ("python3", "3.11")])
def test_with_no_python_that_works_the_action_says_what_to_do(pythons, named, message):
    job = Job("", env=pythons(python3=1), python=named)
    assert not job.run() and re.search(f"::error::.*{message}", job.printed), job.printed


def test_the_action_and_the_manuals_workflows_pass_their_linters():
    pages = "\n".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    workflows = [text for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", pages) if "jobs:" in text]
    assert workflows
    for workflow in workflows:
        lint(workflow)
    if shutil.which("shellcheck"):
        subprocess.run(["shellcheck", "action/steps.sh", ".ci/run"], cwd=ROOT, check=True)
