"""github-action-benchmark's history and asv's results folder, and the new results that continue them.

The histories are synthetic: each holds what the action would have stored of a file in tests/recorded.
"""

import gzip
import json
from pathlib import Path

import pytest
from parsed import stamped
from tool_outputs import RECORDED, continued, label, parsed, results, rows_of, series, text_of

import logscan

DAY_MS = 86_400_000
PERSON = {"name": "A Person", "email": "person@example.com", "username": "a-person"}
GO_METRICS = "ns/op\t 374.48 MB/s\t 7.000 hits/op\t 0 B/op\t 0 allocs/op"


def bench(name, value, unit, extra=""):
    return {"name": name, "value": value, "unit": unit, "extra": extra}


def run(day, tool, benches, url="https://github.com/toy/toy/commit/0"):
    commit = {
        "author": PERSON,
        "committer": PERSON,
        "id": f"{day + 1:07x}".ljust(40, "a"),
        "message": 'Say "}"\n\nSigned-off-by: A Person <person@example.com>',
        "timestamp": f"2024-01-{day + 1:02}T01:00:00+01:00",
        "url": url,
    }
    return {"commit": commit, "date": 1_704_070_800_000 + day * DAY_MS, "tool": tool, "benches": benches}


def data_js(charts, indent=2):
    data = {"lastUpdate": 1, "repoUrl": "https://github.com/Toy/toy", "entries": charts}
    return "window.BENCHMARK_DATA = " + json.dumps(data, indent=indent)


def one_run(tool, benches):
    return data_js({"Benchmark": [run(0, tool, benches)]})


def stored_of_google():
    return [
        bench(
            b["name"],
            b["real_time"],
            f"{b['time_unit']}/iter",
            f"iterations: {b['iterations']}\ncpu: {b['cpu_time']} {b['time_unit']}",
        )
        for b in json.loads(text_of("google-after.json"))["benchmarks"]
        if "real_time" in b
    ]


def stored_of_jmh():
    return [
        bench(
            b["benchmark"] + (f" ( {json.dumps(b['params'])} )" if "params" in b else ""),
            b["primaryMetric"]["score"],
            b["primaryMetric"]["scoreUnit"],
            f"iterations: 3\nforks: 1\nthreads: {b['threads']}",
        )
        for b in json.loads(text_of("jmh.json"))
    ]


def stored_of_dotnet():
    saved = json.loads(text_of("dotnet.json"))["Benchmarks"]
    return [bench(b["FullName"], b["Statistics"]["Mean"], "ns") for b in saved if b["Statistics"]]


def stored_of_pytest():
    return [
        bench(b["fullname"], b["stats"]["ops"], "iter/sec")
        for b in json.loads(text_of("pytest-before.json"))["benchmarks"]
    ]


@pytest.mark.parametrize(
    ("tool", "benches", "output", "count"),
    [
        ("googlecpp", stored_of_google(), "google-after.txt", 11),
        ("jmh", stored_of_jmh(), "jmh.txt", 3),
        ("benchmarkdotnet", stored_of_dotnet(), "dotnet.txt", 3),
        ("cargo", [bench("sized/bytes/64", 862, "ns/iter")], "criterion-after.txt", 1),
        (None, [bench("slowed", 19084.94, "ns/iter")], "libtest-after.txt", 1),
        ("catch2", [bench("slowed", 4718.88, "ns")], "catch2-after.txt", 1),
        (
            "go",
            [bench("BenchmarkSized/size=64 (example.com/toy)", 170.9, GO_METRICS, "7 times\n4 procs")],
            "go-after.txt",
            5,
        ),
        (
            "go",
            [
                bench("BenchmarkSlowed (example.com/toy)", 1, "ns/op", extra)
                for extra in ("7 times", "7 times\n2 procs")
            ],
            "go-cpus.txt",
            2,
        ),
    ],
)
def test_a_history_has_the_series_of_its_tools_output(tool, benches, output, count):
    imported, own = rows_of(one_run(tool, benches)), rows_of(output)
    assert len(series(imported)) == continued(imported, own) == count


def test_a_named_chart_of_grouped_tests_is_continued_by_their_table(store, tmp_path):
    runs = [
        run(day, "pytest", [bench("tests/test_io.py::test_load", 500 + day, "iter/sec")]) for day in range(3)
    ]
    (tmp_path / "data.js").write_text(data_js({"Python": runs}))
    (tmp_path / "new.txt").write_text(
        "--- benchmark 'io': 1 tests ---\nName (time in ms)  Median\n-----\ntest_load  2.0\n-----\n"
    )
    logscan.import_files([tmp_path / "data.js", tmp_path / "new.txt"])
    (one,) = logscan.stats("test_load", metric="latency_ms")
    assert (one.n, one.series.params.describe()) == (4, "chart=Python group=io module=tests/test_io.py")


