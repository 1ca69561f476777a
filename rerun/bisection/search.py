"""A binary search that survives noise. It does no I/O, so stored measurements replay the same search.

It halves the range on few replicates, and names a step only after a test on fresh ones. If that test
fails, it goes back and tests each half that it had skipped.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import fmean, median, variance
from typing import Literal, Protocol

from ...analysis.distributions import t_isf
from ..sequential_test import ChangeEstimate, compare_samples

DEFAULT_BUDGET = 40
# A test looks at this many replicates a side, then at twice as many, and so on: each look can cost a build.
FIRST_LOOK = 5
SMALLEST_BUDGET = 2 * FIRST_LOOK
# A subrange is searched further while it holds at least this share of the whole change.
LEAST_SHARE = 1 / 3
_SPLIT_BATCH = 4
_CLEAR_ERRORS = 3  # standard errors
# Strict, because on a drifting machine the search tests many pairs, and any could pass by chance.
_DRIFT_ERROR_RATE = 0.002

Outcome = Literal["found", "partial", "range", "gradual", "no-change", "inconclusive"]


class BrokenCandidateError(Exception):
    """The `skippable` candidate cannot be built or run."""


class Measurer(Protocol):
    @property
    def interleaves(self) -> bool:
        """Whether candidates can take turns. If not, each change of candidate costs a build."""

    def levels(
        self, batch: str, positions: Sequence[int], count: int, skippable: int | None = None
    ) -> list[list[float]]:
        """The batch's first `count` positive values at each position. Batches share no replicate."""


@dataclass(frozen=True)
class Subrange:
    """Two candidates, and how they compared in one batch."""

    first: int
    last: int
    comparison: ChangeEstimate
    batch: str
    replicates: int  # a side


@dataclass(frozen=True)
class _Half:
    first: int
    last: int
    move: float  # a logarithm, positive in the direction of the whole change
    clear: bool


