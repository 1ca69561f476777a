"""A real Gitea on loopback, and a runner that makes real jobs with logs on it.

The server starts once for each test process. Each test makes its own repository, which takes a moment.
"""

import base64
import hashlib
import itertools
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests

from logscan.core.times import iso

WORKFLOW = "on: [push, pull_request]\njobs:\n  bench:\n    runs-on: cpu\n    steps:\n      - run: ./bench\n"
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[queue]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
_PASSWORD = secrets.token_hex()
_SUCCESS, _FAILURE = 1, 2  # the runner protocol's results


def _ask(method, url, **options):
    with requests.Session() as session:
        session.trust_env = False
        response = session.request(method, url, timeout=120, **options)
    assert response.ok, f"{method} {url}: {response.status_code} {response.text}"
    return response.json() if response.content else None


def _wait_for(get, what):
    deadline = time.monotonic() + 180
    while not (found := get()):
        assert time.monotonic() < deadline, f"Gitea never gave {what}"
        time.sleep(0.05)
    return found


class GiteaServer:
    """Has two users: "bot", whose token logscan gets, and "person"."""

    def __init__(self, url, tokens, home):
        self.url, self.tokens, self.home = url, tokens, home
        self._numbers = itertools.count(1)

    @property
    def environment(self):
        return {"LOGSCAN_GITEA_URL": self.url, "GITEA_TOKEN": self.tokens["bot"]}

    def api(self, method, path, body=None, *, user="bot"):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return _ask(method, f"{self.url}/api/v1{path}", json=body, headers=headers)

    def new_repo(self, hooks=("post-receive",)):
        """Each hook starts Gitea again. post-receive starts workflows, and pre-receive checks access."""
        return GiteaRepo(self, f"project-{next(self._numbers)}", hooks)


