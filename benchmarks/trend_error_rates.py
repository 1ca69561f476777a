"""Measures the error rates of stats, flaky and changes on seeded simulations; the docs quote them."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from trend_shapes import VERDICTS, after, describe, fit, quiet, runners, series_of, versions, wandering

from logscan.analysis.changepoints.shifts import measure_all
from logscan.analysis.verdicts import verdict_of_values

TRIALS = 1000


def report(title, cases):
    """Each case gives True, False, or None where a trial does not count."""
    print(f"\n{title}")
    for name, trial in cases.items():
        rng = np.random.default_rng(0)
        outcomes = [outcome for _ in range(TRIALS) if (outcome := trial(rng)) is not None]
        print(f"  {name:58} {np.mean(outcomes):6.1%}")


def verdict(values):
    shifts = measure_all([values])[0]
    return verdict_of_values(fit(values, shifts), shifts)


def step(rng, n, at, deviations):
    return quiet(rng, n, 0.01) + 0.01 * deviations * after(n, at)


def found(values, *positions):
    shifts = measure_all([values])[0]
    return len(shifts) == len(positions) and all(
        shift.shape == "step" and abs(shift.index - at) <= 5
        for shift, at in zip(shifts, positions, strict=True)
    )


def covered(values, shape, holds):
    shifts = measure_all([values])[0]
    return holds(shifts[0]) if [shift.shape for shift in shifts] == [shape] else None


def size_covered(values, shape, size):
    return covered(values, shape, lambda s: abs((s.after / s.before - 1) - size) <= s.margin / s.before)


def stats(values, **columns):
    return describe(series_of(values, **columns), str)


def slow_runner(rng, effect):
    names = runners(rng, 80)
    return [f.field for f in stats(quiet(rng, 80) - effect * (names == "runner-0"), runner=names).factors]


def runner_blamed(rng, *, takes_over, effect):
    """From run 40, a new runner takes most of the jobs. Either it is slow, or all runs from then on are."""
    names = np.where(after(80, 40) & (rng.random(80) < takes_over), "new", runners(rng, 80, 2))
    slow = names == "new" if effect == "runner" else after(80, 40)
    found = stats(quiet(rng, 80) - 0.05 * slow, runner=names)
    return any(change.cause for change in found.changes)


def package_named(rng, bumped_at):
    changes = stats(step(rng, 80, 40, -5), packages=versions(80, bumped_at)).changes
    return [difference.field for change in changes for difference in change.differences]


NOISE = {
    "normal, 20 runs": lambda rng: quiet(rng, 20, 0.03),
    "normal, 100 runs": lambda rng: quiet(rng, 100, 0.03),
    "normal, 500 runs": lambda rng: quiet(rng, 500, 0.03),
    "heavy tails (t, 2 degrees of freedom), 100 runs": lambda rng: 1 + 0.01 * rng.standard_t(2, 100),
    "slow tail (exponential), 100 runs": lambda rng: 1 - 0.02 * rng.exponential(size=100),
    "rounded to two or three values, 100 runs": lambda rng: quiet(rng, 100, 0.004).round(2),
    "two modes, 100 runs": lambda rng: quiet(rng, 100) + 0.1 * (rng.random(100) < rng.uniform(0.1, 0.5)),
    "autocorrelation 0.5, 100 runs": lambda rng: wandering(rng, 100, 0.5),
    "autocorrelation 0.8, 100 runs": lambda rng: wandering(rng, 100, 0.8),
}

report(
    "Right verdict, 40 to 150 runs",
    {v: lambda rng, v=v: verdict(VERDICTS[v](rng, rng.integers(40, 151))) == v for v in VERDICTS},
)
report("A change where there is none", {k: lambda rng, k=k: not found(NOISE[k](rng)) for k in NOISE})
report("Called bimodal", {k: lambda rng, k=k: verdict(NOISE[k](rng)) == "bimodal" for k in NOISE})
report(
    "A step found within 5 runs, and nothing else",
    {
        "1 deviation, 100 runs a side": lambda rng: found(step(rng, 200, 100, 1), 100),
        "2 deviations, 50 runs a side": lambda rng: found(step(rng, 100, 50, 2), 50),
        "4 deviations, 10 runs a side": lambda rng: found(step(rng, 20, 10, 4), 10),
        "4 deviations, the last 5 of 65 runs": lambda rng: found(step(rng, 65, 60, 4), 60),
        "6 deviations, the last 3 of 65 runs": lambda rng: found(step(rng, 65, 62, 6), 62),
        "6 deviations for 6 of 100 runs, then back": lambda rng: found(
            step(rng, 100, 30, 6) - 0.06 * after(100, 36), 30, 36
        ),
        "5 deviations for 10 of 30 runs, then back": lambda rng: found(
            step(rng, 30, 10, 5) - 0.05 * after(30, 20), 10, 20
        ),
    },
)
report(
    "The 95% interval holds the truth",
    {
        "size of a step, 30 runs a side": lambda rng: size_covered(step(rng, 60, 30, 3), "step", 0.03),
        "size of a step, the last 5 of 65 runs": lambda rng: size_covered(step(rng, 65, 60, 5), "step", 0.05),
        "size of a step, autocorrelation 0.5": lambda rng: size_covered(
            wandering(rng, 100, 0.5) + 0.1 * after(100, 50), "step", 0.1
        ),
        "size of a drift, 100 runs": lambda rng: size_covered(
            quiet(rng, 100, 0.01) + np.linspace(0, 0.06, 100), "drift", 0.06
        ),
        "position of a step of 2 deviations": lambda rng: covered(
            step(rng, 100, 50, 2), "step", lambda s: s.earliest <= 50 <= s.latest
        ),
    },
)
report(
    "A point is suspicious",
    {
        "normal noise, 65 runs": lambda rng: fit(quiet(rng, 65), []).outliers.mean(),
        "normal noise, 15 runs": lambda rng: fit(quiet(rng, 15), []).outliers.mean(),
        "6 deviations off, 65 runs": lambda rng: fit(step(rng, 65, 64, -6), []).outliers[-1],
    },
)
report(
    "Code or machine, 80 runs",
    {
        "one runner of four is 3 deviations slow: named": lambda rng: slow_runner(rng, 0.015) == ["runner"],
        "the runners are alike: one is named": lambda rng: bool(slow_runner(rng, 0)),
        "a slow runner takes 70% of jobs: named as the cause": lambda rng: runner_blamed(
            rng, takes_over=0.7, effect="runner"
        ),
        "the code slows as a runner arrives: the runner is blamed": lambda rng: runner_blamed(
            rng, takes_over=0.7, effect="code"
        ),
        "a package is bumped at the step: it alone is named": lambda rng: (
            package_named(rng, 40) == ["triton"]
        ),
        "a package is bumped 5 runs earlier: it is named": lambda rng: bool(package_named(rng, 35)),
    },
)
