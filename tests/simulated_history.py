"""A synthetic range of commits for the search, with seeded noise and no processes."""

import math
import random
from collections import defaultdict

from logscan.rerun.bisection.search import BrokenCandidateError, Search

NOISE = 0.02


class SimulatedBench:
    """`shape` gives a position's level and `drift` the machine's slow wander, both in deviations of noise."""

    def __init__(self, seed, shape, *, interleaves, broken=(), drift=0.0, outliers=0.0):
        self.random = random.Random(seed)
        self.shape, self.interleaves, self.broken = shape, interleaves, broken
        self.drift, self.outliers = drift, outliers
        self.mood = self.random.gauss(0, drift)
        self.batches = defaultdict(list)
        self.built = []
        self.replicates = 0

    def levels(self, batch, positions, count, skippable=None):
        order = sorted(positions, key=lambda p: p not in self.built[-1:])
        for position in order * count if self.interleaves else [p for p in order for _ in range(count)]:
            if len(self.batches[batch, position]) < count:
                self.build(position)
                self.batches[batch, position].append(self.measure(batch, position))
        return [self.batches[batch, position][:count] for position in positions]

    def build(self, position):
        if position not in (self.built if self.interleaves else self.built[-1:]):
            self.built.append(position)
            self.pass_time(10)
        if position in self.broken:
            raise BrokenCandidateError

    def pass_time(self, replicates):
        kept = math.exp(-replicates / 20)
        self.mood = kept * self.mood + self.random.gauss(0, self.drift * math.sqrt(1 - kept**2))

    def measure(self, batch, position):
        self.replicates += 1
        self.pass_time(1)
        stall = 10 * (self.random.random() < self.outliers)
        return 30 * math.exp(NOISE * (self.shape(position) + self.mood + stall + self.random.gauss(0, 1)))


def step_at(culprit, size=3):
    return lambda position: size * (position >= culprit)


def search(bench, size=65):
    """The outcome, and the pairs that were named. 65 candidates are 64 commits and the one before them."""
    found = Search(bench, size, tolerance_pct=3)
    return found.run(), [(step.first, step.last) for step in found.steps]
