"""hyperfine's report and JSON."""

import json

from tool_outputs import label, results, rows_of


def test_hyperfine_gives_failures_and_parameters():
    assert results("hyperfine-failed.txt") == {"sleep 0.01 time": (11.4, "ms"), "false run_status": "failed"}
    assert results("hyperfine-ignored.txt") == {"false time": (1.7, "ms"), "false run_status": "nonzero_exit"}
    assert set(results("hyperfine-scan.txt")) == {
        f"sleep {case} time" for case in ("0.01", "0.02", "0.005 t=0.01", "0.005 t=0.02")
    }


def test_one_command_twice_in_a_run_is_two_benchmarks():
    first, second = (
        f"Benchmark {n}: make\n  Time (mean ± σ):  {n}.0 s ± 0.1 s  [User: 1 s]\n" for n in (1, 2)
    )
    saved = json.dumps({"results": [{"command": "make", "mean": n, "stddev": 0.1} for n in (1, 2)]})
    expected = {"make time": (1, "s"), "make position=2 time": (2, "s")}
    assert results(first + second) == results(saved) == expected
    assert [label(row) for row in rows_of(first + first)] == ["make time"] * 2
