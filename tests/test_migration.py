"""What the migration changes in a store that both releases have written to."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from stored import all_rows, write

import logscan
from logscan.core.config import Config
from logscan.store.ingest.rebuilding import rebuild
from logscan.store.migrations import open_store
from logscan.store.migrations.old_receipts import masked_receipt_file

GO_JOB = "log-1ced27e749a09b0f"  # the id that the release gave go.log


@pytest.fixture(autouse=True)
def old_store(store):
    shutil.copytree(Path(__file__).parent / "stores" / "regrouping", store)


def counts(model, column="params"):
    return Counter(row[column] for row in all_rows() if row["model"] == model)


def go_jobs():
    return [row["job_id"] for row in all_rows() if "Read" in row["model"]]


def test_series_regroup_and_are_named_once(cli):
    assert "regrouped: sh latency_ms, solo latency_ms, srv latency_ms." in cli("list").stderr
    assert "regrouped" not in cli("list").stderr
    assert counts("srv") == {'{"threads":"1"}': 4, '{"threads":"4"}': 4}
    assert counts("solo") == {'{"threads":"4"}': 5}
    assert counts("sh", "test_config") == {"test (linux, 1, 8)": 2, "test (linux, 2, 8)": 2}
    assert counts("twin") == {None: 1, '{"position":"2"}': 1}


def test_a_table_that_cannot_be_read_again_keeps_its_rows(store):
    for path in store.glob("archive/*/*.gz"):
        path.unlink()
    assert counts("srv") == {None: 8}


@pytest.mark.parametrize("has_tables", [True, False], ids=["a folder", "the Action's branch"])
def test_a_made_up_id_stays_when_its_file_comes_again(store, has_tables):
    if not has_tables:
        shutil.rmtree(store / "tables")
        rebuild(open_store(), Config())
    assert go_jobs() == [GO_JOB]
    logscan.import_files(write("go.log", "BenchmarkRead-8 9000 1000 ns/op\nPASS\n"), commit="abc1234")
    assert go_jobs() == [GO_JOB]


def test_old_receipts_that_were_scrubbed_on_a_branch_still_migrate(store, monkeypatch):
    monkeypatch.setenv("OLD_SECRET", "threads.csv")
    for path in store.glob("archive/*/*.json"):
        path.write_bytes(masked_receipt_file(path.read_bytes(), path.name))
        assert b"threads.csv" not in path.read_bytes()
    shutil.rmtree(store / "tables")
    rebuild(open_store(), Config())
    assert counts("srv").total() == 8 and go_jobs() == [GO_JOB]


def test_a_command_that_needs_no_store_migrates_none(cli, store):
    cli("parse", write("t.csv", "model,latency_ms\nm,1\n"))
    assert '"format": 2' in (store / "logscan-store.json").read_text()
