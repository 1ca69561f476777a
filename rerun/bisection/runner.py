"""Measures what the search asks for, and keeps each replicate, so that a stopped search can be replayed."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ...core.errors import IncompleteError, LogscanError
from ...core.masking import masked_record
from ...core.metrics import is_counter, is_passing
from ...core.progress import Progress
from ...core.units import convert
from ...store.durable import write_atomically
from ..checkouts import Builder, BuildError
from ..git import Candidate
from ..processes import OutOfTimeError, RunError
from ..replicates import measure
from ..sides import Replicate, Side, metric_of
from ..verdicts import is_check
from .search import BrokenCandidateError

log = logging.getLogger(__name__)

# A candidate that has run before gets this many tries, since the machine is the likelier cause.
_TRIES = 3
# Where each change of commit costs a build, the search gets the median of this many replicates as one run.
_BLOCK = 5


def is_count(metric: str, replicate: Replicate) -> bool:
    """Whether a metric counts events and is often zero, so that its change has no percentage."""
    return is_check(metric, [replicate]) or metric == "graph_breaks" or is_counter(metric)


def positive_value(replicate: Replicate, metric: str) -> float:
    """The metric as a number that the search can take the logarithm of."""
    value = replicate.value(metric)
    if isinstance(value, str):
        value = is_passing(value)
    if value is None or value + is_count(metric, replicate) <= 0:
        raise RunError(f"a relative change needs a positive {metric}, and the benchmark gave {value}.")
    return float(value + is_count(metric, replicate))


class Journal:
    """Each position's replicates with the suite's other values, and why candidates were skipped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.runs: dict[int, list[tuple[Replicate, dict[str, float]]]] = defaultdict(list)
        self.failures: dict[int, str] = {}
        if path.exists():
            try:
                kept = json.loads(path.read_bytes())
                for position, fields, others in kept["runs"]:
                    self.runs[position].append((Replicate(**fields), dict(others)))
                self.failures = {int(position): why for position, why in kept["failures"].items()}
            except (ValueError, KeyError, TypeError, AttributeError):
                raise LogscanError(f"{path} is damaged. Add --restart to begin the search again.") from None

    def save(self) -> None:
        runs = [[at, asdict(r), list(others.items())] for at, some in self.runs.items() for r, others in some]
        failures = masked_record({str(position): why for position, why in self.failures.items()})
        write_atomically(self.path, json.dumps({"runs": runs, "failures": failures}).encode())

    def replicates(self, position: int | None = None) -> list[Replicate]:
        return [r for at, some in self.runs.items() if position in (None, at) for r, _ in some]


class CandidateRunner:
    def __init__(
        self,
        candidates: Sequence[Candidate],
        side: Side,
        builder: Builder,
        journal: Journal,
        progress: Progress,
    ) -> None:
        self.candidates = candidates
        self.side = side
        self.builder = builder
        self.journal = journal
        self.block = 1 if builder.interleaves else _BLOCK
        self.judged: str | None = None  # the metric that `run` gives, if not the one asked about
        self.used = Counter[int]()  # of each position's replicates; clear it to replay them
        self._progress = progress

    @property
    def metric(self) -> str | None:
        return metric_of(self.side.plan, self.journal.replicates())

    def run(self, positions: Sequence[int]) -> list[np.ndarray]:
        if broken := self.journal.failures.keys() & positions:
            raise BrokenCandidateError(min(broken))
        short = [at for at in positions if len(self.journal.runs[at]) < self.used[at] + self.block]
        # Built first, so that no build comes between the runs of a pair.
        sides = {at: self._prepare(at) for at in short if self.builder.interleaves}
        for at in short:
            side = sides.get(at) or self._prepare(at)
            while len(self.journal.runs[at]) < self.used[at] + self.block:
                self._measure(at, side)
        self.used.update(dict.fromkeys(positions, self.block))
        return [self._logarithms(at) for at in positions]

    def _logarithms(self, position: int) -> np.ndarray:
        names, metric = self.journal.runs[0][0][1], self.judged or str(self.metric)
        block = self.journal.runs[position][self.used[position] - self.block : self.used[position]]
        rows = [
            [positive_value(r, metric), *(others.get(name, np.nan) for name in names)] for r, others in block
        ]
        return np.asarray(np.median(np.log(rows), axis=0))

    def _prepare(self, position: int) -> Side:
        try:
            side = self.builder.prepare(self.candidates[position], self.side)
        except BuildError as error:
            raise self._give_up(position, error) from None
        return replace(side, deadline=self.side.deadline)

    def _measure(self, position: int, side: Side) -> None:
        for tries_left in reversed(range(_TRIES if self.journal.runs[position] else 1)):
            try:
                with closing(measure([side], 1)) as turns:
                    replicate = next(turns)[1].in_units(
                        next((r.units for r in self.journal.replicates()), {})
                    )
                metric = self.metric or next(iter(replicate.printed))
                positive_value(replicate, metric)
                break
            except OutOfTimeError:
                raise
            except LogscanError as error:
                if not tries_left:
                    raise self._give_up(position, error) from None
                log.warning("a replicate failed, and is run again.")
        unit, own = replicate.units.get(metric), replicate.value(metric)
        others = {
            f"{m.model} {m.labels.describe()}": value
            for m in replicate.measurements
            if m.metric == metric and (value := convert(m.value or 0, m.unit, unit) or 0) > 0 and value != own
        }
        self.journal.runs[position].append((replace(replicate, measurements=()), others))
        self.journal.save()
        for warning in replicate.warnings:
            log.warning("%s", warning)
        self._progress("replicates", len(self.journal.replicates()), None)

    def _give_up(self, position: int, error: LogscanError) -> Exception:
        label = self.candidates[position].label
        if self.journal.runs[position]:
            return IncompleteError(f"{label} ran before, but now {error}")
        if position in (0, len(self.candidates) - 1):
            return LogscanError(f"cannot measure {label}, an end of the range: {error}")
        log.warning("skipping %s: %s", label, error)
        self.journal.failures[position] = str(error)
        self.journal.save()
        return BrokenCandidateError(position)
