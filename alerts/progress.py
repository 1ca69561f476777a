"""Where a finding stands, now that its series has more runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from .findings import Finding
from .timelines import Timeline

Outcome = Literal["standing", "recovered", "accepted", "muted"]

# A run is back to normal when at most this share of the step is left.
_BACK = 1 / 3
# One run raises an alert only if it is this many doublings worse (5%), in this share of a model's series.
_LEAST_OF_ONE_RUN = 0.07
_BROAD = 1 / 4
# A few of a model's many series raise one only by a lasting change of this many doublings (15%).
_LEAST_OF_A_FEW = 0.2
_CLEAN_RUNS = 20


@dataclass(frozen=True, eq=False)
class Case:
    """A finding beside its series."""

    finding: Finding
    timeline: Timeline

    @cached_property
    def start(self) -> int:
        """The position of its first bad run; for a silence, of the run that would end it."""
        finding, timeline = self.finding, self.timeline
        silent = finding.trouble == "silence"
        if finding.job in timeline.jobs:
            return timeline.jobs.index(finding.job) + silent
        # The job was excluded, or the store was filled again.
        places = (timeline.place(at, by_commit=not silent) for at in range(len(timeline.jobs)))
        return sum(place <= finding.likely[0] for place in places)

    @property
    def readings(self) -> np.ndarray:
        return self.timeline.values if self.finding.trouble == "regression" else self.timeline.passes

    @cached_property
    def is_bad(self) -> list[bool]:
        """For each run with a reading, from the first bad one on."""
        since = self.readings[self.start :]
        return [self.finding.share_of_step(value) > _BACK for value in since[~np.isnan(since)].tolist()]

    @cached_property
    def acceptance(self) -> str | None:
        """The position can move as runs arrive, so an acceptance may name any run that could be the first."""
        timeline, (start, end) = self.timeline, self.finding.possible
        for one in timeline.series.accepted:
            for at, (job, commit) in enumerate(zip(timeline.jobs, timeline.commits, strict=True)):
                if one.begins_at(job, commit) and (at == self.start or start < timeline.place(at) <= end):
                    return one.reason
        return None

    @cached_property
    def outcome(self) -> Outcome:
        if self.timeline.series.muted is not None:
            return "muted"
        if self.finding.trouble == "silence":
            return "recovered" if self.start < len(self.timeline.jobs) else "standing"
        if self.acceptance is not None:
            return "accepted"
        # It takes as many good runs to undo a finding as there were bad ones, up to a change point's few.
        needed = max(min(sum(self.is_bad), MIN_AT_END), 1)
        return "recovered" if self.is_bad and not any(self.is_bad[-needed:]) else "standing"

    @property
    def is_clean_step(self) -> bool:
        """Whether all its runs since are bad, and none of a fair number before was."""
        earlier = self.readings[: self.start]
        earlier = earlier[~np.isnan(earlier)][-_CLEAN_RUNS:].tolist()
        quiet = all(self.finding.share_of_step(value) <= _BACK for value in earlier)
        return len(earlier) >= MIN_POINTS and quiet and all(self.is_bad)


def impact_of(cases: Iterable[Case]) -> float:
    return sum(case.finding.doublings for case in cases)


def deserves_alert(cases: Sequence[Case]) -> bool:
    """Among thousands of series, a few spike or shift a little on any night. docs/watch.md has the rule."""
    broad: Counter[tuple[str, str, int]] = Counter()
    for case in cases:
        finding, runs = case.finding, sum(case.is_bad)
        if finding.trouble == "failure":
            return True
        large = finding.trouble == "regression" and finding.doublings >= _LEAST_OF_A_FEW
        if large and finding.lasting and (case.is_clean_step or sum(case.is_bad[-MIN_POINTS:]) == MIN_POINTS):
            return True
        if finding.lasting or runs > 1 or finding.doublings >= _LEAST_OF_ONE_RUN:
            broad[*case.timeline.key[:2], case.timeline.peers] += 1
    return any(n >= _BROAD * peers for (*_, peers), n in broad.items())
