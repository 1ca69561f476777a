"""SGLang's benchmarks of one fixed batch, in an engine or through a server, as text and as JSON Lines."""

import math
import re
from typing import Any

from ..format import NUMBER, Line, document, opening, rule
from ..rules import command_rule
from ..shell import python_command
from .runs import BenchmarkRun, RunFormat

# Each phase's latency and throughput, by their names in the JSON.
_METRICS = {
    "Prefill": ("prefill_latency", "prefill_throughput"),
    "Decode": ("median_decode_latency", "median_decode_throughput"),
    "Total": ("total_latency", "overall_throughput"),
}
_OF_SERVER = {
    **dict.fromkeys(("latency", "last_ttft"), "s"),
    **dict.fromkeys(
        ("input_throughput", "output_throughput", "overall_throughput", "last_gen_throughput"), "tok/s"
    ),
}


class SglangOneBatch(RunFormat):
    may_omit = "input_len output_len"  # only the JSON states them
    name, version = "sglang-one-batch", 3

    def start(self) -> None:
        self.tokens: dict[str, tuple[float, float]] = {}  # the least and most that each phase can have had
        self.is_warm_up = False

    @opening(r"(Warmup|Benchmark) \.\.\.", has=("Warmup ...", "Benchmark ..."))
    def stage(self, line: Line, name: str) -> None:
        self.closed()
        self.is_warm_up = name == "Warmup"

    @opening(rf"(Prefill)\. latency: +({NUMBER}) s, throughput: +({NUMBER}) token/s")
    @rule(rf"(Decode)\. +(?:median|avg) latency: +({NUMBER}) s, \w+ throughput: +({NUMBER}) token/s")
    @rule(rf"(Total)\. latency: +({NUMBER}) s, throughput: +({NUMBER}) token/s")
    def phase(self, line: Line, name: str, latency: str, throughput: str) -> None:
        if name == "Prefill" and not self.is_warm_up:
            self.closed()
            self.run = BenchmarkRun(line, self.name)
        if run := self.run:
            self.tokens[name] = _product(latency, throughput)
            statistic = "mean" if " avg " in line.text else "median"
            of_latency, of_throughput = (metric.replace("median", statistic) for metric in _METRICS[name])
            run.read(line, of_latency, latency, "s")
            run.read(line, of_throughput, throughput, "tok/s")
            if name == "Total":
                self.closed()

    @rule(r"Decode(?: \d+)?\.(?: Batch size: (\d+),)? +latency: .*")
    def step(self, line: Line, size: str | None) -> None:
        if self.run and size:
            self.run.settings["batch_size"] = int(size)

    @document("prefill_throughput", "prefill_latency", "batch_size", "input_len")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        size, inputs, outputs = (int(record[name]) for name in ("batch_size", "input_len", "output_len"))
        run = BenchmarkRun(line, self.name, is_json=True, settings={"batch_size": size})
        run.params = {"input_len": inputs, "output_len": outputs}
        run.work = {"requests": size, "input_tokens": size * inputs, "output_tokens": size * outputs}
        for latency, throughput in _METRICS.values():
            run.read(line, latency, record.get(latency), "s")
            run.read(line, throughput, record.get(throughput), "tok/s")
        self.report(run)

    def closed(self) -> None:
        """The text states no lengths, but each latency times its throughput is a number of tokens."""
        run, tokens = self.run, self.tokens
        self.run, self.tokens = None, {}
        if not run:
            return
        if not (size := run.settings.get("batch_size") or _batch_size(run, tokens)):
            self.cannot_read(run.line, "it ends before showing the size of its batch")
            return
        run.settings["batch_size"] = run.work["requests"] = size
        if inputs := max(_lengths(tokens["Prefill"], size), key=_roundness, default=None):
            run.work["input_tokens"] = size * inputs
            # The total has only three decimals, which often leaves the output's length open.
            if "Total" in tokens and len(both := _lengths(tokens["Total"], size)) == 1:
                run.work["output_tokens"] = size * (both[0] - inputs)
        self.report(run)


class SglangOneBatchServer(RunFormat):
    name, version = "sglang-one-batch-server", 1

    def start(self) -> None:
        self.is_warm_up = False

    command = command_rule(
        python_command(r"sglang\.bench_one_batch_server|bench_one_batch_server\.py"),
        has="bench_one_batch_server",
    )

    @opening(r"=+ Warmup (Begin|End) +=+", has="= Warmup ")
    def warm_up(self, line: Line, edge: str) -> None:
        self.closed()
        self.is_warm_up = edge == "Begin"

    @opening(r"input_len: (\d+)", starts=["input_len: "])
    def inputs(self, line: Line, length: str) -> None:
        self.closed()
        before = self.line_before(line)
        if not self.is_warm_up and before and (size := re.match(r"batch size: (\d+)", before.text)):
            asked = self.arguments.get("model_path") or self.arguments.get("model")
            self.run = BenchmarkRun(
                line, self.name, model=None if asked == "None" else asked, may_omit="label"
            )
            self.run.settings["batch_size"], self.run.params["input_len"] = int(size[1]), length
            self.run.details["command"] = self.arguments.get("command")

    @rule(r"output_len: (\d+)")
    def outputs(self, line: Line, length: str) -> None:
        if self.run:
            self.run.params["output_len"] = length

    @rule(r"([a-z_ ]+): (\d+\.\d+) (?:s|tok/s)")
    def row(self, line: Line, label: str, value: str) -> None:
        metric = "last_ttft" if label == "ttft" else label.replace("generation", "gen").replace(" ", "_")
        if self.run and "output_len" in self.run.params and metric in _OF_SERVER:
            self.run.read(line, metric, value, _OF_SERVER[metric])

    def closed(self) -> None:
        if self.run:
            self.report(self.run)
        self.run = None

    @document("overall_throughput", "latency", "run_name", "batch_size", "input_len", "output_len")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        run = BenchmarkRun(line, self.name, is_json=True, settings={"batch_size": record["batch_size"]})
        run.params = {name: record[name] for name in ("input_len", "output_len")}
        run.params["label"] = None if record["run_name"] == "default" else record["run_name"]
        for metric, unit in _OF_SERVER.items():
            # With one output token there is no decoding to time, and -1 stands for a gauge that was not read.
            if record.get(metric, 0) > 0 and (metric, record["output_len"]) != ("output_throughput", 1):
                run.read(line, metric, record[metric], unit)
        self.report(run)


def _product(latency: str, throughput: str) -> tuple[float, float]:
    """The bounds that the rounding of the two leaves."""
    (a, da), (b, db) = [(float(n), 0.5 / 10 ** len(n.partition(".")[2])) for n in (latency, throughput)]
    return (a - da) * (b - db), (a + da) * (b + db)


def _batch_size(run: BenchmarkRun, tokens: dict[str, tuple[float, float]]) -> int:
    if "Decode" in tokens:
        return round(sum(tokens["Decode"]) / 2)
    if "Total" not in tokens:
        return 0
    # With one output token, both throughputs are over the prefill's time.
    latency, prefill, overall = (run.figures[m][1] for m in (*_METRICS["Prefill"], "overall_throughput"))
    return max(round((overall - prefill) * latency), 0)


def _lengths(tokens: tuple[float, float], batch_size: int) -> range:
    low, high = (math.ceil(tokens[0] / batch_size), math.floor(tokens[1] / batch_size))
    return range(max(low, 1), min(high, low + 1000) + 1)


def _roundness(length: int) -> int:
    return max(math.gcd(length, 2**20), math.gcd(length, 10**6))
