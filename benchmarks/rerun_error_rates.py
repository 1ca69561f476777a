"""How often `compare --run` and `bisect` are right on simulated noise, and the runs that they spend.

Arguments: the trials in a row, and a word that the rows' names must hold.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from simulated_history import SHARED, History, Machine, compare, step_at

UNEVEN = SHARED | {"uneven": 0.7, "tails": 3}
ALONE = SHARED | {"benchmarks": 1}
# The machine, the slowdown, and whether it is of the whole suite.
CASES = {
    "compare: no change": (SHARED, 1, False),
    "compare: no change, uneven noise with heavy tails": (UNEVEN, 1, False),
    "compare: no change, one benchmark": (ALONE, 1, False),
    "compare: one 5% slower": (SHARED, 1.05, False),
    "compare: all 3% slower": (SHARED, 1.03, True),
    "compare: one 25% slower": (SHARED, 1.25, False),
    "bisect: 6%, noise of 0.3% and no drift": ({"noise": 0.003}, 1.06, False),
    "bisect: 6%, noise of 2% and no drift": ({"noise": 0.02}, 1.06, False),
    "bisect: no change, noise of 2% and no drift": ({"noise": 0.02}, 1, False),
    "bisect: 10%": (SHARED, 1.1, False),
    "bisect: 10% in every benchmark": (SHARED, 1.1, True),
    "bisect: 10%, one benchmark": (ALONE, 1.1, False),
}


def trial(name, seed):
    """Whether the answer was right, whether it blamed the wrong thing, and its runs."""
    noise, size, whole = CASES[name]
    machine, culprit = Machine(seed, **noise), 1 + seed % 64
    if name.startswith("bisect"):
        outcome, steps = History(machine, step_at(culprit, np.log(size)), whole_suite=whole).search()
        if size == 1:
            return outcome == "no-change", outcome not in ("no-change", "inconclusive"), machine.runs
        return (culprit - 1, culprit) in steps, bool(set(steps) - {(culprit - 1, culprit)}), machine.runs
    named = compare(machine, np.log(size) * (whole | (np.arange(machine.benchmarks) == 0)))
    if size == 1 or whole:
        return bool(named) == whole, bool(named) and not whole, machine.runs
    return 0 in named, bool(named - {0, machine.benchmarks}), machine.runs


trials, wanted = int(sys.argv[1]) if sys.argv[1:] else 400, "".join(sys.argv[2:])
print("| Case | Right | Wrongly blamed | Runs |\n|---|---|---|---|")
for name in (name for name in CASES if wanted in name):
    right, wrong, runs = np.mean([trial(name, 50_000 + seed) for seed in range(trials)], axis=0)
    print(f"| {name} | {right:.1%} | {wrong:.1%} | {runs:.1f} |", flush=True)
