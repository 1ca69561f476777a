"""pytest-benchmark's JSON, which gives the same series as its table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.labels import Labels
from ...core.units import convert
from ..format import Line, document
from ..pytorch.torchbench_keys import read_test_name
from ..scan import Fields
from .cases import BenchmarkTool, Case, numbers_in, text_of, time_of

SUITE = "pytest-benchmark"


class PytestJson(BenchmarkTool):
    name, version = "pytest-benchmark-json", 1

    @document("machine_info", "benchmarks")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        tests = record["benchmarks"]
        named = cases_of([(test.get("fullname") or test["name"], test.get("group")) for test in tests])
        for test, (case, settings) in zip(tests, named, strict=True):
            median = convert(float(test["stats"]["median"]), "s", "ms") or 0.0
            samples = [seconds * 1000 for seconds in numbers_in(test["stats"].get("data"))]
            self.report(self.line_of(test["name"]), case, "latency_ms", median, samples=samples, **settings)
        self._state_job(record["machine_info"], record.get("commit_info") or {}, record.get("datetime"))

    def _state_job(self, machine: dict[str, Any], commit: dict[str, Any], time: object) -> None:
        cpu = machine.get("cpu") or {}
        # Outside a repository these are "unversioned" and "(unknown)".
        sha, branch = text_of(commit, "id") or "", text_of(commit, "branch") or "("
        self.state(
            time=time_of(time),
            commit=sha if sha and not sha.strip("0123456789abcdef") else None,
            commit_time=time_of(commit.get("time")),
            branch=None if branch.startswith("(") else branch,
            runner=text_of(machine, "node"),
            context={
                "cpu": cpu.get("brand_raw") or cpu.get("brand"),
                "cpu_count": cpu.get("count"),
                "os": machine.get("system"),
                "arch": machine.get("machine"),
                "python": machine.get("python_version"),
            },
        )


def cases_of(tests: Sequence[tuple[str, str | None]]) -> Iterator[tuple[Case, Fields]]:
    """Names one run's tests, given their node ids and groups, as the table does.

    Those that the table would show under one name keep their node ids, as with --benchmark-name=long.
    """
    names = [_own_name(node) for node, _ in tests]
    counts = Counter((name, group) for name, (_, group) in zip(names, tests, strict=True))
    groups = defaultdict(set)
    for name, group in counts:
        groups[name].add(group)
    for name, (node, group) in zip(names, tests, strict=True):
        if counts[name, group] > 1:
            yield Case(node), {"suite": SUITE}
            continue
        model, settings = read_test_name(name) or (name, {})
        params = Labels({"group": group if len(groups[name]) > 1 else None})
        yield Case(model, params), {"suite": SUITE, **settings}


def _own_name(node: str) -> str:
    """`test_load[a::b]` of `tests/test_io.py::TestIo::test_load[a::b]`."""
    path, bracket, arguments = node.partition("[")
    return path.rpartition("::")[2] + bracket + arguments
