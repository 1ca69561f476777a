"""PyTorch's database records and micro-benchmark tools.

recorded/torch-timer holds what torch 2.13 printed for toy.py there. The other output is synthetic.
"""

import json
from pathlib import Path

import pytest
from cut_off import assert_no_cut_gives_a_wrong_row
from parsed import measurements, parse, stamped

import logscan
from logscan.core.records import Job

RECORDED = Path(__file__).parent / "recorded" / "torch-timer"
OPERATORS = """\
# Benchmarking PyTorch: mul
# Mode: Eager
# Name: mul_M8_cpu
# Input: M: 8, device: cpu
Forward Execution Time (us) : 2.125

# Benchmarking PyTorch: mul
# Mode: Eager
# Name: mul_M8_cpu_bwdall
# Input: M: 8, device: cpu
Run: 0, Backward Execution Time (us) : 40.500
Run: 1, Backward Execution Time (us) : 41.500
"""
OPERATORS_CSV = """\
Benchmarking Framework,Benchmarking Module Name,Case Name,tag,run_backward,Execution Time
PyTorch,mul,mul_M8_cpu,short,False,2.125
PyTorch,mul,mul_M8_cpu_bwdall_BACKWARD,short,True,41.0
"""
COMPARE = """\
[------------------ attention -----------------]
                        |  flash  |     math
1 threads: -------------------------------------
  (main)    (8, 128)    |   1.5   |  12.0 (! 31%)
            (8, 1024)   |         |  95.5
  (branch)  (8, 128)    |   1.4   |  11.0
4 threads: -------------------------------------
  (main)    (8, 128)    |   0.5   |   4.0

Times are in milliseconds (ms).
"""


def keys(text):
    return {m.key_in(Job()): m.value or m.status for m in measurements(text)}


def record(metric, values, benchmark="Example", extra=None, model="m", **more):
    result = {"name": metric, "benchmark_values": values}
    if isinstance(values[0], str):
        result = {"name": metric, "extra_info": {"benchmark_values": values}}
    about = {"name": benchmark, "mode": "training", "dtype": "amp", "extra_info": extra or {}}
    named = {"name": model, "backend": "inductor", "origins": ["torchbench"]}
    return json.dumps({"benchmark": about, "model": named, "metric": result, **more}) + "\n"


def test_the_harnesss_records_give_the_series_of_its_log():
    log = (
        "+ python benchmarks/dynamo/torchbench.py --performance --training --amp --backend inductor "
        "--device cuda --freezing --disable-cudagraphs --output out.csv\n"
        "cuda train m        1.512x\n"
    )
    flags = dict.fromkeys(["performance", "training", "amp", "freezing", "disable_cudagraphs"], True)
    extra = flags | {"accuracy": False, "backend": "inductor", "device": "cuda", "iterations": 2}
    assert keys(record("speedup", [1.512], "TorchInductor", extra)) == keys(log)
    failed = record("speedup", [0], "TorchInductor", extra) + record(
        "abs_latency", [0], "TorchInductor", extra
    )
    assert list(keys(failed).values()) == ["placeholder_zero"]
    accuracy = record("accuracy", ["fail_accuracy"], "TorchInductor", extra | {"accuracy": True})
    assert list(keys(accuracy).values()) == ["fail_accuracy"]


def test_other_records_get_units_params_samples_and_their_jobs():
    extra = {"args": {"request_rate": 4.0, "result_dir": "/out"}, "seq_len": 128, "start_time": "noon"}
    extra["elapsed"] = 12.3456789
    text = "".join(
        record("median_ttft_ms", values, extra=extra, head_sha=commit, timestamp=1_750_000_000_000)
        for commit, values in (("a" * 40, [30, 32, 40]), ("b" * 40, [50]))
    )
    first, second = parse(text).jobs
    (row,) = first.measurements
    assert (row.value, row.samples, row.unit, row.direction) == (32, [30, 32, 40], "ms", "lower")
    assert row.params == {"request_rate": "4", "seq_len": "128"}
    assert (first.job.commit, first.job.time.year, second.job.commit) == ("a" * 40, 2025, "b" * 40)
    phones = "".join(record("load(ms)", [1], runners=[{"name": name}]) for name in ("phone A", "phone B"))
    assert len(keys(phones)) == 2


def test_a_record_without_values_says_what_it_looks_like():
    (warning,) = parse(record("x", [1]).replace("[1]", "[]")).warnings
    assert "looks like pytorch-v3" in warning


def test_operator_benchmarks_text_csv_and_records_agree():
    text = keys(stamped(OPERATORS))
    assert [(key.model, key.mode, key.unit, value) for key, value in text.items()] == [
        ("mul_M8_cpu", "eval", "us", 2.125),
        ("mul_M8_cpu_bwdall", "train", "us", 41),
    ]
    assert keys(OPERATORS_CSV) == {key.without(["backend"]): value for key, value in text.items()}
    saved = json.loads(record("latency", [41.0], "PyTorch operator benchmark", model="mul_M8_cpu_bwdall"))
    saved["metric"]["unit"] = "us"
    assert keys(json.dumps(saved) + "\n").items() < text.items()


