"""Judges failures and missing results: each is a finding only if it is new."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile

import polars as pl

from ...core.metrics import is_counter
from ...core.records import Job, Series
from ..failures import count_streaks, is_failure, passes_of, ran_together
from .baseline import ENOUGH_RUNS, accepted_positions
from .results import CheckResult, Verdict

_RECENT_RUNS = 30


def _is_new(record: Sequence[bool]) -> bool:
    """Whether a failure now would be new, given which earlier runs had one, oldest first.

    It is not if the last run had it, or if it comes and goes. A single earlier streak is ignored when there
    are enough runs.
    """
    recent = record[-_RECENT_RUNS:]
    return bool(recent) and not recent[-1] and count_streaks(recent) <= (len(recent) >= ENOUGH_RUNS)


def _jobs(series: Series) -> list[str]:
    return series.points["job_id"].to_list()


def judge_status(result: CheckResult, related: Sequence[Series], jobs: Sequence[str]) -> CheckResult:
    """`related` are the series that tell how this result went before, and `jobs` gives their order."""
    if len(related) == 1 and related[0].key.metric == result.metric:
        record = (~passes_of(related[0].points)).tolist()
    else:
        ran = {job for one in related for job in _jobs(one)}
        own = (one for one in related if one.key.metric == result.metric)
        failed = {
            job for one in own for job, ok in zip(_jobs(one), passes_of(one.points), strict=True) if not ok
        }
        record = [job in failed for job in jobs if job in ran] if ran else []
    if not record:
        return result
    result = replace(result, n=len(record), reason=None, note=None)
    if not is_failure(result.status):
        return replace(result, verdict="improvement" if record[-1] else "pass")
    verdict: Verdict = "failing" if _is_new(record) else "already-failing" if record[-1] else "flaky"
    return replace(result, verdict=verdict, note=f"failed in {sum(record)} of {len(record)} earlier runs")


def peer_jobs(
    known: Mapping[str, Sequence[Series]], models: int, jobs: Sequence[str], same_name: Collection[str]
) -> list[str]:
    """The earlier jobs of the same shard and configuration, oldest first.

    They hold most of the job's `models`. `known` gives those models' series, and `same_name` the jobs
    that share its name.
    """
    shared = Counter(job for group in known.values() for job in {job for one in group for job in _jobs(one)})
    alike = {job for job, n in shared.items() if n > models / 2}
    wanted = alike.intersection(same_name) or alike or set(same_name)
    return [job for job in jobs if job in wanted]


def judge_absences(
    unmatched: Sequence[Series],
    checked: Sequence[CheckResult],
    peers: Sequence[str],
    job: Job,
    history: Sequence[Series],
) -> Iterator[tuple[CheckResult, Series]]:
    """A result for each of these series that the job's last peer had."""
    metrics, stored = {r.metric for r in checked}, {one.key: one for one in history}
    of_model: dict[str, list[CheckResult]] = {}
    for result in checked:
        of_model.setdefault(result.model, []).append(result)
    for one in unmatched:
        key = one.key
        if key.metric == "run_status" or is_counter(key.metric):
            continue
        record = _absence_record(one, peers)
        if not record or record[-1] or _in_another_shard(stored[key], job, peers):
            continue
        siblings = [r for r in of_model.get(key.model, ()) if ran_together(r.series, key)]
        # Another result already explains it: the failure that stopped it, or one that fits several series.
        if any(r.verdict == "failing" or r.metric == key.metric for r in siblings):
            continue
        # A log can be a shorter form of those before it, with fewer metrics for every model.
        shorter = siblings and key.metric not in metrics and not any(is_failure(r.status) for r in siblings)
        result = CheckResult(
            model=key.model,
            metric=key.metric,
            series=key,
            direction=one.direction,
            verdict="unreported" if shorter else "missing" if _is_new(record) else "flaky",
            n=len(record),
            note=f"no result; last seen in job {one.points['job_id'][-1]}",
        )
        yield result, one


def _absence_record(series: Series, peers: Sequence[str]) -> list[bool]:
    """Whether each peer lacked this series, from its first run or its last accepted change onward."""
    present = set(_jobs(series)[max(accepted_positions(series, series.points), default=0) :])
    return list(dropwhile(bool, (job not in present for job in peers)))


def _in_another_shard(series: Series, job: Job, peers: Sequence[str]) -> bool:
    """Whether a job of another kind has this series at this job's commit."""
    if not job.commit or job.commit not in series.points["commit"]:
        return False
    elsewhere = ~pl.col("job_id").is_in([job.job_id, *peers]) & (pl.col("commit") == job.commit)
    return bool(series.points.filter(elsewhere).height)
