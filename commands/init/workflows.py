"""Finds the benchmark jobs in a project's GitHub workflows."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import yaml

from ...core.config import matches
from ...core.errors import LogscanError
from .matrix import LONGEST_NAME, MatrixJob, expand
from .scripts import results_file, runs_a_benchmark
from .workflow_yaml import load

_OLD_ACTION = "github-action-benchmark@"
# The inputs in which actions take a shell command. Of actions/github-script, `script` is JavaScript.
_COMMAND_INPUTS = ("run", "command", "cmd", "runCmd", "script")
_HANDLES_RESULTS = re.compile("compare|convert|plot|publish|report|summar|upload|validate")


@dataclass(frozen=True)
class BenchmarkJob:
    file: str  # the workflow's file name
    id: str
    workflow: dict[str, Any]
    step: int  # the one that the Action replaces: it runs the benchmark, or else stores its results
    results: str | None  # the workspace's file that it writes, where its numbers may not reach the log
    has_old_history: bool  # kept by github-action-benchmark

    @property
    def job(self) -> dict[str, Any]:
        return dict(self.workflow["jobs"][self.id])

    @property
    def name(self) -> str:
        return str(self.job.get("name") or self.id)

    @property
    def command(self) -> str:
        return _script_of(self.job["steps"][self.step])

    @property
    def wrapper(self) -> str | None:
        """The action that is given the benchmark's command, if the step does not run it directly."""
        uses = self.job["steps"][self.step].get("uses")
        return str(uses).partition("@")[0] if uses and self.command else None

    @property
    def has_later_benchmarks(self) -> bool:
        later = map(_script_of, self.job["steps"][self.step + 1 :])
        return any(runs_a_benchmark(script) and not _HANDLES_RESULTS.search(script) for script in later)

    @cached_property
    def matrix(self) -> list[MatrixJob] | None:
        """None if it is computed when the workflow runs."""
        strategy = self.job.get("strategy") or {}
        return expand(strategy.get("matrix")) if isinstance(strategy, dict) else None

    def names_on_github(self) -> list[str]:
        """The name of each of its jobs. Empty if the workflow's text does not settle them."""
        names = [one.name(self.name) for one in self.matrix or ()]
        # The runner's source does not say whether GitHub trims or cuts a name made by an expression.
        is_certain = all("${{" not in name and name == name.strip()[:LONGEST_NAME] != "" for name in names)
        return names if is_certain else []

    @property
    def events(self) -> dict[str, Any]:
        events = self.workflow.get("on") or {}
        events = [events] if isinstance(events, str) else events
        return events if isinstance(events, dict) else dict.fromkeys(events)

    def setting(self, name: str) -> Any:
        """The benchmark's `shell` or `working-directory`."""
        step = self.job["steps"][self.step]
        if self.wrapper:  # `defaults` apply to `run` steps only
            return step["with"].get(name)
        defaults = ((one.get("defaults") or {}).get("run") or {} for one in (self.job, self.workflow))
        return next(filter(None, (one.get(name) for one in (step, *defaults))), None)

    def logs_hold_history(self, branch: str) -> bool:
        """Whether its logs on this branch hold just the results that its copy will print."""
        # A wrapper may measure in its own way, or in a machine of its own.
        if self.results or self.wrapper or self.has_later_benchmarks:
            return False
        if any(_only_on_request(str(one.get("if"))) for one in (self.job, self.job["steps"][self.step])):
            return False
        push = self.events.get("push") or {}

        def lists_branch(patterns: str | list[str]) -> bool:
            return any(
                matches(branch, str(p)) for p in ([patterns] if isinstance(patterns, str) else patterns)
            )

        pushed = lists_branch(push.get("branches", [] if "tags" in push else "*"))
        ignored = lists_branch(push.get("branches-ignore", []))
        return "schedule" in self.events or ("push" in self.events and pushed and not ignored)


def benchmark_jobs(file: str, content: bytes) -> list[BenchmarkJob]:
    try:
        return list(_jobs(file, load(content) or {}))
    except yaml.YAMLError as error:
        raise LogscanError(f"not valid YAML: {' '.join(str(error).split())}") from None
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise LogscanError("it is not laid out as a workflow") from None


def job_that_runs(command: str, setup: list[dict[str, Any]]) -> BenchmarkJob:
    """For a benchmark that no workflow runs yet."""
    job = {"runs-on": "ubuntu-latest", "steps": [*setup, {"run": command}]}
    workflow = {"permissions": {}, "jobs": {"benchmark": job}}
    return BenchmarkJob("benchmark.yml", "benchmark", workflow, len(setup), results_file(command), False)


def _only_on_request(condition: str) -> bool:
    """Whether an `if` seems to hold only for pull requests or manual runs."""
    requested = re.search(r"== *'(?:pull_request|workflow_dispatch|issue_comment)|\.labels?\b", condition)
    return bool(requested) and not re.search(
        r"== *'(?:push|schedule|refs/heads)|!= *'pull_request", condition
    )


def _script_of(step: dict[str, Any]) -> str:
    """What the step runs, itself or through an action."""
    uses, inputs = str(step.get("uses")), step.get("with") or {}
    if uses.startswith("actions-rs/cargo@"):
        return f"cargo {inputs.get('command')} {inputs.get('args', '')}".strip()
    given = () if uses.startswith("actions/github-script@") else map(inputs.get, _COMMAND_INPUTS)
    return str(step.get("run") or next(filter(None, given), ""))


def _jobs(file: str, workflow: dict[str, Any]) -> Iterator[BenchmarkJob]:
    for job_id, job in (workflow.get("jobs") or {}).items():
        steps = job.get("steps") or []
        scripts, uses = list(map(_script_of, steps)), [str(step.get("uses") or "") for step in steps]
        old = next((n for n, action in enumerate(uses) if _OLD_ACTION in action), None)
        # Later steps tend to compare or upload what the first one measured.
        step = next((n for n, script in enumerate(scripts[:old]) if runs_a_benchmark(script)), None)
        results = None if old is None else (steps[old].get("with") or {}).get("output-file-path")
        if results:
            name = posixpath.basename(results)
            if step is None and any("download-artifact" in action for action in uses[:old]):
                continue  # another job measured them
            if step is None or (name not in scripts[step] and any(name in one for one in scripts[step:old])):
                step = old  # no one step can be run again to make the file
        if step is None:
            continue
        found = BenchmarkJob(file, job_id, workflow, step, results, old is not None)
        if not results and (written := results_file(scripts[step])):
            folder = found.setting("working-directory") or "."
            found = replace(found, results=posixpath.normpath(posixpath.join(folder, written)))
        found.names_on_github()  # a malformed matrix fails here, where its file can be named
        yield found
