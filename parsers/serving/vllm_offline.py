"""`vllm bench latency`, `throughput` and `startup`, as text and as JSON.

Their JSON holds no arguments but, lately, the model. So it leaves the settings open, and has no lengths.
"""

import re
from typing import Any

from ..format import NUMBER, Line, document, opening, rule
from ..rules import command_rule
from .arguments import (
    ENGINE,
    ENGINE_DETAILS,
    LENGTHS,
    NAMESPACE,
    Arguments,
    asked_lengths,
    echoed,
    engine_arguments,
    name_in_arguments,
    name_in_file,
    namespace_arguments,
)
from .runs import BenchmarkRun, RunFormat, statistic
from .serve_fields import sweep_overrides

_DEFAULTS = {
    "tensor_parallel_size": "1",
    "pipeline_parallel_size": "1",
    "data_parallel_size": "1",
    "quantization": None,
    "dataset_name": "random",
}
_DETAILS = (*ENGINE_DETAILS, "num_prompts", "n", "use_beam_search", "dataset_path", "async_engine", "command")
_PRECISE_RATE = 0.25  # requests a second, from which two decimals are enough to divide by


class _OfflineBenchmark(RunFormat):
    may_omit = f"tag backend batch_size extra_args {LENGTHS}"

    def start(self) -> None:
        self.engine: Arguments = {}

    @opening(ENGINE, has="LLM engine ")
    def engine_config(self, line: Line, version: str | None, text: str) -> None:
        """Today's versions print no arguments, but their engine logs its own."""
        self.closed()
        self.engine = engine_arguments(text) | ({"version": version} if version else {})

    def _printed_run(self, line: Line) -> BenchmarkRun:
        self.closed()
        asked, engine = _as_run(self.arguments), self.engine
        self.arguments, self.engine = {}, {}
        run = BenchmarkRun(line, self.name, model=asked.get("model") or engine.get("model"))
        if stated := engine | asked:
            changed = [name for name, usual in _DEFAULTS.items() if stated.get(name, usual) != usual]
            run.settings["extra_args"] = " ".join(f"--{n.replace('_', '-')} {stated[n]}" for n in changed)
        run.params |= asked_lengths(asked)
        if run.params:
            run.may_omit = "tag backend batch_size"
        run.details = {name: stated[name] for name in _DETAILS if name in stated}
        size = asked.get("batch_size", "")
        run.settings |= {"batch_size": int(size) if size.isdigit() else None, "tag": name_in_arguments(asked)}
        if "version" in engine:
            self.state(packages={"vllm": engine["version"]})
        return run

    def _saved_run(self, line: Line, record: dict[str, Any]) -> BenchmarkRun:
        self.closed()
        test = name_in_file(self.file_name)
        if model := record.get("model_id"):
            return BenchmarkRun(line, self.name, is_json=True, model=model, settings={"tag": test})
        return BenchmarkRun(line, self.name, is_json=True, model=self.scan.model or test)

    def closed(self) -> None:
        if self.run:
            self.report(self.run)
        self.run = None


class VllmLatency(_OfflineBenchmark):
    name, version = "vllm-latency", 4

    @opening(NAMESPACE, has="num_iters=")
    def namespace(self, line: Line, text: str) -> None:
        self.closed()
        self.arguments = namespace_arguments(text) | {"command": self.arguments.get("command", "")}

    command = command_rule(echoed("latency"), has="vllm bench latency")

    @opening(rf"Avg latency: ({NUMBER}) seconds")
    def mean(self, line: Line, value: str) -> None:
        self.run = self._printed_run(line)
        self.run.read(line, "mean_latency", value, "s")

    @rule(rf"(\d+(?:\.\d+)?)% percentile latency: ({NUMBER}) seconds")
    def percentile(self, line: Line, percent: str, value: str) -> None:
        if self.run:
            self.run.read(line, f"{statistic(percent)}_latency", value, "s")

    @document("avg_latency", "latencies", "percentiles")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = self._saved_run(line, record)
        run.read(self.line_of("avg_latency"), "mean_latency", record["avg_latency"], "s", record["latencies"])
        for percent, value in record["percentiles"].items():
            run.read(self.line_of(percent), f"{statistic(percent)}_latency", value, "s")
        self.report(run)


