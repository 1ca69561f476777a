"""`cargo bench`: Criterion's report, and libtest's lines, which Criterion can print too."""

import re

from ...core.labels import Labels
from ...core.metrics import Direction
from ..format import NUMBER, Line, opening
from ..rules import command_rule
from ..shell import shown
from .cases import BenchmarkTool, Case, metric_for

# The lower bound, the estimate and the upper bound.
_INTERVAL = rf"\[ *{NUMBER} +\S+ +({NUMBER}) +(\S+) +{NUMBER} +\S+\]"
_BENCH = r"bench: +([\d,]+(?:\.\d+)?) (\S+/\w+) \(\+/- [\d,.]+\)(?: = (\d+) MB/s)?"
_NOT_A_NAME = re.compile(r"$|Benchmarking |Warning: |Gnuplot not found")


class CargoBench(BenchmarkTool):
    may_omit = "target chart"  # cargo names the target on stderr
    name, version = "cargo-bench", 4

    def start(self) -> None:
        self._target = self._digest = Labels()
        self._running: str | None = None  # Criterion's benchmark that has no result yet
        self._timed: Case | None = None
        # libtest's failures are those of ordinary tests, unless the same run measures something.
        self._failures: list[tuple[Line, Case]] = []
        self._measures = False
        self._failure_is_named = False  # in this executable's run

    def _case(self, name: str) -> Case:
        return Case(name, self._target, self._digest)

    invoked = command_rule(
        shown(r"cargo (?:\+\S+ )?(?:bench|criterion)"), has=("cargo bench", "cargo criterion", "cargo +")
    )

    @opening(r" *Running .*[/\\]deps[/\\](\w+)-([0-9a-f]{16})(?:\.exe)?\W.*", has=("/deps/", "\\deps\\"))
    @opening(r" *Running \S*[/\\]deps[/\\](\w+)-([0-9a-f]{16})", has="/deps/")
    def executable(self, line: Line, target: str, digest: str) -> None:
        # Only the digest shows another crate or other features, and it changes with the compiler.
        self._target, self._digest = Labels({"target": target}), Labels({"digest": digest})
        self._running, self._failure_is_named = None, False

    @opening(r"Benchmarking (.+): Warming up for .*", has=": Warming up for ")
    def warming_up(self, line: Line, name: str) -> None:
        self._running = name

    @opening(rf"(.*)time: +{_INTERVAL}", has="time:   [")
    def estimate(self, line: Line, head: str, value: str, unit: str) -> None:
        name = head.strip()
        if not name:  # a long name has the line before to itself
            before = self.line_before(line)
            name = before.text.strip() if before else ""
            name = self._running or "" if _NOT_A_NAME.match(name) else name
        self._timed = self._case(name) if name else None
        if name == self._running or not self._running:
            self._running = None
        if self._timed:
            self.report(line, self._timed, metric_for(unit), float(value), unit=unit, direction="lower")
        else:
            self.cannot_read(line, "the line that names this result is missing")

    @opening(rf" *thrpt: +{_INTERVAL}", has="thrpt:  [")
    def throughput(self, line: Line, value: str, unit: str) -> None:
        if self._timed:
            self.report(line, self._timed, "throughput", float(value), unit=unit)
        self._timed = None

    @opening(r"thread '.*' .*panicked at .*", has="panicked at ")
    def panicked(self, line: Line) -> None:
        if "thread 'main'" in line.text:
            self._fail_running(line)

    def _fail_running(self, line: Line) -> None:
        if self._running:
            self.report_failure(line, self._case(self._running))
            self._running, self._failure_is_named = None, True

    @opening(r"running \d+ tests?", starts=["running 0"])
    def libtest_starts(self, line: Line) -> None:
        self._failures, self._measures, self._running = [], False, None

    @opening(rf" *(?:test (.+?) +\.\.\. )?{_BENCH}", has=" (+/- ")
    def measured(self, line: Line, name: str | None, value: str, unit: str, rate: str | None) -> None:
        if not name:  # something was printed between the name and the result
            before = self.line_before(line)
            if not (named := re.search(r"\btest (.+?) +\.\.\.", before.text if before else "")):
                self.cannot_read(line, "other output parts this result from its name")
                return
            name = named[1]
        self._report_failures()
        case = self._case(name)
        metric, unit, direction = describe(unit)
        self.report(line, case, metric, float(value.replace(",", "")), unit=unit, direction=direction)
        if rate:
            self.report(line, case, "throughput", float(rate), unit="MB/s")

    @opening(r"test (\S+) +\.\.\. FAILED", has="... FAILED")
    def failed(self, line: Line, name: str) -> None:
        self._failures.append((line, self._case(name)))
        if self._measures:
            self._report_failures()

    @opening(r"error: bench failed.*", has=" bench failed")
    def bench_failed(self, line: Line) -> None:
        self._report_failures()
        self._fail_running(line)  # by a signal, say
        if not self._failure_is_named:
            self.warn(line, "the run failed without naming a benchmark, so results may be missing")

    def _report_failures(self) -> None:
        for at, case in self._failures:
            self.report_failure(at, case)
            self._failure_is_named = True
        self._failures, self._measures = [], True


def describe(unit: str) -> tuple[str, str, Direction | None]:
    """The metric, unit and direction of a libtest result. Whatever an iteration uses up, less is better."""
    amount = unit.removesuffix("/iter")
    return metric_for(amount), amount, "lower" if amount != unit else None
