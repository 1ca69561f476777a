"""Hugging Face's Trainer: its "train metrics" block, the dict that it logs, and its JSON files."""

import math
import re
from functools import lru_cache
from typing import Any

from ...core.records import Work
from ...core.resolution import last_digit
from ..format import NUMBER, Line, document, opening, rule
from ..rules import REACH
from .crashes import CrashWatch, Ending

_UNITS = {
    "runtime": "s",
    "samples_per_second": "samples/s",
    "steps_per_second": "steps/s",
    "tokens_per_second": "tok/s",
}
_as_result = lru_cache(maxsize=256)(re.compile(rf"(\w+?)_({'|'.join(_UNITS)})").fullmatch)
_ITEM = re.compile(rf"'(\w+)': '?({NUMBER})'?[,}}]")
_DIVERGED = re.compile(r"'train_loss': '?(?:nan|inf)\b")
_TOKEN_RATE = "train_tokens_per_second"
_MARK = "_samples_per_second"
# The block cuts a time off at hundredths, so it can lie a whole one below the dict's.
_BLOCK_RESOLUTION = 0.02
# Each node times the run by its own clock, so their summaries differ by more than rounding.
_COPY_TOLERANCE = 0.005


class HfTrainer(CrashWatch):
    name, version = "hf-trainer", 6

    def start(self) -> None:
        self._model = self.scan.model or self.name
        self._block_reach = 0  # the last line that can belong to the block
        self._in_block: set[str] = set()
        self._logged: dict[str, float] = {}  # from the latest dicts, which other ranks print again
        self._runs: list[Ending] = []  # those that printed no summary
        self._epoch: float | None = None  # while a run is under way
        self._epochs_run: float | None = None  # as the summary that is being read states them
        self._has_trained = self._has_diverged = False
        self._runtime = math.nan  # of the run that has just ended
        self._token_rate: tuple[Line, str] | None = None  # the latest step's, which is of the run so far

    @opening(r" *\*{5} \w+ metrics \*{5}", has=" metrics *****")
    def title(self, line: Line) -> None:
        self._end_training()
        self._logged, self._in_block, self._epochs_run = {}, set(), None
        self._block_reach = line.number + REACH

    @rule(rf" *(\w+) += +(?:(\d+) days?, )?(?:(\d+):(\d\d):)?({NUMBER})[A-Za-z]*")
    def row(
        self, line: Line, name: str, days: str | None, hours: str | None, minutes: str | None, number: str
    ) -> None:
        if line.number <= self._block_reach and self.is_first_rank(line):
            self._block_reach = line.number + REACH
            whole_minutes = 60 * (24 * int(days or 0) + int(hours or 0)) + int(minutes or 0)
            if name not in self._in_block:
                self._in_block.add(name)
                self._epochs_run = float(number) if name == "epoch" else self._epochs_run
                resolution = _BLOCK_RESOLUTION if minutes else last_digit(number)
                self._add(line, name, 60 * whole_minutes + float(number), resolution=resolution)

    @rule(r" *train_loss += +(?:nan|inf)")
    def diverged(self, line: Line) -> None:
        if not self._has_diverged:  # the dict, the block and each rank can all say so
            self._has_diverged = True
            self.fail(line, self._model, "nan_loss")

    def closed(self) -> None:
        self._end_training()
        self._block_reach = 0
        self._runtime = math.nan

    # A progress bar may share the line, and a notebook shows the dict within a TrainOutput.
    @opening(r"(?:.*[\]\s=])?(\{'.*_samples_per_second': .*\})(?:[\s)].*|\d+%\|.*)?", has=f"{_MARK}':")
    def logged(self, line: Line, items: str) -> None:
        self._block_reach, printed = 0, dict(_ITEM.findall(items))
        values = {name: float(number) for name, number in printed.items()}
        self._epochs_run = values.get("epoch")
        if runtime := values.get("train_runtime"):
            if self._epoch is not None:
                self._runs.pop()  # it outlived any error
            self._end_training()
            if math.isclose(runtime, self._runtime, rel_tol=_COPY_TOLERANCE):
                return
            self._runtime, self._has_trained = runtime, True
            if self._token_rate and _TOKEN_RATE not in printed:
                at, rate = self._token_rate
                self._add(at, _TOKEN_RATE, float(rate), resolution=last_digit(rate), form="dict")
            self._token_rate = None
        elif "epoch" in values and not self._has_trained:  # a short run may log nothing but evaluations
            self._note_progress(values["epoch"])
        if self.is_first_rank(line) and not values.items() <= self._logged.items():
            self._logged |= values
            if _DIVERGED.search(items):
                self.diverged(line)
            for name in filter(_as_result, printed):
                self._add(line, name, values[name], resolution=last_digit(printed[name]), form="dict")

    @opening(rf"(?:.*[\]\s])?\{{'loss': .*'epoch': '?({NUMBER}).*\}}.*", has="{'loss': ")
    def step(self, line: Line, epoch: str) -> None:
        self._note_progress(float(epoch))
        rate = dict(_ITEM.findall(line.text)).get(_TOKEN_RATE) if _TOKEN_RATE in line.text else None
        self._token_rate = (line, rate) if rate else None

    @rule(r".*(?:\b0%\| +\| 0/\d|\* Running training \*).*")
    def begins(self, line: Line) -> None:
        """A summary after this is no other node's copy of the one before."""
        self._runtime = math.nan

    def _note_progress(self, epoch: float) -> None:
        if self._epoch is None or epoch < self._epoch:
            self._runs.append(Ending())
        self._epoch, self._runtime = epoch, math.nan
        self.watch(self._runs[-1])

    def _end_training(self) -> None:
        self._epoch = None
        self.stop_watching()

    def finish(self) -> None:
        for line, status in filter(None, (run.failure for run in self._runs)):
            self.fail(line, self._model, status)

    @document("log_history", "global_step", has='"log_history"')
    def saved_state(self, line: Line, record: dict[str, Any]) -> None:
        latest_step: dict[str, Any] = {}
        for entry in record["log_history"]:
            if "loss" in entry:  # its time and its rate are those of the run so far
                latest_step = {name: value for name, value in entry.items() if name == _TOKEN_RATE}
                if "train_runtime" in entry:
                    self.line_of("train_runtime")  # so that the summary's is found after it
            else:
                self.saved(line, latest_step | entry if "train_runtime" in entry else entry)

    @document(f"train{_MARK}")
    @document(f"eval{_MARK}")
    @document(f"predict{_MARK}")
    @document(f"test{_MARK}")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        if not math.isfinite(float(record.get("train_loss") or 0)):
            self.diverged(self.line_of("train_loss"))
        self._epochs_run = record.get("epoch")
        for name in filter(_as_result, record):
            self._add(self.line_of(name), name, float(record[name]), form="json")

    def _add(self, line: Line, name: str, value: float, **described: Any) -> None:
        if (found := _as_result(name)) and not found[1].endswith("preparation"):
            if name == "train_runtime" and self._epochs_run:  # a rate does not depend on the run's length
                described["work"] = Work({"epochs": round(self._epochs_run, 2)})
            self.add(line, self._model, name, value, unit=_UNITS[found[2]], **described)
