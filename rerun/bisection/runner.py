"""Measures what the search asks for, and keeps each replicate, so that a stopped search can be replayed."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from ...core.errors import IncompleteError, LogscanError, WriteError
from ...core.metrics import is_counter, is_passing
from ...core.records import Progress
from ...store.durable import write_atomically
from ..git import Candidate
from ..processes import RunError
from ..replicates import measure
from ..sides import Replicate, Side, metric_of
from ..verdicts import is_check
from .builds import Builder, BuildError
from .search import BrokenCandidateError, Subrange

log = logging.getLogger(__name__)

# A candidate that has run before gets this many tries, since the machine is the likelier cause.
_TRIES = 3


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
    """Every replicate by batch and position, and why candidates were skipped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.batches: dict[tuple[str, int], list[Replicate]] = defaultdict(list)
        self.failures: dict[int, str] = {}
        if path.exists():
            try:
                kept = json.loads(path.read_bytes())
                for batch, position, replicates in kept["batches"]:
                    self.batches[batch, position] = [Replicate(**fields) for fields in replicates]
                self.failures = {int(position): why for position, why in kept["failures"].items()}
            except (ValueError, KeyError, TypeError, AttributeError):
                raise LogscanError(f"{path} is damaged. Add --restart to begin the search again.") from None

    def save(self) -> None:
        batches = [(*key, [asdict(r) for r in replicates]) for key, replicates in self.batches.items()]
        write_atomically(self.path, json.dumps({"batches": batches, "failures": self.failures}).encode())

    def forget_failures(self, within: Sequence[Subrange]) -> None:
        for subrange in within:
            for position in range(subrange.first, subrange.last):
                self.failures.pop(position, None)
        self.save()

    def replicates(self, position: int | None = None) -> list[Replicate]:
        return [r for (_, at), some in self.batches.items() if position in (None, at) for r in some]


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
        self.interleaves = builder.interleaves
        self.judged: str | None = None  # the metric that `levels` gives, if not the one asked about
        self._progress = progress

    @property
    def metric(self) -> str | None:
        return metric_of(self.side.plan, self.journal.replicates())

    def levels(
        self, batch: str, positions: Sequence[int], count: int, skippable: int | None = None
    ) -> list[list[float]]:
        measured = self.replicates(batch, positions, count, skippable)
        return [[positive_value(r, self.judged or str(self.metric)) for r in some] for some in measured]

    def replicates(
        self, batch: str, positions: Sequence[int], count: int, skippable: int | None = None
    ) -> list[list[Replicate]]:
        if skippable in self.journal.failures:
            raise BrokenCandidateError
        held = {position: self.journal.batches[batch, position] for position in positions}
        # First the new candidate, which may fail to build, and then the one that is built already.
        order = sorted(positions, key=lambda p: (p != skippable, self.candidates[p] != self.builder.ready))
        while short := [position for position in order if len(held[position]) < count]:
            fewest = min(len(held[position]) for position in short)
            group = [p for p in short if len(held[p]) == fewest] if self.interleaves else short[:1]
            rounds = 1 if self.interleaves and group != short else count - len(held[group[0]])
            sides = {position: self._prepare(position, skippable) for position in group}
            if self._measure(batch, sides, rounds):
                # The error does not say which candidate failed, so each is run alone.
                for position, side in sides.items():
                    if len(held[position]) < count:
                        self._retry(batch, position, side, skippable)
        return [held[position][:count] for position in positions]

    def _prepare(self, position: int, skippable: int | None) -> Side:
        try:
            return self.builder.prepare(self.candidates[position], self.side)
        except BuildError as error:
            raise self._give_up(position, skippable, error) from None

    def _retry(self, batch: str, position: int, side: Side, skippable: int | None) -> None:
        tries = _TRIES if self.journal.replicates(position) else 1
        while error := self._measure(batch, {position: side}, 1):
            if not (tries := tries - 1):
                raise self._give_up(position, skippable, error)
        log.warning("a replicate failed, and was run again.")

    def _measure(self, batch: str, sides: dict[int, Side], rounds: int) -> LogscanError | None:
        """Adds replicates to the journal until one fails."""
        positions = list(sides)
        try:
            with closing(measure(list(sides.values()), rounds)) as turns:
                for index, replicate in turns:
                    replicate = replicate.in_units(next((r.units for r in self.journal.replicates()), {}))
                    positive_value(replicate, self.metric or next(iter(replicate.printed)))
                    self.journal.batches[batch, positions[index]].append(replicate)
                    self.journal.save()
                    for warning in replicate.warnings:
                        log.warning("%s", warning)
                    self._progress("replicates", len(self.journal.replicates()), None)
        except WriteError:
            raise
        except LogscanError as error:
            return error
        return None

    def _give_up(self, position: int, skippable: int | None, error: LogscanError) -> Exception:
        label = self.candidates[position].label
        if position == skippable:
            log.warning("skipping %s: %s", label, error)
            self.journal.failures[position] = str(error)
            self.journal.save()
            return BrokenCandidateError()
        if self.journal.replicates(position):
            return IncompleteError(f"{label} ran before, but now {error}")
        return LogscanError(f"cannot measure {label}, an end of the range: {error}")
