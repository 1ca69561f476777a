"""nccl-tests and rccl-tests: a table of message sizes, each timed out of place and in place."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from ...core.labels import Labels
from ..format import NUMBER, Line, document, opening, rule
from ..harnesses.cases import BenchmarkTool, Case, text_of, time_of
from ..shell import shown

_METRICS = {"time": "us", "cputime": "us", "algbw": "GB/s", "busbw": "GB/s"}
# The titles until 2019, when times were in ms.
_OLD_TITLES = {"bytes": "size", "op": "redop"}
_TITLES_OF_KEYS = {"time": "time", "cpu_time": "cputime", "alg_bw": "algbw", "bus_bw": "busbw"}
_FIGURE = re.compile(rf"{NUMBER}|N/A")
_PRINTED_AS_ZERO = 0.005
_FAILED = r".*(?:Test (?:NCCL|CUDA|HIP) failure|Test timeout|Out of bounds values *: \d+ FAILED).*"
_PLACEMENTS = ("out-of-place", "in-place")
_COLLECTIVES = (
    "all_reduce|all_gather|reduce_scatter|alltoallv?|broadcast|reduce|gather|scatter|sendrecv|hypercube"
)


class NcclTests(BenchmarkTool):
    name, version = "nccl-tests", 5
    may_omit = "ranks min_size max_size"  # from the lines above the table
    reach = 20_000  # NCCL_DEBUG=INFO prints thousands of lines between two rows

    def start(self) -> None:
        self._named: str | None = None
        self._model = self._fallback = self.scan.model or self.name
        self._ranks: set[str] = set()
        self._sweep: dict[str, object] = {}
        self._columns: list[str] = []
        self._placements: Sequence[str] = _PLACEMENTS
        self._units = _METRICS
        self._unnamed_tables = 0

    @opening(
        rf"(?:.*[ /])?({_COLLECTIVES})_perf(?:_mpi)?(?: -.*)?",
        has=["_perf -", "_perf_mpi -"],
    )
    @opening(r" *# Collective test starting: (\w+)_perf", has="test starting: ")
    def invoked(self, line: Line, collective: str) -> None:
        if command := re.fullmatch(shown(r"\w+_perf\w*"), line.text):
            self.note_command(line, command[1])
        self._named = collective
        self.close()

    @opening(r"[ #]*nThreads?:? \d+ nGpus.* minBytes:? (\d+) maxBytes:? (\d+) .*", has=" minBytes")
    def settings(self, line: Line, smallest: str, largest: str) -> None:
        self._model, self._named = self._named or self._fallback, None
        self._ranks, self._columns = set(), []
        self._sweep = {"min_size": smallest, "max_size": largest}

    @rule(r"[ #]*Rank +(\d+) .*device +\d+ \[[^\]]*\] (.+)")
    def device(self, line: Line, rank: str, gpu: str) -> None:
        self._ranks.add(rank)
        self.state(gpu=gpu)

    @opening(r"[ #]*((?:size +count|bytes +N) +.*busbw.*)", has=" algbw ")
    def header(self, line: Line, titles: str) -> None:
        if self._named:  # the lines above the table are missing
            self._model, self._named, self._ranks, self._sweep = self._named, None, set(), {}
        self._unnamed_tables += self._model == self._fallback
        self._columns = [_OLD_TITLES.get(title, title) for title in titles.split()]
        self._units = _METRICS | ({"time": "ms"} if titles.startswith("bytes") else {})
        above = self.line_before(line)
        is_in_place = above and re.search(r"# +in-place$", above.text)  # rccl-tests can leave one half out
        self._placements = _PLACEMENTS[1:] if is_in_place else _PLACEMENTS

    @rule(r" *(\d+ +\d+ +[a-z].*)")
    def row(self, line: Line, text: str) -> None:
        columns, cells = self._columns, text.split()
        timed = [n for n, name in enumerate(columns) if name in ("time", "cputime")]
        if not timed:
            return
        if "redop" in columns and len(cells) == len(columns) - 1 and re.fullmatch(NUMBER, cells[3]):
            cells.insert(3, "none")  # older versions leave it blank
        if columns[-1] == "timestamp":
            columns, cells = columns[:-1], cells[: len(columns) - 1]
        numbers = [cell for name, cell in zip(columns, cells, strict=False) if name in _METRICS]
        if len(cells) != len(columns) or not all(map(_FIGURE.fullmatch, numbers)):
            self.warn(line, "skipped a row that other output has broken up")
            return
        params = _params(dict(zip(columns[: timed[0]], cells, strict=False)), len(self._ranks))
        for placement, start, end in zip(self._placements, timed, [*timed[1:], None], strict=False):
            half = dict(zip(columns[start:end], cells[start:end], strict=True))
            case = self._case(params | {"placement": placement})
            if half.get("#wrong", "0") not in ("0", "N/A") or half.get("error", "").endswith("*"):
                self.report_failure(line, case, "wrong_results")
                continue
            figures = {name: float(half[name]) for name in _METRICS if half.get(name, "N/A") != "N/A"}
            self._add(line, case, figures)

    def _case(self, params: Mapping[str, object]) -> Case:
        """Older versions do not print the collective's name, so each of their tables may be another one."""
        case = Case(self._model, Labels(params))
        return case.detailed(table=self._unnamed_tables) if self._model == self._fallback else case

    def _add(self, line: Line, case: Case, figures: Mapping[str, float], form: str | None = None) -> None:
        units = _METRICS if form else self._units
        for name, value in figures.items():
            # Small messages have a bandwidth of 0.00, which says nothing that the time does not.
            if abs(value) > _PRINTED_AS_ZERO:
                self.report(line, case, name, value, unit=units[name], form=form)

    @rule(_FAILED, has=("Test NCCL", "Test CUDA", "Test HIP", "Test timeout", "Out of bounds values"))
    def failure(self, line: Line) -> None:
        self.report_failure(line, self._case({}))
        self.close()

    @rule(rf"[ #]*Avg bus bandwidth *: ({NUMBER})(?: OK| (FAILED))?")
    def average(self, line: Line, bandwidth: str, failed: str | None) -> None:
        case = self._case(self._sweep | {"ranks": len(self._ranks) or None})
        self.report(line, case, "avg_busbw", float(bandwidth), unit="GB/s")
        if failed:  # against NCCL_TESTS_MIN_BW
            self.report_failure(line, case, "too_slow")
        self.close()

    @document("nccl_version", "args", "config", has='"minimum_bytes"')
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        config, program = record["config"], PureWindowsPath(record["args"][0]).name
        named = re.fullmatch(r"(\w+)_perf(?:_mpi)?", program)
        model = named[1] if named else self._fallback
        # It lists the first device of each process.
        ranks = len(config["devices"]) * config["nthreads"] * config["ngpus"]
        at = self._showing("config", config)
        for result in record.get("results", ()):
            at, params = self._showing("size", result), _params(result, ranks)
            for placement in _PLACEMENTS:
                case = Case(model, Labels(params | {"placement": placement}))
                half = result.get(placement.replace("-", "_")) or {}
                if half.get("nwrong"):
                    self.report_failure(at, case, "wrong_results", form="json")
                    continue
                figures = {title: float(half[key]) for key, title in _TITLES_OF_KEYS.items() if key in half}
                self._add(at, case, figures, form="json")
        if "out_of_bounds" not in record or record["out_of_bounds"]["count"]:
            self.report_failure(at, Case(model), form="json")
        else:
            sweep = {"min_size": config["minimum_bytes"], "max_size": config["maximum_bytes"], "ranks": ranks}
            self._saved_average(record, Case(model, Labels(sweep)))
        self.state(time=time_of(record.get("start_time")), gpu=text_of(config["devices"][0], "device_info"))

    def _saved_average(self, record: dict[str, Any], case: Case) -> None:
        word = "bandwidth" if "average_bus_bandwidth" in record else "bandwidith"  # misspelt until 2026
        average = record[f"average_bus_{word}"]
        line = self._showing(word, average)
        self.report(line, case, "avg_busbw", float(average[word]), unit="GB/s", form="json")
        if average["okay"] == "false":
            self.report_failure(line, case, "too_slow", form="json")

    def _showing(self, key: str, part: object) -> Line:
        """The file is one line that holds the run's environment, which must not become a row's text."""
        line = self.line_of(key)
        return Line(line.number, json.dumps(part), line.stamp)


def _params(cells: Mapping[str, object], ranks: int) -> dict[str, object]:
    stated = {name: str(cells[name]).strip() for name in ("redop", "root") if name in cells}
    chosen = {name: value for name, value in stated.items() if value not in ("", "none", "-1")}
    return {"size": cells["size"], "type": cells.get("type"), "ranks": ranks or None, **chosen}
