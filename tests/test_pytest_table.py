"""pytest-benchmark's table. The first is recorded from pytest-benchmark 5; the others are synthetic."""

import textwrap
from pathlib import Path

import pytest
from parsed import measurements, parse, rows, stamped

TABLE = (Path(__file__).parent / "recorded" / "pytest-table.txt").read_text()
WIDTH = TABLE.index("\n")


def named(text):
    return [(m.model, m.params.describe(), m.value) for m in measurements(text)]


def test_a_name_twice_in_one_table_is_two_tests(caplog):
    assert [row[:2] for row in named(TABLE)] == [
        ("test_load", ""),
        ("test_sort", ""),
        ("test_load", "position=2"),
    ]
    assert "kept apart by their position" in caplog.text
    assert named(TABLE + TABLE) == 2 * named(TABLE) == 2 * named(stamped(TABLE))


def test_a_name_in_two_groups_is_two_tests():
    table = "--- benchmark '{}': 1 tests ---\nName (time in ms)  Median\n-----\ntest_a  {}\n-----\n"
    found = named(table.format("small", 1) + table.format("large", 9))
    assert found == [("test_a", "group=small", 1), ("test_a", "group=large", 9)]


def test_a_table_wrapped_at_any_width_gives_the_same_rows():
    for width in range(20, WIDTH):
        pieces = (line[at : at + width] for line in TABLE.splitlines() for at in range(0, len(line), width))
        assert named("\n".join([*pieces, ""])) == named(TABLE), width


def test_a_table_wrapped_between_words_gives_no_wrong_row():
    for width in range(20, WIDTH, 3):
        text = "".join(textwrap.fill(line, width) + "\n" for line in TABLE.splitlines())
        assert {row[2] for row in named(text)} <= {row[2] for row in named(TABLE)}, width
        assert parse(text).warnings


def test_a_table_cut_off_anywhere_gives_no_wrong_row():
    whole = set(rows(TABLE))
    assert all(set(rows(TABLE[:end])) <= whole for end in range(len(TABLE)))


@pytest.mark.parametrize(
    ("titles", "cells", "expected"),
    [
        ("Min  OPS (Kops/s)", "1.5  250.0", [("test_a", "latency_ms", 0.004)]),
        ("Rounds  Min  Max", "9  1.5  2.5", [("test_a", "min_latency_ms", 0.0015)]),
        ("Rounds", "9", []),
    ],
)
def test_other_columns_are_read(titles, cells, expected):
    text = f"Name (time in us)  {titles}\n------\ntest_a  {cells}\n------\n"
    assert rows(text) == expected
    assert bool(parse(text).warnings) != bool(expected)


def test_pytest_benchmark_reads_ratios_and_skips_saved_runs():
    log = """\
Name (time in ns)            Min          Median          Outliers  OPS (Kops/s)     Rounds
-------------------------------------------------------------------------------------------
test_a[x y] (NOW)       100.0000 (1.0)  1,500.0000 (1.0)       4;0    8.6634 (1.0)        9
test_a[x y] (0001_ab)   110.0000 (1.10) 1,600.0000 (>1000.0)   4;0    8.6634 (0.9)        9
-------------------------------------------------------------------------------------------
later 1 2 3 4 5
"""
    assert rows(log) == [("test_a[x y]", "latency_ms", 0.0015)]
