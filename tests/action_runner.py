"""Runs the shell steps of action.yml as GitHub's runner would, and lints workflows that use it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import pytest
import yaml

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def lint(workflow):
    """With the Action as a local one, so that its inputs are checked too."""
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    project = Path(mkdtemp(dir="."))
    (project / ".git").mkdir()
    (project / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", project)
    (project / ".github/workflows/w.yml").write_text(workflow.replace("OWNER/logscan@COMMIT", "./"))
    done = subprocess.run(["actionlint"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Job:
    """One job of a workflow, in the current folder. Its repository is acme/widgets under `server`."""

    def __init__(self, server, event="push", commit="a" * 40, env=None, action=ROOT, **inputs):
        self.temp = Path(mkdtemp(dir=".")).resolve()
        defaults = {name: one["default"] for name, one in ACTION["inputs"].items()}
        inputs = defaults | {"token": "token"} | {name.replace("_", "-"): v for name, v in inputs.items()}
        self.values = {f"inputs.{name}": value for name, value in inputs.items()} | {
            "github.event.repository.default_branch": "main",
            "strategy.job-total": "1",
            "steps.python.outputs.python-path": sys.executable,
        }
        (self.temp / "event.json").write_text(json.dumps({}))
        self.env = {
            **os.environ,
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(action),
            "GITHUB_SERVER_URL": server,
            "GITHUB_REPOSITORY": "acme/widgets",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_REF": "refs/pull/7/merge" if event == "pull_request" else "refs/heads/main",
            "GITHUB_SHA": commit,
            "GITHUB_JOB": "benchmark",
            "GITHUB_RUN_ID": "1",
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            **(env or {}),
        }
        self.steps = [step for step in ACTION["runs"]["steps"] if "run" in step]
        self.printed = ""

    def with_this_logscan(self):
        """Spares the installation."""
        (self.temp / "logscan/venv/bin").mkdir(parents=True)
        (self.temp / "logscan/venv/bin/logscan").symlink_to(shutil.which("logscan"))
        return self

    def run(self, steps=None):
        """Runs so many of the remaining steps, and says whether they all succeeded."""
        now, self.steps = self.steps[:steps], self.steps[steps or len(self.steps) :]
        for step in now:
            assert "${{" not in step["run"]
            own = {
                k: re.sub(r"\$\{\{ (\S+) \}\}", lambda m: self.values[m[1]], v)
                for k, v in step.get("env", {}).items()
            }
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(
                command, env=self.env | own, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
            self.printed += done.stdout
            if done.returncode:
                return False
        return True
