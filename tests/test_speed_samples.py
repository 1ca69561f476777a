"""The speed benchmark's inputs are read as it supposes. A sample that gave no rows would look fast."""

import runpy
from pathlib import Path

import pytest

from logscan.parsers.files import parse_file
from logscan.parsers.registry import BUILT_IN, FRAMING

SAMPLES = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "format_samples.py"))["SAMPLES"]


def test_every_format_has_a_sample():
    assert {sample.format for sample in SAMPLES.values()} == {f.name for f in BUILT_IN if f not in FRAMING}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_longer_sample_gives_as_many_more_results_as_it_says(name):
    def size(results):
        rows = [
            row for job in parse_file([SAMPLES[name].text(results).encode()]).jobs for row in job.measurements
        ]
        return len(rows), max(len(row.samples or ()) for row in rows)

    more = 20 * SAMPLES[name].results
    (rows, steps), (later_rows, later_steps) = size(more), size(2 * more)
    assert (later_rows - rows or later_steps - steps) == more
