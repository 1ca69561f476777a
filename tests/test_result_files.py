"""A result that is in several files of one job is one measurement. The tables and logs here are synthetic."""

import io
from datetime import UTC, datetime
from pathlib import Path

import pytest
from stored import all_rows, write

import logscan
from logscan.core.records import Job
from logscan.parsers.tables import TableOptions
from logscan.store.archive import Receipt
from logscan.store.ingest.pipeline import IncomingFile, compressed, open_pipeline
from logscan.store.ingest.reading import read
from logscan.store.ingest.summary import summarise
from logscan.store.workspace import Workspace

RECORDED = Path(__file__).parent / "recorded" / "harnesses"
JOB = Job(job_id="7", service="github", repo="acme/llm", time=datetime(2025, 1, 1, tzinfo=UTC))
PATTERN = """[patterns.latency]
regex = '^(?P<model>m) (?:(?P<dtype>amp|float16) )?took (?:(?P<value>[\\d.]+) (?P<unit>\\w+)|(?P<status>oom))'
direction = "lower"
"""


def store_job(log, *files, name="run-{}.txt"):
    """As a fetch would, with each of `files` from an artifact."""
    write("logscan.toml", PATTERN)
    ws = Workspace()
    parsers = ws.refresh()
    with open_pipeline(ws.store, parsers) as pipeline:
        for n, text in enumerate([log, *files]):
            content = f"{text}\n".encode()
            reading = read(io.BytesIO(content), parsers.patterns, TableOptions(), name=f"file{n}")
            how = {"origin": "artifact", "artifact": "results"} if n else {"origin": "fetched"}
            receipt = Receipt(digest=reading.digest, name=name.format(n), job=JOB, stored_at=JOB.time, **how)
            pipeline.add(IncomingFile(receipt, reading, compressed(content)))
    return summarise(ws.history(), pipeline.tally)


def took(*results):
    return "\n".join(f"m took {result}" for result in results)


@pytest.mark.parametrize(
    ("log", "files", "expected"),
    [
        (took("1.23 ms"), [took("1234.5 us")], [1234.5]),
        (took("1.23456 ms"), [took("1.2 ms")], [1.23456]),
        (took("1.23 ms"), [took("1.23 ms") + "\n"], [1.23]),
        # The file was overwritten by each repetition.
        (took("1.1 ms", "1.2 ms", "1.3 ms"), [took("1.3001 ms")], [1.1, 1.2, 1.3001]),
        (took("1.1 ms", "1.2 ms"), [took("1.1001 ms"), took("1.2001 ms")], [1.1001, 1.2001]),
        # One result as text and in full, then two repetitions that are merely close.
        ("nothing", [took("12.3 ms"), took("12.3456 ms")], [12.3456]),
        ("nothing", [took("10 ms"), took("10.3 ms"), took("10.4 ms")], [10, 10.3, 10.4]),
        (took("oom"), [took("1.5 ms")], [1.5, "oom"]),
        (took("oom"), [took("oom") + "\n"], ["oom"]),
        (
            "m amp took 1.11 ms\nm float16 took 2.22 ms",
            ["model,metric,value,unit\nm,latency,2.2222,ms"],
            [1.11, 2.2222],
        ),
    ],
)
def test_each_result_counts_once_at_its_best_precision(log, files, expected):
    collected = store_job(log, *files)
    assert sorted((row["value"] or row["status"] for row in all_rows()), key=str) == sorted(expected, key=str)
    assert (collected.jobs, collected.measurements, collected.conflicts) == (1, len(expected), [])


@pytest.mark.parametrize("tool", ["hyperfine", "pytest", "google"])
def test_a_tools_json_takes_the_place_of_its_text(cli, tool):
    text, data = (RECORDED / f"{tool}-before.{suffix}" for suffix in ("txt", "json"))
    store_job(text.read_text(), data.read_text())
    in_json = logscan.parse(data).select("model", "metric", "value").rows()
    stored = [(row["model"], row["metric"], row["value"]) for row in all_rows()]
    named = {row[:2] for row in in_json}
    assert sorted(row for row in stored if row[:2] in named) == sorted(in_json)


def test_a_json_file_beside_a_numbered_log_is_that_jobs_result_file():
    for suffix in ("txt", "json"):
        Path(f"1041.{suffix}").write_bytes((RECORDED / f"hyperfine-before.{suffix}").read_bytes())
    collected = logscan.import_files("1041.txt", "1041.json")
    assert (collected.jobs, collected.conflicts) == (1, [])
    assert {row["value"] for row in all_rows()} == set(logscan.parse("1041.json")["value"])


def test_a_rebuild_gives_the_same_rows_from_result_files(cli, store):
    store_job(took("1.23 ms"), took("1234.5 us"), "model,latency_ms\nresnet,3.5")
    before = all_rows()
    (store / "tables" / "manifest.json").unlink()
    cli("store", "rebuild")
    assert all_rows() == before
    assert [(row["job_id"], row["model"]) for row in before] == [("7", "m"), ("7", "resnet")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tp{}.txt", [[[10, 11, 12]], [[50, 51, 52]]]),
        ("trial_{}.txt", [[[10, 11, 12, 50, 51, 52]]]),
        ("go-20260301-10000{}.txt", [[[10, 11, 12, 50, 51, 52]]]),
    ],
)
def test_files_hold_different_benchmarks_unless_they_are_named_as_repetitions(name, expected):
    def run(*times):
        return "pkg: a\n" + "\n".join(f"BenchmarkA 100 {time} ns/op" for time in times)

    store_job("nothing", run(10, 11, 12), run(50, 51, 52), name=name)
    samples = [[sorted(point) for point in one.points["samples"]] for one in Workspace().history().series()]
    assert samples == expected
