"""trtllm-bench, for throughput and for latency: its printed report, and that of `--report_json`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ...core.metrics import words_of
from ..format import NUMBER, Line, document, opening, rule
from ..labelled_lines import split_unit
from ..rules import command_rule
from ..shell import shown
from .arguments import Arguments
from .runs import BenchmarkRun, RunFormat, statistic

# Each metric's unit, its key in the JSON, and the words of its printed label.
_METRICS = {
    "request_throughput": ("req/s", "request_throughput_req_s", "request throughput"),
    "output_throughput": (
        "tok/s",
        "system_output_throughput_tok_s",
        "total output throughput|token throughput",
    ),
    "total_token_throughput": ("tok/s", "system_total_throughput_tok_s", "total token throughput"),
    "output_throughput_per_user": ("tok/s/user", "output_throughput_per_user_tok_s", "per user output thr.*"),
    "output_throughput_per_gpu": ("tok/s/gpu", "output_throughput_per_gpu_tok_s", "per gpu output thr.*"),
    "output_speed_per_user": ("tok/s/user", "token_output_speed_tok_s", "per user output speed.*"),
    "total_latency": ("ms", "total_latency_ms", "total latency"),
    "mean_e2el_ms": ("ms", "avg_request_latency_ms", "average request latency"),
    "mean_ttft_ms": ("ms", "avg_ttft_ms", "average time to first token.*"),
    "mean_tpot_ms": ("ms", "avg_tpot_ms", "average time per output token.*"),
}
_PERCENTILES = {
    "e2el": "request_latency_percentiles_ms",
    "ttft": "ttft_percentiles",
    "tpot": "tpot_percentiles",
}
# The JSON's keys for the printed labels that they do not spell.
_KEYS = {
    "number_of_requests": "num_requests",
    "average_input_length": "avg_input_length",
    "average_output_length": "avg_output_length",
    "max_runtime_batch_size": "max_batch_size",
    "max_runtime_tokens": "max_num_tokens",
    "tensor_rt_llm_version": "version",
}
_LABELS = ("tp_size", "pp_size", "ep_size", "quantization")
_DETAILS = ("dtype", "kv_cache_dtype", "max_batch_size", "max_num_tokens")


class TrtllmBench(RunFormat):
    name, version = "trtllm-bench", 1

    def start(self) -> None:
        self.fields: dict[str, str] = {}
        self.titles: set[str] = set()
        self.breakdown: str | None = None  # the latency whose percentiles follow

    command = command_rule(shown("trtllm-bench"), has="trtllm-bench")

    @opening(
        r" *= (ENGINE DETAILS|[A-Z]+ BACKEND|REQUEST DETAILS|PERFORMANCE OVERVIEW)",
        has=("= ENGINE DETAILS", "= PYTORCH BACKEND", "= REQUEST DETAILS", "= PERFORMANCE OVERVIEW"),
    )
    def section(self, line: Line, title: str) -> None:
        if title in self.titles or (self.run and self.run.figures):
            self.closed()
        self.titles.add(title)
        self.run = self.run or BenchmarkRun(line, self.name)
        if title.endswith(("BACKEND", "ENGINE DETAILS")):
            self.fields["backend"] = title.split()[0].lower().replace("engine", "trt")

    @rule(r" *-- (.*) Breakdown.*")
    def heading(self, line: Line, words: str) -> None:
        found = re.search(r"TTFT|TPOT|^Request Latency", words)
        self.breakdown = found and found[0].lower().replace("request latency", "e2el")

    # The tag in brackets may have been taken for a prefix.
    @rule(rf" *(?:\[\w+\] )?(P\d+) *: ({NUMBER})")
    def percentile(self, line: Line, percent: str, value: str) -> None:
        if self.run and self.breakdown:
            self.run.read(line, _percentile(percent, self.breakdown), value, "ms")

    @rule(r" *([A-Z][^:]{2,60}):\s+(\S+)")
    def row(self, line: Line, label: str, value: str) -> None:
        if not self.run:
            return
        key, metric, unit = _meaning_of(label)
        if metric and re.fullmatch(NUMBER, value):
            self.run.read(line, metric, value, unit)
        self.fields.setdefault(key, value)

    def closed(self) -> None:
        run, fields = self.run, self.fields
        self.run, self.fields, self.titles, self.breakdown = None, {}, set(), None
        if run and run.figures:
            asked, self.arguments = self.arguments, {}
            self._report(run, fields, asked)

    @document("world_info", "request_info", "performance", "engine")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        run = BenchmarkRun(line, self.name, is_json=True)
        results = record["performance"] | (record.get("streaming_metrics") or {})
        for metric, (unit, key, _) in _METRICS.items():
            run.read(self.line_of(key), metric, results.get(key), unit)
        for kind, key in _PERCENTILES.items():
            for name, value in (results.get(key) or {}).items():
                if name.startswith("p"):
                    run.read(self.line_of(key), _percentile(name, kind), value, "ms")
        self._report(run, record["engine"] | record["world_info"] | record["request_info"], {})

    def _report(self, run: BenchmarkRun, fields: Mapping[str, Any], asked: Arguments) -> None:
        stated = {name: str(value) for name, value in fields.items() if str(value) != "None"}
        run.model = stated.get("model") or asked.get("model") or asked.get("m")
        run.settings["backend"] = stated.get("backend", "").lower() or None
        run.params = {n: stated.get(n) for n in _LABELS if n == "tp_size" or stated.get(n) != "1"}
        run.params["concurrency"] = asked.get("concurrency")
        run.details = {name: stated.get(name) for name in _DETAILS} | {"command": asked.get("command")}
        # The report has only the concurrency that was measured, which must not name a series.
        run.states_load = bool(asked)
        run.may_omit = " ".join(
            ["backend", *["concurrency"] * (not asked), *_LABELS * ("tp_size" not in stated)]
        )
        amounts = {
            "requests": "num_requests",
            "input_tokens_per_request": "avg_input_length",
            "output_tokens_per_request": "avg_output_length",
        }
        run.work = {name: float(stated[key]) for name, key in amounts.items() if key in stated}
        self.report(run)
        if "version" in stated:
            self.state(packages={"tensorrt-llm": stated["version"]})


@lru_cache(maxsize=256)
def _meaning_of(label: str) -> tuple[str, str | None, str]:
    """A printed label's key in the JSON, and its metric and unit if it is a result."""
    words, unit = words_of(re.sub(r"\(.*\)$", "", label)), split_unit(label)[1]
    key = _KEYS.get(name := words.replace(" ", "_"), name)
    for metric, (usual, _, printed) in _METRICS.items():
        if re.fullmatch(printed, words):
            return key, metric, unit if unit and metric == "total_latency" else usual
    return key, None, ""


def _percentile(percent: str, kind: str) -> str:
    return f"{statistic(percent).replace('p50', 'median')}_{kind}_ms"
