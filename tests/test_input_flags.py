"""--commit, --branch, --time and --param, and the table flags on check and compare."""

import gzip
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from stored import JOBS, PATTERN, all_rows, write, write_logs

from logscan import LogscanError, import_files

LOADED = "loaded llama in 4.5 s\n"


@pytest.fixture(autouse=True)
def config():
    write("logscan.toml", PATTERN)


def facts():
    return sorted((row["commit"] or "", row["branch"], row["params"]) for row in all_rows())


@pytest.mark.parametrize("content", [LOADED, "model,latency_ms\nllama,4.5\n"], ids=["log", "table"])
def test_the_flags_reach_the_rows_and_outlast_the_tables(cli, store, content):
    flags = ["--commit", "abc1234", "--branch", "main", "--time", "2025-03-01", "--param", "N=64"]
    (parsed,) = cli.json("parse", write("run.txt", content), *flags)
    assert (parsed["commit"], parsed["params"]) == ("abc1234", {"N": "64"})
    cli("import", "run.txt", *flags)
    shutil.rmtree(store / "tables")
    cli("store", "rebuild")
    assert facts() == [("abc1234", "main", '{"N":"64"}')]
    assert all_rows()[0]["job_time"] == datetime(2025, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize("content", [LOADED, "model,latency_ms\nllama,4.5\n"], ids=["log", "table"])
def test_the_same_bytes_count_once_for_each_commit(content):
    run = write("run.txt", content)
    import_files(run)
    import_files(run, commit="aaaaaaa", params={"n": 1})
    import_files(run, commit="aaaaaaa1234", branch="main", params={"n": 2})
    import_files(run)
    assert facts() == [("aaaaaaa1234", "main", '{"n":"2"}')]
    assert import_files(run, commit="bbbbbbb").new_jobs == 1
    assert [commit for commit, *_ in facts()] == ["aaaaaaa1234", "bbbbbbb"]


def test_a_run_that_states_its_time_is_corrected_and_never_doubled():
    run = write("run.txt", f"2025-01-01T00:00:00.0000000Z {LOADED}")
    for commit in ("aaaaaaa", "bbbbbbb"):
        import_files(run, commit=commit)
    assert facts() == [("bbbbbbb", None, None)]


def test_the_files_own_word_comes_first_and_that_is_said(caplog):
    import_files(*write_logs(JOBS[:2]), time="2020-01-01")
    assert {row["job_time"].year for row in all_rows()} == {2023}
    assert "and 1 more: --time is not used" in caplog.text


def test_an_empty_or_unknown_flag_is_refused():
    with pytest.raises(LogscanError, match="--commit is empty"):
        import_files(write("run.txt", LOADED), commit="")
    with pytest.raises(TypeError, match="comit"):
        import_files("run.txt", comit="abc")


def test_check_and_compare_read_tables_with_the_flags_of_import(cli):
    def table(name, value):
        return write(name, f"net;took\nllama;{value}\n")

    read_as = {
        "metric": "load",
        "unit": "s",
        "columns": {"model": "net", "value": "took"},
        "decimal": "comma",
    }
    for day in range(1, 13):
        import_files(
            table("t.csv", f"4,5{day % 4}0"), time=f"2025-03-{day:02}", params={"gpu_count": 8}, **read_as
        )
    flags = ["--metric", "load", "--unit", "s", "--column", "model=net", "--column", "value=took"]
    flags += ["--decimal", "comma", "--param", "gpu_count=8"]
    cli("check", table("same.csv", "4,520"), *flags)
    cli("check", table("slow.csv", "9,000"), *flags, code=1)
    cli("compare", "same.csv", "slow.csv", *flags, "--commit", "abc1234", "--exit-code", code=1)


def test_an_import_that_finds_nothing_says_so_and_counts_no_unreadable_file_as_a_job(cli):
    done = cli("import", write("build.log", "all is well\n"), "absent.log", "gone.log", code=2)
    assert "no results were found" in done.stderr
    assert done.stdout.startswith("1 job, 1 log, 0 with results: 0 measurements. 2 files could not be read.")


def write_history(days):
    """As github-action-benchmark keeps it, and compressed."""
    author = {"email": "someone@example.com"}
    runs = [
        {
            "commit": {"id": str(day) * 40, "timestamp": f"2025-01-0{day}T00:00:00Z", "author": author},
            "date": 1735689600000 + day * 86_400_000,
            "tool": "customSmallerIsBetter",
            "benches": [{"name": "load", "value": 4 + day / 10, "unit": "s"}],
        }
        for day in days
    ]
    history = json.dumps({"lastUpdate": 1, "repoUrl": "", "entries": {"Benchmark": runs}}, indent=2)
    Path("data.js.gz").write_bytes(gzip.compress(f"window.BENCHMARK_DATA = {history}\n".encode()))
    return "data.js.gz"


def test_a_history_that_has_grown_adds_only_its_new_runs_and_no_authors(store):
    import_files(write_history([1, 2, 3]))
    grown = import_files(write_history([2, 3, 4, 5]))
    assert (grown.jobs, grown.logs, grown.new_jobs, grown.conflicts) == (4, 1, 2, [])
    assert sorted(row["value"] for row in all_rows()) == [4.1, 4.2, 4.3, 4.4, 4.5]
    assert not any(b"someone" in gzip.decompress(path.read_bytes()) for path in store.glob("archive/*/*.gz"))
