"""Findings that point to the same commits are one event."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .finding_status import SeriesCase, impact_of
from .findings import Alert
from .timelines import short_hash


def events_among(cases: Sequence[SeriesCase]) -> Iterator[list[SeriesCase]]:
    """Takes the place that the most impact points to, with each finding that could lie there, and repeats."""
    alike = defaultdict(list)
    for case in cases:
        alike[case.timeline.key.repo, case.finding.trouble == "silence"].append(case)
    for left in alike.values():
        while left:
            place = _likeliest_place(left)
            event: dict[str, SeriesCase] = {}
            for case in sorted(left, key=lambda case: -case.finding.doublings):
                if case.finding.possible[0] < place <= case.finding.possible[1]:
                    event.setdefault(case.finding.series, case)
            yield list(event.values())
            left = [case for case in left if event.get(case.finding.series) is not case]


def _likeliest_place(cases: Sequence[SeriesCase]) -> float:
    votes: dict[tuple[float, float], float] = defaultdict(float)
    for case in cases:
        votes[case.finding.likely] += case.finding.doublings
    ends = sorted({end for _, end in votes})
    return max(ends, key=lambda at: sum(vote for (start, end), vote in votes.items() if start < at <= end))


def lead_of(cases: Sequence[SeriesCase]) -> SeriesCase:
    """The finding at the likeliest place whose own range is narrowest. Its commits are the event's."""
    place = _likeliest_place(cases)
    there = (case for case in cases if case.finding.likely[0] < place <= case.finding.likely[1])
    return min(there, key=lambda c: (c.finding.possible[1] - c.finding.possible[0], -c.finding.doublings))


def alert_for(event: list[SeriesCase]) -> Alert:
    lead = lead_of(event)
    return Alert(
        key=short_hash(lead.finding.to_json(), lead.timeline.jobs[-1]),
        repo=lead.timeline.key.repo,
        findings={case.finding.series: case.finding for case in event},
        range=lead.finding.likely,
        impact=impact_of(event),
    )
