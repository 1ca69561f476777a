"""One run of a benchmark that gives several metrics, and may be both printed and saved."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...records import Measurement
from ..format import Format, Line
from ..scan import Scan

_RUNS_REMEMBERED = 200
_PRINTED_DIGITS = {"abs_tol": 0.00501, "rel_tol": 1e-5}  # two decimals, or six significant digits


class _Figure(NamedTuple):
    line: Line
    value: float
    unit: str
    samples: Sequence[float] | None


@dataclass
class BenchmarkRun:
    line: Line
    suite: str
    is_json: bool = False
    model: str | None = None
    params: dict[str, object] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, _Figure] = field(default_factory=dict)
    status: tuple[Line, str] | None = None
    failed_requests: int | None = None

    def read(
        self, line: Line, metric: str, value: object, unit: str, samples: Sequence[float] | None = None
    ) -> None:
        """Keeps a metric's first value. These tools print 0 or null for what they did not measure."""
        if value is not None and (number := float(str(value))) != 0:
            self.figures.setdefault(metric, _Figure(line, number, unit, samples))


def statistic(label: str) -> str:
    """One spelling for "Median", "P99", "99%" and "99.90": median, p99, p99.9."""
    word = label.lower()
    return word if word in ("mean", "median") else f"p{float(word.strip('p%')):g}"


class _Reported:
    """A job's latest runs and their rows."""

    def __init__(self, scan: Scan) -> None:
        self.runs: deque[tuple[BenchmarkRun, dict[str, Measurement]]] = deque(maxlen=_RUNS_REMEMBERED)


class RunFormat(Format):
    def report(self, run: BenchmarkRun) -> list[Measurement]:
        """Adds a run's rows. One that a log shows in both forms counts once, at its best precision."""
        reported = self.scan.shared(_Reported).runs
        for index, (earlier, rows) in enumerate(reported):
            if _are_twins(earlier, run):
                del reported[index]
                for metric in rows.keys() & run.figures.keys() if run.is_json else ():
                    _, rows[metric].value, _, rows[metric].samples = run.figures[metric]
                return []
        model = run.model or self.scan.model or run.suite
        described = {"suite": run.suite, "params": run.params, **run.settings}
        rows = {
            metric: self.add(line, model, metric, value, unit=unit, samples=samples, **described)
            for metric, (line, value, unit, samples) in run.figures.items()
        }
        added = list(rows.values())
        if run.status:
            line, status = run.status
            added.append(self.add(line, model, "run_status", status, **described))
            if run.failed_requests is not None:
                counted = {"unit": "count", "direction": "lower", **described}
                added.append(self.add(line, model, "failed_requests", run.failed_requests, **counted))
        reported.append((run, rows))
        return added


def _are_twins(a: BenchmarkRun, b: BenchmarkRun) -> bool:
    if a.suite != b.suite or a.is_json == b.is_json or (a.model and b.model and a.model != b.model):
        return False
    shared = a.figures.keys() & b.figures.keys()
    values = (math.isclose(a.figures[m].value, b.figures[m].value, **_PRINTED_DIGITS) for m in shared)
    return bool(shared) and all(values) and all(b.params.get(k, v) == v for k, v in a.params.items())
