"""nccl-tests and rccl-tests. All output here is synthetic."""

# ruff: noqa: E501

import json
import re

import pytest
from parsed import measurements, parse
from training_outputs import (
    NCCL,
    by_metric,
)


def test_nccl_has_a_series_for_each_size_and_placement_and_wrong_results_are_a_failure():
    rows = {(m.params.get("size"), m.params.get("placement"), m.metric): m for m in measurements(NCCL)}
    assert {name: m.value or m.status for name, m in rows.items()} == {
        ("8", "out-of-place", "time"): 21.35,
        ("8", "in-place", "time"): 20.15,
        ("1048576", "out-of-place", "time"): 41.94,
        ("1048576", "out-of-place", "algbw"): 25,
        ("1048576", "out-of-place", "busbw"): 25.25,
        ("1048576", "in-place", "run_status"): "wrong_results",
        (None, None, "avg_busbw"): 12.875,
    }
    assert {(m.model, m.params["ranks"]) for m in rows.values()} == {("all_reduce", "2")}
    assert parse(NCCL).jobs[0].job.gpu == "NVIDIA H100 80GB HBM3"


def test_nccl_tables_that_name_no_collective_stay_apart():
    unnamed = NCCL.partition("\n")[2]
    averages = [m for m in measurements(unnamed * 2) if m.metric == "avg_busbw"]
    assert [m.params.get("position") for m in averages] == [None, "2"]
    named = "".join(f"+ mpirun -np 2 ./build/{name}_perf -b 8\n{unnamed}" for name in ("alltoall", "reduce"))
    assert {m.model for m in measurements(named)} == {"alltoall", "reduce"}


def nccl_json(**changed):
    """What `-J` saves of the run in NCCL."""

    def result(size, *halves):
        keys = "time", "alg_bw", "bus_bw", "nwrong"
        out_of_place, in_place = (dict(zip(keys, half, strict=True)) for half in halves)
        case = {"size": size, "count": size // 4, "type": "float", "redop": "sum", "root": "    -1"}
        return case | {"out_of_place": out_of_place, "in_place": in_place}

    devices = [{"rank": rank, "device_info": "NVIDIA H100 80GB HBM3"} for rank in (0, 1)]
    record = {
        "start_time": "2026-03-04 05:06:07",
        "args": ["./build/all_reduce_perf", "-J", "out.json"],
        "env": ["API_TOKEN=secret"],
        "nccl_version": 22807,
        "config": {"nthreads": 1, "ngpus": 1, "minimum_bytes": 8, "maximum_bytes": 2**20, "devices": devices},
        "results": [
            result(8, (21.351, 0.000375, 0.000375, 0), (20.149, 0.000397, 0.000397, 0)),
            result(2**20, (41.941, 25.001, 25.251, 0), (40.33, 26, 26.25, 3)),
        ],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "average_bus_bandwidth": {"bandwidth": 12.875, "okay": "unchecked"},
    } | changed
    return json.dumps({key: value for key, value in record.items() if value}) + "\n"


@pytest.mark.parametrize("spelling", ["bandwidth", "bandwidith"])
def test_nccls_json_gives_the_series_of_its_text_and_counts_once_beside_it(spelling):
    def found(text):
        return [
            (m.model, m.metric, m.params, m.unit, m.status or round(m.value, 2)) for m in measurements(text)
        ]

    saved = nccl_json().replace("bandwidth", spelling)
    assert found(saved) == found(NCCL) == found(NCCL + saved)
    job = parse(saved).jobs[0].job
    assert (job.gpu, job.time.isoformat()) == ("NVIDIA H100 80GB HBM3", "2026-03-04T05:06:07+00:00")
    assert not any("secret" in m.text for m in measurements(saved))


@pytest.mark.parametrize(
    ("changed", "status"),
    [
        ({"out_of_bounds": {"count": 1, "okay": "false"}}, "failed"),
        ({"out_of_bounds": None, "average_bus_bandwidth": None}, "failed"),  # it was interrupted
        ({"average_bus_bandwidth": {"bandwidth": 1.5, "okay": "false"}}, "too_slow"),
    ],
)
def test_nccls_json_says_how_a_run_failed(changed, status):
    assert measurements(nccl_json(**changed))[-1].status == status


def test_an_nccl_row_that_other_output_broke_up_is_reported():
    broken = parse(NCCL.replace("   21.35", "node-a:101:101 [0] NCCL INFO Launch mode\n   21.35"))
    assert "broken up" in broken.warnings[0]
    assert "8" not in {m.params.get("size") for m in broken.jobs[0].measurements}


def test_rccl_tests_has_its_own_header_and_marks_wrong_results_with_a_star():
    text = """\
# nThreads: 1 nGpus: 2 nRanks: 1 minBytes: 1024 maxBytes: 2048 step: 2(factor) warmupIters: 5 iters: 20 validation: 1
#                                                  in-place
#       size         count      type   redop     time   algbw   busbw  error
        1024           256     float     sum    10.24    0.10    0.10  0e+00
        2048           512     float     sum    10.24    0.20    0.20  3e-01*
# Avg bus bandwidth    : 0.15 FAILED
"""
    rows = measurements(text)
    assert {m.params.get("placement") for m in rows} == {"in-place", None}
    assert [(m.params.get("size"), m.status) for m in rows if m.status] == [
        ("2048", "wrong_results"),
        (None, "too_slow"),
    ]
    assert by_metric(text)["avg_busbw"].params == {"min_size": "1024", "max_size": "2048"}


def test_the_first_nccl_tests_count_in_milliseconds():
    text = (
        "#      bytes             N    type      op     time  algbw  busbw      res     time  algbw  busbw      res\n"
        "     1000000        250000   float     sum    0.125   8.00  12.00    0e+00    0.125   8.00  12.00    0e+00\n"
    )
    took = by_metric(text)["time"]
    assert (took.value, took.unit, took.params["size"], took.params["redop"]) == (
        0.125,
        "ms",
        "1000000",
        "sum",
    )


def test_nccl_tables_need_no_hash_signs_and_no_average_to_stay_apart():
    assert by_metric(re.sub(r"(?m)^#(?! Coll)", "", NCCL))["avg_busbw"].params["ranks"] == "2"
    table = "".join(NCCL.splitlines(keepends=True)[4:8])
    assert [m.params.get("position") for m in measurements(table * 2)] == [None, None, "2", "2"]


def test_unnamed_tables_are_numbered_whole():
    header = "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
    log = "".join(
        header + "".join(f"  {size}  2  float  sum  -1{f'  {time}  1.50  2.50  0' * 2}\n" for size in sizes)
        for time, sizes in ((1, [8]), (2, [8, 16]), (3, [8, 16]))
    )
    found = {(row.value, row.params.get("position")) for row in measurements(log) if row.metric == "time"}
    assert found == {(1, None), (2, "2"), (3, "3")}
