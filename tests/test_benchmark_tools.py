"""What holds for every general benchmark tool. Each also has a file of its own."""

import random
import re
from pathlib import Path

import pytest
from parsed import stamped
from tool_outputs import FILES, RECORDED, continued, figures, label, parsed, results, rows_of, series, text_of

import logscan
from logscan.core.units import convert

TEXTS = [name for name in FILES if name.endswith(".txt") and not name.startswith("pytest")]
JSONS = [name for name in FILES if name.endswith(".json")]
# Of a score too small, and of failures that name no benchmark.
WARNED = ("jmh-after.txt", "criterion-bencher.txt", "libtest-aborted.txt")


@pytest.mark.parametrize(
    "run",
    [
        *("go.txt", "google.txt", "google.json", "criterion.txt", "libtest.txt", "catch2.txt", "asv.txt"),
        *("hyperfine.txt", "hyperfine.json", "pyperf.txt", "pyperf.json", "pytest.txt", "pytest.json"),
        *("jmh.txt", "jmh.json"),
    ],
)
def test_compare_finds_the_known_slowdown(run, store):
    before, after = (RECORDED / run.replace(".", f"-{side}.") for side in ("before", "after"))
    slowed = [
        result.verdict
        for result in logscan.compare(before, after).results
        if "slowed" in result.model.lower()
        and result.metric in ("time", "latency_ms")
        and "other" not in result.series.params.describe()
    ]
    # These print no samples, and slowed by under 1.8 times, as two jobs on shared runners can by chance.
    assert slowed == ["suspect" if run in ("criterion.txt", "hyperfine.txt", "pyperf.txt") else "regression"]


@pytest.mark.parametrize(
    "stem",
    [
        "google-after",
        "hyperfine-after",
        "hyperfine-scan",
        "hyperfine-ignored",
        "pyperf-after",
        "pytest-after",
        "jmh",
        "jmh-german",
        "dotnet",
    ],
)
def test_text_and_json_give_the_same_series_and_values(stem):
    printed, saved = rows_of(f"{stem}.txt"), rows_of(f"{stem}.json")
    if stem == "jmh":  # its JSON leaves out a benchmark that failed
        printed = [row for row in printed if not row.status]
    assert continued(printed, saved) == len(series(printed)) == len(series(saved)) > 0
    for ours, exact in zip(sorted(printed, key=label), sorted(saved, key=label), strict=True):
        assert ours.status == exact.status
        assert ours.status or convert(ours.value, ours.unit, exact.unit) == pytest.approx(
            exact.value, rel=0.03
        )


@pytest.mark.parametrize("stem", ["google-after", "hyperfine-scan", "pyperf-after", "pytest-after", "dotnet"])
def test_a_log_that_also_shows_the_json_gives_each_result_once(stem):
    log = stamped(text_of(f"{stem}.txt") + text_of(f"{stem}.json"))
    assert sorted(figures(rows_of(log)), key=str) == sorted(figures(rows_of(f"{stem}.json")), key=str)


