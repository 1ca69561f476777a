"""What the general benchmark tools share: how a benchmark is named, and what keeps its namesakes apart."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ...core.labels import NO_LABELS, Labels
from ...core.metrics import Direction
from ...core.records import Measurement
from ...core.times import as_utc
from ...core.units import dimension_of
from ..format import Format, Line
from ..scan import Description, Fields
from ..shell import without_incidentals

MAX_SAMPLES = 1000


class Case(NamedTuple):
    """One benchmark. Its params name its series; its details only keep it apart from namesakes."""

    model: str
    params: Labels = NO_LABELS
    details: Labels = NO_LABELS

    def labelled(self, **params: object) -> "Case":
        """The benchmark's own params come first."""
        return Case(self.model, Labels(params | dict(self.params.items())), self.details)

    def detailed(self, **details: object) -> "Case":
        return Case(self.model, self.params, self.details | details)


class BenchmarkTool(Format):
    """A format whose results are `Case`s.

    Where github-action-benchmark can keep the tool's history, `may_omit` has `chart`, which only that states.
    """

    command: str | None = None  # the tool's latest, without what differs between repetitions

    def note_command(self, line: Line, command: str) -> None:
        # The shell traces each assignment before a command on a line of its own.
        while (before := self.line_before(line)) and re.fullmatch(r"\++ [A-Z_]\w+=\S*", before.text):
            line, command = before, f"{before.text.lstrip('+ ')} {command}"
        self.command = without_incidentals(command)

    def once_in(self, run: Hashable, case: Case) -> Case:
        """For a tool that runs each benchmark once, so that the same name again is another benchmark."""
        count = self.occurrence_of(run, case.model, case.params.json, case.details.json)
        return case.detailed(occurrence=count) if count > 1 else case

    def report(
        self,
        line: Line,
        case: Case,
        metric: str,
        result: float | str,
        unit: str | None = None,
        direction: Direction | None = None,
        resolution: float | None = None,
        samples: Sequence[float] = (),
        **fields: Any,
    ) -> Measurement:
        if len(samples) > MAX_SAMPLES:
            samples = samples[:: math.ceil(len(samples) / MAX_SAMPLES)]
        model, alike = case.model, self.description_of_case(case, fields)
        return self.add(line, model, metric, result, unit, direction, resolution, samples, described_as=alike)

    def description_of_case(self, case: Case, fields: Fields) -> Description:
        command, own = self.command, case.details.json and case.details.describe()
        fields["details"] = f"{command} {own}" if command and own else command or own
        return self.description_of(case.params, fields)

    def report_failure(self, line: Line, case: Case, status: str = "failed", **described: Any) -> None:
        self.report(line, case, "run_status", status, **described)


@lru_cache(maxsize=1 << 12)
def pairs_in(text: str, equals: str, name: str = r"\w+") -> Labels:
    """From a list such as "size=64, text=a, b", in which a value may hold a comma."""
    pairs = (pair.partition(equals) for pair in re.split(f", (?={name}{equals})", text))
    return Labels({name: value for name, _, value in pairs})


def program_name(path: str | None) -> str | None:
    """An executable's name as it stays from build to build: without its folder, its hash and ".exe"."""
    name = PureWindowsPath(path or "").name.removesuffix(".exe")
    return re.sub(r"[-_.](?=[a-f]*\d)[0-9a-f]{7,}\b", "", name) or None


@lru_cache(maxsize=256)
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
        return None if stamp is None else as_utc(datetime.fromisoformat(str(stamp).replace("/", "-")))
    except (ValueError, OverflowError, OSError):
        return None


def text_of(record: Mapping[str, Any], key: str) -> str | None:
    """A field that only describes the job: anything but text counts as not stated."""
    value = record.get(key)
    return (value.strip() or None) if isinstance(value, str) else None


def are_objects_with(values: object, *keys: str) -> bool:
    wanted = set(keys)
    return isinstance(values, list) and all(isinstance(one, dict) and wanted <= one.keys() for one in values)


def numbers_in(values: object) -> list[float]:
    """A JSON list's numbers, or none if it holds anything else."""
    is_numeric = isinstance(values, list) and set(map(type, values)) <= {int, float}
    return values if is_numeric else []  # type: ignore[return-value]
