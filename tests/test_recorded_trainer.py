"""Hugging Face's Trainer, on output that was recorded from it. See recorded/trainer/toy.py."""

from pathlib import Path

import pytest
from parsed import measurements, stamped

import logscan

RECORDED = Path(__file__).parent / "recorded" / "trainer"


def read(name):
    return (RECORDED / name).read_bytes()


def series(rows):
    return {(m.suite, m.model, m.metric, m.unit, m.direction, m.params) for m in rows}


def test_compare_finds_the_slowdown():
    found = logscan.compare(RECORDED / "before.txt", RECORDED / "after.txt")
    verdicts = {row.metric: row.verdict for row in found.results}
    assert found.finding and verdicts["eval_samples_per_second"] == "regression"
    (runtime,) = (row for row in found.results if row.metric == "train_runtime")
    assert 80 < runtime.change_pct < 110


def test_the_summary_counts_once_though_the_block_prints_it_again():
    rows = [(m.metric, m.value) for m in measurements(read("before.txt")) if not m.metric.startswith("eval")]
    assert sorted(rows) == [
        ("train_runtime", 0.9576),
        ("train_samples_per_second", 100.253),
        ("train_steps_per_second", 12.532),
    ]


@pytest.mark.parametrize("name", ["all_results.json", "trainer_state.json"])
def test_its_json_gives_the_series_of_its_text(name):
    assert series(measurements(read(name))) == series(measurements(read("before.txt")))


@pytest.mark.parametrize("name", ["crashed.txt", "crashed-torchrun.txt"])
@pytest.mark.parametrize("wrap", [str, stamped])
def test_a_crash_is_one_failure(name, wrap):
    assert [m.status for m in measurements(wrap(read(name).decode())) if m.status] == ["crashed"]


def test_a_crash_is_not_undone_by_the_next_run_nor_laid_on_the_one_before():
    healthy, crashed = read("before.txt"), read("crashed.txt")
    assert [m.status for m in measurements(crashed + healthy) if m.status] == ["crashed"]
    assert not [m for m in measurements(healthy + b"Traceback (most recent call last):\n") if m.status]


def test_a_run_that_logs_only_evaluations_can_crash_too():
    text = b"\n".join(line for line in read("crashed.txt").split(b"\n") if b"{'loss'" not in line)
    assert [m.status for m in measurements(text) if m.status] == ["crashed"]
