"""The text of the logscan.toml and the workflow that `init` writes."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import yaml

from ...core.config import Pattern
from .workflows import BenchmarkJob

_RUNS_TO_FETCH = 100
_COPIED = ("runs-on", "container", "services", "timeout-minutes")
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
    jobs: Sequence[BenchmarkJob]

    def key_of(self, job: BenchmarkJob) -> str:
        """The id of its copy."""
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", job.file.rpartition(".")[0]).strip("-")
        is_unique = ["watch", *(other.id for other in self.jobs)].count(job.id) == 1
        return job.id if is_unique and stem in job.id else f"{job.id}-{stem}"

    def query_for(self, job: BenchmarkJob) -> str | None:
        """The name of the query that fetches this job's history, if its logs hold one."""
        # Fetched jobs are told apart by their names alone.
        has_name = job.is_named_apart() and sum(other.name == job.name for other in self.jobs) == 1
        has_logs = self.repo and has_name and not job.results and job.runs_on(self.branch)
        return self.key_of(job) if has_logs else None


def config_text(project: Project, patterns: Sequence[Pattern]) -> str:
    sections = []
    for job in project.jobs:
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


def workflow_text(project: Project) -> str:
    """Each benchmark runs on pull requests, and on pushes too where no workflow's logs hold its history."""
    jobs = project.jobs
    recorded = any(not project.query_for(job) for job in jobs)
    written = {project.key_of(job): _gate_job(project, job) for job in jobs}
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


def cautions(found: BenchmarkJob) -> Iterator[str]:
    """Where the job's copy may not work as it is, or do more than the job did."""
    job = found.job
    runner = json.dumps([job.get("runs-on"), job.get("strategy")], default=str).lower()
    if job.get("needs") or "inputs." in json.dumps(job, default=str):
        yield "depends on other jobs or on inputs. Adapt its copy to that."
    if "windows" in runner:
        yield "may run on Windows, where the Action does not. Take that out of its copy."
    if (shell := found.setting("shell")) not in (None, "bash", "sh") and "{0}" not in shell:
        yield f"is written for {shell}, and the Action runs bash. Give its copy the input `shell`."
    on_every_pull_request = "pull_request" in found.events and not job.get("if")
    hosted = re.search(r'"(?:ubuntu|macos|windows)-', runner) and "self-hosted" not in runner
    if not (hosted or on_every_pull_request):
        yield "did not run on every pull request. Its copy does, so it runs forks' code on your own runner."


def _gate_job(project: Project, found: BenchmarkJob) -> dict[str, Any]:
    job, step, query = found.job, found.job["steps"][found.step], project.query_for(found)
    defaults = {
        **(found.workflow.get("defaults") or {}).get("run", {}),
        **(job.get("defaults") or {}).get("run", {}),
    }
    command, shell = step.get("run"), found.setting("shell")
    if command and (folder := found.setting("working-directory")):
        command = f"cd {folder if '${{' in folder else shlex.quote(folder)}\n{command}"
    inputs = {
        "run": command,
        "shell": command and "{0}" in str(shell) and shell,
        "results": found.results,
        "job": _name_in_history(project, found),
        "query": query,
    }
    earlier = job["steps"][: found.step]
    if not any(map(_checks_out_the_project, earlier)):
        earlier = [{"uses": "actions/checkout@v5"}, *earlier]  # for logscan.toml
    events = "github.event_name == 'pull_request'" + ("" if query else " || github.event_name == 'push'")
    # Only a condition on the matrix is kept: one on the branch or the event would switch the gate off.
    condition = step.get("if") if re.search(r"\b(?:matrix|runner)\.", str(step.get("if"))) else None
    gate = {"if": condition, "uses": project.action, "env": step.get("env"), "with": _stated(inputs)}
    return _stated(
        {
            "if": events,
            **{key: job.get(key) for key in _COPIED},
            # One job's finding must not cancel the others.
            "strategy": job.get("strategy") and job["strategy"] | {"fail-fast": False},
            "env": {**(found.workflow.get("env") or {}), **(job.get("env") or {})},
            "defaults": defaults and {"run": defaults},
            "steps": [*earlier, _stated(gate)],
        }
    )


def _checks_out_the_project(step: dict[str, Any]) -> bool:
    return str(step.get("uses")).startswith("actions/checkout") and not (step.get("with") or {}).get("path")


def _name_in_history(project: Project, found: BenchmarkJob) -> str | None:
    """GitHub's name for a job that is fetched, else one of our own. A project's only job needs none."""
    values, fetched = found.matrix_values(), project.query_for(found)
    name = found.name if fetched else project.key_of(found)
    if values is None or "matrix." in name:
        return name if fetched or len(project.jobs) > 1 else None
    shown = ", ".join(f"${{{{ {value} }}}}" for value in values or ["toJSON(matrix)"])
    return f"{name} ({shown})"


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
