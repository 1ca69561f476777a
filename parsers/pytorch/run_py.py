"""TorchBench's run.py."""

from ...core.records import Measurement
from ..envelope import Line
from ..format import NUMBER, Format, opening
from ..scan import Fields
from ..shell import python_command, split_words
from .harness_flags import dtype_of, extra_args, read_batch_size, read_flags

_LABELS = {
    "GPU Time": "latency_ms",
    "CPU Wall Time": "wall_time_ms",
    "CPU Total Wall Time": "wall_time_ms",
    "Time to first batch": "first_batch_ms",
    "GPU 0 Peak Memory": "gpu_peak_mem_gb",
    "GPU Peak Memory": "gpu_peak_mem_gb",
    "CPU Peak Memory": "cpu_peak_mem_gb",
    "PT2 Compilation time": "compile_time_s",
}
# The header line states what these set.
_IN_HEADER = ("-d", "--device", "-t", "--test", "-m", "--mode", "--bs", "--precision", "--torchdynamo")


class RunPy(Format):
    may_omit = "dtype batch_size extra_args"
    name, version = "torchbench-run", 2
    is_pasted = True

    def start(self) -> None:
        self._command: list[str] = []
        self._command_fields: Fields = {}
        self._model: str | None = None
        self._header = Line(0, "")
        self._fields: Fields = {}
        self._printed: set[str] = set()
        self._per_batch: dict[str, Measurement] = {}

    @opening(python_command(r"run\.py"), has="run.py")
    def command(self, line: Line, text: str) -> None:
        self._model, self._command, self._per_batch = None, split_words(text), {}
        flags = read_flags(self._command)
        self._command_fields = {
            "command": text,
            "dtype": dtype_of(dict(flags).get("--precision")),
            "extra_args": extra_args(flags, _IN_HEADER),
        }

    @opening(
        r"Running (train|eval) method from (\S+) on (\w+) in (?:dynamo )?(.{1,60}?) mode"
        r"(?: with input batch size (\w+))?(?: and precision (\w+))?\.?",
    )
    def header(
        self,
        line: Line,
        mode: str,
        model: str,
        device: str,
        backend: str,
        batch: str | None,
        precision: str | None,
    ) -> None:
        self._model, self._header, self._printed, self._per_batch = model, line, set(), {}
        self._fields = self._command_fields.copy() if model in self._command else {}
        if self._fields:
            self.scan.commands[self._fields["command"]] = None
        self._fields |= {
            "may_omit": self.may_omit,
            "suite": "torchbench-run",
            "device": device,
            "mode": mode,
            "backend": backend,
            "batch_size": read_batch_size(batch),
            "dtype": dtype_of(precision) or self._fields.get("dtype"),
        }

    @opening(
        rf"({'|'.join(_LABELS)})( per batch)?: *+({NUMBER}) (?:milliseconds|ms|GB|seconds)", starts=_LABELS
    )
    def value(self, line: Line, label: str, per_batch: str | None, number: str) -> None:
        if not line.is_from_same_process(self._header):
            return
        metric = _LABELS[label]
        # Where both are printed, the whole step's time replaces the time per batch.
        if not per_batch and (earlier := self._per_batch.pop(metric, None)):
            earlier.value = float(number)
            earlier.line, earlier.time, earlier.text = line.number, line.time, line.text
        elif (measurement := self._add(line, metric, float(number))) and per_batch:
            self._per_batch[metric] = measurement

    @opening(r"Accuracy: ++([A-Za-z]\w*)", starts=["Accuracy:"])
    def accuracy(self, line: Line, status: str) -> None:
        if line.is_from_same_process(self._header):
            self._add(line, "accuracy", status)

    def _add(self, line: Line, metric: str, result: float | str) -> Measurement | None:
        if self._model is None or metric in self._printed:
            return None
        self._printed.add(metric)
        return self.scan.add(line, self._model, metric, result, self._fields)
