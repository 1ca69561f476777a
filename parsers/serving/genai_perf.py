"""GenAI-Perf and its successor, AIPerf: their table and their exported JSON."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from ...core.metrics import words_of
from ..drawn_tables import BAR, amount_in, cells_of
from ..format import NUMBER, Line, document, opening, rule
from ..rules import command_rule
from ..shell import shown
from .arguments import Arguments, command_arguments, invocation
from .runs import BenchmarkRun, RunFormat

# By their keys in the JSON, which are the table's labels in lower case.
_LATENCIES = {
    "time_to_first_token": "ttft",
    "time_to_second_token": "ttst",
    "time_to_first_output_token": "ttfot",
    "inter_token_latency": "itl",
    "request_latency": "e2el",
}
_RATES = {
    "output_token_throughput": ("output_throughput", "tok/s"),
    "output_token_throughput_per_user": ("output_throughput_per_user", "tok/s/user"),
    "total_token_throughput": ("total_token_throughput", "tok/s"),
    "request_throughput": ("request_throughput", "req/s"),
    "request_goodput": ("request_goodput", "req/s"),
    "goodput": ("request_goodput", "req/s"),
}
_STATISTICS = {"avg": "mean", "p50": "median"} | {f"p{n}": f"p{n}" for n in (75, *range(90, 100))}
# A run may last a fixed time, so the number of its requests is a result and no amount of work.
_WORK = {
    "input_sequence_length": "input_tokens_per_request",
    "output_sequence_length": "output_tokens_per_request",
}
# Each setting as a flag, or as the end of its path in the JSON's `input_config`, in any version.
_SETTINGS = {
    "model": r"m|model|model_names|formatted_model_name|models_items_name",
    "concurrency": r"concurrency(?:_range)?",
    "request_rate": r"request_rate(?:_range)?|phases_rate",
    "input_len": r"isl(?:_mean)?|(?:synthetic|prompt)_(?:input_)?tokens_mean",
    "output_len": r"osl(?:_mean)?|output_tokens_mean",
}
_NESTED = r"(?:(?:endpoint|loadgen|phases|perf_analyzer_stimulus|input|prompt|datasets_prompts)_)*"
_LONGEST_COMMAND = 30  # lines


class GenaiPerf(RunFormat):
    name, version = "genai-perf", 1
    reach = 200  # AIPerf prints its command after tables of telemetry

    def start(self) -> None:
        self.columns: list[str] = []
        self.rows: list[tuple[Line, list[str]]] = []
        self.errors: tuple[Line, int] | None = None

    command = command_rule(
        shown("(?:genai-perf|aiperf) profile"), has=("genai-perf profile", "aiperf profile")
    )

    @opening(r".*Running Perf Analyzer : '(.*)'", has="Running Perf Analyzer")
    def analyzer(self, line: Line, text: str) -> None:
        self.closed()
        self.arguments = command_arguments(text) | self.arguments

    @opening(rf" *{BAR} +(?:Statistic|Metric) +{BAR} +avg +{BAR}.*{BAR}", has=("avg ┃", "avg │", "avg |"))
    @opening(rf" *{BAR} +Code +{BAR} +Type +{BAR} +Message +{BAR} +Count +{BAR}", has=("Count ┃", "Count │"))
    def header(self, line: Line) -> None:
        self._end_table()
        self.columns = cells_of(line.text)

    @rule(rf" *{BAR}.*{BAR}")
    def row(self, line: Line) -> None:
        cells = cells_of(line.text)
        if len(cells) != len(self.columns):
            return
        if self.columns[-1] == "Count":
            if count := amount_in(cells[-1]):
                self.errors = line, int(count[0].replace(",", "")) + (self.errors[1] if self.errors else 0)
        elif any(cells[1:]):
            self.rows.append((line, cells))
        elif self.rows:  # a long name goes on in the next line
            self.rows[-1][1][0] += f" {cells[0]}"

    @rule(rf" *(Output token throughput|Request throughput) \(per sec\): ({NUMBER})")
    def rate_below(self, line: Line, label: str, value: str) -> None:
        """In GenAI-Perf's first versions."""
        self._end_table()
        if self.run:
            _read(self.run, line, words_of(label).replace(" ", "_"), "", {"avg": value})

    @rule(r"CLI Command: (aiperf .*)")
    def own_command(self, line: Line, text: str) -> None:
        self._end_table()
        self.arguments = invocation(text)

    @rule(r"(?:Benchmark Duration|CSV Export|JSON Export|Log File):.*")
    def after_command(self, line: Line) -> None:
        """The command above may be wrapped over several lines."""
        text, before = "", self.line_before(line)
        while before and line.number - before.number < _LONGEST_COMMAND:
            text = f"{before.text} {text}"
            if text.startswith("CLI Command: "):
                self.own_command(line, text.removeprefix("CLI Command: "))
                break
            before = self.line_before(before)
        if self.errors and not self.run:
            self.run = BenchmarkRun(self.errors[0], "aiperf")
        self.close()

    def _end_table(self) -> None:
        rows, columns, self.rows, self.columns = self.rows, self.columns, [], []
        if not rows:
            return
        run = BenchmarkRun(rows[0][0], "aiperf" if columns[0] == "Metric" else self.name)
        for line, (label, *cells) in rows:
            name, bracket, unit = label.partition(" (")
            if bracket and (key := _key_of(name)):  # a name without its unit may have been cut off
                amounts = zip(columns[1:], map(amount_in, cells), strict=True)
                _read(run, line, key, unit.rstrip(")"), {n: a[0].replace(",", "") for n, a in amounts if a})
                if "…" in "".join(cells):
                    self.warn(
                        line, "skipped numbers that the table cuts short. Set COLUMNS=200, or keep the JSON"
                    )
        if run.figures:
            self._report_printed()
            self.run = run

    def closed(self) -> None:
        self._end_table()
        self._report_printed()

    def _report_printed(self) -> None:
        if run := self.run:
            if run.suite == "aiperf":
                line, run.failed_requests = self.errors or (run.line, 0)
                run.status = line, "failed_requests" if self.errors else "pass"
            self._report(run, self.arguments)
            self.run, self.arguments, self.errors = None, {}, None

    @document("request_throughput", "request_latency", "input_config", has='"input_config"')
    @document("error_summary", "input_config", has='"input_config"')
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        is_aiperf = bool(record.keys() & {"aiperf_version", "error_summary", "was_cancelled"})
        run = BenchmarkRun(line, "aiperf" if is_aiperf else self.name, is_json=True)
        for key in (*_LATENCIES, *_RATES, *_WORK):
            if record.get(key):
                _read(run, self.line_of(key), key, record[key].get("unit", "ms"), record[key])
        if is_aiperf:
            run.failed_requests = sum(error["count"] for error in record.get("error_summary") or ())
            status = "failed_requests" if run.failed_requests else "pass"
            run.status = line, "cancelled" if record.get("was_cancelled") else status
        self._report(run, dict(_flattened(record["input_config"], "")))

    def _report(self, run: BenchmarkRun, asked: Arguments) -> None:
        stated = {_setting_of(key): value for key, value in reversed(asked.items())}  # the first counts
        run.model = stated.pop("model", None)
        # GenAI-Perf gives a length of -1 or 0 where none was asked for.
        run.params = {
            n: float(v) for n, v in stated.items() if n and re.fullmatch(NUMBER, v) and float(v) > 0
        }
        if "concurrency" in run.params:
            run.params.setdefault("request_rate", "inf")
        run.states_load = "request_rate" in run.params
        run.may_omit = "input_len output_len" + " concurrency request_rate" * (not run.states_load)
        run.details["command"] = asked.get("command")
        self.report(run)


