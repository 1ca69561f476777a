"""Patterns that name a label: finds its numbers in one job, and makes a row of each run of them."""

import math
import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from statistics import median
from typing import Any

from ...core.config import Pattern, label_matches
from ...core.flat_keys import USUAL_LABELS
from ...core.labels import TAKEN_SUITE, Labels, storable
from ...core.metrics import words_of
from ...core.records import Measurement, Work
from ...core.units import convert, dimension_of, direction_of
from ..decimals import decimal_mark, read_number
from ..documents import is_json
from ..drawn_tables import DrawnTable, amount_in, cells_of, read_row
from ..envelope import Line
from ..labelled_json import read_object
from ..labelled_lines import (
    LASTING_WORDS,
    LONGEST_LINE,
    STATISTIC,
    Number,
    Statement,
    base_label,
    is_spread,
    read_line,
    split_unit,
    without_noise,
)
from ..results import to_frame
from ..scan import Scan, measure
from .rows import ContextStates

_NO_MODEL = "benchmark"
# A line that states one of these and no result speaks for the results after it.
_LASTING_LABELS = "concurrency threads num_threads seq_len sequence_length precision dataset"
_LASTING = {"model", "batch_size", "dtype", "backend", *_LASTING_LABELS.split()}
_MAY_LAST = re.compile(rf"(?i)\b(?:num.)?(?:{'|'.join(LASTING_WORDS)})")
_LOOK_BACK = 100  # lines before a label that are read for a table's header and for headings
_HEADING = re.compile(
    r"(?i)\W*(?:run|test|bench|eval|profil|measur|load|us|start|result|case|scenario|config)\w* .*"
    r"|\s*[=*#>$+\[-].*|.*(?::|\.\.\.|[=*#-]{2})|\s*\S+(?: +\S+){0,3}"
)
_TITLE = re.compile(r"\W*+([A-Za-z][\w /()-]{2,40}):")
_WARM_UP_RATIO = 1.25  # a leading step that is this much slower than the usual one is still warming up
_HINTS = 200


@dataclass
class _Run:
    """Numbers of one name that are steps or repetitions of one another."""

    pattern: Pattern
    settings: dict[str, str]
    headings: list[str]
    details: str
    first_step: list[float]
    last_step: list[float]
    numbers: list[tuple[Line, Number]] = field(default_factory=list)
    headings_seen: int = 0


