"""One run of a benchmark that gives several metrics, and may be both printed and saved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...core.labels import Labels
from ...core.records import Work
from ...core.resolution import last_digit
from ..format import Format, Line


class _Figure(NamedTuple):
    line: Line
    value: float
    unit: str
    samples: Sequence[float] | None
    resolution: float | None


@dataclass
class BenchmarkRun:
    line: Line
    suite: str
    is_json: bool = False
    model: str | None = None
    params: dict[str, object] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # labels too, where "" means none
    figures: dict[str, _Figure] = field(default_factory=dict)
    status: tuple[Line, str] | None = None
    failed_requests: int | None = None
    work: dict[str, float | None] = field(default_factory=dict)
    details: dict[str, object] = field(default_factory=dict)
    may_omit: str | None = None  # in place of its format's
    states_load: bool = True  # if not, two such runs may be of a sweep, and are never taken for repetitions

    def read(
        self, line: Line, metric: str, value: object, unit: str, samples: Sequence[float] | None = None
    ) -> None:
        """Keeps a metric's first value. These tools print 0 or null for what they did not measure."""
        if value is not None and (number := float(str(value))) != 0:
            resolution = last_digit(value) if isinstance(value, str) and "." in value else None
            self.figures.setdefault(metric, _Figure(line, number, unit, samples, resolution))


def statistic(label: str) -> str:
    """One spelling for "Median", "P99", "99%" and "99.90": median, p99, p99.9."""
    word = label.lower()
    return word if word in ("mean", "median") else f"p{float(word.strip('p%')):g}"


class RunFormat(Format):
    _printed_models: frozenset[str | None] = frozenset()

    @cached_property
    def _without_load(self) -> Counter[object]:
        return Counter()

    def report(self, run: BenchmarkRun) -> None:
        model = run.model
        if not run.is_json:
            if len(self._printed_models) < 2:  # which is enough to know that there are several
                self._printed_models |= {model}
        elif not model and len(self._printed_models) == 1:  # older JSON names none, but its log does
            (model,) = self._printed_models
        model = model or self.scan.model or run.suite
        if not run.states_load:
            self._without_load[name := (model, run.is_json, Labels(run.params))] += 1
            run.details["occurrence"] = self._without_load[name] - 1 or None
        described: dict[str, Any] = {
            "suite": run.suite,
            "params": Labels(run.params),
            **run.settings,
            "work": Work(run.work),
            "details": Labels(run.details).describe() or None,
            "form": "json" if run.is_json else None,
            "may_omit": run.may_omit,
        }
        for metric, (line, value, unit, samples, resolution) in run.figures.items():
            self.add(
                line, model, metric, value, unit=unit, samples=samples, resolution=resolution, **described
            )
        if run.status:
            line, status = run.status
            self.fail(line, model, status, **described)
            if (failed := run.failed_requests) is not None:
                self.add(line, model, "failed_requests", failed, unit="count", direction="lower", **described)
