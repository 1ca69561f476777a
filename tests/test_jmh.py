"""JMH's console output, table and JSON."""

import csv
import io
import re

import pytest
from tool_outputs import figures, label, parsed, results, rows_of, series, text_of

from logscan.parsers.files import parse_file


@pytest.mark.parametrize("mark", ".,")
def test_jmh_gives_scores_samples_and_failures(mark):
    text = re.sub(r"(?<=\d)\.(?=\d{3}\b|9%)", mark, text_of("jmh.txt"))
    read = "Codec.read benchmark_mode=avgt package=org.toy.{} size=64 text=a, b"
    assert figures(rows_of(text)) == [
        (
            "Queue.broken benchmark_mode=avgt package=org.toy.xml run_status",
            None,
            "failed",
            "status",
            "higher",
            None,
        ),
        (
            "Queue.offer benchmark_mode=thrpt package=org.toy.xml threads=4 throughput",
            2100,
            None,
            "ops/ms",
            "higher",
            [2000, 2100, 2200],
        ),
        (read.format("json") + " time", 12.4, None, "us/op", "lower", [12.3, 12.4, 12.5]),
        (read.format("json") + " gc.alloc.rate", 812.5, None, "MB/sec", None, None),
        (read.format("json") + " gc.alloc.rate.norm", 64, None, "B/op", "lower", None),
        (read.format("xml") + " time", 40.2, None, "us/op", "lower", [40.1, 40.2, 40.3]),
    ]
    stopped = results(text.partition("# Run complete")[0])
    assert stopped == {name: result for name, result in results(text).items() if " gc." not in name}


def test_jmhs_table_alone_gives_modes_percentiles_and_no_approximate_score():
    table = """\
Benchmark           (a)  (b)    Mode  Cnt   Score   Error  Units
A.run                      2    avgt        3,039          ms/op
A.run                      2  sample  900   3,699 ? 0,005  ms/op
A.run:run·p0.99            2  sample        6,644          ms/op
A.fast                1    2    avgt    5  ≈ 10⁻⁴          ms/op
"""
    assert results(table) == {
        "A.run b=2 benchmark_mode=avgt time": (3.039, "ms/op"),
        "A.run b=2 benchmark_mode=sample time": (3.699, "ms/op"),
        "A.run b=2 benchmark_mode=sample p0.99": (6.644, "ms/op"),
    }
    assert "skipped A.fast" in parsed(table).warnings[0]


def test_modes_that_run_apart_never_share_a_series():
    table = "Benchmark  Mode  Cnt  Score  Error  Units\nA.run  {}  5  3.039  ms/op\n"
    assert [label(*rows_of(table.format(mode))) for mode in ("avgt", "sample", "ss")] == [
        "A.run benchmark_mode=avgt time",
        "A.run benchmark_mode=sample time",
        "A.run benchmark_mode=ss time",
    ]


def test_the_iterations_of_jmhs_warm_up_forks_are_no_samples():
    text = (
        "# Benchmark mode: Average time, time/op\n# Benchmark: a.Sort.run\n"
        "# Warmup Fork: 1 of 1\nIteration   1: 9.000 ms/op\n"
        "# Fork: 1 of 1\nIteration   1: 1.000 ms/op\nIteration   2: 2.000 ms/op\n  1.500 ms/op\n"
    )
    (row,) = parse_file([text.encode()]).jobs[0].measurements
    assert row.samples == [1, 2]


def test_the_recorded_run_gives_groups_modes_and_a_failure_part_way():
    found, saved = results("jmh-after.txt", package="toy"), results("jmh-after.json", package="toy")
    assert found["Toy.broken benchmark_mode=avgt run_status"] == "failed"
    assert found["Toy.pair benchmark_mode=avgt threads=2 write"] == (1.633, "us/op")
    assert found["Toy.modes benchmark_mode=ss time"] == (42.375, "us/op")
    assert found.keys() ^ saved.keys() == {
        "Toy.broken benchmark_mode=avgt run_status",
        "Toy.tiny benchmark_mode=avgt time",
    }
    assert "skipped Toy.tiny" in parsed("jmh-after.txt").warnings[0]


def test_a_german_run_gives_the_samples_of_its_json():
    printed, saved = (rows_of(f"jmh-german.{kind}")[0] for kind in ("txt", "json"))
    assert printed.samples == pytest.approx(saved.samples) and len(saved.samples) == 5


@pytest.mark.parametrize("name", ["jmh-before.txt", "jmh-before.json"])
@pytest.mark.parametrize(("one", "other"), [("17.0.15", "21.0.1"), ("-Dfile.encoding=UTF-8", "-Xint")])
def test_runs_on_two_virtual_machines_stay_apart(name, one, other):
    text = text_of(name)
    assert [row.params.get("position") for row in rows_of(text + text.replace(one, other))] == [None, "2"]
    assert [label(row) for row in rows_of(text + text)] == [
        "Toy.slowed benchmark_mode=avgt package=toy time"
    ] * 2


def test_a_score_too_small_to_print_does_not_rename_its_namesake():
    table = (
        "Benchmark  Mode  Cnt  Score  Error  Units\nA.run  thrpt  9000.000  ops/s\nA.run  avgt  {}  s/op\n"
    )
    assert label(rows_of(table.format("≈ 10⁻⁴"))[0]) == label(rows_of(table.format("0.001"))[0])


def test_the_csv_gives_the_series_of_the_json():
    assert series(rows_of("jmh-modes.csv")) == series(
        row for row in rows_of("jmh-after.json") if row.model in ("Toy.sized", "Toy.modes", "Toy.pair")
    )
    assert results("jmh-modes.csv")[
        "Toy.sized benchmark_mode=thrpt package=toy size=64 text=a, b threads=2 throughput"
    ] == (
        43491.156491,
        "ops/ms",
    )
    german = re.sub(r'(?<=[\d"N]),(?! )|(?<=,),', ";", text_of("jmh-modes.csv"))
    assert results(re.sub(r"(?<=\d)\.(?=\d{6}|9%)", ",", german)) == results("jmh-modes.csv")
    cut = text_of("jmh-modes.csv").partition("4096")[0] + "40"
    assert len(rows_of(cut)) == 1


def test_rows_without_their_header_are_read_unless_they_have_params():
    row = "o.e.Codec.read  {}thrpt   25  5120.250 ± 12.125  ops/s\n"
    assert results(row.format("")) == {"Codec.read benchmark_mode=thrpt throughput": (5120.25, "ops/s")}
    with_param = parsed(row.format("64  "))
    assert not with_param.jobs[0].count
    assert "header, which names its params, is missing" in with_param.warnings[0]


@pytest.mark.parametrize("separator", ",;\t")
def test_its_csv_is_the_same_after_a_spreadsheet_has_saved_it(separator):
    original, saved = text_of("jmh-modes.csv"), io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(csv.reader(original.splitlines()))
    assert results(saved.getvalue()) == results(original) != {}
