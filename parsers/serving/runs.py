"""One run of a benchmark that gives several metrics, and may be both printed and saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ...core.labels import Labels
from ...core.records import NO_WORK, Work
from ...core.resolution import last_digit
from ..format import Format, Line
from ..scan import Scan
from .arguments import Arguments, invocation

# A metric's line, value, unit, samples and resolution.
_Figure = tuple[Line, float, str, Sequence[float] | None, float | None]


@dataclass(slots=True)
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
        if value is not None and (number := value if type(value) is float else float(str(value))):
            resolution = last_digit(value) if isinstance(value, str) and "." in value else None
            self.figures.setdefault(metric, (line, number, unit, samples, resolution))


@lru_cache(maxsize=256)
def statistic(label: str) -> str:
    """One spelling for "Median", "P99", "99%" and "99.90": median, p99, p99.9."""
    word = label.lower()
    return word if word in ("mean", "median") else f"p{float(word.strip('p%')):g}"


class RunFormat(Format):
    def __init__(self, scan: Scan) -> None:
        self.arguments: Arguments = {}  # of the run that is printed next
        self.run: BenchmarkRun | None = None  # the one that is being printed
        self._printed_models: set[str | None] = set()
        super().__init__(scan)

    def note_command(self, line: Line, command: str) -> None:
        self.closed()
        self.arguments = invocation(command)

    def report(self, run: BenchmarkRun) -> None:
        model = run.model
        if not run.is_json:
            self._printed_models.add(model)
        elif not model and len(self._printed_models) == 1:  # older JSON names none, but its log does
            (model,) = self._printed_models
        model = model or self.scan.model or run.suite
        params = Labels(run.params)
        if not run.states_load:
            run.details["occurrence"] = self.occurrence_of(model, run.is_json, params.json) - 1 or None
        fields = {
            "suite": run.suite,
            **run.settings,
            "work": Work(run.work) if run.work else NO_WORK,
            "details": (run.details and Labels(run.details).describe()) or None,
            "form": "json" if run.is_json else None,
            "may_omit": run.may_omit,
        }
        shared = self.description_of(params, fields)
        for metric, (line, value, unit, samples, digit) in run.figures.items():
            self.add(line, model, metric, value, unit, resolution=digit, samples=samples, described_as=shared)
        if run.status:
            line, status = run.status
            self.fail(line, model, status, described_as=shared)
            if (failed := run.failed_requests) is not None:
                self.add(line, model, "failed_requests", failed, "count", "lower", described_as=shared)
