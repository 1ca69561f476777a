"""TorchBench's JSON: userbenchmark results, sweeps and bisections."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from operator import attrgetter
from statistics import median
from typing import Any

from ...core.labels import storable
from ...core.records import SIDE, Job, JobResults, Measurement
from ..envelope import Line
from ..format import Format, document
from ..scan import MAX_TEXT, measure
from .harness_flags import read_batch_size
from .runs import dtype_of
from .torchbench_keys import metric_of, read_arguments, read_key, read_test_name

# Gives the line of a key's next occurrence.
Locate = Callable[[str], Line]


_identity = attrgetter("model", "metric", "value", "status", "labels")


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
        model, metric, fields = read_key(_text(key) or "?")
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
    fields = read_arguments(_text(str(entry.get("extra_args") or "")) or "")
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
            yield measure(line, model, metric_of(_text(key) or "?"), result, fields)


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
        moment = datetime.fromisoformat(re.sub(r" (?=[+-]\d)", "", str(value)))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
