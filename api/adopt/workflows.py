"""Finds the benchmark jobs in a project's GitHub workflows."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from ...core.config import matches
from ...core.errors import LogscanError
from .scripts import results_file, runs_a_benchmark

_OLD_ACTION = "github-action-benchmark@"


class Yaml12(yaml.SafeLoader):
    """As GitHub reads workflows: `on` and `no` are text, and not booleans."""


Yaml12.yaml_implicit_resolvers = {
    first: [(tag, regex) for tag, regex in resolvers if first in set("tTfF") or not tag.endswith(":bool")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


@dataclass(frozen=True)
class BenchmarkJob:
    file: str  # the workflow's file name
    id: str
    workflow: dict[str, Any]
    job: dict[str, Any]
    step: int  # the one that the Action replaces: it runs the benchmark, or else stores its results
    results: str | None  # the workspace's file that it writes, where its numbers may not reach the log
    has_old_history: bool  # kept by github-action-benchmark

    @property
    def name(self) -> str:
        return str(self.job.get("name") or self.id)

    def matrix_values(self) -> list[str] | None:
        """The expressions that tell its jobs apart. None with no matrix, and empty if it is computed."""
        matrix = (self.job.get("strategy") or {}).get("matrix")
        if not isinstance(matrix, dict):
            return [] if matrix else None
        axes = _axes(matrix)
        if not axes and isinstance(rows := matrix.get("include"), list):
            axes = {name: [one.get(name) for one in rows] for row in rows for name in row}
        return [path for name, values in axes.items() for path in _leaves(f"matrix.{name}", values)]

    def is_named_apart(self) -> bool:
        """Whether each of its jobs has a name of its own, which can be told from the workflow."""
        values = self.matrix_values()
        if not values or "matrix." not in self.name:
            return values != []
        matrix, used = self.job["strategy"]["matrix"], set(re.findall(r"matrix\.([\w-]+)", self.name))
        if axes := _axes(matrix):
            return all(name in used or len(choices) == 1 for name, choices in axes.items())
        rows = matrix["include"]
        return len({repr([row.get(name) for name in used]) for row in rows}) == len(rows)

    @property
    def events(self) -> dict[str, Any]:
        events = self.workflow.get("on") or {}
        events = [events] if isinstance(events, str) else events
        return events if isinstance(events, dict) else dict.fromkeys(events)

    def setting(self, name: str) -> Any:
        """The benchmark's `shell` or `working-directory`."""
        defaults = ((one.get("defaults") or {}).get("run") or {} for one in (self.job, self.workflow))
        return next(filter(None, (one.get(name) for one in (self.job["steps"][self.step], *defaults))), None)

    def runs_on(self, branch: str) -> bool:
        """Whether it runs by itself on this branch, so that its logs are a history."""
        events = self.events
        push = events.get("push") or {}
        branches = push.get("branches", [] if "tags" in push else ["*"])
        named = any(
            matches(branch, str(one)) for one in ([branches] if isinstance(branches, str) else branches)
        )
        return "schedule" in events or ("push" in events and named)


def benchmark_jobs(file: str, text: str) -> list[BenchmarkJob]:
    try:
        return list(_jobs(file, yaml.load(text, Yaml12) or {}))
    except yaml.YAMLError as error:
        raise LogscanError(f"not valid YAML: {' '.join(str(error).split())}") from None
    except (AttributeError, TypeError, RecursionError):
        raise LogscanError("it is not laid out as a workflow") from None


def _axes(matrix: dict[str, Any]) -> dict[str, Any]:
    return {name: values for name, values in matrix.items() if name not in ("include", "exclude")}


def _leaves(path: str, values: object) -> list[str]:
    """In a name, an expression for a whole mapping would read "Object" for every job."""
    rows = [one for one in values if isinstance(one, dict)] if isinstance(values, list) else []
    names = dict.fromkeys(name for row in rows for name in row)
    leaves = [leaf for name in names for leaf in _leaves(f"{path}.{name}", [row.get(name) for row in rows])]
    return leaves or [path]


def _jobs(file: str, workflow: dict[str, Any]) -> Iterator[BenchmarkJob]:
    for job_id, job in (workflow.get("jobs") or {}).items():
        steps = job.get("steps") or []
        scripts, uses = ([str(step.get(key) or "") for step in steps] for key in ("run", "uses"))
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
        found = BenchmarkJob(file, str(job_id), workflow, job, step, results, old is not None)
        if not results and (written := results_file(scripts[step])):
            folder = found.setting("working-directory") or "."
            found = replace(found, results=posixpath.normpath(posixpath.join(folder, written)))
        yield found
