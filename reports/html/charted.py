"""One series as the page holds it: a row of the table, and what its chart adds to the points."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...analysis.changepoints.changes import Change
from ...analysis.fitting import MIN_POINTS_FOR_NOISE, SUSPICIOUS_DEVIATIONS, Fit
from ...analysis.stats import SeriesStats
from ...metrics import is_passing
from ...records import Series
from ..changes import in_a_sentence, size_of
from ..data import plain
from ..flakiness import VERDICT_TONES
from ..stats import facts_of, why_suspicious
from ..wording import number, percent
from .judged import Judged, beside_points
from .thresholds import Threshold

_SPARK_COLUMNS = 48
_SPARK_HEIGHTS = 25  # the letters a to z
# A sparkline spans at least this share of its level, so that a steady series looks steady.
_SPARK_LEAST_SPAN = 0.05


class Charted(NamedTuple):
    series: Series  # its points have a column "reproduce": the command, for the job JOB
    label: str
    stats: SeriesStats
    threshold: Threshold | None
    reruns: Sequence[Judged]  # of its model


def table_row(one: Charted) -> dict[str, Any]:
    stats, points = one.stats, one.series.points
    value, status, time = (points[name][-1] for name in ("value", "status", "time"))
    change = stats.changes[-1] if stats.changes else None
    return {
        "id": _name_in_links(one.series),
        "model": stats.model,
        "metric": stats.metric,
        "label": one.label,
        "settings": stats.series.describe(),
        "n": stats.n,
        "time": time,
        "latest": status if value is None else value,
        "failing": status is not None and not is_passing(status),
        "unit": stats.unit if stats.detail.fit else None,
        "noise": stats.flakiness.noise_pct,
        "verdict": stats.verdict,
        "tone": VERDICT_TONES[stats.verdict],
        "muted": stats.muted is not None,
        "suspicious": len(stats.suspicious),
        "change": change
        and {
            "pct": change.change_pct,
            "text": size_of(change) if change.change_pct is None else percent(change.change_pct, signed=True),
            "kind": _standing(change),
        },
        "spark": _sparkline(stats.detail.values),
    }


def chart_details(one: Charted) -> dict[str, Any]:
    """Positions count the points that have a number, or for statuses all of them."""
    stats, fit = one.stats, one.stats.detail.fit
    facts = [fact for fact in facts_of(stats) if fact[1] and fact[0] not in ("series", "change", "")]
    if fit and stats.n >= MIN_POINTS_FOR_NOISE and stats.min != stats.max:
        spread = {"min": stats.min, **stats.percentiles, "max": stats.max}
        facts.append(("spread", ", ".join(f"{name}\xa0{number(value)}" for name, value in spread.items())))
    return {
        "length": one.series.points.height,
        "direction": stats.direction if fit else None,
        "facts": plain(facts),
        "band": plain(_band(fit)) if fit else None,
        "threshold": plain(one.threshold),
        "failures": [status for status in stats.statuses if not is_passing(status)],
        "changes": [
            {
                "index": change.index,
                "range": change.index_range,
                "shape": change.shape,
                "kind": _standing(change),
                "size": percent(change.change_pct, signed=True),
                "sentence": plain(in_a_sentence(change)),
            }
            for change in stats.changes
        ],
        "suspicious": [
            (point.index, why_suspicious(point, stats) if fit else "") for point in stats.suspicious
        ],
        "reruns": plain(beside_points(one.reruns, one.series)),
    }


def _standing(change: Change) -> str:
    return "accepted" if change.accepted is not None else "muted" if change.muted is not None else change.kind


def _name_in_links(series: Series) -> str:
    """The same in every report, so that a link outlives the file that it was copied from."""
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", f"{series.key.model}-{series.key.metric}")[-60:]
    return f"{words}-{hashlib.sha256(ascii(tuple(series.key)).encode()).hexdigest()[:8]}"


def _sparkline(values: np.ndarray) -> list[str]:
    """The lowest and the highest value of each column, as letters, so that no spike is lost."""
    low, high = values.min() / 2, values.max() / 2  # halves, whose sum and difference cannot overflow
    reach = max(high - low, _SPARK_LEAST_SPAN / 2 * abs(high + low)) or 1
    letters = np.rint(ord("a") + _SPARK_HEIGHTS / 2 * (1 + (values - (high + low)) / reach)).astype(np.uint8)
    columns = min(len(values), _SPARK_COLUMNS)
    starts = np.arange(columns) * len(values) // columns
    return [edge.reduceat(letters, starts).tobytes().decode() for edge in (np.minimum, np.maximum)]


def _band(fit: Fit) -> list[tuple[int, float, float]]:
    """The position, level and half-width at each corner. Between corners the band is straight."""
    corners = np.ones(len(fit.level), dtype=bool)
    bend = np.abs(np.diff(fit.level, 2)) + np.abs(np.diff(fit.noise, 2))
    corners[1:-1] = bend > 1e-12 * np.abs(fit.level[1:-1])
    at = np.flatnonzero(corners)
    return list(zip(at.tolist(), fit.level[at], SUSPICIOUS_DEVIATIONS * fit.noise[at], strict=True))