class TakenNumbers:
    def __init__(self, patterns: Sequence[Pattern], scan: Scan) -> None:
        self._patterns, self._scan = patterns, scan
        self._pattern_for: dict[str, Pattern | None] = {}
        self._table = DrawnTable()
        self.is_in_table = False  # then it needs the next line, whatever that holds
        self._last_line = 0
        self._lasting: dict[str, str] = {}
        self._outer_step: list[float] = []  # from a line such as "Epoch 2/10"
        self._headings: deque[str] = deque(maxlen=_LOOK_BACK)
        self._heading_count = 0
        self._title: tuple[str, str | None] | None = None  # a metric and its unit
        self._runs: dict[tuple[object, ...], list[_Run]] = {}
        self._hints: list[str] = []

    def note_settings(self, line: Line) -> None:
        if len(line.text) < 200 and _MAY_LAST.search(line.text) and not is_json(line.text):
            said = read_line(line.text)
            if not (said.step or any(number.is_result for number in said.numbers)):
                self._lasting |= {name: v for name, v in said.settings.items() if name in _LASTING}

    def read_line(self, line: Line, earlier: Iterator[Line]) -> None:
        """`earlier` are the lines before it, latest first."""
        if line.number > self._last_line + 1:
            skipped = list(takewhile(lambda one: one.number > self._last_line, islice(earlier, _LOOK_BACK)))
            if len(skipped) == _LOOK_BACK:
                self._table, self._outer_step = DrawnTable(), []
            for one in reversed(skipped):
                if not one.echoed:
                    self._statement(one)
        self._last_line = line.number
        said = self._statement(line)
        if line.is_cut and line.stamp:  # a CI log lacks its last line feed only if it was cut off
            said.numbers = said.numbers[:-1]
        # A launcher's tag is no part of a name, but two tags may stand for two benchmarks.
        tag = " ".join(re.findall(r"\b[^\W\d][\w.-]*", without_noise(line.prefix)))
        self._keep(said, line, tag if line.rank is None else "")

    def read_record(self, record: dict[str, Any], line_of: Callable[[str], Line]) -> None:
        for key, said in read_object(record):
            if any(self._wanted(number.label) for number in said.numbers):
                self._keep(said, line_of(key), "")

    def _statement(self, line: Line) -> Statement:
        text = line.text
        if len(text) > LONGEST_LINE or is_json(text):
            return Statement()
        row = self._table.row(text)
        self.is_in_table = self._table.header is not None
        if row:
            return read_row(row)
        cells = cells_of(text)
        said = read_line(": ".join(cells) if len(cells) == 2 and amount_in(cells[1]) else text)
        # Bare statistics under a line such as "Latency:" are of that metric.
        bare = [number for number in said.numbers if re.fullmatch(STATISTIC, number.label)]
        if not bare:
            title = _TITLE.fullmatch(without_noise(text)) if text.endswith(":") else None
            self._title = split_unit(title[1]) if title and direction_of(*split_unit(title[1])) else None
        elif self._title:
            for number in bare:
                number.label, number.unit = f"{self._title[0]} {number.label}", number.unit or self._title[1]
        self.is_in_table |= self._title is not None
        if any(number.is_result for number in said.numbers):
            said.step = self._outer_step + said.step
        elif said.step and len(re.findall(r"[^\W\d]+", without_noise(text))) <= 2:
            self._outer_step = said.step
        elif _HEADING.fullmatch(text) and (heading := " ".join(re.findall(r"\w+", without_noise(text)))):
            self._headings.append(heading[:200])
            self._heading_count += 1
        return said

    def _wanted(self, label: str) -> Pattern | None:
        if label not in self._pattern_for:
            # A spread is no result, so only its whole label takes it.
            names = [label] if is_spread(label) else [label, base_label(label)]
            named = (one for one in self._patterns for name in names if label_matches(name, one.label))
            self._pattern_for[label] = next(named, None)
        return self._pattern_for[label]

    def _keep(self, said: Statement, line: Line, tag: str) -> None:
        for number in said.numbers:
            if len(self._hints) < _HINTS:
                self._hints.append(number.cell)
            if not (pattern := self._wanted(number.label)):
                continue
            settings = self._lasting | said.settings
            # Between steps, other numbers change too.
            details = (said.totals if said.step else f"{tag}{number.details}").strip()
            name = number.label, number.subject, dimension_of(number.unit), details, *sorted(settings.items())
            runs = self._runs.setdefault(name, [])
            unseen = self._heading_count - (runs[-1].headings_seen if runs else 0)
            headings = list(self._headings)[-unseen:] if unseen else []
            if said.step and runs and line.rank != runs[-1].numbers[0][0].rank:
                continue  # of the ranks that print a step, the first counts
            if not runs or _starts_anew(runs[-1], said.step, headings):
                new = [one for one in headings if not runs or one not in runs[-1].headings]
                runs.append(_Run(pattern, settings, headings, " ".join([*new[-1:], details]), said.step, []))
            runs[-1].numbers.append((line, number))
            runs[-1].last_step, runs[-1].headings_seen = said.step, self._heading_count
            self._scan.count(1)

    def rows(self, context_of: Callable[[Pattern], ContextStates]) -> list[Measurement]:
        """Without those that a format or another pattern has read, so that their series go on."""
        runs = [run for alike in self._runs.values() for run in alike]
        if not runs:
            return []
        shown = (
            decimal_mark(self._hints) if any("," in n.cell for run in runs for _, n in run.numbers) else None
        )
        known = _ReadAlready(self._scan)
        contexts = {pattern: context_of(pattern) for pattern in self._patterns}
        rows, seen = [], Counter[object]()
        for run in runs:
            mark, context = self._scan.decimal or run.pattern.decimal or shown, contexts[run.pattern]
            parts: dict[Labels, list[tuple[Line, Number, float]]] = {}
            for line, number in run.numbers:
                groups = context.groups[bisect_right(context.lines, line.number) - 1]
                stated = Labels({column[1:-1]: text for column, text in groups.items()})
                value = read_number(number.cell, mark)
                parts.setdefault(stated, []).append((line, number, math.nan if value is None else value))
            for stated, numbers in parts.items():
                if 2 * sum(known.has(line, value) for line, _, value in numbers) <= len(numbers):
                    row = self._row(run, stated, numbers)
                    seen[name := (row.model, row.metric, row.labels, run.details)] += 1
                    labels = row.labels.without(["suite"]).describe()
                    words = row.metric, labels, run.details, f"#{seen[name]}"
                    row.details = storable(" ".join(filter(None, words)))
                    rows.append(row)
        return rows

    def _row(self, run: _Run, context: Labels, numbers: list[tuple[Line, Number, float]]) -> Measurement:
        pattern, (line, last, _) = run.pattern, numbers[-1]
        labels = run.settings | dict(context)
        model = labels.pop("model", None) or pattern.model or self._scan.model
        if model and last.subject:
            labels["case"] = last.subject
        unit = last.unit or pattern.unit
        direction = pattern.direction or direction_of(last.label, unit)
        samples = [convert(value, number.unit, last.unit) or value for _, number, value in numbers]
        is_speed = bool(direction) and _is_speed(last.label, unit)
        broken = [n for n in (samples[-1:] if run.last_step else samples) if not math.isfinite(n)]
        samples = list(filter(math.isfinite, samples))
        if run.last_step and is_speed:
            samples = _without_warm_up(samples, is_rate=direction == "higher")
        # A loss or an accuracy moves as a run goes on, so its result is where it ends.
        value = broken[0] if broken else samples[-1] if run.last_step and not is_speed else median(samples)
        statistic = last.label.removeprefix(base_label(last.label))
        metric = pattern.metric + statistic if pattern.metric else last.label
        fields = {
            "suite": TAKEN_SUITE,
            "params": Labels(labels),
            "may_omit": f"{USUAL_LABELS} {_LASTING_LABELS}",
        }
        row = measure(line, storable(model or last.subject or _NO_MODEL), storable(metric), value, fields)
        row.unit, row.direction = unit and storable(unit), direction
        row.samples = samples if len(samples) > 1 and not broken else None
        if run.last_step:
            row.work = Work({"steps": max(run.last_step)})
        return row


