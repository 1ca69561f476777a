"""Kills, failed writes and rival writers lose nothing and duplicate nothing.

FAULT_ROUNDS=240 runs the full count; the default is a quick share of it.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from stored import JOBS, all_rows, contents, pasted, write, write_logs

from logscan.api.collect import fetch, import_files
from logscan.fixtures.server import PyTorchCI
from logscan.records import no_progress
from logscan.store.folder import Store
from logscan.store.health import verify

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 24))
FAULTS = ["kill", "full", "kill", "torn", "kill", "once", "denied"]
DRIVER = Path(__file__).with_name("faulty_logscan.py")


def run_with_fault(store, fault, at, *args):
    command = [sys.executable, DRIVER, fault, str(at), *map(str, args)]
    env = {**os.environ, "LOGSCAN_STORE": str(store)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def assert_whole(store):
    assert verify(Store(store), no_progress).damage == []
    snapshot = Store(store).snapshot()
    jobs, measurements = snapshot.read("jobs"), snapshot.read("measurements")
    assert jobs["entry"].is_unique().all() and jobs["job_id"].is_unique().all()
    assert measurements.height == jobs["measurements"].sum()


# With seven segments in the store, the next write also merges them.
@pytest.mark.parametrize("segments", [0, 7], ids=["new store", "compaction"])
@pytest.mark.parametrize("command", ["fetch", "import"])
def test_a_fault_at_any_write_loses_and_duplicates_nothing(tmp_path, monkeypatch, command, segments):
    template, new = tmp_path / "template", JOBS[:3]
    template.mkdir()
    for path in write_logs(JOBS[10 : 10 + segments], "old"):
        import_files(path, store=template)
    before = all_rows(template)
    files = [*write_logs(new[:2]), write("t.txt", pasted(new[2:]))]
    args = ["fetch", "--query", "last-3"] if command == "fetch" else ["import", *files]

    with PyTorchCI(new, jobs_per_run=1) as ci:
        for name, value in ci.environment.items():
            monkeypatch.setenv(name, value)
        clean = shutil.copytree(template, tmp_path / "clean")
        changes = int(run_with_fault(clean, "none", -1, *args).stderr.split("CHANGES ")[1])
        after = all_rows(clean)
        assert len(after) == len(before) + len(new)

        rng, injected = random.Random(f"{command} {segments}"), 0
        while injected < ROUNDS // 4:
            store = shutil.copytree(template, tmp_path / "trial")
            fault, at = FAULTS[injected % len(FAULTS)], rng.randrange(changes)
            done = run_with_fault(store, fault, at, *args)
            injected += "FAULT INJECTED" in done.stderr
            story = f"{fault} at change {at}: {done.stderr}"

            assert "Traceback" not in done.stderr and done.returncode in (0, 2, 3, -9), story
            assert_whole(store)
            rows = all_rows(store)
            assert all(row in rows for row in before) and all(row in after for row in rows), story
            assert done.returncode != 0 or rows == after, story

            fetch(query="last-3", store=store) if command == "fetch" else import_files(*files, store=store)
            assert all_rows(store) == after, story
            assert_whole(store)
            shutil.rmtree(store)


def test_writers_at_once_store_each_job_once_while_a_reader_sees_only_whole_writes(store):
    paths = write_logs(JOBS[:24])
    script = (
        "import sys\nfrom logscan.api.collect import import_files\nfor p in sys.argv[1:]: import_files(p)"
    )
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


def test_a_read_only_store_can_be_read_and_refuses_writes_clearly(store):
    paths = write_logs(JOBS[:3])
    import_files(*paths[:2])
    before = contents(store)
    assert "hf_Bert" in run_with_fault(store, "denied", 0, "list").stdout
    refused = run_with_fault(store, "denied", 0, "import", paths[2])
    assert refused.returncode == 2 and "Read-only file system" in refused.stderr

    write("logscan.toml", "[patterns.x]\nregex = 'x=(?P<value>.)'\nunit = 's'\ndirection = 'lower'\n")
    stale = run_with_fault(store, "denied", 0, "list")
    assert stale.returncode == 0 and "hf_Bert" in stale.stdout and "older parsers" in stale.stderr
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
