"""The dynamo harness's COMPARISON table: each model's latency with backed and unbacked shapes."""

from ..envelope import Line
from ..format import NAME, NUMBER, opening
from ..rules import REACH
from .state import HarnessFormat


class BackedComparison(HarnessFormat):
    name, version = "dynamo-comparison", 1

    _last_line: int | None = None

    @opening(r" *model +backed_ms +unbacked_ms +diff", ends=[" diff"])
    def header(self, line: Line) -> None:
        self._last_line = line.number

    @opening(rf" *({NAME}) +({NUMBER}|N/A) +({NUMBER}|N/A) +(?:[+-]\d+\.\d%|N/A)", ends=["0.0%", " N/A"])
    def row(self, line: Line, name: str, *latencies: str) -> None:
        if self._last_line is None or line.number - self._last_line > REACH:
            return
        self._last_line = line.number
        for tag, latency in zip(("backed", "unbacked"), latencies, strict=True):
            if latency != "N/A":
                self.scan.add(
                    line, name, "latency_ms", float(latency), self.harness.run.fields | {"tag": tag}
                )
