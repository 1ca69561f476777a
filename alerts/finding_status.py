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
from ..analysis.work import WorkChange
from ..analysis.workloads import workload_change
from .findings import SeriesFinding
from .timelines import Timeline

FindingOutcome = Literal["standing", "recovered", "accepted", "muted", "switched"]

# A run is back to normal when at most this share of the step is left.
_BACK = 1 / 3
# An alert needs this share of the series that one model has for a metric.
_BROAD = 1 / 4
# The sizes that raise an alert, in doublings.
_LEAST_OF_ONE_RUN = math.log2(1.05)
_LEAST_OF_A_FEW = math.log2(1.15)  # of one series, where too few of the model's others moved
# Changes under the first size count only if the event's changes add up to the second.
_SLIGHT = math.log2(1.02)
_LEAST_OF_MANY_SLIGHT = math.log2(1.1)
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

    @cached_property
    def workload(self) -> WorkChange | None:
        """How the work of its runs differs from that of the runs before."""
        first = 0
        if self.finding.verdict == "regression":
            # Runs from before the level that it left may have had a third workload.
            earlier = self.timeline.values[: max(self.start - MIN_AT_END, 0)].tolist()
            first = max(
                (at + 1 for at, v in enumerate(earlier) if self.finding.share_of_step(v) > _BACK), default=0
            )
        return self._work_change(slice(first, self.start), slice(self.start, self.start + MIN_AT_END))

    def _work_change(self, before: slice, after: slice) -> WorkChange | None:
        return workload_change(self.timeline.series, self.timeline.labelled.siblings, before, after)

    @cached_property
    def readings(self) -> np.ndarray:
        """Values, or 1 for each run that passed. A run that did far less work than those before fails."""
        if self.finding.verdict == "regression":
            return self.timeline.values
        passes = self.timeline.passes.copy()
        for at in range(self.start, len(passes)) if self.finding.verdict == "failing" else ():
            if (work := self._work_change(slice(self.start), slice(at, at + 1))) and work.is_far_less:
                passes[at] = 0
        return passes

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
        size, work = self.finding.change_pct, self.workload
        if size is not None and work and not work.is_far_less and work.explains(size):
            return "switched"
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
    moves = [
        Move(
            one.series,
            (key.repo, one.verdict == "missing"),
            one.likely,
            one.possible,
            one.doublings,
            is_summary=bool(key.summary),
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
