"""nccl-tests and rccl-tests: a table of message sizes, each timed out of place and in place."""

import re
from collections.abc import Sequence

from ...records import Measurement
from ..format import NUMBER, Format, Line, opening, rule

_METRICS = {"time": "us", "cputime": "us", "algbw": "GB/s", "busbw": "GB/s"}
# The titles until 2019, when times were in ms.
_OLD_TITLES = {"bytes": "size", "op": "redop"}
_PLACEMENTS = ("out-of-place", "in-place")
_COLLECTIVES = (
    "all_reduce|all_gather|reduce_scatter|alltoallv?|broadcast|reduce|gather|scatter|sendrecv|hypercube"
)


class NcclTests(Format):
    name, version = "nccl-tests", 2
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
        self._rows: list[Measurement] = []

    @opening(
        rf"(?:.*[ /])?({_COLLECTIVES})_perf(?:_mpi)?(?: -.*)?",
        has=["_perf -", "_perf_mpi -"],
    )
    @opening(r" *# Collective test starting: (\w+)_perf", has="test starting: ")
    def command(self, line: Line, collective: str) -> None:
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
        numbers = (cell for name, cell in zip(columns, cells, strict=False) if name in _METRICS)
        if len(cells) != len(columns) or not all(re.fullmatch(rf"{NUMBER}|N/A", cell) for cell in numbers):
            self.warn(line, "skipped a row that other output has broken up")
            return
        case = dict(zip(columns[: timed[0]], cells, strict=False))
        params = {"size": case["size"], "type": case.get("type"), "ranks": len(self._ranks) or None}
        params |= {
            name: case[name] for name in ("redop", "root") if case.get(name, "none") not in ("none", "-1")
        }
        for placement, start, end in zip(self._placements, timed, [*timed[1:], None], strict=False):
            half = dict(zip(columns[start:end], cells[start:end], strict=True))
            self._add(line, half, params | {"placement": placement})

    def _add(self, line: Line, cells: dict[str, str], params: dict[str, object]) -> None:
        if cells.get("#wrong", "0") not in ("0", "N/A") or cells.get("error", "").endswith("*"):
            self.fail(line, self._model, "wrong_results", params=params)
            return
        for name, unit in self._units.items():
            # Small messages have a bandwidth of 0.00, which says nothing that the time does not.
            if cells.get(name, "N/A") != "N/A" and float(cells[name]) > 0:
                self._rows.append(
                    self.add(line, self._model, name, float(cells[name]), unit=unit, params=params)
                )

    @rule(r".*(?:Test (?:NCCL|CUDA|HIP) failure|Test timeout|Out of bounds values *: \d+ FAILED).*")
    def failure(self, line: Line) -> None:
        self.fail(line, self._model, "failed")
        self.close()

    @rule(rf"[ #]*Avg bus bandwidth *: ({NUMBER})(?: OK| (FAILED))?")
    def average(self, line: Line, bandwidth: str, failed: str | None) -> None:
        params = self._sweep | {"ranks": len(self._ranks) or None}
        self._rows.append(
            self.add(line, self._model, "avg_busbw", float(bandwidth), unit="GB/s", params=params)
        )
        if failed:  # against NCCL_TESTS_MIN_BW
            self.fail(line, self._model, "too_slow", params=params)
        self.close()

    def finish(self) -> None:
        # Older versions do not print the collective's name. A table can repeat its smallest sizes.
        unnamed = [row for row in self._rows if row.model == self._fallback and row.params.get("size") != "0"]
        if self._unnamed_tables > 1:
            self.keep_apart(unnamed, "Print each command before it runs, as `set -x` does,")
