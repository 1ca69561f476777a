"""What the report opens on: regressions by event, newest runs that look wrong, and flaky series."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ...analysis.changepoints.changes import Change, kind_of
from ...analysis.changepoints.events import Event, group_events
from ...analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ...analysis.changepoints.search import is_decided
from ...analysis.explained import is_explained
from ...analysis.flakiness import FlakySeries, flakiest_first
from ...analysis.gates.baseline import accepted_positions
from ...analysis.run_order import RunOrder
from ...analysis.stats import SeriesStats
from ...analysis.stopped_series import DAY, times_of
from ...analysis.verdicts import NOISY_PCT
from ...core.metrics import is_passing
from ...core.records import Series
from ..changes import event_title, own_range
from ..stats import why_suspicious
from ..view import Cell
from ..wording import amount, count, percent
from .charted import Charted, facts_of_change, is_urgent
from .findings import Finding, Group, Section, date_of
from .gaps import Gaps


class Attention:
    """Collects the findings of each series that is added, but for muted series and accepted changes."""

    def __init__(self, gaps: Gaps) -> None:
        self._gaps = gaps
        self._rows: list[dict[str, Any]] = []
        self._newest: dict[int | None, list[Finding]] = defaultdict(list)  # by day
        self._changes: list[Change] = []
        self._written: dict[tuple[object, ...], dict[str, Any]] = {}
        self._flaky: list[tuple[tuple[float, ...], int, Finding]] = []
        self._left_out: Counter[tuple[str, str | None]] = Counter()

    def add(self, one: Charted, row: dict[str, Any]) -> None:
        """`row` is the series' in the index. It gains its states, and its changes gain their events."""
        position, stats = len(self._rows), one.stats
        self._rows.append(row)
        if stopped := self._gaps.add(position, one.series):
            row["states"].append("stopped")
        for change, entry in zip(one.changes, row["changes"], strict=True):
            self._changes.append(change)
            self._written[_identity(change)] = entry
        if stats.muted is not None:
            row["states"].append("muted")
            self._left_out["muted series", "muted series"] += 1
            return
        self._left_out["accepted change", None] += sum(map(is_decided, one.changes))
        if stats.summary:
            return  # its members are listed
        if stats.n < MIN_POINTS:
            self._left_out["series too short to search", "series too short to search"] += 1
        if one.kept[-1] and not stopped and (newest := _wrong_newest(position, one.series, stats)):
            times = times_of(one.series)
            self._newest[int(times[-1] // DAY) if len(times) else None].append(newest)
        if flaky := _flaky(position, stats):
            row["states"].append("flaky")
            ranked = FlakySeries(
                *stats.series.name, "", stats.n, stats.verdict, stats.flakiness, stats.series
            )
            self._flaky.append((flakiest_first(ranked), position, flaky))

    def events(
        self, order: RunOrder, reruns_of: Callable[[Event], Sequence[tuple[str, Cell]]]
    ) -> list[dict[str, Any]]:
        """The events of `logscan changes`, the worst first."""
        listed = [c for c in self._changes if not (is_decided(c) or is_explained(c, self._changes, order))]
        events = []
        seen: Counter[str] = Counter()
        for event in group_events(listed, order):
            lead = event.lead
            # Its number changes as runs arrive, so links name it by its commit.
            name = f"{event.kind}-{lead.commit_after[:10] if lead.commit_after else lead.job_after}"
            seen[name] += 1
            for rank, change in enumerate(event.changes):
                entry = self._written[_identity(change)]
                entry |= {"event": event.number, "rank": rank, "lead": change is lead}
                entry["note"] = "; ".join(filter(None, [entry["note"], own_range(change, event)]))
            events.append(
                {
                    "id": name if seen[name] == 1 else f"{name}-{seen[name]}",
                    "number": event.number,
                    "urgent": any(map(is_urgent, event.changes)),
                    "title": f"Event {event.number}: {event_title(event)}",
                    "stands": event.stands,
                    "new": self._gaps.is_new(lead.time),
                    "commits": lead.commit_range,
                    "facts": list(facts_of_change(lead, event.changes)),
                    "reruns": reruns_of(event),
                }
            )
        return events

    def sections(self) -> list[Section]:
        """The overview's lists, once every series is added."""
        new, flaky = self._gaps.new_series(), self.flakiest()
        for finding in (row for group in new if not group.old for row in group.rows):
            assert isinstance(finding, Finding)
            self._rows[finding.series]["states"].append("new")
        newest = [
            Group(
                "" if day is None else f"last ran on {date_of(day)}",
                sorted(self._newest[day], key=lambda finding: -finding.harm),
                None if day is None else (day, day),
            )
            for day in sorted(self._newest, key=lambda day: -(day or 0))
        ]
        return [
            Section("The newest run looks wrong", newest, "One run is not yet a lasting change."),
            Section("Stopped reporting", self._gaps.stopped()),
            Section("New series", new),
            Section(
                "Flakiest series",
                [Group("over the whole history, worst first", flaky)],
                if_empty="No series is flaky.",
            ),
            Section("Gaps in the data", self._gaps.missing()),
        ]

    def flakiest(self) -> list[Finding]:
        return [finding for *_, finding in sorted(self._flaky)]

    def left_out(self) -> str:
        return ", ".join(count(n, *nouns) for nouns, n in self._left_out.items() if n)


def _identity(change: Change) -> tuple[object, ...]:
    return change.series, change.index, change.of_statuses


def _wrong_newest(position: int, series: Series, stats: SeriesStats) -> Finding | None:
    """A break that is too young to be a lasting change must not leave the page looking calm."""
    if (
        series.rows.item("value", -1) is None
        and stats.detail.fit
        and not is_passing(stats.latest_status or "")
    ):
        if stats.failures and stats.failures[-1].kind == "regression":
            return None  # it is listed as a regression
        return Finding(position, stats.latest_status, "in place of a number", "bad")
    point = next((point for point in stats.suspicious if point.index == stats.n - 1), None)
    if point is None or any(at >= stats.n - MIN_AT_END for at in accepted_positions(series, series.rows)):
        return None
    if point.value is None:
        # A failure that has lasted is listed or accepted as a change, or was always there.
        always = len(stats.suspicious) == stats.n > MIN_AT_END
        lasting = always or (stats.changes and stats.changes[-1].kind == "regression")
        return None if lasting else Finding(position, str(point.status), tone="bad")
    if point.fails or kind_of(point.deviations or 0, stats.direction) == "regression":
        harm = 100 * abs(point.value / point.level - 1) if point.level else math.inf
        return Finding(position, amount(point.value, stats.unit), why_suspicious(point, stats), "bad", harm)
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
