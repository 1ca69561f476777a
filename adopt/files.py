"""The text of the logscan.toml and the workflow that `init` writes."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import yaml

from ..config import Pattern
from .workflows import BenchmarkJob

_RUNS_TO_FETCH = 100
_COPIED = ("runs-on", "container", "services", "strategy", "timeout-minutes")
_HEAD = """\
name: logscan

on:
  pull_request:
{push}  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  actions: read # to fetch earlier jobs' logs
  contents: write # to keep the store on its branch
  issues: write
  pull-requests: write

jobs:
"""


@dataclass(frozen=True)
class Project:
    repo: str | None  # OWNER/NAME
    branch: str
    action: str  # what `uses` names

    def query_for(self, job: BenchmarkJob) -> str | None:
        """The name of the query that fetches this job's history, if its logs hold one."""
        # A matrix that is computed at run time gives its jobs names that cannot be told here.
        has_name = job.matrix_axes() != [] or "matrix." in job.name
        has_logs = self.repo and has_name and not job.results and job.runs_on(self.branch)
        return _key_of(job) if has_logs else None


def config_text(project: Project, jobs: Sequence[BenchmarkJob], patterns: Sequence[Pattern]) -> str:
    sections = []
    for job in jobs:
        if name := project.query_for(job):
            # The part of the name that is the same throughout a matrix.
            fixed = max(re.split(r"\$\{\{.*?\}\}", job.name), key=len).strip()
            query = {"repo": project.repo, "workflow": job.file, "branch": project.branch, "job": fixed}
            sections.append(_section(f"queries.{name}", query | {"last": _RUNS_TO_FETCH}))
    sections += [
        _section(f"patterns.{p.name}", {"regex": p.regex, "direction": p.direction}) for p in patterns
    ]
    policy = "# To let small changes pass, whatever the noise:\n# [[gates]]\n# min_change = 2\n"
    return "\n".join([*sections, policy])


def _section(title: str, values: dict[str, Any]) -> str:
    def as_toml(name: str, value: object) -> str:
        return f"'{value}'" if name == "regex" else json.dumps(value, ensure_ascii=False)

    return "".join([f"[{title}]\n", *(f"{name} = {as_toml(name, v)}\n" for name, v in values.items() if v)])


def workflow_text(project: Project, jobs: Sequence[BenchmarkJob]) -> str:
    """Each benchmark runs on pull requests, and on pushes too where no workflow's logs hold its history."""
    recorded = any(not project.query_for(job) for job in jobs)
    written = {_key_of(job): _gate_job(project, job) for job in jobs}
    queries = [query for job in jobs if (query := project.query_for(job))]
    # One pass over the store, after every query has been fetched into it.
    steps = [{"uses": project.action, "with": {"query": query}} for query in queries]
    steps = steps or [{"uses": project.action, "with": {}}]
    steps[-1]["with"]["watch"] = True  # type: ignore[index]
    written["watch"] = {
        "if": "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'",
        "runs-on": "ubuntu-latest",
        "concurrency": "logscan-watch",
        "steps": [{"uses": "actions/checkout@v5"}, *steps],
    }
    push = f"  push:\n    branches: [{json.dumps(project.branch)}]\n" if recorded else ""
    dumped = (
        yaml.dump({key: job}, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
        for key, job in written.items()
    )
    return _HEAD.format(push=push) + "\n".join(indent(text, "  ") for text in dumped)


def _key_of(job: BenchmarkJob) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", job.file.rpartition(".")[0]).strip("-")
    return job.id if stem in job.id and job.id != "watch" else f"{job.id}-{stem}"


def _gate_job(project: Project, found: BenchmarkJob) -> dict[str, Any]:
    job, step, query = found.job, found.job["steps"][found.step], project.query_for(found)
    defaults = {
        **(found.workflow.get("defaults") or {}).get("run", {}),
        **(job.get("defaults") or {}).get("run", {}),
    }
    command = str(step["run"])
    if folder := step.get("working-directory") or defaults.get("working-directory"):
        command = f"cd {folder if '${{' in folder else shlex.quote(folder)}\n{command}"
    results = found.results
    if results and folder and not found.has_old_history:
        results = f"{folder}/{results}"
    inputs = {"run": command, "results": results, "job": _name_in_history(found), "query": query}
    earlier = job["steps"][: found.step]
    if not any(str(one.get("uses")).startswith("actions/checkout") for one in earlier):
        earlier = [{"uses": "actions/checkout@v5"}, *earlier]  # for logscan.toml
    events = "github.event_name == 'pull_request'" + ("" if query else " || github.event_name == 'push'")
    return _stated(
        {
            "if": events,
            **{key: job.get(key) for key in _COPIED},
            "env": {**(found.workflow.get("env") or {}), **(job.get("env") or {})},
            "defaults": defaults and {"run": defaults},
            "steps": [
                *earlier,
                _stated({"uses": project.action, "env": step.get("env"), "with": _stated(inputs)}),
            ],
        }
    )


def _name_in_history(found: BenchmarkJob) -> str | None:
    """The name that GitHub gives each job of a matrix. Another job needs none."""
    matrix = (found.job.get("strategy") or {}).get("matrix")
    if not matrix or "matrix." in found.name:
        return found.name if matrix else None
    axes = found.matrix_axes()
    values = ", ".join(f"${{{{ matrix.{axis} }}}}" for axis in axes) if axes else "${{ toJSON(matrix) }}"
    return f"{found.name} ({values})"


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


class _Dumper(yaml.SafeDumper):
    """Writes as people write workflows: scripts as blocks, lists indented, and no anchors."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)
