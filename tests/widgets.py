"""The format of a made-up tool, which uses the whole interface."""

import polars as pl

from logscan.core.labels import labels_column
from logscan.core.records import Job
from logscan.parsers.format import NUMBER, Format, dense, document, opening, rule


class Widgets(Format):
    name, version = "widgets", 1

    @opening(r"=+ Widgets, size (\d+) =+")
    def header(self, line, size):
        self.size = size

    @rule(rf"(\w+) took ({NUMBER}) (ms|s)")
    def row(self, line, name, time, unit):
        self.sample(line, name, "time", float(time), unit=unit, params={"size": self.size})

    @rule(r"(\w+) broke")
    def broke(self, line, name):
        self.fail(line, name, "failed", params={"size": self.size})

    @opening(r" +spun for (\d+) s")
    def wrapped(self, line, time):
        self.add(line, self.line_before(line).text, "time", float(time), unit="s")

    @dense(r"Gadget(?P<model>\w+)/(?P<size>\d+) (?P<value>\d+) (?P<unit>\w+)")
    def gadgets(self, rows):
        params = labels_column({"size": pl.col("size")})
        self.add_frame(rows.with_columns(metric=pl.lit("time"), params=params))

    @document("widget_times", "size")
    def saved(self, line, record):
        self.state(gpu=record.get("gpu"))
        for name, times in record["widget_times"].items():
            params = {"size": record["size"]}
            self.add(self.line_of(name), name, "time", samples=times, unit="ms", params=params)

    @document("widget_history")
    def history(self, line, record):
        for commit, time in record["widget_history"].items():
            with self.other_job(commit, Job(commit=commit)):
                self.add(self.line_of(commit), "cut", "time", time, unit="ms")
