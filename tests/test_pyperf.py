"""pyperf's lines and JSON."""

from tool_outputs import label, results, rows_of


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


def test_statements_without_names_are_no_repetitions(caplog):
    log = "Mean +- std dev: 168 ns +- 2 ns\n...\nMean +- std dev: 19.7 us +- 0.1 us\n"
    assert results(log) == {"timeit time": (168, "ns"), "timeit position=2 time": (19.7, "us")}
    assert "kept apart by their position" in caplog.text
