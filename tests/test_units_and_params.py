"""Units convert without changing an amount, and params have one spelling wherever they are made."""

import math
import pickle
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscan.core.flat_keys import with_maps
from logscan.core.labels import Labels, labels_column
from logscan.core.units import convert, dimension_of, factor, fitting_unit, unit_in_name, unit_named

# Each row is one amount, and no two rows convert.
AMOUNTS = [
    "3600 s, 1 h, 60 min, 3.6e6 ms/op, 3.6e9 µs, 3.6e9 μs, 3.6e12 ns/iter, 3.6e15 ps, 3600 Seconds",
    "2048e6 B, 2048 Megabytes, 2e6 KiB, 2.048 GB, 2048e3 kB, 2048e3 KB, 2048e6 B/op, 16384 Mbit, 2048 mb",
    "1 GB/s, 1000 MB/sec, 8 Gbps, 8000 Mb/s, 1e9 Bytes/Second, 1e9 bytes_per_second, 1 GBps, 1e6 B/ms",
    "2e6 ops/s, 2e6 iter/sec, 2 Mops, 2 M/s, 2000 k/s, 2000 ops/ms, 2 ops/us, 2 MHz, 2e6 1/s, 2e6 it/s",
    "60 tok/s, 60 t/s, 60 toks/s, 3600 tokens/min, 0.06 Ktok/s, 60 tokens per second",
    "5 req/s, 5 QPS, 5 requests/s, 18000 queries/hour",
    "3 Melem/s, 3000 Kelem/s, 3e6 items/s, 3 M items/s",
    "1 TFLOP/s, 1000 GFLOPS, 1000 GFlop/sec, 1e12 flop/s",
    "7 tokens/s/GPU, 7 tok/sec/gpu",
    "2 ns/B, 0.002 us/B",
    "4 allocs/op, 4 allocations",
    "9 %, 9 Percent",
    "1 Messages/s, 1 msg/s",
    *("1 Mb", "1 ms/1k tokens", "1 GFLOPS/W", "1 output tokens/s", "1 total tokens/s", "1 cycles/op"),
]
ROWS = [[(float(a.split()[0]), a.partition(" ")[2]) for a in row.split(", ")] for row in AMOUNTS]


def test_spellings_of_one_amount_convert_and_others_do_not():
    amounts = [(kind, value, unit) for kind, row in enumerate(ROWS) for value, unit in row]
    for kind, value, unit in amounts:
        for other_kind, expected, other in amounts:
            assert convert(value, unit, other) == (expected if kind == other_kind else None), (unit, other)
            assert (dimension_of(unit) == dimension_of(other)) == (kind == other_kind)


@pytest.mark.parametrize(
    ("units", "direction"),
    [
        ("ns/op s/it ns/B Megabytes allocs/op cycles/op Mb J", "lower"),
        ("it/s tok/s/user qps Gbps GFLOPS/W widgets/s", "higher"),
        ("% x count", None),
    ],
)
def test_a_unit_says_which_way_is_better(units, direction):
    assert {unit_named(unit).direction for unit in units.split()} == {direction}


def test_a_value_is_shown_as_the_same_amount():
    rng = random.Random(0)
    units = [unit for row in ROWS for _, unit in row]
    for _ in range(2000):
        value, unit = rng.choice([-1, 1]) * 10 ** rng.uniform(-9, 12), rng.choice(units)
        shown, scale = fitting_unit(value, unit)
        assert math.isclose(scale, factor(unit, shown)), (unit, shown)
    assert fitting_unit(0.00123, "ms") == ("µs", 1000)
    assert fitting_unit(46_817_391, "ns/op") == ("ms/op", 1e-6)


@given(st.lists(st.sampled_from([*"/ kMGTbBs1_µ", "per", "ops", "ps", "bit", "\n"]), max_size=6).map("".join))
def test_any_text_is_a_unit_or_not(text):
    unit = unit_named(text)
    assert unit is None or factor(text, unit.name) == 1
    assert fitting_unit(1e-7, text)[1] > 0
    unit_in_name(text)


@settings(max_examples=60)
@given(st.dictionaries(st.text(min_size=1, max_size=3), st.none() | st.text(max_size=4), max_size=3))
def test_params_are_the_same_text_from_python_and_from_columns(items):
    items |= {"\x7f\b\u2028": '"\\\f\x1f/\U0001f600'}
    params = Labels(items)
    made = pl.select(params=labels_column({name: pl.lit(v, pl.String) for name, v in items.items()}))
    assert made.item() == params.json
    assert with_maps(made).item() == dict(params) == {name: v for name, v in items.items() if v}
    assert pickle.loads(pickle.dumps(params)) == Labels(reversed(items.items()))


def test_params_have_one_spelling_and_sort_by_number():
    assert Labels({"n": 64.0, "fast": True, "rate": math.inf}) == {"n": "64", "fast": "true", "rate": "inf"}
    values = ["0.25", "0.5", "2", "10", "1000", "inf"]
    assert [p["n"] for p in sorted(Labels({"n": value}) for value in reversed(values))] == values
