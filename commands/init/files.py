"""The text of the logscan.toml and the workflow that `init` writes."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from ...core.config import Pattern
from .copies import checkout, command_of, copy_jobs
from .matrix import LONGEST_NAME
from .workflow_yaml import dump
from .workflows import BenchmarkJob

_RUNS_TO_FETCH = 100
_HEAD = """\
name: logscan

on:
  pull_request:
{push}  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
"""


@dataclass(frozen=True)
class Project:
    repo: str | None  # OWNER/NAME
    branch: str
    action: str  # what `uses` names
    jobs: Sequence[BenchmarkJob]

    def key_of(self, job: BenchmarkJob) -> str:
        """The id of the job's copy."""
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", job.file.rpartition(".")[0]).strip("-")
        is_unique = ["watch", *(other.id for other in self.jobs)].count(job.id) == 1
        return job.id if is_unique and stem in job.id else f"{job.id}-{stem}"

    def query_for(self, job: BenchmarkJob) -> str | None:
        """The name of the query that fetches this job's history, if its logs hold one."""
        # Fetched jobs are told apart by their names alone, in any letter case.
        taken = Counter(name.lower() for other in self.jobs for name in other.names_on_github())
        has_own_names = {taken[name.lower()] for name in job.names_on_github()} == {1}
        return (
            self.key_of(job) if self.repo and has_own_names and job.logs_hold_history(self.branch) else None
        )

    def queries(self) -> list[str]:
        return [query for job in self.jobs if (query := self.query_for(job))]

    def benchmark(self) -> dict[str, Any]:
        """Empty unless all the jobs run one command, which needs none of GitHub's expressions."""
        (run, results), *others = {(command_of(job).strip(), job.results) for job in self.jobs}
        if others or not run or "${{" in f"{run}{results}":
            return {}
        # A workflow's script is for bash, and stops at its first failure.
        return {"run": ["bash", "-ec", run] if "\n" in run else run, "results": results}


def config_text(project: Project, patterns: Sequence[Pattern]) -> str:
    sections = [_section("benchmark", suite)] if (suite := project.benchmark()) else []
    for job in project.jobs:
        if name := project.query_for(job):
            # The part of the name that is the same throughout a matrix.
            fixed = max(re.split(r"\$\{\{.*?\}\}", job.name), key=len).strip()[: LONGEST_NAME - 3]
            query = {"repo": project.repo, "workflow": job.file, "branch": project.branch, "job": fixed}
            sections.append(_section(f"queries.{name}", query | {"last": _RUNS_TO_FETCH}))
    sections += [
        _section(f"patterns.{p.name if p.name.isascii() else json.dumps(p.name)}", {"label": p.label})
        for p in patterns
    ]
    policy = "# To let small changes pass, whatever the noise:\n# [[gates]]\n# min_change = 2\n"
    return "\n".join([*sections, policy])


def _section(title: str, values: dict[str, Any]) -> str:
    lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items() if value)
    return "".join([f"[{title}]\n", *lines])


def workflow_text(project: Project) -> str:
    """Each benchmark runs on pull requests, and on pushes too where no workflow's logs hold its history."""
    written: dict[str, Any] = {}
    is_alone = len(project.jobs) == 1
    for job in project.jobs:
        written |= copy_jobs(job, project.key_of(job), project.action, project.query_for(job), is_alone)
    queries = project.queries()
    # One pass over the store, after every query has been fetched into it.
    inputs: list[dict[str, Any]] = [{"query": query} for query in queries] or [{}]
    inputs[-1]["watch"] = True
    written["watch"] = {
        "if": "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'",
        "runs-on": "ubuntu-latest",
        "concurrency": "logscan-watch",
        "permissions": {"actions": "read", "contents": "write", "issues": "write", "pull-requests": "read"},
        "steps": [checkout(), *({"uses": project.action, "with": one} for one in inputs)],
    }
    records = len(queries) < len(project.jobs)
    push = f"  push:\n    branches: [{json.dumps(project.branch)}]\n" if records else ""
    return _HEAD.format(push=push) + "\n".join(indent(dump({key: job}), "  ") for key, job in written.items())
