"""MLPerf Training's MLLOG events: the time to train, and the throughput along the way."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from statistics import median

from ..format import Line, opening
from .mllog import MLLOG, event_in
from .runs import BenchmarkRun, RunFormat

_EVENTS = re.compile(r"submission_benchmark|global_batch_size|run_start|run_stop|throughput|tracked_stats")
_TRACKED = {
    "throughput": ("throughput", "samples/s"),
    "imgs_sec": ("throughput", "samples/s"),
    "train_step_time": ("step_time", "s"),
}


class MlperfTraining(RunFormat):
    may_omit = "batch_size"
    name, version = "mlperf-training", 2

    def start(self) -> None:
        self.run = None
        self.began: float | None = None
        self.ranks: dict[str, int | None] = {}  # the one that is listened to, for each key
        self.steps: defaultdict[str, list[tuple[Line, float]]] = defaultdict(list)

    @opening(MLLOG, has=":::MLLOG")
    def event(self, line: Line) -> None:
        if not (event := event_in(line, _EVENTS)):
            return
        key, value, rank = event["key"], event["value"], line.rank
        if self.ranks.setdefault(key, rank) != rank:
            return
        is_setup = key in ("submission_benchmark", "global_batch_size", "run_start")
        if self.run and is_setup and (self.run.status or (self.steps and key == "run_start" and self.began)):
            model = self.run.model
            self.finish()
            self.run = BenchmarkRun(line, self.name, model=model)
        run = self.run = self.run or BenchmarkRun(line, self.name)
        if key == "submission_benchmark":
            run.model = str(value)
        elif key == "global_batch_size":
            run.settings["batch_size"] = int(value)
        elif key == "run_start":
            self.began = self.began or event["time_ms"] / 1000
            self.state(time=datetime.fromtimestamp(0, UTC) + timedelta(seconds=self.began))
        elif key == "run_stop":
            status = str(event["metadata"].get("status", "success"))
            run.status = run.status or (line, "pass" if status == "success" else status)
            if self.began and status == "success":  # a run that was given up says nothing of the time
                run.read(line, "time_to_train", round(event["time_ms"] / 1000 - self.began, 3), "s")
        elif key == "throughput":
            self.steps["logged"].append((line, float(value)))
        else:
            for name in _TRACKED.keys() & value.keys():
                self.steps[name].append((line, float(value[name])))

    def finish(self) -> None:
        run, steps, began = self.run, self.steps, self.began
        self.start()
        if not run:
            return
        # Some benchmarks log the same throughput twice, and the first found is kept.
        for name, (metric, unit) in ({"logged": _TRACKED["throughput"]} | _TRACKED).items():
            if values := [value for _, value in steps[name]]:
                run.read(steps[name][0][0], metric, median(values), unit, values)
        if (run.figures or began) and not run.status:
            self.warn(run.line, "the run has no run_stop event, so it may be cut off")
        self.report(run)
