"""A search that spends its runs where the culprit probably is. It does no I/O, so stored runs replay it.

It keeps the odds of each place for the step, and measures the commit that halves them. Once one place leads,
that commit and its parent run in turns, which cancels the machine's drift. Only those pairs can confirm it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ...analysis.distributions import t_isf
from ...analysis.gates.paired import LEAST_NOISE, shifts_of, without_stalls

DEFAULT_BUDGET = 40
SMALLEST_BUDGET = 10
FEWEST_PAIRS = 3
_PAIRS_FOR_NO_CHANGE = 5
# A part of the range is searched further while it holds at least this share of the whole change.
_LEAST_SHARE = 1 / 3
# One-sided error rates of one look at the pairs. The second needs no support from the other commits' runs.
_CLEAR, _BEYOND_DOUBT = 0.002, 0.00002
_SURE = 0.99
_MOST_PROBES_IN_A_ROW = 16
_FEWEST_CONTROLS = 4
_TAIL_DF = 4  # the noise is taken for Student's t, so that a stall counts little

Outcome = Literal["found", "partial", "range", "gradual", "no-change", "inconclusive"]


class BrokenCandidateError(Exception):
    """The candidate at this position cannot be built or run."""


class Measurer(Protocol):
    def run(self, positions: Sequence[int]) -> list[np.ndarray]:
        """A new run at each, in order: the logarithm of the benchmark, then those of the suite's others."""


class Subrange(NamedTuple):
    """How two candidates compared in turns, in log ratios."""

    first: int
    last: int
    change: float
    error: float
    df: int
    pairs: int

    def margin(self, rate: float = 0.025) -> float:
        return t_isf(rate, self.df) * self.error


