"""The dynamo harness's console: a header names a model, and its results follow, perhaps much later."""

import re
import sys
from dataclasses import dataclass, field, replace

from ...core.errors import first_few
from ...core.labels import Labels
from ...core.records import Measurement
from ..envelope import Line
from ..format import NAME, NUMBER, opening
from ..rules import REACH
from ..scan import Fields
from ..shell import python_command
from .harness_flags import ACCURACY_FLAG, COMPILE_METRICS, NO_RUN, Run, harness_run
from .state import HarnessFormat, Printer, Printing, Reading, reading

DEVICES = ("cuda", "cpu", "xpu", "mps", "hpu", "xla", "mtia", "npu")
DEVICE = rf"(?:{'|'.join(DEVICES)})(?::\d+)?"

_ACCURACY = (
    *("pass", "pass_due_to_skip", "fail_accuracy", "fail_to_run", "OOM", "fp64_OOM", "PASS", "FAIL"),
    *("eager_two_runs_differ", "eager_variation"),
    *("eager_1st_run_fail", "eager_1st_run_OOM", "eager_2nd_run_fail", "eager_2nd_run_OOM"),
)
# The harness also prints these for a model that never got as far as its header.
_ACCURACY_OR_RUN = ("eager_fail_to_run", "model_fail_to_load", "warmup_failed", "timeout", "infra_error")
_RUN = ("ERROR", "TIMEOUT")
STATUSES = (*_ACCURACY, *_ACCURACY_OR_RUN, *_RUN)
# Some versions add a detail, as in pass-sqnr-39.586.
_DETAILED = tuple(status for status in _ACCURACY if status.islower())
_STATUS = "|".join((*STATUSES, *(rf"{status}-[\w.+=-]++" for status in _DETAILED)))
_SPEEDUP = r"(?:(\d+\.\d+) ms, (\d+\.\d+) ms, |\d+\.\d+x -> )?(\d+\.\d+)x(?: p=\S+| SAME| \[\d+\.\d+x\])?"
_RESULT = re.compile(rf"{_SPEEDUP}|({_STATUS})")
_GLUED_STATUS = re.compile(r"[\d\])](PASS|FAIL|TIMEOUT)$")
_TAG = re.compile(r"([\w.+=-]+)(?: {2,}|$)|([\w.+=-]{26,}) ")
_OUTCOMES = ("speedup", "accuracy", "run_status", "accuracy_check")
_NAMES_SHOWN = 10
_CRASHES = ("Run failed with return code", "Segmentation fault", "Killed", "Aborted", "##[error]Process")


@dataclass(slots=True)
class _Model:
    name: str
    stated: Fields
    printing: Printing
    printed: dict[str, Measurement] = field(default_factory=dict)
    has_result: bool = False
    has_traceback: bool = False
    maybe_gone: bool = False  # another model has begun to load since the header


