"""What the formats of the dynamo harness and its checkers know together, within one job."""

from collections.abc import Iterable

from ...core.resolution import last_digit
from ..envelope import Line
from ..format import Format
from ..scan import Fields, Scan, measure
from .dedupe import Printing, Reprints, merge, stated_by
from .harness_flags import base_name
from .runs import COMPILE_METRICS, NO_RUN, Run

# A metric, its value or status as printed, and its resolution.
Reading = tuple[str, float | str, float]


def reading(metric: str, number: str) -> Reading:
    return metric, float(number), last_digit(number)


class HarnessState:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.run = NO_RUN  # the harness's latest command
        self.runs_by_output: dict[str, Run] = {}
        self.models: set[str] = set()  # those that the harness has named
        self.reprints = Reprints()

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
            copy = measure(line, model, metric, result, stated)
            printing = printing._replace(run=run)
            original = self.reprints.original(copy, resolution, printing)
            # Counts such as 0 recur by chance, so only the row's first value can pick its run.
            if original and (index == 0 or original.printings[0].run is run):
                merge(original, copy, resolution, printing)
                run, stated = original.printings[0].run, stated | stated_by(original.measurement)
                continue
            fields = run.fields_for(metric, stated)
            if metric in COMPILE_METRICS:
                fields.setdefault("extra_args", compile_args)
            self.reprints.remember(self._scan.add(line, model, metric, result, fields), resolution, printing)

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
