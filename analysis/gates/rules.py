"""The rules that every judgement follows, whichever test has compared its numbers.

A test says only whether the numbers moved. Failures, the work done, a change of settings and the team's
policy then decide what that means, in the same way for `check`, `compare` and `watch`.
"""

import math
from collections.abc import Sequence

from ...core.metrics import is_explanatory
from ...core.records import Series
from ..failures import count_streaks, is_failure, passes_of
from ..work import WorkChange
from ..workloads import workload_between
from .baseline import ENOUGH_RUNS
from .judgement import FINDINGS, GROSS, RANKS, Judgement, Reason, Verdict, revised
from .pairing import Pair, describe_switch
from .policy import Policy

_RECENT_RUNS = 30
# Failures, or passes, are news if the earlier record gives them less than this chance.
_FLUKE = 0.01
_MOVED: tuple[Verdict, ...] = ("regression", "suspect", "improvement")


def unjudged(
    pair: Pair, runs_before: int = 0, reason: Reason | None = None, branch: str | None = None
) -> Judgement:
    """What the two sides state, before any test."""
    new, old = pair.new, pair.old
    values = tuple(new.rows.stated("value"))
    return Judgement(
        model=new.key.model,
        metric=new.key.metric,
        series=new.key,
        direction=new.direction or (old.direction if old else None),
        reason=reason,
        baseline_branch=branch,
        after=values[0] if values else None,
        values=values,
        status_before=status_of(old) if old else None,
        status_after=status_of(new),
        runs_before=runs_before,
        runs_after=new.rows.height,
        variant_change=describe_switch(old.key, new.key) if old else None,
    )


def status_of(series: Series) -> str | None:
    """Its last failure, else its last status."""
    statuses = series.rows.stated("status")
    return next(filter(is_failure, statuses[::-1]), statuses[-1]) if statuses else None


def concluded(tested: Judgement, pair: Pair, past: Series | None = None) -> Judgement:
    """Applies failures, the work done and changed settings to the verdict of the numbers in `tested`.

    `past` has the runs before the old ones, where the old side is not the whole history.
    """
    if pair.old is None:
        return tested
    # Work that other metrics state changes only where some number does, which spares most series the look.
    old, new = (pair.old_siblings, pair.new_siblings) if tested.verdict in _MOVED else ((), ())
    result = _with_causes(tested, pair, workload_between(pair.old, old, pair.new, new))
    if result.before is not None and not is_failure(result.status):
        return result
    # A run can print a number and fail too, as when some of its repetitions do. The worse verdict counts.
    record = [failed for one in (past, pair.old) if one for failed in (~passes_of(one.rows)).tolist()]
    record = record[-_RECENT_RUNS:]
    verdict, note = _of_statuses(record, (~passes_of(pair.new.rows)).tolist())
    if verdict == "already-failing" and result.status not in pair.old.rows[-_RECENT_RUNS:].values("status"):
        verdict, note = "failing", f"the runs before it failed in another way: {result.status_before}"
    if result.before is None and result.verdict != "failing":
        if result.after is not None and verdict == "pass":
            return result  # a first number, after statuses alone
        return revised(result, verdict=verdict, reason=None, note=note, runs_before=result.n or len(record))
    if verdict == "flaky" and result.verdict == "pass":
        return revised(result, note=note)
    is_worse = RANKS[verdict] < RANKS[result.verdict]
    return revised(result, verdict=verdict, reason=None, note=note) if is_worse else result


def _with_causes(result: Judgement, pair: Pair, work: WorkChange | None) -> Judgement:
    if work and (work.is_far_less or work.ends_early) and not pair.is_switch:
        what = "far less work than usual" if work.is_far_less else "it ended earlier than usual"
        return revised(result, verdict="failing", reason=None, note=f"{what}: {work.describe()}")
    if result.verdict not in _MOVED or result.change_pct is None:
        return result
    if pair.is_switch:
        return revised(result, verdict="switched", reason=None)
    if work and work.explains(result.change_pct):
        return revised(result, verdict="switched", note=f"the workload changed: {work.describe()}")
    if result.direction is None:
        return revised(
            result, verdict="changed", note="no direction is known; give one under [metrics] in logscan.toml"
        )
    return result


def _of_statuses(record: Sequence[bool], now: Sequence[bool]) -> tuple[Verdict, str | None]:
    """The verdict on statuses alone. `record` and `now` say which old and new runs failed, oldest first."""
    failed, runs = sum(now), len(now)
    note = f"failed in {sum(record)} of {len(record)} earlier runs"
    if runs > 1:
        note += f", and {failed} of these {runs}"
    rate = (sum(record) + 0.5) / (len(record) + 1)
    if not failed:
        if not record[-1]:
            return "pass", None
        return "fixed" if count_streaks(record) == 1 or (1 - rate) ** runs < _FLUKE else "flaky", note
    # The chance of this many failures or more. Logarithms keep a long range of runs from overflowing.
    chance = sum(
        math.exp(math.log(math.comb(runs, k)) + k * math.log(rate) + (runs - k) * math.log1p(-rate))
        for k in range(failed, runs + 1)
    )
    if (chance < _FLUKE and not all(record)) or (failed > runs / 2 and is_news(record)):
        return "failing", note
    return "already-failing" if record[-1] and failed > runs / 2 else "flaky", note


def is_news(record: Sequence[bool]) -> bool:
    """Whether a failure or an absence is new, given which earlier runs had one, oldest first.

    It is not if the last run had it, or if it comes and goes. A long record may have one earlier streak.
    """
    recent = record[-_RECENT_RUNS:]
    return bool(recent) and not recent[-1] and count_streaks(recent) <= (len(recent) >= ENOUGH_RUNS)


def decided(result: Judgement, policy: Policy, muted: str | None, accepted: str | None) -> Judgement:
    """The final verdict, and whether that is a finding. `muted` and `accepted` are the user's reasons."""
    if muted:
        return revised(result, verdict="muted", reason=None, note=muted, standing=None)
    result = policy.within_sizes(result)
    is_finding = result.verdict in FINDINGS
    if result.verdict == "missing" or result.reason in ("ambiguous", "renamed-job"):
        is_finding = policy.missing == "fail"  # the history expects a result, and none was judged
    elif result.verdict in ("insufficient", "unreported", "changed") and not is_explanatory(result.metric):
        is_finding = policy.strict or (result.verdict == "changed" and result.slowdown >= GROSS)
    if accepted and (is_finding or result.verdict == "suspect"):
        return revised(result, verdict="accepted", reason=None, note=accepted)
    return revised(result, finding=True) if is_finding else result
