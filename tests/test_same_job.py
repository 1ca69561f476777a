"""Files with equal bytes and no id: which of them are one job."""

import gzip
import itertools
import shutil
import time
from pathlib import Path

import pytest
from stored import PATTERN, all_rows, write

import logscan
from logscan.store.job_lookup import load_job
from logscan.store.workspace import Workspace

LOG = "loaded llama in 2.5 s\n"
TABLE = "model,latency_ms\nllama,2.5\n"
JSON = '[{"name": "llama", "unit": "ms", "value": 2.5}]'


@pytest.fixture(autouse=True)
def config():
    write("logscan.toml", PATTERN)


def saved(name, text=LOG):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


def job_ids(store=None):
    return sorted(row["job_id"] for row in all_rows(store))


@pytest.mark.parametrize(("text", "extension"), [(LOG, "log"), (TABLE, "csv"), (JSON, "json")])
@pytest.mark.parametrize(
    "layout",
    ["run-2026-03-0{}", "2026-03-0{}/bench", "run-{}", "run_{}/llama3", "abc123{}/a100/out", "{}/out"],
)
def test_each_run_is_a_job_and_the_folder_from_another_path_adds_none(layout, text, extension):
    for n in (1, 2, 3):
        saved(f"logs/{layout.format(n)}.{extension}", text)
    assert logscan.import_files("logs").new_jobs == 3
    before = job_ids()
    assert logscan.import_files(shutil.copytree("logs", "backup/logs2")).new_jobs == 0
    assert job_ids() == before and len(set(before)) == 3


@pytest.mark.parametrize(("text", "name"), [(LOG, "bench.log"), (TABLE, "bench.csv")])
def test_a_dated_folder_gives_the_time(text, name):
    logscan.import_files(*(saved(f"2026-03-0{day}/{name}", text) for day in (2, 1)))
    assert [when.day for when in Workspace().history().jobs()["time"]] == [1, 2]


@pytest.mark.parametrize("copy", ["run-1.log.gz", "run-1.txt", "latest.log", "2026-03-01/run-1.log"])
def test_a_copy_is_no_other_job(copy):
    assert logscan.import_files(saved(copy), saved("run-1.log")).jobs == 1
    assert len(job_ids()) == 1


def test_the_order_of_import_changes_no_id(tmp_path):
    imports = [
        (saved("bench.log"), {}),
        ("bench.log", {"commit": "abc1234"}),
        ("bench.log", {"commit": "abc1234", "time": "2026-03-01"}),
        ("bench.log", {"commit": "abc1234", "time": "2026-03-02"}),
        (saved("run-1.log"), {}),
    ]
    found = []
    for n, order in enumerate(list(itertools.permutations(imports))[::17]):
        for name, flags in order:
            logscan.import_files(name, store=tmp_path / str(n), **flags)
        found.append(job_ids(tmp_path / str(n)))
    assert len(set(found[0])) == 3 and all(ids == found[0] for ids in found)


def test_ids_and_pruning_outlast_the_tables(cli, store):
    logscan.import_files([saved(f"run-{n}.log") for n in (1, 2, 3)])
    gone, *kept = job_ids()
    cli("store", "prune", "--yes", gone)
    shutil.rmtree(store / "tables")
    cli("store", "rebuild")
    assert job_ids() == kept


def is_stored(name):
    (run,) = load_job(Workspace(), name)
    return run.job.job_id in job_ids()


@pytest.mark.parametrize("name", ["bench.log", "run-1.log"])
def test_a_checked_file_is_a_stored_job_only_until_it_is_written_again(name):
    other = saved("new.log")
    logscan.import_files(saved(name))
    assert is_stored(name) and not is_stored(other)
    time.sleep(0.02)  # a file's time comes from a coarser clock
    assert not is_stored(saved(name))


def test_a_checked_file_with_a_date_is_the_stored_job_of_that_date():
    logscan.import_files(saved("logs/run-2026-03-01.log"))
    assert is_stored(saved("run-2026-03-01.log")) and not is_stored(saved("run-2026-03-02.log"))
