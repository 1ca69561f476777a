"""Runs the steps of action.yml as GitHub's runner would, and lints workflows that use it."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib
import zipfile
from datetime import date, timedelta
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from tempfile import mkdtemp

import pytest
import yaml
from packaging.requirements import Requirement

import logscan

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


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def git(*words, cwd="."):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    return subprocess.check_output(["git", *identity, *words], cwd=cwd, text=True).strip()


def seed_history(url, levels=(1000,) * 12, start=date(2024, 1, 1)):
    """Daily runs of main, pushed as the manual says to push an imported history."""
    for n, level in enumerate(levels):
        Path("old.log").write_text(f"BenchmarkEncode-4   1000   {level + 3 * (n % 4)} ns/op\n")
        time = str(start + timedelta(days=n))
        logscan.import_files("old.log", commit=f"{n + 1:07}f", branch="main", time=time, store="seed")
    push = ["push", "-q", url, "HEAD:refs/heads/logscan-store"]
    for words in (["init", "-q"], ["add", ".", ":!tables"], ["commit", "-qm", "seed"], push):
        git(*words, cwd="seed")


def stored_values(url):
    """Each job's values, from the store as the manual says to restore it."""
    shutil.rmtree("restored", ignore_errors=True)
    git("clone", "-q", "--depth", "1", "--branch", "logscan-store", url, "restored")
    subprocess.run(["logscan", "store", "rebuild", "--store", "restored"], check=True, capture_output=True)
    return {s.series.params.get("job"): s.detail.values.tolist() for s in logscan.stats(store="restored")}


def copy_of_action():
    """pip builds in the folder that it installs from, so it is not given the checkout."""
    unwanted = shutil.ignore_patterns(".*", "tests", "docs", "build", "__pycache__", "*.egg-info")
    return shutil.copytree(ROOT, Path("source").resolve(), ignore=unwanted)


def stand_in_wheels():
    """A folder with a wheel for each dependency, which only puts the tests' own libraries on the path."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folder = Path("wheels").resolve()
    folder.mkdir()
    libraries = {sysconfig.get_path("purelib"), str(Path(pytest.__file__).parent.parent)}
    paths = "\n".join([str(ROOT / "tests/guard"), *libraries])
    for text in (*project["build-system"]["requires"], *project["project"]["dependencies"]):
        name = re.sub(r"[-.]", "_", Requirement(text).name)
        try:
            real = distribution(name)
        except PackageNotFoundError:
            continue  # for another version of Python
        stem = f"{name}-{real.version}"
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.pth", paths)
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {real.version}\n"
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
            wheel.writestr(f"{stem}.dist-info/entry_points.txt", real.read_text("entry_points.txt") or "")
    return folder


class Job:
    """One job of a workflow, in the current folder. Its repository is `repo` under `server`."""

    def __init__(
        self, server, event="push", commit="a" * 40, env=None, action=ROOT, repo="acme/widgets", **inputs
    ):
        self.temp = Path(mkdtemp(dir=".")).resolve()
        defaults = {name: one["default"] for name, one in ACTION["inputs"].items()}
        inputs = defaults | {"token": "token"} | {name.replace("_", "-"): v for name, v in inputs.items()}
        self.values = {f"inputs.{name}": value for name, value in inputs.items()} | {
            "github.token": inputs["token"],
            "github.event.before": "",
            "github.event.repository.default_branch": "main",
            "strategy.job-total": "1",
            "toJSON(matrix)": "null",
            "steps.python.outputs.python-path": "",  # as when setup-python has failed
        }
        (self.temp / "event.json").write_text(json.dumps({}))
        (self.temp / "output").touch()
        self.env = {
            **os.environ,
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(action),
            "GITHUB_WORKSPACE": os.getcwd(),
            "GITHUB_SERVER_URL": server,
            "GITHUB_REPOSITORY": repo,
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
        self.env.pop("GH_TOKEN", None)  # only the input gives it
        self.steps = {step["run"].split()[-1]: step for step in ACTION["runs"]["steps"] if "run" in step}
        self.printed = ""

    def with_this_logscan(self):
        """Spares the installation."""
        (self.temp / "logscan/venv/bin").mkdir(parents=True)
        (self.temp / "logscan/venv/bin/logscan").symlink_to(shutil.which("logscan"))
        return self

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())

    def run(self, until="conclude", report=False):
        """Runs the remaining steps up to that one, and says whether they all succeeded."""
        while until in self.steps:
            step = self.steps.pop(name := next(iter(self.steps)))
            if name == "report" and not report:
                continue
            if "if" in step and not self.outputs.get(step["if"].rpartition(".")[2]):
                continue
            assert "${{" not in step["run"]
            own = {
                k: re.sub(r"\$\{\{ (\S+) \}\}", lambda m: self.values[m[1]], v)
                for k, v in step.get("env", {}).items()
            }
            done = subprocess.run(
                [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                env=self.env | own,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
            self.printed += done.stdout
            assert "Traceback (most recent" not in done.stdout, done.stdout
            if done.returncode:
                return False
        return True
