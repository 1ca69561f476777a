"""The results of a vLLM or SGLang server's benchmark, by the keys of their JSON."""

import re
from collections.abc import Mapping
from typing import Any

from ..format import Line, UnreadableError
from .arguments import Arguments
from .runs import BenchmarkRun, statistic
from .workloads import failures_in

_FIELDS = {
    "backend": "backend",
    "model": "model_id",
    "task": "task",
    "successful requests": "completed",
    "failed requests": "failed",
    "traffic request rate": "request_rate",
    "request rate": "request_rate",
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
    "input throughput (inputs/s)": "input_sequence_throughput",
    "input token throughput (tok/s)": "input_throughput",
    "output token throughput (tok/s)": "output_throughput",
    "total token throughput (tok/s)": "total_token_throughput",
}
_UNITS = {
    **dict.fromkeys(("request_throughput", "request_goodput"), "req/s"),
    **dict.fromkeys(("input_throughput", "output_throughput", "total_token_throughput"), "tok/s"),
    "input_sequence_throughput": "items/s",
}
_RENAMED = {
    "total_throughput": "total_token_throughput",
    "successful_requests": "completed",
    "request_inthroughput": "request_throughput",  # as vLLM 0.3 spelt it
    "probe_median_e2el_ms": "median_probe_e2el_ms",
    "probe_p99_e2el_ms": "p99_probe_e2el_ms",
}
_STATISTIC = r"(mean|median|p\d+(?:\.\d+)?)"
_PRINTED_LATENCY = re.compile(rf"{_STATISTIC} ([\w .-]+) \(ms\)")
_DIFFUSION_LATENCY = re.compile(rf"latency {_STATISTIC} \(s\)")
_SAVED_LATENCY = re.compile(rf"{_STATISTIC}_(\w+)_(ms|s)")
_ONLY_SGLANG = {"task", "total_output_tokens_retokenized", "mean_e2e_latency_ms", "median_e2e_latency_ms"}


def read_results(
    run: BenchmarkRun, fields: Mapping[str, Any], lines: Mapping[str, Line], asked: Arguments
) -> None:
    if run.suite == "vllm-serve" and fields.keys() & _ONLY_SGLANG:
        run.suite = "sglang"
    fields, lines = renamed(fields), renamed(lines)
    none_done = "completed" in fields and int(fields["completed"]) == 0
    for name, value in () if none_done else fields.items():
        if (latency := _SAVED_LATENCY.fullmatch(name)) and (latency[3] == "ms" or "latency" in name):
            kind, unit = latency[2].replace("e2e_latency", "e2el"), latency[3]
            metric = f"{statistic(latency[1])}_{kind}" + "_ms" * (unit == "ms")
            run.read(lines[name], metric, value, unit)
        elif name in _UNITS:
            run.read(lines[name], name, value, _UNITS[name])
    if not (run.figures or none_done):
        raise UnreadableError("it ends before any throughput or latency")
    run.failed_requests = failures_in(fields, asked)
    status = "failed_requests" if none_done or run.failed_requests else "pass"
    run.status = lines.get("failed", lines.get("completed", run.line)), status


def renamed(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(name, name): value for name, value in fields.items()}


def field_named(label: str) -> str | None:
    """The JSON's key for a label in lower case."""
    if latency := _PRINTED_LATENCY.fullmatch(label):
        return f"{latency[1]}_{re.sub('[ -]', '_', latency[2].replace('incl.', 'including'))}_ms"
    if latency := _DIFFUSION_LATENCY.fullmatch(label):
        return f"{latency[1]}_latency_s"
    return _FIELDS.get(label)
