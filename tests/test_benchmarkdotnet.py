"""BenchmarkDotNet's console output, table and JSON."""

import json

import pytest
from parsed import stamped
from tool_outputs import figures, label, parsed, results, rows_of, text_of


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
    assert results("dotnet.txt", package="Toy") == expected and len(rows_of("dotnet.txt")) == len(expected)
    name = "Toy.Digests-report-github.md"
    assert results(name) == {key.replace("Copy", "'Plain copy'"): result for key, result in expected.items()}
    german = text_of(name).translate(str.maketrans(".,", ",."))
    assert figures(rows_of(german, name)) == figures(rows_of(name))


def test_benchmarkdotnets_jobs_stay_apart_without_their_generated_names():
    log = "".join(
        text_of("dotnet.txt").replace("DefaultJob", job)
        for job in ("Job-ABCDEF(Runtime=.NET 8.0)", "Short(LaunchCount=1)")
    )
    assert {(row.params.get("job"), row.params.get("Runtime")) for row in rows_of(log)} == {
        (None, ".NET 8.0"),
        ("Short", None),
    }


def test_a_benchmarkdotnet_param_may_be_named_like_a_setting():
    rows = "".join(f"| A | {job} | {job} | {n} | 5.0 ns | 0.1 ns |\n" for job in ("x", "y") for n in (1, 2))
    assert set(results(f"| Method | Job | Runtime | IterationCount | Mean | Error |\n{rows}")) == {
        f"A IterationCount={n} Runtime={job} job={job} time" for job in ("x", "y") for n in (1, 2)
    }


def test_benchmarkdotnets_table_ends_at_a_blank_line():
    table = "| Method | Mean | Error |\n|---|---|---|\n| A | 5.0 ns | 0.1 ns |\n"
    other = "| Step | Took | Budget |\n|---|---|---|\n| restore | 9.0 s | 20 s |\n"
    assert set(results(f"{table}\n{other}")) == {"A time"}


def progress(display, mean="5.000 ns", more=""):
    return f"// Benchmark: {display}\n{more}\nMean = {mean}, StdErr = 0.1 ns (2.00%), N = 2\n\n"


FINISH = "// ***** BenchmarkRunner: Finish  *****\n"


@pytest.mark.parametrize(
    "table",
    [
        "| Method |       Mean |\n|------- |-----------:|\n| A      | 1,234.5 us |\n",
        "| Method | Mean | Ratio | Allocated |\n|---|---|---|---|\n| A | 1,234.5 us | 1.00 | NA |\n",
        " Method | Median | StdDev |\n------- |------- |------- |\n A | 1.2345 ms | 0.0100 ms |\n",
        "| Method | Mean [us] | Error [us] |\n|------- |----:|----:|\n| A | 1,234.5 | 2.5 |\n",
        "||Method ||      Mean || Error ||\n| *A* | *1,234.5 us* | *2.5 us* |\n",
        "| Method | Median | Mean | Error |\n| A | 1,200.0 us | 1,234.5 us | 2.5 us |\n",
        "| Method | Mean | Error |\n| A | 1,234.5 ?s | 2.5 ?s |\n",
    ],
)
def test_a_table_is_read_with_any_columns_and_in_any_dialect(table):
    prefixed = "".join(f"bench-1  | {line}\n" for line in table.splitlines())
    assert results(table) == results(prefixed) == {"A time": (1234500, "ns")}


def test_a_times_only_mark_is_its_decimal_mark():
    assert results("| Method | Mean |\n|------- |-----:|\n| A | 1,234 us |\n") == {"A time": (1234, "ns")}


def test_another_writers_table_of_methods_is_left_alone():
    log = stamped("| Method | Mean |\n| --- | --- |\n| GET | 12.5 ms |\n")
    assert not rows_of(log) and not parsed(log).warnings


def test_a_time_that_cannot_be_read_is_named():
    table = "| Method | Mean | Error |\n| A | 1.083.1 us | 2.5 us |\n| B | 3.5 us | 0.5 us |\n"
    assert set(results(table)) == {"B time"}
    assert "'1.083.1 us' is no time" in parsed(table).warnings[0]


