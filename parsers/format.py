"""What a format is written with: the base class here, and the decorators of rules.py.

    class Widgets(Format):
        name, version = "widgets", 1

        @opening(r"=+ Widgets, size (\\d+) =+")
        def header(self, line, size):
            self.size = size

        @rule(rf"(\\w+) took ({NUMBER}) (ms|s)")
        def row(self, line, name, time, unit):
            self.add(line, name, "time", float(time), unit=unit, params={"size": self.size})

        @document("widget_times", "size")
        def saved(self, line, record):
            for name, times in record["widget_times"].items():
                params = {"size": record["size"]}
                self.add(self.line_of(name), name, "time", samples=times, unit="s", params=params)

List the class in its family's `formats.py`, or name it in the entry point group `logscan.formats`.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from typing import Any, ClassVar

import polars as pl

from ..core.labels import NO_LABELS, Labels, storable
from ..core.metrics import Direction
from ..core.records import JOBS, Job, Measurement
from ..core.units import convert, dimension_of, meaning_of
from .columns import with_results
from .envelope import Line
from .rules import NAME, NUMBER, REACH, Rule, dense, document, opening, rule, rules_of
from .scan import Description, Fields, Scan, description, new_row

__all__ = ["NAME", "NUMBER", "Format", "Line", "UnreadableError", "dense", "document", "opening", "rule"]


class UnreadableError(Exception):
    """Raised by a rule with the reason, to warn that "this looks like NAME, but cannot be read: REASON"."""


class Format:
    """Reads one tool's output in one job. It is made when one of its rules first matches."""

    name: ClassVar[str]  # in messages; also the `suite` of its rows, unless they state one
    version: ClassVar[int]  # raise it when the same file would give other rows
    reach: ClassVar[int] = REACH  # it closes after this many lines in a row that match no rule
    before_tables: ClassVar[bool] = True  # a file that it reads is not read as a generic table
    yields_to_patterns: ClassVar[bool] = True  # a result that a user's pattern also reads is left to that
    # It is pasted so often that a last line with neither a stamp nor a line feed is taken to be whole.
    is_pasted: ClassVar[bool] = False
    # The labels that its output may leave unstated, between spaces. Its rows then join the only series that
    # states all that they do.
    may_omit: ClassVar[str | None] = None
    rules: ClassVar[tuple[Rule, ...]] = ()
    _stated: object = None

    def __init_subclass__(cls) -> None:
        cls.rules = rules_of(cls)

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self._occurrences: dict[Hashable, int] = {}
        self.start()

    def start(self) -> None:
        """Called first, to set up state."""

    def closed(self) -> None:
        """Called when the format closes: by `close`, past its reach, or at the file's end."""

    def finish(self) -> None:
        """Called last, for what is still held back."""

    def close(self) -> None:
        """Stops trying the `@rule`s until the next opening line."""
        if self.scan.open.pop(type(self), None):
            self.closed()

    def add(
        self,
        line: Line,
        model: str | None,
        metric: str,
        result: float | str | None = None,
        unit: str | None = None,
        direction: Direction | None = None,
        resolution: float | None = None,
        samples: Sequence[float] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        described_as: Description | None = None,
        **described: Any,
    ) -> Measurement:
        """Adds a value, or a status if `result` is text. Without a result, the samples' median is the value.

        The unit or the name gives the direction. `params` are its labels. Any other keyword is a label too,
        as `device="cuda"`, unless it is a field of Measurement, such as `work`, `details` or `form`.
        """
        finite = list(map(float, filter(math.isfinite, samples))) if samples else []
        if result is None:
            if not samples:
                raise UnreadableError(f"{model or metric} has no value")
            result = median(finite) if finite else math.nan
        shared = described_as or self.description_of(params, described)
        model, repeated = model if model is None else _text(model), finite if len(finite) > 1 else None
        unit, usual = meaning_of(metric := _text(metric), _text(unit) if unit else None)
        row = new_row(line, model, metric, result, shared, unit, direction or usual, repeated, resolution)
        scan = self.scan
        scan.keep(row)
        if not self.yields_to_patterns:
            scan.kept_beside_patterns.add(id(row))
        scan.recognised |= self.before_tables
        return row

    def description_of(self, params: Mapping[str, object] | None, fields: Fields) -> Description:
        """For rows that share `add`'s params and other keywords: pass it as `described_as` in their place."""
        size = fields.get("batch_size")
        if size is not None and not (type(size) is int and 0 <= size < 1 << 63):
            raise UnreadableError(f"it has {size!r:.40} as a batch size")
        fields.setdefault("suite", self.name)
        if fields.get("may_omit") is None:
            fields["may_omit"] = self.may_omit
        params = params if type(params) is Labels else Labels(params) if params else NO_LABELS
        try:
            return description(params, **fields)
        except TypeError:  # a list or an object, from JSON
            odd = next((one for one in fields.values() if isinstance(one, dict | list)), fields)
            raise UnreadableError(f"it has {odd!r:.40} where text should be") from None

    def fail(self, line: Line, model: str | None, status: str, **described: Any) -> Measurement:
        """Says that a benchmark gave no number: "failed", "skipped". Takes `add`'s params and settings."""
        return self.add(line, model, "run_status", status, **described)

    def sample(self, line: Line, model: str | None, metric: str, value: float, **described: Any) -> None:
        """Adds one repetition or step. Those described alike, in any unit, become one measurement."""
        unit, params = described.get("unit"), described.get("params")
        alike = described | {"params": Labels(params).json if params else None, "unit": dimension_of(unit)}
        key = self.name, id(self.scan.target), model, metric, frozenset(alike.items())
        if not math.isfinite(value):
            self.add(line, model, metric, value, **described)
        elif found := self.scan.sampled.get(key):
            row, samples = found
            samples.append(convert(value, unit, row.unit) or value)
        else:
            self.scan.sampled[key] = self.add(line, model, metric, value, **described), [value]

    def add_frame(self, rows: pl.DataFrame) -> None:
        """`add` for a `@dense` rule: takes the columns that are named after fields of Measurement.

        Keep the `line`, `time` and `text` that the rule was given. `labels.labels_column` makes `params`.
        """
        rows = rows if "suite" in rows else rows.with_columns(suite=pl.lit(self.name))
        self.scan.keep_frame(with_results(rows, self.may_omit))
        self.scan.recognised |= self.before_tables and not rows.is_empty()

    def occurrence_of(self, *name: Hashable) -> int:
        """Counts from 1 the calls with this name."""
        count = self._occurrences[name] = self._occurrences.get(name, 0) + 1
        return count

    def keep_apart(self, rows: Iterable[Measurement]) -> None:
        """For rows that cannot be repetitions, such as one table's: says so of those that share a name."""
        group = object()
        for row in rows:
            if (count := self.occurrence_of(group, row.model, row.metric, row.labels.json)) > 1:
                row.details = f"{row.details or ''} occurrence={count}".lstrip()

    def state(self, *, context: Mapping[str, object] | None = None, **facts: Any) -> None:
        """States fields of the Job: commit, time, gpu, packages, context. What the CI says comes first."""
        target, job = self.scan.target, self.scan.target.job
        stated = id(target), dict(context or ()), facts
        if stated != self._stated:  # a tool may repeat the same with every result
            merged = {
                name: new | getattr(job, name) if isinstance(new, dict) else getattr(job, name) or new
                for name, new in _checked_facts(facts | {"context": context}).items()
            }
            self._stated, target.job = stated, replace(job, **merged)

    @contextmanager
    def other_job(self, part: str, job: Job) -> Iterator[None]:
        """Within this, rows and facts go to another job of the file, which `part` tells from the rest."""
        part, facts = _text(part), _checked_facts({name: getattr(job, name) for name in JOBS})
        before, self.scan.target = self.scan.target, self.scan.part(part, Job(**facts))
        try:
            yield
        finally:
            self.scan.target = before

    def warn(self, line: Line, message: str) -> None:
        self.scan.warn(line, f"{self.name}: {message}")

    def cannot_read(self, line: Line, reason: str) -> None:
        self.scan.warn(line, f"this looks like {self.name}, but cannot be read: {reason}")
        self.scan.recognised |= self.before_tables

    def line_before(self, line: Line) -> Line | None:
        """The line before the one that a rule is being called with, whether or not it matched anything."""
        return self.scan.line_before(line)

    def line_of(self, text: str) -> Line:
        """In a `@document` rule: the next line that holds this JSON string, as a key or a value."""
        return self.scan.line_of(text)

    @property
    def file_name(self) -> str:
        """The file's name without its folder; "" for a fetched log."""
        return self.scan.file_name


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise UnreadableError(f"it has {value!r:.40} where text should be")
    return value if value.isascii() else storable(value)


def _checked_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    checked = {name: value for name, value in facts.items() if value is not None}
    for name, value in checked.items():
        if name in ("packages", "context"):
            checked[name] = dict(Labels(value).items())
        elif name != "commands" and JOBS[name] == pl.String:
            checked[name] = _text(value)
    return checked
