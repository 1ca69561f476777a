"""TorchBench's JSON: userbenchmarks, sweeps and bisections. A key packs a model, settings and a metric."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from operator import attrgetter
from statistics import median
from typing import Any

from ...core.labels import storable
from ...core.records import SIDE, Job, JobResults, Measurement
from ...core.times import as_utc
from ..envelope import Line
from ..format import Format, document
from ..scan import MAX_TEXT, Fields, measure
from .harness_flags import dtype_of, extra_args, read_batch_size, read_flags

# Gives the line of a key's next occurrence.
Locate = Callable[[str], Line]

_identity = attrgetter("model", "metric", "value", "status", "labels")

_METRICS = {
    "latency": "latency_ms",
    "latencies": "latency_ms",
    "cmem": "cpu_peak_mem_gb",
    "cpu_peak_mem": "cpu_peak_mem_gb",
    "gmem": "gpu_peak_mem_gb",
    "gpu_peak_mem": "gpu_peak_mem_gb",
    "pt2_compilation_time": "compile_time_s",
    "pt2_graph_breaks": "graph_breaks",
}
_TEST_NAME = re.compile(r"test_(train|eval)\[(.+?)-(cpu|cuda|xpu|mps|hpu)(?:-([^\]]+))?\]")
_SPELT_OUT = re.compile(r"model=([^,]+), test=(\w+), device=(\w+), bs=(\w+), extra_args=(.*), metric=(.+)")
_DASHED = re.compile(r"(.+?)[-_](train|eval)(?:-([^_]+))?_(\w+)")


class TorchbenchJson(Format):
    may_omit = "suite device mode backend dtype batch_size extra_args"
    name, version = "torchbench-json", 2

    def start(self) -> None:
        self._found: list[JobResults] = []

    @document("environ", "metrics")
    def userbenchmark(self, line: Line, record: dict[str, Any]) -> None:
        if isinstance(record["metrics"], dict) and isinstance(record["environ"], dict):
            self._found.append(_userbenchmark(record, self.line_of))

    @document("result", has='"commit1_digest"')
    def bisection(self, line: Line, record: dict[str, Any]) -> None:
        for pair in record["result"]:
            self.pair(line, pair)

    @document("commit1_digest")
    def pair(self, line: Line, record: dict[str, Any]) -> None:
        self._found += filter(None, (_digest(record, side, self.line_of) for side in ("commit1", "commit2")))

    @document("test", "name", "device", "results")
    def sweep(self, line: Line, record: dict[str, Any]) -> None:
        self._found.append(JobResults(Job(), list(_sweep_entry(record, self.line_of))))

    def finish(self) -> None:
        """Results of one commit are the job's own. Those of several commits, or a bisection's, are parts."""
        self.scan.recognised |= bool(self._found)
        commits = {results.job.commit for results in self._found if results.job.commit and not results.part}
        if len(self._found) == 2 and all(results.part for results in self._found):  # a bisection's one pair
            for results, side in zip(self._found, ("before", "after"), strict=True):
                results.job = results.job.filled_from(Job(), context={SIDE: side})
        for results in self._found:
            for measurement in results.measurements:
                measurement.may_omit = self.may_omit
            name = results.part or (results.job.commit if len(commits) > 1 else None)
            if not name:
                self._adopt(results)
                continue
            part = self.scan.part(name, results.job)
            # A commit that ends one pair of a bisection and starts the next was measured once.
            seen = set(map(_identity, part.rows))
            part.rows += (m for m in results.measurements if _identity(m) not in seen)

    def _adopt(self, results: JobResults) -> None:
        self.scan.own.rows += results.measurements
        self.scan.kept_beside_patterns.update(map(id, results.measurements))
        self.scan.packages |= results.job.packages
        self.scan.facts |= {
            name: value for name in ("commit", "gpu") if (value := getattr(results.job, name))
        }


def _userbenchmark(record: dict[str, Any], locate: Locate) -> JobResults:
    environ, suite = _mapping(record.get("environ")), _text(record.get("name"))
    measurements = []
    for key, value in _mapping(record.get("metrics")).items():
        model, metric, fields = _read_key(_text(key) or "?")
        fields = {"suite": suite, "device": "cpu" if suite == "cpu" else None} | fields
        line = locate(key)
        if (result := _result(value)) is not None:
            measurements.append(measure(line, model, metric, result, fields))
    version, device = _text(environ.get("pytorch_version")), _text(environ.get("device"))
    job = Job(
        commit=_text(environ.get("git_commit_hash")) or _text(environ.get("pytorch_git_version")),
        gpu=None if device in ("cpu", "cuda", "unknown") else device,
        packages={"torch": version} if version else {},
    )
    return JobResults(job, measurements)


def _digest(pair: dict[str, Any], side: str, locate: Locate) -> JobResults | None:
    digest = _mapping(pair.get(f"{side}_digest"))
    if "metrics" in digest:
        results = _userbenchmark(digest, locate)
    else:
        results = JobResults(Job(), list(_pytest_digest(digest, locate)))
    results.job = results.job.filled_from(
        Job(commit=_text(pair.get(side)), time=_time(pair.get(f"{side}_time")))
    )
    results.part = results.job.commit or side
    for measurement in results.measurements:
        measurement.time = results.job.time or measurement.time
    return results if results.measurements else None


def _pytest_digest(digest: dict[str, Any], locate: Locate) -> Iterator[Measurement]:
    """The older bisector's digest maps each test's name to seconds."""
    for name, seconds in digest.items():
        if (test := read_test_name(_text(name) or "")) and _is_number(seconds):
            yield measure(locate(name), test[0], "latency_ms", seconds * 1000, test[1])


def _sweep_entry(entry: dict[str, Any], locate: Locate) -> Iterator[Measurement]:
    model, status = _text(entry["name"]), _text(entry.get("status"))
    fields = _read_arguments(_text(str(entry.get("extra_args") or "")) or "")
    fields |= {
        "suite": "torchbench-sweep",
        "mode": _text(entry["test"]),
        "device": _text(entry["device"]),
        "batch_size": read_batch_size(str(entry.get("batch_size")).removesuffix(".0")),
        "dtype": dtype_of(_text(entry.get("precision"))) or fields["dtype"],
    }
    status_line = locate("status")
    if status and status != "OK":
        yield measure(status_line, model, "run_status", status, fields)
    for key, value in _mapping(entry["results"]).items():
        line = locate(key)
        if isinstance(result := _result(value), float):
            yield measure(line, model, _metric_of(_text(key) or "?"), result, fields)


def _result(value: Any) -> float | str | None:
    """A number, the median of a list of them, or an error's text."""
    if isinstance(value, list) and value and all(_is_number(item) for item in value):
        return float(median(value))
    return float(value) if _is_number(value) else _text(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text(value: Any) -> str | None:
    return storable(value[:MAX_TEXT]) or None if isinstance(value, str) else None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _time(value: Any) -> datetime | None:
    """Git's `2024-06-25 01:31:26 +0000`, or ISO 8601."""
    try:
        return as_utc(datetime.fromisoformat(re.sub(r" (?=[+-]\d)", "", str(value))))
    except (ValueError, OverflowError):
        return None


def _metric_of(name: str) -> str:
    return _METRICS.get(name, name)


def read_test_name(name: str) -> tuple[str, Fields] | None:
    """`test_eval[BERT_pytorch-cuda-eager]`, whose last part is optional."""
    found = _TEST_NAME.fullmatch(name)
    return (found[2], {"mode": found[1], "device": found[3], "backend": found[4]}) if found else None


def _read_key(key: str) -> tuple[str | None, str, Fields]:
    """A userbenchmark's key as model, metric and fields. One of no known shape is the metric's name."""
    name, _, metric = key.rpartition("]_")
    if test := read_test_name(name + "]"):
        return test[0], _metric_of(metric), test[1]
    if found := _SPELT_OUT.fullmatch(key):
        model, mode, device, batch, arguments, metric = found.groups()
        # A default batch size is not stated, so it would fit the series of any other.
        fields = _read_arguments(arguments + (f" --bs {batch}" if batch != "None" else ""))
        stated = {name: text for name, text in {"mode": mode, "device": device}.items() if text != "None"}
        return model, _metric_of(metric), fields | stated | {"batch_size": read_batch_size(batch)}
    if found := _DASHED.fullmatch(key):
        return found[1], _metric_of(found[4]), {"mode": found[2], "backend": found[3]}
    return None, key, {}


def _read_arguments(text: str) -> Fields:
    """A model's extra arguments, printed as words or as a Python list."""
    flags = read_flags(re.findall(r"[^\s\[\]',]+", text))
    given = dict(flags)
    return {
        "backend": given.get("--torchdynamo") or given.get("--backend") or "eager",
        "dtype": dtype_of(given.get("--precision")) or "",
        "extra_args": extra_args(flags, ("--torchdynamo", "--backend", "--precision")),
    }
