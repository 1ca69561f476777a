"""Measures the error rates of threshold, check and compare on seeded, synthetic noise.

    python benchmarks/gate_error_rates.py [--histories N] [--seed N]

Each gate is set from one simulated history, then tried on many fresh runs of the same noise. Noise is in
units of 1% of the level, and positive on the bad side.
"""

import argparse

import numpy as np
import polars as pl

from logscan.analysis.gates.comparison import ComparedSide, compare_sides
from logscan.analysis.gates.prediction import predict
from logscan.analysis.thresholds.advice import advise_all
from logscan.core.records import POINTS, Series
from logscan.core.series_key import SeriesKey

MODELS = 50
NOISES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy tails (t, 3 df)": lambda rng, size: rng.standard_t(3, size),
    "long bad tail (lognormal)": lambda rng, size: rng.lognormal(0, 1, size) - 1,
    "5% slow runs": lambda rng, size: (
        rng.normal(size=size) + (rng.random(size) < 0.05) * rng.exponential(8, size)
    ),
    # The last axis is the job, whose models all share its runner.
    "two runners, even": lambda rng, size: rng.normal(size=size) + 6 * (rng.random(size[-1]) < 0.5),
    "two runners, 20% slow": lambda rng, size: rng.normal(size=size) + 6 * (rng.random(size[-1]) < 0.2),
    "two runners, in turns of 16": lambda rng, size: (
        rng.normal(size=size) + np.arange(size[-1]) // 16 % 2 * 6
    ),
    "normal, in whole steps": lambda rng, size: rng.normal(size=size).round(),
}


def series(noise, model="model", direction="lower", first_job=0):
    values = 100 + (noise if direction == "lower" else -noise)
    ids = [str(first_job + n) for n in range(len(values))]
    points = pl.DataFrame({"job_id": ids, "value": values}).match_to_schema(POINTS, missing_columns="insert")
    return Series(SeriesKey(model, "metric"), direction, points)


def threshold_rates(rng, draw, histories):
    """The share of fresh runs that fail, for 1% and 10% asked, and that the stated regression makes fail."""
    fresh = draw(rng, (20_000,))
    rates = []
    for n in range(histories):
        direction, sign = (("lower", 1), ("higher", -1))[n % 2]
        past = series(draw(rng, (65,)), direction=direction)
        strict, loose = (advise_all([past], rate)[0] for rate in (0.01, 0.1))
        healthy = 100 + sign * fresh
        regressed = healthy * (1 + sign * strict.detectable_pct / 100)
        trials = (healthy, strict), (healthy, loose), (regressed, strict)
        rates.append([np.mean(sign * runs > sign * advice.threshold) for runs, advice in trials])
    return np.mean(rates, axis=0)


def check_rates(rng, draw, histories):
    """The share of healthy jobs that fail at 1% asked, and of those with one model 5%, 10% and 25% worse."""
    rates = []
    for _ in range(histories):
        past, fresh = np.split(np.log(100 + draw(rng, (MODELS, 30 + 320))), [30], axis=1)
        limits = predict(past, np.indices(past.shape)[1], fresh).limits(0.01)
        caught = (np.mean(fresh + np.log(size) > limits) for size in (1.05, 1.1, 1.25))
        rates.append([np.mean((fresh > limits).any(axis=0)), *caught])
    return np.mean(rates, axis=0)


def compare_rates(rng, draw, histories):
    """For each design, the share of equal sides that get any verdict, and of intervals that cover 0."""
    rates = []
    for runs, past in ((1, 30), (3, 0), (20, 0)):
        trials = []
        for _ in range(histories):
            noise = draw(rng, (10, past + 2 * runs))
            history, before, after = (
                [series(row[start:stop], str(n), first_job=start) for n, row in enumerate(noise)]
                for start, stop in ((0, past), (past, past + runs), (past + runs, None))
            )
            results = compare_sides(
                ComparedSide.of("a", before), ComparedSide.of("b", after), history
            ).results
            alarm = any(result.verdict in ("regression", "improvement") for result in results)
            trials.append([alarm, np.mean([r.interval_pct[0] <= 0 <= r.interval_pct[1] for r in results])])
        rates += list(np.mean(trials, axis=0))
    return rates


def table(title, columns, measure, rng, histories):
    print(f"\n{title}; {histories} histories a row\n\n| Noise | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name, draw in NOISES.items():
        print(
            f"| {name} | {' | '.join(f'{rate:.1%}' for rate in measure(rng, draw, histories))} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--histories", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    columns = ["1% asked", "10% asked", "stated regression caught"]
    table("threshold, from 65 runs", columns, threshold_rates, rng, args.histories)
    columns = ["1% asked", "5% caught", "10% caught", "25% caught"]
    table(f"check, {MODELS} models with 30 runs", columns, check_rates, rng, args.histories)
    designs = "1 a side with history", "3 a side", "20 a side"
    columns = [f"{design}: {what}" for design in designs for what in ("false verdict", "coverage")]
    table("compare, 10 models", columns, compare_rates, rng, args.histories)


if __name__ == "__main__":
    main()
