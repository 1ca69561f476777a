"""Which verdicts a history cannot settle, and what runs in turns with the base make of them."""

from collections.abc import Sequence

from ...core.config import GateRule
from ...core.metrics import is_explanatory
from ...core.records import Series
from .baseline import ENOUGH_RUNS
from .comparison import Comparison
from .judgement import Judgement, as_slowdown, revised, worst_first
from .pairing import most_alike
from .policy import Policy
from .rules import decided
from .unlike_baseline import unseen_machine

_OF_NUMBERS = ("regression", "suspect", "insufficient", "improvement", "pass")


def with_doubts(
    results: Sequence[Judgement], new: Sequence[Series], history: Sequence[Series]
) -> list[Judgement]:
    """Sets `doubt` where a run of the base on this machine would say more than the history does."""
    stored = {one.key.name: one for one in history}
    known = next(((one, stored[one.key.name]) for one in new if one.key.name in stored), None)
    is_unseen = known and unseen_machine(known[0].rows, known[1].rows)

    def marked(result: Judgement) -> Judgement:
        if result.verdict not in _OF_NUMBERS or result.after is None or is_explanatory(result.metric):
            return result
        if is_unseen:
            return revised(result, doubt="unseen-machine")
        if result.verdict == "suspect":
            return revised(result, doubt="suspect")
        is_short = result.verdict != "regression" and result.runs_before < ENOUGH_RUNS
        return revised(result, doubt="few-runs") if is_short else result

    return list(map(marked, results))


def settled(
    results: Sequence[Judgement], turns: Comparison, rules: Sequence[GateRule], always: bool
) -> list[Judgement]:
    """With `always`, the runs in turns decide every number, and not only those in doubt."""
    assert turns.turns
    note = f"judged by {turns.turns.pairs} pairs of runs in turns with {turns.before.name}"
    lost = [
        Judgement(model=one.model, metric=one.metric, series=one.series, verdict="missing")
        for one in turns.absent
        if one.is_lost
    ]
    measured = [*turns.results, *(decided(r, Policy.of(rules, *r.series.name), None, None) for r in lost)]
    measured = [revised(one, note="; ".join(filter(None, [one.note, note]))) for one in measured]
    found = most_alike([r.series for r in results], [r.series for r in measured])
    merged = [_better(r, measured[found[i]], always) if i in found else r for i, r in enumerate(results)]
    paired = set(found.values())
    others = (r for j, r in enumerate(measured) if j not in paired and (r.finding or r.verdict == "missing"))
    return sorted([*merged, *others], key=worst_first)


def _better(own: Judgement, measured: Judgement, always: bool) -> Judgement:
    """Of the history's verdict on one series and that of the runs in turns, the one that counts."""
    if own.verdict in ("accepted", "muted"):
        return own
    measured = revised(measured, series=own.series, values=own.values, standing=own.standing)
    if measured.finding:
        return own if own.finding and own.verdict != "regression" else measured
    is_open = own.doubt or (always and own.verdict in _OF_NUMBERS and own.after is not None)
    if not is_open or (own.finding and own.reason in ("ambiguous", "renamed-job")):
        return own
    if measured.verdict == "inconclusive":
        if own.verdict == "insufficient" and not own.finding:
            return measured
        worst = max((as_slowdown(pct, own.direction) for pct in measured.interval_pct or ()), default=None)
        if own.verdict not in ("regression", "suspect") or worst is None or worst >= own.slowdown:
            return own
    return revised(measured, verdict="pass") if measured.verdict in ("same", "inconclusive") else measured
