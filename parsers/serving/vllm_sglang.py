"""The "Serving Benchmark Result" of `vllm bench serve` and of SGLang's bench_serving, and their JSON.

The printed table is turned into the fields of the JSON, so that both are described by the same code.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ..format import NUMBER, Line, UnreadableError, document, opening, rule
from .arguments import (
    ENGINE,
    NAMESPACE,
    Arguments,
    command_arguments,
    echoed,
    engine_arguments,
    name_in_file,
    namespace_arguments,
)
from .runs import BenchmarkRun, RunFormat
from .serve_fields import describe, field_named, read_results, renamed, saved_metadata, sweep_overrides

_SHORT_UNITS = {"requests/s": "req/s", "tokens/s": "tok/s"}
_ASKED = (
    *("request_rate", "max_concurrency", "burstiness", "num_prompts", "backend"),
    *("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps"),
)
_HEADER = r" *=+ ?(Serving|Offline Throughput) Benchmark Result ?=+"


class _Servers:
    """Which vLLM server a run measured, in a log that holds the server's lines too."""

    def __init__(self) -> None:
        self._latest: Arguments = {}
        self._models: set[str | None] = set()  # of those that started since the last run
        self._come_first: bool | None = None

    def started(self, engine: Arguments) -> None:
        self._models.add(engine.get("model"))
        self._latest = engine if len(self._models) == 1 else {}  # of two, either may be measured

    def forget(self) -> None:
        self._latest, self._models = {}, set()

    def measured(self) -> Arguments:
        """Its engine's arguments, or none where that is in doubt."""
        if self._come_first is None:  # or else a server's log may be printed after its run
            self._come_first = bool(self._models)
        self._models = set()
        return self._latest if self._come_first else {}


