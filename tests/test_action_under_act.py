"""The Action itself under act, a real runner, with a private repository on a real Gitea.

act looks up the machine's outbound address whenever it starts. So the test runs this file as a script in a
network namespace that has only loopback, and act is started nowhere else.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from action_runner import ACTION, copy_of_action, git, seed_history, stand_in_wheels, stored_values, write
from real_gitea import running_gitea

WORKFLOW = """\
on: [push, pull_request]
jobs:
  benchmark:
    runs-on: host
    strategy:
      matrix:
        size: [small]
    steps:
      - uses: actions/checkout@v5
      - if: github.event_name == 'pull_request' # one installation is enough
        run: mkdir -p "$RUNNER_TEMP/logscan/venv/bin" && ln -s "$(which logscan)" "$_"
      - uses: acme/logscan@v1
        with:
          run: sh benchmark.sh
          confirm: always
"""
FAILING_ACTION = {
    "name": "fails",
    "description": "Stands in for an action that does not work on this runner",
    "runs": {"using": "composite", "steps": [{"shell": "bash", "run": "echo a stand-in has failed; exit 1"}]},
}


@pytest.mark.slow
def test_a_push_is_recorded_and_a_slower_pull_request_fails_with_one_comment():
    if missing := [name for name in ("act", "gitea", "unshare", "ip") if not shutil.which(name)]:
        pytest.skip(f"not on PATH: {', '.join(missing)}. On Linux, `.ci/run` installs what this test needs")
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    isolated = ["unshare", "--net", *as_user, "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    trial = subprocess.run([*isolated, "ip", "-brief", "link"], capture_output=True, text=True)
    if [line.split()[0] for line in trial.stdout.splitlines()] != ["lo"]:
        pytest.skip(f"no network namespace with only loopback can be made here: {trial.stdout}{trial.stderr}")
    done = subprocess.run([*isolated, sys.executable, __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Runner:
    """Runs the workflow of the clone in `project`, with every action taken from a local folder."""

    def __init__(self, repo):
        self.repo = repo
        write("stand-in/action.yml", yaml.dump(FAILING_ACTION))
        others = [step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step]
        self.actions = {"acme/logscan@v1": copy_of_action()} | dict.fromkeys(
            others, Path("stand-in").resolve()
        )
        self.wheels = stand_in_wheels()

    def run(self, event, ref, payload):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        url, commit = self.repo.server.url, git("rev-parse", "HEAD", cwd="project")
        write("event.json", json.dumps({"repository": {"default_branch": "main"}, **payload}))
        variables = {
            "GITHUB_SERVER_URL": url,
            "GITHUB_API_URL": f"{url}/api/v1",
            "LOGSCAN_GITEA_URL": url,
            "GITHUB_REPOSITORY": self.repo.name,
            "GITHUB_REF": ref,
            "SHA_REF": commit,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self.wheels,
            "TEST_FOLDER": os.getcwd(),
        }
        command = [
            *("act", event, "--platform", "host=-self-hosted", "--no-cache-server", "--action-offline-mode"),
            *("--eventpath", os.path.abspath("event.json"), "--secret", "GITHUB_TOKEN"),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={name}={folder}" for name, folder in self.actions.items()),
        ]
        env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
            "HOME": os.path.abspath("home"),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "GITHUB_TOKEN": self.repo.server.tokens["bot"],
        }
        with open("act.log", "w") as log:
            # The benchmark's server would run for an hour, so a step that waited for it would end here.
            code = subprocess.run(
                command, cwd="project", env=env, stdout=log, stderr=log, timeout=400
            ).returncode
        print(printed := Path("act.log").read_text())
        return code, printed


def commit(benchmark):
    write("project/benchmark.sh", benchmark)
    git("add", ".", cwd="project")
    git("commit", "-qm", "Change the benchmark", cwd="project")
    return git("rev-parse", "HEAD", cwd="project")


def scenario(repo):
    repo.api("PATCH", "", {"private": True, "has_actions": False})
    token = repo.server.tokens["bot"]
    url = f"{repo.server.url.replace('//', f'//bot:{token}@')}/{repo.name}.git"
    seed_history(url)
    git("clone", "-q", url, "project")
    git("remote", "set-url", "origin", f"{repo.server.url}/{repo.name}.git", cwd="project")
    write("project/.github/workflows/benchmark.yml", WORKFLOW)
    runner = Runner(repo)

    server = 'sleep 3600 &\necho $! > "$TEST_FOLDER/server.pid"\nenv > "$TEST_FOLDER/benchmark.env"\n'
    base = commit(f"{server}echo 'BenchmarkEncode-4 1000 1004 ns/op'\n")
    git("push", "-q", url, "HEAD:main", cwd="project")
    try:
        code, printed = runner.run("push", "refs/heads/main", {"ref": "refs/heads/main", "after": base})
    finally:
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(Path("server.pid").read_text()), signal.SIGKILL)
    assert code == 0 and printed.count("| a stand-in has failed") == 1  # the upload
    holders = {line.split("=")[0] for line in Path("benchmark.env").read_text().splitlines() if token in line}
    assert holders <= {"GITHUB_TOKEN"}  # which act, unlike GitHub's runner, gives to every step
    assert stored_values(url)[None][12:] == [1004]

    head = commit("echo 'BenchmarkEncode-4 1000 2000 ns/op'\n")
    git("push", "-q", url, "HEAD:refs/heads/slower", cwd="project")
    pull = repo.api("POST", "/pulls", {"title": "Slower", "head": "slower", "base": "main"})
    assert (pull["base"]["sha"], pull["head"]["sha"]) == (base, head)
    number, saved = pull["number"], git("ls-remote", url, "logscan-store")
    code, printed = runner.run(
        "pull_request", f"refs/pull/{number}/merge", {"number": number, "pull_request": pull}
    )
    assert code != 0 and "the check did not pass" in printed
    (comment,) = repo.api("GET", f"/issues/{number}/comments")
    assert "runs in turns" in comment["body"]
    assert "regression" in comment["body"] and git("ls-remote", url, "logscan-store") == saved


if __name__ == "__main__":
    with running_gitea() as gitea:
        scenario(gitea.new_repo())
