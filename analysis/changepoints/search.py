"""The search of many series for changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...records import Series
from ..fitting import readings
from ..variants import join_replaced_variants, labels
from .changes import Change, Kind, describe_shifts, kind_of
from .events import number_events
from .rank_test import MIN_POINTS
from .shifts import measure_shifts


@dataclass(frozen=True, slots=True)
class Hint:
    """The two ends of a series too short to search. They are single runs, which say nothing of noise."""

    model: str
    metric: str
    label: str
    n: int
    first: float
    last: float
    change_pct: float | None
    kind: Kind
    jobs: tuple[str, str]


@dataclass(frozen=True, slots=True)
class Survey:
    """The changes found, the worst event first. It can be read as a list of them."""

    changes: list[Change]
    searched: int
    too_short: int
    hints: list[Hint]  # the largest first
    set_aside: int  # changes left out because they are accepted or muted

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def __len__(self) -> int:
        return len(self.changes)

    def __getitem__(self, index: int) -> Change:
        return self.changes[index]

    @property
    def regressed(self) -> bool:
        """Whether any regression is neither accepted nor muted."""
        return any(change.kind == "regression" and not _is_decided(change) for change in self.changes)


def survey(
    models: Iterable[list[Series]], *, metric: str | None, only_regressions: bool, include_decided: bool
) -> Survey:
    """`models` gives each model's series in turn. With `metric`, the others only supply latencies."""
    found: list[Change] = []
    hints: list[Hint] = []
    searched = too_short = 0
    for of_model in map(join_replaced_variants, models):
        for series, label in zip(of_model, labels(of_model), strict=True):
            if metric not in (None, series.key.metric):
                continue
            values = readings(series.points)[1]
            if len(values) >= MIN_POINTS:
                searched += 1
                found += describe_shifts(series, measure_shifts(values), label, of_model)
            elif not series.muted:
                too_short += 1
                hints += filter(None, [_hint(series, label)])
    if only_regressions:
        found = [change for change in found if change.kind == "regression"]
        hints = [hint for hint in hints if hint.kind == "regression"]
    kept = [change for change in found if include_decided or not _is_decided(change)]
    hints.sort(key=lambda hint: -abs(hint.change_pct or 0))
    return Survey(number_events(kept), searched, too_short, hints, len(found) - len(kept))


def _is_decided(change: Change) -> bool:
    return change.accepted is not None or change.muted is not None


def _hint(series: Series, label: str) -> Hint | None:
    """None where the first and last points do not differ in a number."""
    points, values, of_statuses = readings(series.points)
    first, last = float(values[0]), float(values[-1])
    if of_statuses or first == last:
        return None
    size, kind = 100 * (last - first) / abs(first) if first else None, kind_of(last - first, series.direction)
    jobs = points["job_id"][0], points["job_id"][-1]
    return Hint(*series.key[:2], label, len(values), first, last, size, kind, jobs)
