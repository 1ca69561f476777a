"""TensorRT's trtexec: the performance summary of version 8 and later, and version 7's list."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import PureWindowsPath

from ..format import NUMBER, Line, opening, rule
from .arguments import command_arguments
from .runs import BenchmarkRun, RunFormat, statistic

_TIMERS = {
    "latency": "latency",
    "host latency": "latency",
    "gpu compute time": "gpu_compute",
    "gpu compute": "gpu_compute",
    "end-to-end host latency": "end_to_end",
    "enqueue time": "enqueue",
    "h2d latency": "h2d",
    "d2h latency": "d2h",
}
_WITH_PERCENTILES = ("latency", "gpu_compute")  # the others' tails are mostly the timer's noise
_STATISTIC = re.compile(rf"(?:(mean|median)|percentile\(([\d.]+)%\)) = ({NUMBER}) ms")
_PRECISIONS = ("fp16", "bf16", "int8", "fp8", "int4")
_STAMP = re.compile(r"\[(\d\d)/(\d\d)/(\d{4})-(\d\d:\d\d:\d\d)\]")
# The options that are params, each with the values that go without saying.
_OPTIONS = {
    "Batch": ("batch", ("Explicit", "1")),
    "Streams": ("streams", ("1",)),
    "Inference Streams": ("streams", ("1",)),
    "CUDA Graph": ("cuda_graph", ("Disabled",)),
    "Data transfers": ("data_transfers", ("Enabled",)),
    "DLACore": ("dla_core", ("-1",)),
    "Sparsity": ("sparsity", ("Disabled",)),
}
# A version, as in a model repository, or a folder that each run makes anew.
_UNSTEADY_FOLDER = re.compile(r"(?i)[\d.]*|.*[/\\]|te?mp.*|.*[0-9a-f]{8}.*")
# Flags that only say where files are or what to report.
_NO_DETAIL = re.compile(
    r"(?:export|dump|save|load|timingCache|profiling).*|verbose|percentile|avgRuns|separateProfileRun|device"
    r"|onnx|uff|deploy|iterations|duration|warmUp"
)


class Trtexec(RunFormat):
    may_omit = "folder"
    name, version = "trtexec", 3

    def start(self) -> None:
        self.run = None
        self.summary: Line | None = None
        self.sections: set[str] = set()
        self.shapes: list[str] = []
        self.timer: str | None = None  # in version 7, what the next lines are about

    @opening(r"&&&& (RUNNING|PASSED|FAILED) TensorRT\.trtexec[^#]*(?:#.*)?", has="TensorRT.trtexec")
    def banner(self, line: Line, state: str) -> None:
        if state == "RUNNING":
            self.finish()
        run = self._run(line)
        flags = command_arguments(line.text.partition("#")[2])
        path = next((flags[name] for name in ("onnx", "uff", "deploy", "loadEngine") if name in flags), None)
        if path:
            self.model(line, path)
        run.params = _params_in(flags) | run.params
        run.details |= {name: flags[name] for name in flags if not _NO_DETAIL.fullmatch(name)}
        if state == "FAILED" or run.figures:
            run.status = line, "pass" if state == "PASSED" else "failed"
        if state != "RUNNING":
            self.finish()

    # The engine is built between these sections, which can take any number of lines.
    @opening(r"=== (Model|Build|System|Inference) Options ===", has=" Options ===")
    @opening(r"=== (Device) Information ===")
    def section(self, line: Line, title: str) -> None:
        if (self.run and self.run.figures) or title in self.sections:
            self.finish()
        self.sections.add(title)

    @rule(r"(?:Model|Load engine): (.+)")
    def model(self, line: Line, path: str) -> None:
        if (run := self._run(line)).model:
            return
        file = PureWindowsPath(path)
        run.model, run.details["file"] = file.stem, path
        if run.model == "model":  # many projects call every file so, in a folder for each
            folders = (name for name in reversed(file.parent.parts) if not _UNSTEADY_FOLDER.fullmatch(name))
            run.params["folder"] = next(folders, None)

    @rule(r"Precision: (\S+).*")
    def precision(self, line: Line, precision: str) -> None:
        lower = [name for name in precision.lower().split("+") if name != "fp32"]
        self._run(line).params["precision"] = "+".join(sorted(lower))

    @rule(r"Input inference shape ?: (\S+=\S+)")
    def shape(self, line: Line, shape: str) -> None:
        self.shapes.append(shape)
        self._run(line).params["shapes"] = ",".join(sorted(self.shapes))

    @rule(rf"({'|'.join(_OPTIONS)}): (\w+)")
    def option(self, line: Line, label: str, value: str) -> None:
        name, usual = _OPTIONS[label]
        self._run(line).params[name] = None if value in usual else value.lower()

    @rule(r"Selected Device: (.+)")
    def device(self, line: Line, gpu: str) -> None:
        self.state(gpu=gpu)

    @opening(r"TensorRT version: ([\d.]+)")
    def release(self, line: Line, version: str) -> None:
        if self.run:
            self.state(packages={"tensorrt": version})

    @opening(r"=== Performance summary ===")
    def summary_header(self, line: Line) -> None:
        if self.run and self.run.figures:
            self.finish()
        self.summary = line

    @rule(rf"[Tt]hroughput: ({NUMBER}) qps")
    def throughput(self, line: Line, value: str) -> None:
        self._run(line).read(line, "throughput", value, "qps")

    @opening(r"([\w -]++): min = \S+ ms, max = .* ms", has=" ms, median = ")
    def statistics(self, line: Line, label: str) -> None:
        for name, percent, value in _STATISTIC.findall(line.text):
            self._time(line, _TIMERS.get(label.lower()), name or percent, value)

    @opening(r"(Host [Ll]atency|GPU Compute)", has=("Host Latency", "Host latency", "GPU Compute"))
    @rule(r"(Enqueue Time)")
    def old_timer(self, line: Line, label: str) -> None:
        self.timer = _TIMERS[label.lower()]

    @rule(rf"(mean|median|percentile): ({NUMBER}) ms(?: at ([\d.]+)%| *(?= \(|$))(?: \(.*\))?")
    def old_statistic(self, line: Line, name: str, value: str, percent: str | None) -> None:
        if percent or name != "percentile":
            self._time(line, self.timer, percent or name, value)

    def finish(self) -> None:
        run, summary = self.run, self.summary
        self.start()
        if summary and "[I]" in summary.prefix and not (run and run.figures):
            self.cannot_read(summary, "no throughput or latency follows its summary's header")
        if run and (run.figures or run.status):
            self.report(run)
            if stamp := _STAMP.search(next((at.prefix for at, *_ in run.figures.values()), "")):
                with suppress(ValueError):  # the machine's clock, with no zone
                    self.state(time=datetime.fromisoformat("{2}-{0}-{1}T{3}Z".format(*stamp.groups())))

    def _run(self, line: Line) -> BenchmarkRun:
        self.run = self.run or BenchmarkRun(line, self.name)
        return self.run

    def _time(self, line: Line, timer: str | None, label: str, value: str) -> None:
        if timer and (label in ("mean", "median") or timer in _WITH_PERCENTILES):
            metric = f"{statistic(label)}_{timer}_ms"
            if metric in self._run(line).figures:  # an excerpt of several runs, without their headers
                self.finish()
                self.timer = timer
            self._run(line).read(line, metric, value, "ms")


def _params_in(flags: dict[str, str]) -> dict[str, object]:
    """From the command, spelt as from the printed options, which an excerpt may lack."""
    shapes = flags.get("shapes") or flags.get("optShapes") or ""
    streams = flags.get("infStreams") or flags.get("streams")
    return {
        "precision": "best" if "best" in flags else "+".join(sorted(flags.keys() & _PRECISIONS)),
        "shapes": ",".join(
            sorted("=".join(one.rsplit(":", 1)) for one in shapes.replace("'", "").split(","))
        ),
        "streams": None if streams == "1" else streams,
        "batch": None if flags.get("batch") == "1" else flags.get("batch"),
        "cuda_graph": "enabled" if "useCudaGraph" in flags else None,
        "data_transfers": "disabled" if "noDataTransfers" in flags else None,
        "dla_core": flags.get("useDLACore"),
    }
