"""BenchmarkDotNet's console output, table and JSON."""

from tool_outputs import figures, results, rows_of, text_of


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
