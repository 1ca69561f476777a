"""PyTorch's operator_benchmark: its text, and the CSV that it writes."""

import re

from ..csv_lines import csv_cells
from ..format import NUMBER, Format, Line, opening, rule
from ..scan import Fields

SUITE = "operator_benchmark"


def case_named(name: str, *, backward: bool) -> tuple[str, Fields]:
    """A case's model and settings. Only files add "_BACKWARD" to its name."""
    return name.removesuffix("_BACKWARD"), {"suite": SUITE, "mode": "train" if backward else "eval"}


class OperatorBenchmark(Format):
    may_omit = "backend"
    name, version = SUITE, 3

    def start(self) -> None:
        self._case = self._backend = ""
        self._backward = False
        self._columns: list[str] = []

    @opening(
        r"# Benchmarking (?:PyTorch|Caffe2): \S+", has=["# Benchmarking PyTorch", "# Benchmarking Caffe2"]
    )
    def operator(self, line: Line) -> None:
        self._case = self._backend = ""

    @rule(r"# Mode: (\w+)")
    def backend(self, line: Line, mode: str) -> None:
        self._backend = mode.lower()

    @rule(r"# Name: (.+)")
    def case(self, line: Line, name: str) -> None:
        self._case = name

    @rule(rf"(?:Run: \d+, )?(Forward|Backward) Execution Time \((\w+)\) : ({NUMBER})")
    def time(self, line: Line, direction: str, unit: str, number: str) -> None:
        self._backward = direction == "Backward"
        self._sample(line, "latency", float(number), unit)

    @rule(rf"Peak Memory \(KB\) : ({NUMBER})")
    def memory(self, line: Line, number: str) -> None:
        self._sample(line, "peak_memory", float(number), "KiB")

    @rule(rf"Memory Bandwidth \(GB/s\) : ({NUMBER})")
    def bandwidth(self, line: Line, number: str) -> None:
        self._sample(line, "memory_bandwidth", float(number), "GB/s")

    def _sample(self, line: Line, metric: str, value: float, unit: str) -> None:
        if self._case:
            model, settings = case_named(self._case, backward=self._backward)
            self.sample(line, model, metric, value, unit=unit, backend=self._backend or None, **settings)

    @opening(r'"?Benchmarking Framework"?([,;\t]).*Case Name.*', has="Benchmarking Framework")
    def header(self, line: Line, separator: str) -> None:
        self._separator = separator
        self._columns = self._cells(line.text)

    @rule(r'("?(?:PyTorch|Caffe2)"?[,;\t].*)')
    def row(self, line: Line, text: str) -> None:
        if not self._columns:
            return
        row = dict(zip(self._columns, self._cells(text), strict=True))
        model, settings = case_named(row["Case Name"], backward=row["run_backward"].lower() == "true")
        for column, metric, unit in (
            ("Execution Time", "latency", "us"),
            ("Peak Memory (KB)", "peak_memory", "KiB"),
        ):
            if model and re.fullmatch(NUMBER, number := row.get(column, "").replace(",", ".")):
                self.add(line, model, metric, float(number), unit=unit, **settings)
            elif metric == "latency":
                self.warn(line, "skipped a row that lacks a name or a time")

    def _cells(self, text: str) -> list[str]:
        return [cell.strip() for cell in csv_cells(text, self._separator)]
