"""Kills, failed writes and rival writers lose nothing and duplicate nothing.

FAULT_ROUNDS=1000 runs the full count; the default is a quick share of it.
"""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import typer
from fault_server import fault_server
from stored import JOBS, PATTERN, all_rows, contents, pasted, write, write_logs

from logscan import import_files
from logscan.commands.app import build_app, find_commands
from logscan.core.progress import no_progress
from logscan.fixtures.server import PyTorchCI
from logscan.store.folder import Store
from logscan.store.health import verify
from logscan.store.migrations import open_store
from logscan.store.paths import FORMAT
from logscan.store.reruns import rerun_paths, save_rerun

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 40))
FAULTS = ["kill", "full", "crash", "torn", "kill", "once", "denied", "interrupt"]
COMMAND = typer.main.get_command(build_app(find_commands()))
RELEASED = Path(__file__).parent / "stores"


@pytest.fixture(scope="module")
def run():
    with fault_server() as run:
        yield run


def run_here(store, *args):
    """With no fault, in this process, which costs least. A failure raises."""
    assert not COMMAND.main([*map(str, args), "--store", str(store)], "logscan", standalone_mode=False)


def assert_whole(store):
    """Returns what the store holds. Nothing is derived first, and only a copy is migrated."""
    with TemporaryDirectory() as scratch:
        is_old = Store(store).format() not in (None, FORMAT)
        return held_in(open_store(shutil.copytree(store, Path(scratch, "copy")) if is_old else store))


def held_in(store):
    assert verify(store, no_progress).damage == []
    snapshot = store.snapshot()
    jobs = snapshot.read("jobs", columns=["entry", "job_id", "artifact", "measurements"])
    rows = snapshot.read("measurements", columns=["entry", "model", "metric", "value"])
    assert jobs["entry"].is_unique().all()
    assert jobs.select("job_id", "artifact").is_unique().all()
    assert rows.height == jobs["measurements"].sum()
    held = rows.join(jobs, on="entry").select("job_id", "model", "metric", "value").rows()
    assert len(held) == len(set(held))
    return set(held)


def seven_segments(template):
    """The next write also merges them."""
    for path in write_logs(JOBS[10:17], "old"):
        import_files(path, store=template)


def many_logs():
    """Enough for workers to be forked, read by a user's pattern."""
    write("logscan.toml", PATTERN)
    Path("many").mkdir()
    for n in range(16):
        write(f"many/{1000 + n}.log", f"loaded llama in {n}.5 s\n")
    return "many"


def fetch_into_a_new_store(template):
    return ["fetch", "--query", "last-3"]


def import_with_a_merge(template):
    seven_segments(template)
    return ["import", *write_logs(JOBS[:2]), write("t.txt", pasted(JOBS[2:3]))]


def import_in_parallel(template):
    logs = many_logs()
    import_files(*write_logs(JOBS[:1]), store=template)
    return ["import", logs]


def migrate_from_1(template, released="format-1"):
    shutil.copytree(RELEASED / released, template, dirs_exist_ok=True)
    return ["import", write("1002.log", "bench llama-8b: 1900.5 tokens/s\n")]


def migrate_from_2(template):
    return migrate_from_1(template, "format-2")


def prune(template):
    import_files(*write_logs(JOBS[:3]), store=template)
    import_files(write("t.txt", pasted(JOBS[3:6])), *write_logs(JOBS[6:7]), store=template)
    rerun = save_rerun(Store(template), {"verdict": "inconclusive"})
    return ["store", "prune", "--yes", rerun, *(JOBS[n].job_id for n in (0, 1, 4, 6))]


