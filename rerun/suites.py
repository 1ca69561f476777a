"""Several models' re-runs as one: their geometric mean, and a verdict on the whole. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median, mode

import numpy as np

from ..analysis.changepoints.changes import kind_of
from ..analysis.gates.paired import estimate_suite
from ..core.config import Config
from ..core.metrics import Direction
from ..core.units import factor
from .pytorch.environments.results import Setup
from .results import Rerun
from .sides import Replicate
from .verdicts import DEFAULT_CHANGE_PCT, ERROR_RATE, Verdict, measured_in_words, percentages


@dataclass(frozen=True, kw_only=True)
class SuiteMean:
    """Geometric means over the models, of each one's median and of each one's change."""

    models: int
    unit: str | None
    baseline: float | None
    suspect: float
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    kind: str | None = None  # regression, improvement or change, where the interval excludes zero


@dataclass(frozen=True)
class SkippedModel:
    model: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class SuiteRerun:
    job_id: str | None
    metric: str | None  # that of the mean
    verdict: Verdict
    headline: str
    reason: str
    geometric_mean: SuiteMean | None
    reruns: list[Rerun]
    skipped: list[SkippedModel]
    setup: Setup | None
    stopped: str | None  # why a model that could have run did not finish


def summarise(
    reruns: list[Rerun],
    skipped: list[SkippedModel],
    suspected_pct: float | None,
    config: Config,
    stopped: str | None,
) -> SuiteRerun:
    metric = mode(rerun.metric for rerun in reruns)
    first = next((r.replicates[0] for r in reruns if r.metric == metric and r.replicates), None)
    mean = _mean(reruns, metric, first.direction(str(metric), config) if first else None)
    verdict, reason = _judge(reruns, len(skipped), mean, suspected_pct)
    unprompted = not suspected_pct and not any(r.ci and r.ci.suspicious for r in reruns)
    return SuiteRerun(
        job_id=reruns[0].job_id,
        metric=metric,
        verdict=verdict,
        headline=_headline(verdict, mean, metric) if unprompted and mean else verdict,
        reason=reason,
        geometric_mean=mean,
        reruns=reruns,
        skipped=skipped,
        setup=reruns[0].setup,
        stopped=stopped,
    )


def _headline(verdict: Verdict, mean: SuiteMean, metric: str | None) -> str:
    """States the mean, unless that would hide a regressed or an unsettled model."""
    if mean.change_pct is None or mean.low_pct is None or mean.high_pct is None:
        return verdict
    if verdict == "not-reproduced" or (verdict == "confirmed" and mean.kind not in (None, "improvement")):
        return measured_in_words(
            verdict, mean.kind, f"the mean of {metric}", mean.change_pct, mean.low_pct, mean.high_pct
        )
    return verdict


def median_of(replicates: Sequence[Replicate], metric: str | None) -> float | None:
    values = [value for r in replicates if isinstance(value := r.value(metric or ""), float | int)]
    return median(values) if values else None


def _mean(reruns: Sequence[Rerun], metric: str | None, direction: Direction | None) -> SuiteMean | None:
    """Over the finished models that measured this metric. Values are in the first one's unit."""
    counted = [
        r
        for r in reruns
        if r.metric == metric and not r.stopped and (median_of(r.replicates, metric) or 0) > 0
    ]
    if any(r.baseline for r in counted):
        counted = [r for r in counted if r.comparison]
    if not counted:
        return None
    unit = counted[0].unit

    def mean_of(sides: list[tuple[Rerun, list[Replicate]]]) -> float:
        return geometric_mean(
            (median_of(some, metric) or 0) * (factor(r.unit, unit) or 1) for r, some in sides
        )

    suspect = mean_of([(r, r.replicates) for r in counted])
    if not counted[0].baseline:
        return SuiteMean(models=len(counted), unit=unit, baseline=None, suspect=suspect)
    # Pair by pair, since a machine that slows one model of a process slows the others too.
    ratios = np.full((max(len(r.replicates) for r in counted), len(counted)), np.nan)
    for column, r in enumerate(counted):
        judged = str(r.judged_metric)
        pairs = zip(r.baseline.replicates if r.baseline else (), r.replicates, strict=False)
        own = np.log([new.value(judged) / old.value(judged) for old, new in pairs])
        ratios[: len(own), column] = own if judged == metric else -own  # a speedup that latency stood for
    found = estimate_suite(ratios, ERROR_RATE, ERROR_RATE / 2)[-1]
    change, low, high = percentages(found.change, found.limit)
    return SuiteMean(
        models=len(counted),
        unit=unit,
        baseline=mean_of([(r, r.baseline.replicates) for r in counted if r.baseline]),
        suspect=suspect,
        change_pct=change,
        low_pct=low,
        high_pct=high,
        kind=None if low <= 0 <= high else kind_of(change, direction),
    )


def _judge(
    reruns: Sequence[Rerun], skipped: int, mean: SuiteMean | None, suspected_pct: float | None
) -> tuple[Verdict, str]:
    """A change that is confirmed in one model confirms the suite, whatever the mean shows."""
    total = len(reruns) + skipped

    def named(verdict: Verdict) -> str:
        names = [rerun.plan.model for rerun in reruns if rerun.verdict == verdict]
        return f"{len(names)} of {total} ({', '.join(names[:5])}{', ...' * bool(names[5:])})" if names else ""

    if named("confirmed"):
        return "confirmed", f"Confirmed in {named('confirmed')}."
    if mean and mean.kind and mean.change_pct:
        expected = mean.change_pct * suspected_pct > 0 if suspected_pct else mean.kind != "improvement"
        if expected and abs(mean.change_pct) >= abs(suspected_pct or DEFAULT_CHANGE_PCT) / 2:
            return "confirmed", f"No one model is clear, but the mean's {mean.kind} is real."
    if reruns and all(rerun.verdict == "not-comparable" for rerun in reruns):
        remedy = "--like-ci or --baseline" if reruns[0].job_id else "--baseline"
        return "not-comparable", reruns[0].reason + (
            "" if reruns[0].baseline else f" Add {remedy} for an A/B run."
        )
    unsettled = skipped + sum(rerun.verdict != "not-reproduced" for rerun in reruns)
    if unsettled:
        return (
            "inconclusive",
            f"{unsettled} of {total} could not be run or settled. No other confirms a change.",
        )
    return (
        "not-reproduced",
        f"Each model rules out {'the suspected change' if suspected_pct else 'a regression'}.",
    )