@lru_cache(maxsize=256)
def _key_of(label: str) -> str | None:
    """A narrow terminal cuts words short."""
    wanted = "_".join(re.escape(word).replace("…", "[a-z]*") for word in label.lower().split())
    return next((key for key in (*_LATENCIES, *_RATES, *_WORK) if re.fullmatch(wanted, key)), None)


@lru_cache(maxsize=1024)
def _setting_of(key: str) -> str | None:
    named = (name for name, flags in _SETTINGS.items() if re.fullmatch(f"{_NESTED}(?:{flags})", key))
    return next(named, None)


def _read(run: BenchmarkRun, line: Line, key: str, unit: str, statistics: Mapping[str, Any]) -> None:
    if key in _WORK and "avg" in statistics:
        run.work[_WORK[key]] = float(statistics["avg"])
    elif key in _RATES:
        run.read(line, _RATES[key][0], statistics.get("avg"), _RATES[key][1])
    elif key in _LATENCIES:
        for name, value in statistics.items():
            if name in _STATISTICS:
                run.read(line, f"{_STATISTICS[name]}_{_LATENCIES[key]}_ms", value, unit)


def _flattened(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Each plain value under its keys, joined as a flag's words are. A warm-up's settings are left out."""
    if isinstance(value, list):
        yield from (pair for item in value for pair in _flattened(item, path))
    elif isinstance(value, dict):
        if not (value.get("exclude_from_results") or "warmup" in (value.get("name"), value.get("kind"))):
            for key, inner in value.items():
                yield from _flattened(inner, f"{path}_{key}".lstrip("_"))
    elif value is not None:
        yield path, str(value)
