"""What `check`, `compare` and `watch` say of one series."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, get_args

from ...core.metrics import Direction
from ...core.series_key import SeriesKey
from ..environment import Difference

__all__ = ["revised"]  # which mypy sees as an import

# Worst first. docs/ci.md says what each means.
Verdict = Literal[
    "regression",
    "failing",
    "missing",
    "suspect",
    "insufficient",
    "unreported",
    "switched",
    "changed",
    "flaky",
    "already-failing",
    "accepted",
    "muted",
    "fixed",
    "improvement",
    "inconclusive",
    "pass",
    "same",
]
FINDINGS: tuple[Verdict, ...] = ("regression", "failing", "missing")
RANKS = {verdict: rank for rank, verdict in enumerate(get_args(Verdict))}

# Why a result is `insufficient`.
Reason = Literal["short-history", "new", "ambiguous", "renamed-job", "other-settings", "other-branch"]

# A change of this many times needs no measure of noise. It is under two, so that a noisy doubling reaches it.
GROSS = 1.8


@dataclass(frozen=True, slots=True)
class StandingRegression:
    """A regression in the baseline itself, which nobody has accepted or undone."""

    change_pct: float
    job_id: str  # of its first run
    commit: str | None
    time: datetime | None


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """New runs against old ones. The old ones are the history, or the first side of a comparison."""

    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None = None
    verdict: Verdict = "insufficient"
    finding: bool = False
    reason: Reason | None = None
    doubt: Literal["suspect", "unseen-machine", "few-runs"] | None = None  # `check --confirm` settles it
    before: float | None = None  # the level of the old runs
    after: float | None = None  # that of the new ones; for `check`, the run that decides
    values: tuple[float, ...] = ()  # of each new run
    status_before: str | None = None
    status_after: str | None = None
    runs_before: int = 0
    runs_after: int = 0
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None  # 95%
    noise: Literal["runs", "history", "samples", "unknown"] | None = None  # what the interval rests on
    limit: float | None = None  # a value beyond this is a regression
    detectable_pct: float | None = None  # a change for the worse that would fail nine times in ten
    latency_ms: tuple[float, float] | None = None  # before and after, beside a speedup
    baseline_branch: str | None = None
    machine: str | None = None  # as "gpu=A100", where only the runs on that machine are the baseline
    variant_change: str | None = None
    differences: tuple[Difference, ...] = ()  # of a regression's job from the earlier ones
    standing: StandingRegression | None = None
    renamed_entry: str | None = None  # for logscan.toml, where a rename would explain the verdict
    note: str | None = None
    summary: str | None = field(init=False)  # its kind, if the series is computed from others
    # The gate's words for `after`, `before`, `runs_before` and `status_after`.
    value: float | None = field(init=False)
    baseline: float | None = field(init=False)
    n: int = field(init=False)
    status: str | None = field(init=False)

    if not TYPE_CHECKING:  # the generated one sets frozen fields one by one, at five times the cost

        def __init__(self, **stated):
            get = stated.get
            vars(self).update(stated, summary=stated["series"].summary_kind, status=get("status_after"))
            vars(self).update(value=get("after"), baseline=get("before"), n=get("runs_before", 0))

    @property
    def slowdown(self) -> float:
        """How many times worse than before, so that rates and times compare. 1 where unknown."""
        return 1 if self.change_pct is None else as_slowdown(self.change_pct, self.direction)


if TYPE_CHECKING:  # so that mypy checks the fields that are changed
    from dataclasses import replace as revised
else:

    def revised(result, /, **changes):
        """As dataclasses.replace, which takes four times as long to go through so many fields."""
        return Judgement(**vars(result) | changes)


def as_slowdown(change_pct: float, direction: Direction | None) -> float:
    """With no direction, any change counts as one for the worse."""
    ratio = max(1 + change_pct / 100, 1e-30)
    return ratio if direction == "lower" else 1 / ratio if direction else max(ratio, 1 / ratio)


def percent_change(before: float, after: float) -> float | None:
    return 100 * (after - before) / abs(before) if before else None


def worst_first(result: Judgement) -> tuple[bool, int, float]:
    size = math.log(result.slowdown)
    return not result.finding, RANKS[result.verdict], -abs(size) if result.verdict != "pass" else -size
