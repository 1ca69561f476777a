"""Gives each finding to its alert, starts alerts for the rest, and closes those that are over."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ..analysis.gates.judgement import GROSS
from ..analysis.run_order import overlap
from .finding_status import SeriesCase, deserves_alert, events_among, impact_of, lead_of
from .findings import Alert, SeriesFinding
from .timelines import Timeline, short_hash

# Findings this many times the size of what was reported are news, wherever they lie.
_MUCH_WORSE = 3
_GROSS = math.log2(GROSS)


@dataclass(frozen=True)
class Triage:
    new: list[Alert]  # the worst first
    minor: list[list[SeriesCase]]  # events that raise no alert: too slight so far, or due to the workload


def cases_of(alert: Alert, timelines: Mapping[str, Timeline]) -> list[SeriesCase]:
    """For those of its series that the store holds."""
    return [SeriesCase(one, timelines[name]) for name, one in alert.findings.items() if name in timelines]


def alert_for(event: list[SeriesCase]) -> Alert:
    lead = lead_of(event)
    key = short_hash(lead.finding.to_json(), lead.timeline.jobs[-1])
    alert = Alert(
        key=key, repo=lead.timeline.key.repo, findings={}, range=lead.finding.likely, impact=impact_of(event)
    )
    _set_findings(alert, {case.finding.series: case.finding for case in event})
    return alert


def triage(
    findings: Sequence[SeriesFinding],
    known: Sequence[Alert],
    timelines: Mapping[str, Timeline],
    since: datetime,
) -> Triage:
    """Brings the `known` alerts up to date, in place."""
    for alert in known:  # a series takes a new id when its settings change
        _set_findings(alert, {timelines[n].id if n in timelines else n: f for n, f in alert.findings.items()})
    cases = [SeriesCase(one, timelines[one.series]) for one in findings]
    of_series: dict[str, list[SeriesFinding]] = defaultdict(list)
    for one in findings:
        of_series[one.series].append(one)
    unreported = [case for case in cases if not _joins_an_alert(case, known, of_series[case.finding.series])]
    standing = [case for case in unreported if case.outcome == "standing"]
    fresh = [case for case in standing if not _was_just_closed(case, known)]
    new, minor = [], events_among([case for case in standing if _was_just_closed(case, known)])
    minor += events_among(
        [case for case in unreported if case.outcome == "switched" and _is_recent(case, since)]
    )
    for event in events_among(fresh):
        if earlier := _alert_for_same_cause(event, known, timelines):
            _set_findings(earlier, {case.finding.series: case.finding for case in event} | earlier.findings)
        elif event := [case for case in event if _is_recent(case, since)]:
            if deserves_alert(event):
                new.append(alert_for(event))
            else:
                minor.append(event)
    for alert in known:
        if alert.state == "open":
            _follow_up(alert, cases_of(alert, timelines), of_series)
    return Triage(sorted(new, key=lambda alert: (alert.is_silence, -alert.impact)), minor)


def new_outages(
    outages: Sequence[list[SeriesFinding]], known: Sequence[Alert], timelines: Mapping[str, Timeline]
) -> list[Alert]:
    """An outage always gets an alert of its own, so that no dismissed silence can hide it."""
    found = (alert_for([SeriesCase(one, timelines[one.series]) for one in outage]) for outage in outages)
    reported = [alert for alert in known if alert.is_outage and alert.state != "closed"]
    return [
        replace(new, is_outage=True)
        for new in found
        if not any(old.repo == new.repo and overlap(old.range, new.range) for old in reported)
    ]


def _set_findings(alert: Alert, findings: Mapping[str, SeriesFinding]) -> None:
    alert.findings = dict(sorted(findings.items(), key=lambda item: (-item[1].doublings, item[0])))


def _joins_an_alert(case: SeriesCase, known: Sequence[Alert], findings: Sequence[SeriesFinding]) -> bool:
    """Whether an alert has this finding already. It then takes the new estimate, if that is a better one."""
    new = case.finding
    for alert in known:
        old = alert.findings.get(new.series)
        if old and alert.state != "closed" and _is_same(SeriesCase(old, case.timeline), case, findings):
            better = new.lasting or (not old.lasting and new.job == old.job)
            # The first runs of a recovery would blur the estimate.
            if better and case.is_bad[-1:] != [False]:
                alert.findings[new.series] = new
            return True
    return False


def _is_same(old: SeriesCase, new: SeriesCase, findings: Sequence[SeriesFinding]) -> bool:
    was, now = old.finding, new.finding
    if was.verdict != now.verdict or (now.doublings > _MUCH_WORSE * was.doublings and was.job != now.job):
        return False
    if overlap(was.possible, now.possible):
        return True
    # The estimated commit may have moved clear of the old range, but the step is still the same one.
    same_step = was.share_of_step(now.before) < 1 / 2 < was.share_of_step(now.after)
    if now.verdict == "missing" or not same_step:
        return False
    if old.outcome == "standing" and not now.lasting:
        return True
    between = old.is_bad[: max(new.start - old.start, 0)]
    if sum(between) >= MIN_AT_END and not any(between[-MIN_AT_END:]):  # it lasted, ended, and came again
        return False
    stayed = any(overlap(one.possible, was.possible) for one in findings)
    return not stayed and (old.outcome == "standing" or abs(new.start - old.start) < MIN_AT_END)


def _was_just_closed(case: SeriesCase, known: Sequence[Alert]) -> bool:
    """A series whose issue logscan has just closed needs more evidence, so that it cannot flap."""
    new, timeline = case.finding, case.timeline
    for alert in known:
        old = alert.findings.get(new.series) if alert.state == "closed" else None
        # A collapse does not wait, unless it is a single run and the closed issue was for one as large.
        if (
            old
            and new.verdict == "regression"
            and new.doublings >= _GROSS
            and (old.doublings < _GROSS or sum(case.is_bad) > 1)
        ):
            continue
        if old and old.verdict == new.verdict != "missing" and new.doublings <= _MUCH_WORSE * old.doublings:
            places = (timeline.place(at, by_commit=False) for at in range(len(timeline.jobs)))
            runs = sum(place > alert.closed_at for place in places)
            early = runs < MIN_AT_END or (runs < MIN_POINTS and not new.lasting)
            if early and SeriesCase(old, timeline).acceptance is None:
                return True
    return False


def _alert_for_same_cause(
    event: list[SeriesCase], known: Sequence[Alert], timelines: Mapping[str, Timeline]
) -> Alert | None:
    """The alert for the same cause. Series that run less often, or are noisier, show a cause later."""
    lead, impact = lead_of(event), impact_of(event)
    source, (start, end) = (lead.timeline.key.repo, lead.finding.verdict == "missing"), lead.finding.likely
    worst_model = max(event, key=lambda case: case.finding.doublings).timeline.key.model
    last = len(lead.timeline.jobs) - 1
    nearby = lead.timeline.span(max(lead.start - MIN_AT_END, 0), min(lead.start + MIN_AT_END - 1, last))
    fits = []
    for alert in known:
        if alert.state == "closed" or (alert.repo, alert.is_silence) != source:
            continue
        if any(_would_be_lost(case.finding, alert) for case in event):
            continue
        same_run, spans_it = alert.range[1] == end, start <= alert.range[0] and alert.range[1] <= end
        same_model = any(case.timeline.key.model == worst_model for case in cases_of(alert, timelines))
        # Overlapping ranges can have different causes, so what is large is not put under what is small.
        if not overlap(alert.range, lead.finding.possible) or lead.finding.series in alert.findings:
            # `room` is how many times the alert's impact the event may have, and still be part of it.
            # Small steps a run or two from a model's large one are part of it.
            room = 1 / _MUCH_WORSE if same_model and overlap(alert.range, nearby) else 0
        elif same_run and alert.state == "open":
            room = math.inf
        else:
            room = _MUCH_WORSE if same_model or same_run or spans_it else 1
        if room and impact / room <= alert.impact:
            fits.append(((same_run, same_model, overlap(alert.range, (start, end)), alert.impact), alert))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _would_be_lost(finding: SeriesFinding, alert: Alert) -> bool:
    """An alert holds one finding of a series, so it cannot take a failure, or a larger step, as well."""
    held = alert.findings.get(finding.series)
    if held is None or (overlap(held.possible, finding.possible) and held.verdict == finding.verdict):
        return False
    return held.verdict != finding.verdict or finding.doublings > _MUCH_WORSE * held.doublings


def _is_recent(case: SeriesCase, since: datetime) -> bool:
    """A change point counts from the run that made it one, which for a weekly series is weeks later."""
    if case.finding.verdict == "missing":
        return True
    last = len(case.timeline.jobs) - 1
    return case.timeline.ran_since(since, last if last - case.start < MIN_AT_END else case.start)


def _follow_up(alert: Alert, cases: list[SeriesCase], found: Mapping[str, list[SeriesFinding]]) -> None:
    if not cases:
        return
    _set_findings(alert, alert.findings)
    standing = [case for case in cases if case.outcome == "standing"]
    # Where the step is within the noise, a few good runs prove nothing while the change point stands.
    doubtful = [
        case
        for case in cases
        if case.outcome == "recovered"
        and not case.stands_out
        and any(
            one.lasting and overlap(one.possible, case.finding.possible) for one in found[case.finding.series]
        )
    ]
    total = sum(one.doublings for one in alert.findings.values())
    alert.range, alert.impact = lead_of(standing or cases).finding.likely, max(alert.impact, total)
    # It is over when most of it is, and what is left would not have raised an alert.
    if impact_of(cases) - impact_of([*standing, *doubtful]) > total / 2 and not deserves_alert(standing):
        alert.state = "closed"
        alert.closed_at = max(case.timeline.place(-1, by_commit=False) for case in cases)
