"""What a released version stored opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from stored import all_rows, write

from logscan.core.config import Config
from logscan.core.progress import no_progress
from logscan.store.health import verify
from logscan.store.ingest.rebuilding import rebuild
from logscan.store.migrations import open_store
from logscan.store.migrations.to_format_3 import upgrade_rerun
from logscan.store.paths import FORMAT
from logscan.store.reruns import load_reruns
from logscan.store.segments import SCHEMAS

RESULTS = [
    ("1001", "llama-8b", "throughput", 1873.8),
    ("11101288841", "hf_Bert", "speedup", 1.2189),
    ("11101331469", "hf_Bert", "speedup", 1.2129),
    ("11101705328", "hf_Bert", "speedup", 1.2122),
    ("2001", "ranker", "latency_ms", 10.5),
    ("2002", "ranker", "latency_ms", 10.25),
]


@pytest.fixture(autouse=True, params=[1, 2, 3], ids="format {}".format)
def released(store, request):
    """The results that the store was written with."""
    shutil.copytree(Path(__file__).parent / "stores" / f"format-{request.param}", store)
    return sorted(RESULTS + [("11101705328", "hf_Bert", "latency_ms", 31.25)] * (request.param > 1))


def results():
    return [(row["job_id"], row["model"], row["metric"], row["value"]) for row in all_rows()]


def test_every_row_is_there_as_it_opens_and_when_it_is_derived_from_the_archive_alone(store, released):
    assert verify(open_store(), no_progress).damage == []
    assert results() == released
    rows = all_rows()
    rebuild(open_store(), Config())
    shutil.rmtree(store / "tables")
    rebuild(open_store(), Config())
    assert all_rows() == rows
    assert verify(open_store(), no_progress).damage == []


def test_it_takes_new_jobs_and_is_then_of_todays_format(cli, released):
    cli("import", write("more.csv", "job_id,time,model,latency_ms\n2004,2024-05-04,ranker,11\n"))
    assert results() == [*released, ("2004", "ranker", "latency_ms", 11)]
    assert open_store().format() == FORMAT


def test_it_keeps_its_receipts_when_their_files_come_again(cli, store, released):
    before = {path.name for path in store.glob("archive/*/*.json")}
    table = "job_id,time,model,latency_ms\n2001,2024-05-01,ranker,10.5\n2002,2024-05-02,ranker,10.25\n"
    again = write("runs.csv", table + "2003,2024-05-03,ranker,99\n")
    assert cli.json("import", again)["new_jobs"] == 0
    assert {path.name for path in store.glob("archive/*/*.json")} == before
    assert results() == released


def test_it_can_be_pruned_as_its_first_command(cli, released):
    cli("store", "prune", "--yes", "2001")
    assert results() == [row for row in released if row[0] != "2001"]


def test_a_log_that_can_no_longer_be_read_keeps_its_rows(store, released):
    for path in store.glob("archive/*/*.gz"):
        path.write_bytes(b"")
    assert results() == released
    assert {row["dtype"] for row in all_rows() if row["metric"] == "speedup"} == {"float16"}


@pytest.mark.parametrize("damaged", ["manifest.json", "measurements/*.parquet"])
def test_damaged_tables_are_reported_and_rebuilt(store, released, damaged):
    path = next((store / "tables").glob(damaged))
    path.write_bytes(path.read_bytes()[:-9])
    assert verify(open_store(), no_progress).damage
    rebuild(open_store(), Config())
    assert [row for row in results() if row[0] != "1001"] == released[1:]


def test_a_rebuild_reads_receipts_that_an_older_release_added_after_the_migration(store, released, request):
    open_store()
    original = Path(__file__).parent / "stores" / f"format-{request.node.callspec.params['released']}"
    shutil.copytree(original / "archive", store / "archive", dirs_exist_ok=True)
    shutil.rmtree(store / "tables")
    rebuild(open_store(), Config())
    assert results() == released


def test_a_column_that_is_added_later_needs_no_migration(monkeypatch):
    for table, schema in SCHEMAS.items():
        monkeypatch.setitem(SCHEMAS, table, pl.Schema({**schema, "later": pl.Int64}))
        assert open_store().snapshot().read(table)["later"].unique().to_list() == [None]


def test_an_old_rerun_of_a_built_in_model_warns_that_its_definition_has_changed():
    old = json.loads(next(Path(__file__).parent.glob("stores/format-1/reruns/*.json")).read_text())
    assert upgrade_rerun(old)["replicates"] == old["replicates"]
    new = upgrade_rerun(old | {"plan": old["plan"] | {"model": "hf_Bert", "command": None}})
    assert "older definition of hf_Bert" in new["replicates"][0]["warnings"][0]
    assert upgrade_rerun(new) == new


def test_its_rerun_serves_as_a_baseline(cli):
    write("logscan.toml", "[models.toy]\ncommand = \"echo 'cpu  eval  toy  1.200x'\"\nmetric = 'speedup'\n")
    baseline = load_reruns(open_store())[0]["id"]
    rerun = cli.json("reproduce", "toy", "--device", "cpu", "--baseline", baseline, "--replicates", 3)
    assert [replicate["speedup"] for replicate in rerun["baseline"]["replicates"]] == [1.5] * 3
