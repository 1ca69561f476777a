"""The "Serving Benchmark Result" of `vllm bench serve` and of SGLang's bench_serving, and their JSON.

The printed table is turned into the fields of the JSON, so that both are described by the same code.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ...records import Measurement
from ..format import NUMBER, Line, UnreadableError, document, opening, rule
from .arguments import NAMESPACE, Arguments, command_arguments, echoed, name_in_file, namespace_arguments
from .runs import BenchmarkRun, RunFormat, statistic
from .workloads import Lengths, failures_in, mean_lengths, number_workloads, with_workload

_FIELDS = {
    "backend": "backend",
    "successful requests": "completed",
    "failed requests": "failed",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # as SGLang spelt it until 2025
    "burstiness factor": "burstiness",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "total generated tokens (retokenized)": "total_output_tokens_retokenized",
    "request throughput (req/s)": "request_throughput",
    "request goodput (req/s)": "request_goodput",
    "input token throughput (tok/s)": "input_throughput",
    "output token throughput (tok/s)": "output_throughput",
    "total token throughput (tok/s)": "total_token_throughput",
}
_UNITS = {
    **dict.fromkeys(("request_throughput", "request_goodput"), "req/s"),
    **dict.fromkeys(("input_throughput", "output_throughput", "total_token_throughput"), "tok/s"),
}
_SHORT_UNITS = {"requests/s": "req/s", "tokens/s": "tok/s"}
_RENAMED = {
    "total_throughput": "total_token_throughput",
    "successful_requests": "completed",
}
_STATISTIC = r"(mean|median|p\d+(?:\.\d+)?)"
_PRINTED_LATENCY = re.compile(rf"{_STATISTIC} ([\w -]+) \(ms\)")
_SAVED_LATENCY = re.compile(rf"{_STATISTIC}_(\w+)_ms")
_ONLY_SGLANG = {"total_output_tokens_retokenized", "mean_e2e_latency_ms", "median_e2e_latency_ms"}
_HEADER = r" *=+ ?(Serving|Offline Throughput) Benchmark Result ?=+"


class ServingBenchmark(RunFormat):
    name, version = "vllm-or-sglang", 1

    def start(self) -> None:
        self.arguments: Arguments = {}  # these stay, since SGLang can run several rates with them
        self.announced: dict[str, Any] = {}  # by the lines before the next table
        self.waiting: Line | None = None  # where a run began that has printed no table yet
        self.table: BenchmarkRun | None = None
        self.fields: dict[str, Any] = {}
        self.lines: dict[str, Line] = {}
        self.reported: list[tuple[Lengths, list[Measurement]]] = []

    @opening(NAMESPACE, has="request_rate=")
    def namespace(self, line: Line, text: str) -> None:
        if "num_prompts" in (arguments := namespace_arguments(text)):
            self._end_table()
            self.arguments = arguments

    @opening(echoed("serve"), has="vllm bench serve")
    def command(self, line: Line, text: str) -> None:
        self._end_table()
        self.arguments = command_arguments(text)

    @opening(r"Traffic request rate: (\S+)")
    def rate(self, line: Line, rate: str) -> None:
        """vLLM's line. SGLang's is in its table, where it is padded."""
        if self.table and not self.fields.keys() - {"backend"}:
            self.row(line, "Traffic request rate", rate)
            return
        self._end_table()
        self._warn_of_waiting()
        self.announced, self.waiting = {"request_rate": rate}, line

    # A progress bar can be left on the header's line.
    @opening(_HEADER, has=" Benchmark Result")
    @opening(rf".*[\]%]{_HEADER}", has=" Benchmark Result")
    def header(self, line: Line, kind: str) -> None:
        self._end_table()
        self.table = BenchmarkRun(line, "vllm-serve" if kind == "Serving" else "sglang-offline")

    @opening(r" *Successful requests: +(\d+)")
    def first_row(self, line: Line, count: str) -> None:
        if "completed" in self.fields:
            self._end_table()
        self.table = self.table or BenchmarkRun(line, "vllm-serve")  # an excerpt may lack the header
        self.row(line, "Successful requests", count)

    @rule(r" *([A-Z][\w ()/.-]{2,60}):\s+(\S+(?: set)?)(?: \(.*\))?")
    def row(self, line: Line, label: str, value: str) -> None:
        label = label.lower()
        latency = _PRINTED_LATENCY.fullmatch(label)
        name = f"{latency[1]}_{re.sub('[ -]', '_', latency[2])}_ms" if latency else _FIELDS.get(label)
        if name and self.table:
            self.fields.setdefault(name, value)
            self.lines.setdefault(name, line)
        elif name in ("max_concurrency", "burstiness"):
            self.announced[name] = value
            self.waiting = self.waiting or line

    @rule(rf"([A-Z][\w ]{{2,60}}): ({NUMBER}) (ms|requests/s|tokens/s)")
    def row_with_unit(self, line: Line, label: str, value: str, unit: str) -> None:
        """Before vLLM 0.4 there was no table."""
        self.row(line, f"{label} ({_SHORT_UNITS.get(unit, unit)})", value)

    @opening(r"Maximum request concurrency: (\S+)")
    def concurrency(self, line: Line, value: str) -> None:
        self.row(line, "Maximum request concurrency", value)

    @rule(r" *={30,}")
    def footer(self, line: Line) -> None:
        self._end_table()

    def closed(self) -> None:
        self._end_table()

    def finish(self) -> None:
        self._warn_of_waiting()
        for row in number_workloads(self.reported)[:1]:
            self.warn(
                Line(row.line or 1, ""),
                f"runs of {row.model!r} differ in their requests' lengths, and are kept apart by their "
                "position. Keep the arguments that the tool prints in the log to give each its own name.",
            )

    @document("total_input_tokens", "completed")
    @document("total_input_tokens", "successful_requests")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        if not any("throughput" in name for name in record):
            return
        self._end_table()
        is_offline = "successful_requests" in record
        run = BenchmarkRun(line, "sglang-offline" if is_offline else "vllm-serve", is_json=True)
        server = record.get("server_info") or {}
        run.model = record.get("model_id") or server.get("served_model_name") or server.get("model_path")
        run.settings["tag"] = name_in_file(self.file_name)
        arguments = {name: str(value) for name, value in record.items() if isinstance(value, str | int)}
        self._report(run, record, {name: self.line_of(name) for name in record}, arguments)
        with suppress(ValueError):  # the client's clock, with no zone
            self.state(time=datetime.strptime(str(record.get("date")), "%Y%m%d-%H%M%S").replace(tzinfo=UTC))

    def _warn_of_waiting(self) -> None:
        if self.waiting:
            self.warn(self.waiting, "a run begins here, but prints no result")
        self.waiting = None

    def _end_table(self) -> None:
        if not (run := self.table):
            return
        printed, lines, announced = self.fields, self.lines, self.announced
        self.table, self.fields, self.lines, self.announced, self.waiting = None, {}, {}, {}, None
        asked = ("request_rate", "max_concurrency", "burstiness", "num_prompts", "backend")
        fields = {name: self.arguments[name] for name in asked if name in self.arguments} | announced
        with suppress(KeyError, ValueError):  # the table rounds the rate
            if f"{float(fields['request_rate']):.2f}" == printed["request_rate"]:
                del printed["request_rate"]
        fields |= printed
        if "backend" in printed and run.suite == "vllm-serve":
            run.suite = "sglang"
        run.model = self.arguments.get("model")
        try:
            # Other load generators count their successful requests too.
            is_padded = ":    " in run.line.text and printed.keys() - {"completed", "failed"}
            if run.line is not lines.get("completed") or is_padded or "total_input_tokens" in printed:
                self._report(run, fields, lines, self.arguments)
        except (UnreadableError, ValueError) as error:
            self.cannot_read(run.line, str(error))

    def _report(
        self, run: BenchmarkRun, fields: Mapping[str, Any], lines: Mapping[str, Line], asked: Arguments
    ) -> None:
        if run.suite == "vllm-serve" and fields.keys() & _ONLY_SGLANG:
            run.suite = "sglang"
        lines = {_RENAMED.get(name, name): line for name, line in lines.items()}
        fields = {_RENAMED.get(name, name): value for name, value in fields.items()}
        none_done = "completed" in fields and int(fields["completed"]) == 0
        for name, value in () if none_done else fields.items():
            if latency := _SAVED_LATENCY.fullmatch(name):
                metric = f"{statistic(latency[1])}_{latency[2].replace('e2e_latency', 'e2el')}_ms"
                run.read(lines[name], metric, value, "ms")
            elif name in _UNITS:
                run.read(lines[name], name, value, _UNITS[name])
        if not (run.figures or none_done):
            raise UnreadableError("it ends before any throughput or latency")
        run.failed_requests = failures_in(fields, asked)
        status = "failed_requests" if none_done or run.failed_requests else "pass"
        run.status = lines.get("failed", lines.get("completed", run.line)), status
        if rows := self.report(with_workload(run, fields, asked)):
            self.reported.append((mean_lengths(fields), rows))
