"""MLPerf Inference's load generator: mlperf_log_summary.txt and mlperf_log_detail.txt."""

import re
from contextlib import suppress
from functools import lru_cache

from ...core.errors import LogscanError
from ...core.times import parse_time
from ..format import NUMBER, Line, opening, rule
from .mllog import MLLOG, event_in
from .runs import BenchmarkRun, RunFormat, statistic

# Each metric with its unit, and its names in the summary and in the detailed log.
_RATES = {
    ("samples_per_second", "samples/s"): (
        *("samples per second", "completed samples per second"),
        *("result_samples_per_second", "result_completed_samples_per_sec"),
    ),
    ("scheduled_samples_per_second", "samples/s"): (
        "scheduled samples per second",
        "result_scheduled_samples_per_sec",
    ),
    ("tokens_per_second", "tok/s"): (
        *("tokens per second", "completed tokens per second"),
        *("tokens per second (inferred)", "completed tokens per second (inferred)"),
        *("result_tokens_per_second", "result_completed_tokens_per_second"),
        *("result_inferred_tokens_per_second", "result_inferred_completed_tokens_per_second"),
    ),
    ("qps_with_loadgen", "qps"): ("qps w/ loadgen overhead", "result_qps_with_loadgen_overhead"),
    ("qps_without_loadgen", "qps"): ("qps w/o loadgen overhead", "result_qps_without_loadgen_overhead"),
    ("tps_with_loadgen", "tok/s"): (
        "tps w/ loadgen overhead",
        "result_token_throughput_with_loadgen_overhead",
    ),
    ("early_stopping_p90", "ns"): ("early_stopping_latency_ss",),
    ("early_stopping_p99", "ns"): ("early_stopping_latency_ms",),
}
_METRICS = {name: metric for metric, names in _RATES.items() for name in names}
_LATENCY = re.compile(r"(?=.*?(mean|\d+(?:\.\d+)?)).*(?:latency.*ns\)?|output.token.*)")
_as_latency = lru_cache(maxsize=256)(_LATENCY.fullmatch)
_EVENTS = re.compile(
    r"result_.*|early_stopping_latency_..|(?:requested|effective)_scenario|effective_target_qps"
    r"|effective_performance_sample_count"
    r"|sut_name|test_datetime|loadgen_version"
)


class _Loadgen(RunFormat):
    may_omit = "extra_args performance_sample_count"  # these come last in a summary, and excerpts lack them

    def _read(self, run: BenchmarkRun, line: Line, name: str, value: object) -> None:
        """`name` is a summary's label in lower case, or an event's key."""
        if name in ("sut name", "sut_name"):
            run.model = self.scan.model or str(value)  # it is often just "PySUT"
        elif name.endswith("scenario"):
            run.params["scenario"] = str(value).replace(" ", "")
        elif name in ("result is", "result_validity"):
            run.status = line, "pass" if value == "VALID" else "invalid"
        elif name.endswith("target_qps"):
            if run.params.get("scenario") == "Server":
                run.settings["extra_args"] = f"target_qps={float(str(value)):g}"
        elif name.endswith("performance_sample_count"):
            run.params["performance_sample_count"] = str(value)  # each benchmark has its own
        elif name in _METRICS:
            metric, unit = _METRICS[name]
            run.read(line, metric, value, unit)
        elif latency := _as_latency(name):
            kind = "ttft" if "first" in name else "tpot" if "output" in name else "latency"
            run.read(line, f"{statistic(latency[1])}_{kind}", value, "ns")

    def finish(self) -> None:
        run, self.run = self.run, None
        if run and run.status:
            self.report(run)
        elif run and (run.figures or not run.is_json):
            self.cannot_read(run.line, "it ends before saying whether the result is valid")


class LoadgenSummary(_Loadgen):
    name, version = "mlperf-loadgen", 3

    @opening(r"MLPerf Results Summary")
    def header(self, line: Line) -> None:
        self.finish()
        self.run = BenchmarkRun(line, "mlperf-inference")

    @opening(r"SUT name : (.+)")
    def system(self, line: Line, name: str) -> None:
        if not self.run or self.run.model:
            self.header(line)  # an excerpt may lack it
        self.row(line, "SUT name", name)

    @rule(rf" *\* Early stopping (\d+(?:\.\d+)?)th percentile estimate: ({NUMBER})")
    def estimate(self, line: Line, percent: str, value: str) -> None:
        if self.run:
            self.run.read(line, f"early_stopping_{statistic(percent)}", value, "ns")

    @rule(rf"(Scenario|Result is|[\w ./()](?: *+[\w./()]++)*+(?= *+: +{NUMBER}$)) *: +(.+)")
    def row(self, line: Line, label: str, value: str) -> None:
        if self.run:
            self._read(self.run, line, label.lower(), value)

    @rule(r"No errors encountered.*|\d+ ERRORS? encountered.*")
    def end(self, line: Line) -> None:
        self.close()

    def closed(self) -> None:
        self.finish()


class LoadgenDetail(_Loadgen):
    name, version = "mlperf-loadgen-detail", 3

    @opening(MLLOG, has=":::MLLOG")
    def event(self, line: Line) -> None:
        if not (event := event_in(line, _EVENTS)):
            return
        key, value = event["key"], event["value"]
        goes_on = key != "result_validity" and key.startswith(("result", "early"))
        if self.run and self.run.status and not goes_on:
            self.finish()
        self.run = self.run or BenchmarkRun(line, "mlperf-inference", is_json=True)
        if key == "test_datetime":
            with suppress(LogscanError):
                self.state(time=parse_time(value))
        elif key == "loadgen_version":
            self.state(packages={"mlcommons-loadgen": value.split()[0]})
        else:
            # MultiStream's latencies per query come first, so they are the ones kept, as in its summary.
            self._read(self.run, line, key, value)
