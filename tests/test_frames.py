"""Series that share one frame must read as if each had its own."""

import polars as pl
import pytest

from logscan.analysis.environment import machines_of
from logscan.analysis.fitting import readings_of
from logscan.core.frames import stacked, stretches


@pytest.fixture
def parts():
    frame = pl.DataFrame(
        {
            "series": [0, 0, 0, 1, 1, 1, 2, 2],
            "job": [0, 1, 2, 0, 1, 2, 0, 2],
            "runner": [*"aba", *"aba", *"aa"],
            "value": [1.0, 2.0, 3.0, 4.0, None, 6.0, None, None],
            "status": [None, None, None, None, "OOM", None, "pass", "OOM"],
        }
    )
    return [part for _, part in stretches(frame, frame.select("series"))]


def test_a_stretch_never_reads_its_neighbours_rows(parts):
    middle = parts[1]
    assert middle[-10:10].values("value") == [4, None, 6]
    assert middle[2:1].values("value") == []
    assert middle.item("value", -1) == 6
    assert middle.stated("status") == ["OOM"]
    with pytest.raises(IndexError):
        middle.item("value", 3)


def test_each_series_has_its_own_numbers_or_else_its_passes(parts):
    found = list(map(readings_of, parts))
    assert [(values.tolist(), of_statuses) for _, values, of_statuses in found] == [
        ([1, 2, 3], False),
        ([4, 6], False),
        ([1, 0], True),
    ]
    assert stacked([rows for rows, *_ in found], "value")["value"].to_list() == [1, 2, 3, 4, 6, None, None]


def test_only_series_of_the_same_jobs_share_their_machines(parts):
    assert list(map(machines_of, parts)) == [{"runner": [*"aba"]}, {"runner": [*"aba"]}, {}]
    assert machines_of(readings_of(parts[1])[0]) == {}
