"""hyperfine's report and JSON."""

from tool_outputs import results


def test_hyperfine_gives_failures_and_parameters():
    assert results("hyperfine-failed.txt") == {"sleep 0.01 time": (11.4, "ms"), "false run_status": "failed"}
    assert results("hyperfine-ignored.txt") == {"false time": (1.7, "ms"), "false run_status": "nonzero_exit"}
    assert set(results("hyperfine-scan.txt")) == {
        f"sleep {case} time" for case in ("0.01", "0.02", "0.005 t=0.01", "0.005 t=0.02")
    }
