"""What `threshold` says of a series."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import polars as pl

from ...core.metrics import Direction
from ...core.series_key import SeriesKey


@dataclass(frozen=True, slots=True)
class PastRun:
    job_id: str
    time: datetime | None
    commit: str | None
    url: str | None
    value: float


class PastRuns(Sequence[PastRun]):
    """Points as runs. They are made when read, since an overview of thousands of series reads none."""

    def __init__(self, points: pl.DataFrame, start: int = 0) -> None:
        self._points, self._start = points, start

    @cached_property
    def _runs(self) -> tuple[PastRun, ...]:
        columns = (self._points[field.name].to_list()[self._start :] for field in fields(PastRun))
        return tuple(map(PastRun, *columns))

    def __getitem__(self, index: Any) -> Any:
        return self._runs[index]

    def __len__(self) -> int:
        return self._points.height - self._start

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._runs == tuple(other)

    def __hash__(self) -> int:
        return hash(self._runs)

    def __repr__(self) -> str:
        return repr(self._runs)


@dataclass(frozen=True, slots=True)
class BacktestFailure:
    run: PastRun
    threshold: float  # as advised from the runs before it
    lasting: bool  # it came with a lasting shift, so it was no false alarm


@dataclass(frozen=True, slots=True)
class CurrentGate:
    threshold: float
    verdict: Literal["sound", "too-tight", "too-loose", "stale", "insufficient"]
    failures: int  # among the runs of the current regime
    detectable_pct: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice:
    """A run fails when it is strictly beyond the threshold, which is None where `note` says why."""

    model: str
    metric: str
    series: SeriesKey
    direction: Direction | None
    kind: Literal["floor", "ceiling"] | None = None
    threshold: float | None = None
    false_alarm_rate: float  # as asked: the average over the histories that the benchmark could have given
    false_alarm_rate_at_most: float | None = None  # for this very gate, with 95% confidence
    extrapolated: bool = True
    detectable_pct: float | None = None
    median: float
    n: int  # runs in the current regime
    earlier_runs: int  # runs before it
    drifting: bool = False  # the regime is only the newest part of a drift, so the gate will go stale
    backtest_runs: int = 0
    backtest_failures: int = 0
    backtest: tuple[BacktestFailure, ...] = ()
    current: CurrentGate | None = None
    muted: str | None
    note: str | None = None
    runs: Sequence[PastRun]
