"""Gives each finding to its alert, starts alerts for the rest, and closes those that are over."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from .findings import Alert, Finding, overlap
from .progress import Case, deserves_alert, impact_of
from .timelines import Timeline, short_hash

# Findings this many times the size of what was reported are news, wherever they lie.
_MUCH_WORSE = 3


@dataclass(frozen=True)
class Triage:
    new: list[Alert]  # the worst first
    minor: list[list[Case]]  # events that raise no alert, so far


def cases_of(alert: Alert, timelines: Mapping[str, Timeline]) -> list[Case]:
    """For those of its series that the store holds."""
    return [Case(one, timelines[name]) for name, one in alert.findings.items() if name in timelines]


def triage(
    findings: Sequence[Finding], known: Sequence[Alert], timelines: Mapping[str, Timeline], since: datetime
) -> Triage:
    """Brings the `known` alerts up to date, in place."""
    for alert in known:  # a series takes a new id when its settings change
        _set_findings(alert, {timelines[n].id if n in timelines else n: f for n, f in alert.findings.items()})
    cases = [Case(one, timelines[one.series]) for one in findings]
    of_series: dict[str, list[Finding]] = defaultdict(list)
    for one in findings:
        of_series[one.series].append(one)
    unclaimed = [case for case in cases if not _claimed(case, known, of_series[case.finding.series])]
    fresh = [c for c in unclaimed if c.outcome == "standing" and not _too_soon(c, known)]
    new, minor = [], []
    for event in _events(fresh):
        if host := _host_of(event, known, timelines):
            _set_findings(host, {case.finding.series: case.finding for case in event} | host.findings)
        elif event := [case for case in event if _is_recent(case, since)]:
            new += [alert_for(event)] if deserves_alert(event) else []
            minor += [] if deserves_alert(event) else [event]
    for alert in known:
        if alert.state == "open":
            _follow_up(alert, cases_of(alert, timelines), of_series)
    return Triage(sorted(new, key=lambda alert: (alert.is_silence, -alert.impact)), minor)


def _set_findings(alert: Alert, findings: Mapping[str, Finding]) -> None:
    alert.findings = dict(sorted(findings.items(), key=lambda item: (-item[1].doublings, item[0])))


def _claimed(case: Case, known: Sequence[Alert], findings: Sequence[Finding]) -> bool:
    """Whether an alert has this finding already. It then takes the new estimate, if that is a better one."""
    new = case.finding
    for alert in known:
        old = alert.findings.get(new.series)
        if old and alert.state != "closed" and _is_same(Case(old, case.timeline), case, findings):
            better = new.lasting or (not old.lasting and new.job == old.job)
            # The first runs of a recovery would blur the estimate.
            if better and case.is_bad[-1:] != [False]:
                alert.findings[new.series] = new
            return True
    return False


def _is_same(old: Case, new: Case, findings: Sequence[Finding]) -> bool:
    was, now = old.finding, new.finding
    if was.trouble != now.trouble or (now.doublings > _MUCH_WORSE * was.doublings and was.job != now.job):
        return False
    if overlap(was.possible, now.possible):
        return True
    # The estimated commit may have moved clear of the old range, but the step is still the same one.
    same_step = was.share_of_step(now.before) < 1 / 2 < was.share_of_step(now.after)
    if now.trouble == "silence" or not same_step:
        return False
    if old.outcome == "standing" and not now.lasting:
        return True
    stayed = any(overlap(one.possible, was.possible) for one in findings)
    return not stayed and (old.outcome == "standing" or abs(new.start - old.start) < MIN_AT_END)


def _too_soon(case: Case, known: Sequence[Alert]) -> bool:
    """A series whose issue logscan has just closed needs more evidence, so that it cannot flap."""
    new, timeline = case.finding, case.timeline
    for alert in known:
        old = alert.findings.get(new.series) if alert.state == "closed" else None
        if old and old.trouble == new.trouble != "silence" and new.doublings <= _MUCH_WORSE * old.doublings:
            places = (timeline.place(at, by_commit=False) for at in range(len(timeline.jobs)))
            runs = sum(place > alert.closed_at for place in places)
            if runs < MIN_AT_END or (runs < MIN_POINTS and not new.lasting):
                return True
    return False


def _events(cases: Sequence[Case]) -> Iterator[list[Case]]:
    """Takes the place that the most impact points to, with each finding that could lie there, and repeats."""
    alike = defaultdict(list)
    for case in cases:
        alike[case.timeline.key.repo, case.finding.trouble == "silence"].append(case)
    for left in alike.values():
        while left:
            place = likeliest_place(left)
            event: dict[str, Case] = {}
            for case in sorted(left, key=lambda case: -case.finding.doublings):
                if case.finding.possible[0] < place <= case.finding.possible[1]:
                    event.setdefault(case.finding.series, case)
            yield list(event.values())
            left = [case for case in left if event.get(case.finding.series) is not case]


def likeliest_place(cases: Sequence[Case]) -> float:
    votes: dict[tuple[float, float], float] = defaultdict(float)
    for case in cases:
        votes[case.finding.likely] += case.finding.doublings
    ends = sorted({end for _, end in votes})
    return max(ends, key=lambda at: sum(vote for (start, end), vote in votes.items() if start < at <= end))


def lead_of(cases: Sequence[Case]) -> Case:
    """The finding at the likeliest place whose own range is narrowest. Its commits are the event's."""
    place = likeliest_place(cases)
    there = (case for case in cases if case.finding.likely[0] < place <= case.finding.likely[1])
    return min(there, key=lambda c: (c.finding.possible[1] - c.finding.possible[0], -c.finding.doublings))


def _host_of(event: list[Case], known: Sequence[Alert], timelines: Mapping[str, Timeline]) -> Alert | None:
    """The alert for the same cause. Series that run less often, or are noisier, show a cause later."""
    lead, impact = lead_of(event), impact_of(event)
    source, (start, end) = (lead.timeline.key.repo, lead.finding.trouble == "silence"), lead.finding.likely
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
            # Small steps a run or two from a model's large one are part of it.
            room = 1 / _MUCH_WORSE if same_model and overlap(alert.range, nearby) else 0
        elif same_run and alert.state == "open":
            room = math.inf
        else:
            room = _MUCH_WORSE if same_model or same_run or spans_it else 1
        if room and impact / room <= alert.impact:
            fits.append(((same_run, same_model, overlap(alert.range, (start, end)), alert.impact), alert))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _would_be_lost(finding: Finding, alert: Alert) -> bool:
    """An alert holds one finding of a series, so it cannot take a failure, or a larger step, as well."""
    held = alert.findings.get(finding.series)
    if held is None or (overlap(held.possible, finding.possible) and held.trouble == finding.trouble):
        return False
    return held.trouble != finding.trouble or finding.doublings > _MUCH_WORSE * held.doublings


def _is_recent(case: Case, since: datetime) -> bool:
    """A change point counts from the run that made it one, which for a weekly series is weeks later."""
    if case.finding.trouble == "silence":
        return True
    last = len(case.timeline.jobs) - 1
    return case.timeline.ran_since(since, last if last - case.start < MIN_AT_END else case.start)


def alert_for(event: list[Case]) -> Alert:
    lead = lead_of(event)
    return Alert(
        key=short_hash(lead.finding.to_json(), lead.timeline.jobs[-1]),
        repo=lead.timeline.key.repo,
        findings={case.finding.series: case.finding for case in event},
        range=lead.finding.likely,
        impact=impact_of(event),
    )


def _follow_up(alert: Alert, cases: list[Case], found: Mapping[str, list[Finding]]) -> None:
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
