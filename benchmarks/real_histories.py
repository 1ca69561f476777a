"""Replays the methods of `check` and `changes` on real CI histories, beside two common rules.

    python benchmarks/real_histories.py FOLDER [--stride N] [--leave-one-out]

FOLDER holds a table for each project (*.csv or *.csv.gz) with the columns model, time, value and direction.
Each time is one job. Every job after the 30th is judged against those before it. Nobody labelled these
histories, so rules stand in for labels:

- A failed job is a false alarm unless, in some failed series, half of the excess is still there over the next
  five runs, in the values themselves or relative to the rest of their jobs.
- A plain step is four runs in a row that are each over 1.5 times as bad as the worst of the eight before.

A planted slowdown multiplies one series' value, and is taken not to move that series' limit.
"""

import argparse
import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from logscan.analysis.changepoints.job_noise import Observed, search_together
from logscan.analysis.distributions import t_isf
from logscan.analysis.gates import prediction
from logscan.analysis.gates.check_values import RUNS_TO_FAIL
from logscan.analysis.row_statistics import counts, medians

RATE = 0.01
WARM_UP = 30
SLOWDOWNS = (1.1, 1.25, 2, 10)
# The two constants that trade false alarms for power.
GRID = list(itertools.product((1.2, 1.4, 1.6), (5, 7, 10)))


def read_costs(path):
    """Logarithms, higher for worse, with a row for each series and a column for each job."""
    rows = pl.read_csv(path, schema_overrides={"model": pl.String, "value": pl.Float64}).filter(
        pl.col("value") > 0
    )
    cost = pl.col("value").log() * pl.when(pl.col("direction") == "higher").then(-1).otherwise(1)
    return (
        rows.with_columns(value=cost)
        .pivot("model", index="time", values="value")
        .sort("time")[:, 1:]
        .to_numpy()
        .T
    )


def label(costs):
    """Where an excess lasts after one run, and after two, and where a plain step begins."""
    drift = np.nan_to_num(medians(np.diff(costs, prepend=np.nan).T)).cumsum()
    lasts, steps = np.zeros((2, *costs.shape), dtype=bool), np.zeros(costs.shape, dtype=bool)
    for row, own in enumerate(costs):
        jobs = np.flatnonzero(~np.isnan(own))
        padded = [np.pad(x, (10, 6), constant_values=np.nan) for x in (own[jobs], (own - drift)[jobs])]
        windows = [np.lib.stride_tricks.sliding_window_view(x, 17) for x in padded]  # the run is at 10
        steps[row, jobs] = windows[0][:, 10:14].min(axis=1) - windows[0][:, 2:10].max(axis=1) > np.log(1.5)
        for around, runs in itertools.product(windows, (1, 2)):
            level = medians(around[:, :10])
            excess = around[:, 10 : 10 + runs].mean(axis=1) - level
            lasts[runs - 1, row, jobs] |= (excess > 0) & (
                medians(around[:, 10 + runs :][:, :5]) - level >= excess / 2
            )
    return lasts, steps


def logscan_limits(past, jobs, new):
    found = prediction.predict(past, jobs, new)
    return found.limits(RATE), found.limits(RATE, 2)


def fixed_limits(past, jobs, new):
    return (medians(past[:, -10:])[:, None] + np.log(1.1),) * 2


def student_limits(past, jobs, new):
    """A t-test against the last 30 runs, with the rate shared among the series."""
    recent = past[:, -30:]
    n, mean, deviation = counts(recent), np.nanmean(recent, axis=1), np.nanstd(recent, axis=1, ddof=1)
    t = np.array([t_isf(RATE / len(past), df) for df in (n - 1).tolist()])
    return tuple((mean + t * deviation * np.sqrt(1 / runs + 1 / n))[:, None] for runs in (1, 2))


