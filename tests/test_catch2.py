"""Catch2's tables of benchmarks."""

import pytest
from tool_outputs import results, text_of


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
