"""`logscan.open`, results as frames, and functions whose signatures are also the command line."""

import inspect
import os
import pydoc
import subprocess
import sys
from dataclasses import is_dataclass, replace

import polars as pl
import pytest
from stored import JOBS, write, write_logs

import logscan
from logscan.core.results import plain


@pytest.fixture
def history():
    """40 runs, of which the newest 15 are 5% slower."""
    jobs = [
        replace(job, speedup=round(job.speedup * (0.95 if n < 15 else 1), 4))
        for n, job in enumerate(JOBS[:40])
    ]
    opened = logscan.open("own")
    opened.import_files(write_logs(jobs))
    return opened


def test_measurements_are_what_export_writes(history, tmp_path, monkeypatch):
    history.import_files(write("other.csv", "model,time,latency_ms\nm,2024-01-01,3\n"), branch="topic")
    history.export("all.parquet")
    exported = pl.read_parquet("all.parquet")
    monkeypatch.chdir(tmp_path.parent)
    assert history.measurements().to_dicts() == exported.to_dicts()
    assert history.measurements("m").select("branch", "value").rows() == [("topic", 3)]
    assert history.measurements(since="2024-01-01")["model"].to_list() == ["m"]
    assert (history.jobs().height, history.jobs(where={"branch": "topic"}).height) == (41, 1)


def test_each_list_of_results_is_a_frame_with_the_keys_of_its_json(history):
    oldest, newest = history.jobs()["job_id"].gather([0, -1])
    for results in (
        history.stats(threshold=1.2),
        history.flaky(),
        history.changes(),
        history.threshold(current=1.1),
        history.check(newest),
        history.compare(oldest, newest).results,
    ):
        rows = plain(results.to_frame())
        assert rows and rows == plain(list(results))
    plans = history.reproduce(newest, model="hf_*", plan=True).to_frame()
    assert plans.select("model", "batch_size").rows() == [("hf_Bert", 16)]


def test_a_frame_has_its_columns_without_any_result(history):
    none = history.changes(min_change=50).to_frame()
    assert none.is_empty() and none.schema == history.changes().to_frame().schema
    assert (none.schema["change_pct"], none.schema["time"]) == (pl.Float64, pl.Datetime("us", "UTC"))
    assert "id" in history.environments().to_frame().columns


def test_result_types_can_be_imported():
    from logscan import Advice, Bisection, Change, Comparison, SeriesStats

    assert all(map(is_dataclass, (Advice, Bisection, Change, Comparison, SeriesStats)))
    assert {"open", "stats", "Change"} <= set(dir(logscan)) and not {"open", "list"} & set(logscan.__all__)
    assert not hasattr(logscan, "Absent") and not hasattr(logscan.open(), "prune")


def test_help_shows_shared_keywords_and_a_misspelt_one_is_refused():
    assert {"since", "last", "store"} <= inspect.signature(logscan.stats).parameters.keys()
    assert "until: Only runs up to then." in pydoc.render_doc(logscan.stats)
    for call in (logscan.stats, logscan.open().measurements, logscan.open().jobs):
        with pytest.raises(TypeError, match="unexpected keyword argument 'snice'"):
            call(snice="7d")


def completed(line):
    """What the shell is offered, and the modules that were loaded."""
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_LOGSCAN_COMPLETE": "complete_bash"}
    command = [sys.executable, "-X", "importtime", "-m", "logscan"]
    done = subprocess.run(command, env={**os.environ, **words}, capture_output=True, text=True)
    return done.stdout.split(), set(done.stderr.split())


def test_completion_offers_flags_and_stored_models(history):
    offered, loaded = completed("logscan bisect --max-b")
    assert offered == ["--max-builds"] and not {"polars", "numpy", "requests"} & loaded
    assert completed("logscan stats --store own hf")[0] == ["hf_Bert"]
