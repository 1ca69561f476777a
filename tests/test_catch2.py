"""Catch2's tables of benchmarks."""

import re

import pytest
from tool_outputs import figures, label, results, rows_of, text_of


@pytest.mark.parametrize(
    ("name", "slowed", "wrapped"),
    [
        ("catch2-after.txt", 4.71888, 145.73),
        ("catch2-v2.txt", 4.73365, 145.947),
        ("catch2-no-analysis.txt", 4.70496, 145.11),
    ],
)
def test_catch2_gives_means_under_whole_names(name, slowed, wrapped):
    found = results(text_of(name).replace("\nslowed", "\nloading\nslowed"))
    assert {re.sub(r" (executable|test_case)=\S+", "", key): found[key] for key in found} == {
        "slowed time": (slowed, "us"),
        "a name that is much too long for the column that Catch2 gives it, 64 times time": (wrapped, "ns"),
        **({} if "analysis" in name else {"broken run_status": "failed"}),
    }


def test_catch2_keeps_test_cases_apart():
    found = results(text_of("catch2-after.txt").replace("broken", "slowed"), executable="catch-3")
    assert {"slowed test_case=Toys time", "slowed test_case=Failures run_status"} <= set(found)


def table(*names):
    """Each name is given as its lines."""
    times = f"{'':37}  5 ns  4 ns  6 ns\n\n"
    rows = "".join(f"{name:37}  100  20  1 ms\n{times}" for name in names)
    header = f"benchmark name  samples  iterations  estimated\n{'-' * 79}\n"
    return f"toy is a Catch2 v3.5.0 host application.\n{header}{rows}"


def test_a_generators_runs_stay_apart_but_the_programs_repeat():
    assert [row.params.get("position") for row in rows_of(table("sum", "sum"))] == [None, "2"]
    assert [label(row) for row in rows_of(table("sum") * 2)] == ["sum executable=toy time"] * 2
    two_programs = table("sum") + table("sum").replace("toy", "other")
    assert [row.params["executable"] for row in rows_of(two_programs)] == ["toy", "other"]


def test_a_broken_word_is_joined_without_a_space():
    found = rows_of(table(f"{'a' * 34}-\nbc", f"{'a' * 30}/\n100000"))
    assert [row.model for row in found] == ["a" * 34 + "bc", "a" * 30 + "/100000"]


def test_a_benchmark_may_print_after_its_name():
    assert results(table(f"{'chatty':37}loading\nloaded\n")) == {"chatty executable=toy time": (5, "ns")}


def test_a_build_tool_may_indent_the_output():
    text = text_of("catch2-after.txt")
    assert figures(rows_of(re.sub("(?m)^", "  ", text) + "\n")) == figures(rows_of(text))
