"""General benchmark tools: what each one's output gives."""

import json
import random
import re

import pytest
from parsed import stamped
from tool_outputs import FILES, RECORDED, label, parsed, results, rows_of, series, text_of

import logscan
from logscan.parsers.files import parse_file
from logscan.units import convert

TEXTS = [name for name in FILES if name.endswith(".txt") and not name.startswith("pytest")]
JSONS = [name for name in FILES if name.endswith(".json")]
TOY = "pkg=example.com/toy"


def figures(rows):
    return [(label(row), row.value, row.status, row.unit, row.direction, row.samples) for row in rows]


@pytest.mark.parametrize(
    "run",
    [
        *("go.txt", "google.txt", "google.json", "criterion.txt", "libtest.txt", "catch2.txt", "asv.txt"),
        *("hyperfine.txt", "hyperfine.json", "pyperf.txt", "pyperf.json", "pytest.txt", "pytest.json"),
    ],
)
def test_compare_finds_the_known_slowdown(run, store):
    before, after = (RECORDED / run.replace(".", f"-{side}.") for side in ("before", "after"))
    slowed = [
        result.verdict
        for result in logscan.compare(before, after).results
        if "slowed" in result.model.lower()
        and result.metric in ("time", "latency_ms")
        and "other" not in result.series.params.describe()
    ]
    assert slowed == ["regression"]


@pytest.mark.parametrize(
    "stem",
    [
        "google-after",
        "hyperfine-after",
        "hyperfine-scan",
        "hyperfine-ignored",
        "pyperf-after",
        "pytest-after",
        "jmh",
        "dotnet",
    ],
)
def test_text_and_json_give_the_same_series_and_values(stem):
    printed, saved = rows_of(f"{stem}.txt"), rows_of(f"{stem}.json")
    if stem == "jmh":  # its JSON leaves out a benchmark that failed
        printed = [row for row in printed if not row.status]
    assert series(printed) == series(saved) != set()
    for ours, exact in zip(sorted(printed, key=label), sorted(saved, key=label), strict=True):
        assert ours.status == exact.status
        assert ours.status or convert(ours.value, ours.unit, exact.unit) == pytest.approx(
            exact.value, rel=0.03
        )


@pytest.mark.parametrize("stem", ["google-after", "hyperfine-scan", "pyperf-after", "dotnet"])
def test_a_log_that_also_shows_the_json_gives_each_result_once(stem):
    log = stamped(text_of(f"{stem}.txt") + text_of(f"{stem}.json"))
    assert figures(rows_of(log)) == figures(rows_of(f"{stem}.json"))


