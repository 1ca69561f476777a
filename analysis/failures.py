"""Runs that fail: when a series began to, and which runs passed where a log only prints failures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from ..core.frames import Stretch
from ..core.metrics import is_passing
from ..core.records import Series
from ..core.series_key import SeriesKey
from .changepoints.rank_test import MIN_AT_END
from .changepoints.shifts import Shift, measure_all

# The newest failures are a lasting change if the earlier rate of failures makes their streak this rare.
_STREAK_CHANCE = 0.01


def is_failure(status: str | None) -> bool:
    return status is not None and not is_passing(status)


def has_failed(rows: Stretch) -> bool:
    return not all(map(is_passing, rows.stated("status")))


def passes_of(rows: Stretch) -> np.ndarray:
    """For each point, whether it has no failing status."""
    return np.array([status is None or is_passing(status) for status in rows.values("status")], dtype=bool)


def count_streaks(failed: Sequence[bool]) -> int:
    return sum(now and not was for was, now in pairwise([False, *failed]))


def shifts_in_passes(passed: np.ndarray) -> list[Shift]:
    """Lasting changes in the share of runs that pass."""
    if passed.all() or not passed.any():
        return []
    n, onset = len(passed), int(np.flatnonzero(passed)[-1]) + 1
    rate = (onset - passed.sum() + 0.5) / (onset + 1)
    if n - onset < MIN_AT_END or rate ** (n - onset) > _STREAK_CHANCE:
        return _shifts(passed.tobytes())
    earlier = _shifts(passed[:onset].tobytes())
    start = earlier[-1].index if earlier else 0
    return [*earlier, Shift("step", onset, onset, onset, start, n, float(passed[start:onset].mean()), 0, 0)]


@lru_cache(maxsize=1024)  # many series fail in the same runs
def _shifts(passed: bytes) -> list[Shift]:
    return measure_all([np.frombuffer(passed, dtype=bool).astype(float)])[0]


def ran_together(a: SeriesKey, b: SeriesKey) -> bool:
    """Whether two series can be metrics of one benchmark."""
    return a.model == b.model and a.conflicts(b) in ([], ["unit"])


def with_implied_passes(of_model: Sequence[Series]) -> list[Series]:
    """A log states that a model ran only by its results, so `run_status` gains a pass for each such run."""
    return [with_passes(one, of_model) if one.key.metric == "run_status" else one for one in of_model]


def with_passes(failures: Series, of_model: Sequence[Series]) -> Series:
    siblings = (
        one for one in of_model if one.key.metric != "run_status" and ran_together(failures.key, one.key)
    )
    results = max((one.rows for one in siblings), key=lambda rows: rows.height, default=None)
    if results is None:
        return failures
    passes = results.frame.remove(pl.col("job_id").is_in(failures.points["job_id"].implode())).with_columns(
        status=pl.lit("pass"), value=pl.lit(None, pl.Float64), samples=pl.lit(None, pl.List(pl.Float64))
    )
    # The running maximum keeps each part in commit order.
    order = pl.coalesce("commit_time", "time").cum_max().alias("order")
    number = pl.col("job_id").cast(pl.UInt64, strict=False)
    both = pl.concat(part.with_columns(order) for part in (passes, failures.points))
    return replace(failures, points=both.sort("order", number, maintain_order=True).drop("order"))
