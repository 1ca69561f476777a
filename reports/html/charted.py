"""One series as the page holds it: a row of the index, and the details that only its own screen needs."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from ...analysis.changepoints.changes import Change
from ...analysis.changepoints.events import impact_of
from ...analysis.changepoints.search import is_decided
from ...analysis.fitting import MIN_POINTS_FOR_NOISE, SUSPICIOUS_DEVIATIONS, Fit, has_number
from ...analysis.stats import SeriesStats
from ...analysis.stopped_series import moments
from ...core.frames import Stretch
from ...core.metrics import is_explanatory, is_passing
from ...core.records import Series
from ...core.results import plain
from ...core.series_key import SeriesKey
from ...core.units import dimension_of, fitting_unit, unit_named
from ...rerun.command_line import is_command
from ..changes import environment_of, location_of, note_on, size_of
from ..flakiness import VERDICT_TONES
from ..stats import facts_of, why_suspicious
from ..view import Cell
from ..wording import amount, count, percent
from .judged import Judged, beside_points
from .thresholds import Threshold
from .variants import Variant


@dataclass(frozen=True)
class Charted:
    """Its figures rest on all its points. The page holds those from `since` on, and counts only those."""

    series: Series
    label: str
    stats: SeriesStats
    threshold: Threshold | None
    variants: Sequence[Variant]
    reruns: Sequence[Judged]  # of its model
    since: datetime | None

    @cached_property
    def kept(self) -> np.ndarray:
        """For each point, whether the page holds it."""
        if self.since is None:
            return np.ones(self.series.rows.height, dtype=bool)
        return np.asarray(self.series.rows.array(moments) >= np.datetime64(self.since.replace(tzinfo=None)))

    @cached_property
    def rows(self) -> Stretch:
        return self.series.rows if self.since is None else Stretch.of(self.series.points.filter(self.kept))

    @cached_property
    def analysed(self) -> np.ndarray:
        """Where each analysed run is among the points: a series of numbers skips those without one."""
        return (
            self.series.rows.array(has_number).nonzero()[0]
            if self.stats.detail.fit
            else np.arange(self.stats.n)
        )

    def position(self, point: int) -> int:
        """In the page: the point's own or, if it is left out, the next one's."""
        return point if self.since is None else int(np.count_nonzero(self.kept[:point]))

    def point_of(self, change: Change, index: int) -> int:
        return index if change.of_statuses else int(self.analysed[index])

    @cached_property
    def changes(self) -> list[Change]:
        """Those that the page holds, oldest first."""
        found = ((self.point_of(c, c.index), c) for c in (*self.stats.changes, *self.stats.failures))
        return [change for point, change in sorted(found, key=lambda pair: pair[0]) if self.kept[point]]


def index_row(one: Charted) -> dict[str, Any]:
    stats, key, fit = one.stats, one.series.key, one.stats.detail.fit
    # A threshold is given in the series' own unit, so the page then keeps to that.
    shown_unit, scale = fitting_unit(stats.percentiles["p50"] if stats.threshold is None else None, key.unit)
    known = unit_named(key.unit) if key.unit else None
    return {
        "id": _name_in_links(key),
        "model": key.model,
        "metric": key.metric,
        "label": one.label,
        "settings": key.describe(),
        "summary": stats.summary,
        "variants": list(_variants(one)),
        "length": one.rows.height,
        "unit": key.unit if fit else None,
        "shownUnit": shown_unit if fit else None,
        "scale": scale,
        "dimension": dimension_of(key.unit),
        "unitSize": known.size if known else 1,
        "direction": stats.direction if fit else None,
        "explanatory": is_explanatory(key.metric),
        "noise": plain(stats.flakiness.noise_pct),
        "verdict": stats.verdict,
        "tone": VERDICT_TONES[stats.verdict],
        "severity": list(VERDICT_TONES).index(stats.verdict),
        "states": [],
        "failures": [status for status in stats.statuses if not is_passing(status)],
        "band": _band(one, fit) if fit else None,
        "changes": [_change(one, change) for change in one.changes],
    }


def details(one: Charted) -> dict[str, Any]:
    stats, fit, gate = one.stats, one.stats.detail.fit, one.threshold
    facts = [fact for fact in facts_of(stats) if fact[1] and fact[0] not in ("series", "change", "")]
    if fit and stats.n >= MIN_POINTS_FOR_NOISE and stats.min != stats.max:
        middle = {name: stats.percentiles[name] for name in ("p5", "p50", "p95")}
        spread = {"min": stats.min, **middle, "max": stats.max}.items()
        facts.append(("spread", ", ".join(f"{name}\xa0{amount(v, stats.unit)}" for name, v in spread)))
    if gate and gate.note:
        facts.append((gate.label, f"{amount(gate.value, stats.unit, 12)}, {gate.note}"))
    suspicious = ((int(one.analysed[run.index]), run) for run in stats.suspicious if fit)
    reruns = beside_points(one.reruns, one.series)
    return {
        "facts": facts,
        "threshold": gate and gate._replace(start=one.position(int(one.analysed[gate.start])))._asdict(),
        "changeFacts": [list(facts_of_change(change, [change])) for change in one.changes],
        "suspicious": [
            (one.position(at), why_suspicious(run, stats)) for at, run in suspicious if one.kept[at]
        ],
        "reruns": [(one.position(at), rerun) for at, rerun in reruns if one.kept[at]],
        "commands": {part.rank: part.command for part in one.variants if is_command(part.command)},
        "advice": one.variants[-1].command.removeprefix("# "),
    }


def facts_of_change(lead: Change, changes: list[Change]) -> Iterator[tuple[str, Cell]]:
    """At which commits it happened, and what else differs there."""
    yield from (fact for fact in location_of(lead) if fact[1] and fact[0] != "position")
    candidates = count(len(lead.runs) - 1, "run")
    if lead.shape == "drift":
        yield "position", f"a drift over {candidates}, with no one commit to blame"
    elif len(lead.runs) > 2:
        name = lead.commit_after[:10] if lead.commit_after else f"job {lead.job_after}"
        yield "position", f"likeliest at {name}, but any of {candidates} could be the first"
    yield from (fact for fact in environment_of(lead, changes) if fact[1])


def is_urgent(change: Change) -> bool:
    """A regression that stands, or a change where nobody said which way is better."""
    is_bad = change.kind == "regression" or (change.kind == "change" and not is_explanatory(change.metric))
    return is_bad and change.stands and not is_decided(change)


def _change(one: Charted, change: Change) -> dict[str, Any]:
    at, first, last = (one.position(one.point_of(change, i)) for i in (change.index, *change.index_range))
    size = size_of(change) if change.change_pct is None else percent(change.change_pct, signed=True)
    if change.of_statuses:
        size = "fails" if change.after < change.before else "passes"
    decided = "accepted" if change.accepted is not None else "muted" if change.muted is not None else None
    return {
        "at": at,
        "range": (first, min(last, one.rows.height - 1)),
        "shape": change.shape,
        "kind": decided or change.kind,
        "ofStatuses": change.of_statuses,
        "pct": plain(change.change_pct),
        "size": size,
        "sizeInFull": size_of(change),
        "before": change.before,
        "after": change.after,
        "undone": change.reverted,
        "urgent": is_urgent(change),
        "harm": impact_of(change) if is_urgent(change) and change.kind == "regression" else 0,
        "note": note_on(change),
    }


def _variants(one: Charted) -> Iterator[dict[str, Any]]:
    for series, start, label, rank, _, inaccurate in one.variants:
        first, stop = one.position(start), one.position(start + series.rows.height)
        if first < stop:
            yield {
                "start": first,
                "stop": stop,
                "label": one.label if label is None else label,
                "fields": series.key.stated(),
                "mayOmit": sorted(series.key.may_omit),
                "rank": rank,
                "inaccurate": inaccurate,
            }


def _name_in_links(key: SeriesKey) -> str:
    """The same in every report, so that a link outlives the file that it was copied from."""
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", f"{key.model}-{key.metric}")[-60:]
    named = *key.name, *key.source, key.labels.json
    return f"{words}-{hashlib.sha256(ascii(named).encode()).hexdigest()[:8]}"


def _bends(line: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(line[:-2] - 2 * line[1:-1] + line[2:]))


def _band(one: Charted, fit: Fit) -> list[tuple[int, float, float]]:
    """The position, level and half-width at each corner. Between corners the band is straight."""
    runs = one.kept[one.analysed].nonzero()[0]
    corners = runs[:1].tolist() + runs[1:][-1:].tolist()
    if one.stats.detail.shifts:
        level, noise = fit.level[runs], fit.noise[runs]
        corners[1:1] = runs[1:-1][_bends(level) + _bends(noise) > 1e-12 * np.abs(level[1:-1])].tolist()
    return [
        (one.position(one.analysed.item(at)), fit.level.item(at), SUSPICIOUS_DEVIATIONS * fit.noise.item(at))
        for at in corners
    ]