class ServingBenchmark(RunFormat):
    name, version = "vllm-or-sglang", 5
    reach = 500  # a busy server's lines can come in the middle of the table

    def start(self) -> None:
        self.servers = _Servers()
        self.server_arguments: str | None = None
        self.overrides: dict[str, dict[str, str]] = {}  # a sweep's, of its server and of its benchmark
        self.is_warm_up = False
        self.announced: dict[str, Any] = {}  # by the lines before the next table
        self.waiting: Line | None = None  # where a run began that has printed no table yet
        self.table: BenchmarkRun | None = None
        self.fields: dict[str, Any] = {}
        self.lines: dict[str, Line] = {}

    @opening(r".*non-default args: \{(.*)\}", has="non-default args: ")
    def server_starts(self, line: Line, arguments: str) -> None:
        """The engine's line, which follows, lacks some of these."""
        self.server_arguments = re.sub(r"'(?:\w*port|host)': [^,]*,? ?", "", arguments)
        self.close()

    @opening(ENGINE, has="LLM engine ")
    def engine_config(self, line: Line, version: str | None, text: str) -> None:
        self.servers.started(engine_arguments(text) | {"arguments": self.server_arguments or ""})
        self.close()

    @opening(r"(Server|Benchmark) overrides: \{(.*)\}", has=" overrides: {")
    def sweep_case(self, line: Line, side: str, text: str) -> None:
        self.closed()
        pairs = namespace_arguments(
            re.sub(r"(^|, )'([\w.-]+)': ", lambda key: f"{key[1]}{key[2].replace('-', '_')}=", text)
        )
        self.overrides[side] = pairs

    @rule(r"Run Number: (-?\d+)")
    def sweep_run(self, line: Line, number: str) -> None:
        self.is_warm_up = int(number) < 0

    @opening(r"\[END (SERVER|BENCHMARK)\]", has=("[END SERVER]", "[END BENCHMARK]"))
    def sweep_case_ends(self, line: Line, side: str) -> None:
        self.closed()
        self.overrides.pop(side.title(), None)
        self.is_warm_up = False

    @opening("STARTUP TIME BENCHMARK RESULTS")
    @opening(r"Avg latency: \S+ seconds")
    @opening(r"Throughput: \S+ requests/s, .*", has=" requests/s, ")
    def offline_result(self, line: Line) -> None:
        """That engine was no server."""
        self.servers.forget()
        self.close()

    @opening(NAMESPACE, has="request_rate=")
    def namespace(self, line: Line, text: str) -> None:
        if "num_prompts" in (arguments := namespace_arguments(text)):
            self._begin(arguments)

    @opening(echoed("serve"), has="vllm bench serve")
    def command(self, line: Line, text: str) -> None:
        pairs = re.search(r"--metadata((?: +[\w-]+=\S+)+)", text)
        self._begin(command_arguments(text) | {"metadata": str(pairs[1].split() if pairs else [])})

    @rule(r"First model name: .*, first model id: (.+)")
    def found_model(self, line: Line, model: str) -> None:
        self.arguments["model"] = model

    @opening(
        r"ValueError: (?:Initial test run|Warmup) failed - Please make sure benchmark .*",
        has=" failed - Please make sure benchmark ",
    )
    def refused(self, line: Line) -> None:
        self.closed()
        run = BenchmarkRun(line, "sglang" if "Warmup" in line.text else "vllm-serve", status=(line, "failed"))
        self._describe_printed(run, self._asked_fields())
        self.report(run)
        self.arguments = {}

    @opening(r"Traffic ramp-up strategy: (\w+)\.")
    def ramp_up(self, line: Line, strategy: str) -> None:
        self._announce(line, {"ramp_up_strategy": strategy})

    @rule(r"Will increase RPS from (\d+) to (\d+) RPS .*")
    def ramp(self, line: Line, first: str, last: str) -> None:
        self.announced |= {"ramp_up_start_rps": first, "ramp_up_end_rps": last}

    @opening(r"Traffic request rate: (\S+)(?: RPS\.)?")
    def rate(self, line: Line, rate: str) -> None:
        """vLLM's line. SGLang's is in its table, where it is padded."""
        if self.table and not self.fields.keys() - {"backend"}:
            self.row(line, "Traffic request rate", rate)
        else:
            self._announce(line, {"request_rate": rate})

    # A progress bar can be left on the header's line.
    @opening(_HEADER, has=" Benchmark Result")
    @opening(rf".*[\]%]{_HEADER}", has=" Benchmark Result")
    def header(self, line: Line, kind: str) -> None:
        self.closed()
        self.table = BenchmarkRun(line, "vllm-serve" if kind == "Serving" else "sglang-offline")

    @opening(r" *Successful requests: +(\d+)")
    def first_row(self, line: Line, count: str) -> None:
        if "completed" in self.fields:
            self.closed()
        self.table = self.table or BenchmarkRun(line, "vllm-serve")  # an excerpt may lack the header
        self.row(line, "Successful requests", count)

    @rule(r" *Successful requests: +(\d+)/(\d+)")
    def share_done(self, line: Line, done: str, asked: str) -> None:
        """SGLang's benchmark of diffusion models."""
        self.row(line, "Successful requests", done)
        self.row(line, "Failed requests", str(int(asked) - int(done)))

    @opening(rf"Average latency: ({NUMBER}) s")
    def average(self, line: Line, seconds: str) -> None:
        """Before vLLM 0.3, the result was a few plain lines."""
        before = self.line_before(line)
        if before and (rate := re.search(rf"Throughput: ({NUMBER}) requests/s$", before.text)):
            self.closed()
            self.table = BenchmarkRun(line, "vllm-serve")
            self.fields = {"request_throughput": rate[1], "mean_latency_s": seconds}
            self.lines = {"request_throughput": before, "mean_latency_s": line}

    @rule(rf"Average latency (per (?:output )?token): ({NUMBER}) s")
    def average_per_token(self, line: Line, kind: str, seconds: str) -> None:
        self._keep(line, f"mean_latency_{kind.replace(' ', '_')}_s", seconds)

    @rule(r" *([A-Z][\w ()/.-]{2,60}):\s+(\S+(?: set)?)(?: \(.*\))?")
    def row(self, line: Line, label: str, value: str) -> None:
        name = field_named(label.lower())
        if name in (*_ASKED, "model_id", "task") and "request_throughput" in self.fields:
            self.closed()  # it had no footer, and this line is about the next run
        if name and self.table:
            self._keep(line, name, value)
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
        if self.table:
            self.close()

    def finish(self) -> None:
        self._warn_of_waiting()

    @document("total_input_tokens", "completed")
    @document("total_input_tokens", "successful_requests")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        if not any("throughput" in name for name in record):
            return
        self.closed()
        if record.get("run_number") == -1:  # a sweep's warm-up
            self.scan.is_description = self.scan.recognised = True
            return
        is_offline = "successful_requests" in record
        run = BenchmarkRun(line, "sglang-offline" if is_offline else "vllm-serve", is_json=True)
        server = record.get("server_info") or {}
        run.model = record.get("model_id") or server.get("served_model_name") or server.get("model_path")
        plain = ((name, value) for name, value in record.items() if isinstance(value, str | int | float))
        asked = {name.replace("-", "_"): str(value) for name, value in plain}
        run.settings["tag"] = sweep_overrides(asked) or name_in_file(self.file_name)
        asked["metadata"] = saved_metadata(asked)
        read_results(run, record, {name: self.line_of(name) for name in record}, asked)
        describe(run, renamed(record), asked, server)
        self.report(run)
        with suppress(ValueError):  # the client's clock, with no zone
            self.state(time=datetime.strptime(str(record.get("date")), "%Y%m%d-%H%M%S").replace(tzinfo=UTC))

    def _begin(self, arguments: Arguments) -> None:
        self.closed()
        self._warn_of_waiting()
        self.arguments, self.announced = arguments, {}

    def _announce(self, line: Line, traffic: dict[str, str]) -> None:
        self.closed()
        self._warn_of_waiting()
        self.announced, self.waiting = traffic, line

    def _keep(self, line: Line, name: str, value: str) -> None:
        if self.table:
            self.fields.setdefault(name, value)
            self.lines.setdefault(name, line)

    def _warn_of_waiting(self) -> None:
        if self.waiting:
            self.warn(self.waiting, "a run begins here, but prints no result")
        self.waiting = None

    def _asked_fields(self) -> dict[str, Any]:
        return {name: self.arguments[name] for name in _ASKED if name in self.arguments} | self.announced

    def closed(self) -> None:
        if not (run := self.table):
            return
        printed, lines, fields = self.fields, self.lines, self._asked_fields()
        self.table, self.fields, self.lines, self.announced, self.waiting = None, {}, {}, {}, None
        with suppress(KeyError, ValueError):  # the table rounds the rate
            if f"{float(fields['request_rate']):.2f}" == printed["request_rate"]:
                del printed["request_rate"]
        fields |= printed
        if "backend" in printed and run.suite == "vllm-serve":
            run.suite = "sglang"
        # Other load generators count their successful requests too.
        is_padded = ":    " in run.line.text and printed.keys() - {"completed", "failed"}
        if run.line is lines.get("completed") and not (is_padded or "total_input_tokens" in printed):
            return
        try:
            read_results(run, fields, lines, self.arguments)
            self._describe_printed(run, fields)
            if not self.is_warm_up:
                self.report(run)
        except (UnreadableError, ValueError) as error:
            self.cannot_read(run.line, str(error))
        if run.suite == "vllm-serve":  # SGLang can run several rates with one set of arguments
            self.arguments = {}

    def _describe_printed(self, run: BenchmarkRun, fields: Mapping[str, Any]) -> None:
        asked, engine = self.arguments, self.servers.measured()
        named = fields.get("model_id") or asked.get("model") or asked.get("tokenizer")
        run.model = named or self.scan.model or engine.get("model")
        varied = {"run_number": "", **self.overrides.get("Server", {}), **self.overrides.get("Benchmark", {})}
        run.settings["tag"] = sweep_overrides(varied)
        describe(run, fields, asked, engine)
