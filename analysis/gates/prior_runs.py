"""Which of the store's runs came before a job, which were like it, and what they lead us to expect of it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import dropwhile

import polars as pl

from ...metrics import is_passing
from ...records import JobResults, Measurement, Series
from .baseline import ENOUGH_RUNS, accepted_positions

_RECENT_RUNS = 30


def before(results: JobResults, history: Sequence[Series], start: datetime | None) -> list[Series]:
    """The history without the job, its copies, and whatever came after its own points or after `start`."""
    job_id = pl.col("job_id")
    copies = job_id.is_in(_copies(results.measurements, history))
    later = (job_id == results.job.job_id).cum_max()
    if start:
        later |= (pl.col("time") > start).fill_null(False)
    earlier = (replace(one, points=one.points.remove(later | copies)) for one in history)
    return [one for one in earlier if one.points.height]


def _copies(measurements: Sequence[Measurement], history: Sequence[Series]) -> list[str]:
    """The ids under which the same results are held, as pasted rows are: the same times and values."""
    printed = defaultdict(list)
    for m in measurements:
        # Counts and statuses repeat from job to job, so they identify none.
        if m.time and m.value is not None and m.unit != "count":
            printed[m.model, m.metric].append((m.time, m.value))
    same: dict[str, bool] = {}
    for one in history:
        if ours := printed.get((one.key.model, one.key.metric)):
            times, values = zip(*ours, strict=True)
            # A pasted row may have lost the fraction of its second, and some digits.
            meanwhile = pl.col("time").is_between(min(times) - timedelta(seconds=1), max(times))
            roundings = {*values, *(round(value, digits) for value in values for digits in range(3, 7))}
            for job_id, value in one.points.filter(meanwhile).select("job_id", "value").iter_rows():
                same[job_id] = same.get(job_id, True) and value in roundings
    return [job_id for job_id, agrees in same.items() if agrees]


def is_new(trouble: Sequence[bool]) -> bool:
    """Whether trouble now would be news, given which earlier runs had it, oldest first.

    It is not if the last run had it, or if it comes and goes. One past spell among enough runs is forgiven.
    """
    recent = trouble[-_RECENT_RUNS:]
    return bool(recent) and not recent[-1] and count_spells(recent) <= (len(recent) >= ENOUGH_RUNS)


def count_spells(trouble: Sequence[bool]) -> int:
    return sum(now and not was for was, now in zip([False, *trouble], trouble, strict=False))


def _jobs(series: Series) -> list[str]:
    return series.points["job_id"].to_list()


def failure_record(related: Sequence[Series], metric: str) -> list[bool]:
    """For each run that has a point in these series, oldest first, whether `metric` failed in it."""
    failed = {
        run
        for one in related
        if one.key.metric == metric
        for run, status in zip(_jobs(one), one.points["status"], strict=True)
        if status and not is_passing(status)
    }
    return [run in failed for run in _in_order(related)]


def _in_order(series: Sequence[Series]) -> list[str]:
    """Every run of these series, oldest first. Without times, the longest series gives the order."""
    times: dict[str, int] = {}
    for one in sorted(series, key=lambda one: -one.points.height):
        times |= zip(_jobs(one), one.points["time"].dt.epoch().fill_null(0).to_list(), strict=True)
    return sorted(times, key=times.__getitem__)


def like_runs(
    known: Mapping[str, Sequence[Series]], models: int, history: Sequence[Series], namesakes: Collection[str]
) -> list[str]:
    """The earlier runs of the same shard and configuration, oldest first.

    They hold most of the job's `models`. `known` gives those models' series, and `namesakes` the jobs
    that share its name.
    """
    shared = Counter(run for kin in known.values() for run in {run for one in kin for run in _jobs(one)})
    alike = {run for run, n in shared.items() if n > models / 2}
    wanted = alike.intersection(namesakes) or alike or set(namesakes)
    return [run for run in _in_order(history) if run in wanted]


def absence_record(series: Series, peers: Sequence[str]) -> list[bool]:
    """Whether each peer lacked this series, from its first run or its last accepted change onward."""
    present = set(_jobs(series)[max(accepted_positions(series, series.points), default=0) :])
    return list(dropwhile(bool, (run not in present for run in peers)))
