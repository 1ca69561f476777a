"""Judges each result of one job, or of several runs of one commit, against the runs before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.config import GateRule
from ...core.records import JobResults, Series
from ..environment import Difference, differences, machine_values
from ..failures import is_failure, ran_together
from ..fitting import readings
from ..machines import MachineRuns, split_by_machine
from .check_statuses import judge_absences, judge_status, peer_jobs
from .check_values import RUNS_TO_FAIL, NewValue, describe_only, judge_values
from .cost_scale import Costs
from .counterparts import Counterparts, by_model, recent_switch
from .policy import Policy, apply_policy
from .prior_runs import BaselineChoice, prior_runs
from .results import CheckResult, worst_first

_RUNS_FOR_DIFFERENCES = 10


def check_runs(
    runs: Sequence[JobResults],
    new: Sequence[Series],
    history: Sequence[Series],
    rate: float,
    choice: BaselineChoice | None = None,
    rules: Sequence[GateRule] = (),
) -> list[CheckResult]:
    """`new` holds the runs' results as series, with a point for each run. Their job ids must differ."""
    choice, jobs = choice or BaselineChoice(), [run.job for run in runs]
    prior = prior_runs(runs, history, choice)
    found = Counterparts(new, prior.series, history)
    lines = {(m.model, m.metric, m.value): m.text for run in runs for m in run.measurements}

    checked: list[CheckResult] = []
    numbers: dict[int, NewValue] = {}
    known: dict[str, list[Series]] = {}
    for i, one in enumerate(new):
        past = found.past.get(i)
        related = [past] if past else []
        if one.key.metric == "run_status":  # a log states that a model ran only by its results
            related = [
                other for other in found.by_model.get(one.key.model, ()) if ran_together(one.key, other.key)
            ]
        known.setdefault(one.key.model, []).extend(related)
        result, values = _unjudged(
            one, past, [job.job_id for job in jobs], choice.branch_of((past or one).key)
        )
        if not past:
            reason, remedy = found.why_none(one.key)
            result = replace(result, reason=reason, note=remedy)
        if result.value is None or is_failure(result.status):
            result = _of_several(judge_status(result, related, prior.jobs), one, len(runs))
        elif past and not (read := readings(past.points))[2]:
            points, earlier, _ = read
            if choice.several_machines and (machines := split_by_machine(points, earlier)):
                result, own = _on_its_machine(result, one, machines)
                points, earlier = (
                    (points[own.positions], earlier[own.positions]) if own else (points, earlier)
                )
            costs = Costs.of(Series(past.key, result.direction, points, accepted=past.accepted), earlier)
            line = lines.get((result.model, result.metric, result.value))
            switched = past.key != one.key and bool(one.key.conflicts(past.key))
            numbers[i] = NewValue(result, values, costs, line, switched)
        checked.append(result)
    for i, result in _judge_numbers(numbers, new, rate).items():
        checked[i] = result

    judged = list(zip(checked, new, strict=True))
    if unmatched := [one for one in found.earlier if one.key not in found.matched]:
        peers = peer_jobs(known, len(by_model(new)), prior.jobs, choice.same_name)
        judged += judge_absences(unmatched, checked, peers, jobs[0], history)
    decided = (apply_policy(r, Policy.of(rules, r.model, r.metric), one, jobs) for r, one in judged)
    return sorted(decided, key=worst_first)


def _unjudged(
    one: Series, past: Series | None, job_ids: list[str | None], branch: str | None
) -> tuple[CheckResult, np.ndarray]:
    """The result as it was printed, and its value in each run."""
    ids, values, statuses = (one.points.get_column(name).to_list() for name in ("job_id", "value", "status"))
    by_run, printed = dict(zip(ids, values, strict=True)), [value for value in values if value is not None]
    failures = list(filter(is_failure, statuses))
    # A failure in a few of the runs leaves the others' numbers to judge.
    decisive = failures if not printed or len(failures) > len(job_ids) / 2 else []
    passes = [status for status in statuses if status and not is_failure(status)]
    result = CheckResult(
        model=one.key.model,
        metric=one.key.metric,
        series=one.key,
        direction=one.direction or (past.direction if past else None),
        value=printed[0] if printed else None,
        values=tuple(printed),
        status=next(iter([*decisive, *passes]), None),
        reason="short-history",
        baseline_branch=branch,
        variant_change=recent_switch(one, past) if past else None,
        note=f"{len(failures)} of the runs failed: {failures[0]}" if failures and not decisive else None,
    )
    return result, np.array([by_run.get(job_id) for job_id in job_ids], dtype=float)


def _of_several(result: CheckResult, one: Series, runs: int) -> CheckResult:
    """A failure that most runs of the commit do not repeat is flaky."""
    if result.verdict == "failing" and (failed := sum(map(is_failure, one.points["status"]))) <= runs / 2:
        return replace(result, verdict="flaky", note=f"failed in {failed} of these {runs} runs")
    return result


def _on_its_machine(
    result: CheckResult, one: Series, machines: list[MachineRuns]
) -> tuple[CheckResult, MachineRuns | None]:
    """Where machines that perform differently take turns, only the runs on this one are the baseline."""
    field = machines[0].field
    ours = set(machine_values(one.points, field))
    if own := next((machine for machine in machines if ours <= set(machine.names)), None):
        return replace(result, machine=own.describe()), own
    unknown = "this run names none" if None in ours else "this run's is another"
    note = f"the {field} makes much of the noise, and {unknown}; --where {field}=... is sharper"
    return replace(result, note=note), None


def _judge_numbers(
    numbers: dict[int, NewValue], new: Sequence[Series], rate: float
) -> dict[int, CheckResult]:
    judged = {i: describe_only(one) for i, one in numbers.items() if len(one.past.values) < RUNS_TO_FAIL}
    armed = {i for i, one in numbers.items() if one.result.direction and not (new[i].muted or one.switched)}
    # Results that cannot raise an alarm take no share of the rate from those that can.
    for can_fail in (True, False):
        group = [i for i in numbers if i not in judged and (i in armed) == can_fail]
        results = judge_values([numbers[i] for i in group], rate if can_fail else rate / 2)
        judged |= zip(group, results, strict=True)

    seen: dict[tuple[object, ...], tuple[Difference, ...]] = {}  # many series share the same jobs
    for i in (i for i, result in judged.items() if result.verdict == "regression"):
        before, after = numbers[i].past.points.tail(_RUNS_FOR_DIFFERENCES), new[i].points
        key = (*before["job_id"].to_list(), before["command"][-1], after["command"][0])
        if key not in seen:
            seen[key] = tuple(differences(before.select(after.columns), after))
        judged[i] = replace(judged[i], differences=seen[key])
    return judged
