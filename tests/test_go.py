"""`go test -bench`."""

import json
import re

import pytest
from parsed import stamped
from tool_outputs import RECORDED, figures, label, parsed, results, rows_of, series, text_of

from logscan.parsers.files import parse_file

TOY = "pkg=example.com/toy"


def test_go_gives_each_metric_package_and_repetition():
    rows = rows_of("go-after.txt")
    assert {name: result for name, result in results("go-after.txt").items() if "4096" not in name} == {
        f"BenchmarkSlowed {TOY} time": (5467, "ns/op"),
        f"BenchmarkSlowed {TOY}/other time": (31.1, "ns/op"),
        f"BenchmarkSized {TOY} size=64 time": (170.9, "ns/op"),
        f"BenchmarkSized {TOY} size=64 throughput": (374.48, "MB/s"),
        f"BenchmarkSized {TOY} size=64 hits/op": (7, "hits/op"),
        f"BenchmarkSized {TOY} size=64 allocated_bytes": (0, "B/op"),
        f"BenchmarkSized {TOY} size=64 allocations": (0, "allocs/op"),
    }
    assert len(rows) == 6 * len(series(rows))
    assert {row.metric: row.direction for row in rows if row.direction != "lower"} == {
        "throughput": "higher",
        "hits/op": None,
    }


def test_gos_suffix_describes_the_machine():
    larger = re.sub(r"-2( +\t)", r"-64\1", text_of("go-after.txt"))
    assert figures(rows_of(larger)) == figures(rows_of("go-after.txt"))
    context = parsed(larger).jobs[0].job.context
    assert (context["gomaxprocs"], context["cpu"]) == ("64", "Intel(R) Xeon(R) Processor @ 2.60GHz")


def test_gos_cpu_list_gives_a_series_each():
    assert set(results("go-cpus.txt")) == {
        f"Benchmark{name} {TOY}{position} time"
        for name in ("Slowed", "Odd/sha-256", "Odd/sha-512")
        for position in ("", " position=2", " position=3")
    }


def test_go_keeps_numbers_in_names_results_after_chatter_and_statuses():
    assert results("go-one-cpu.txt") == {
        f"BenchmarkOdd/sha-256 {TOY} time": (703.6, "ns/op"),
        f"BenchmarkOdd/sha-512 {TOY} time": (1548, "ns/op"),
        f"BenchmarkOdd/chatty {TOY} time": (290.1, "ns/op"),
        f"BenchmarkOdd/broken {TOY} run_status": "failed",
    }
    verbose = results("go-verbose.txt")
    assert verbose.pop(f"BenchmarkOdd/skipped {TOY} run_status") == "skipped"
    assert verbose.keys() == results("go-one-cpu.txt").keys()


@pytest.mark.parametrize(
    "end", ["panic: no input", "signal: killed", "exit status 3", "SIGSEGV: segmentation violation"]
)
def test_go_names_the_benchmark_that_its_process_died_in(end):
    assert results(f"goos: linux\nBenchmarkA/b-8   \t 10\t 5 ns/op\nBenchmarkA/c-8   \t{end}\n") == {
        "BenchmarkA/b time": (5, "ns/op"),
        "BenchmarkA/c run_status": "failed",
    }


def as_events(text):
    events = ({"Action": "output", "Package": "toy", "Output": line} for line in text.splitlines(True))
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


@pytest.mark.parametrize("wrap", [str, stamped, as_events])
@pytest.mark.parametrize(
    ("end", "failed"),
    [
        ("BenchmarkB-8 \t2026/01/02 no input\nexit status 1", "BenchmarkB pkg=toy"),
        ("BenchmarkB\nsignal: killed", "BenchmarkB pkg=toy"),
        ("BenchmarkB\n--- FAIL: BenchmarkB\nFAIL\nexit status 1", "BenchmarkB pkg=toy"),
        ("BenchmarkA\nBenchmarkA-8 \t 10\t 5 ns/op\nsignal: killed", "BenchmarkA pkg=toy"),
        ("signal: killed", "toy"),
    ],
)
def test_a_package_that_fails_has_one_failure(wrap, end, failed):
    log = f"goos: linux\npkg: toy\nBenchmarkA-8 \t 10\t 5 ns/op\n{end}\nFAIL\ttoy\t0.02s\n"
    rows = parse_file([wrap(log).encode()]).jobs[0].measurements
    assert [label(row) for row in rows if row.status] == [f"{failed} run_status"]
    assert {label(row) for row in rows if not row.status} == {"BenchmarkA pkg=toy time"}


@pytest.mark.parametrize("wrap", [str, as_events])
def test_failed_tests_are_not_failed_benchmarks(wrap):
    tests = wrap("--- FAIL: TestA (0.00s)\nFAIL\nFAIL\ttoy\t0.02s\n")
    assert not any(job.measurements for job in parse_file([tests.encode()]).jobs)
    other = "goos: linux\npkg: other\nBenchmarkA-8 \t 10\t 5 ns/op\nPASS\n"
    assert results(other + tests) == {"BenchmarkA pkg=other time": (5, "ns/op")}


@pytest.mark.parametrize("wrap", [str, stamped])
@pytest.mark.parametrize("pieces", [r".*\n", r"Benchmark\S+ +\t|.*\n"])
def test_go_with_json_gives_what_its_text_does(wrap, pieces):
    text, package, events = (RECORDED / "go-before.txt").read_text(), "", ""
    for piece in re.findall(pieces, text):
        package = piece[5:-1] if piece.startswith("pkg: ") else package
        event = {"Time": "2026-01-02T03:04:05Z", "Action": "output", "Package": package, "Output": piece}
        events += json.dumps(event, separators=(",", ":")) + "\n"
    ours, theirs = (parse_file([one.encode()]).jobs[0].measurements for one in (wrap(events), text))
    assert ours
    assert figures(ours) == figures(theirs)


def test_a_panic_in_the_first_trial_is_found_in_the_stack():
    stack = (
        "panic: no input\n\ngoroutine 7 [running]:\n"
        "example.com/toy%2ev2_test.BenchmarkA.func1(0xc0001a2008?)\n"
        "testing.(*B).runN(0xc0001a2008, 0x1)\nexample.com/toy%2ev2_test.BenchmarkA(0xc0001a2000)\n"
    )
    assert [label(row) for row in rows_of(stack)] == ["BenchmarkA pkg=example.com/toy.v2 run_status"]
    assert [label(row) for row in rows_of(f"BenchmarkA/c \t{stack}")] == ["BenchmarkA/c run_status"]


def test_a_result_that_has_lost_its_name_is_reported():
    log = "goos: linux\nBenchmarkA-8 \t 10\t 5 ns/op\n..BenchmarkB-8 \tloading\n      10\t 70 ns/op\n"
    assert results(log) == {"BenchmarkA time": (5, "ns/op")}
    assert "line 4: this looks like go" in parsed(log).warnings[0]