class Search:
    """One search. Its attributes hold the findings so far, also after the measurer has raised an error."""

    def __init__(self, measurer: Measurer, size: int, tolerance_pct: float, budget: int = DEFAULT_BUDGET):
        self.ends: Subrange | None = None
        self.total = 0.0  # the change between the ends, while they are known to differ
        self.steps: list[Subrange] = []  # confirmed, with nothing between but skipped candidates
        self.likely_range: tuple[int, int] | None = None  # where an unfinished search points
        self.tolerance_pct = tolerance_pct
        self._measurer, self._last, self._budget = measurer, size - 1, budget
        self._is_undecided = False
        self._skipped: set[int] = set()
        self._positions: list[int] = []
        self._values: list[np.ndarray] = []
        self._ratios: dict[tuple[int, int], list[float]] = defaultdict(list)

    def run(self) -> Outcome:
        if outcome := self._test_ends():
            return outcome
        self._follow(0, self._last)
        self.steps.sort()
        if self._is_undecided and not self.steps:
            return "inconclusive"
        self.likely_range = None
        if any(step.last - step.first > 1 for step in self.steps):
            return "range"
        if self.steps:
            return "found" if self._is_explained() else "partial"
        # Finding no step is also what follows when the ends differed by chance, so they are tested afresh.
        del self._ratios[0, self._last]
        return self._test_ends() or "gradual"

    def _test_ends(self) -> Outcome | None:
        """None if they differ."""
        self.total, tolerance = 0.0, math.log1p(self.tolerance_pct / 100)
        for _ in range(self._budget):
            if ends := self._add_pair(0, self._last):
                self.ends, size = ends, abs(ends.change)
                if size > ends.margin(_CLEAR / 2):
                    self.total = ends.change
                    return None
                if ends.pairs >= _PAIRS_FOR_NO_CHANGE and size + ends.margin() < tolerance:
                    return "no-change"
        return "inconclusive"

    def _follow(self, first: int, last: int) -> None:
        if not (gap := self._locate(first, last)):
            self._is_undecided = True
            return
        for part in sorted([(first, gap[0]), (gap[1], last)], key=lambda part: part[0] - part[1]):
            if part[0] < part[1] and not self._is_explained() and self._holds_a_share(*part):
                self._follow(*part)

    def _locate(self, first: int, last: int) -> tuple[int, int] | None:
        """Two neighbours that were confirmed as a step, or ruled out. None if the budget ends first."""
        probes = 0
        for _ in range(3 * self._budget):
            usable = np.array([p for p in range(first, last + 1) if p not in self._skipped])
            odds = self._odds(usable)
            best, below = int(odds.argmax()), odds.cumsum()
            gap = int(usable[best]), int(usable[best + 1])
            self.likely_range = (
                int(usable[(below > 0.025).argmax()]),
                int(usable[(below > 0.975).argmax() + 1]),
            )
            if found := self._compared(*gap):
                if self._has_share(found, _CLEAR if odds[best] > _SURE else _BEYOND_DOUBT):
                    self.steps.append(found)
                    return gap
                if self._lacks_share(found):
                    return gap
                if found.pairs >= self._budget:
                    return None
            try:
                if odds[best] > 0.6 or len(odds) == 1 or probes >= _MOST_PROBES_IN_A_ROW:
                    self._add_pair(*gap)
                else:
                    self._run([self._halving(usable[1:-1], below[:-1])])
                    probes += 1
            except BrokenCandidateError as error:
                self._skipped.add(error.args[0])
        return None

    def _halving(self, positions: np.ndarray, below: np.ndarray) -> int:
        """The position that splits the odds most evenly. Broken builds come in runs, so it keeps away."""
        worth = np.minimum(below, 1 - below)
        if self._skipped:
            distance = np.abs(positions[:, None] - np.array(list(self._skipped))).min(axis=1)
            worth = worth * distance / (distance + 8)
        return int(positions[worth.argmax()])

    def _odds(self, usable: np.ndarray) -> np.ndarray:
        """For each gap between the usable positions, the chance that the step is there."""
        positions, values = np.array(self._positions), np.array(self._values)
        within = (positions >= usable[0]) & (positions <= usable[-1])
        is_after = positions[within] >= usable[1:, None]
        own, others = values[within, 0], values[within, 1:]
        fits = [_fit_steps(is_after, own * np.sign(self.total))]
        if others.shape[1] >= _FEWEST_CONTROLS:
            fits.append(_fit_steps(is_after, (own - shifts_of(others)) * np.sign(self.total)))
        # The other benchmarks show the machine's speed, unless the culprit slowed them too.
        likelihood = max(fits, key=lambda fit: fit[1])[0]
        odds = np.exp(likelihood - likelihood.max()) * np.diff(usable)
        return np.asarray(odds / odds.sum())

    def _holds_a_share(self, first: int, last: int) -> bool:
        for pairs in count():
            if (found := self._compared(first, last)) and self._has_share(found, 0.01):
                return True
            if found and self._lacks_share(found):
                return False
            if pairs == self._budget:
                break
            self._add_pair(first, last)
        self._is_undecided = True
        return False

    def _has_share(self, found: Subrange, rate: float) -> bool:
        move = found.change * math.copysign(1, self.total)
        return move > max(found.margin(rate), _LEAST_SHARE * abs(self.total))

    def _lacks_share(self, found: Subrange) -> bool:
        move, share = found.change * math.copysign(1, self.total), _LEAST_SHARE * abs(self.total)
        return move < share and move + found.margin() < 2 * share

    def _is_explained(self) -> bool:
        """Whether the steps found so far could be the whole change."""
        assert self.ends is not None
        most = sum(abs(step.change) + step.margin() for step in self.steps)
        return bool(self.steps) and most >= abs(self.total) - self.ends.margin()

    def _run(self, positions: Sequence[int]) -> list[np.ndarray]:
        values = self._measurer.run(positions)
        self._positions += positions
        self._values += values
        return values

    def _add_pair(self, first: int, last: int) -> Subrange | None:
        # AB, BA, AB. Starting with the commit that ran last also saves a build, where each replaces the last.
        order = -1 if self._positions[-1:] == [last] else 1
        before, after = self._run([first, last][::order])[::order]
        self._ratios[first, last].append(float(after[0] - before[0]))
        return self._compared(first, last)

    def _compared(self, first: int, last: int) -> Subrange | None:
        """None with too few pairs. The pairs of all the commits show the noise."""
        if len(own := self._ratios.get((first, last), [])) < FEWEST_PAIRS:
            return None
        sets = [own, *(some for some in self._ratios.values() if some is not own and some[1:])]
        residuals = np.concatenate([some - np.median(some) for some in map(np.array, sets)])
        parts = np.split(
            without_stalls(residuals[:, None])[:, 0], np.cumsum([len(some) for some in sets])[:-1]
        )
        kept = [part[np.isfinite(part)] for part in parts]
        if len(kept[0]) < FEWEST_PAIRS:
            kept[0] = np.array(own) - np.median(own)
        df = sum(len(part) - 1 for part in kept if len(part))
        pooled = sum(part.var() * len(part) for part in kept if len(part)) / df
        error = math.sqrt(max(pooled, kept[0].var(), LEAST_NOISE**2) / len(kept[0]))
        return Subrange(first, last, float(np.median(own) + kept[0].mean()), error, df, len(own))


def _fit_steps(is_after: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The log likelihood of a rise at each row's place, and the best one's size over the noise."""
    weights, df = np.ones(is_after.shape), len(values) - 2
    for _ in range(5):
        low, high = (
            np.average(np.broadcast_to(values, side.shape), axis=1, weights=weights * side)[:, None]
            for side in (~is_after, is_after)
        )
        squares = (values - np.where(is_after, high, low)) ** 2
        variance = np.maximum((weights * squares).sum(axis=1, keepdims=True) / df, LEAST_NOISE**2)
        weights = (_TAIL_DF + 1) / (_TAIL_DF + squares / variance)
    misfit = (_TAIL_DF + 1) * np.log1p(squares / variance / _TAIL_DF).sum(axis=1)
    likelihood = -(df * np.log(variance[:, 0]) + misfit) / 2
    return likelihood, float(((high - low) / np.sqrt(variance))[likelihood.argmax(), 0])