class Search:
    """One search. Its attributes hold the findings so far, also after the measurer has raised an error."""

    def __init__(
        self, measurer: Measurer, size: int, tolerance_pct: float, budget: int = DEFAULT_BUDGET
    ) -> None:
        self.ends: Subrange | None = None
        self.ends_differ = False  # until a second test says otherwise
        self.steps: list[Subrange] = []  # confirmed, with nothing between but skipped candidates
        self.undecided: list[Subrange] = []
        self.skipped: set[int] = set()
        self.likely_range: tuple[int, int] | None = None  # where an unfinished search points
        self._measurer = measurer
        self._last = size - 1
        self.tolerance_pct = tolerance_pct
        self._budget = budget
        self._looks = [FIRST_LOOK]
        while self._looks[-1] < budget:
            self._looks.append(min(2 * self._looks[-1], budget))
        # Logarithms, by position: the newest batch's values, and the median of each visit in each batch.
        self._latest: dict[int, list[float]] = {}
        self._visits: dict[int, dict[str, list[float]]] = defaultdict(dict)
        self.total = 0.0  # the logarithm of the change between the ends, once there is one

    def run(self) -> Outcome:
        for count in self._looks:
            self.ends = self._compare("ends", 0, self._last, count, self.tolerance_pct)
            found = self.ends.comparison
            if not found.includes(0):
                self.ends_differ, self.total = True, _log(found.change_pct)
                self._follow(0, self._last)
                return self._conclude()
            # The user expects a change, so one look is not enough to say that there is none.
            if count > FIRST_LOOK and max(-found.low_pct, found.high_pct) < self.tolerance_pct:
                return "no-change"
        return "inconclusive"

    def _conclude(self) -> Outcome:
        self.likely_range = None
        self.steps.sort(key=lambda step: step.first)
        if any(step.last - step.first > 1 for step in self.steps):
            return "range"
        if self.steps:
            return "found" if self._explained() else "partial"
        # Finding no step is also what follows when the ends differed by chance, so they are tested again.
        if not self.undecided and self._confirm(0, self._last):
            return "gradual"
        if self.undecided:
            self.likely_range = self.undecided[0].first, self.undecided[0].last
        else:
            self.ends_differ = False
        return "inconclusive"

    def _follow(self, first: int, last: int) -> None:
        self.likely_range = first, last
        halves = self._split(first, last)
        if not halves and (step := self._confirm(first, last)):
            self.steps.append(step)
        for rank, half in enumerate(halves):
            promising = half.move >= LEAST_SHARE * abs(self.total) and (half.clear or rank == 0)
            if promising or (not self._explained() and self._check(half.first, half.last)):
                self._follow(half.first, half.last)

    def _explained(self) -> bool:
        """Whether the steps found so far could be the whole change."""
        assert self.ends is not None
        most = sum(max(self._limits(step)) for step in self.steps)
        return most >= min(self._limits(self.ends)) * (1 - 1e-9)

    def _limits(self, subrange: Subrange) -> list[float]:
        return [abs(_log(pct)) for pct in (subrange.comparison.low_pct, subrange.comparison.high_pct)]

    def _split(self, first: int, last: int) -> list[_Half]:
        """The two halves, the one that moves more first. Empty if nothing between can be measured."""
        while (middle := self._middle(first, last)) is not None:
            try:
                return self._measure_halves(first, middle, last)
            except BrokenCandidateError:
                self.skipped.add(middle)
        return []

    def _middle(self, first: int, last: int) -> int | None:
        """The candidate furthest from the ends and from broken builds, whose neighbours are often broken."""
        taken = sorted({first, last, *(p for p in self.skipped if first < p < last)})
        low, high = max(pairwise(taken), key=lambda gap: gap[1] - gap[0])
        return (low + high) // 2 if high - low > 1 else None

    def _measure_halves(self, first: int, middle: int, last: int) -> list[_Half]:
        # Measuring the ends again cancels the machine's drift, but is skipped where it would cost builds.
        positions = (first, middle, last) if self._measurer.interleaves else (middle,)
        batch = f"split {first} {middle} {last}"
        for count in range(_SPLIT_BATCH, self._budget + 1, _SPLIT_BATCH):
            measured = self._measurer.levels(batch, positions, count, middle)
            for position, values in zip(positions, measured, strict=True):
                self._remember(batch, position, values, [count])
            logs = [self._latest[p] for p in (first, middle, last)]
            left, right = (math.copysign(1, self.total) * (median(b) - median(a)) for a, b in pairwise(logs))
            margin = _CLEAR_ERRORS * math.sqrt(fmean(map(variance, logs)) / count)
            # Stop once the middle is clearly nearer one end, or is known closely enough to lie between.
            if max(abs(left - right) / 2, LEAST_SHARE * abs(self.total)) >= margin:
                break
        halves = ((first, middle, left), (middle, last, right))
        measured_halves = (_Half(low, high, move, move > margin * math.sqrt(2)) for low, high, move in halves)
        return sorted(measured_halves, key=lambda half: -half.move)

    def _check(self, first: int, last: int) -> bool:
        """Whether a subrange that looked flat is worth following after all."""
        return self._middle(first, last) is None or self._test("check", first, last, self._looks) is not None

    def _confirm(self, first: int, last: int) -> Subrange | None:
        # Two looks at least, so that builds which cannot take turns still run in the order ABBA.
        self._measurer.levels(f"confirm {first} {last}", (first, last), FIRST_LOOK)
        return self._test("confirm", first, last, self._looks[1:])

    def _test(self, purpose: str, first: int, last: int, looks: Sequence[int]) -> Subrange | None:
        """The subrange, if fresh replicates show that it carries its share of the change."""
        suspected_pct = 100 * math.expm1(2 * LEAST_SHARE * self.total)
        for count in looks:
            subrange = self._compare(f"{purpose} {first} {last}", first, last, count, suspected_pct)
            verdict = subrange.comparison.verdict
            if verdict == "not-reproduced":
                return None
            if verdict == "confirmed" and (purpose == "check" or self._outlasts_drift(subrange)):
                return subrange
        self.undecided.append(subrange)
        return None

    def _outlasts_drift(self, subrange: Subrange) -> bool:
        """Whether the step is larger than the machine's drift between visits to the same candidate.

        A visit is a block of replicates in a row. They share the machine's state, so it counts as one sample.
        """
        if self._measurer.interleaves:
            return True
        repeated = [
            visits for batches in self._visits.values() if len(visits := [*chain(*batches.values())]) > 1
        ]
        df = sum(len(visits) - 1 for visits in repeated)
        spread = sum(variance(visits) * (len(visits) - 1) for visits in repeated) / df
        before, after = (self._visits[p][subrange.batch] for p in (subrange.first, subrange.last))
        margin = t_isf(_DRIFT_ERROR_RATE, df) * math.sqrt(2 * spread / len(before))
        return math.copysign(1, self.total) * (fmean(after) - fmean(before)) > margin

    def _compare(self, batch: str, first: int, last: int, count: int, suspected_pct: float) -> Subrange:
        before, after = self._measurer.levels(batch, (first, last), count)
        for position, values in ((first, before), (last, after)):
            self._remember(batch, position, values, self._looks)
        comparison = compare_samples(
            before,
            after,
            suspected_pct,
            looks=len(self._looks),
            design="interleaved" if self._measurer.interleaves else "stored",
        )
        return Subrange(first, last, comparison, batch, count)

    def _remember(self, batch: str, position: int, values: list[float], visit_ends: Sequence[int]) -> None:
        logs = self._latest[position] = [math.log(value) for value in values]
        visits = (logs[start:end] for start, end in pairwise([0, *visit_ends]))
        self._visits[position][batch] = [median(visit) for visit in visits if visit]


def _log(change_pct: float) -> float:
    return math.log1p(max(change_pct / 100, -1 + 1e-12))
