"""Keeps a run from being blamed for another machine or branch, or an older regression."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import median

import numpy as np

from ...core.frames import Stretch
from ...core.records import Job, same_commit
from ..changepoints.search import search_batch
from ..environment import machine_values
from ..fitting import robust_deviations, values_of
from ..series_batches import Labelled
from .check_values import NewValue
from .judgement import GROSS, Judgement, StandingRegression, as_slowdown, percent_change, revised
from .noise import LEVEL_RUNS, OUTLIER_DEVIATIONS
from .prior_runs import BaselineChoice

# These say which kind of machine ran a job. A runner's name does not, since most are used once.
_MACHINE_KINDS = ("gpu", "runner_type", "cpu", "arch")
# Another machine moves benchmarks unequally, so one must move this much more than the rest to fail.
_AGAINST_THE_REST = 1.15
# A smaller standing regression is left to `changes`.
_LEAST_STANDING = 1.05
_BLOCK_RUNS = 5
_SERIES_FOR_A_SHIFT = 5

Results = dict[int, Judgement]


def with_unlike_baselines(
    results: Results, numbers: Mapping[int, NewValue], choice: BaselineChoice
) -> Results:
    """Regressions become suspects where the baseline is of another kind of machine, or of another branch."""
    if not any(result.verdict == "regression" for result in results.values()):
        return results
    results, unseen = dict(results), defaultdict(list)
    for i in (i for i, one in numbers.items() if one.can_fail):
        if target := choice.target_without_runs(results[i].series):
            remedy = f"the target branch {target} has no runs, and may differ; run the benchmark on it"
            results[i] = _as_suspect(results[i], remedy)
        elif machine := unseen_machine(numbers[i].rows, numbers[i].past.rows):
            unseen[machine].append(i)
    for machine, members in unseen.items():
        # Counts that never move would hide a shift of all the times.
        shift = median([results[i].slowdown for i in members if results[i].change_pct] or [1])
        remedy = f"the history has no run with {machine}, and the whole job moved; run the base commit there"
        for i in members:
            result = results[i]
            allowed = as_slowdown(
                percent_change(result.before or 0, result.limit or 0) or 0, result.direction
            )
            if result.slowdown < min(GROSS, shift * max(allowed if result.limit else 1, _AGAINST_THE_REST)):
                results[i] = _as_suspect(result, remedy)
    return results


def _as_suspect(result: Judgement, remedy: str) -> Judgement:
    return revised(result, verdict="suspect", note=remedy) if result.verdict == "regression" else result


def unseen_machine(run: Stretch, history: Stretch) -> str | None:
    """As "cpu=EPYC 9534", if both the run and its history state one and the history never had this one."""
    for field, ours, seen in zip(_MACHINE_KINDS, run.of_jobs(_kinds), history.of_jobs(_kinds), strict=True):
        if ours and seen and not ours & seen:
            return f"{field}={min(ours)}"
    return None


def _kinds(rows: Stretch) -> list[set[str]]:
    return [set(filter(None, machine_values(rows.frame, field))) for field in _MACHINE_KINDS]


def with_standing_regressions(results: Results, numbers: Mapping[int, NewValue], job: Job) -> Results:
    """Names each regression of the baseline itself, and passes a run that is no worse than that."""
    results = dict(results)
    blamed = [i for i, result in results.items() if result.verdict in ("regression", "suspect")]
    shifts = _job_shifts(results, numbers) if blamed else {}
    for i in blamed:
        results[i] = _inherited(results[i], numbers[i], job, shifts) or results[i]
    worse = {
        i: one for i, one in numbers.items() if one.can_fail and not results[i].standing and _was_better(one)
    }
    batch = [Labelled(one.history, "", []) for one in worse.values()]
    found = search_batch(batch, lambda key: True) if batch else {}
    for i, one in worse.items():
        changes = found[one.history].changes
        since = max(
            (n + 1 for n, change in enumerate(changes) if change.accepted or change.kind == "switch"),
            default=0,
        )
        regressions = (
            c for c in changes[since:] if c.kind == "regression" and not (c.reverted or c.of_statuses)
        )
        for change in regressions:
            size = percent_change(change.before, changes[-1].after)
            if size and as_slowdown(size, one.history.direction) >= _LEAST_STANDING:
                first = change.runs[change.first_moved]
                results[i] = revised(results[i], standing=StandingRegression(size, *first[:3]))
                break
    return results


def _job_shifts(results: Results, numbers: Mapping[int, NewValue]) -> dict[str | None, float]:
    """How much slower each recent job was as a whole, as a cost. The checked run is None."""
    excess = defaultdict(list)
    for result, past in ((results[i], one.past) for i, one in numbers.items() if results[i].change_pct):
        values = np.array([*past.values[-LEVEL_RUNS:], result.after, result.before])
        *costs, level = past.to_cost(values).tolist()
        for job_id, cost in zip([*past.rows[-LEVEL_RUNS:].values("job_id"), None], costs, strict=True):
            excess[job_id].append(cost - level)
    return {job_id: median(own) for job_id, own in excess.items() if len(own) >= _SERIES_FOR_A_SHIFT}


def _inherited(
    result: Judgement, one: NewValue, job: Job, shifts: Mapping[str | None, float]
) -> Judgement | None:
    """The result against the baseline's newest runs, if those would have failed too and it is no worse."""
    past = one.past
    if result.limit is None or result.before is None or result.after is None:
        return None
    cost, level, limit = past.to_cost(np.array([result.after, result.before, result.limit]))
    costs = past.levelled()
    # The limit suits this run's machine. An earlier run needs its own machine's, unless it is far from all.
    machines = np.array([shifts.get(job, 0) for job in past.rows.values("job_id")]) - shifts.get(None, 0)
    far = max(limit, level + OUTLIER_DEVIATIONS * robust_deviations(costs[None] - level)[0])
    # A slow run may be slow as a whole, which must not make ordinary runs before it look slow too.
    near = min(limit, (level + far) / 2)
    streak = int((costs > np.clip(limit + machines, near, far))[::-1].argmin())
    first = past.rows.frame.row(-streak, named=True)
    is_own = job.commit and first["commit"] and same_commit(job.commit, first["commit"])
    if not streak or is_own:
        return None
    now = float(np.median(costs[-streak:]))
    before, allowed = past.to_value(now), past.to_value(now + limit - level)
    standing = StandingRegression(
        percent_change(result.before, before) or math.inf, first["job_id"], first["commit"], first["time"]
    )
    if cost > now + limit - level:
        return revised(result, standing=standing) if now > limit else None
    size = percent_change(before, result.after)
    return revised(
        result,
        verdict="pass",
        before=before,
        limit=allowed,
        change_pct=size,
        interval_pct=None,
        differences=(),
        standing=standing,
        note=None,
    )


def _was_better(one: NewValue) -> bool:
    """A quick test that spares most series the search for changes."""
    values = one.past.sign * one.history.rows.array(values_of)
    whole = len(values) // _BLOCK_RUNS * _BLOCK_RUNS
    blocks = np.sort(values[len(values) - whole :].reshape(-1, _BLOCK_RUNS))
    levels: list[float] = blocks[:, _BLOCK_RUNS // 2].tolist()
    return len(levels) > 1 and levels[-1] - min(levels) > (_LEAST_STANDING - 1) / 2 * abs(min(levels))
