"""The job that the Action runs in: its inputs, its files, and its messages to the runner."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from ..core.errors import LogscanError
from ..core.git import base_of_trial_merge
from ..core.masking import masked
from ..reports.escaping import printable
from ..scrapers.this_job import base_of_job
from ..store.branch import Remote, StoreBranch


def variable(name: str) -> str:
    return os.environ.get(name, "")


def annotate(level: Literal["notice", "warning", "error"], text: str) -> None:
    print(_annotation(level, text), flush=True)


def _annotation(level: str, text: str) -> str:
    escaped = printable(masked(text), lines=True).replace("%", "%25").replace("\n", "%0A")
    return f"::{level}::logscan: {escaped}"


class Job:
    """Each step is a process of its own, so what one tells the next is in files under `work`."""

    def __init__(self) -> None:
        self.work = Path(os.environ["RUNNER_TEMP"], "logscan")
        self.store = self.work / "store"
        self.state = self.work / "state"  # emptied each time that the job uses the Action
        self.failures = self.state / "failures"  # the lines that steps.sh concludes with
        self.turns = self.state / "turns"  # the runs in turns with the base, if there were any
        self.name = variable("INPUT_JOB")
        self.query = variable("INPUT_QUERY")
        self.event = variable("GITHUB_EVENT_NAME")

    @property
    def key(self) -> str:
        """What keeps this job's comment and report apart from others'."""
        return self.name or variable("GITHUB_JOB")

    @property
    def matrix(self) -> object:
        """This job's row of its matrix, if it has one."""
        return json.loads(variable("MATRIX_ROW") or "null")

    @property
    def where(self) -> dict[str, str]:
        """What selects this job's series."""
        return {"test_config" if self.query else "job": self.name} if self.name else {}

    @property
    def label_flags(self) -> list[str]:
        """The flags that name a recorded job's series."""
        return ["--param", f"job={self.name}"] if self.name and not self.query else []

    @property
    def check_flags(self) -> list[str]:
        where = [f"--where={name}={value}" for name, value in self.where.items()]
        return [*variable("INPUT_CHECK_FLAGS").split(), *self.label_flags, *where]

    @property
    def confirm(self) -> str:
        if (choice := variable("INPUT_CONFIRM")) not in ("auto", "always", "never"):
            raise LogscanError(f"the input confirm must be auto, always or never, not {choice}.")
        return choice

    @property
    def base(self) -> str | None:
        """The commit to run in turns with this one. Only a proposed change has one."""
        of_event = base_of_job()[0] if self.confirm != "never" and variable("INPUT_RUN") else None
        return of_event and (base_of_trial_merge() or of_event)

    @property
    def turn_flags(self) -> list[str]:
        return [f"--turns={self.turns}", *["--always"] * (self.confirm == "always")]

    @property
    def is_on_default_branch(self) -> bool:
        # Other events, such as issue_comment, name the default branch even when they measure a pull request.
        named = variable("GITHUB_REF") == f"refs/heads/{variable('DEFAULT_BRANCH')}"
        return self.event == "schedule" or (named and self.event in ("push", "workflow_dispatch"))

    @property
    def runs(self) -> list[str]:
        """The file of results from each run of the benchmark."""
        return sorted(map(str, self.state.glob("runs/*/*")))

    @property
    def url(self) -> str:
        return f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}.git"

    def remote(self, folder: str) -> Remote:
        return Remote(self.url, self.state / folder, variable("GH_TOKEN"))

    def branch(self) -> StoreBranch:
        return StoreBranch(self.remote("store.git"), variable("INPUT_STORE_BRANCH"))

    def logscan(self, *words: str, cwd: Path | None = None) -> int:
        """Runs a command, whose output goes to the job's log, and returns its exit code."""
        return self._run(words, os.environ, capture=False, cwd=cwd).returncode

    def ask_logscan(
        self, *words: str, env: Mapping[str, str] = os.environ
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command for its JSON, and leaves no trace of it in the job's log or summary."""
        return self._run(
            (*words, "--format", "json"), {**env, "GITHUB_STEP_SUMMARY": os.devnull}, capture=True
        )

    def _run(
        self, words: tuple[str, ...], env: Mapping[str, str], capture: bool, cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(self.work / "venv/bin/logscan"), *words],
            env={**env, "LOGSCAN_STORE": str(self.store)},
            capture_output=capture,
            text=True,
            cwd=cwd,
        )

    def fail(self, reason: str) -> None:
        """Fails the last step, so that the store is still saved and the report still published."""
        with self.failures.open("a", encoding="utf-8") as file:
            print(_annotation("error", reason), file=file)