def replay(costs, labels, limits_of, stride):
    """For each measure, its outcome in each job."""
    outcomes, (lasts, steps) = defaultdict(list), labels
    for job in range(WARM_UP, costs.shape[1] - 7):
        rows = np.flatnonzero((counts(costs[:, :job]) >= RUNS_TO_FAIL) & ~np.isnan(costs[:, job]))
        if not len(rows) or (job % stride and not steps[rows, job].any()):
            continue
        earlier = costs[rows, :job]
        jobs = np.argsort(~np.isnan(earlier), axis=1, kind="stable")[:, -prediction.HISTORY_RUNS :]
        new = costs[rows][:, [job, job + 1, job]] + [0, 0, np.log(2)]
        single, double = (
            new - limit for limit in limits_of(np.take_along_axis(earlier, jobs, axis=1), jobs, new)
        )
        if steps[rows, job].any():
            outcomes["One run: real plain steps caught"].append((single[steps[rows, job], 0] > 0).any())
        if job % stride:
            continue
        known = (counts(earlier) >= WARM_UP) & ~np.isnan(new[:, 1])
        for runs, name, beyond in ((1, "One run", single[:, 0]), (2, "Two runs", double[:, :2].min(axis=1))):
            failed = beyond > 0
            outcomes[f"{name}: false alarms"].append(
                failed.any() and not lasts[runs - 1, rows[failed], job].any()
            )
            healthy = beyond[known & ~failed]
            for size in SLOWDOWNS[: 4 // runs] if len(healthy) >= 4 else ():
                outcomes[f"{name}: {size:g} times in one series, caught"].append(
                    np.mean(healthy > -np.log(size))
                )
        outcomes["One run: asks for a second"].append(
            (double[:, 0] > 0).any() and not (single[:, 0] > 0).any()
        )
        if known.sum() >= 4:
            outcomes["One run: whole job 2 times, caught"].append((single[:, 2] > 0).any())
    return outcomes


def shifts_in(costs):
    frame = pl.DataFrame({"job_id": map(str, range(costs.shape[1])), "time": None})
    present = (np.flatnonzero(~np.isnan(own)) for own in costs)
    series = [Observed(frame[at], np.exp(own[at]), "lower") for own, at in zip(costs, present, strict=True)]
    return [found.shifts for found in search_together(series)]


def search(costs, rng, rounds=3):
    outcomes = defaultdict(list)
    for _ in range(rounds):
        stepped, planted = costs.copy(), {}
        for row in rng.permutation(len(costs))[::2]:
            if len(jobs := np.flatnonzero(~np.isnan(costs[row]))) >= 100:
                planted[row] = rng.integers(30, len(jobs) - 30)
                stepped[row, jobs[planted[row]] :] += np.log(1.1)
        found = shifts_in(stepped)
        for row, at in planted.items():
            near = (shift for shift in found[row] if abs(shift.index - at) <= 3)
            outcomes["a step of 1.1 times found within 3 runs"].append(any(s.after > s.before for s in near))
        outcomes["series marked after shuffling the jobs"] += map(
            bool, shifts_in(rng.permutation(costs, axis=1))
        )
    return outcomes


def pooled(projects, measure):
    return np.mean([outcome for outcomes in projects for outcome in outcomes[measure]] or [np.nan])


def leave_one_out(projects, stride):
    """Each project's outcomes under the setting that is best on the others: most power at 2% false alarms."""
    tried = {}
    for setting in GRID:
        prediction.TAIL_ALLOWANCE, prediction.MOST_WIDENING = setting
        tried[setting] = [replay(*project, logscan_limits, stride) for project in projects.values()]

    def merit(outcomes):
        return -max(pooled(outcomes, "One run: false alarms"), 0.02), pooled(
            outcomes, "One run: 1.25 times in one series, caught"
        )

    for n, name in enumerate(projects):
        best = max(tried, key=lambda setting: merit(tried[setting][:n] + tried[setting][n + 1 :]))
        print(f"without {name}: tail allowance {best[0]}, most widening {best[1]}")
        yield tried[best][n]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stride", type=int, default=1)
    parser.add_argument("--leave-one-out", action="store_true")
    args = parser.parse_args()
    costs = {path.name.partition(".")[0]: read_costs(path) for path in sorted(args.folder.glob("*.csv*"))}
    projects = {name: (own, label(own)) for name, own in costs.items()}
    rules = {"logscan": logscan_limits, "10% rule": fixed_limits, "t-test": student_limits}
    columns = {
        name: [replay(*one, rule, args.stride) for one in projects.values()] for name, rule in rules.items()
    }
    if args.leave_one_out:
        columns["logscan, project left out"] = list(leave_one_out(projects, args.stride))
    print(f"| check | n | {' | '.join(columns)} | logscan in {', '.join(projects)} |")
    for measure in sorted({measure for outcomes in columns["logscan"] for measure in outcomes}):
        rates = " | ".join(f"{pooled(column, measure):.1%}" for column in columns.values())
        each = " ".join(f"{pooled([outcomes], measure):.1%}" for outcomes in columns["logscan"])
        print(f"| {measure} | {sum(len(o[measure]) for o in columns['logscan'])} | {rates} | {each} |")
    searches = [search(own, np.random.default_rng(0)) for own in costs.values()]
    for measure in searches[0]:
        print(
            f"changes: {measure}: {pooled(searches, measure):.1%} of {sum(len(o[measure]) for o in searches)}"
        )


if __name__ == "__main__":
    main()