def test_a_row_of_operator_benchmarks_csv_without_a_time_is_reported():
    found = parse(OPERATORS_CSV.replace("2.125", "#N/A"))
    assert len(found.jobs[0].measurements) == 1 and "lacks a name or a time" in found.warnings[0]


def test_compare_finds_the_slowdown_in_recorded_timer_output():
    found = logscan.compare(RECORDED / "before.txt", RECORDED / "after.txt").results
    products = [r for r in found if r.series.params.get("description") == "product"]
    assert [(r.verdict, r.change_pct > 100) for r in products] == [("regression", True)] * 2


def test_a_measurement_and_its_cell_in_the_table_are_one_result():
    text = (RECORDED / "before.txt").read_text()
    assert len(measurements(text)) == 5 and "y = x * 2; y.sum()" in {m.model for m in measurements(text)}
    table = keys(text[text.index("[---") :])
    assert len(table) == 4 and table == pytest.approx({key: keys(text)[key] for key in table}, abs=0.06)


def test_compares_table_keeps_environments_and_threads_apart_and_needs_its_unit():
    assert [(m.model, *m.params.values(), m.value) for m in measurements(COMPARE)] == [
        ("attention: (8, 128)", "flash", "main", "1", 1.5),
        ("attention: (8, 128)", "math", "main", "1", 12),
        ("attention: (8, 1024)", "math", "main", "1", 95.5),
        ("attention: (8, 128)", "flash", "branch", "1", 1.4),
        ("attention: (8, 128)", "math", "branch", "1", 11),
        ("attention: (8, 128)", "flash", "main", "4", 0.5),
        ("attention: (8, 128)", "math", "main", "4", 4),
    ]
    cut = parse(COMPARE.partition("Times")[0])
    assert not cut.jobs[0].measurements and "gives the unit" in cut.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        COMPARE.replace("[------------------ attention -----------------]", "[ attention ]"),
        "INFO:root:" + COMPARE,
        "".join(f"[rank0]:{line}" for line in COMPARE.splitlines(keepends=True)),
        COMPARE.replace("(! 31%)", "(+-0.4)"),
    ],
    ids=["wide title", "logged", "rank", "deviation"],
)
def test_compares_table_is_read_however_it_is_framed(text):
    assert keys(text) == keys(COMPARE)


def test_compares_table_without_its_head_is_reported():
    found = parse(COMPARE[COMPARE.index("1 threads") :])
    assert not found.jobs[0].measurements and "title" in found.warnings[0]


def test_operator_benchmarks_bandwidth_is_a_rate():
    [*_, row] = measurements(OPERATORS + "Memory Bandwidth (GB/s) : 812.25\n")
    assert (row.metric, row.value, row.direction) == ("memory_bandwidth", 812.25, "higher")


@pytest.mark.parametrize(
    "text",
    [
        OPERATORS,
        OPERATORS_CSV,
        COMPARE,
        (RECORDED / "before.txt").read_text(),
        record("t_ms", [12.5]),
    ],
    ids=["operators", "csv", "compare", "timer", "record"],
)
def test_no_cut_gives_a_number_that_was_not_printed(text):
    assert_no_cut_gives_a_wrong_row(text)


def test_records_that_differ_only_in_a_descriptive_field_are_not_repetitions():
    extras = [
        {"quant_type": kind, "job_arn": "a", "run_id": n} for n, kind in enumerate(("int8", "int4", "int4"))
    ]
    rows = measurements("".join(record("latency", [1], extra=extra) for extra in extras))
    assert [row.params for row in rows] == [{}, {"position": "2"}, {"position": "2"}]


def test_a_records_values_for_several_shapes_are_not_samples():
    rows = measurements(record("helion_speedup", [1.5, 2.5], shape=["(8, 8)", "(64, 64)"]))
    assert [(row.params["shape"], row.value) for row in rows] == [("(8, 8)", 1.5), ("(64, 64)", 2.5)]


def test_a_metrics_name_gives_its_direction_by_whole_words():
    ways = {"memory_savings": "higher", "mem_bw": "higher", "accuracy_loss": "lower", "title_count": None}
    ways |= {"time_per_second_of_audio": "lower", "flops_utilization": "higher", "peak_mem": "lower"}
    rows = measurements("".join(record(name, [1]) for name in ways))
    assert {row.metric: row.direction for row in rows} == ways


def test_a_cell_of_compares_table_is_read_or_reported():
    log = parse(
        "[----- add -----]\n        |  a  |  b\n1 threads: ------\n      x  |  1.5 (! 12%)  |  OOM\n\n"
        "Times are in microseconds (us).\n"
    )
    assert [row.value for row in log.jobs[0].measurements] == [1.5]
    assert "'OOM'" in log.warnings[0]