def test_namesakes_in_two_tables_stay_apart_and_a_reprint_counts_once():
    one, other = (f"| Method | Mean | Error |\n| Read | {time} ns | 0.1 ns |\n\n" for time in ("5.0", "90.0"))
    assert [(label(row), row.value) for row in rows_of(one + other + one)] == [
        ("Read time", 5),
        ("Read position=2 time", 90),
    ]


def test_arguments_that_print_alike_stay_apart_but_runs_repeat():
    run = progress("A.Sum: DefaultJob [data=Int32[9]]")
    assert [row.params.get("position") for row in rows_of(run + run + FINISH)] == [None, "2"]
    assert [row.params.get("position") for row in rows_of((run + FINISH) * 2)] == [None, None]


def test_jobs_of_one_name_are_told_apart_as_in_the_table():
    log = "".join(progress(f"A.Sum: ShortRun(Runtime=.NET {n}.0, LaunchCount=1)") for n in (8, 9))
    rows = "".join(f"| A | Sum | ShortRun | .NET {n}.0 | 5.0 ns | 0.1 ns |\n" for n in (8, 9))
    expected = {f"A.Sum Runtime=.NET {n}.0 job=ShortRun time": (5, "ns") for n in (8, 9)}
    assert results(log) == results(f"| Type | Method | Job | Runtime | Mean | Error |\n{rows}") == expected


@pytest.mark.parametrize("stage", ["Result", "WorkloadResult"])
def test_older_versions_give_samples_and_allocations(stage):
    lines = "Pilot  1: 16 op, 900.00 ns, 56.2500 ns/op\n" * 200
    lines += "".join(f"{stage}  {n}: 10 op, {n}0.00 ns, {n}.0000 ns/op\n" for n in (4, 6))
    time, allocated = rows_of(progress("A.Sum: Core", more=f"{lines}GC:  7 0 0 720 10\n"))
    assert (time.samples, allocated.value) == ([4, 6], 72)


@pytest.mark.parametrize("prefix", ["", "bench-1  | "])
def test_the_details_give_what_did_not_build_or_was_cut_from_the_log(prefix):
    mean = "Runtime = .NET 8.0; GC = Concurrent\nMean = 5.000 ns, StdErr = 0.1 ns (2.00%), N = 2\n\n"
    run = progress("A.Sum: New", more="// Execute: dotnet a.dll --benchmarkName Toy.A.Sum --job New")
    log = (
        f"{run}{FINISH}\n// * Detailed results *\nA.Lost: New\n{mean}A.Sum: New\n{mean}"
        "A.Sum: Old\nRuntime = ; GC = \nThere are not any results runs\n\n// * Summary *\n"
    )
    rows = rows_of("".join(prefix + line for line in log.splitlines(keepends=True)))
    assert [label(row) for row in rows] == [
        "A.Sum job=New package=Toy time",
        "A.Lost job=New time",
        "A.Sum job=Old run_status",
    ]


@pytest.mark.parametrize("separator", ",;")
def test_the_csv_gives_the_series_of_the_table(separator):
    csv = (
        "Method|Job|AnalyzeLaunchVariance|Runtime|IterationCount|WarmupCount|Size|Mean|Error|Allocated\n"
        'Sum|Old|False|.NET 8.0|Default|Default|64|"1,200.5 ns"|2.5 ns|2 KB\n'
        "Sum|New|False|.NET 9.0|Default|Default|64|NA|NA|NA\n"
    ).replace("|", separator)
    assert figures(rows_of(csv, "Toy.A-report.csv")) == [
        ("A.Sum Runtime=.NET 8.0 Size=64 job=Old time", 1200.5, None, "ns", "lower", None),
        ("A.Sum Runtime=.NET 8.0 Size=64 job=Old allocated_bytes", 2048, None, "B/op", "lower", None),
        ("A.Sum Runtime=.NET 9.0 Size=64 job=New run_status", None, "failed", "status", "higher", None),
    ]


def test_a_time_that_was_printed_in_milliseconds_and_saved_counts_once():
    saved = {"Method": "Sum", "FullName": "Toy.A.Sum", "Statistics": {"Mean": 1234567.8}}
    log = progress("A.Sum: DefaultJob", "1.235 ms") + json.dumps(
        {"HostEnvironmentInfo": {}, "Benchmarks": [saved]}
    )
    assert [(label(row), row.value) for row in rows_of(log + "\n")] == [("A.Sum package=Toy time", 1234567.8)]
