"""The dynamo harness's COMPARISON table: each model's latency with backed and unbacked shapes."""

from ..envelope import Line
from ..rules import NAME, NUMBER, PATIENCE, Format, rule


class Comparison(Format):
    _last_line: int | None = None

    @rule(r" *model +backed_ms +unbacked_ms +diff", ends=[" diff"])
    def header(self, line: Line) -> None:
        self._last_line = line.number

    @rule(rf" *({NAME}) +({NUMBER}|N/A) +({NUMBER}|N/A) +(?:[+-]\d+\.\d%|N/A)", ends=["0.0%", " N/A"])
    def row(self, line: Line, name: str, *latencies: str) -> None:
        if self._last_line is None or line.number - self._last_line > PATIENCE:
            return
        self._last_line = line.number
        for tag, latency in zip(("backed", "unbacked"), latencies, strict=True):
            if latency != "N/A":
                self.scan.add(line, name, "latency_ms", float(latency), self.scan.run.fields | {"tag": tag})
