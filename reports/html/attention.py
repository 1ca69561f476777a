"""What the report opens on: regressions by event, newest runs that look wrong, and flaky series."""

import math
from collections import Counter
from typing import Any, NamedTuple

from ...analysis.changepoints.changes import Change, kind_of
from ...analysis.changepoints.events import Event, group_events
from ...analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ...analysis.changepoints.search import is_decided
from ...analysis.flakiness import FlakySeries, flakiest_first
from ...analysis.gates.baseline import accepted_positions
from ...analysis.run_order import RunOrder
from ...analysis.stats import SeriesStats
from ...analysis.verdicts import NOISY_PCT
from ...core.metrics import is_explanatory, is_passing
from ...core.records import Series
from ..changes import event_title
from ..stats import why_suspicious
from ..wording import amount, count, percent
from .charted import Charted, facts_of_change


class Finding(NamedTuple):
    series: int  # its position in the index
    figure: str
    note: str = ""
    harm: float = math.inf  # in percent of the level; a failure is the worst


class Attention:
    """Collects the findings of each series that is added, but for muted series and accepted changes."""

    def __init__(self) -> None:
        self._newest: list[Finding] = []
        self._changes: list[Change] = []
        self._written: dict[tuple[object, ...], dict[str, Any]] = {}
        self._flaky: list[tuple[tuple[float, ...], Finding]] = []
        self._left_out: Counter[tuple[str, str | None]] = Counter()

    def add(self, position: int, one: Charted, written: list[dict[str, Any]]) -> None:
        """`written` are its changes as the index has them. `events` tells each of them its event."""
        stats = one.stats
        if stats.muted is not None:
            self._left_out["muted series", "muted series"] += 1
            return
        for change, entry in zip(one.changes, written, strict=True):
            if is_decided(change):
                self._left_out["accepted change", None] += 1
            else:
                self._changes.append(change)
                self._written[_identity(change)] = entry
        if stats.n < MIN_POINTS:
            self._left_out["series too short to search", "series too short to search"] += 1
        if one.kept[-1] and (newest := _wrong_newest(position, one.series, stats)):
            self._newest.append(newest)
        if flaky := _flaky(position, stats):
            ranked = FlakySeries(
                *stats.series.name, "", stats.n, stats.verdict, stats.flakiness, stats.series
            )
            self._flaky.append((flakiest_first(ranked), flaky))

    def events(self, order: RunOrder) -> list[dict[str, Any]]:
        """The events of `logscan changes`, the worst first."""
        events = []
        seen: Counter[str] = Counter()
        for event in group_events(self._changes, order):
            lead = event.lead
            # Its number changes as runs arrive, so links name it by its commit.
            name = f"{event.kind}-{lead.commit_after[:10] if lead.commit_after else lead.job_after}"
            seen[name] += 1
            for rank, change in enumerate(event.changes):
                self._written[_identity(change)] |= {
                    "event": event.number,
                    "rank": rank,
                    "lead": change is lead,
                }
            events.append({"id": name if seen[name] == 1 else f"{name}-{seen[name]}", **_described(event)})
        return events

    def newest(self) -> list[Finding]:
        return sorted(self._newest, key=lambda finding: -finding.harm)

    def flakiest(self) -> list[Finding]:
        return [finding for _, finding in sorted(self._flaky)]

    def left_out(self) -> str:
        return ", ".join(count(n, *nouns) for nouns, n in self._left_out.items())


def _identity(change: Change) -> tuple[object, ...]:
    return change.series, change.index, change.of_statuses


def _described(event: Event) -> dict[str, Any]:
    lead = event.lead
    unexplained = (change.kind == "change" and not is_explanatory(change.metric) for change in event.changes)
    return {
        "number": event.number,
        "kind": event.kind,
        "urgent": event.kind == "regression" or any(unexplained),
        "title": event_title(event),
        "undone": not event.stands,
        "commits": lead.commit_range,
        "facts": list(facts_of_change(lead, event.changes)),
    }


def _wrong_newest(position: int, series: Series, stats: SeriesStats) -> Finding | None:
    """A break that is too young to be a lasting change must not leave the page looking calm."""
    last = series.points.row(-1, named=True)
    if last["value"] is None and stats.detail.fit and not is_passing(last["status"]):
        if stats.failures and stats.failures[-1].kind == "regression":
            return None  # it is listed as a regression
        return Finding(position, last["status"], "in place of a number")
    point = next((point for point in stats.suspicious if point.index == stats.n - 1), None)
    if point is None or any(at >= stats.n - MIN_AT_END for at in accepted_positions(series, series.points)):
        return None
    if point.value is None:
        # A failure that has lasted is listed or accepted as a change, or was always there.
        always = len(stats.suspicious) == stats.n > MIN_AT_END
        lasting = always or (stats.changes and stats.changes[-1].kind == "regression")
        return None if lasting else Finding(position, str(point.status))
    if point.fails or kind_of(point.deviations or 0, stats.direction) == "regression":
        harm = 100 * abs(point.value / point.level - 1) if point.level else math.inf
        return Finding(position, amount(point.value, stats.unit), why_suspicious(point, stats), harm)
    return None


def _flaky(position: int, stats: SeriesStats) -> Finding | None:
    measured = stats.flakiness
    flips = round((measured.flip_rate or 0) * (stats.n - 1))
    # A step does not excuse the noise on either side of it, and a quiet series can still straddle a gate.
    noisy = (measured.noise_pct or 0) > NOISY_PCT or flips >= 2 + 2 * len(stats.changes)
    if stats.verdict == "insufficient" or not (noisy or stats.verdict in ("noisy", "bimodal", "flaky")):
        return None
    notes = [
        stats.verdict,
        stats.verdict == "flaky" and f"{measured.fail_rate:.0%} of runs fail",
        measured.outlier_rate and f"{measured.outlier_rate:.0%} outliers",
        stats.factors and f"goes with {stats.factors[0].field}",
        flips and stats.threshold_side and f"crosses the {stats.threshold_side} {count(flips, 'time')}",
        measured.split_commits and f"{count(measured.split_commits, 'commit')} both passed and failed",
    ]
    figure = f"{percent(measured.noise_pct)} noise" if measured.noise_pct else count(flips, "flip")
    return Finding(
        position, figure if measured.noise_pct or flips else "", ", ".join(str(n) for n in notes if n)
    )
