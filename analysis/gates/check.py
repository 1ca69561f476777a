"""Judges each result of one job, or of several runs of one commit, against the runs before it."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.config import GateRule
from ...core.frames import Stretch
from ...core.records import Job, JobResults, Series
from ...core.summaries import is_member
from ..environment import Difference, differences, machine_values
from ..explained import SHARE_OF_RATE, is_news
from ..fitting import readings_of
from ..machines import MachineRuns, split_by_machine
from ..variants import SETTINGS, join_replaced_variants
from .absences import judge_absences, peer_jobs, with_lost_repetitions
from .baseline import ENOUGH_RUNS
from .check_values import RUNS_TO_FAIL, NewValue, judge_short, judge_values
from .cost_scale import Costs
from .judgement import Judgement, revised, worst_first
from .pairing import Pair, by_model, most_alike, pair_up, why_unpaired
from .policy import Policy
from .prior_runs import BaselineChoice, prior_runs
from .rules import concluded, decided, unjudged
from .unlike_baseline import with_standing_regressions, with_unlike_baselines

_RUNS_FOR_DIFFERENCES = 10


def check_runs(
    runs: Sequence[JobResults],
    new: Sequence[Series],
    history: Sequence[Series],
    rate: float,
    choice: BaselineChoice | None = None,
    rules: Sequence[GateRule] = (),
    named: str | None = None,
) -> list[Judgement]:
    """`new` holds the runs' results as series, with a point for each run. Their job ids must differ.

    A summary is listed where it is news, or if its model is the one `named`.
    """
    choice = choice or BaselineChoice()
    measured, stored = ([one for one in side if not one.key.summary] for side in (new, history))
    jobs = [run.job for run in runs]
    printed = (run.rows["model", "metric", "value", "text"].rows() for run in runs if run.measurements)
    lines = {row[:3]: row[3] for rows in printed for row in rows}
    results = _check(jobs, lines, measured, stored, rate, choice, rules)
    earlier = {one.key: one for one in history if one.key.summary}
    summaries = [one for one in new if one.key in earlier]
    # Each is judged alone, since what the job's series share is the very thing that a summary measures.
    listed = []
    for one in summaries:
        own_rate = rate * SHARE_OF_RATE / len(summaries)
        for result in _check(jobs, lines, [one], [earlier[one.key]], own_rate, choice, rules):
            others = () if result.verdict == "pass" else results  # a pass needs no explaining
            members = [r for r in others if is_member(result.series, r.series)]
            if result.model == named or is_news(result, members, rules):
                listed.append(revised(result, note=result.note or one.rows.item("text", -1)))
    return sorted([*results, *listed], key=worst_first)


def _check(
    jobs: Sequence[Job],
    lines: Mapping[tuple[object, ...], str | None],
    new: Sequence[Series],
    history: Sequence[Series],
    rate: float,
    choice: BaselineChoice,
    rules: Sequence[GateRule],
) -> list[Judgement]:
    """`lines` has the line that printed each model, metric and value."""
    prior = prior_runs(jobs, history, choice)
    earlier = {model: join_replaced_variants(own) for model, own in by_model(prior.series).items()}
    pairs, unpaired = pair_up(new, joined := [one for own in earlier.values() for one in own], SETTINGS)
    pairs = _with_earlier_variants(pairs, prior.series)
    reasons = why_unpaired([pair.new.key for pair in pairs if not pair.old], [one.key for one in joined])
    stored = {one.key.name for one in history}

    results: list[Judgement] = []
    numbers: dict[int, NewValue] = {}
    for i, pair in enumerate(pairs):
        old = pair.old
        result = unjudged(pair, reason="short-history", branch=choice.branch_of((old or pair.new).key))
        if old is None:
            reason, note, entry = next(reasons)
            is_elsewhere = not history or (result.series.name in stored and result.model not in earlier)
            result = revised(
                result, reason="other-branch" if is_elsewhere else reason, note=note, renamed_entry=entry
            )
        elif result.values and old.rows.stated("value"):
            line = lines.get((result.model, result.metric, result.value))
            numbers[i] = _new_value(result, pair, [job.job_id for job in jobs], line, choice)
        results.append(result)
    tested = _judge_numbers(numbers, rate)
    if not choice.blames_later_runs:
        tested = with_standing_regressions(with_unlike_baselines(tested, numbers, choice), numbers, jobs[0])
    results = [concluded(tested.get(i, results[i]), pair) for i, pair in enumerate(pairs)]

    judged = list(zip(with_lost_repetitions(results, pairs), new, strict=True))
    if unpaired:
        peers = peer_jobs(pairs, unpaired, prior.jobs(), choice.same_name)
        judged += judge_absences(unpaired, pairs, results, peers, jobs[0], history)
    final = []
    for result, one in judged:
        accepted = (
            c.reason for c in one.accepted if any(c.begins_at(job.job_id, job.commit) for job in jobs)
        )
        final.append(decided(result, Policy.of(rules, *one.key.name), one.muted, next(accepted, None)))
    return final


def _with_earlier_variants(pairs: list[Pair], variants: Sequence[Series]) -> list[Pair]:
    """A run that goes back to earlier settings is judged against the runs that had them."""
    inexact = [i for i, pair in enumerate(pairs) if not pair.old or pair.old.key != pair.new.key]
    for i, j in most_alike([pairs[i].new.key for i in inexact], [one.key for one in variants]).items():
        pair = pairs[inexact[i]]
        if not pair.old or pair.is_switch:
            pairs[inexact[i]] = Pair(pair.new, variants[j].in_unit(pair.new.key.unit))
    return pairs


def _new_value(
    result: Judgement, pair: Pair, job_ids: list[str | None], line: str | None, choice: BaselineChoice
) -> NewValue:
    assert pair.old
    rows, values, _ = readings_of(pair.old.rows)
    variants = dict.fromkeys(rows[-ENOUGH_RUNS:].stated("variant"))
    if len(variants) > 1 and not result.variant_change:
        result = revised(result, variant_change=" -> ".join(variants))
    if choice.several_machines and (machines := split_by_machine(rows, values)):
        result, own = _on_its_machine(result, pair.new, machines)
        rows = Stretch.of(rows.frame[own.positions]) if own else rows
    history = Series(pair.old.key, result.direction, rows, accepted=pair.old.accepted)
    by_run = dict(zip(pair.new.rows.values("job_id"), pair.new.rows.values("value"), strict=True))
    new = np.array([by_run.get(job_id) for job_id in job_ids], dtype=float)
    can_fail = bool(result.direction) and not (pair.new.muted or pair.is_switch)
    return NewValue(result, new, pair.new.rows, history, Costs.of(history), line, can_fail)


def _on_its_machine(
    result: Judgement, one: Series, machines: list[MachineRuns]
) -> tuple[Judgement, MachineRuns | None]:
    """Where machines that perform differently take turns, only the runs on this one are the baseline."""
    field = machines[0].field
    ours = set(machine_values(one.points, field))
    if own := next((machine for machine in machines if ours <= set(machine.names)), None):
        return revised(result, machine=own.describe()), own
    unknown = "this run names none" if None in ours else "this run's is another"
    note = f"the {field} makes much of the noise, and {unknown}; --where {field}=... is sharper"
    return revised(result, note=note), None


def _judge_numbers(numbers: dict[int, NewValue], rate: float) -> dict[int, Judgement]:
    judged = {i: judge_short(one) for i, one in numbers.items() if len(one.past.values) < RUNS_TO_FAIL}
    # Results that cannot raise an alarm take no share of the rate from those that can.
    for can_fail in (True, False):
        group = [i for i, one in numbers.items() if i not in judged and one.can_fail == can_fail]
        judged |= zip(
            group, judge_values([numbers[i] for i in group], rate if can_fail else rate / 2), strict=True
        )

    seen: dict[tuple[object, ...], tuple[Difference, ...]] = {}  # many series share the same jobs
    for i in (i for i, result in judged.items() if result.verdict == "regression" and numbers[i].can_fail):
        before, after = numbers[i].past.rows[-_RUNS_FOR_DIFFERENCES:], numbers[i].rows
        key = (*before.values("job_id"), before.item("command", -1), after.item("command", 0))
        if key not in seen:
            seen[key] = tuple(differences(before.frame.select(after.frame.columns), after.frame))
        judged[i] = revised(judged[i], differences=seen[key])
    return judged
