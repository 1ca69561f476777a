"""The patterns that a store remembers, with several checkouts, moved projects and damage."""

import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from stored import PATTERN, contents, write

import logscan
from logscan.core.progress import no_progress
from logscan.store.folder import Store
from logscan.store.health import verify
from logscan.store.ingest.rebuilding import rebuild
from logscan.store.workspace import Workspace

NAMED = PATTERN + 'metric = "load_s"\n'
LLAMA_ONLY = NAMED.replace("\\w+", "llama")


def project(name, config=NAMED):
    Path(name).mkdir(exist_ok=True)
    return write(f"{name}/logscan.toml", config)


def log(n):
    return write(f"{1000 + n}.log", f"loaded llama in {n}.5 s\nloaded bert in {n}.25 s\n")


def models(config=None):
    return [row["model"] for batch in Workspace(config=config).history().rows() for row in batch.to_dicts()]


@pytest.fixture(autouse=True)
def alice():
    logscan.import_files(log(1), config=project("alice"))
    return "alice/logscan.toml"


def test_they_outlast_the_tables_and_either_copy_mends_the_other(store, caplog):
    for harm in (lambda: shutil.rmtree(store / "tables"), lambda: write(store / "patterns.json", "{}")):
        harm()
        assert verify(Store(), no_progress).damage
        rebuild(Store(), Workspace().config)
        assert models() == ["bert", "llama"] and not verify(Store(), no_progress).damage
    assert "lost" not in caplog.text
    shutil.rmtree(store / "tables")
    (store / "patterns.json").unlink()
    rebuild(Store(), Workspace().config)
    assert "were lost" in caplog.text


def test_any_changed_byte_of_the_manifest_is_found_or_changes_nothing(store):
    path, before = store / "tables" / "manifest.json", Store().manifest()
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            assert Store().manifest() == before
        except logscan.LogscanError as error:
            assert "store rebuild" in str(error)


@pytest.mark.parametrize("edit", ["", "$"], ids=["renamed", "renamed and edited"])
def test_a_moved_project_that_renames_a_pattern_doubles_nothing(edit):
    shutil.rmtree("alice")
    moved = project("moved", NAMED.replace("patterns.load_s", "patterns.load").replace(" s'", f" s{edit}'"))
    assert models(moved) == ["bert", "llama"]
    assert logscan.import_files(log(2), config=moved).measurements == 2
    assert models(moved) == models() == ["bert", "bert", "llama", "llama"]
    assert edit or list(Store().manifest().patterns) == ["load"]


def test_each_of_two_configs_reads_with_its_own_and_neither_rewrites_the_tables(store, alice):
    carol, before = project("carol", LLAMA_ONLY), contents(store / "tables")
    assert (models(carol), models(alice), models()) == (["llama"], ["bert", "llama"], ["bert", "llama"])
    assert contents(store / "tables") == before
    settled = contents(store)
    assert (models(carol), models(alice)) == (["llama"], ["bert", "llama"])
    assert contents(store) == settled

    assert logscan.import_files(log(2), config=carol).measurements == 1
    assert (models(carol), models(alice)) == (["llama"] * 2, ["bert", "bert", "llama", "llama"])
    shutil.rmtree(next(store.glob("cache/tables/*/jobs")).parent, ignore_errors=True)
    assert models(carol) == ["llama"] * 2


def test_a_pattern_with_lists_and_tables_is_remembered_as_it_was_written(alice):
    mapped = '[patterns.mapped]\nunit = "s"\ndirection = "lower"\njson = { model = "name", value = "took" }\n'
    config = write(alice, f"{NAMED}context = ['^size (?P<size>.+)']\n{mapped}")
    models(config)
    assert {saved.pattern for saved in Store().manifest().patterns.values()} == set(
        Workspace(config=config).config.patterns
    )


def test_a_reader_never_waits_for_a_writer(store, alice):
    with FileLock(store / "lock"):
        assert models(project("second")) == ["bert", "llama"]
        assert models(write(alice, LLAMA_ONLY)) == ["llama"]


def test_a_comment_derives_nothing_and_a_pattern_that_reads_less_is_reported(store, alice, caplog):
    before = contents(store / "tables")
    models(write(alice, f"# the time to load\n{NAMED}"))
    assert contents(store / "tables") == before
    assert models(write(alice, LLAMA_ONLY)) == ["llama"]
    assert "1 fewer measurements" in caplog.text