@pytest.mark.parametrize("name", [*TEXTS, *JSONS])
def test_a_ci_log_or_a_saved_copy_gives_the_same_rows(name):
    text, expected = text_of(name), figures(rows_of(name))
    assert expected and len(parsed(name).warnings) == (name in WARNED)
    log = stamped(f"+ make bench\n{text}\nCleaning up\n")
    for copy in (log, text.replace("\n", "\r\n"), text.encode("utf-16"), text.encode("utf-8-sig")):
        assert figures(rows_of(copy)) == expected
    # These count as one line, so rows may come in another order.
    assert sorted(figures(rows_of(text.replace("\n", "\r"))), key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("prefix", ["[info] ", "bench-1  | "])
def test_a_launchers_prefix_is_no_part_of_a_name(name, prefix):
    log = "".join(f"{prefix}{line}\n" for line in text_of(name).splitlines())
    assert figures(rows_of(log)) == figures(rows_of(name))


@pytest.mark.parametrize("name", [name for name in TEXTS if "before" not in name])
def test_cut_off_text_gives_no_wrong_row(name):
    data, rng = FILES[name].read_bytes(), random.Random(name)
    whole = rows_of(name)
    ends = [found.end() for found in re.finditer(rb"\n", data)]
    # Most faults lie near the end of a result's line.
    cuts = [ends[row.line - 1] - rng.randrange(14) for row in rng.choices(whole, k=25)]
    for cut in {*cuts, *rng.sample(range(len(data)), 10)}:
        for row in rows_of(data[:cut]):
            assert any(
                (row.model, row.metric, row.value, row.status, row.unit)
                == (one.model, one.metric, one.value, one.status, one.unit)
                and row.params == one.params
                for one in whole
            ), (data[:cut][-120:], row)


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("google-after.json", "google-benchmark"),
        ("hyperfine-after.json", "hyperfine"),
        ("pyperf-after.json", "pyperf"),
        ("pytest-after.json", "pytest-benchmark"),
        ("jmh.json", "jmh"),
        ("dotnet.json", "benchmarkdotnet"),
    ],
)
def test_cut_off_json_says_what_it_looks_like(name, tool):
    text, whole = text_of(name), figures(rows_of(name))
    for cut in random.Random(name).sample(range(len(text) // 2, len(text) - 5), 4):
        found = parsed(text[:cut])
        assert f"looks like {tool}" in " ".join(found.warnings)
        assert all(row in whole for job in found.jobs for row in figures(job.measurements))


def test_json_with_comments_resembles_no_format_for_a_common_key_or_two():
    assert not parsed('{\n  "name": "app", // its package\n  "scripts": {"test": "jest"}\n}\n').warnings


def test_json_of_another_layout_says_what_it_lacks():
    found = parsed(text_of("jmh.json").replace("scoreUnit", "units"))
    assert "looks like jmh, but cannot be read: it has no 'scoreUnit'" in found.warnings[0]


def test_ordinary_build_and_test_output_gives_nothing():
    log = """\
dpkg: warning: files list file missing
cpu: 500m
[ 50%] Building CXX object CMakeFiles/benchmark.dir/main.cc.o
=== RUN   TestBenchmarkConfig
--- FAIL: TestBenchmarkConfig (0.00s)
--- SKIP: TestSlow (0.00s)
ok  \texample.com/toy\t0.048s
Benchmarks 12 3 failed
Benchmark 1: starting
BenchmarkRunner 2 30 seconds
running 2 tests
test parses ... FAILED
test slow ... ignored
thread 'main' panicked at src/lib.rs:1:1:
test result: FAILED. 0 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
tests is a Catch2 v3.5.0 host application.
retries                                         10             5    4 s
===============================================================================
    <failure>
step                  12 ms           13 ms          100
| Method | Path | Mean |
{"results": [{"name": "lint", "stddev": 1}], "benchmarks": ["a"], "runs": 2}
{"name": "cpu", "unit": "%", "value": 3, "host": "a"}
"""
    found = parsed(log)
    assert not found.warnings and not any(job.count for job in found.jobs)


def test_namesakes_in_two_executables_stay_apart():
    google = text_of("google-1.7.txt")
    assert {"slowed executable=google-1.7 time", "slowed executable=other time"} <= set(
        results(google + google.replace("./google-1.7", "build/other"))
    )
    cargo = results(text_of("criterion-after.txt") + text_of("libtest-after.txt"))
    assert {"slowed target=with_criterion time", "slowed target=with_libtest time"} <= set(cargo)


def test_an_executables_folder_and_hash_are_no_part_of_its_label():
    google = text_of("google-1.7.txt")
    assert results(google.replace("./google-1.7", "/tmp/a1/google-1.7-3f9c2ab7d1.exe")) == results(google)


@pytest.mark.parametrize(
    ("name", "command", "again", "other"),
    [
        ("go-after.txt", "go test -bench . -count 1", "go test -bench Slow -count=5", "go test -tags simd"),
        ("libtest-after.txt", "cargo bench", "cargo bench | tee 2.txt", "RUSTFLAGS=-O\n+ cargo bench"),
        ("google-1.7.txt", "./google-1.7", "./google-1.7 --benchmark_out=2.json", "taskset 1 ./google-1.7"),
        ("pytest-after.txt", "pytest a.py", "pytest a.py --benchmark-json 2.json", "pytest b.py"),
        ("hyperfine-after.txt", "hyperfine a", "hyperfine --export-json 2.json a", "hyperfine -p sync a"),
    ],
)
def test_another_command_makes_namesakes_and_the_same_one_repetitions(name, command, again, other):
    def positions(second):
        log = "".join(f"+ {shown}\n{text_of(name)}\n" for shown in (command, second))
        return {row.params.get("position") for row in rows_of(log)}

    assert (positions(again), positions(other)) == ({None}, {None, "2"})


def test_a_crashed_executable_is_missing_and_renames_no_other(cli):
    def write(name, *programs):
        text = text_of("google-1.7.txt").partition("\n")[2]
        Path(name).write_text("".join(text.replace("google-1.7", program) for program in programs))

    for n in range(12):
        write(f"{100 + n}.log", "a", "b")
    cli("import", ".")
    write("new.txt", "a")
    missing = [row for row in cli.json("check", "new.txt", code=1) if row["verdict"] == "missing"]
    assert {row["series"]["params"]["executable"] for row in missing} == {"b"}
