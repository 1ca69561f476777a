"""One table says which way is better, whatever kind of input names the metric."""

import json

import pytest

import logscan
from logscan.core.units import direction_of

USUAL = {
    "higher": "qps search_QPS accuracy val_acc acc_norm top1 exact_match pass@1 tokens_per_s"
    " CurrSamplesPerSec mfu cache_hit_rate memory_saving mAP50 f1_score busbw_GBps",
    "lower": "loss eval/loss ppl latency p99_latency ttft error_rate errors_per_sec_failed step_time runtime"
    " time_per_token peak_memory binary_size accuracy_drop wer",
    None: "batch_size learning_rate loss_scale acc_stderr timestamp timeout port widgets counter.loss_fused",
}


@pytest.mark.parametrize("direction", USUAL)
def test_usual_names(direction):
    names = USUAL[direction].split()
    assert {name: direction_of(name) for name in names} == dict.fromkeys(names, direction)


def test_a_unit_comes_before_a_name():
    assert (direction_of("speed", "ms"), direction_of("memory", "GB/s")) == ("lower", "higher")


@pytest.mark.parametrize(("name", "direction"), [("qps", "higher"), ("val_loss", "lower"), ("f1", "higher")])
def test_every_kind_of_input_agrees(tmp_path, name, direction):
    record = {"benchmark": {"name": "b"}, "model": {"name": "m"}}
    files = {
        "table.csv": f"model,{name}\nsearch,10.5\n",
        "custom.json": json.dumps([{"name": name, "unit": "", "value": 10.5}]),
        "records.json": json.dumps([record | {"metric": {"name": name, "benchmark_values": [10.5]}}]),
        "job.log": f"search {name} is 10.5\n",
    }
    for file, text in files.items():
        (tmp_path / file).write_text(text)
        pattern = r"(?P<metric>\S+) is (?P<value>\S+)" if file == "job.log" else None
        assert logscan.parse(tmp_path / file, pattern=pattern)["direction"].to_list() == [direction], file
