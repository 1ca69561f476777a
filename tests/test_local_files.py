"""Folders, archives and standard input. All data is synthetic."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pytest

import logscan
from logscan.core.decompress import inflate
from logscan.scrapers import archives
from logscan.scrapers.local_files import Document, documents
from logscan.store.folder import Store

RUN = {
    "0_test (a, 1, 1).txt": b"whole a",
    "-2147483648_test (a, 1, 1).txt": b"whole a",
    "test (a, 1, 1)/system.txt": b"system",
    "test (a, 1, 1)/1_Set up job.txt": b"step of a",
    "b/10_Last.txt": b"ten\n",
    "b/2_Benchmark.txt": b"two",
    "-2147483647_c.txt": b"whole c",
}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Path):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def found(*paths):
    """Each document's content, or why it cannot be read."""
    return {
        item.name: b"".join(inflate(io.BytesIO(item.path.read_bytes())))
        if isinstance(item, Document)
        else item.reason
        for item in documents(paths, Path("scratch"))
    }


@pytest.mark.parametrize(
    ("name", "job_id"),
    [("11101705328", "11101705328"), ("a/7.log.gz", "7"), ("run-7.log", None), ("20230203.csv", None)],
)
def test_a_log_named_by_a_number_takes_it_as_its_id(name, job_id):
    write({name: b"x"})
    assert [document.job.job_id for document in documents([name], Path("scratch"))] == [job_id]


def test_a_folder_is_read_without_its_clutter():
    clutter = [
        ".git/HEAD",
        f"store/{Store().marker.name}",
        "store/a.gz",
        "._a.log",
        "plot.png",
        "logscan.toml",
    ]
    write({f"top/{name}": b"x" for name in ["a.log", "sub/1_a.txt", "sub/2_b.txt", *clutter]})
    os.symlink("..", "top/sub/loop")
    os.mkfifo("top/pipe")
    assert list(found("top")) == ["top/a.log", "top/sub/1_a.txt", "top/sub/2_b.txt"]
    assert "logscan export" in found("top/store")["top/store"]


def test_a_path_with_nothing_to_read_says_so():
    os.mkdir("empty")
    assert found("empty", "gone") == {
        "empty": "it holds no logs or tables",
        "gone": "no such file or directory",
    }


@pytest.mark.parametrize("form", ["zip", "folder", "zipped folder"])
def test_each_job_of_a_github_run_is_read_once(form):
    inside = {f"run/{name}": content for name, content in RUN.items()}
    write({"zip": {"run": zipped(RUN)}, "folder": inside, "zipped folder": {"run": zipped(inside)}}[form])
    assert sorted(found("run").values()) == [b"two\nten\n", b"whole a", b"whole c"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_archives_are_known_by_their_content(compress):
    write({"a": compress(tarred({"./1.log.gz": gzip.compress(b"one"), "b.zip": zipped({"2.log": b"two"})}))})
    assert found("a") == {"a/1.log.gz": b"one", "a/b.zip/2.log": b"two"}


def test_a_member_cannot_reach_outside_scratch(tmp_path):
    write({"private": b"private"})
    names = {"../up.log": b"up", f"{tmp_path}/absolute.log": b"absolute"}
    write({"a.zip": zipped(names), "a.tar": tarred({**names, "link": tmp_path / "private"})})
    assert list(found("a.zip", "a.tar").values()) == [b"up", b"absolute"] * 2
    assert sorted(os.listdir()) == ["a.tar", "a.zip", "private", "scratch"]


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth else b"x"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (zipped({"a": bytes(3 << 20)}), "expands past"),
        (zipped({f"{n}.zip": zipped({"a": bytes(2 << 20)}) for n in range(3)}), "expands past"),
        (gzip.compress(tarred({"a": bytes(3 << 20)})), "expands past"),
        (zipped({str(n): b"" for n in range(21)}), "more than the limit of 20 files"),
        (nested(7), "layers deep"),
        (zipped(RUN)[:-30], "damaged or cut off"),
        (tarred({"a": bytes(5000)})[:3000], "damaged or cut off"),
        (tarred({"a": b"a", "b": b"b"})[:1100], "damaged or cut off"),
        (zipped({"[Content_Types].xml": b""}), "Save the sheet as CSV"),
    ],
    ids=range(9),
)
def test_an_archive_that_cannot_be_read_says_why(monkeypatch, content, reason):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 1 << 20)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 20)
    write({"a": content})
    assert reason in found("a")["a"]


