"""From replicates to a verdict, with its reason. No I/O."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..analysis.changepoints.changes import kind_of
from ..analysis.distributions import t_isf
from ..analysis.gates.paired import estimate_apart, estimate_suite
from ..core.metrics import Direction, is_passing
from .sides import Replicate
from .target import CiPoint

# The regression that is looked for where neither the user nor CI names a change.
DEFAULT_CHANGE_PCT = 3.0
ERROR_RATE = 0.025  # in each direction, for all the looks and models together
FEWEST_REPLICATES = 3
HIDDEN_BY_ROUNDING = "Rounding could hide the change. Print more digits."

Verdict = Literal["confirmed", "not-reproduced", "inconclusive", "not-comparable"]
# The baseline ran in turns with the suspect, earlier on this machine, or on other machines.
Design = Literal["interleaved", "stored", "elsewhere"]


@dataclass(frozen=True, slots=True)
class ChangeEstimate:
    """The suspect against the baseline, in percent, with an interval that holds over all the looks."""

    verdict: Verdict
    change_pct: float
    low_pct: float
    high_pct: float
    suspected_pct: float
    more_replicates: int | None  # about how many more would settle an inconclusive one

    def includes(self, change_pct: float) -> bool:
        return self.low_pct <= change_pct <= self.high_pct


@dataclass(frozen=True)
class Question:
    """Did this metric change by this much?"""

    metric: str
    direction: Direction | None
    suspected_pct: float | None = None  # None: the default regression, or either way with no direction
    least_pct: float = math.inf  # a clear change of this size counts, even if under half the suspected one
    rate: float = ERROR_RATE  # of one look


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    metric: str | None = None  # the one that carries the verdict
    comparison: ChangeEstimate | None = None
    kind: str | None = None  # regression, improvement or change, where the interval excludes zero
    final: bool = False  # more replicates would not change it


def judge_sides(
    question: Question,
    baseline: Sequence[Replicate],
    suspect: Sequence[Replicate],
    design: Design = "interleaved",
) -> Judgement:
    """A local baseline against a local suspect."""
    if min(len(baseline), len(suspect)) < FEWEST_REPLICATES:
        return _too_few(min(len(baseline), len(suspect)))
    if is_check(question.metric, suspect):
        if not all(is_passing(status) for status in _values(baseline, "accuracy")):
            return Judgement("not-comparable", "The baseline fails the accuracy check too.", final=True)
        return judge_accuracy(suspect)

    def judge(asked: Question) -> Judgement:
        found = _judge(asked, _values(baseline, asked.metric), _values(suspect, asked.metric), design)
        rounding = min(one.rounding_pct for one in (*baseline, *suspect))
        is_hidden = rounding > abs(asked.suspected_pct or DEFAULT_CHANGE_PCT) and not found.kind
        if is_hidden and found.verdict == "not-reproduced" and (seen := found.comparison):
            low, high = seen.low_pct - rounding, seen.high_pct + rounding
            wider = replace(seen, verdict="inconclusive", low_pct=low, high_pct=high)
            return Judgement("inconclusive", HIDDEN_BY_ROUNDING, asked.metric, wider, final=True)
        return found

    if question.metric != "speedup" or not all(r.compiled_ms for r in (*baseline, *suspect)):
        return judge(question)
    # Eager latency is far noisier than compiled latency. Unless it clearly changed, the speedup is
    # judged by the compiled latency alone.
    if judge(Question("eager_latency_ms", "lower", rate=question.rate)).kind:
        return judge(question)
    slowdown = question.suspected_pct and 100 / (1 + question.suspected_pct / 100) - 100
    judgement = judge(replace(question, metric="latency_ms", direction="lower", suspected_pct=slowdown))
    aside = " Eager latency shows no clear change, so the steadier compiled latency carries the verdict."
    return replace(judgement, reason=judgement.reason + aside)


def judge_against_stored(
    question: Question, baseline: Sequence[Replicate], suspect: Sequence[Replicate]
) -> Judgement:
    then, now = (side[0].environment.get("device") for side in (baseline, suspect))
    if then != now:
        reason = f"The stored baseline ran on {then}, and this run on {now}."
        return Judgement("not-comparable", reason, final=True)
    if len(baseline) < FEWEST_REPLICATES:
        reason = (
            f"The stored baseline is too small. Run it again with --replicates {FEWEST_REPLICATES} or more."
        )
        return Judgement("inconclusive", reason, final=True)
    return judge_sides(question, baseline, suspect, "stored")


def judge_against_ci(
    question: Question, point: CiPoint, local: Sequence[Replicate], unlike: Sequence[str]
) -> Judgement:
    """Local numbers against CI's. `unlike` names what is not known to be the same in both places."""
    if is_check(question.metric, local):
        # A local failure counts on any machine, since the check compares compiled with eager results.
        judgement = judge_accuracy(local)
        if judgement.verdict != "not-reproduced" or not unlike:
            return judgement
    if unlike:
        reason = f"This run is not known to match CI's in {', '.join(unlike)}, so its numbers neither confirm"
        return Judgement("not-comparable", f"{reason} nor refute CI's.", final=True)
    if point.level is None:
        reason = "The store has too few comparable jobs to say what is usual. Fetch more, or give --baseline."
        return Judgement("inconclusive", reason, final=True)
    if len(local) < FEWEST_REPLICATES:
        return _too_few(len(local))
    judgement = _judge(question, point.neighbours, _values(local, question.metric), "elsewhere")
    found = judgement.comparison
    if found and judgement.final and not (found.includes(0) or found.includes(found.suspected_pct)):
        reason = "The local numbers match neither CI's usual level nor the suspected one: the hosts differ."
        return replace(judgement, verdict="not-comparable", reason=reason, kind=None)
    return judgement


