"""Deriving again, verify, rebuild, prune, compaction and the format version."""

import errno
import gzip
import json
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from stored import JOBS, PATTERN, all_rows, contents, pasted, write, write_logs

from logscan import import_files
from logscan.core.selection import Selection
from logscan.fixtures.server import PyTorchCI
from logscan.parsers import registry
from logscan.store import durable, pruning
from logscan.store.command_state import load_state, save_state
from logscan.store.folder import Store
from logscan.store.reruns import load_reruns, save_rerun
from logscan.store.workspace import Workspace


@pytest.fixture
def filled(store):
    import_files(*write_logs(JOBS[:3]))
    import_files(write("t.txt", pasted(JOBS[3:6])))
    save_rerun(Store(), {"job_id": str(JOBS[0].job_id), "verdict": "inconclusive"})
    return store


def test_logs_are_archived_as_received_and_tables_open_in_any_tool(store):
    (plain,) = write_logs(JOBS[:1])
    packed = gzip.compress(plain.read_bytes())
    Path("7.log.gz").write_bytes(packed)
    import_files("7.log.gz")
    assert [path.read_bytes() for path in store.glob("archive/*/*.gz")] == [packed]
    assert pl.read_parquet(store / "tables/measurements/*.parquet")["value"].to_list() == [JOBS[0].speedup]


def test_a_new_pattern_derives_rows_from_the_archive_and_they_last_until_it_is_removed(cli, tmp_path):
    cli("import", write("1.log", "loaded llama in 4.5 s\n"), write("t.txt", pasted(JOBS[:2])))
    Path("1.log").unlink()
    Path("project").mkdir()
    config = write("project/logscan.toml", PATTERN)
    assert cli.json("list", "llama", "--config", config)[0]["latest_value"] == 4.5
    assert [row["model"] for row in cli.json("list")] == ["hf_Bert", "llama"]
    write(config, "")
    assert [(row["model"], row["n"]) for row in cli.json("list", "--config", config)] == [("hf_Bert", 2)]


def test_a_remembered_pattern_can_be_forgotten(cli):
    cli("import", write("1.log", "loaded llama in 4.5 s\n"), "--config", write("other.toml", PATTERN))
    assert cli.json("store", "info")["patterns"] == ["load_s"]
    cli("store", "prune", "--pattern", "load_s", "--yes")
    assert cli.json("list") == []


def test_an_upgrade_derives_rows_again_and_keeps_those_of_a_damaged_log(filled, monkeypatch, caplog):
    before = all_rows()
    digest = Workspace().history().entries([str(JOBS[0].job_id)])["digest"][0]
    next(filled.glob(f"archive/*/{digest}.gz")).write_bytes(b"\x1f\x8bbroken")
    monkeypatch.setattr(registry, "ENGINE_VERSION", 0)
    shutil.rmtree(filled / "cache")  # an upgrade changes the files, and so outdates it
    assert all_rows() == before
    assert "cannot derive" in caplog.text
    assert Store().manifest().derived_by(Workspace().parsers().version)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x55
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm",
    [
        lambda tables: [flip_a_byte(path) for path in tables.glob("measurements/*")],
        lambda tables: [path.write_bytes(b"") for path in tables.glob("jobs/*")],
        lambda tables: next(tables.glob("jobs/*")).unlink(),
        lambda tables: (tables / "manifest.json").write_text("{"),
        shutil.rmtree,
    ],
)
def test_damaged_tables_are_refused_found_and_rebuilt(cli, filled, harm):
    before = all_rows()
    harm(filled / "tables")
    assert "store rebuild" in cli("list", code=2).stderr
    assert cli.json("store", "verify", code=1)["damage"]
    cli("store", "rebuild")
    assert all_rows() == before
    assert len(load_reruns(Store())) == 1
    assert cli.json("store", "verify")["damage"] == []


@pytest.mark.parametrize("harm", [flip_a_byte, Path.unlink])
def test_a_damaged_log_is_named_keeps_its_rows_and_is_mended_by_importing_it_again(cli, filled, harm):
    before = all_rows()
    harm(Path(cli.json("show", JOBS[1].job_id)["copies"][0]["path"]))
    assert [damage["job_ids"] for damage in cli.json("store", "verify", code=1)["damage"]] == [
        [str(JOBS[1].job_id)]
    ]
    assert "unreadable" in cli("store", "rebuild").stderr
    assert all_rows() == before
    cli("import", "logs")
    cli("store", "verify")