@pytest.mark.parametrize(
    "whole", [zipped(RUN), tarred(RUN), lzma.compress(tarred(RUN))], ids=["zip", "tar", "xz"]
)
def test_a_damaged_archive_never_crashes(whole):
    rng = random.Random(0)
    for _ in range(100):
        data = bytearray(whole)
        for _ in range(3):
            data[rng.randrange(min(len(data), 2000))] = rng.randrange(256)
        write({"a": data})
        assert found("a")


def test_standard_input_is_read(cli):
    rows = cli.json("parse", "-", stdin="2023-02-03T23:05:19Z hf_Bert 1.2122\n")
    assert [(row["model"], row["value"]) for row in rows] == [("hf_Bert", 1.2122)]


def test_the_published_tables_import_as_they_are(cli, samples):
    cli("import", samples / "logs/series")
    assert [series["n"] for series in cli.json("stats", "hf_Bert")] == [96]
    both_suites = cli.json("stats", "benchmarks/common/common_ops_test.py::test_chunk")
    assert sorted(series["n"] for series in both_suites) == [38, 57]


@pytest.mark.parametrize("given", [["logs"], ["logs/run-10.log", "logs/run-2.log", "logs/run-9.log"]])
def test_logs_without_times_follow_the_numbers_in_their_names(cli, given):
    Path("logs").mkdir()
    for n in (2, 9, 10):
        Path(f"logs/run-{n}.log").write_text(f"cuda train m {n}.000x\n")
    assert "3 logs have no time stamps" in cli("import", *given).stderr
    newest = cli.json("list", "--jobs")[-1]["job_id"]
    assert cli.json("stats", "m", "--last", 1)[0]["max"] == 10
    assert cli.json("show", newest)["copies"][0]["name"] == "logs/run-10.log"


def test_a_date_in_a_file_name_is_the_time_of_a_log_that_states_none():
    names = {
        "nightly-2026-03-02.log": "2026-03-02 00:00:00",
        "run_20260303_031500.txt": "2026-03-03 03:15:00",
        "2026-03-04T05-06-07Z.log": "2026-03-04 05:06:07",
        "2026-03-05-1041.log": "2026-03-05 00:00:00",
        "stamped-2026-03-06.log": "2026-04-01 10:00:00",
        "run-20260307.log": None,
        "2026-13-45.log": None,
        "2026-03-08/out.log": "2026-03-08 00:00:00",
    }
    Path("2026-03-08").mkdir()
    for n, name in enumerate(names, 1):
        stamp = "2026-04-01T10:00:00.0000000Z " * name.startswith("stamped")
        Path(name).write_text(f"{stamp}cuda train m {n}.000x\n")
    Path("told-2026-03-09.log").write_text("cuda train m 9.000x\n")
    logscan.import_files(*names)
    logscan.import_files("told-2026-03-09.log", time="2026-05-01")
    logscan.export("rows.parquet")
    times = pl.read_parquet("rows.parquet").sort("value")["job_time"].dt.to_string("%F %T")
    assert times.to_list() == [*names.values(), "2026-05-01 00:00:00"]


def test_a_log_without_results_is_named_by_its_file(cli):
    Path("build.log").write_text("nothing to see\n")
    printed = cli("import", "build.log", code=None).stdout
    assert "build.log: its log holds no results" in printed
    assert "`logscan discover` lists their numbers" in printed
