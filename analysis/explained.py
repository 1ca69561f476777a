"""Whether a summary's move is news, or only repeats what its members already say."""

import math
from collections.abc import Sequence

from ..core.config import GateRule
from ..core.series_key import SeriesKey
from ..core.summaries import UNASKED, is_member
from .changepoints.changes import Change
from .changepoints.events import ranges_of
from .gates.judgement import Judgement, percent_change
from .gates.policy import Policy
from .run_order import RunOrder, overlap

# Whole jobs move together, with far heavier tails than normal noise. So the test of a summary is given
# only this share of the false-alarm rate. analysis/README.md has the rates that result.
SHARE_OF_RATE = 1e-5
# A mean of many results is so steady that it shows moves which nobody would act on.
_LEAST_PCT = 1.0
# The members that moved most, one in this many, are no evidence that the suite did.
_MEMBERS_PER_OUTLIER = 10
_UNREMARKED = ("pass", "same", "inconclusive", "suspect", "insufficient")


def is_news(summary: Judgement, members: Sequence[Judgement], rules: Sequence[GateRule] = ()) -> bool:
    """Whether to list a summary beside its members' results. A mean that nobody asked for must move."""
    how = summary.series.summary
    assert how
    if summary.verdict in ("pass", "same", "inconclusive"):
        return how not in UNASKED
    if summary.verdict not in ("regression", "failing", "suspect", "improvement") or how.kind == "pass_rate":
        return False
    if how.kind == "best":
        return not any(one.finding or one.verdict in ("accepted", "switched") for one in members)
    if _is_slight(summary.series, summary.change_pct):
        return False
    # Half of the move must be left in the members that have no verdict of their own.
    whole = math.log(summary.slowdown)
    shares = sorted(
        math.log(one.slowdown) / whole if _is_unremarked(one, rules) else 0
        for one in members
        if one.change_pct is not None
    )
    cut = math.ceil(len(shares) / _MEMBERS_PER_OUTLIER) if len(shares) > 2 else 0
    kept = shares[cut : len(shares) - cut]
    return sum(kept) > len(kept) / 2


def _is_unremarked(member: Judgement, rules: Sequence[GateRule]) -> bool:
    """It has no verdict of its own, and the team has not said that a change of its size is too small."""
    least = Policy.of(rules, *member.series.name).min_change or 0
    return member.verdict in _UNREMARKED and abs(member.change_pct or 0) >= least


def is_explained(change: Change, changes: Sequence[Change], order: RunOrder) -> bool:
    """Whether it is a summary's change, and its members' changes at the same commits account for it."""
    if not change.summary:
        return False
    key, span = change.series, ranges_of(change, order)[1]
    ours = (one for one in changes if one.series.source == key.source and is_member(key, one.series))
    members = (one for one in ours if overlap(span, ranges_of(one, order)[1]))
    if change.summary in ("best", "pass_rate"):
        return any(one.of_statuses or change.summary == "best" for one in members)
    if _is_slight(key, percent_change(change.before, change.after)):
        return True

    def size(one: Change) -> float:
        is_ratio = change.summary == "geomean" and min(one.before, one.after) > 0
        return math.log(one.after / one.before) if is_ratio else one.after - one.before

    return sum(size(one) for one in members if not one.of_statuses) / change.members / size(change) > 1 / 2


def _is_slight(key: SeriesKey, change_pct: float | None) -> bool:
    return not change_pct or (key.summary in UNASKED and abs(change_pct) < _LEAST_PCT)