def test_prune_shows_first_and_removes_only_what_was_named(cli, filled):
    logged, from_table = str(JOBS[0].job_id), str(JOBS[4].job_id)
    before = contents(filled)
    assert logged in cli("store", "prune", logged, code=2).stdout
    cli("store", "prune", code=2)
    cli("store", "prune", logged, "12345", "--yes", code=2)
    assert contents(filled) == before

    cli("store", "prune", logged, from_table, stdin="y\n")
    cli("store", "rebuild")
    assert {row["job_id"] for row in all_rows()} == {str(job.job_id) for job in JOBS[:6]} - {
        logged,
        from_table,
    }
    assert cli.json("store", "verify")["logs"] == 3
    assert len(load_reruns(Store())) == 1

    cli("store", "prune", "--before", "2024-01-01", load_reruns(Store())[0]["id"], "--yes")
    assert not [*filled.glob("archive/*/*"), *filled.glob("reruns/*")]


def test_prune_removes_every_copy_of_a_job_or_none(cli):
    cli("import", *write_logs(JOBS[:2]), write("bare.txt", pasted(JOBS[:2], urls=False)))
    cli("import", write("early.csv", f"job_id,time,model,speedup\n{JOBS[1].job_id},2020-01-01,m,2\n"))
    assert cli.json("store", "prune", "--before", "2021-01-01", "--yes")["jobs"] == []
    cli("store", "prune", JOBS[0].job_id, "--yes")
    assert {row["job_id"] for row in all_rows()} == {str(JOBS[1].job_id)}


def test_a_table_imported_again_is_rewritten_only_if_it_now_reads_differently(store, monkeypatch):
    table = write("t.csv", 'job_id,model,latency_ms,samples\n1,a,2,"[1,2,3]"\n')
    import_files(table)
    before = contents(store / "tables")
    import_files(table)
    assert contents(store / "tables") == before
    monkeypatch.setattr(
        "logscan.store.ingest.entries.rows_with_facts", lambda rows, _: rows.with_columns(value=5.0)
    )
    import_files(table)
    assert [row["value"] for row in all_rows()] == [5]


def test_pruned_rows_stay_out_when_their_table_is_imported_again():
    table = write("t.csv", "model,time,latency_ms,job_id\na,2024-01-01,1,101\na,2024-01-02,2,102\n")
    import_files(table)
    pruning.remove(Store(), pruning.plan(Store(), ["101"], None, []))
    for flags in ({}, {"branch": "main"}):
        import_files(table, **flags)
        assert [row["job_id"] for row in all_rows()] == ["102"]


@pytest.mark.parametrize("jobs_at_once", [200, 2])
def test_prune_frees_a_full_disk(store, monkeypatch, jobs_at_once):
    import_files(*write_logs(JOBS[:6]))
    capacity, replacing = sum(map(len, contents(store).values())), durable.replacing

    @contextmanager
    def on_a_full_disk(path):
        with replacing(path) as file:
            yield file
            if sum(map(len, contents(store).values())) + file.tell() > capacity:
                raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(durable, "replacing", on_a_full_disk)
    monkeypatch.setattr(pruning, "_JOBS_WHEN_FULL", jobs_at_once)
    pruning.remove(Store(), pruning.plan(Store(), [str(job.job_id) for job in JOBS[:5]], None, []))
    assert [row["job_id"] for row in all_rows()] == [str(JOBS[5].job_id)]
    assert len(list(store.glob("archive/*/*.gz"))) == 1 and not Store().removal.exists()


def test_a_remedy_names_the_store_and_a_rebuild_says_what_it_lost(cli):
    import_files(*write_logs(JOBS[:2]), store="my store")
    shutil.rmtree("my store/tables/jobs")
    next(Path("my store").glob("archive/*/*.gz")).unlink()
    remedy = cli("list", "--store", "my store", code=2).stderr.split("`")[1]
    assert "(1) are lost" in cli(*shlex.split(remedy)[1:]).stderr
    assert len(all_rows("my store")) == 1


