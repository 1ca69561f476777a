"""Finds the benchmark jobs in a project's GitHub workflows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..config import matches
from ..errors import LogscanError

# A command that runs a benchmark, and not one that installs a tool or reads a benchmark's file.
_RUNS_A_BENCHMARK = re.compile(
    r"(?i)bench|hyperfine|pyperf|\basv (?:run|continuous)|jmh|trtexec|_perf\b|\bperf[._]"
)
_PREPARES = re.compile(
    r"(?:sudo )?(?:#|(?:echo|cd|mkdir|cp|mv|rm|ls|cat|git|curl|wget|export|chmod|cmake|logscan)\b|"
    r".*\b(?:install|uv sync|--no-run|--benchmark-(?:skip|disable))\b)"
)
_RESULTS_FILE = re.compile(
    r"--(?:benchmark-json|export-json|benchmark_out)[= ](\S+)|(?<![2&])> ?([\w./-]+)\s*$"
)
_OLD_ACTION = "github-action-benchmark@"


class Yaml12(yaml.SafeLoader):
    """As GitHub reads workflows: `on` and `no` are text, and not booleans."""


Yaml12.yaml_implicit_resolvers = {
    first: [(tag, regex) for tag, regex in resolvers if first in "tTfF" or not tag.endswith(":bool")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


@dataclass(frozen=True)
class BenchmarkJob:
    file: str  # the workflow's file name
    id: str
    workflow: dict[str, Any]
    job: dict[str, Any]
    step: int  # the one that runs the benchmark
    results: str | None  # the file that it writes, where its numbers may not reach the log
    has_old_history: bool  # kept by github-action-benchmark

    @property
    def name(self) -> str:
        return str(self.job.get("name") or self.id)

    def matrix_axes(self) -> list[str] | None:
        """None if it has no matrix, and empty if an expression gives that."""
        matrix = (self.job.get("strategy") or {}).get("matrix")
        if not isinstance(matrix, dict):
            return [] if matrix else None
        included = (
            matrix["include"][0] if isinstance(matrix.get("include"), list) and matrix["include"] else {}
        )
        return [axis for axis in matrix if axis not in ("include", "exclude")] or list(included)

    def runs_on(self, branch: str) -> bool:
        """Whether it runs by itself on this branch, so that its logs are a history."""
        events = self.workflow.get("on") or {}
        events = (
            events
            if isinstance(events, dict)
            else dict.fromkeys([events] if isinstance(events, str) else events)
        )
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


def _jobs(file: str, workflow: dict[str, Any]) -> Iterator[BenchmarkJob]:
    for job_id, job in (workflow.get("jobs") or {}).items():
        steps = job.get("steps") or []
        running = [n for n, step in enumerate(steps) if _runs_a_benchmark(str(step.get("run") or ""))]
        if not running:
            continue
        old = next((step for step in steps if _OLD_ACTION in str(step.get("uses"))), None)
        # Later steps tend to compare or upload what the first one measured.
        written = _RESULTS_FILE.search(str(steps[running[0]]["run"]))
        results = (
            (old.get("with") or {}).get("output-file-path") if old else written and (written[1] or written[2])
        )
        yield BenchmarkJob(file, str(job_id), workflow, job, running[0], results, old is not None)


def _runs_a_benchmark(script: str) -> bool:
    commands = map(str.strip, re.split(r"\n|&&|;", script.replace("\\\n", " ")))
    return any(_RUNS_A_BENCHMARK.search(command) and not _PREPARES.match(command) for command in commands)
