"""tritonbench's table: a row for each input, and a column for each backend and metric."""

import re
from itertools import pairwise

from ..envelope import Line
from ..format import NUMBER, Format, opening
from ..rules import REACH
from ..scan import Fields
from ..shell import python_command, split_words
from .harness_flags import dtype_of, extra_args, read_flags

_METRICS = {"latency": "latency_ms", "tflops": "tflops", "gbps": "gbps", "speedup": "speedup"}
# Columns that are not read, but that a header can end with.
_OTHER_ENDS = (
    *("accuracy", "_time", "walltime", "_mem", "_ratio", "footprint", "_config", "_configs", "roofline"),
    *("error_msg", "_trace", "_rep", "occupancy", "_hash", "-flops", "determinism"),
)
_NOT_EXTRA = (
    *("--op", "--only", "--skip", "--metrics", "--baseline", "--num-inputs", "--input-id", "--precision"),
    *("--device", "--cudagraph", "--output", "--output-dir", "--output-json", "--csv", "--simple-output"),
)
_VALUE = re.compile(rf"({NUMBER})(?: \(.{{1,2}}[\d.]+%\))?", re.ASCII)


class Tritonbench(Format):
    may_omit = "device dtype cudagraphs extra_args"
    name, version = "tritonbench", 2
    is_pasted = True

    _operator: str | None = None
    _fields: Fields | None = None

    @opening(
        python_command(r"run(?:_benchmark)?\.py(?= (?:.* )?--op[ =])"), has=["run.py ", "run_benchmark.py "]
    )
    def command(self, line: Line, text: str) -> None:
        flags = read_flags(split_words(text))
        given = dict(flags)
        operator = given.get("--op") or ""
        # The tables of several operators do not say which is which.
        self._operator = None if "," in operator else operator
        self._fields = {
            "command": text,
            "device": given.get("--device"),
            "dtype": dtype_of(given.get("--precision")) or "",
            "cudagraphs": "--cudagraph" in given,
            "extra_args": extra_args(flags, _NOT_EXTRA),
        }
        self.scan.commands[text] = None
        self.scan.intercept = None

    @opening(
        rf".*\S  ++[\w.-]+-(?:{'|'.join(_METRICS)})(?:  .*)?",
        ends=[*(f"-{m}" for m in _METRICS), *_OTHER_ENDS],
    )
    def header(self, line: Line) -> None:
        self._header, self._last_line = line.text, line.number
        self._spans: list[tuple[int, int]] = []
        self.scan.intercept = self._follow

    def _follow(self, line: Line) -> bool:
        if self._spans:
            taken = self._row(line)
        elif taken := bool(re.fullmatch(r" *-+(?:  -+)+", line.text)):
            self._spans = [dashes.span() for dashes in re.finditer("-+", line.text)]
        if taken:
            self._last_line = line.number
        elif line.number - self._last_line > REACH:
            self.scan.intercept = None
        return taken

    def _row(self, line: Line) -> bool:
        text, spans = line.text, self._spans
        shape, *cells = (text[start:end].strip() for start, end in spans)
        gaps = "".join(text[end:start] for (_, end), (start, _) in pairwise(spans)) + text[spans[-1][1] :]
        ends_its_column = text[spans[0][1] - 1 : spans[0][1]].strip()
        has_result = any(_VALUE.fullmatch(cell) or "OOM" in cell for cell in cells)
        if gaps.strip() or not (
            shape and has_result and (ends_its_column or line.number == self._last_line + 1)
        ):
            return False
        if shape == "average":
            self.scan.intercept = None
            return True
        shared = {"suite": self.name, "input_shape": " ".join(shape.split()), "may_omit": self.may_omit}
        shared |= self._fields or {}
        for (start, end), cell in zip(spans[1:], cells, strict=True):
            backend, _, column = self._header[start:end].strip().rpartition("-")
            if cell and column in _METRICS:
                value = _VALUE.fullmatch(cell)
                result = float(value[1]) if value else cell
                self.scan.add(line, self._operator, _METRICS[column], result, shared | {"backend": backend})
        return True