class GiteaRepo:
    """A repository on whose every push and pull request bench.yml runs, once `run` has added it."""

    def __init__(self, server, name, hooks):
        self.server, self.name = server, f"bot/{name}"
        # Gitea lists runs only to the owner.
        server.api("POST", "/user/repos", {"name": name, "auto_init": True, "default_branch": "main"})
        self.api("PUT", "/collaborators/person", {"permission": "write"})
        for hook in {"pre-receive", "update", "post-receive"} - set(hooks):
            (server.home / f"data/gitea-repositories/{self.name}.git/hooks/{hook}").unlink(missing_ok=True)
        self._files = itertools.count()
        self._runner = {}
        self._has_workflow = False

    def api(self, method, path, body=None, *, user="bot"):
        return self.server.api(method, f"/repos/{self.name}{path}", body, user=user)

    def commit(self, message="Change something", *, path=None, content="", new_branch=None):
        """Adds a file to main, or to a new branch from it. Returns the commit's hash."""
        body = {"message": message, "content": base64.b64encode(content.encode()).decode()}
        path = path or f"file-{next(self._files)}"
        return self.api("POST", f"/contents/{path}", body | {"new_branch": new_branch})["commit"]["sha"]

    def pull_request(self, branch="feature"):
        """Opens one from a new branch, and returns its number. With the workflow there, two jobs wait."""
        self.commit(new_branch=branch)
        return self.api("POST", "/pulls", {"title": "Try it", "head": branch, "base": "main"})["number"]

    def merge(self, number, title):
        """Squashes a pull request into main, and returns the commit's hash."""

        def merged():
            with suppress(AssertionError):  # Gitea is still checking it for conflicts
                self.api("POST", f"/pulls/{number}/merge", {"Do": "squash", "MergeTitleField": title})
            return self.api("GET", f"/pulls/{number}")["merge_commit_sha"]

        return _wait_for(merged, "the merge")

    def run(self, log, *, message="Change something", **outcome):
        """Pushes a commit to main, and runs its job, which prints `log`. Returns the commit's hash."""
        if self._has_workflow:
            commit = self.commit(message)
        else:
            commit = self.commit(message, path=".gitea/workflows/bench.yml", content=WORKFLOW)
            self._has_workflow = True
        self.finish_job(log, **outcome)
        return commit

    def finish_job(self, log, *, passed=True, artifacts=None):
        """Takes the oldest waiting job as a runner would, and has it print `log` and upload zips by name."""
        if not self._runner:
            token = self.api("POST", "/actions/runners/registration-token")["token"]
            runner = self._call("Register", name="runner-1", token=token, labels=["cpu"])["runner"]
            self._runner = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = _wait_for(lambda: self._call("FetchTask").get("task"), "a job to run")
        for name, content in (artifacts or {}).items():
            self._upload(task["context"], name, content)
        now = iso(datetime.now(UTC))
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        self._call("UpdateLog", taskId=task["id"], index=0, rows=rows, noMore=True)
        result = _SUCCESS if passed else _FAILURE
        self._call("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})

    def run_again(self, run_number):
        """Presses "Re-run all jobs", for which Gitea 1.25 has no API."""
        with requests.Session() as browser:
            browser.trust_env = False

            def post(path, **form):
                browser.get(f"{self.server.url}/user/login")
                form["_csrf"] = browser.cookies.get("_csrf")
                browser.post(self.server.url + path, data=form).raise_for_status()

            post("/user/login", user_name="bot", password=_PASSWORD)
            post(f"/{self.name}/actions/runs/{run_number}/rerun")

    def _upload(self, context, name, content):
        """As actions/upload-artifact@v4 does."""
        service = f"{self.server.url}/twirp/github.actions.results.api.v1.ArtifactService"
        headers = {"Authorization": f"Bearer {context['gitea_runtime_token']}"}
        named = {
            "workflow_run_backend_id": context["run_id"],
            "workflow_job_run_backend_id": "1",
            "name": name,
        }
        created = _ask("POST", f"{service}/CreateArtifact", json=named | {"version": 4}, headers=headers)
        _ask("PUT", f"{created['signedUploadUrl']}&comp=block", data=content)
        whole = {"size": len(content), "hash": f"sha256:{hashlib.sha256(content).hexdigest()}"}
        _ask("POST", f"{service}/FinalizeArtifact", json=named | whole, headers=headers)

    def _call(self, procedure, **message):
        url = f"{self.server.url}/api/actions/runner.v1.RunnerService/{procedure}"
        return _ask("POST", url, json=message, headers=self._runner)


@contextmanager
def running_gitea():
    """Skips the test where there is no Gitea. Gitea refuses to run as root, so root runs it as nobody."""
    if (program := shutil.which("gitea")) is None:
        pytest.skip("gitea is not on PATH. `.ci/run` installs it from conda-forge")
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="gitea-") as home, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        unused.close()
        settings = Path(home, "app.ini")
        settings.write_text(_SETTINGS.format(user=account.pw_name, home=home, port=port))
        options = {"cwd": home, "env": {"HOME": home, "USER": account.pw_name, "PATH": os.environ["PATH"]}}
        if os.geteuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (home, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
        command = [os.path.realpath(program), "--config", settings]

        def gitea(*args):
            done = subprocess.run([*command, *args], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        gitea("migrate")
        tokens = {}
        for user in ("person", "bot"):
            created = gitea(
                *("admin", "user", "create", "--username", user, "--email", f"{user}@example.invalid"),
                *("--password", _PASSWORD, "--must-change-password=false", "--access-token"),
                *("--access-token-scopes", "all"),
            )
            tokens[user] = next(line for line in created.splitlines() if "token" in line).split()[-1]
        with Path(home, "output").open("w") as output:
            process = subprocess.Popen([*command, "web"], stdout=output, stderr=output, **options)

        def is_listening():
            assert process.poll() is None, Path(home, "output").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            _wait_for(is_listening, "an answer")
            yield GiteaServer(f"http://127.0.0.1:{port}", tokens, Path(home))
        finally:
            process.kill()
            process.wait()
