"""The interface that formats are written with, on a made-up tool."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from parsed import measurements, parse, stamped
from rule_checks import check_rules
from widgets import Widgets

from logscan.core.config import Pattern
from logscan.core.flat_keys import with_flat_keys
from logscan.parsers.format import Format, dense, opening, rule
from logscan.parsers.registry import BUILT_IN, FRAMING
from logscan.parsers.results import to_frame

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
    assert with_flat_keys(to_frame(log.jobs)).select(
        "line", "model", "value", "direction", "params"
    ).rows() == [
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
        ('{"size": 1, "gpu": 100, "widget_times": {"a": [1]}}', "it has 100 where text should be"),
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
def test_the_check_of_rules_finds_one_that_can_never_fire(decorator):
    broken = type("Broken", (Format,), {"name": "broken", "row": decorator(lambda self, line, number: None)})
    with pytest.raises(AssertionError, match="can never fire"):
        check_rules(broken.rules)


@pytest.mark.parametrize("kind", BUILT_IN, ids=lambda kind: kind.name)
def test_every_built_in_rule_can_fire(kind):
    assert kind.rules
    check_rules(kind.rules)


@pytest.mark.parametrize("crowded", [0, 2000])
def test_a_result_that_a_users_pattern_reads_stays_the_patterns_alone(crowded, monkeypatch):
    monkeypatch.setattr("logscan.parsers.prefilter.CROWDED", crowded)
    mine = [
        Pattern(name="mine", regex=r"(?P<model>cut) took (?P<value>\S+) (?P<unit>\w+)"),
        Pattern(name="small", regex=r"(?P<model>GadgetA)/1 (?P<value>\d+)", unit="ms"),
        Pattern(name="time", regex=r"^(?P<model>top) (?P<value>\d+)", unit="s"),
    ]
    log = TEXT + "sew took 2 ms\nGadgetA/1 250 ms\nGadgetA/2 250 ms\ntop 4\ntop\n  spun for 3 s\n"
    both = measurements(log, formats=FORMATS, patterns=mine)
    alone = measurements(log, formats=FRAMING, patterns=mine)
    assert [(m.model, m.metric, m.value) for m in both if not m.suite] == [
        (m.model, m.metric, m.value) for m in alone
    ]
    assert [(m.model, m.params.describe()) for m in both if m.suite] == [("sew", "size=8"), ("A", "size=2")]


def test_json_is_read_through_prefixes_and_across_blocks(monkeypatch):
    monkeypatch.setattr("logscan.parsers.blocks.BLOCK_BYTES", 200)
    lines = json.dumps(SAVED, indent=2).splitlines()
    for padding in range(0, 200, 10):
        assert read("x" * padding + "\n" + "".join(f"[rank0]: {line}\nnoise\n" for line in lines)) == [ROW]


def test_a_format_installs_from_a_separate_package(cli, tmp_path, monkeypatch):
    source = tmp_path / "source"
    source.mkdir()
    shutil.copy(Path(__file__).with_name("widgets.py"), source / "logscan_widgets.py")
    (source / "pyproject.toml").write_text("""
        [project]
        name = "logscan-widgets"
        version = "1"
        entry-points."logscan.formats".widgets = "logscan_widgets:Widgets"
    """)
    build = "import setuptools.build_meta as backend; backend.build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (tmp_path / "1.log").write_text(TEXT)
    shutil.unpack_archive(next(source.glob("*.whl")), tmp_path / "site", "zip")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}{os.pathsep}{os.environ['PYTHONPATH']}")
    [row] = cli.json("parse", "1.log")
    assert (row["value"], row["unit"], row["params"], row["samples"]) == (4, "ms", {"size": "8"}, [2, 4, 9])
