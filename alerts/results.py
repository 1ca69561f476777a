"""What a pass of `watch` found and did."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ..analysis.changepoints.changes import compare_url
from ..analysis.environment import Difference, context_of, differences_at
from ..analysis.failures import is_failure
from ..analysis.run_order import SameCode
from ..analysis.workloads import FAR_LESS_WORK, as_difference
from ..core.series_key import SeriesKey
from .finding_status import FindingOutcome, SeriesCase, lead_of
from .findings import TROUBLES, Alert, FindingVerdict, Trouble

# new: no issue was asked for. waiting: its issue is left to the next pass. minor: it raises no alert.
Action = Literal["new", "opened", "waiting", "listed", "updated", "unchanged", "closed", "minor"]
_NEARBY_RUNS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class AffectedSeries:
    series: SeriesKey
    label: str  # what tells it from the model's others of this metric
    verdict: FindingVerdict  # as `check` words it
    trouble: Trouble
    outcome: FindingOutcome
    lasting: bool  # a change point; otherwise the gate failed its newest runs
    before: float  # for a failure or a silence, the share of runs that passed
    after: float
    change_pct: float | None
    failure: str | None  # the status, such as OOM
    job: str  # the first bad run; for a silence, the last run
    bad_runs: int
    note: str | None  # the user's reason for accepting or muting it


@dataclass(frozen=True, slots=True, kw_only=True)
class WatchedEvent:
    key: str
    action: Action
    issue_url: str | None = None
    time: datetime | None  # of the first bad run; for a silence, of the last run
    job: str
    job_url: str | None
    commit_range: tuple[str | None, str | None]
    compare_url: str | None
    same_code: SameCode | None  # commit_range holds no change of code
    differences: list[Difference]
    rerun_verdict: str | None  # as `reproduce` gives it, or "not-run"
    rerun_reason: str | None
    culprit: str | None  # the commit that `bisect` confirmed
    series: list[AffectedSeries]  # those that stand first, the worst first
    shows_onset: bool = field(repr=False)  # the runs at hand go back to before it
    cases: list[SeriesCase] = field(repr=False)  # one for each of `series`
    alert: Alert = field(repr=False)

    @property
    def standing(self) -> list[AffectedSeries]:
        return [one for one in self.series if one.outcome == "standing"]

    @property
    def is_due_to_workload(self) -> bool:
        return all(one.outcome == "switched" for one in self.series)

    @property
    def ci_has_stopped(self) -> bool:
        """Once results come again, what is left of an outage is an ordinary silence."""
        back = any(one.outcome == "recovered" for one in self.series)
        return self.alert.is_outage and (self.alert.state == "closed" or not back)


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    retry: bool  # whether another pass may get past it


@dataclass(frozen=True, slots=True, kw_only=True)
class WatchPass:
    since: datetime
    dry_run: bool  # each `action` is then what would have been done
    new_jobs: int  # fetched
    judged: int  # series with recent runs, and enough runs to judge
    too_short: int
    newest_run: datetime | None
    events: list[WatchedEvent]
    announced: list[str]  # the keys of the events in the Slack message
    problems: list[Problem]
    previews: list[tuple[str, str]] = field(repr=False)  # of a dry run: each heading and text


def event_of(alert: Alert, cases: list[SeriesCase], action: Action) -> WatchedEvent:
    cases = _worst_first(cases)
    lead = lead_of([case for case in cases if case.outcome == "standing"] or cases)
    timeline, (first, last) = lead.timeline, lead.possible_runs
    at = max(lead.start - 1, 0) if alert.is_silence else min(lead.start, len(timeline.jobs) - 1)
    offset = max(first + 1 - _NEARBY_RUNS, 0)
    near = context_of(timeline.series.points[offset : last + _NEARBY_RUNS])
    known = not alert.is_silence and lead.start > 0
    commits = (timeline.commits[first], timeline.commits[last]) if known else (None, None)
    work = [as_difference(lead.workload)] if lead.workload else []
    return WatchedEvent(
        key=alert.key,
        action=action,
        time=timeline.times[at] if lead.start else None,
        job=timeline.jobs[at] if lead.start else lead.finding.job,
        job_url=timeline.run(at).url if lead.start else None,
        shows_onset=lead.start > 0,
        commit_range=commits,
        same_code=timeline.order.same_code(*commits),
        compare_url=compare_url(timeline.key, *map(timeline.run, (first, last))) if known else None,
        differences=work + differences_at(near, first + 1 - offset, last - offset) if known else [],
        rerun_verdict=alert.rerun.get("verdict"),
        rerun_reason=alert.rerun.get("reason"),
        culprit=alert.rerun.get("culprit"),
        series=list(map(_affected, cases)),
        cases=cases,
        alert=alert,
    )


def _worst_first(cases: list[SeriesCase]) -> list[SeriesCase]:
    """The model that suffered most comes first, so that another's lone spike does not name the event."""
    of_model: dict[tuple[str, bool], float] = defaultdict(float)
    for case in cases:
        of_model[case.timeline.key.model, case.outcome == "standing"] += case.finding.doublings

    def rank(case: SeriesCase) -> tuple[bool, float, str, float, float]:
        model, stands, finding = case.timeline.key.model, case.outcome == "standing", case.finding
        return not stands, -of_model[model, stands], model, -finding.doublings, -abs(finding.change_pct or 0)

    return sorted(cases, key=rank)


def _affected(case: SeriesCase) -> AffectedSeries:
    finding, series = case.finding, case.timeline.series
    statuses = series.points["status"][case.start :].to_list() if finding.verdict == "failing" else []
    cut_short = finding.verdict == "failing" and case.workload and case.workload.is_far_less
    return AffectedSeries(
        series=series.key,
        label=case.timeline.labelled.label,
        verdict=finding.verdict,
        trouble=TROUBLES[finding.verdict],
        outcome=case.outcome,
        lasting=finding.lasting,
        before=finding.before,
        after=finding.after,
        change_pct=finding.change_pct,
        failure=next(filter(is_failure, statuses), FAR_LESS_WORK if cut_short else None),
        job=finding.job,
        bad_runs=0 if finding.verdict == "missing" else sum(case.is_bad),
        note=series.muted or case.acceptance,
    )
