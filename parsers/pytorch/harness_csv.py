"""The dynamo harness's CSV, as a file or printed into a log."""

import csv
import re

from ..envelope import Line
from ..format import NUMBER, Format, opening
from ..rules import REACH
from ..scan import Fields
from ..shell import PROMPT, split_words
from .harness import DEVICE, DEVICES
from .harness_flags import ACCURACY_FLAG, Run, harness_run, read_batch_size
from .state import HarnessFormat, Printer, Printing, Reading, reading

COLUMNS = {
    "speedup": "speedup",
    "abs_latency": "latency_ms",
    "compilation_latency": "compile_time_s",
    "compression_ratio": "compression_ratio",
    "eager_peak_mem": "eager_peak_mem_gb",
    "dynamo_peak_mem": "compiled_peak_mem_gb",
    "graph_breaks": "graph_breaks",
}
PLACEHOLDER: Reading = ("run_status", "placeholder_zero", 0)

_SEPARATORS = ",;\t"
_NUMBER = re.compile(NUMBER, re.ASCII | re.IGNORECASE)

# The Inductor dashboard's CSVs state their settings only in their names, which .ci/pytorch/test.sh gives.
_DASHBOARD_FILE = re.compile(
    r"inductor_(?P<variant>\w+?)_(?P<suite>torchbench|huggingface|timm_models)_(?P<dtype>[a-z0-9]+)"
    r"_(?P<mode>training|inference)_(?P<device>[a-z]+)(?:_\w+)?_(?P<target>performance|accuracy)\.csv(?:\.gz)?"
)
# `harness_run` adds the settings that are made through the environment, from the same name.
_VARIANTS = {
    "no_cudagraphs": "--inductor --disable-cudagraphs",
    "with_cudagraphs": "--inductor",
    "dynamic": "--inductor --dynamic-shapes --dynamic-batch-only",
    "cpp_wrapper": "--inductor --disable-cudagraphs",
    "with_cudagraphs_freezing": "--inductor --freezing",
    "with_cudagraphs_freezing_autotune": "--inductor --freezing",
    "max_autotune": "--inductor",
    "cudagraphs_low_precision": "--inductor",
    "export": "--export --disable-cudagraphs",
    "aot_inductor": "--export-aot-inductor --disable-cudagraphs",
}
_TARGETS = {"performance": "--cold-start-latency", "accuracy": "--no-translation-validation"}


class HarnessCsv(HarnessFormat):
    name, version = "dynamo-csv", 1

    _header: tuple[str, ...] = ()
    _separator = ","
    _last_line = 0
    _printing: Printing
    _shown: Run | None = None

    @opening(rf"{PROMPT}cat (.*\.csv.*)", starts=["+ cat ", "$ cat "])
    def cat(self, line: Line, arguments: str) -> None:
        self._shown = self.harness.run_that_wrote(split_words(arguments))

    @opening(
        rf'(?i:"?dev"?([{_SEPARATORS}]) ?"?name"?[{_SEPARATORS}].*)', starts=["dev", "Dev", "DEV", '"dev"']
    )
    def header(self, line: Line, separator: str) -> None:
        self._separator, self._last_line = separator, line.number
        self._header = tuple(name.lower() for name in self._cells(line))
        run = self._shown or _run_named_by(self.file_name) or self.harness.run
        self._printing = Printing(Printer.CSV, line.number, run)
        self._shown = None

    @opening(
        rf'"?{DEVICE}"?[{_SEPARATORS}].*',
        starts=[*(device + after for device in DEVICES for after in _SEPARATORS), '"cuda"', '"cpu"', '"xpu"'],
    )
    def row(self, line: Line) -> None:
        if not {"speedup", "accuracy"}.intersection(self._header) or line.number - self._last_line > REACH:
            return
        self._last_line = line.number
        cells = self._cells(line)
        row = dict(zip(self._header, cells, strict=False))
        # The harness widens the header when a later row has more columns, so rows may be shorter.
        readings = self._readings(row) if len(cells) <= len(self._header) and row.get("name") else []
        if not readings:
            self.scan.warnings.append(f"line {line.number}: skipped, since it does not fit the CSV's header")
            return
        stated: Fields = {
            "device": row["dev"].partition(":")[0],
            "batch_size": read_batch_size(row.get("batch_size")),
            "tag": row.get("tag"),
        }
        if row.get("batch_size", "").startswith(("[", "(")):
            stated["input_shape"] = row["batch_size"]
        stated = {name: value for name, value in stated.items() if value is not None}
        self.harness.models.add(row["name"])
        kind = ACCURACY_FLAG if "accuracy" in row else ""
        self.harness.add_reprint(line, row["name"], readings, stated, self._printing, kind)

    def _cells(self, line: Line) -> list[str]:
        try:
            cells = next(csv.reader([line.text], delimiter=self._separator, skipinitialspace=True))
        except csv.Error:
            return []
        return [cell.strip() for cell in cells]

    def _readings(self, row: dict[str, str]) -> list[Reading]:
        numbers = {name: row.get(name, "").replace(",", ".") for name in COLUMNS}
        readings = [reading(COLUMNS[name], text) for name, text in numbers.items() if _NUMBER.fullmatch(text)]
        if "accuracy" in row:
            status = row["accuracy"]
            if _NUMBER.fullmatch(status) or not status:
                return [PLACEHOLDER] if row.get("batch_size") == "0" else []
            return [("accuracy", status, 0), *(readings if row.get("batch_size") != "0" else [])]
        if not readings or readings[0][0] != "speedup":
            return [("run_status", row["speedup"], 0)] if row.get("speedup", "").isidentifier() else []
        return readings if readings[0][1] else [PLACEHOLDER]


def _run_named_by(file_name: str) -> Run | None:
    """The command that writes a file of this name, so that its rows continue the series of a job's log."""
    if (name := _DASHBOARD_FILE.fullmatch(file_name)) is None:
        return None
    # A variant that is not known is kept apart by its name.
    flags = _VARIANTS.get(name["variant"], f"--inductor --tag {name['variant']}")
    device = "cuda" if name["device"] == "rocm" else name["device"]
    return harness_run(
        f"python benchmarks/dynamo/{name['suite']}.py --{name['target']} {_TARGETS[name['target']]} "
        f"--{name['mode']} --{name['dtype']} {flags} --device {device} --output {file_name}"
    )


class ScaledMetrics(Format):
    """`defaults-abs_latency-x1000: 51622`: a column of the CSV, scaled to a whole number."""

    name, version = "dynamo-scaled", 1
    is_pasted = True

    @opening(rf"defaults-(\w+)-x(10{{0,9}}): *({NUMBER})", starts=["defaults-"])
    def metric(self, line: Line, column: str, scale: str, number: str) -> None:
        self.scan.add(line, None, COLUMNS.get(column, column), float(number) / int(scale), {})
