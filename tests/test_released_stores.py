"""What a released version stored opens, whole, in this one."""

import shutil
from pathlib import Path

import pytest
from stored import all_rows, write

RESULTS = [
    ("1001", "llama-8b", "throughput", 1873.8),
    ("11101288841", "hf_Bert", "speedup", 1.2189),
    ("11101331469", "hf_Bert", "speedup", 1.2129),
    ("11101705328", "hf_Bert", "speedup", 1.2122),
    ("2001", "ranker", "latency_ms", 10.5),
    ("2002", "ranker", "latency_ms", 10.25),
]


@pytest.fixture(autouse=True)
def format_1(store):
    shutil.copytree(Path(__file__).parent / "stores" / "format-1", store)


def results():
    return [(row["job_id"], row["model"], row["metric"], row["value"]) for row in all_rows()]


def test_every_row_is_there_before_and_after_a_rebuild(cli):
    cli("store", "verify")
    assert results() == RESULTS
    cli("store", "rebuild")
    assert results() == RESULTS


def test_it_takes_new_jobs(cli):
    cli("import", write("more.csv", "job_id,time,model,latency_ms\n2004,2024-05-04,ranker,11\n"))
    assert results() == [*RESULTS, ("2004", "ranker", "latency_ms", 11)]


def test_its_rerun_serves_as_a_baseline(cli):
    write("logscan.toml", "[models.toy]\ncommand = \"echo 'cpu  eval  toy  1.200x'\"\nmetric = 'speedup'\n")
    rerun = cli.json("reproduce", "toy", "--device", "cpu", "--baseline", "local-2617020b", "--replicates", 3)
    assert [replicate["speedup"] for replicate in rerun["baseline"]["replicates"]] == [1.5] * 3
