"""`reproduce --profile`: on the CPU with the real worker, and on a synthetic trace shaped like a GPU's."""

import gzip
import json
from pathlib import Path

import pytest
from rerun_support import define_bench, define_factory

from logscan.reports.profiles import profile_blocks
from logscan.rerun.pytorch.profiles import Profile, Usage, compare_kernels, kernels_per_step, side_by_side

STACK = """
def build():
    extra = [torch.nn.Softplus()] * int(os.environ["EXTRA"])
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), *extra), torch.randn(4, 8)
"""
ONCE = ("--device", "cpu", "--backend", "none", "--rounds", 3, "--replicates", 1, "--profile")


def span(kind, name, start, length, pid=100, tid=1, **arguments):
    return {
        "ph": "X",
        "cat": kind,
        "name": name,
        "ts": start,
        "dur": length,
        "pid": pid,
        "tid": tid,
        "args": arguments,
    }


def gpu_trace(start, *kernels):
    """Three launches of a CUDA graph, of which the first is no step. The GPU's clock is ahead."""
    events = []
    for n in range(3):
        at = start + 1000 * n
        events += [span("user_annotation", "step" if n else "other", at, 900)]
        events += [span("cuda_runtime", "cudaGraphLaunch", at + 5, 10, correlation=n)]
        events += [span("kernel", name, at + 990, 100, pid=0, tid=7, correlation=n) for name in kernels]
    return events


def test_a_planted_layer_is_named_first_and_the_trace_holds_both_sides(cli, store):
    define_factory("stack", STACK)
    result = cli.json("reproduce", "stack", *ONCE, "--env", "EXTRA=2", "--baseline", "env.EXTRA=0")
    changed = [k for k in result["profile"]["kernels"] if k["calls"] != k["baseline_calls"]]
    assert changed == result["profile"]["kernels"][:1]
    assert [(k["name"], k["baseline_calls"], k["calls"]) for k in changed] == [("aten::softplus", 0, 2)]
    assert len(result["replicates"]) == 1

    trace = Path(result["profile"]["trace"])
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert {processes[e["pid"]] for e in events if e["name"] == "aten::tanh"} == {
        "baseline CPU",
        "suspect CPU",
    }
    assert {processes[e["pid"]] for e in events if e["name"] == "aten::softplus"} == {"suspect CPU"}
    cli("store", "prune", result["id"], "--yes")
    assert not trace.exists()


def test_a_failed_profile_keeps_the_timings(cli):
    define_factory("stack", f"torch.profiler.profile = None\n{STACK}")
    done = cli("reproduce", "stack", *ONCE, "--env", "EXTRA=0", "--format", "json", code=None)
    result = json.loads(done.stdout)
    assert (result["profile"], len(result["replicates"])) == (None, 1)
    assert "no profile" in done.stderr


def test_a_command_is_refused_before_it_runs(cli):
    define_bench()
    assert "Drop --profile" in cli("reproduce", "bench", "--profile", "--env", "LATENCY=1", code=2).stderr
    assert not Path("order").exists()


def test_gpu_kernels_count_for_the_step_that_launched_them_whatever_their_serial_number():
    events = gpu_trace(5000, "triton_poi_fused_tanh_0", "triton_poi_fused_tanh_12", "gemm_128x64_2")
    assert kernels_per_step(events, "step", gpu=True) == {
        "triton_poi_fused_tanh": pytest.approx((2, 0.2)),
        "gemm_128x64_2": pytest.approx((1, 0.1)),
    }


def test_an_operator_is_not_charged_for_those_that_it_calls():
    calls = [("linear", 10, 100), ("t", 10, 20), ("transpose", 15, 5), ("addmm", 30, 70), ("tanh", 110, 40)]
    events = [span("user_annotation", "step", 0, 200), span("cpu_op", "copy", 40, 10, tid=2)]
    usage = kernels_per_step(events + [span("cpu_op", *call) for call in calls], "step", gpu=False)
    microseconds = {name: round(1000 * used.ms) for name, used in usage.items()}
    assert microseconds == {"linear": 10, "t": 15, "transpose": 5, "addmm": 70, "tanh": 40, "copy": 10}


def test_a_large_change_in_time_is_shown_however_many_counts_differ():
    before = {"gemm": Usage(1, 5.0), "steady": Usage(1, 9.0)}
    after = {"gemm": Usage(1, 8.0), "steady": Usage(1, 9.0)} | {
        f"new{n}": Usage(1, n / 1000) for n in range(30)
    }
    profile = Profile(device="cuda", step="compiled", kernels=compare_kernels(before, after), trace_gzip=b"")
    _, table, _ = profile_blocks(profile)
    assert table.rows[0][:2] == ["new29", "0 to 1"]
    assert table.rows[-2] == ["gemm", "1", "8 ms", "+3 ms"]


def test_merged_traces_start_together_and_share_no_process_or_arrow():
    arrow = {"ph": "s", "name": "ac2g", "id": 1, "pid": 100, "tid": 1}
    merged = side_by_side(
        {side: [*gpu_trace(at, "k"), {**arrow, "ts": at}] for side, at in (("a", 5000), ("b", 9e9))}
    )
    assert [e["args"]["name"] for e in merged if e["ph"] == "M"] == ["a CPU", "a GPU", "b CPU", "b GPU"]
    assert [(e["pid"], e["id"], e["ts"]) for e in merged if "id" in e] == [(1, 1, 0), (3, 2, 0)]


def test_kernels_that_overlap_on_a_stream_are_cut_short_for_perfetto():
    kernels = [
        span("kernel", "k", start, 10, pid=0, tid=stream) for start, stream in ((0, 7), (8, 7), (9, 8))
    ]
    first, second, other_stream = (e for e in side_by_side({"a": kernels}) if e["ph"] == "X")
    assert 7.9 < first["dur"] < 8
    assert (second["dur"], other_stream["dur"], kernels[0]["dur"]) == (10, 10, 10)
