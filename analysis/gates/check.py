"""Judges each result of one job against the runs before it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, get_args

import polars as pl

from ...metrics import is_counter, is_passing
from ...records import VARIANT_FIELDS, Job, JobResults, Series, SeriesKey
from ..variants import join_replaced_variants
from .baseline import ENOUGH_RUNS
from .caveats import is_last_digit, noisy_machine_field
from .limits import Gate, Margins, margins
from .pairing import clashes, describe_switch, pair_up
from .prior_runs import absence_record, before, failure_record, is_new, like_runs

# A large drop shows against these few runs, though it takes ENOUGH_RUNS to say that there is none.
_RUNS_TO_FAIL = 5

# Worst first.
Verdict = Literal[
    "regression",
    "failing",
    "missing",
    "suspect",
    "insufficient",
    "unreported",
    "changed",
    "flaky",
    "already-failing",
    "accepted",
    "muted",
    "improvement",
    "pass",
]
FINDINGS: tuple[Verdict, ...] = ("regression", "failing", "missing")


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    model: str
    metric: str
    series: SeriesKey
    value: float | None = None
    status: str | None = None
    verdict: Verdict = "insufficient"
    finding: bool = False
    baseline: float | None = None  # the median of the current regime
    n: int = 0  # the earlier runs that it was judged against
    limit: float | None = None  # a value beyond this is a regression
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None  # 95%, given the noise of one run
    variant_change: str | None = None
    note: str | None = None


def check_job(
    results: JobResults,
    run: Sequence[Series],
    history: Sequence[Series],
    rate: float,
    *,
    start: datetime | None = None,
    namesakes: Collection[str] = (),
) -> list[CheckResult]:
    """`run` is the job's results as series of one point, and `namesakes` are the jobs that share its name.

    Runs after `start` are left out of the history.
    """
    by_model = {
        model: join_replaced_variants(kin)
        for model, kin in _by_model(before(results, history, start)).items()
    }
    earlier = [one for kin in by_model.values() for one in kin]
    past = _counterparts(run, earlier)

    checked, gates = [], {}
    known: dict[str, list[Series]] = {}
    for i, one in enumerate(run):
        kin = by_model.get(one.key.model, [])
        if related := _related(one.key, past.get(i), kin):
            known.setdefault(one.key.model, []).extend(related)
        result = _unjudged(one, past.get(i), kin)
        if result.value is None or _fails(result.status):
            result = _judge_status(result, related)
        elif i in past and result.n >= _RUNS_TO_FAIL:
            gates[i] = Gate.of(replace(past[i], direction=one.direction or past[i].direction))
        checked.append(result)

    lines = {(m.model, m.metric, m.value): m.text for m in results.measurements}
    # Results that cannot raise an alarm take no share of the rate from those that can.
    for armed in (True, False):
        group = [i for i in gates if armed == bool(gates[i].worse and not run[i].muted)]
        for i, found in zip(group, margins([gates[i] for i in group], rate), strict=True):
            result = _judge_value(checked[i], gates[i], found)
            line = lines.get((result.model, result.metric, result.value))
            checked[i] = _with_misgivings(result, gates[i], past[i], line)

    peers = like_runs(known, len(_by_model(run)), earlier, namesakes)
    matched = {one.key for one in past.values()}
    absent = {one: absence_record(one, peers) for one in earlier if one.key not in matched}
    lost = {
        one: record
        for one, record in absent.items()
        if record and not record[-1] and not _in_another_shard(one.key, results.job, history, peers)
    }
    judged = [*zip(checked, run, strict=True), *_absences(checked, lost)]
    decided = (_decide(result, one, results.job) for result, one in judged)
    return sorted(decided, key=lambda r: (get_args(Verdict).index(r.verdict), -abs(r.change_pct or 0)))


def _by_model(series: Sequence[Series]) -> dict[str, list[Series]]:
    found = defaultdict(list)
    for one in series:
        found[one.key.model].append(one)
    return found


def _fails(status: str | None) -> bool:
    return status is not None and not is_passing(status)


def _ran_together(a: SeriesKey, b: SeriesKey) -> bool:
    """Whether two series can be metrics of one benchmark."""
    return a._replace(metric=b.metric, unit=None).fits(b)


def _counterparts(run: Sequence[Series], earlier: Sequence[Series]) -> dict[int, Series]:
    pairs = pair_up([one.key for one in run], [one.key for one in earlier], VARIANT_FIELDS)
    past = {i: earlier[j] for i, j in pairs.items()}
    switched = {i for i, one in past.items() if clashes(run[i].key, one.key)}
    last_runs = {
        one.key[:2]: one.points["job_id"][-1] for i, one in past.items() if switched and i not in switched
    }
    new_kind_of_job = len({run[i].key.model for i in past}) < len(_by_model(run)) / 2
    # A variant was replaced only if it ran up to now, beside those that stay.
    for i in switched:
        if new_kind_of_job or last_runs.get(run[i].key[:2]) not in (None, past[i].points["job_id"][-1]):
            del past[i]
    return past


def _switch(one: Series, past: Series) -> str | None:
    """The variant's change, if it came with this run or so lately that the baseline spans it."""
    if switch := describe_switch(past.key, one.key):
        return switch
    if "variant" not in past.points.columns:
        return None
    variants = past.points["variant"].tail(ENOUGH_RUNS).unique(maintain_order=True)
    return " -> ".join(variants) if len(variants) > 1 else None