def _starts_anew(run: _Run, step: list[float], headings: list[str]) -> bool:
    if step == run.last_step:
        return not set(headings) <= set(run.headings)
    return not (step and run.last_step) or (step < run.last_step and step <= run.first_step)


def _is_speed(label: str, unit: str | None) -> bool:
    words = f"{words_of(label)} {dimension_of(unit)}"
    return bool(re.search(r"time|latency|throughput|speed|flop|bandwidth|per s|/s|[mh]fu|[tqw]ps", words))


def _without_warm_up(samples: list[float], *, is_rate: bool) -> list[float]:
    """Without the first step, and the slow ones that follow it."""
    half = len(samples) // 2
    usual = median(samples[half:]) if samples else 0
    settled = (
        n
        for n in range(1, half)
        if (usual <= _WARM_UP_RATIO * samples[n] if is_rate else samples[n] <= _WARM_UP_RATIO * usual)
    )
    return samples[next(settled, half) :]


class _ReadAlready:
    """The numbers that a job's other rows hold. They are compared by digits, since formats convert units."""

    def __init__(self, scan: Scan) -> None:
        self._at_line: set[tuple[int | None, str]] = set()
        for line, value, samples in to_frame([scan.own]).select("line", "value", "samples").iter_rows():
            self._at_line.add((line, _digits(math.nan if value is None else value)))
            self._at_line.update((None, _digits(sample)) for sample in samples or ())
            # A row may name another line as its source. Four digits are seldom equal by chance.
            if value is not None and len(_digits(value)) >= 4:
                self._at_line.add((None, _digits(value)))

    def has(self, line: Line, value: float) -> bool:
        return (line.number, _digits(value)) in self._at_line or (None, _digits(value)) in self._at_line


def _digits(value: float) -> str:
    return f"{value:.9e}".partition("e")[0].replace(".", "").rstrip("0")
