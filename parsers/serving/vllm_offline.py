"""`vllm bench latency` and `vllm bench throughput`, as text and as JSON.

Their JSON holds no arguments, so those that the text states are settings, which the JSON leaves open.
"""

from typing import Any

from ..format import NUMBER, Line, document, opening, rule
from .arguments import (
    NAMESPACE,
    Arguments,
    command_arguments,
    echoed,
    name_in_file,
    namespace_arguments,
    workload,
)
from .runs import BenchmarkRun, RunFormat, statistic

_ENGINE_DEFAULTS = {"tensor_parallel_size": "1", "pipeline_parallel_size": "1", "quantization": None}


class _OfflineBenchmark(RunFormat):
    def start(self) -> None:
        self.arguments: Arguments = {}
        self.engine: Arguments = {}
        self.run: BenchmarkRun | None = None

    @opening(r".*Initializing an? (?:V\d )?LLM engine (?:\(v(\S+)\) )?with config: (.*)", has="LLM engine ")
    def engine_config(self, line: Line, version: str | None, text: str) -> None:
        """Today's versions print no arguments, but their engine logs its own."""
        self.closed()
        self.engine = namespace_arguments(text) | ({"version": version} if version else {})

    def _printed_run(self, line: Line) -> BenchmarkRun:
        asked, engine = self.arguments, self.engine
        self.arguments, self.engine = {}, {}
        run = BenchmarkRun(line, self.name, model=asked.get("model") or engine.get("model"))
        if stated := engine | asked:
            changed = (
                name for name, default in _ENGINE_DEFAULTS.items() if stated.get(name, default) != default
            )
            run.settings["extra_args"] = " ".join(f"--{n.replace('_', '-')} {stated[n]}" for n in changed)
        size = asked.get("batch_size", "")
        run.settings |= {"input_shape": workload(asked), "batch_size": int(size) if size.isdigit() else None}
        if "version" in engine:
            self.state(packages={"vllm": engine["version"]})
        return run

    def _saved_run(self, line: Line) -> BenchmarkRun:
        self.closed()
        return BenchmarkRun(
            line, self.name, is_json=True, model=self.scan.model or name_in_file(self.file_name)
        )

    def closed(self) -> None:
        if self.run:
            self.report(self.run)
        self.run = None


class VllmLatency(_OfflineBenchmark):
    name, version = "vllm-latency", 1

    @opening(NAMESPACE, has="num_iters=")
    def namespace(self, line: Line, text: str) -> None:
        self.closed()
        self.arguments = namespace_arguments(text)

    @opening(echoed("latency"), has="vllm bench latency")
    def command(self, line: Line, text: str) -> None:
        self.closed()
        self.arguments = command_arguments(text)

    @opening(rf"Avg latency: ({NUMBER}) seconds")
    def mean(self, line: Line, value: str) -> None:
        self.closed()
        self.run = self._printed_run(line)
        self.run.read(line, "mean_latency", value, "s")

    @rule(rf"(\d+(?:\.\d+)?)% percentile latency: ({NUMBER}) seconds")
    def percentile(self, line: Line, percent: str, value: str) -> None:
        if self.run:
            self.run.read(line, f"{statistic(percent)}_latency", value, "s")

    @document("avg_latency", "latencies", "percentiles")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = self._saved_run(line)
        run.read(self.line_of("avg_latency"), "mean_latency", record["avg_latency"], "s", record["latencies"])
        for percent, value in record["percentiles"].items():
            run.read(self.line_of(percent), f"{statistic(percent)}_latency", value, "s")
        self.report(run)


class VllmThroughput(_OfflineBenchmark):
    name, version = "vllm-throughput", 1

    @opening(NAMESPACE, has="hf_max_batch_size=")
    def namespace(self, line: Line, text: str) -> None:
        self.arguments = namespace_arguments(text)

    @opening(echoed("throughput"), has="vllm bench throughput")
    def command(self, line: Line, text: str) -> None:
        self.arguments = command_arguments(text)

    @opening(
        rf"Throughput: ({NUMBER}) requests/s, ({NUMBER}) (?:total )?tokens/s"
        rf"(?:, ({NUMBER}) output tokens/s)?",
        has=" requests/s, ",
    )
    def result(self, line: Line, requests: str, total: str, output: str | None) -> None:
        backend = self.arguments.get("backend")
        run = self._printed_run(line)
        run.settings["backend"] = backend
        run.read(line, "request_throughput", requests, "req/s")
        run.read(line, "total_token_throughput", total, "tok/s")
        run.read(line, "output_throughput", output, "tok/s")
        self.report(run)

    @document("total_num_tokens", "requests_per_second", "tokens_per_second")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = self._saved_run(line)
        for name, metric, unit in (
            ("requests_per_second", "request_throughput", "req/s"),
            ("tokens_per_second", "total_token_throughput", "tok/s"),
        ):
            run.read(self.line_of(name), metric, record[name], unit)
        self.report(run)
