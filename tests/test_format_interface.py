"""The interface that formats are written with, on a made-up tool."""

import json

import polars as pl
import pytest
from parsed import measurements, parse, stamped

from logscan.params import params_column
from logscan.parsers.format import NUMBER, Format, dense, document, opening, rule
from logscan.parsers.registry import FRAMING
from logscan.parsers.results import to_frame
from logscan.parsers.rules import RuleError
from logscan.records import Job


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
        params = params_column({"size": pl.col("size")})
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


FORMATS = (*FRAMING, Widgets)
TEXT = "== Widgets, size 8 ==\ncut took 2 ms\nnoise\ncut took 0.004 s\ncut took 9 ms\n"
SAVED = {"gpu": "H100", "size": 8, "widget_times": {"cut": [2, 4, 9]}}
ROW = ("cut", "time", 4.0, "ms", "lower", {"size": "8"}, [2, 4, 9], "widgets")


def read(text):
    found = measurements(text, formats=FORMATS)
    return [
        (m.model, m.metric, m.status or m.value, m.unit, m.direction, m.params, m.samples, m.suite)
        for m in found
    ]


@pytest.mark.parametrize("text", [TEXT, json.dumps(SAVED), json.dumps([SAVED], indent=2)])
def test_text_and_json_give_the_same_row_alone_or_in_a_log(text):
    assert read(text) == read(stamped(f"before\n{text}\nafter")) == [ROW]


@pytest.mark.parametrize(
    "prefix",
    [
        "[rank0]:",
        "  3: ",
        "[worker :0] ",
        "(EngineCore_0 pid=12) INFO 05-02 10:00:00 [bench.py:12] ",
        "bench-1  | ",
        "1: 2025-03-04 00:44:44,441 - root - INFO - \x1b[36m",
        "[07/07/2026-02:11:26] [I] ",
    ],
)
def test_lines_are_read_through_prefixes(prefix):
    assert read("".join(prefix + line for line in TEXT.splitlines(keepends=True))) == [ROW]


def test_rules_run_only_within_reach_of_an_opening_line():
    assert read("cut took 2 ms\n" + TEXT + "noise\n" * 51 + "cut took 7 ms\n") == [ROW]


def test_a_cut_off_file_gives_no_wrong_row():
    text = "GadgetA/1 250 ms\n"
    for end in range(len(text)):
        assert read(text[:end]) == []
    assert "may be cut off" in parse(text[:-2], formats=FORMATS).warnings[0]


def test_dense_lines_and_single_rows_come_in_the_order_of_the_file():
    log = parse("GadgetA/1 250 ms\na long name\n  spun for 3 s\nGadgetA/2 1 s\n", formats=FORMATS)
    assert to_frame(log.jobs).select("line", "model", "value", "direction", "params").rows() == [
        (1, "A", 250, "lower", '{"size":"1"}'),
        (3, "a long name", 3, "lower", None),
        (4, "A", 1, "lower", '{"size":"2"}'),
    ]


def test_a_format_states_facts_and_other_jobs():
    log = parse(f'{json.dumps(SAVED)}\n{{"widget_history": {{"a1": 1, "b2": 2}}}}\n', formats=FORMATS)
    assert [(j.part, j.job.commit, j.job.gpu, j.count) for j in log.jobs] == [
        ("", None, "H100", 1),
        ("a1", "a1", None, 1),
        ("b2", "b2", None, 1),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (json.dumps(SAVED, indent=1)[:-9], "its JSON is cut off"),
        ('{"size": 1, "widget_times": {"a": [1], "b": []}}', "b has no value"),
        ('{"size": 1, "widget_times": 3}', "it is not laid out as expected"),
    ],
)
def test_what_cannot_be_read_names_the_format_and_gives_no_rows(text, reason):
    log = parse(text, formats=FORMATS)
    assert f"line 1: this looks like widgets, but cannot be read: {reason}" in log.warnings[0]
    assert not log.jobs[0].count


@pytest.mark.parametrize(
    "decorator",
    [
        opening(r"(\d+)"),
        opening(r"took (\d+)", has="spent"),
        opening(r"took (\d+)", starts=["spent"]),
        opening(r"took (\d+) ms", ends=["0 us"]),
        opening(r"took (\d+) "),
        opening(r"took\n(\d+)"),
        opening(r"took (\d+) (ms)"),
        rule(r"took (\d+)"),
        dense(r"took (?=\d)"),
    ],
)
def test_a_rule_that_can_never_fire_is_an_error_when_it_is_defined(decorator):
    with pytest.raises(RuleError, match="can never fire"):
        type("Broken", (Format,), {"name": "broken", "row": decorator(lambda self, line, number: None)})
