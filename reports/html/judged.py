"""Local re-runs, each beside the point that it judged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ...core.records import Series
from ...rerun.sides import Replicate
from ..view import Cell
from ..wording import count, number, verdict_span


@dataclass(frozen=True)
class Judged:
    verdict: str
    tone: str | None
    reason: str
    facts: list[tuple[str, str]]
    job_id: str = field(repr=False)
    metric: str = field(repr=False)
    ci_value: float | None = field(repr=False)
    ci_status: str | None = field(repr=False)


def read_judged(record: Mapping[str, Any]) -> Judged:
    """From the stored record of a job's re-run."""
    metric, ci = record["metric"], record["ci"]
    measured = [Replicate(**replicate).value(metric) for replicate in record["replicates"]]
    values = [value for value in measured if isinstance(value, float | int)]
    processes = count(len(values), "process", "processes")
    facts = {
        "measured": values and f"{metric} {number(median(values))} (median of {processes})",
        "ran on": record["device_name"],
        "stored as": f"{record['id']}, {record['time'][:10]}",
    }
    stated = [(label, text) for label, text in facts.items() if text]
    verdict = record["verdict"]
    tone = verdict_span(verdict, "").tone
    return Judged(
        verdict, tone, record["reason"], stated, record["job_id"], metric, ci["value"], ci["status"]
    )


def verdict_fact(verdict: str, reason: str) -> tuple[str, Cell]:
    return "re-run", verdict_span(verdict, f"{verdict}. {reason}")


def beside_points(reruns: Sequence[Judged], series: Series) -> list[tuple[int, Judged]]:
    """Those that judged a point of this series, each with the point's position."""
    placed = ((series.points["job_id"].index_of(rerun.job_id), rerun) for rerun in reruns)
    return [(at, rerun) for at, rerun in placed if at is not None and _is_of(rerun, series, at)]


def _is_of(rerun: Judged, series: Series, position: int) -> bool:
    """A job can run several variants of a model. The result that the re-run started from tells which."""
    value, status = (series.points[name][position] for name in ("value", "status"))
    if rerun.ci_value is None or value is None:
        return rerun.ci_status is not None and rerun.ci_status == status
    return rerun.metric == series.key.metric and math.isclose(rerun.ci_value, value)
