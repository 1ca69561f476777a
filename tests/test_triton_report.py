"""Triton's perf_report.

recorded/triton holds what Triton 3.6 printed for toy.py there, on an H100. The other tables are synthetic,
and laid out as pandas does it.
"""

import itertools
import math
import random
from pathlib import Path

import pytest
from cut_off import assert_no_cut_gives_a_wrong_row
from parsed import identified, measurements, parse, stamped

import logscan

RECORDED = Path(__file__).parent / "recorded" / "triton"


def table(title, columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    index = ["", *map(str, range(len(rows) - 1))]
    lines = (
        "  ".join([n.ljust(len(index[-1])), *map(str.rjust, row, widths)])
        for n, row in zip(index, rows, strict=True)
    )
    return "\n".join([f"{title}:", *lines, ""])


def cases(text):
    return [(dict(m.params), m.backend, m.status or m.value) for m in measurements(text)]


def test_recorded_tables_give_their_units_inputs_and_providers():
    rows = measurements(stamped((RECORDED / "before.txt").read_text()))
    assert len(rows) == 18 and {m.backend for m in rows} == {"Kernel", "Torch eager"}
    assert rows[6].dtype == "float16"
    assert [(m.model, dict(m.params), m.value, m.unit, m.direction) for m in rows[::6]] == [
        ("double-rate", {"count": "262144"}, 346.982562, "GB/s", "higher"),
        ("double", {"rows": "1024", "cols": "4096"}, 10.519424, "us", "lower"),
        ("double-ms", {"count": "262144"}, 0.005989, "ms", "lower"),
    ]


def test_compare_finds_the_slowed_kernel_in_recorded_output():
    found = logscan.compare(RECORDED / "before.txt", RECORDED / "after.txt").results
    moved = [(r.series.backend, r.verdict) for r in found if abs(r.change_pct) > 25]
    assert moved == [("Kernel", "regression")] * 9


def test_no_cut_gives_a_number_that_was_not_printed():
    assert_no_cut_gives_a_wrong_row((RECORDED / "before.txt").read_text())


@pytest.mark.parametrize("seed", range(30))
def test_any_grid_of_inputs_is_read_cell_for_cell(seed):
    chance = random.Random(seed)
    axes = {
        "M": [f"{64.0 * n}" for n in range(1, chance.choice([2, 4, 13, 40]))],
        "sparsity": ["0.25", "0.75"],
        "shape": ["(1, 8)", "(32, 8)"],
        "head dim": ["64", "128"],
    }
    names = ["M", *chance.sample(list(axes)[1:], chance.randrange(4))]
    grid = list(itertools.product(*(axes[name] for name in names)))
    providers = chance.sample(["Triton [FP16]", "ours", "Torch (native)", "a"], chance.randint(1, 4))
    times = {name: [f"{chance.lognormvariate(0, 3):.6f}" for _ in grid] for name in providers}
    label = chance.choice(["", " (ms)", " ()"] if len(providers) > 1 else [" (ms)"])
    columns = dict(zip(names, zip(*grid, strict=True), strict=True))
    text = table("my-kernel-ms", columns | {name + label: cells for name, cells in times.items()})
    assert cases(text) == [
        (
            {name: cell.removesuffix(".0") for name, cell in zip(names, row, strict=True)},
            name,
            float(cells[n]),
        )
        for n, row in enumerate(grid)
        for name, cells in times.items()
    ]


def test_a_provider_is_no_input_where_its_values_are_round_or_missing():
    columns = {
        "M": ["8.0", "16.0"],
        "Triton": ["2.0", "4.0"],
        "ours": ["1.234567", "inf"],
        "b": ["NaN"] * 2,
    }
    assert [case[1:] for case in cases(table("add-ms", columns))] == [
        *(("Triton", 2), ("ours", 1.234567), ("b", "nan")),
        *(("Triton", 4), ("ours", "inf"), ("b", "nan")),
    ]


def test_sizes_in_scientific_notation_are_inputs():
    columns = {"M": ["2.0", "2.0"], "N": ["1.024000e+03", "1.073742e+09"], "ours": ["1.234567", "9.876543"]}
    assert [params["N"] for params, *_ in cases(table("add-ms", columns))] == ["1024", "1073742000"]


def test_rows_whose_inputs_pandas_hid_are_kept_apart():
    found = parse(table("add-ms", {"M": ["8.0"] * 2, "...": ["..."] * 2, "Triton": ["1.234567", "2.345678"]}))
    assert [m.params.get("position") for m in identified(found.jobs)] == [None, "2"]
    assert "pandas hid" in found.warnings[0]


def test_hidden_rows_and_wrapped_tables_are_reported():
    cut = parse("add-ms:\n       M    Triton\n0    8.0  1.234567\n..   ...       ...\n68  16.0  2.345678\n")
    assert [m.params["M"] for m in cut.jobs[0].measurements] == ["8", "16"] and "hid" in cut.warnings[0]
    wrapped = parse("add-ms:\n     M    Triton  \\\n0  8.0  1.234567\n\n      Torch\n0  2.345678\n")
    assert not wrapped.jobs[0].measurements and "wrapped" in wrapped.warnings[0]


@pytest.mark.parametrize(
    ("title", "values", "unit", "direction", "warned"),
    [
        ("matmul-TFLOPS", [1, 2, 4, 8], "TFLOP/s", "higher", False),
        ("matmul-latency", [5, 5, 5, 5], "time", "lower", False),
        ("matmul", [1, 1.1, 4, 16], "unknown", "lower", True),
        ("matmul", [10, 38, 60, 61], "unknown", "higher", True),
        ("matmul", [min(4**n, 4**6) for n in range(12)], "unknown", "higher", True),
        ("matmul", [5, 5, 5, 5], "unknown", None, True),
    ],
)
def test_it_says_when_it_has_to_infer_which_way_is_better(title, values, unit, direction, warned):
    sizes = [f"{4.0**n * 64}" for n in range(len(values))]
    found = parse(table(title, {"M": sizes, "Triton": [f"{value:.6f}" for value in values]}))
    assert [(m.unit, m.direction) for m in found.jobs[0].measurements] == [(unit, direction)] * len(values)
    assert bool(found.warnings) == warned


def test_times_are_recognised_in_a_grid_whose_first_input_is_constant():
    grid = list(itertools.product([32.0], [1.0, 4.0, 16.0], [64.0, 256.0]))
    columns = dict(zip("HBS", ([*map(str, cells)] for cells in zip(*grid, strict=True)), strict=True))
    times = [f"{9.1 + math.prod(case) / 1000:.6f}" for case in grid]
    assert {m.direction for m in measurements(table("norm", columns | {"vLLM": times}))} == {"lower"}


@pytest.mark.parametrize(
    ("title", "columns"),
    [
        ("First rows", {"id": ["1", "2"], "score": ["0.513245", "0.721456"]}),
        ("Model performance", {"model": ["forest", "svm"], "accuracy": ["0.912345", "0.887654"]}),
        ("Benchmark results", {"epoch": ["1", "2"], "loss": ["0.912345", "0.887654"]}),
        ("Passengers", {"age": ["22.0", "38.0"], "fare": ["7.2500", "71.2833"]}),
        ("Files", {"name": ["a", "b"], "size (MB)": ["7.25", "71.28"]}),
        ("Packages", {"name": ["a", "b"], "torch": ["2.1", "2.2"]}),
    ],
)
def test_an_ordinary_data_frame_is_no_benchmark(title, columns):
    found = parse(table(title, columns))
    assert not found.jobs[0].measurements and not found.warnings