class VllmThroughput(_OfflineBenchmark):
    name, version = "vllm-throughput", 4

    @opening(NAMESPACE, has="hf_max_batch_size=")
    def namespace(self, line: Line, text: str) -> None:
        self.arguments = namespace_arguments(text) | {"command": self.arguments.get("command", "")}

    command = command_rule(echoed("throughput"), has="vllm bench throughput")

    @opening(
        rf"Throughput: ({NUMBER}) requests/s, ({NUMBER}) (?:total )?tokens/s"
        rf"(?:, ({NUMBER}) output tokens/s)?",
        has=" requests/s, ",
    )
    def result(self, line: Line, requests: str, total: str, output: str | None) -> None:
        backend, prompts = self.arguments.get("backend"), self.arguments.get("num_prompts", "")
        run = self.run = self._printed_run(line)
        run.settings["backend"] = backend
        run.read(line, "request_throughput", requests, "req/s")
        run.read(line, "total_token_throughput", total, "tok/s")
        run.read(line, "output_throughput", output, "tok/s")
        run.work["requests"] = int(prompts) if prompts.isdigit() else None
        if float(requests) >= _PRECISE_RATE:
            run.work["tokens_per_request"] = round(float(total) / float(requests))

    @rule(r"Total num (prompt|output) tokens: +(\d+)")
    def tokens(self, line: Line, kind: str, count: str) -> None:
        if not self.run:
            return
        work = self.run.work
        work["input_tokens" if kind == "prompt" else "output_tokens"] = int(count)
        if kind == "output" and (total := (work.get("input_tokens") or 0) + int(count)):
            if requests := work["requests"]:
                work["tokens_per_request"] = round(total / requests)
            elif size := work.get("tokens_per_request"):
                work["requests"] = round(total / size)

    @document("total_num_tokens", "requests_per_second", "tokens_per_second")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = self._saved_run(line, record)
        requests, tokens = record["requests_per_second"], record["tokens_per_second"]
        run.read(self.line_of("requests_per_second"), "request_throughput", requests, "req/s")
        run.read(self.line_of("tokens_per_second"), "total_token_throughput", tokens, "tok/s")
        run.work = {"requests": record.get("num_requests"), "tokens_per_request": round(tokens / requests)}
        self.report(run)


class VllmStartup(_OfflineBenchmark):
    name, version = "vllm-startup", 1

    phase = measured = ""  # such as "cold" and "compilation"

    command = command_rule(echoed("startup"), has="vllm bench startup")

    @opening("STARTUP TIME BENCHMARK RESULTS")
    def title(self, line: Line) -> None:
        self.run = self._printed_run(line)

    @rule(r"(COLD|WARM) STARTUP:")
    def heading(self, line: Line, phase: str) -> None:
        self.phase = phase.lower()

    @rule(rf"Avg (?:total )?([a-z ]+) time: +({NUMBER}) seconds")
    def mean(self, line: Line, measured: str, value: str) -> None:
        self._read(line, "mean", measured, value)

    @rule(r"([A-Z][a-z ]+) time percentiles:")
    def percentiles(self, line: Line, measured: str) -> None:
        self.measured = measured.lower()

    @rule(rf" *(\d+)%: +({NUMBER}) seconds")
    def percentile(self, line: Line, percent: str, value: str) -> None:
        self._read(line, statistic(percent), self.measured, value)

    def _read(self, line: Line, name: str, measured: str, value: str) -> None:
        if self.run:
            self.run.read(line, f"{name}_{self.phase}_{measured.replace(' ', '_')}_time", value, "s")

    @document("avg_cold_startup_time", "cold_startup_times")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        run = self._saved_run(line, record)
        run.settings["tag"] = sweep_overrides(record)
        for key, value in record.items():
            if found := re.fullmatch(r"avg_(\w+)_time", key):
                run.read(
                    self.line_of(key), f"mean_{found[1]}_time", value, "s", record.get(f"{found[1]}_times")
                )
            elif found := re.fullmatch(r"(\w+)_percentiles", key):
                for percent, time in value.items():
                    run.read(self.line_of(percent), f"{statistic(percent)}_{found[1]}_time", time, "s")
        self.report(run)


def _as_run(asked: Arguments) -> Arguments:
    """Without a file, the prompts are random whatever data set is named, and its own lengths come first."""
    if asked.keys() & {"dataset", "dataset_path"}:
        return {"dataset_name": "sharegpt"} | asked
    dataset = asked.get("dataset_name", "sharegpt").replace("sharegpt", "random")
    own = {name.removeprefix("random_"): asked[name] for name in asked if name.startswith("random_")}
    return asked | own | {"dataset_name": dataset} if asked else {}
