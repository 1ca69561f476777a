"""GuideLLM: its tables, whose headers span several rows and columns, and its JSON report."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from typing import Any

from ...core.metrics import words_of
from ..drawn_tables import RULE, amount_in
from ..format import NUMBER, Line, document, opening, rule
from .runs import BenchmarkRun, RunFormat

# Each metric's unit, its key in the JSON, and the words of its column in any version.
_RATES = {
    "request_throughput": ("req/s", "requests_per_second", "requests per sec mean|request stats per second"),
    "input_throughput": ("tok/s", "prompt_tokens_per_second", "input tokens per sec mean"),
    "output_throughput": ("tok/s", "output_tokens_per_second", "(output tokens per|out tok) sec mean"),
    "total_token_throughput": ("tok/s", "tokens_per_second", "(total tokens per|tot tok) sec mean"),
}
_LATENCIES = {
    "e2el": ("s", "request_latency", "req(?:uest)? latency"),  # an early version's "(ms)" is seconds too
    "ttft_ms": ("ms", "time_to_first_token_ms", "ttft"),
    "itl_ms": ("ms", "inter_token_latency_ms", "itl"),
    "tpot_ms": ("ms", "time_per_output_token_ms", "tpot"),
}
# A run often lasts a fixed time, so the number of its requests is a result and no amount of work.
_WORK = {
    "input_tokens_per_request": ("prompt_token_count", "input tok per req mdn|prompt tok req comp"),
    "output_tokens_per_request": ("output_token_count", "output tok per req mdn|output tok req comp"),
}
_AT_A_RATE = ("constant", "poisson")
_STRATEGY = r"(?:synchronous|throughput|concurrent|constant|poisson|trace)(?:@\S+)?"


class Guidellm(RunFormat):
    name, version = "guidellm", 1

    def start(self) -> None:
        self.model: str | None = None
        self.header: tuple[str, ...] = ()
        self.tables: set[tuple[str, ...]] = set()  # the headers of this report so far
        self.seen: Counter[str] = Counter()  # the strategies of this table
        self.runs: dict[tuple[str, int], BenchmarkRun] = {}

    @opening(r".* backend validated with model (\S+)", has=" backend validated with model ")
    @opening(r"Backend \w+ connected to \S+ for model (\S+)\.", has=" for model ")
    @opening(r".*\bbackend_model='([^']+)'.*", has="backend_model='")
    def backend(self, line: Line, model: str) -> None:
        self.closed()
        self.model = model

    # Without its first cell, which looks like a container's prefix, and without a bar before that.
    @opening(
        r" *(?:Metadata *)?(\|{1,4} Request(?:s Made| Stats) .*\|)",
        has=("| Requests Made", "| Request Stats"),
    )
    @opening(r" *\| Benchmark +(\| (?:Timings|Input|Output|Request).*\|)", has="| Benchmark ")
    def first_header(self, line: Line, cells: str) -> None:
        self.header, self.seen = (cells,), Counter()

    @rule(rf" *(?:\| )?({_STRATEGY}) *(\|.*\d\*? *)(?:(?<= )\|)?")
    def row(self, line: Line, strategy: str, rest: str) -> None:
        columns = _columns(self.header)
        if not self.seen:
            if columns in self.tables:
                self._report_printed()
            self.tables.add(columns)
        self.seen[strategy] += 1
        run = self.runs.setdefault(
            (strategy, self.seen[strategy]), BenchmarkRun(line, self.name, model=self.model)
        )
        for column, cell in zip(columns[1:], rest.split("|")[1:], strict=False):
            if amount := amount_in(cell.strip(" *")):
                _read_cell(run, line, column, amount[0].replace(",", ""))

    @rule(r" *(?:\| (?:Strategy)?|Benchmark) *(\|.*)")
    def further_header(self, line: Line, cells: str) -> None:
        if not (self.seen or re.fullmatch(RULE, cells)):
            self.header += (cells,)

    def closed(self) -> None:
        self._report_printed()
        self.header = ()

    def _report_printed(self) -> None:
        runs, self.runs, self.tables = self.runs, {}, set()
        self._report((strategy, run) for (strategy, _), run in runs.items())

    @document("benchmarks", has='"request_totals"')
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        self._report([self._saved_run(benchmark) for benchmark in record["benchmarks"]])
        with suppress(LookupError):
            self.state(time=datetime.fromtimestamp(record["benchmarks"][0]["start_time"], UTC))

    def _saved_run(self, benchmark: Mapping[str, Any]) -> tuple[str, BenchmarkRun]:
        line, metrics = self.line_of("request_totals"), benchmark["metrics"]
        config = benchmark.get("config") or benchmark["args"]
        model = config.get("backend", {}).get("model") or benchmark.get("worker", {}).get("backend_model")
        run = BenchmarkRun(line, self.name, is_json=True, model=model)
        # As the tables do, which have counted all requests in their rates since version 0.4.
        counted = "total" if "config" in benchmark else "successful"
        for metric, (unit, key, _) in _RATES.items():
            run.read(line, metric, metrics[key][counted]["mean"] if key in metrics else None, unit)
        for kind, (unit, key, _) in _LATENCIES.items():
            statistics = metrics[key]["successful"] | metrics[key]["successful"]["percentiles"]
            for name in ("mean", "median", "p95", "p99"):
                run.read(line, f"{name}_{kind}", statistics.get(name), unit)
        run.work = {name: metrics[key]["successful"]["median"] or None for name, (key, _) in _WORK.items()}
        run.failed_requests = (metrics.get("request_totals") or benchmark["request_totals"])["errored"]
        run.status = line, "failed_requests" if run.failed_requests else "pass"
        strategy = config["strategy"]
        load = strategy.get("streams") or (f"{strategy['rate']:.2f}" if "rate" in strategy else "")
        return f"{strategy['type_']}@{load}", run

    def _report(self, runs: Iterable[tuple[str, BenchmarkRun]]) -> None:
        """A sweep takes its rates from what its first two runs measured, so they are numbered instead."""
        is_sweep, steps = False, 0
        for strategy, run in runs:
            kind, _, load = strategy.partition("@")
            is_sweep |= kind in ("synchronous", "throughput")
            run.params["strategy"] = kind
            if is_sweep and kind in _AT_A_RATE:
                run.params["sweep_step"] = steps = steps + 1
            elif kind in (*_AT_A_RATE, "concurrent"):
                name = "request_rate" if kind in _AT_A_RATE else "concurrency"
                run.states_load = bool(re.fullmatch(NUMBER, load))
                run.params[name], run.may_omit = (float(load), None) if run.states_load else (None, name)
            if run.figures or run.failed_requests:
                self.report(run)


def _or_before(before: str, cell: str) -> str:
    return cell or before


@lru_cache(maxsize=64)
def _columns(header: tuple[str, ...]) -> tuple[str, ...]:
    """A header's cell spans those after it that have no width."""
    rows = (accumulate(row.split("|"), _or_before) for row in header)
    return tuple(words_of(" ".join(cells)) for cells in zip(*rows, strict=False))


@lru_cache(maxsize=256)
def _meaning_of(column: str) -> tuple[str | None, str]:
    """The name of its metric or its amount of work, and a metric's unit."""
    for kind, (unit, _, words) in _LATENCIES.items():
        if found := re.fullmatch(rf"{words} (?:sec|ms) (mean|median|mdn|p9\d)", column):
            return f"{found[1].replace('mdn', 'median')}_{kind}", unit
    for metric, (unit, _, words) in _RATES.items():
        if re.fullmatch(words, column):
            return metric, unit
    return next((name for name, (_, words) in _WORK.items() if re.fullmatch(words, column)), None), ""


def _read_cell(run: BenchmarkRun, line: Line, column: str, value: str) -> None:
    name, unit = _meaning_of(column)
    if name in _WORK:
        run.work[name] = float(value) or None
    elif name:
        run.read(line, name, value, unit)
    if column in ("requests made err", "requests err tot"):
        run.failed_requests = int(float(value))
    # Some versions count only the tokens of the requests that failed.
    if run.status is None and column in ("requests made err", "requests err tot", "input tokens err tot"):
        run.status = line, "failed_requests" if float(value) else "pass"
