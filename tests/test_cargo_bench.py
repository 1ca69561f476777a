"""`cargo bench`: Criterion and libtest."""

from tool_outputs import label, parsed, results, rows_of, series


def test_criterion_gives_its_estimates_and_not_its_changes():
    assert results("criterion-after.txt", target="with_criterion") == {
        "slowed time": (25.409, "µs"),
        "a name too long for its column time": (158.99, "ns"),
        "sized/bytes/64 time": (842.64, "ns"),
        "sized/bytes/64 throughput": (72.434, "MiB/s"),
        "sized/items/512 time": (6.4806, "µs"),
        "sized/items/512 throughput": (79.005, "Melem/s"),
        "broken run_status": "failed",
    }
    assert series(rows_of("criterion-bencher.txt")) == series(
        row for row in rows_of("criterion-after.txt") if row.metric == "time"
    )


def test_libtest_gives_benchmarks_and_not_tests():
    assert results("libtest-after.txt", target="with_libtest") == {
        "broken run_status": "failed",
        "sized time": (642.61, "ns"),
        "sized throughput": (99, "MB/s"),
        "slowed time": (19084.94, "ns"),
    }
    interrupted = "test a b ... Criterion.rs ERROR: no baseline\nbench:       1,200 ns/iter (+/- 4)\n"
    assert results(interrupted) == {"a b time": (1200, "ns")}


def test_two_builds_of_a_target_stay_apart_and_one_build_repeats():
    def run(digit):
        return (
            f"     Running benches/all.rs (target/release/deps/all-{digit * 16})\n"
            "test read ... bench:  12 ns/iter (+/- 1)\n"
        )

    assert [row.params.get("position") for row in rows_of(run("f") + run("a") + run("f"))] == [
        None,
        "2",
        None,
    ]
    assert [label(row) for row in rows_of(run("f") * 2)] == ["read target=all time"] * 2


def test_an_abort_fails_the_running_benchmark_or_else_is_warned_of():
    assert results("criterion-aborted.txt", target="with_criterion").keys() == {
        "slowed time",
        "broken run_status",
    }
    assert results("libtest-aborted.txt", target="with_libtest").keys() == {
        "sized time",
        "sized throughput",
        "slowed time",
    }
    assert "results may be missing" in parsed("libtest-aborted.txt").warnings[0]
