"""The JSON that github-action-benchmark takes from any tool: a list of names, units and values."""

import re
from typing import Any

from ...core.metrics import Direction
from ...core.units import direction_of
from ..format import Line, document
from .action_entries import CUSTOM_SUITE, bench_of, plain_entry
from .cases import BenchmarkTool

_KEYS = {"name", "unit", "value", "range", "extra", "biggerIsBetter"}
_BETTER = re.compile(r"(?:(bigger|higher|larger|more)|smaller|lower|less)[\W_]?is[\W_]?better", re.IGNORECASE)


class ActionCustom(BenchmarkTool):
    may_omit = "chart"
    name, version = "github-action-benchmark-custom", 2

    def start(self) -> None:
        self._records: list[tuple[Line, dict[str, Any]]] = []

    @document("unit", "name", "value")
    def result(self, line: Line, record: dict[str, Any]) -> None:
        self._records.append((self.line_of(record["name"]), record))

    def finish(self) -> None:
        # Objects that all have other keys, such as a time or a commit, are the rows of a table.
        if any(record.keys() <= _KEYS for _, record in self._records):
            for line, record in self._records:
                bench = bench_of(line, record)
                direction = _direction(record.get("biggerIsBetter"), bench.name, bench.extra, self.file_name)
                entry = plain_entry(bench, CUSTOM_SUITE, direction or direction_of(bench.name, bench.unit))
                self.report(line, entry.case, entry.metric, entry.result, **entry.described)


def _direction(is_bigger_better: object, *texts: str) -> Direction | None:
    """The action is told this in the workflow, so the file seldom says. Then the unit or name decides."""
    if isinstance(is_bigger_better, bool):
        return "higher" if is_bigger_better else "lower"
    said = next(filter(None, map(_BETTER.search, texts)), None)
    return None if not said else "higher" if said[1] else "lower"
