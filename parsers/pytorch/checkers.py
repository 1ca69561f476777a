"""The verdicts of check_accuracy.py, check_graph_breaks.py and check_memory_compression_ratio.py."""

import re
from collections import deque
from dataclasses import dataclass, field

from ..envelope import Line
from ..format import NAME, NUMBER, opening
from ..shell import python_command, split_words
from .harness import STATUSES
from .harness_flags import ACCURACY_FLAG, NO_RUN, Run
from .smoke import NAME_WIDTH
from .state import HarnessFormat, Printer, Printing, Reading, reading

_ACCURACY, _GRAPH_BREAKS = "accuracy_check", "graph_breaks_check"
# Each verdict, and the checker that it gives away.
_VERDICTS = {
    **dict.fromkeys(("PASS", "FAIL", "IMPROVED", "PASS_BUT_FLAKY", "FAIL_BUT_FLAKY")),
    **dict.fromkeys(("XFAIL", "MISSING_ACCURACY", "MISSING_EXPECTED"), _ACCURACY),
    **dict.fromkeys(("EAGER_FAILED", "IMPROVED_BUT_FLAKY", "MISSING"), _GRAPH_BREAKS),
}
_DETAIL = re.compile(r"(accuracy)=(?!None\b|nan\b)(\w+)|(graph_breaks)=(\d+)")
_MEMORY_REACH = 12


@dataclass(slots=True)
class _Report:
    """One checker's rows. PASS looks the same in both, so they wait until it is known whose they are."""

    metric: str | None
    printing: Printing
    rows: dict[str, tuple[Line, str]] = field(default_factory=dict)


class Checkers(HarnessFormat):
    name, version = "dynamo-checkers", 1

    def start(self) -> None:
        self._announced: deque[_Report] = deque(maxlen=2)  # commands whose rows have not come yet
        self._report: _Report | None = None
        self._latest = NO_RUN  # the harness's latest command at the last checker or row
        self._memory_model: tuple[Line, str] | None = None
        self._memory_run: Run | None = None

    @opening(
        python_command(r"check_(?:accuracy|graph_breaks)\.py"),
        has=["check_accuracy.py", "check_graph_breaks.py"],
    )
    def command(self, line: Line, text: str) -> None:
        self._forget_if_stale()
        self.finish()
        metric = _ACCURACY if "check_accuracy.py" in text else _GRAPH_BREAKS
        printing = Printing(Printer.CHECKER, line.number, self.harness.run_that_wrote(split_words(text)))
        self._announced.append(_Report(metric, printing))

    def _forget_if_stale(self) -> None:
        if self._latest is not self.harness.run:
            self.finish()
            self._announced.clear()
            self._latest = self.harness.run

    @opening(
        rf"({NAME})( ++)({'|'.join(_VERDICTS)})(?::|:? ++((?:accuracy|graph_breaks|expected)=.*))?",
        ends=[
            *(verdict + colon for verdict in _VERDICTS for colon in ("", ":")),
            *(f"expected={value}" for value in ("0", "00", "000", "0.0", "00.0", "None", "nan", *STATUSES)),
        ],
    )
    def verdict(self, line: Line, name: str, gap: str, verdict: str, detail: str | None) -> None:
        self._forget_if_stale()
        padded = len(name + gap) - max(len(name), NAME_WIDTH) in (1, 2)
        commanded = self._announced or (self._report and self._report.metric)
        if not (padded or detail or name in self.harness.models or (commanded and len(gap) > 1)):
            return
        found = _DETAIL.match(detail or "")
        shown = f"{found[1] or found[3]}_check" if found else _VERDICTS[verdict]
        if self._report is None or name in self._report.rows:
            self._report = self._next_report(line)
        self._report.metric = shown or self._report.metric
        self._report.rows[name] = line, verdict
        if found:
            got: Reading = ("accuracy", found[2], 0) if found[1] else reading("graph_breaks", found[4])
            self.harness.add_reprint(line, name, [got], {}, self._report.printing, ACCURACY_FLAG)

    def _next_report(self, line: Line) -> _Report:
        self.finish()
        if self._announced:
            return self._announced.popleft()
        return _Report(None, Printing(Printer.CHECKER, line.number, self.harness.run))

    def finish(self) -> None:
        if report := self._report:
            for name, (line, verdict) in report.rows.items():
                self._add_verdict(line, name, report.metric or _ACCURACY, verdict, report.printing.run)
        self._report = None

    def _add_verdict(self, line: Line, name: str, metric: str, verdict: str, run: Run) -> None:
        self.scan.add(line, name, metric, verdict, run.fields if run.covers(name, {}) else {})

    @opening(python_command(r"check_memory_compression_ratio\.py"), has="check_memory_compression")
    def memory_command(self, line: Line, text: str) -> None:
        self._memory_run = self.harness.run_that_wrote(split_words(text))

    @opening(rf" *+({NAME}) ++:", ends=[" :"])
    def memory_model(self, line: Line, name: str) -> None:
        self._memory_model = line, name

    @opening(rf" *+actual_memory_compression=({NUMBER}),", ends=["0.00,"])
    def memory_ratio(self, line: Line, ratio: str) -> None:
        if self._memory_model and line.number - self._memory_model[0].number <= _MEMORY_REACH:
            printing = Printing(Printer.CHECKER, line.number, self._memory_run or self.harness.run)
            self.harness.add_reprint(
                line, self._memory_model[1], [reading("compression_ratio", ratio)], {}, printing
            )
            self.scan.intercept = self._memory_verdict

    def _memory_verdict(self, line: Line) -> bool:
        assert self._memory_model
        first, name = self._memory_model
        verdict = line.text.strip()
        found = verdict in ("PASS", "FAIL")
        if found:
            self._add_verdict(line, name, "memory_check", verdict, self._memory_run or self.harness.run)
        if found or line.number - first.number > 2 * _MEMORY_REACH:
            self.scan.intercept = self._memory_model = None
        return found