@pytest.mark.parametrize("name", [*TEXTS, *JSONS])
def test_a_ci_log_or_a_saved_copy_gives_the_same_rows(name):
    text, expected = text_of(name), figures(rows_of(name))
    assert expected and not parsed(name).warnings
    log = stamped(f"+ make bench\n{text}\nCleaning up\n")
    for copy in (log, text.replace("\n", "\r\n"), text.encode("utf-16"), text.encode("utf-8-sig")):
        assert figures(rows_of(copy)) == expected
    # These count as one line, so rows may come in another order.
    assert sorted(figures(rows_of(text.replace("\n", "\r"))), key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("prefix", ["[info] ", "bench-1  | "])
def test_a_launchers_prefix_is_no_part_of_a_name(name, prefix):
    log = "".join(f"{prefix}{line}\n" for line in text_of(name).splitlines())
    assert figures(rows_of(log)) == figures(rows_of(name))


@pytest.mark.parametrize("name", [name for name in TEXTS if "before" not in name])
def test_cut_off_text_gives_no_wrong_row(name):
    data, rng = FILES[name].read_bytes(), random.Random(name)
    whole = rows_of(name)
    ends = [found.end() for found in re.finditer(rb"\n", data)]
    # Most faults lie near the end of a result's line.
    cuts = [ends[row.line - 1] - rng.randrange(14) for row in rng.choices(whole, k=25)]
    for cut in {*cuts, *rng.sample(range(len(data)), 10)}:
        for row in rows_of(data[:cut]):
            # Before its namesake is printed, a result has no need of the param that tells the two apart.
            assert any(
                (row.model, row.metric, row.value, row.status, row.unit)
                == (one.model, one.metric, one.value, one.status, one.unit)
                and row.params.items() <= one.params.items()
                for one in whole
            ), (data[:cut][-120:], row)


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("google-after.json", "google-benchmark"),
        ("hyperfine-after.json", "hyperfine"),
        ("pyperf-after.json", "pyperf"),
        ("pytest-after.json", "pytest-benchmark"),
        ("jmh.json", "jmh"),
        ("dotnet.json", "benchmarkdotnet"),
    ],
)
def test_cut_off_json_says_what_it_looks_like(name, tool):
    text, whole = text_of(name), figures(rows_of(name))
    for cut in random.Random(name).sample(range(len(text) // 2, len(text) - 5), 4):
        found = parsed(text[:cut])
        assert f"looks like {tool}" in " ".join(found.warnings)
        assert all(row in whole for job in found.jobs for row in figures(job.measurements))


def test_json_of_another_layout_says_what_it_lacks():
    found = parsed(text_of("jmh.json").replace("scoreUnit", "units"))
    assert "looks like jmh, but cannot be read: it has no 'scoreUnit'" in found.warnings[0]


def test_ordinary_build_and_test_output_gives_nothing():
    log = """\
dpkg: warning: files list file missing
cpu: 500m
[ 50%] Building CXX object CMakeFiles/benchmark.dir/main.cc.o
=== RUN   TestBenchmarkConfig
--- FAIL: TestBenchmarkConfig (0.00s)
--- SKIP: TestSlow (0.00s)
ok  \texample.com/toy\t0.048s
Benchmarks 12 3 failed
Benchmark 1: starting
BenchmarkRunner 2 30 seconds
running 2 tests
test parses ... FAILED
test slow ... ignored
thread 'main' panicked at src/lib.rs:1:1:
test result: FAILED. 0 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
tests is a Catch2 v3.5.0 host application.
retries                                         10             5    4 s
===============================================================================
    <failure>
step                  12 ms           13 ms          100
| Method | Path | Mean |
{"results": [{"name": "lint", "stddev": 1}], "benchmarks": ["a"], "runs": 2}
{"name": "cpu", "unit": "%", "value": 3, "host": "a"}
"""
    found = parsed(log)
    assert not found.warnings and not any(job.count for job in found.jobs)


def test_go_gives_each_metric_package_and_repetition():
    rows = rows_of("go-after.txt")
    assert {name: result for name, result in results("go-after.txt").items() if "4096" not in name} == {
        f"BenchmarkSlowed {TOY} time": (5467, "ns/op"),
        f"BenchmarkSlowed {TOY}/other time": (31.1, "ns/op"),
        f"BenchmarkSized {TOY} size=64 time": (170.9, "ns/op"),
        f"BenchmarkSized {TOY} size=64 throughput": (374.48, "MB/s"),
        f"BenchmarkSized {TOY} size=64 hits/op": (7, "hits/op"),
        f"BenchmarkSized {TOY} size=64 allocated_bytes": (0, "B/op"),
        f"BenchmarkSized {TOY} size=64 allocations": (0, "allocs/op"),
    }
    assert len(rows) == 6 * len(series(rows))
    assert {row.metric: row.direction for row in rows if row.direction != "lower"} == {
        "throughput": "higher",
        "hits/op": None,
    }


def test_gos_suffix_describes_the_machine():
    larger = re.sub(r"-2( +\t)", r"-64\1", text_of("go-after.txt"))
    assert figures(rows_of(larger)) == figures(rows_of("go-after.txt"))
    context = parsed(larger).jobs[0].job.context
    assert (context["gomaxprocs"], context["cpu"]) == ("64", "Intel(R) Xeon(R) Processor @ 2.60GHz")


def test_gos_cpu_list_gives_a_series_each():
    assert set(results("go-cpus.txt")) == {
        f"Benchmark{name} cpu={cpus} {TOY} time"
        for name in ("Slowed", "Odd/sha-256", "Odd/sha-512")
        for cpus in (1, 2, 4)
    }


def test_go_keeps_numbers_in_names_results_after_chatter_and_statuses():
    assert results("go-one-cpu.txt") == {
        f"BenchmarkOdd/sha-256 {TOY} time": (703.6, "ns/op"),
        f"BenchmarkOdd/sha-512 {TOY} time": (1548, "ns/op"),
        f"BenchmarkOdd/chatty {TOY} time": (290.1, "ns/op"),
        f"BenchmarkOdd/broken {TOY} run_status": "failed",
    }
    verbose = results("go-verbose.txt")
    assert verbose.pop(f"BenchmarkOdd/skipped {TOY} run_status") == "skipped"
    assert verbose.keys() == results("go-one-cpu.txt").keys()


def test_go_names_the_benchmark_that_panicked():
    assert results("goos: linux\nBenchmarkA/b-8   \t 10\t 5 ns/op\nBenchmarkA/c-8   \tpanic: no input\n") == {
        "BenchmarkA/b time": (5, "ns/op"),
        "BenchmarkA/c run_status": "failed",
    }


@pytest.mark.parametrize(
    "name", ["google-after.txt", "google-1.7.txt", "google-aggregates.txt", "google-after.json"]
)
def test_googles_aggregates_are_not_benchmarks(name):
    assert {(row.model, row.params.describe()) for row in rows_of(name)} == {
        ("slowed", ""),
        ("sized", "size=64"),
        ("sized", "size=4096"),
        ("pair_mean<int, long>/real_time", "threads=2"),
        ("rolling_mean", ""),
        ("broken", ""),
    }
    assert results(name)["broken run_status"] == "failed"
    assert results(name)["sized size=64 hits"] == (1500, None)


def test_google_reads_repetitions_or_else_their_median():
    times = [row.value for row in rows_of("google-after.txt") if label(row) == "slowed time"]
    assert times == [639, 635, 638, 645, 653]
    assert results("google-aggregates.txt")["rolling_mean time"] == (31.4, "ns")


def test_googles_bytes_count_in_1024s_in_every_version():
    header = "Benchmark   Time   CPU Iterations\n"
    for counter in ("2GB/s", "bytes_per_second=2G/s", "bytes_per_second=2Gi/s"):
        assert results(f"{header}BM_a  5 ns  5 ns  900 {counter}\n")["BM_a bytes_per_second"] == (
            2**31,
            "B/s",
        )
    assert results(f"{header}BM_a   SKIPPED: 'no device'\n") == {"BM_a run_status": "skipped"}


def test_googles_counters_are_skipped_if_their_names_are_unclear():
    table = "Benchmark  Time  CPU Iterations a long counter name       hits\nBM_a  5 ns  4 ns  900  1k  2\n"
    assert results(table) == {"BM_a time": (5, "ns"), "BM_a cpu_time": (4, "ns")}
    assert "skipped the counters" in parsed(table).warnings[0]


def test_namesakes_in_two_executables_stay_apart():
    google = text_of("google-1.7.txt")
    assert {"slowed executable=google-1.7 time", "slowed executable=other time"} <= set(
        results(google + google.replace("./google-1.7", "build/other"))
    )
    cargo = results(text_of("criterion-after.txt") + text_of("libtest-after.txt"))
    assert {"slowed target=with_criterion time", "slowed target=with_libtest time", "sized time"} <= set(
        cargo
    )


def test_criterion_gives_its_estimates_and_not_its_changes():
    assert results("criterion-after.txt") == {
        "slowed time": (25.409, "µs"),
        "a name too long for its column time": (158.99, "ns"),
        "sized/bytes/64 time": (842.64, "ns"),
        "sized/bytes/64 throughput": (72.434, "MiB/s"),
        "sized/items/512 time": (6.4806, "µs"),
        "sized/items/512 throughput": (79.005, "Melem/s"),
        "broken run_status": "failed",
    }
    assert series(rows_of("criterion-bencher.txt")) == series(
        row for row in rows_of("criterion-after.txt") if row.metric == "time"
    )


def test_libtest_gives_benchmarks_and_not_tests():
    assert results("libtest-after.txt") == {
        "broken run_status": "failed",
        "sized time": (642.61, "ns"),
        "sized throughput": (99, "MB/s"),
        "slowed time": (19084.94, "ns"),
    }
    interrupted = "test a b ... Criterion.rs ERROR: no baseline\nbench:       1,200 ns/iter (+/- 4)\n"
    assert results(interrupted) == {"a b time": (1200, "ns")}


@pytest.mark.parametrize(
    ("name", "slowed", "wrapped"),
    [
        ("catch2-after.txt", 4.71888, 145.73),
        ("catch2-v2.txt", 4.73365, 145.947),
        ("catch2-no-analysis.txt", 4.70496, 145.11),
    ],
)
def test_catch2_gives_means_under_whole_names(name, slowed, wrapped):
    assert results(text_of(name).replace("\nslowed", "\nloading\nslowed")) == {
        "slowed time": (slowed, "us"),
        "a name that is much too long for the column that Catch2 gives it, 64 times time": (wrapped, "ns"),
        **({} if "analysis" in name else {"broken run_status": "failed"}),
    }


def test_catch2_keeps_test_cases_apart():
    found = results(text_of("catch2-after.txt").replace("broken", "slowed"))
    assert {"slowed test_case=Toys time", "slowed test_case=Failures run_status"} <= set(found)


def test_hyperfine_gives_failures_and_parameters():
    assert results("hyperfine-failed.txt") == {"sleep 0.01 time": (11.4, "ms"), "false run_status": "failed"}
    assert results("hyperfine-ignored.txt") == {"false time": (1.7, "ms"), "false run_status": "nonzero_exit"}
    assert set(results("hyperfine-scan.txt")) == {
        f"sleep {case} time" for case in ("0.01", "0.02", "0.005 t=0.01", "0.005 t=0.02")
    }


def test_pyperf_leaves_out_warm_ups_reprints_and_comparisons():
    assert [len(row.samples) for row in rows_of("pyperf-after.json")] == [8, 8]
    log = (
        "chaos: Mean +- std dev: 1.21 sec +- 0.05 sec\n\n"
        "### chaos ###\nMean +- std dev: 1.21 sec +- 0.05 sec\n"
        "Mean +- std dev: 10.7 ms +- 0.5 ms -> 7.2 ms +- 0.3 ms: 1.49x faster\n"
        "...\nMean +- std dev: 7196.0 kB +- 8.0 kB\n"
    )
    assert [(label(row), row.value, row.unit) for row in rows_of(log)] == [
        ("chaos time", 1.21, "s"),
        ("timeit memory", 7196, "KiB"),
    ]


def test_pytests_namesakes_keep_their_node_ids():
    saved = json.loads(text_of("pytest-after.json"))
    saved["benchmarks"][1] |= {"name": "test_slowed", "fullname": "other.py::test_slowed"}
    saved["commit_info"] = {"id": "ab" * 20, "time": "2025-01-02T03:04:05+01:00", "branch": "main"}
    (job,) = parsed(json.dumps(saved)).jobs
    models = [row.model for row in job.measurements]
    assert models == ["pytest_toy.py::test_slowed", "other.py::test_slowed", "test_sized[4096]"]
    assert (job.job.commit, job.job.branch, job.job.commit_time.hour) == ("ab" * 20, "main", 2)
    assert parsed("pytest-after.json").jobs[0].job.commit is None


@pytest.mark.parametrize("mark", ".,")
def test_jmh_gives_scores_samples_and_failures(mark):
    text = re.sub(r"(?<=\d)\.(?=\d{3}\b|9%)", mark, text_of("jmh.txt"))
    read = "Codec.read package={} size=64 text=a, b"
    assert figures(rows_of(text)) == [
        ("Queue.broken run_status", None, "failed", "status", "higher", None),
        ("Queue.offer threads=4 throughput", 2100, None, "ops/ms", "higher", [2000, 2100, 2200]),
        (read.format("json") + " time", 12.4, None, "us/op", "lower", [12.3, 12.4, 12.5]),
        (read.format("json") + " gc.alloc.rate", 812.5, None, "MB/sec", None, None),
        (read.format("json") + " gc.alloc.rate.norm", 64, None, "B/op", "lower", None),
        (read.format("xml") + " time", 40.2, None, "us/op", "lower", [40.1, 40.2, 40.3]),
    ]
    stopped = results(text.partition("# Run complete")[0])
    assert stopped == {name: result for name, result in results(text).items() if " gc." not in name}


def test_jmhs_table_alone_gives_modes_percentiles_and_no_approximate_score():
    table = """\
Benchmark           (a)  (b)    Mode  Cnt   Score   Error  Units
A.run                      2    avgt        3,039          ms/op
A.run                      2  sample  900   3,699 ? 0,005  ms/op
A.run:run·p0.99            2  sample        6,644          ms/op
A.fast                1    2    avgt    5  ≈ 10⁻⁴          ms/op
"""
    assert results(table) == {
        "A.run b=2 benchmark_mode=avgt time": (3.039, "ms/op"),
        "A.run b=2 benchmark_mode=sample time": (3.699, "ms/op"),
        "A.run b=2 benchmark_mode=sample p0.99": (6.644, "ms/op"),
    }
    assert "skipped A.fast" in parsed(table).warnings[0]


def test_benchmarkdotnet_gives_means_allocations_and_failures():
    expected = {
        "Digests.Hash Kind=a b Size=64 time": (101, "ns"),
        "Digests.Hash Kind=a b Size=64 allocated_bytes": (32, "B/op"),
        "Digests.Hash Kind=a b Size=4096 time": (6200, "ns"),
        "Digests.Hash Kind=a b Size=4096 allocated_bytes": (2048, "B/op"),
        "Digests.Copy Kind=a b Size=64 time": (21, "ns"),
        "Digests.Copy Kind=a b Size=64 allocated_bytes": (0, "B/op"),
        "Digests.Broken Kind=a b Size=64 run_status": "failed",
    }
    assert results("dotnet.txt") == expected and len(rows_of("dotnet.txt")) == len(expected)
    name = "Toy.Digests-report-github.md"
    assert results(name) == {key.replace("Copy", "'Plain copy'"): result for key, result in expected.items()}
    german = text_of(name).translate(str.maketrans(".,", ",."))
    assert figures(rows_of(german, name)) == figures(rows_of(name))


def test_benchmarkdotnets_jobs_stay_apart_without_their_generated_names():
    log = "".join(
        text_of("dotnet.txt").replace("DefaultJob", job)
        for job in ("Job-ABCDEF(Runtime=.NET 8.0)", "Short(LaunchCount=1)")
    )
    assert {row.params["job"] for row in rows_of(log)} == {"Runtime=.NET 8.0", "Short"}


def test_a_benchmarkdotnet_param_may_be_named_like_a_setting():
    rows = "".join(f"| A | {job} | {job} | {n} | 5.0 ns | 0.1 ns |\n" for job in ("x", "y") for n in (1, 2))
    assert set(results(f"| Method | Job | Runtime | IterationCount | Mean | Error |\n{rows}")) == {
        f"A IterationCount={n} job={job} time" for job in ("x", "y") for n in (1, 2)
    }


def test_benchmarkdotnets_table_ends_at_a_blank_line():
    table = "| Method | Mean | Error |\n|---|---|---|\n| A | 5.0 ns | 0.1 ns |\n"
    other = "| Step | Took | Budget |\n|---|---|---|\n| restore | 9.0 s | 20 s |\n"
    assert set(results(f"{table}\n{other}")) == {"A time"}


def test_asv_gives_one_failure_for_each_param():
    log = text_of("asv-after.txt").replace("1/2 failed", "failed").replace("244±50ns", " failed ")
    assert [row.params.get("param1") for row in rows_of(log) if row.model == "toy.time_one_param"] == [
        "1",
        "100",
    ]


def test_asv_reads_its_tables_of_params():
    found = {re.sub(r" env=\S+", "", name): result for name, result in results("asv-after.txt").items()}
    assert found == {
        "toy.Sized.time_sum param1=64 param2=list time": (977e-9, "s"),
        "toy.Sized.time_sum param1=64 param2=a tuple run_status": "skipped",
        "toy.Sized.time_sum param1=4096 param2=list time": (61.7e-6, "s"),
        "toy.Sized.time_sum param1=4096 param2=a tuple time": (127e-6, "s"),
        "toy.peakmem_list peak_memory": (25e6, "B"),
        "toy.time_broken run_status": "failed",
        "toy.time_one_param param1=1 time": (244e-9, "s"),
        "toy.time_one_param param1=100 run_status": "failed",
        "toy.time_slowed time": (1.24e-3, "s"),
        "toy.track_hits value": (42, None),
    }


def test_asv_gives_a_job_for_each_commit_of_a_log():
    jobs = parsed(text_of("asv-before.txt") + text_of("asv-after.txt")).jobs
    assert [(job.job.commit, job.count) for job in jobs if job.count] == [("0b71e98a", 10), ("92655051", 10)]


@pytest.mark.parametrize("wrap", [str, stamped])
@pytest.mark.parametrize("pieces", [r".*\n", r"Benchmark\S+ +\t|.*\n"])
def test_go_with_json_gives_what_its_text_does(wrap, pieces):
    text, package, events = (RECORDED / "go-before.txt").read_text(), "", ""
    for piece in re.findall(pieces, text):
        package = piece[5:-1] if piece.startswith("pkg: ") else package
        event = {"Time": "2026-01-02T03:04:05Z", "Action": "output", "Package": package, "Output": piece}
        events += json.dumps(event, separators=(",", ":")) + "\n"
    ours, theirs = (parse_file([one.encode()]).jobs[0].measurements for one in (wrap(events), text))
    assert ours
    assert figures(ours) == figures(theirs)


def test_the_iterations_of_jmhs_warm_up_forks_are_no_samples():
    text = (
        "# Benchmark mode: Average time, time/op\n# Benchmark: a.Sort.run\n"
        "# Warmup Fork: 1 of 1\nIteration   1: 9.000 ms/op\n"
        "# Fork: 1 of 1\nIteration   1: 1.000 ms/op\nIteration   2: 2.000 ms/op\n  1.500 ms/op\n"
    )
    (row,) = parse_file([text.encode()]).jobs[0].measurements
    assert row.samples == [1, 2]
