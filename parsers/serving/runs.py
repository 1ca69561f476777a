"""One run of a benchmark that gives several metrics, and may be both printed and saved."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.flat_keys import USUAL_LABELS
from ...core.records import Measurement
from ..format import Format, Line
from ..scan import Scan
from .lengths import LENGTHS, Sizes
from .namesakes import Reported, name_by_details, number_by_sizes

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
    # These say which case ran only where they differ between runs of one name, since few outputs have them.
    details: dict[str, str | None] = field(default_factory=dict)
    sizes: Sizes = ()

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


class _Latest:
    """A job's latest runs and their rows."""

    def __init__(self, scan: Scan) -> None:
        self.runs: deque[tuple[BenchmarkRun, dict[str, Measurement]]] = deque(maxlen=_RUNS_REMEMBERED)


class RunFormat(Format):
    may_omit = f"{USUAL_LABELS} input_len output_len prefix_len"

    def __init__(self, scan: Scan) -> None:
        self._reported: list[Reported] = []
        super().__init__(scan)

    def report(self, run: BenchmarkRun) -> None:
        """Adds a run's rows. One that a log shows in both forms counts once, at its best precision."""
        latest = self.scan.shared(_Latest).runs
        for index, (earlier, rows) in enumerate(latest):
            if _are_twins(earlier, run):
                del latest[index]
                for metric in rows.keys() & run.figures.keys() if run.is_json else ():
                    _, rows[metric].value, _, rows[metric].samples = run.figures[metric]
                return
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
        latest.append((run, rows))
        if added and (run.details or run.sizes):
            self._reported.append(Reported(added, run.details, run.sizes))

    def finish(self) -> None:
        name_by_details(self._reported)
        for row in number_by_sizes(self._reported)[:1]:
            self.warn(
                Line(row.line or 1, ""),
                f"runs of {row.model!r} differ in their requests' lengths, and are kept apart by their "
                "position. Keep the command or its printed arguments in the log to give each its own name.",
            )


def _are_twins(a: BenchmarkRun, b: BenchmarkRun) -> bool:
    if a.suite != b.suite or a.is_json == b.is_json or (a.model and b.model and a.model != b.model):
        return False
    shared = a.figures.keys() & b.figures.keys()
    values = (math.isclose(a.figures[m].value, b.figures[m].value, **_PRINTED_DIGITS) for m in shared)
    params = (b.params.get(k, v) == v for k, v in a.params.items() if k not in LENGTHS)  # which may be rough
    return bool(shared) and all(values) and all(params)
