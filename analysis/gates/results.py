"""What `check` says of each result of a job."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from ...core.metrics import Direction
from ...core.series_key import SeriesKey
from ..environment import Difference

# Worst first.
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
    "improvement",
    "pass",
]
FINDINGS: tuple[Verdict, ...] = ("regression", "failing", "missing")
_RANKS = {verdict: rank for rank, verdict in enumerate(get_args(Verdict))}

# Why a result is `insufficient`.
Reason = Literal["short-history", "new", "ambiguous", "renamed-job", "other-settings", "other-branch"]


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None = None
    value: float | None = None  # of several runs, the one that decides: most are at least this bad
    values: tuple[float, ...] = ()  # of each run
    status: str | None = None
    verdict: Verdict = "insufficient"
    finding: bool = False
    reason: Reason | None = None
    baseline: float | None = None  # the present level of the earlier runs
    n: int = 0  # the earlier runs that it was judged against
    limit: float | None = None  # a value beyond this is a regression
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None  # 95%
    detectable_pct: float | None = None  # a change for the worse that would fail nine times in ten
    baseline_branch: str | None = None
    machine: str | None = None  # as "gpu=A100", where only the runs on that machine are the baseline
    variant_change: str | None = None
    differences: tuple[Difference, ...] = ()  # of a regression's job from the earlier ones
    note: str | None = None

    @property
    def slowdown(self) -> float:
        """How many times worse than the baseline, so that rates and times compare. 1 where unknown."""
        return 1 if self.change_pct is None else as_slowdown(self.change_pct, self.direction)


def as_slowdown(change_pct: float, direction: Direction | None) -> float:
    ratio = max(1 + change_pct / 100, 1e-30)
    return {"higher": 1 / ratio, "lower": ratio, None: max(ratio, 1 / ratio)}[direction]


def worst_first(result: CheckResult) -> tuple[bool, int, float]:
    size = math.log(result.slowdown)
    return not result.finding, _RANKS[result.verdict], size if result.verdict == "improvement" else -size
