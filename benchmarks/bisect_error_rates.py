"""How often `bisect` is right among 64 simulated commits, and what it spends. Argument: trials a row."""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from simulated_history import SimulatedBench, search, step_at

# Each has a step's size, or None for a steady climb of 6, in deviations of the noise.
CASES = {
    "step of 3": (3, {}),
    "step of 2": (2, {}),
    "step of 3, 5% stalls": (3, {"outliers": 0.05}),
    "step of 3, drift of 1": (3, {"drift": 1}),
    "no change": (0, {}),
    "no change, drift of 1": (0, {"drift": 1}),
    "gradual": (None, {}),
}
trials = int(sys.argv[1]) if sys.argv[1:] else 1000

print("| Case | Builds kept | Right commit | Wrong commit | Gradual | Inconclusive | Builds | Replicates |")
print("|---|---|---|---|---|---|---|---|")
for name, (size, faults) in CASES.items():
    for interleaves in (False, True):
        tally, benches = Counter(), []
        for seed in range(trials):
            culprit = 1 + seed % 64
            shape = (lambda position: 6 * position / 64) if size is None else step_at(culprit, size)
            benches.append(SimulatedBench(seed, shape, interleaves=interleaves, **faults))
            outcome, pairs = search(benches[-1])
            tally[
                "right" if size and pairs == [(culprit - 1, culprit)] else "wrong" if pairs else outcome
            ] += 1
        rates = [f"{tally[key] / trials:.1%}" for key in ("right", "wrong", "gradual", "inconclusive")]
        costs = f"{fmean(len(b.built) for b in benches):.1f}", f"{fmean(b.replicates for b in benches):.0f}"
        print("|", " | ".join([name, "yes" if interleaves else "no", *rates, *costs]), "|", flush=True)