def is_check(metric: str | None, replicates: Sequence[Replicate]) -> bool:
    """Whether the metric passes or fails. A command's `accuracy` can be a score instead."""
    return metric == "accuracy" and not any(metric in replicate.printed for replicate in replicates)


def _values(replicates: Sequence[Replicate], metric: str) -> list[Any]:
    return [replicate.value(metric) for replicate in replicates]


def _too_few(n: int) -> Judgement:
    return Judgement("inconclusive", f"A verdict needs at least {FEWEST_REPLICATES} replicates, not {n}.")


def judge_accuracy(replicates: Sequence[Replicate]) -> Judgement:
    if len(replicates) < FEWEST_REPLICATES:
        return _too_few(len(replicates))
    statuses = _values(replicates, "accuracy")
    failed = sum(status.lower() in ("fail_accuracy", "fail") for status in statuses)
    if failed == len(statuses):
        reason = "Compiled results disagree with eager ones in every replicate."
        return Judgement("confirmed", reason, "accuracy", kind="regression", final=True)
    if all(map(is_passing, statuses)):
        reason = "Compiled results agree with eager ones in every replicate."
        return Judgement("not-reproduced", reason, "accuracy", final=True)
    reason = f"The replicates give no one answer on accuracy: {', '.join(statuses)}."
    return Judgement("inconclusive", reason, "accuracy", final=True)


def _judge(question: Question, before: Sequence[float], after: Sequence[float], design: Design) -> Judgement:
    if not all(value and value > 0 for value in (*before, *after)):
        reason = f"A relative change needs a positive {question.metric} from every replicate of both sides."
        return Judgement("not-comparable", reason, final=True)

    found = estimate_change(question, before, after, design)
    kind = None if found.includes(0) else kind_of(found.change_pct, question.direction)
    # A large change in the other direction soon rules out the suspected one. Go on until it is clear too.
    opposite_unsettled = not kind and found.change_pct / found.suspected_pct < -1
    final = found.verdict != "inconclusive" and not opposite_unsettled
    reason = _explain(found, kind, design, suspected=question.suspected_pct is not None)
    return Judgement(found.verdict, reason, question.metric, found, kind, final)


