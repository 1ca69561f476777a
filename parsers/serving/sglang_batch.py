"""SGLang's bench_one_batch: the prefill and decode of one fixed batch, as text and as JSON Lines."""

from typing import Any

from ..format import NUMBER, Line, document, opening, rule
from .runs import BenchmarkRun, RunFormat

# Each phase's latency and throughput, by their names in the JSON.
_METRICS = {
    "Prefill": ("prefill_latency", "prefill_throughput"),
    "Decode": ("median_decode_latency", "median_decode_throughput"),
    "Total": ("total_latency", "overall_throughput"),
}


class SglangOneBatch(RunFormat):
    name, version = "sglang-one-batch", 1

    def start(self) -> None:
        self.run: BenchmarkRun | None = None
        self.is_warm_up = False

    @opening(r"(Warmup|Benchmark) \.\.\.", has=("Warmup ...", "Benchmark ..."))
    def stage(self, line: Line, name: str) -> None:
        self.finish()
        self.is_warm_up = name == "Warmup"

    @opening(rf"(Prefill)\. latency: +({NUMBER}) s, throughput: +({NUMBER}) token/s")
    @rule(rf"(Decode)\. +median latency: +({NUMBER}) s, median throughput: +({NUMBER}) token/s")
    @rule(rf"(Total)\. latency: +({NUMBER}) s, throughput: +({NUMBER}) token/s")
    def phase(self, line: Line, name: str, latency: str, throughput: str) -> None:
        if name == "Prefill" and not self.is_warm_up:
            self.finish()
            self.run = BenchmarkRun(line, self.name)
        if run := self.run:
            run.read(line, _METRICS[name][0], latency, "s")
            run.read(line, _METRICS[name][1], throughput, "tok/s")

    @rule(r"Decode(?: \d+)?\. Batch size: (\d+), .*")
    def step(self, line: Line, size: str) -> None:
        if self.run:
            self.run.settings["batch_size"] = int(size)

    @document("prefill_throughput", "prefill_latency", "batch_size", "input_len")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.finish()
        # The text states no lengths, so they are a setting.
        shape = f"{record['input_len']}/{record['output_len']}"
        run = BenchmarkRun(line, self.name, is_json=True)
        run.settings = {"batch_size": int(record["batch_size"]), "input_shape": shape}
        for latency, throughput in _METRICS.values():
            run.read(line, latency, record.get(latency), "s")
            run.read(line, throughput, record.get(throughput), "tok/s")
        self.report(run)

    def finish(self) -> None:
        if self.run:
            self.report(self.run)
        self.run = None