@pytest.mark.parametrize("output", ["pytest-after.txt", "pytest-before.json"])
def test_pytests_own_output_is_not_blamed_for_lacking_the_historys_rate(store, tmp_path, output):
    runs = [run(day, "pytest", stored_of_pytest()) for day in range(10)]
    (tmp_path / "data.js").write_text(data_js({"Benchmark": runs}))
    (tmp_path / output).write_text(text_of(output))
    logscan.import_files(tmp_path / "data.js")
    checked = logscan.check(tmp_path / output)
    assert {(r.verdict, r.finding) for r in checked if r.metric == "throughput"} == {("unreported", False)}


def test_a_runs_date_may_be_an_iso_time():
    stored = run(0, "cargo", [bench("a", 1, "ns/iter")])
    dates = (stored["date"], "2024-01-01T01:00:00Z", "soon")
    usual, dated, undated = (parsed(data_js({"Benchmark": [stored | {"date": date}]})) for date in dates)
    assert usual.jobs[-1].job == dated.jobs[-1].job
    assert "'soon', is not a time" in undated.warnings[0]


def test_pytests_rates_also_give_the_series_of_its_table():
    rows = rows_of(one_run("pytest", stored_of_pytest()))
    assert continued(rows, rows_of("pytest-after.txt")) == 3
    assert results(
        one_run("pytest", [bench("t.py::TestIo::test_load[a::b]", 4, "iter/sec")]), module="t.py::TestIo"
    ) == {
        "test_load[a::b] latency_ms": (250, "ms"),
        "test_load[a::b] throughput": (4, "iter/sec"),
    }


def test_a_go_line_that_is_stored_whole_and_split_counts_once():
    benches = [
        bench("BenchmarkA", 5, "ns/op\t 16 B/op"),
        bench("BenchmarkA - ns/op", 5, "ns/op"),
        bench("BenchmarkA - B/op", 16, "B/op"),
        bench("BenchmarkB", 7, "ns/op"),
    ]
    assert [(label(row), row.value) for row in rows_of(one_run("go", benches))] == [
        ("BenchmarkA time", 5),
        ("BenchmarkA allocated_bytes", 16),
        ("BenchmarkB time", 7),
    ]


def test_a_history_of_single_shots_continues_in_the_only_mode_that_runs(cli, tmp_path):
    (history := tmp_path / "data.js").write_text(one_run("jmh", [bench("a.Sort.run", 3.0, "ms/op")]))
    (new := tmp_path / "new.txt").write_text(
        "Benchmark  Mode  Cnt  Score  Error  Units\nSort.run  ss  5  3.039  ms/op\n"
    )
    cli("import", history)
    cli("import", new)
    assert [one.n for one in logscan.stats("Sort.run")] == [2]


def test_custom_results_continue_their_history():
    custom = [
        bench("free", "150", "MB"),
        bench("load", 50, "%", "Lower is better"),
        bench("lost", None, "ms"),
    ]
    imported, saved = rows_of(one_run("customBiggerIsBetter", custom)), rows_of(json.dumps(custom))
    assert series(imported) == series(saved)
    assert [(row.value, row.direction) for row in imported] == [
        (150, "higher"),
        (50, "higher"),
        (None, "higher"),
    ]
    assert [row.direction for row in saved] == ["lower", "lower", "lower"]
    assert rows_of(json.dumps(custom), "bigger-is-better.json")[0].direction == "higher"


def test_a_history_says_which_way_is_better_for_new_custom_results(store, tmp_path):
    runs = [run(day, "customBiggerIsBetter", [bench("free", 150 + day % 3, "MB")]) for day in range(20)]
    (history := tmp_path / "data.js").write_text(data_js({"Benchmark": runs}))
    (new := tmp_path / "output.json").write_text(json.dumps([bench("free", 70, "MB")]))
    logscan.import_files([history])
    assert [result.verdict for result in logscan.check(new)] == ["regression"]
    logscan.import_files([new])
    assert [(one.n, one.direction) for one in logscan.stats("free")] == [(21, "higher")]


def test_runs_keep_their_commits_and_times():
    benches = [bench("a", 1, "ns/iter")]
    runs = [run(0, "cargo", benches), run(1, "cargo", benches, "https://github.com/toy/toy/pull/7/commits/0")]
    pushed, proposed = (job.job for job in parsed(data_js({"Benchmark": runs})).jobs if job.count)
    assert (pushed.repo, pushed.commit, pushed.branch) == ("toy/toy", runs[0]["commit"]["id"], None)
    assert (pushed.commit_time.isoformat(), pushed.time.isoformat()) == (
        "2024-01-01T00:00:00+00:00",
        "2024-01-01T01:00:00+00:00",
    )
    assert (proposed.branch, proposed.commit_time) == ("pull-request:7", None)