def estimate_change(
    question: Question, before: Sequence[float], after: Sequence[float], design: Design
) -> ChangeEstimate:
    """An estimate of half the suspected change must exclude zero. A smaller one must exclude the change."""
    old, new, rate = np.log(before), np.log(after), question.rate
    if design == "interleaved":
        found = estimate_suite((new[: len(old)] - old[: len(new)])[:, None], rate, rate)[0]
    else:
        found = estimate_apart(old, new, rate, elsewhere=design == "elsewhere")
    falling = question.direction == "higher" if question.direction else found.change < 0
    suspected_pct = question.suspected_pct or (-DEFAULT_CHANGE_PCT if falling else DEFAULT_CHANGE_PCT)
    size, towards = abs(math.log1p(suspected_pct / 100)), found.change * math.copysign(1, suspected_pct)
    moved = towards >= min(size / 2, math.log1p(question.least_pct / 100))
    gap, more = towards if moved else size - towards, None
    verdict: Verdict = "inconclusive" if found.limit >= gap else "confirmed" if moved else "not-reproduced"
    if verdict == "inconclusive" and design == "interleaved":
        totals = range(len(new) + 1, 1000)
        enough = bisect_left(totals, True, key=lambda n: t_isf(rate, n - 1) * found.deviation < gap * n**0.5)
        more = enough + 1 if enough < len(totals) else None
    change, low, high = percentages(found.change, found.limit)
    return ChangeEstimate(verdict, change, low, high, suspected_pct, more)


def percentages(change: float, margin: float) -> tuple[float, ...]:
    """A log ratio and the ends of its interval, in percent."""
    return tuple(100 * math.expm1(min(change + k * margin, 50)) for k in (0, -1, 1))


def in_asked_metric(
    found: ChangeEstimate, judged: str | None, asked: str | None
) -> tuple[float, float, float]:
    """The change and its interval. A speedup that was judged on the compiled latency moves inversely."""
    if judged == asked:
        return found.change_pct, found.low_pct, found.high_pct
    change, low, high = (
        100 / max(1 + pct / 100, 1e-12) - 100 for pct in (found.change_pct, found.high_pct, found.low_pct)
    )
    return change, low, high


def headline(judgement: Judgement, metric: str | None) -> str:
    """What an A/B run measured, for when nobody suspected any change."""
    if not judgement.comparison or (judgement.verdict == "inconclusive" and not judgement.kind):
        return judgement.verdict
    change = in_asked_metric(judgement.comparison, judgement.metric, metric)
    return measured_in_words(judgement.verdict, judgement.kind, str(metric), *change)


def measured_in_words(
    verdict: Verdict, kind: str | None, metric: str, change: float, low: float, high: float
) -> str:
    if not kind:
        return f"no clear change: {metric} is within {low:+.1f}% to {high:+.1f}%"
    size = "confirmed " if verdict == "confirmed" else "" if kind == "improvement" else "small "
    return f"{size}{kind}: {metric} {change:+.1f}%"


def _explain(found: ChangeEstimate, kind: str | None, design: Design, *, suspected: bool) -> str:
    sought = f"{'the suspected' if suspected else 'a change of'} {found.suspected_pct:+.3g}%"
    if kind and not suspected and found.verdict != "inconclusive":
        return f"The {kind} is real: the interval excludes zero."
    if found.verdict == "confirmed":
        size = "larger" if abs(found.change_pct) > abs(found.suspected_pct) else "smaller"
        beside = "in line with" if found.includes(found.suspected_pct) else f"{size} than"
        return f"The {kind} is real, and {beside} {sought}."
    if found.verdict == "not-reproduced":
        other = f" There is a real {kind}: {found.change_pct:+.3g}%." if kind else ""
        return f"The interval excludes {sought}.{other}"
    unclear = f"The interval cannot tell {sought} from no change."
    if found.more_replicates:
        return f"{unclear} At this spread, about {found.more_replicates} more a side would settle it."
    remedy = "Raise --rounds or quieten the machine" if design == "interleaved" else "Interleave a baseline"
    return f"{unclear} {remedy}."
