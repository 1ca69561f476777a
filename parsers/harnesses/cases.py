"""What the general benchmark tools share: how a case is named, and how its text and its JSON meet."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

from ...core.labels import NO_LABELS, Labels
from ...core.records import Measurement
from ...core.times import as_utc
from ...core.units import convert, dimension_of
from ..format import Format, Line

MAX_SAMPLES = 1000
# Tools print as few as two digits of a value that their JSON holds in full.
_ROUNDING = 0.05


class Case(NamedTuple):
    """One benchmark with its arguments."""

    model: str
    params: Labels = NO_LABELS
    # Where it is defined, which only some outputs say. These become params if a job has two of that name.
    qualifiers: Labels = NO_LABELS

    def qualified(self, **more: str | None) -> "Case":
        return self._replace(qualifiers=self.qualifiers | more)


class BenchmarkTool(Format):
    """A format whose results are `Case`s. One that overrides `start` or `finish` calls this one's too."""

    rounding_error: ClassVar[float] = 0  # for a tool that prints a fixed number of decimals

    def start(self) -> None:
        self._by_run: defaultdict[object, list[Measurement]] = defaultdict(list)
        self._unmeasured: list[tuple[Case, Measurement | None]] = []
        self._reported: defaultdict[tuple[str, bool], list[tuple[Case, Measurement]]] = defaultdict(list)

    def report(
        self,
        line: Line,
        case: Case,
        metric: str,
        result: float | str,
        *,
        samples: Sequence[float] = (),
        from_json: bool = False,
        run: object = None,
        **described: Any,
    ) -> Measurement:
        """`run` is for a tool that prints each benchmark once in a run, where namesakes stay apart."""
        samples = samples[:: math.ceil(len(samples) / MAX_SAMPLES) or 1]
        row = self.add(line, case.model, metric, result, params=case.params, samples=samples, **described)
        self._reported[self.scan.target.part, from_json].append((case, row))
        if run is not None:
            self._by_run[run, from_json].append(row)
        return row

    def report_nothing(self, case: Case) -> None:
        """For a printed benchmark with no usable number, whose namesakes still need telling apart."""
        self._unmeasured.append((case, None))

    def report_failure(self, line: Line, case: Case, status: str = "failed", from_json: bool = False) -> None:
        self.report(line, case, "run_status", status, from_json=from_json)

    def finish(self) -> None:
        for reported in self._reported.values():
            _tell_apart([*reported, *self._unmeasured])
        printed, saved = ([row for _, row in self._reported["", from_json]] for from_json in (False, True))
        if printed and saved:
            copies = set(map(id, _rounded_copies(printed, saved, self.rounding_error)))
            self.scan.own.rows[:] = [row for row in self.scan.own.rows if id(row) not in copies]
        for rows in self._by_run.values():
            self.keep_apart(rows)


def _tell_apart(reported: Iterable[tuple[Case, Measurement | None]]) -> None:
    namesakes = defaultdict(list)
    for case, row in reported:
        if case.qualifiers:
            namesakes[case.model, case.params].append((case.qualifiers, row))
    for group in namesakes.values():
        for name in {name for qualifiers, _ in group for name in qualifiers}:
            values = {qualifiers.get(name, "") for qualifiers, _ in group}
            if len(values) > 1:
                # JMH's table shortens the part that packages share, so that part cannot name them.
                shared = _shared_parts(values) if name == "package" else 0
                for qualifiers, row in group:
                    if row:
                        row.labels |= {name: ".".join(qualifiers.get(name, "").split(".")[shared:])}


def _shared_parts(packages: Iterable[str]) -> int:
    columns = zip(*(package.split(".") for package in packages), strict=False)
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, columns)))


def _rounded_copies(
    printed: Iterable[Measurement], saved: Iterable[Measurement], error: float
) -> Iterable[Measurement]:
    """The printed rows that the same log also shows as JSON."""
    exact = defaultdict(list)
    for row in saved:
        exact[row.model, row.metric, row.labels].append(row)
    for row in printed:
        if any(_agree(row, other, error) for other in exact[row.model, row.metric, row.labels]):
            yield row


def _agree(printed: Measurement, saved: Measurement, error: float) -> bool:
    if printed.value is None or saved.value is None:
        return printed.status == saved.status
    value = convert(printed.value, printed.unit, saved.unit)
    return value is not None and math.isclose(value, saved.value, rel_tol=_ROUNDING, abs_tol=error)


def case_of_path(name: str, separator: str, reserved: Iterable[str] = ()) -> Case:
    """`Sort/size=64/stable` is the model `Sort/stable` with the param size=64."""
    first, *parts = name.split("/")
    kept, params, taken = [first], {}, set(reserved)
    for part in parts:
        pair = re.fullmatch(rf"([A-Za-z_]\w*){separator}([^{separator}]+)", part)
        if pair and pair[1] not in taken:
            params[pair[1]] = pair[2]
            taken.add(pair[1])
        else:
            kept.append(part)
    return Case("/".join(kept), Labels(params))


def metric_for(unit: str | None) -> str:
    """A name for the one number of a benchmark that says only its unit."""
    dimension = dimension_of(unit) or ""
    if dimension in ("time", "memory"):
        return dimension
    return "throughput" if dimension == "bandwidth" or dimension.endswith("/s") else "value"


def time_of(stamp: object) -> datetime | None:
    """From ISO 8601 or milliseconds since 1970. A time with no zone is taken as UTC."""
    try:
        if isinstance(stamp, int | float):
            return datetime.fromtimestamp(stamp / 1000, UTC)
        return as_utc(datetime.fromisoformat(str(stamp).replace("/", "-")))
    except (ValueError, OverflowError, OSError):
        return None


def text_of(record: Mapping[str, Any], key: str) -> str | None:
    """A field that only describes the job: anything but text counts as not stated."""
    value = record.get(key)
    return (value.strip() or None) if isinstance(value, str) else None


def numbers_in(values: object) -> list[float]:
    """A JSON list's numbers, or none if it holds anything else."""
    is_numeric = isinstance(values, list) and all(type(value) in (int, float) for value in values)
    return values if is_numeric else []  # type: ignore[return-value]