def test_state_outlasts_a_rebuild_and_its_damage_is_found(cli, store):
    assert load_state(Store(), "watch") == {}
    save_state(Store(), "watch", {"sent": [1]})
    cli("store", "rebuild")
    assert load_state(Store(), "watch") == {"sent": [1]}
    write(store / "state/watch.json", (store / "state/watch.json").read_text().replace("1", "2", 1))
    assert "watch.json" in cli("store", "verify", code=1).stdout


def test_a_long_job_is_cut_on_the_terminal_and_whole_as_data(cli):
    write("logscan.toml", PATTERN)
    import_files(write("1001.log", "".join(f"loaded llama in {n}.5 s\n" for n in range(700))))
    assert "200 more results" in cli("show", "1001").stdout
    assert len(cli("show", "1001", "--format", "csv").stdout.splitlines()) == 701


def test_a_lost_receipt_is_never_passed_over_and_a_fetch_restores_it(cli, store):
    with PyTorchCI(JOBS[:1], jobs_per_run=1) as ci:
        cli("fetch", "--query", "last-1", env=ci.environment)
        next(store.glob("archive/*/*.json")).unlink()
        cli("fetch", "--query", "last-1", env=ci.environment)
        assert len(ci.bucket.requests) == 1
    cli("store", "verify")
    next(store.glob("archive/*/*.json")).unlink()
    shutil.rmtree(store / "tables")
    assert "has no receipt" in cli("store", "rebuild").stderr
    assert "has no receipt" in cli("store", "verify").stderr


def test_a_listing_mends_a_damaged_log_that_was_fetched_by_id(cli, store):
    with PyTorchCI(JOBS[:1], jobs_per_run=1) as ci:
        cli("fetch", JOBS[0].job_id, env=ci.environment)
        flip_a_byte(next(store.glob("archive/*/*.gz")))
        cli("fetch", "--query", "last-1", env=ci.environment)
    cli("store", "verify")


def test_small_segments_are_merged_as_the_store_grows(store):
    for path in write_logs(JOBS[:20]):
        import_files(path)
    assert len(list(store.glob("tables/measurements/*"))) < 8
    assert sorted(row["value"] for row in all_rows()) == sorted(job.speedup for job in JOBS[:20])


def test_a_reader_keeps_its_view_while_a_writer_merges_its_files_away():
    paths = write_logs(JOBS[:9])
    for path in paths[:7]:
        import_files(path)
    history = Workspace().history()
    for path in paths[7:]:
        import_files(path)
    assert history.series(Selection(model="hf_Bert"))[0].points.height == 7


@pytest.mark.parametrize(
    "args",
    [["list"], ["import", "logs"], ["fetch", "1"], ["store", "rebuild"], ["store", "prune", "1", "-y"]],
)
def test_a_newer_format_is_refused_untouched(cli, filled, args):
    (filled / "logscan-store.json").write_text(json.dumps({"format": 4}))
    (filled / "lock").unlink(missing_ok=True)
    before = contents(filled)
    assert "Upgrade logscan" in cli(*args, code=2).stderr
    assert contents(filled) == before


def test_a_folder_that_is_something_else_is_left_alone(cli, store):
    (store / "tables").mkdir(parents=True)
    assert "may not be a store" in cli("import", *write_logs(JOBS[:1]), code=2).stderr
    assert "is a file" in cli("list", "--store", write("file", ""), code=2).stderr
    assert contents(store) == {}


def test_reading_an_empty_store_creates_nothing_and_says_what_to_run(cli, store):
    assert "logscan fetch" in cli("list").stderr
    assert not store.exists()


def test_many_files_import_in_processes_as_they_do_one_by_one(cli, tmp_path):
    paths = [*write_logs(JOBS[:20]), write("logs/t.txt", pasted(JOBS[20:23])), Path("logs/cut.gz")]
    paths[-1].write_bytes(gzip.compress(paths[0].read_bytes())[:-20])
    summary = cli.json("import", "logs", code=2)
    assert (summary["with_results"], [gap["file"] for gap in summary["gaps"]]) == (23, ["logs/cut.gz"])
    for path in paths:
        import_files(path, store=tmp_path / "single")
    assert all_rows() == all_rows(tmp_path / "single")
