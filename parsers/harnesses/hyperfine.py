"""hyperfine's report and JSON. A command's time is its mean, the one figure that both hold."""

import re
from typing import Any

from ...core.labels import Labels
from ...core.resolution import last_digit
from ..format import NUMBER, Line, document, opening
from ..rules import command_rule
from ..shell import shown
from .cases import BenchmarkTool, Case, are_objects_with, numbers_in, pairs_in

# Follows a command, for the parameters that it does not use itself.
_UNUSED = re.compile(r"(.+) \(([\w-]+ = [^()]*)\)")
# With --ignore-failure the time is kept, but it may be that of a crash.
_IGNORED_FAILURE = "nonzero_exit"


class Hyperfine(BenchmarkTool):
    name, version = "hyperfine", 3

    def start(self) -> None:
        self._case: Case | None = None
        self._is_timed = False
        self._run = 0  # the line where it starts

    invoked = command_rule(shown("hyperfine"), has="hyperfine ")

    @opening(r" *Benchmark #?(\d+): (.+)", has="Benchmark ")
    def benchmark(self, line: Line, number: str, command: str) -> None:
        self._run = line.number if number == "1" else self._run
        unused = _UNUSED.fullmatch(command)
        case = Case(unused[1], pairs_in(unused[2], " = ", r"[\w-]+")) if unused else Case(command)
        self._case, self._is_timed = self.once_in(self._run, case), False

    @opening(rf" *Time \((?:mean|abs) [^)]*\): +({NUMBER}) (\S{{0,2}}s) .*", has="Time (")
    def time(self, line: Line, value: str, unit: str) -> None:
        if not self._case or self._is_timed:
            self.cannot_read(line, "the line that names the command is missing")
            return
        self._is_timed = True
        unit = unit if unit.isascii() and unit != "?s" else "µs"
        self.report(line, self._case, "time", float(value), unit=unit, resolution=last_digit(value))

    @opening(
        r"Error: .*(?:terminated with (?:a )?non-zero exit code|terminated by a signal).*", has=" terminated "
    )
    def failed(self, line: Line) -> None:
        if self._case and not self._is_timed:
            self.report_failure(line, self._case)
            self._case = None

    @opening(r" *Warning: Ignoring non-zero exit code\.", has="Ignoring non-zero")
    def ignored_failure(self, line: Line) -> None:
        if self._case:
            self.report_failure(line, self._case, _IGNORED_FAILURE)

    @document("results", has=('"stddev"', '"exit_codes"'))
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        results = record["results"]
        if not are_objects_with(results, "command", "mean"):
            return
        run = object()
        for result in results:
            line = self.line_of(result["command"])
            case = self.once_in(run, _saved_case(result["command"], Labels(result.get("parameters") or ())))
            samples = numbers_in(result.get("times"))
            self.report(line, case, "time", float(result["mean"]), samples=samples, unit="s", form="json")
            if any(code != 0 for code in result.get("exit_codes", ())):
                self.report_failure(line, case, _IGNORED_FAILURE, form="json")


def _saved_case(command: str, parameters: Labels) -> Case:
    """As in the text, the params are the parameters that the command does not show."""
    unused = {
        name: value
        for name, value in parameters.items()
        if not re.search(rf"(?<![\d.]){re.escape(value)}(?!\.?\d)", command)
    }
    return Case(command, Labels(unused), parameters)
