"""Where a finding stands, now that its series has more runs."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..analysis.changepoints.events import Move, group_moves
from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ..analysis.failures import count_streaks
from .findings import SeriesFinding
from .timelines import Timeline

FindingOutcome = Literal["standing", "recovered", "accepted", "muted"]

# A run is back to normal when at most this share of the step is left.
_BACK = 1 / 3
# An alert needs this share of the series that one model has for a metric.
_BROAD = 1 / 4
# Sizes, in doublings.
_LEAST_OF_ONE_RUN = math.log2(1.05)
_LEAST_OF_A_FEW = math.log2(1.15)  # for series that are too few to be broad
_SLIGHT = math.log2(1.02)
_LEAST_OF_MANY_SLIGHT = math.log2(1.1)  # together
_QUIET_RUNS = 20


@dataclass(frozen=True, eq=False)
class SeriesCase:
    """A finding beside its series."""

    finding: SeriesFinding
    timeline: Timeline

    @cached_property
    def start(self) -> int:
        """The position of its first bad run; for a silence, of the run that would end it."""
        finding, timeline = self.finding, self.timeline
        silent = finding.verdict == "missing"
        if finding.job in timeline.jobs:
            return timeline.jobs.index(finding.job) + silent
        # The job was excluded, or the store was filled again.
        places = (timeline.place(at, by_commit=not silent) for at in range(len(timeline.jobs)))
        return sum(place <= finding.likely[0] for place in places)

    @property
    def possible_runs(self) -> tuple[int, int]:
        """The last run that is surely before it, and the first that is surely after it."""
        timeline, (start, end) = self.timeline, self.finding.possible
        last = min(self.start, len(timeline.jobs) - 1)
        first = max(last - 1, 0)
        if timeline.place(first) < timeline.place(last):
            while first and timeline.place(first) > start:
                first -= 1
            while last + 1 < len(timeline.jobs) and timeline.place(last) < end:
                last += 1
        return first, last

    @property
    def readings(self) -> np.ndarray:
        return self.timeline.values if self.finding.verdict == "regression" else self.timeline.passes

    @cached_property
    def is_bad(self) -> list[bool]:
        """For each run with a reading, from the first bad one on."""
        since = self.readings[self.start :]
        return [self.finding.share_of_step(value) > _BACK for value in since[~np.isnan(since)].tolist()]

    @cached_property
    def acceptance(self) -> str | None:
        """The position can move as runs arrive, so an acceptance may name any run that could be the first."""
        timeline, (start, end) = self.timeline, self.finding.possible
        first, last = self.possible_runs
        runs = [(timeline.jobs[at], timeline.commits[at]) for at in range(min(first + 1, last), last + 1)]
        for one in timeline.series.accepted:
            # The commit may be one that only the event's other series ran.
            place = timeline.order.of_commit(one.commit) if one.commit else None
            if any(one.begins_at(*run) for run in runs) or (place and start < place <= end):
                return one.reason
        return None

    @cached_property
    def outcome(self) -> FindingOutcome:
        if self.timeline.series.muted is not None:
            return "muted"
        if self.finding.verdict == "missing":
            return "recovered" if self.start < len(self.timeline.jobs) else "standing"
        if self.acceptance is not None:
            return "accepted"
        # It takes as many good runs to undo a finding as there were bad ones, up to a change point's few.
        needed = max(min(sum(self.is_bad), MIN_AT_END), 1)
        if count_streaks(self.is_bad) > 1:  # what comes and goes takes longer
            needed = MIN_POINTS
        return "recovered" if self.is_bad and not any(self.is_bad[-needed:]) else "standing"

    @cached_property
    def stands_out(self) -> bool:
        """Whether a fair number of runs came before it, and none of them looked as bad."""
        earlier = self.readings[: self.start]
        earlier = earlier[~np.isnan(earlier)][-_QUIET_RUNS:].tolist()
        return len(earlier) >= MIN_POINTS and all(self.finding.share_of_step(v) <= _BACK for v in earlier)


def events_among(cases: Sequence[SeriesCase]) -> list[list[SeriesCase]]:
    """Each event's findings, with its lead first."""
    # A summary places the event, since it is steadier than its members.
    moves = [
        Move(
            one.series,
            (key.repo, one.verdict == "missing"),
            one.likely,
            one.possible,
            one.doublings,
            int(not key.summary),
        )
        for one, key in ((case.finding, case.timeline.key) for case in cases)
    ]
    return [[cases[at] for at in positions] for positions in group_moves(moves)]


def lead_of(cases: Sequence[SeriesCase]) -> SeriesCase:
    """The finding whose commits stand for all of these."""
    return events_among(cases)[0][0]


def impact_of(cases: Iterable[SeriesCase]) -> float:
    return sum(case.finding.doublings for case in cases)


def deserves_alert(cases: Sequence[SeriesCase]) -> bool:
    """Among thousands of series, a few spike or shift a little on any night. docs/watch.md has the rule."""
    if any(case.finding.verdict == "failing" or _enough_alone(case) for case in cases):
        return True
    many = impact_of(cases) >= _LEAST_OF_MANY_SLIGHT
    counted = (case for case in cases if _is_evidence(case) and (many or not _is_slight(case)))
    broad = Counter((*case.timeline.key.name, case.timeline.peers) for case in counted)
    return any(n >= _BROAD * peers for (*_, peers), n in broad.items())


def _enough_alone(case: SeriesCase) -> bool:
    finding = case.finding
    large = finding.verdict == "regression" and finding.lasting and finding.doublings >= _LEAST_OF_A_FEW
    return large and ((case.stands_out and all(case.is_bad)) or sum(case.is_bad[-MIN_POINTS:]) == MIN_POINTS)


def _is_evidence(case: SeriesCase) -> bool:
    return case.finding.lasting or sum(case.is_bad) > 1 or case.finding.doublings >= _LEAST_OF_ONE_RUN


def _is_slight(case: SeriesCase) -> bool:
    """A user's own min change has been applied already, and replaces this."""
    return case.timeline.min_change is None and case.finding.doublings < _SLIGHT
