"""What the report opens on: regressions by event, newest runs that look wrong, and flaky series."""

from collections import Counter
from typing import Any, NamedTuple

from ...analysis.changepoints.changes import Change, kind_of
from ...analysis.changepoints.events import Event, group_events
from ...analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ...analysis.flakiness import FlakySeries, flakiest_first
from ...analysis.gates.baseline import accepted_positions
from ...analysis.stats import SeriesStats
from ...analysis.verdicts import NOISY_PCT
from ...metrics import is_counter, is_passing
from ...records import Series, SeriesKey
from ..changes import count_kinds, environment_of, location_of, note_on, size_of, time_of
from ..stats import why_suspicious
from ..wording import count, number, percent


class Finding(NamedTuple):
    series: int  # its position in the table of series
    figure: str
    note: str = ""
    job: str | None = None  # the point to open


class Attention:
    """Collects the findings of each series that is added, but for muted series and accepted changes."""

    def __init__(self) -> None:
        self.newest: list[Finding] = []
        self._changes: list[Change] = []
        self._flaky: list[tuple[tuple[float, ...], Finding]] = []
        self._positions: dict[SeriesKey, int] = {}
        self._left_out: Counter[tuple[str, str | None]] = Counter()

    def add(self, position: int, series: Series, stats: SeriesStats) -> None:
        if stats.muted is not None:
            self._left_out["muted series", "muted series"] += 1
            return
        self._positions[stats.series] = position
        for change in [*stats.changes, *stats.failures]:
            if change.accepted is not None:
                self._left_out["accepted change", None] += 1
            elif change.kind == "improvement":
                self._left_out["improvement", None] += 1
            elif change.kind == "switch":
                self._left_out["switch of settings", "switches of settings"] += 1
            elif change.kind == "change" and is_counter(change.metric):
                self._left_out["change in a compiler counter", "changes in compiler counters"] += 1
            else:
                self._changes.append(change)
        if stats.n < MIN_POINTS:
            self._left_out["series too short to search", "series too short to search"] += 1
        if newest := _wrong_newest(position, series, stats):
            self.newest.append(newest)
        if flaky := _flaky(position, stats):
            ranked = FlakySeries(*stats.series[:2], "", stats.n, stats.verdict, stats.flakiness, stats.series)
            self._flaky.append((flakiest_first(ranked), flaky))

    def events(self) -> list[dict[str, Any]]:
        """The worst first."""
        return [self._event(event) for event in group_events(self._changes)]

    def flakiest(self) -> list[Finding]:
        return [finding for _, finding in sorted(self._flaky)]

    def left_out(self) -> str:
        return ", ".join(count(n, *nouns) for nouns, n in self._left_out.items())

    def _event(self, event: Event) -> dict[str, Any]:
        lead, changes = event.lead, event.changes
        return {
            "title": count_kinds(changes),
            "when": lead.time and time_of(lead),
            "undone": event.reverted,
            "facts": [fact for fact in (*location_of(lead), *environment_of(lead, changes)) if fact[1]],
            "findings": [
                Finding(self._positions[change.series], size_of(change), _levels(change), change.job_after)
                for change in changes
            ],
        }


def _levels(change: Change) -> str:
    if change.of_statuses:
        return "since undone" * change.reverted
    return "; ".join(filter(None, [f"{number(change.before)} → {number(change.after)}", note_on(change)]))


def _wrong_newest(position: int, series: Series, stats: SeriesStats) -> Finding | None:
    """A break that is too young to be a lasting change must not leave the page looking calm."""
    last = series.points.row(-1, named=True)
    if last["value"] is None and stats.detail.fit and not is_passing(last["status"]):
        if stats.verdict == "failing":
            return None  # it is listed as a regression
        return Finding(position, last["status"], "in place of a number", last["job_id"])
    point = next((point for point in stats.suspicious if point.index == stats.n - 1), None)
    if point is None or any(at >= stats.n - MIN_AT_END for at in accepted_positions(series, series.points)):
        return None
    if point.value is None:
        # A failure that has lasted is listed or accepted as a change, or was always there.
        always = len(stats.suspicious) == stats.n > MIN_AT_END
        lasting = always or (stats.changes and stats.changes[-1].kind == "regression")
        return None if lasting else Finding(position, str(point.status), job=point.job_id)
    if point.fails or kind_of(point.deviations or 0, stats.direction) == "regression":
        return Finding(position, number(point.value), why_suspicious(point, stats), point.job_id)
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
