"""Google Benchmark's table and JSON."""

import pytest
from tool_outputs import label, parsed, results, rows_of


@pytest.mark.parametrize(
    "name", ["google-after.txt", "google-1.7.txt", "google-aggregates.txt", "google-after.json"]
)
def test_googles_aggregates_are_not_benchmarks(name):
    assert {(row.model, row.params.without(["executable"]).describe()) for row in rows_of(name)} == {
        ("slowed", ""),
        ("sized", "size=64"),
        ("sized", "size=4096"),
        ("pair_mean<int, long>/real_time", "threads=2"),
        ("rolling_mean", ""),
        ("broken", ""),
    }
    found = results(name, executable="google-1.7" if "1.7" in name else "google-1.9")
    assert found["broken run_status"] == "failed"
    assert found["sized size=64 hits"] == (1500, None)


def test_google_reads_repetitions_or_else_their_median():
    times = [
        row.value for row in rows_of("google-after.txt") if label(row) == "slowed executable=google-1.9 time"
    ]
    assert times == [639, 635, 638, 645, 653]
    assert results("google-aggregates.txt", executable="google-1.9")["rolling_mean time"] == (31.4, "ns")


def test_googles_bytes_count_in_1024s_in_every_version():
    header = "Benchmark   Time   CPU Iterations\n"
    for counter in ("2GB/s", "bytes_per_second=2G/s", "bytes_per_second=2Gi/s"):
        assert results(f"{header}BM_a  5 ns  5 ns  900 {counter}\n")["BM_a bytes_per_second"] == (
            2**31,
            "B/s",
        )
    assert results(f"{header}BM_a   SKIPPED: 'no device'\n") == {"BM_a run_status": "skipped"}


def test_googles_counters_are_skipped_if_their_names_are_unclear():
    table = "Benchmark  Time  CPU Iterations a long counter name       hits\nBM_a  5 ns  4 ns  900  1k  2\n"
    assert results(table) == {"BM_a time": (5, "ns"), "BM_a cpu_time": (4, "ns")}
    assert "skipped the counters" in parsed(table).warnings[0]


def test_the_first_version_has_its_unit_in_the_header():
    row = "BM_a<int, long>/8    52    50   900   2kB/s\n"
    assert results(f"Benchmark   Time(ns)   CPU(ns) Iterations\n{row}") == {
        "BM_a<int, long>/8 time": (52, "ns"),
        "BM_a<int, long>/8 cpu_time": (50, "ns"),
        "BM_a<int, long>/8 bytes_per_second": (2048, "B/s"),
    }
    assert not results(f"Benchmark   Time   CPU Iterations\n{row}")


def test_a_counters_name_may_start_with_a_digit():
    table = "Benchmark  Time  CPU Iterations UserCounters...\nBM_a  5 ns  4 ns  900 99th=1.5k\n"
    assert results(table)["BM_a 99th"] == (1500, None)
