"""What the formats of the dynamo harness and its checkers know together, within one job.

One result can be printed by the harness, in its CSV and by a checker, and is one measurement. Other formats
leave this to store/duplicates.py. Here the match also says which command a CSV's or a checker's row belongs
to, and so which labels the rest of that row gets.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ...core.labels import Labels
from ...core.records import Measurement
from ...core.resolution import agree, last_digit
from ..envelope import Line
from ..format import Format
from ..scan import Fields, Scan, measure
from .harness_flags import COMPILE_METRICS, NO_RUN, Run, base_name

# How many of a model's results wait for a reprint. This bounds time and memory on any log.
_REMEMBERED = 200
_STATED = ("device", "mode", "batch_size", "tag")
_SOURCE = ("value", "status", "line", "time", "text")

# A metric, its value or status as printed, and its resolution.
Reading = tuple[str, float | str, float]


class Printer(IntEnum):
    """Between equal values, the line of the last of these is kept."""

    HARNESS = 1
    CSV = 2
    CHECKER = 3


class Printing(NamedTuple):
    """One pass of a printer over results: one table, say. Results within it are never merged."""

    printer: Printer
    line: int  # where it began
    run: Run  # the command that it most likely reports on


@dataclass(slots=True)
class Result:
    measurement: Measurement
    resolution: float
    printer: Printer  # whose line is kept
    printings: list[Printing]


def _merge(result: Result, copy: Measurement, resolution: float, printing: Printing) -> None:
    kept = result.measurement
    result.printings.append(printing)
    kept.labels = Labels({**copy.labels, **kept.labels}, keep_empty=True)
    if copy.value is None:
        better = copy.metric == "accuracy" and len(str(copy.status)) > len(str(kept.status))
    elif copy.value == kept.value:
        better = printing.printer > result.printer
    else:
        better = resolution < result.resolution
    result.resolution = min(resolution, result.resolution)
    if better:
        result.printer = printing.printer
        for name in _SOURCE:
            setattr(kept, name, getattr(copy, name))


def _agree(result: Result, copy: Measurement, resolution: float) -> bool:
    kept = result.measurement
    if kept.value is not None and copy.value is not None:
        same = agree(kept.value, copy.value, resolution, result.resolution)
    elif kept.status and copy.status:
        # The console once said only PASS or FAIL, and the CSV marks every failed run with zeros.
        same = copy.status.lower().startswith(kept.status.lower()) or copy.status == "placeholder_zero"
    else:
        return False
    return same and all(kept.labels.get(name, value) == value for name, value in copy.labels.items())


def _can_repeat(result: Result, printing: Printing) -> bool:
    first = result.printings[0]
    if any((one.printer, one.line) == (printing.printer, printing.line) for one in result.printings):
        return False
    if first.run is printing.run:
        # Without a command to show otherwise, the same printer again means a new run.
        return first.printer != printing.printer or first.run is not NO_RUN
    # Several commands can add to one file, and a file need not be shown by name.
    same_file = printing.run is NO_RUN or first.run.output == printing.run.output
    return first.printer == Printer.HARNESS and (same_file or not _was_printed_by(result, printing.printer))


def _was_printed_by(result: Result, printer: Printer) -> bool:
    return any(earlier.printer == printer for earlier in result.printings)


def reading(metric: str, number: str) -> Reading:
    return metric, float(number), last_digit(number)


class HarnessState:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.run = NO_RUN  # the harness's latest command
        self.runs_by_output: dict[str, Run] = {}
        self.models: set[str] = set()  # those that the harness has named
        self._results: defaultdict[tuple[str | None, str], list[Result]] = defaultdict(list)

    def remember(self, measurement: Measurement, resolution: float, printing: Printing) -> None:
        results = self._results[measurement.model, measurement.metric]
        results.append(Result(measurement, resolution, printing.printer, [printing]))
        del results[:-_REMEMBERED]

    def _original(self, copy: Measurement, resolution: float, printing: Printing) -> Result | None:
        """The earlier result that this repeats. `copy` holds only what its own line states."""
        alike = [
            result
            for result in self._results[copy.model, copy.metric]
            if _agree(result, copy, resolution) and _can_repeat(result, printing)
        ]
        unprinted = [result for result in alike if not _was_printed_by(result, printing.printer)]
        return min(unprinted or alike, default=None, key=lambda one: one.printings[0].run is not printing.run)

    def add_reprint(
        self,
        line: Line,
        model: str,
        readings: list[Reading],
        stated: Fields,
        printing: Printing,
        compile_args: str | None = None,
    ) -> None:
        """Adds one row of a CSV or a checker. What was printed before is merged, not added again.

        `compile_args` keeps accuracy and performance runs apart where the command is not known.
        """
        run = printing.run if printing.run.covers(model, stated) else NO_RUN
        for index, (metric, result, resolution) in enumerate(readings):
            printing = printing if printing.run is run else printing._replace(run=run)
            copy = measure(line, model, metric, result, stated) if (model, metric) in self._results else None
            original = copy and self._original(copy, resolution, printing)
            # Counts such as 0 recur by chance, so only the row's first value can pick its run.
            if copy and original and (index == 0 or original.printings[0].run is run):
                _merge(original, copy, resolution, printing)
                run, labels = original.printings[0].run, original.measurement.labels
                stated = stated | {name: labels[name] for name in _STATED if name in labels}
                continue
            fields = run.fields_for(metric, stated)
            if metric in COMPILE_METRICS:
                fields.setdefault("extra_args", compile_args)
            self.remember(self._scan.add(line, model, metric, result, fields), resolution, printing)

    def run_that_wrote(self, words: Iterable[str]) -> Run:
        """The command whose CSV one of these words names; else the latest."""
        names = (base_name(word.rpartition("=")[2]) for word in words)
        return next((self.runs_by_output[name] for name in names if name in self.runs_by_output), self.run)


class HarnessFormat(Format):
    # Its lines, cut out of many logs, are what people paste as a table.
    before_tables = False
    is_pasted = True

    def __init__(self, scan: Scan) -> None:
        self.harness = scan.shared(HarnessState)
        super().__init__(scan)
