"""Writes a small store in today's format: python tests/stores/write_store.py FOLDER"""

import io
import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import logscan
from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs
from logscan.parsers.tables import TableOptions
from logscan.store import pruning
from logscan.store.archive import Receipt
from logscan.store.command_state import save_state
from logscan.store.ingest.pipeline import IncomingFile, compressed, open_pipeline
from logscan.store.ingest.reading import read
from logscan.store.manifest import Manifest
from logscan.store.migrations.to_format_3 import upgrade_rerun
from logscan.store.reruns import read_rerun, save_rerun
from logscan.store.workspace import Workspace

HERE = Path(__file__).parent.resolve()
CONFIG = """[patterns.throughput]
regex = '^bench (?P<model>\\S+): (?P<value>[\\d.]+) tokens/s'
unit = "tok/s"
direction = "higher"
"""
TABLE = """job_id,time,model,latency_ms
2001,2024-05-01,ranker,10.5
2002,2024-05-02,ranker,10.25
2003,2024-05-03,ranker,99
"""


def fill(store):
    Path("logscan.toml").write_text(CONFIG)
    Path("1001.log").write_text("bench llama-8b: 1873.8 tokens/s\n")
    Path("runs.csv").write_text(TABLE)
    ws, jobs = Workspace(store), published_jobs()[:3]
    with PyTorchCI(jobs, jobs_per_run=1) as ci:
        os.environ.update(ci.environment)
        logscan.fetch(query="last-3", store=store)
    logscan.import_files("1001.log", commit="0123abc", time="2024-05-01", params={"rate": 8}, store=store)
    logscan.import_files("runs.csv", store=store)
    pruning.remove(ws.store, pruning.plan(ws.store, ["2003"], None, []))
    add_result_file(ws, ws.history().job(str(jobs[0].job_id)), b"model,latency_ms\nhf_Bert,31.25\n")
    save_rerun(ws.store, upgrade_rerun(read_rerun(next(HERE.glob("format-1/reruns/*.json")))))
    save_state(ws.store, "example", {"reported": ["0123abc"]})

    # The store is committed, and is to name no folder of the machine that wrote it.
    manifest = ws.store.manifest()
    patterns = {
        name: one._replace(config="/srv/project/logscan.toml") for name, one in manifest.patterns.items()
    }
    ws.store.commit(Manifest(manifest.segments, patterns))
    for folder in ("cache", "drafts"):
        shutil.rmtree(store / folder, ignore_errors=True)
    (store / "lock").unlink(missing_ok=True)


def add_result_file(ws, job, content):
    reading = read(io.BytesIO(content), (), TableOptions(), name="results/latency.csv")
    receipt = Receipt(
        digest=reading.digest,
        origin="artifact",
        name="results/latency.csv",
        job=job,
        artifact="results",
        stored_at=datetime.now(UTC),
    )
    with open_pipeline(ws.store, ws.parsers()) as pipeline:
        pipeline.add(IncomingFile(receipt, reading, compressed(content)))


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    if target.exists():
        sys.exit(f"{target} exists. Delete it first, unless its format has been released.")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        fill(target)
