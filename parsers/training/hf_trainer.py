"""Hugging Face's Trainer: its "train metrics" block, the dict that it logs, and its JSON files."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ..format import NUMBER, Format, Line, document, opening, rule

_UNITS = {
    "runtime": "s",
    "samples_per_second": "samples/s",
    "steps_per_second": "steps/s",
    "tokens_per_second": "tok/s",
}
_NAME = re.compile(rf"(\w+?)_({'|'.join(_UNITS)})")
_ITEM = re.compile(rf"'(\w+)': '?({NUMBER})'?[,}}]")
_DIVERGED = re.compile(r"'train_loss': '?(?:nan|inf)\b")
_MARK = "_samples_per_second"


class HfTrainer(Format):
    name, version = "hf-trainer", 1

    def start(self) -> None:
        self._model = self.scan.model or self.name
        self._block: dict[str, tuple[Line, float]] = {}
        self._rank: int | None = None
        self._logged: dict[str, float] = {}  # from the latest dicts, which a block prints again

    @opening(r" *\*{5} \w+ metrics \*{5}", has=" metrics *****")
    def title(self, line: Line) -> None:
        self.closed()

    @rule(rf" *(\w+) += +(?:(\d+) days?, )?(?:(\d+):(\d\d):)?({NUMBER})[A-Za-z]*")
    def row(
        self, line: Line, name: str, days: str | None, hours: str | None, minutes: str | None, number: str
    ) -> None:
        if self._is_first_rank(line):
            whole_minutes = 60 * (24 * int(days or 0) + int(hours or 0)) + int(minutes or 0)
            self._block[name] = line, 60 * whole_minutes + float(number)

    def closed(self) -> None:
        for name, (line, value) in self._block.items():
            if not math.isclose(self._logged.pop(name, math.nan), value, rel_tol=0.002, abs_tol=0.011):
                self._add(line, {name: value})
        self._block = {}

    # A progress bar may share the line.
    @opening(r"(?:.*[\]\s])?(\{'.*_samples_per_second': .*\})(?:\s.*)?", has=f"{_MARK}':")
    def logged(self, line: Line, items: str) -> None:
        self.close()
        values = {name: float(number) for name, number in _ITEM.findall(items)}
        if self._is_first_rank(line) and not values.items() <= self._logged.items():
            self._logged |= values
            if _DIVERGED.search(items):
                self.fail(line, self._model, "nan_loss")
            self._add(line, values)

    @document("log_history", "global_step", has='"log_history"')
    def saved_state(self, line: Line, record: dict[str, Any]) -> None:
        for entry in record["log_history"]:
            self.saved(line, entry)

    @document(f"train{_MARK}")
    @document(f"eval{_MARK}")
    @document(f"predict{_MARK}")
    @document(f"test{_MARK}")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        for name in filter(_NAME.fullmatch, record):
            self._add(self.line_of(name), {name: float(record[name])})

    def _is_first_rank(self, line: Line) -> bool:
        self._rank = line.rank if self._rank is None else self._rank
        return line.rank in (None, self._rank)

    def _add(self, line: Line, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if (found := _NAME.fullmatch(name)) and not found[1].endswith("preparation"):
                self.add(line, self._model, name, value, unit=_UNITS[found[2]])
