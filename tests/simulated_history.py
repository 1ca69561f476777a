"""A synthetic suite of benchmarks on a synthetic machine, with seeded noise and no processes."""

from dataclasses import dataclass

import numpy as np

from logscan.analysis.gates.paired import FIRST_LOOK, PairedTest
from logscan.rerun.bisection.search import BrokenCandidateError, Search


@dataclass
class Machine:
    """Each run gives the logarithms of a suite's costs."""

    seed: int
    noise: float = 0.02  # of one result
    drift: float = 0.0  # of the machine's speed, which takes about ten runs to forget
    stalls: float = 0.0  # the share of results that take 30% longer
    benchmarks: int = 20
    uneven: float = 0.0  # the deviation of the logarithms of the benchmarks' noise
    tails: int = 1000  # the noise is Student's t with these degrees of freedom

    def __post_init__(self):
        self.random, self.runs = np.random.default_rng(self.seed), 0
        self.speed = self.random.normal(0, self.drift)
        self.deviations = self.noise * self.random.lognormal(0, self.uneven, self.benchmarks)

    def run(self):
        self.runs += 1
        self.speed = 0.9 * self.speed + self.random.normal(0, self.drift * (1 - 0.9**2) ** 0.5)
        stalled = self.random.random(self.benchmarks) < self.stalls
        own = self.deviations * self.random.standard_t(self.tails, self.benchmarks)
        return self.speed + own + np.log(1.3) * stalled


SHARED = {"noise": 0.015, "drift": 0.03, "stalls": 0.02}


def compare(machine, slower):
    """The benchmarks that an A/B run calls regressions. The suite's mean has the number after the last."""
    test, ratios = PairedTest(), []
    while True:
        before, after, again, last = (machine.run() for _ in range(4))
        ratios += [after - before + slower, again - last + slower]
        if len(ratios) >= FIRST_LOOK:
            [found] = test.estimate([np.array(ratios)])
            named = {i: one.change for i, one in enumerate(found) if one.is_clear and one.change > 0}
            if test.is_settled(max(named.values(), default=0)) or len(ratios) >= test.most_pairs:
                return set(named)


class History:
    """64 commits, whose first benchmark costs what `shape` gives for each position."""

    def __init__(self, machine, shape, broken=(), whole_suite=False):
        self.machine, self.shape, self.broken = machine, shape, broken
        self.moved = np.arange(machine.benchmarks) < (machine.benchmarks if whole_suite else 1)
        self.visits = []

    def run(self, positions):
        self.visits += positions
        if broken := [position for position in positions if position in self.broken]:
            raise BrokenCandidateError(broken[0])
        return [self.machine.run() + self.shape(position) * self.moved for position in positions]

    def search(self):
        search = Search(self, 65, 3)
        return search.run(), [(step.first, step.last) for step in search.steps]


def step_at(culprit, size):
    return lambda position: size * (position >= culprit)