class Harness(HarnessFormat):
    name, version = "dynamo-harness", 1

    _model: _Model | None = None
    _header = Line(0, "")
    _batch_size: int | None = None
    _settings: tuple[str, ...] = ()
    _settings_line = 0
    _cold_run: Run | None = None

    def start(self) -> None:
        self._waiting: dict[int, str] = {}  # the models without a result, by their headers' lines
        self._result_lines: set[int] = set()

    def finish(self) -> None:
        """Reports each header that got no result, here or in a CSV or a checker's rows further down."""
        last_said = {
            row.model: row.line or 0
            for row in (self.scan.own.rows if self._waiting else ())
            if row.metric in _OUTCOMES and row.line not in self._result_lines
        }
        unread = {number: name for number, name in self._waiting.items() if last_said.get(name, 0) < number}
        if unread:
            listed = first_few(dict.fromkeys(unread.values()), _NAMES_SHOWN)
            self.scan.warn(
                Line(min(unread), ""),
                f"no result could be read after the header of {listed}. "
                "The run crashed, the log is cut off, or the result has a form that logscan does not know.",
            )

    @opening(r"\++ ((?:TORCHINDUCTOR|TORCHDYNAMO)_\w+=\S+)", starts=["+ TORCHI", "+ TORCHD"])
    def setting(self, line: Line, assignment: str) -> None:
        """The shell traces each assignment before a command on a line of its own."""
        self._settings = (*self._settings_before(line)[-20:], assignment)
        self._settings_line = line.number

    def _settings_before(self, line: Line) -> tuple[str, ...]:
        return self._settings if line.number - self._settings_line <= 2 else ()

    @opening(
        python_command(r"(?:torchbench|huggingface|timm_models)\.py|run_benchmark\.py dynamo"),
        has=["torchbench.py", "huggingface.py", "timm_models.py", "run_benchmark.py dynamo"],
    )
    def command(self, line: Line, text: str) -> None:
        text = " ".join((*self._settings_before(line), text))
        self.harness.run = run = harness_run(text)
        self.scan.commands[text] = None
        if run.output:
            self.harness.runs_by_output[run.output] = run
        self._model = self._batch_size = self._cold_run = None
        self._settings = ()
        if run.only:
            self.harness.models.add(run.only)
            # It may fail before it prints a header.
            self._model = _Model(run.only, {}, Printing(Printer.HARNESS, line.number, run))

    @opening(r"Performing (cold|warm)-start run for \S+", starts=["Performing"])
    def cache_state(self, line: Line, kind: str) -> None:
        """With --warm-start-latency, a single timed step fills the caches first."""
        self._cold_run = None
        if kind == "cold":
            fields = self.harness.run.fields
            args = f"{fields.get('extra_args') or ''} --repeat=1".strip()
            self._cold_run = replace(
                self.harness.run, fields=fields | {"extra_args": args}, compile_args=args
            )

    @opening(r"batch size: ([1-9]\d{0,11})", starts=["batch size"])
    def batch_size(self, line: Line, size: str) -> None:
        self._batch_size = int(size)

    # A header can land on a progress bar, or on the header of a model that died without a word.
    @opening(
        rf"(?:loading model: .*\]|{DEVICE} +(?:train|eval) .* )?"
        rf"({DEVICE}) +(train|eval) +(\w[\w./-]*+)(?: ++(.*))?",
        starts=["loading model", *(device + after for device in DEVICES for after in " :")],
    )
    def header(self, line: Line, device: str, mode: str, name: str, rest: str | None) -> None:
        rest = rest or ""
        name = sys.intern(name)
        stated: Fields = {"device": sys.intern(device.partition(":")[0]), "mode": sys.intern(mode), "tag": ""}
        if rest and not _RESULT.fullmatch(rest) and rest not in _CRASHES and (tag := _TAG.match(rest)):
            stated["tag"], rest = tag[1] or tag[2], rest[tag.end() :]
        if self._batch_size:
            stated["batch_size"], self._batch_size = self._batch_size, None
        run = self._cold_run or self.harness.run
        self.harness.models.add(name)
        printing = Printing(Printer.HARNESS, line.number, run if run.covers(name, stated) else NO_RUN)
        self._model, self._header = _Model(name, stated, printing), line
        self._waiting[line.number] = name
        if result := _RESULT.fullmatch(rest):
            self.result(line, *result.groups())
        elif glued := _GLUED_STATUS.search(rest):
            self._status(line, glued[1])
        elif rest.endswith("failed in warmup()"):
            self.warm_up_failure(line)

    # A result can land on the end of a progress bar or a debugger's prompt.
    @opening(
        rf"(?:.*(?:it/s\]|s/it\]|\(Pdb\) ))?(?:{_RESULT.pattern})",
        starts=[f"{status}-" for status in _DETAILED],
        ends=["0x", "0x]", "p=0.00", "p=nan", "x SAME", *STATUSES],
    )
    def result(
        self, line: Line, eager: str | None, compiled: str | None, speedup: str, status: str | None
    ) -> None:
        if self._model and self._model.stated and not line.is_from_same_process(self._header):
            return
        if status:
            self._status(line, status)
        elif self._model and self._model.stated:
            numbers = {"speedup": speedup, "latency_ms": compiled, "eager_latency_ms": eager}
            self._conclude(line, *(reading(metric, text) for metric, text in numbers.items() if text))

    def _status(self, line: Line, status: str) -> None:
        model = self._model
        if model is None:
            return
        if status.partition("-")[0] in _ACCURACY:
            if not model.stated:
                return
        elif model.maybe_gone and model.printing.run.only is None:
            return
        failed_run = status in _RUN or model.printing.run.is_performance
        if not (failed_run and status.lower().startswith("pass")):
            self._conclude(line, ("run_status" if failed_run else "accuracy", status, 0))

    @opening(r"(?:.*[: ])?Backend \w+ failed in warmup\(\)", ends=["warmup()"])
    def warm_up_failure(self, line: Line) -> None:
        self._conclude(line, ("run_status", "warmup_failed", 0))

    @opening(r"(?:.*:)?([^\s:]++) failed to load", ends=[" to load"])
    def load_failure(self, line: Line, name: str) -> None:
        if not re.search(r"WARNING:(?:root|common|__main__):\S+ failed", line.printed):
            return
        run = self.harness.run if self.harness.run.covers(name, {}) else NO_RUN
        self._model = _Model(name, {}, Printing(Printer.HARNESS, line.number, run))
        self._conclude(line, ("run_status", "failed_to_load", 0))
        self._model = None

    @opening(r"loading model: 0it \[00:00, .*", ends=["?it/s]"])
    def loading(self, line: Line) -> None:
        if self._model and self._model.has_traceback:
            self._model = None
        elif self._model:
            self._model.maybe_gone = True

    @opening(r"Traceback \(most recent call last\):", starts=["Traceback"])
    def traceback(self, line: Line) -> None:
        """This alone is no end: fail_to_run follows a traceback."""
        if self._model and self._model.stated:
            self._model.has_traceback = True

    @opening(rf"(?:{'|'.join(map(re.escape, _CRASHES))})(?:[: ].*)?", starts=_CRASHES)
    def crash(self, line: Line) -> None:
        self._model = None

    @opening(r"TIMING:.* entire_frame_compile:(\d+(?:\.\d+)?(?:e-\d+)?).*", starts=["TIMING: "])
    def timing(self, line: Line, seconds: str) -> None:
        self._add(line, reading("frame_compile_time_s", seconds))

    @opening(
        r"Dynamo produced \d+ graph\S* covering \d+ ops with (\d+) graph breaks.*", starts=["Dynamo produced"]
    )
    def graph_breaks(self, line: Line, count: str) -> None:
        self._add(line, reading("graph_breaks", count))

    @opening(rf"Compilation time(?: \(from dynamo_timed\))?: ({NUMBER})(?: seconds)?", has="Compilation time")
    def compile_time(self, line: Line, seconds: str) -> None:
        self._add(line, reading("compile_time_s", seconds))

    @opening(
        rf"memory: eager: ({NUMBER}) GB, dynamo: ({NUMBER}) GB, ratio: ({NUMBER})", starts=["memory: eager"]
    )
    def memory(self, line: Line, eager: str, compiled: str, ratio: str) -> None:
        self._add(line, reading("compression_ratio", ratio))
        self._add(line, reading("eager_peak_mem_gb", eager))
        self._add(line, reading("compiled_peak_mem_gb", compiled))

    def _conclude(self, line: Line, *readings: Reading) -> None:
        """Gives the waiting model its one result."""
        model = self._model
        if model and not model.has_result:
            model.has_result = True
            self._waiting.pop(model.printing.line, None)
            self._result_lines.add(line.number)
            for result in readings:
                self._record(line, model, result)

    def _add(self, line: Line, result: Reading) -> None:
        model = self._model
        if model and model.stated and result[0] not in model.printed:
            self._record(line, model, result)

    def _record(self, line: Line, model: _Model, result: Reading) -> None:
        metric, value, resolution = result
        run = model.printing.run
        measurement = self.scan.add(line, model.name, metric, value, run.fields_for(metric, model.stated))
        model.printed[metric] = measurement
        self.harness.remember(measurement, resolution, model.printing)
        # Without the command, only the result tells an accuracy run from a performance run.
        if run is NO_RUN and model.printed.keys() & {"accuracy", "speedup"}:
            for name in COMPILE_METRICS.intersection(model.printed):
                row, flag = model.printed[name], ACCURACY_FLAG if "accuracy" in model.printed else ""
                row.labels = Labels({**row.labels, "extra_args": flag}, keep_empty=True)


class BackedComparison(HarnessFormat):
    """The COMPARISON table: each model's latency with backed and unbacked shapes."""

    name, version = "dynamo-comparison", 1

    _last_line: int | None = None

    @opening(r" *model +backed_ms +unbacked_ms +diff", ends=[" diff"])
    def header(self, line: Line) -> None:
        self._last_line = line.number

    @opening(rf" *({NAME}) +({NUMBER}|N/A) +({NUMBER}|N/A) +(?:[+-]\d+\.\d%|N/A)", ends=["0.0%", " N/A"])
    def row(self, line: Line, name: str, *latencies: str) -> None:
        if self._last_line is None or line.number - self._last_line > REACH:
            return
        self._last_line = line.number
        for tag, latency in zip(("backed", "unbacked"), latencies, strict=True):
            if latency != "N/A":
                fields = self.harness.run.fields | {"tag": tag}
                self.scan.add(line, name, "latency_ms", float(latency), fields)
