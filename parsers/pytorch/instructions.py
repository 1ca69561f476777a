"""Instruction counts from PyTorch's pr_time_benchmarks."""

from ..envelope import Line
from ..format import Format, opening


class InstructionCounts(Format):
    name, version = "pr-time-benchmarks", 1
    is_pasted = True

    @opening(
        r"(?:PASS|REGRESSION|WIN): benchmark \('([^']+)', '(\w+)'\) \w+, actual result (\d+)(?: .*)?",
        starts=["PASS: benchmark", "REGRESSION: ", "WIN: benchmark"],
    )
    def count(self, line: Line, name: str, metric: str, count: str) -> None:
        self.scan.add(line, name, metric, float(count), {})