SCENARIOS = [
    fetch_into_a_new_store,
    import_with_a_merge,
    import_in_parallel,
    migrate_from_1,
    migrate_from_2,
    prune,
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_fault_at_any_write_loses_and_duplicates_nothing(run, tmp_path, monkeypatch, scenario):
    template, store = tmp_path / "template", tmp_path / "trial"
    template.mkdir()
    args = scenario(template)
    before = assert_whole(template)
    with PyTorchCI(JOBS[:3], jobs_per_run=1) as ci:
        for name, value in ci.environment.items():
            monkeypatch.setenv(name, value)
        clean = run(shutil.copytree(template, tmp_path / "clean"), *args)
        after = assert_whole(tmp_path / "clean")
        assert clean.code == 0 and after != before, clean.output
        assert clean.workers == (scenario is import_in_parallel and sys.platform == "linux")

        # Each kind of fault in turn, and no change twice for one kind until all have had it.
        rng, injected = random.Random(scenario.__name__), 0
        places = {fault: itertools.cycle(rng.sample(range(clean.changes), clean.changes)) for fault in FAULTS}
        while injected < ROUNDS // len(SCENARIOS):
            shutil.copytree(template, store)
            at = next(places[fault := FAULTS[injected % len(FAULTS)]])
            done = run(store, *args, fault=fault, at=at)
            injected += done.changes > at
            story = f"{fault} at change {at}: {done.output}"

            assert "Traceback" not in done.output and done.code in (0, 2, 3, 130, -9), story
            if scenario in (migrate_from_1, migrate_from_2):
                assert is_untouched(store, template) or is_refused_by_older_releases(store), story
            held = assert_whole(store)
            assert held in (before, after) if scenario is prune else before <= held <= after, story
            assert done.code != 0 or held == after, story
            if scenario is prune and injected % 3 == 0:
                run_here(store, "store", "rebuild")
                assert assert_whole(store) == held, story

            # A prune that ended has nothing left to name.
            if scenario is not prune or held != after or Store(store).removal.exists():
                run_here(store, *args)
            assert assert_whole(store) == after and Store(store).format() == FORMAT, story
            assert archived(store) == archived(tmp_path / "clean"), story
            shutil.rmtree(store)


def is_untouched(store, template):
    files = contents(store)
    return all(files.get(name) == content for name, content in contents(template).items())


def is_refused_by_older_releases(store):
    return json.loads(Store(store).marker.read_bytes())["format"] == FORMAT


def archived(store):
    return {path.name for path in [*store.glob("archive/*/[0-9a-f]*"), *rerun_paths(Store(store))]}


def test_writers_at_once_store_each_job_once_while_a_reader_sees_only_whole_writes(store):
    paths = write_logs(JOBS[:24])
    script = "import sys\nfrom logscan import import_files\nfor p in sys.argv[1:]: import_files(p)"
    shares = [paths[:16], paths[8:], paths[::-2]]
    writers = [subprocess.Popen([sys.executable, "-c", script, *share]) for share in shares]
    wanted, seen = {str(job.job_id): job.speedup for job in JOBS[:24]}, {}
    while any(writer.poll() is None for writer in writers):
        now = {row["job_id"]: row["value"] for row in all_rows()}
        assert seen.items() <= now.items() <= wanted.items()
        seen = now
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert [(row["job_id"], row["value"]) for row in all_rows()] == sorted(wanted.items())
    assert_whole(store)


@pytest.mark.parametrize("released", ["format-1", "format-2"])
def test_a_read_only_store_of_an_older_format_reads_and_refuses_writes(run, store, released):
    before = contents(shutil.copytree(RELEASED / released, store))
    listed = run(store, "list", fault="denied", at=0)
    assert listed.code == 0 and all(name in listed.output for name in ("hf_Bert", "llama-8b", "ranker"))
    assert "older parsers" not in listed.output
    for command in ("info", "verify"):
        assert run(store, "store", command, fault="denied", at=0).code == 0
    shown = run(store, "show", "1001", "--format", "json", fault="denied", at=0)
    assert str(store / "archive") in shown.output
    for command in (["store", "prune", "--yes", "1001"], ["import", *write_logs(JOBS[:1])]):
        refused = run(store, *command, fault="denied", at=0)
        assert refused.code == 2 and f"{store}: Read-only file system" in refused.output
    assert contents(store) == before


def test_a_read_only_store_can_be_read_and_refuses_writes_clearly(run, store):
    paths = write_logs(JOBS[:3])
    import_files(*paths[:2])
    before = contents(store)
    assert "hf_Bert" in run(store, "list", fault="denied", at=0).output
    refused = run(store, "import", paths[2], fault="denied", at=0)
    assert refused.code == 2 and "Read-only file system" in refused.output

    write("logscan.toml", "[patterns.x]\nregex = 'x=(?P<value>.)'\nunit = 's'\ndirection = 'lower'\n")
    stale = run(store, "list", fault="denied", at=0)
    assert stale.code == 0 and "hf_Bert" in stale.output and "older parsers" in stale.output
    assert contents(store) == before


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_import_leaves_no_worker_and_a_whole_store(store, stop):
    write_logs(JOBS[:30])
    # The import blocks on this pipe, with its workers started.
    os.mkfifo("last.log")
    importing = subprocess.Popen(["logscan", "import", "logs", "last.log"], stderr=subprocess.PIPE)
    with open("last.log", "w"):
        time.sleep(0.5)  # until it is inside the read
        importing.send_signal(stop)
        # The workers share stderr, so it ends only when they all have.
        assert importing.communicate(timeout=60)[1].strip() == b""
    assert_whole(store)
    assert bool(all_rows()) or stop == signal.SIGKILL
