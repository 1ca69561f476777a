"""The smoke test's checker, and the `pip list` rows that look just like its bare `name 1.2122`."""

import re
from dataclasses import dataclass
from string import ascii_letters

from ...core.resolution import last_digit
from ..envelope import Line
from ..format import NAME, NUMBER, opening
from ..shell import PROMPT, python_command, split_words
from .harness_csv import PLACEHOLDER
from .harness_flags import Run
from .state import HarnessFormat, Printer, Printing, Reading, reading

NAME_WIDTH = 34
# The checker drops trailing zeros from a value that has at least four decimals.
_COARSEST = last_digit("0.0000")
# Rows this near each other, with their values in one column, belong to one listing.
_LISTING_GAP = 4
# A checker's output comes this soon after its command, though other traces may come between.
_CHECKER_REACH = 50
_SMOKE_TEST_MODEL = re.compile(r"hf_[A-Z]\w*|timm_\w+|BERT_pytorch|nanogpt")
_SUITE_MODEL = re.compile(
    r"(?:resnet|resnext|densenet|vgg|mobilenet_v|yolov)\d\w*|alexnet|[A-Z]\w+For[A-Z]\w+"
)
_DECIMAL_ENDS = (*(f"0.{'0' * places}" for places in range(1, 7)), ".0000000", "00000000")
_FIELD_NAMES = r"(?:speedup|latency|compile|mem_ratio)="
_FIELDS = re.compile(rf"(\w+)=({NUMBER})")
_METRICS = {
    "speedup": "speedup",
    "latency": "latency_ms",
    "compile": "compile_time_s",
    "eager": "eager_peak_mem_gb",
    "dynamo": "compiled_peak_mem_gb",
}


@dataclass(slots=True)
class _Row:
    line: Line
    name: str
    number: str
    printing: Printing
    after_checker: bool


class Smoke(HarnessFormat):
    name, version = "dynamo-smoke-test", 2

    def start(self) -> None:
        self._checker: Printing | None = None
        self._latest: Run | None = None  # the harness's latest command when the checker ran
        self._vouches_until = 0
        # The rows in one column so far. They wait here, since a later row may show a package list.
        self._rows: list[_Row] = []
        self._is_package_list = False
        self._column = self._last_line = 0

    @opening(python_command(r"check_(?:hf_bert_)?perf_csv\.py"), has="_perf_csv.py")
    def command(self, line: Line, text: str) -> None:
        self.finish()
        self._latest = self.harness.run
        self._checker = Printing(Printer.CHECKER, line.number, self.harness.run_that_wrote(split_words(text)))
        self._vouches_until = 0 if "hf_bert_perf" in text else line.number + _CHECKER_REACH

    def _printing(self) -> Printing:
        if self._checker and self._latest is self.harness.run:
            return self._checker
        return Printing(Printer.CHECKER, 0, self.harness.run)

    @opening(
        rf"({NAME}) +({_FIELD_NAMES}{NUMBER}(?:x|s| ms/iter)(?:, {_FIELD_NAMES}.*| \(eager=.*)?)",
        ends=["0x", " ms/iter", "0.000s", " GB)"],
    )
    def fields(self, line: Line, name: str, text: str) -> None:
        numbers = dict(_FIELDS.findall(text))
        readings = [reading(metric, numbers[field]) for field, metric in _METRICS.items() if field in numbers]
        # The checker prints compiled over eager, the inverse of the CSV's ratio.
        if (ratio := float(numbers.get("mem_ratio", 0))) > 0:
            # The harness rounds its own ratio too, so the two can differ by both roundings.
            digit = last_digit(numbers["mem_ratio"])
            readings.append(("compression_ratio", 1 / ratio, digit / ratio / ratio + digit))
        self._add(line, name, readings, self._printing())

    def _add(self, line: Line, name: str, readings: list[Reading], printing: Printing) -> None:
        failed = readings and readings[0][:2] == ("speedup", 0)
        self.harness.add_reprint(line, name, [PLACEHOLDER] if failed else readings, {}, printing, "")

    @opening(
        rf"{PROMPT}.*(?:pip3?|conda) (?:list|freeze).*",
        has=[f"{tool} {verb}" for tool in ("pip", "pip3", "conda") for verb in ("list", "freeze")],
    )
    def list_command(self, line: Line) -> None:
        self.finish()
        self._vouches_until = 0

    @opening(r"(Package +)Version(?: .*)?", starts=["Package "])
    def list_header(self, line: Line, first_column: str) -> None:
        self._extend(line, len(first_column))
        self._is_package_list = True

    @opening(rf"({NAME}) ++(\d++\.\d++)", ends=_DECIMAL_ENDS)
    def bare(self, line: Line, name: str, number: str) -> None:
        self._extend(line, len(line.text) - len(number))
        self._rows.append(_Row(line, name, number, self._printing(), line.number <= self._vouches_until))

    @opening(
        rf"(({NAME}) ++)(\d++(?:\.\d++)*+(?:\.?[a-z+][\w.+]*+)?)(?: +(?:/|[A-Z]:\\).*)?",
        # Not "torch.", which starts many lines of PyTorch's own logs.
        starts=[*(f"torch{after}" for after in f"{ascii_letters}0 _-"), "triton", "pytorch"],
        ends=[*_DECIMAL_ENDS, "post0", "dev0", "rc0"],
    )
    def package(self, line: Line, first_column: str, name: str, version: str) -> None:
        if "." in version and not re.fullmatch(r"[\d.]+[xs]", version):
            was_listing = self._extend(line, len(first_column))
            self._is_package_list = True
            if was_listing or first_column.endswith("  "):
                self.scan.add_package(name, version)

    def _extend(self, line: Line, column: int) -> bool:
        """Starts a new listing unless this row goes on with the last. Returns whether it does."""
        goes_on = column == self._column and line.number - self._last_line <= _LISTING_GAP
        if not goes_on or len(self._rows) > 10_000:
            self.finish()
        self._column, self._last_line = column, line.number
        return goes_on

    def finish(self) -> None:
        for row in self._rows:
            if self._is_result(row):
                speedup: Reading = ("speedup", float(row.number), min(last_digit(row.number), _COARSEST))
                self._add(row.line, row.name, [speedup], row.printing)
            elif self._is_package_list:
                self.scan.add_package(row.name, row.number)
        self._rows, self._is_package_list, self._column = [], False, 0

    def _is_result(self, row: _Row) -> bool:
        """The shape alone proves nothing, so the name, the digits or the command must vouch for it."""
        known = row.name in self.harness.models or bool(_SMOKE_TEST_MODEL.fullmatch(row.name))
        whole, _, decimals = row.number.partition(".")
        unlike_a_version = len(decimals) >= 3 and len(whole) < len("2024")
        if self._is_package_list:
            return known and unlike_a_version
        padded = row.line.text == f"{row.name:{NAME_WIDTH}} {row.number}"
        # A checker prints only what the harness ran, so it vouches for strangers only in an excerpt.
        vouched = row.after_checker and not self.harness.models
        return known or (padded and (unlike_a_version or vouched or bool(_SUITE_MODEL.fullmatch(row.name))))
