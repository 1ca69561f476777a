"""What training loops share: steps are samples of one point, without warm-up or other ranks' copies."""

import math
from dataclasses import dataclass, field
from itertools import compress, islice
from statistics import median
from typing import ClassVar

from ...core.metrics import Metric
from ...core.records import Work
from ..format import Line
from .crashes import CrashWatch, Ending

# A leading step that is this much slower than the usual one is still warming up.
_WARM_UP_RATIO = 1.25
# The slowest of this many parts of a run is a series too, since the median step hides a slowdown in a few.
_PARTS = 5
_FEWEST_IN_A_PART = 2

METRICS = {
    "step_time": Metric("ms", "lower"),
    "tokens_per_s": Metric("tok/s", "higher"),
    "samples_per_s": Metric("samples/s", "higher"),
    "tflops": Metric("TFLOP/s", "higher"),
    "mfu": Metric("%", "higher"),
    "memory": Metric("GiB", "lower"),
}


@dataclass
class TrainingRun:
    model: str
    params: dict[str, object]
    steps: dict[int, tuple[Line, dict[str, float]]] = field(default_factory=dict)
    latest: dict[int | None, int] = field(default_factory=dict)  # each rank's last step
    diverged: Line | None = None  # the last loss, if it is not a number
    ending: Ending = field(default_factory=Ending)
    last_step: int | None = None  # as its header states it, unless the run said that it was done sooner

    @property
    def stops_short(self) -> bool:
        """Whether another step was due to be logged."""
        *earlier, last = sorted(self.steps)
        return self.last_step is not None and 2 * last - (earlier[-1] if earlier else 0) <= self.last_step

    def note_loss(self, line: Line, loss: str | None) -> None:
        if loss:
            self.diverged = line if loss.lower().lstrip("-") in ("nan", "inf") else None

    def starts_again(self, rank: int | None, number: int) -> bool:
        """From the first step or from a checkpoint. Ranks that share a prefix can lag by one logged step."""
        latest = self.latest.get(rank, number)
        if latest <= number + 1:
            return False
        last_two = islice(reversed(self.steps), 2)
        return number <= next(iter(self.steps)) or any(number < step < latest for step in last_two)


class TrainingLoop(CrashWatch):
    """A subclass sets `model`, `params` and `last_step` from a run's header, and calls `step`."""

    first_step: ClassVar[int] = 1

    def start(self) -> None:
        self.model = self.scan.model or self.name
        self.params: dict[str, object] = {}
        self.last_step: int | None = None
        self.runs: list[TrainingRun] = []

    def step(self, line: Line, number: int, values: dict[str, float], *, loss: str | None = None) -> None:
        """Of the ranks that print a step, the first counts."""
        run = self._run_of(rank := line.rank, number)
        run.latest[rank], run.last_step = number, self.last_step
        if number not in run.steps:
            run.steps[number] = line, values
            run.note_loss(line, loss)
            self.watch(run.ending)
        if number == self.last_step:
            self.close()

    def done(self) -> None:
        """For a line that says that the run ended on purpose."""
        if self.runs:
            self.runs[-1].last_step = None
        self.close()

    def _run_of(self, rank: int | None, number: int) -> TrainingRun:
        run = self.runs[-1] if self.runs else None
        if (
            run is None
            or run.starts_again(rank, number)
            or (run.model, run.params) != (self.model, self.params)
        ):
            # A run that goes on under another name, as when its batch size ramps up, did not stop.
            if run and number > max(run.steps):
                run.last_step = None
            self.runs.append(run := TrainingRun(self.model, dict(self.params)))
        return run

    def finish(self) -> None:
        for run in self.runs:
            if run.diverged:
                self.fail(run.diverged, run.model, "nan_loss", params=run.params)
                continue
            self._add_run(run)
            if failure := run.ending.failure:
                self.fail(failure[0], run.model, failure[1], params=run.params)
            elif run.stops_short:
                self.fail(run.steps[max(run.steps)][0], run.model, "incomplete", params=run.params)

    def _add_run(self, run: TrainingRun) -> None:
        # The first step compiles and allocates, which is worth a series of its own.
        first, values = run.steps.get(self.first_step, (None, {}))
        if first and 0 < (took := values.get("step_time", 0)) < math.inf:
            self.add(first, run.model, "first_step_time", took, unit="ms", params=run.params)
        steps = [run.steps[number] for number in sorted(run.steps) if number != self.first_step]
        # Each metric's value in each step, or 0 where there is none.
        columns = {
            name: [v if 0 < (v := values.get(name, 0)) < math.inf else 0 for _, values in steps]
            for name in METRICS
        }
        if (start := _end_of_warm_up(columns)) is None:
            if first:
                self.warn(first, "this run ends after its first step, which is warm-up")
            return
        shared = self.description_of(run.params, {"work": Work({"steps": max(run.steps)})})
        pace = "step_time" if any(columns["step_time"][start:]) else "tokens_per_s"
        for name, (unit, better) in METRICS.items():
            if samples := list(filter(None, columns[name][start:])):
                line, _ = next(compress(reversed(steps), reversed(columns[name])))
                self.add(line, run.model, name, None, unit, better, samples=samples, described_as=shared)
                if name == pace and (size := len(samples) // _PARTS) >= _FEWEST_IN_A_PART:
                    parts = [median(samples[-size * n :][:size]) for n in range(1, _PARTS + 1)]
                    slowest = max(parts) if better == "lower" else min(parts)
                    self.add(line, run.model, f"slowest_{name}", slowest, unit, better, described_as=shared)


def _end_of_warm_up(columns: dict[str, list[float]]) -> int | None:
    """The place of the first step that counts, unless no step has a value."""
    if not (places := [n for n, values in enumerate(zip(*columns.values(), strict=True)) if any(values)]):
        return None
    # A step's cost is its time, or something in proportion to that.
    times, rates, half = columns["step_time"], columns["tokens_per_s"], len(places) // 2
    costs = [times[n] or 1 / (rates[n] or math.inf) for n in places]
    usual = median(costs[half:])
    return places[next((n for n in range(half) if costs[n] <= _WARM_UP_RATIO * usual), half)]