def _related(key: SeriesKey, past: Series | None, kin: Sequence[Series]) -> list[Series]:
    """The series that tell how this result went before. A log states that a model ran only by its results."""
    if key.metric != "run_status":
        return [past] if past else []
    return [one for one in kin if _ran_together(key, one.key)]


def _judge_status(result: CheckResult, related: Sequence[Series]) -> CheckResult:
    trouble = failure_record(related, result.metric)
    result = replace(result, n=len(trouble))
    if not trouble:
        return result
    if not _fails(result.status):
        return replace(result, verdict="improvement" if trouble[-1] else "pass")
    verdict: Verdict = "failing" if is_new(trouble) else "already-failing" if trouble[-1] else "flaky"
    return replace(result, verdict=verdict, note=f"failed in {sum(trouble)} of {len(trouble)} earlier runs")


def _unjudged(one: Series, past: Series | None, kin: Sequence[Series]) -> CheckResult:
    fitting = sum(other.key.fits(one.key) for other in kin)
    return CheckResult(
        model=one.key.model,
        metric=one.key.metric,
        series=one.key,
        value=one.points["value"][0],
        status=one.points["status"][0],
        n=past.points["value"].count() if past else 0,
        variant_change=_switch(one, past) if past else None,
        note=f"it fits {fitting} series; choose one with --where" if not past and fitting > 1 else None,
    )


def _judge_value(result: CheckResult, gate: Gate, margin: Margins) -> CheckResult:
    value, baseline, noise = result.value, gate.baseline, gate.noise
    assert value is not None
    distance = gate.distance(value)
    verdict: Verdict = "pass" if len(baseline.sample) >= ENOUGH_RUNS else "insufficient"
    note = None
    if gate.worse is None:
        if distance > margin.rare:
            verdict, note = "changed", "no direction is known; give one under [metrics] in logscan.toml"
    elif distance > margin.rare:
        verdict = "regression"
        if gate.distance(baseline.sample[-1]) > margin.unusual:
            note = "the last run of the baseline was bad too, so the cause may be older"
    elif distance > margin.unusual:
        verdict, note = "suspect", "far for this series, but this job has strayed as far before; run it again"
    elif -distance > margin.rare:
        verdict = "improvement"
    result = replace(
        result,
        verdict=verdict,
        note=note,
        baseline=baseline.level,
        n=baseline.runs,
        limit=noise.centre + gate.worse * margin.rare if gate.worse else None,
    )
    if not baseline.level:
        return result
    change, doubt = (100 * x / abs(baseline.level) for x in (value - baseline.level, noise.reach(0.025)))
    return replace(result, change_pct=change, interval_pct=(change - doubt, change + doubt))


def _with_misgivings(result: CheckResult, gate: Gate, past: Series, line: str | None) -> CheckResult:
    value, baseline = result.value, gate.baseline
    assert value is not None
    if result.series.unit == "count":
        return result
    if result.verdict in ("regression", "improvement") and is_last_digit(value, line, baseline):
        note = "one step of the last printed digit, which rounding alone can cause; print more digits"
        return replace(result, verdict="suspect" if result.verdict == "regression" else "pass", note=note)
    if result.verdict == "improvement" and value <= 0 < baseline.sample.min():
        return replace(result, verdict="suspect", note="too good to be true; see that the benchmark ran")
    on_the_bad_side = result.verdict == "pass" and gate.distance(value) > gate.noise.deviation
    if on_the_bad_side and (field := noisy_machine_field(past.points, baseline)):
        return replace(result, note=f"the {field} makes much of the noise; --where {field}=... is sharper")
    return result


def _in_another_shard(key: SeriesKey, job: Job, history: Sequence[Series], peers: Sequence[str]) -> bool:
    """Whether a job of another kind has this series at this job's commit."""
    if not job.commit:
        return False
    elsewhere = ~pl.col("job_id").is_in([job.job_id, *peers]) & (pl.col("commit") == job.commit)
    return any(one.points.filter(elsewhere).height for one in history if one.key == key)


def _absences(
    checked: Sequence[CheckResult], lost: Mapping[Series, list[bool]]
) -> Iterator[tuple[CheckResult, Series]]:
    """`lost` holds the series that the job's last peer had and the job lacks, with their absence records."""
    metrics = {r.metric for r in checked}
    for one, record in lost.items():
        key = one.key
        siblings = [r for r in checked if r.model == key.model and _ran_together(r.series, key)]
        # Another result already speaks for it: the failure that stopped it, or one that fits several series.
        explained = any(r.verdict == "failing" or r.metric == key.metric for r in siblings)
        if explained or key.metric == "run_status" or is_counter(key.metric):
            continue
        # A log can be a shorter form of those before it, with fewer metrics for every model.
        shorter = siblings and key.metric not in metrics and not any(_fails(r.status) for r in siblings)
        result = CheckResult(
            model=key.model,
            metric=key.metric,
            series=key,
            verdict="unreported" if shorter else "missing" if is_new(record) else "flaky",
            n=len(record),
            note=f"no result; last seen in job {one.points['job_id'][-1]}",
        )
        yield result, one


def _decide(result: CheckResult, series: Series, job: Job) -> CheckResult:
    """Applies the decisions in logscan.toml."""
    if series.muted:
        return replace(result, verdict="muted", note=series.muted)
    reasons = [change.reason for change in series.accepted if change.begins_at(job.job_id, job.commit)]
    if reasons and result.verdict in (*FINDINGS, "suspect"):
        return replace(result, verdict="accepted", note=reasons[0])
    return replace(result, finding=result.verdict in FINDINGS)