def test_charts_that_share_a_name_stay_apart(cli):
    charts = {
        "Linux": [run(0, "cargo", [bench("a", 1, "ns/iter"), bench("b", 2, "ns/iter")])],
        "Windows": [run(1, "cargo", [bench("a", 3, "ns/iter")])],
    }
    assert set(results(data_js(charts))) == {
        "a chart=Linux time",
        "a chart=Windows time",
        "b chart=Linux time",
    }
    Path("data.js").write_text(data_js(charts))
    Path("new.txt").write_text(
        "     Running target/release/deps/all-0123456789abcdef\ntest a ... bench: 2 ns/iter (+/- 1)\n"
    )
    cli("import", "data.js", "new.txt")
    assert "--param chart=Linux" in " ".join(cli("list").stderr.split())


def test_namesakes_within_a_run_stay_apart_unless_the_tool_repeats():
    runtimes = [bench("Toy.A.Sum", 5, "ns"), bench("Toy.A.Sum", 9, "ns")]
    history = data_js({"Benchmark": [run(day, "benchmarkdotnet", runtimes) for day in range(3)]})
    assert results(history, package="Toy") == {"A.Sum time": (5, "ns"), "A.Sum position=2 time": (9, "ns")}
    assert set(results(one_run("go", [bench("BenchmarkA", 5, "ns/op")] * 2))) == {"BenchmarkA time"}


def test_a_cut_off_history_says_so():
    found = parsed(one_run("cargo", [bench("a", 1234, "ns/iter")]).partition("34")[0])
    assert "looks like github-action-benchmark" in found.warnings[0]
    assert not any(job.count for job in found.jobs)


def go_history(days, indent=2):
    runs = [
        run(day, "go", [bench("BenchmarkSlowed", 2700 + day * 7 % 40, "ns/op", "7 times\n4 procs")])
        for day in range(days)
    ]
    return data_js({"Benchmark": runs}, indent)


def test_one_import_moves_a_go_project_and_its_next_log_is_checked(cli, store, tmp_path):
    history, log, both = tmp_path / "data.js", tmp_path / "new.log", RECORDED / "go-after.txt"
    for days, indent in ((20, None), (25, 2)):  # a later copy adds only its new runs
        history.write_text(go_history(days, indent))
        cli("import", history)
    for path in filter(lambda path: path.is_file(), store.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"person" not in content.lower(), path
    log.write_text(stamped(text_of("go-after.txt").partition("PASS")[0]))
    (slowed,) = (result for result in logscan.check(log) if result.model == "BenchmarkSlowed")
    assert (slowed.verdict, slowed.n) == ("regression", 25)

    cli("import", log)
    (continued,) = logscan.stats("BenchmarkSlowed")
    assert (continued.n, continued.series.params) == (26, {"pkg": "example.com/toy"})
    # Once a second package has that name, nothing says whose the history is.
    cli("import", both)
    assert "--param pkg=" in cli("list").stderr
    assert sorted(one.n for one in logscan.stats("BenchmarkSlowed")) == [1, 2, 25]


def test_asvs_folder_is_a_history_that_its_console_continues(cli, store, tmp_path):
    imported = cli.json("import", RECORDED / "asv-results", RECORDED / "asv-after.txt")
    assert (imported["jobs"], imported["gaps"]) == (3, [])
    (slowed,) = logscan.stats("toy.time_slowed")
    assert (slowed.n, slowed.series.params["machine"]) == (3, "ci")
    assert len(logscan.stats("toy.Sized.time_sum", metric="time")) == 3

    saved = next((RECORDED / "asv-results" / "ci").glob("0b71e98a*")).read_text()
    (other := tmp_path / "other.json").write_text(saved.replace('"ci"', '"laptop"'))
    cli("import", other)
    assert sorted(one.n for one in logscan.stats("toy.time_slowed")) == [1, 1, 2]


def test_asvs_first_file_format_is_read():
    stored = {
        "time_a": 0.5,
        "time_b": None,
        "mem_c": {"params": [["1", "'x'"]], "result": [64, float("nan")]},
    }
    saved = {
        "commit_hash": "ab" * 20,
        "date": 10**12,
        "python": "2.7",
        "requirements": {"six": "1.1"},
        "results": stored,
    }
    assert results(json.dumps(saved)) == {
        "time_a env=py2.7-six1.1 time": (0.5, "s"),
        "time_b env=py2.7-six1.1 run_status": "failed",
        "mem_c env=py2.7-six1.1 param1=1 memory": (64, "B"),
        "mem_c env=py2.7-six1.1 param1=x run_status": "skipped",
    }
