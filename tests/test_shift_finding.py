"""Segmentation, sizes and verdicts, on synthetic series."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trend_shapes import VERDICTS, after, describe, fit, quiet, series_of, wandering

from logscan.analysis.changepoints.segmentation import segment
from logscan.analysis.changepoints.shifts import measure_all
from logscan.analysis.flakiness import assess
from logscan.fixtures.smoke_logs import published_jobs
from logscan.reports import terminal
from logscan.reports.stats import stats_view

pytestmark = pytest.mark.filterwarnings("error")

PUBLISHED = np.array([float(job.speedup) for job in published_jobs()])
NUMBERS = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([0.0, 1.0, 2.0, -1.0]),
    st.floats(1, 1.1),
)
PLATEAUS = st.lists(st.tuples(NUMBERS, st.integers(1, 25)), min_size=1, max_size=12).map(
    lambda parts: np.concatenate([np.full(n, value) for value, n in parts])
)


def find_shifts(values):
    return segment([values])[0].cuts


def measure_shifts(values):
    return measure_all([values])[0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("verdict", VERDICTS)
def test_each_verdict_is_right_nine_times_in_ten(rng, verdict):
    given = [assess(series_of(VERDICTS[verdict](rng, rng.integers(40, 151)))).verdict for _ in range(100)]
    assert given.count(verdict) >= 90


def test_shuffles_of_the_published_runs_show_no_change(rng):
    assert sum(bool(find_shifts(rng.permutation(PUBLISHED))) for _ in range(1000)) <= 10


def test_a_drop_of_one_percent_in_the_last_ten_runs_is_found(rng):
    dropped = (rng.permutation(PUBLISHED) * (1 - 0.01 * after(96, 86)) for _ in range(400))
    assert sum(any(abs(s.index - 86) <= 5 for s in measure_shifts(values)) for values in dropped) >= 380


@pytest.mark.parametrize("width", [1, 2])
def test_a_spike_is_no_change(rng, width):
    values = quiet(rng, 100)
    values[40 : 40 + width] *= 3
    assert find_shifts(values) == []


def test_the_newest_shift_counts_once_it_has_held_for_three_runs(rng):
    values = quiet(rng, 63) - 0.1 * after(63, 60)
    assert [find_shifts(values[:n]) for n in (61, 62, 63)] == [[], [], [60]]


@pytest.mark.parametrize(
    ("values", "cuts"),
    [
        ([5.0] * 30, []),
        ([0.0] * 20 + [3.0] * 10, [20]),
        ([-4.0] * 5 + [4.0] * 5, [5]),
        ([1.538269] * 20 + [1.538271] * 20, []),
        ([1e9] * 20 + [1.002e9] * 20, [20]),
    ],
)
def test_series_without_noise_shift_where_they_differ_materially(values, cuts):
    assert find_shifts(np.array(values)) == cuts


def test_a_large_step_does_not_hide_a_small_one(rng):
    values = quiet(rng, 120, 0.01) * (1 + 0.05 * after(120, 25)) * (1 - 0.9 * after(120, 50))
    assert find_shifts(values) == [25, 50]


def test_a_spike_does_not_hide_a_step_in_a_short_series(rng):
    values = quiet(rng, 30, 0.01) * (1 + 0.33 * after(30, 20))
    values[7] *= 5
    assert find_shifts(values) == [20]


def test_brief_levels_in_a_short_series_are_found(rng):
    levels = np.repeat([1, 0.95, 1.02, 0.93], 8)
    assert sum(len(find_shifts(levels * quiet(rng, 32, 0.01))) == 3 for _ in range(100)) >= 90


@pytest.mark.parametrize(("correlation", "most"), [(0.5, 6), (0.8, 40)])
def test_a_wandering_level_is_seldom_sliced_into_steps(rng, correlation, most):
    assert sum(bool(find_shifts(wandering(rng, 65, correlation))) for _ in range(200)) <= most


def test_a_ramp_is_one_drift_and_a_staircase_is_steps(rng):
    (drift,) = measure_shifts(quiet(rng, 150) + 0.1 * np.clip(np.arange(-50, 100) / 50, 0, 1))
    assert (drift.shape, drift.after - drift.before) == ("drift", pytest.approx(0.1, abs=0.01))
    assert (drift.index, drift.latest) == pytest.approx((50, 100), abs=5)
    steps = measure_shifts(quiet(rng, 80) + 0.04 * (np.arange(80) // 20))
    assert [(step.shape, step.index) for step in steps] == [("step", 20), ("step", 40), ("step", 60)]


def test_the_interval_of_a_step_holds_its_size(rng):
    steps = [measure_shifts(quiet(rng, 60, 0.01) + 0.05 * after(60, 30))[0] for _ in range(300)]
    assert 0.92 <= np.mean([abs(s.after - s.before - 0.05) <= s.margin for s in steps]) < 1


def test_a_very_long_series_needs_little_memory(rng):
    values = quiet(rng, 100_000) + 0.1 * (np.arange(100_000) // 800 % 2)
    tracemalloc.start()
    cuts = find_shifts(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert cuts == list(range(800, 100_000, 800))
    assert peak < 10 * values.nbytes


def test_noise_is_measured_with_steps_and_spikes_taken_out(rng):
    values = quiet(rng, 200) * (1 + after(200, 100))
    values[[10, 150]] *= 0.8
    found = assess(series_of(values))
    assert found.flakiness.noise_pct == pytest.approx(0.5, rel=0.15)
    assert np.flatnonzero(found.fit.outliers).tolist() == [10, 150]


@pytest.mark.parametrize(
    ("values", "outliers"),
    [
        ([1.21] * 30 + [1.22] + [1.21] * 30, []),
        ([1.21, 1.21, 1.22, 1.21, 1.2] * 8 + [1.15], [40]),
        ([4] * 20 + [5] + [4] * 20, [20]),
        ([0] * 20 + [2] + [0] * 20, [20]),
    ],
)
def test_a_last_digit_is_not_suspicious_but_a_count_is(values, outliers):
    assert np.flatnonzero(fit(np.array(values, dtype=float), []).outliers).tolist() == outliers


def test_the_smaller_of_two_modes_is_not_suspicious_but_a_point_far_from_both_is(rng):
    values = quiet(rng, 100) - 0.1 * (rng.random(100) < 0.25)
    values[50] = 0.7
    fitted = fit(values, [])
    assert [mode.level for mode in fitted.modes] == pytest.approx([0.9, 1], abs=0.005)
    assert np.flatnonzero(fitted.outliers).tolist() == [50]


@given(st.one_of(PLATEAUS, st.lists(NUMBERS, min_size=1, max_size=80).map(np.array)))
def test_any_series_can_be_described_and_shown(values):
    stats = describe(series_of(values), str, threshold=1.0)
    indices = [change.index for change in stats.changes]
    assert indices == sorted(set(indices))
    assert all(0 < c.index_range[0] <= c.index <= c.index_range[1] < len(values) for c in stats.changes)
    assert np.isfinite(stats.detail.fit.level).all()
    assert stats.verdict in terminal.render(stats_view([stats]).blocks)


@given(st.integers(0, 1000), st.sampled_from([2.0**-20, 2.0**30]))
def test_the_unit_does_not_matter(seed, factor):
    values = VERDICTS["stepped"](np.random.default_rng(seed), 60)
    assert find_shifts(values * factor) == find_shifts(values)


@pytest.mark.parametrize("n", [9, 20, 45, 130])
def test_a_series_has_the_same_shifts_alone_as_among_others(n):
    rng = np.random.default_rng(n)
    shapes = [np.linspace(0, 1, n), *(np.arange(n) >= at for at in (n // 2, n - 4)), np.arange(n) // 5 == 1]
    series = [
        np.exp(0.01 * (rng.standard_t(df, n) + rng.uniform(0, 7) * shape)).round(digits)
        for shape in shapes
        for df in (2, 30)
        for digits in (2, 6)
        for _ in range(3)
    ]
    series = [values[at % 4 :] for at, values in enumerate(series)]
    assert measure_all(series) == list(map(measure_shifts, series))


def test_two_neighbouring_roundings_are_not_two_modes():
    assert assess(series_of([0.53, 0.54, 0.54, 0.53, 0.53] * 6)).verdict == "stable"


@pytest.mark.parametrize("n", [16, 30, 300])
@pytest.mark.parametrize("low", [0, 0.4])
def test_three_runs_at_zero_or_far_below_are_a_level(rng, n, low):
    series = [np.where(after(n, 8) & ~after(n, 11), low, 0.9 * quiet(rng, n, 0.02)) for _ in range(10)]
    for shifts in measure_all(series):
        assert [shift.index for shift in shifts] == [8, 11]
        assert shifts[0].after == low


def test_three_in_a_row_of_frequent_spikes_are_no_level(rng):
    values = quiet(rng, 100) * np.where(np.arange(100) % 7 == 0, 3, 1)
    values[43:45] *= 3
    assert find_shifts(values) == []


@pytest.mark.parametrize("n", [30, 100, 300])
def test_a_drift_does_not_swallow_a_step(rng, n):
    for _ in range(20):
        shifts = measure_shifts(quiet(rng, n) * (1 + np.linspace(0, 0.3, n) + 0.08 * after(n, n // 2)))
        assert ("step", n // 2) in [(shift.shape, shift.index) for shift in shifts]
        assert not any(s.shape == "drift" and s.index < n // 2 <= s.latest for s in shifts)


def test_a_clean_step_between_two_larger_ones_is_found_among_slow_runs(rng):
    levels = np.repeat([1, 1.5, 1.65, 2.5], [60, 10, 10, 60])
    series = (levels * quiet(rng, 140) * (1 + 0.5 * (rng.random(140) < 0.15)) for _ in range(50))
    assert sum(any(abs(cut - 70) <= 2 for cut in find_shifts(values)) for values in series) >= 43


@pytest.mark.parametrize(
    "values", [[1.0] * 20 + [0.0], [1.0] * 20 + [0.4] * 2, ["pass"] * 20 + ["fail"], ["fail"] * 20]
)
def test_a_series_that_is_failing_now_is_not_stable(values):
    assert assess(series_of(values)).verdict == "failing"


def test_modes_and_groups_are_levels_that_were_measured(rng):
    slow = rng.random(51) < 0.6
    values = np.where(after(51, 46), 20_000, np.where(slow, 400, 200)) * quiet(rng, 51)
    stats = describe(series_of(values, runner=np.where(slow, "b", "a")), str)
    assert [mode.level for mode in stats.modes] == pytest.approx([200, 400], rel=0.01)
    assert [group.median for group in stats.factors[0].groups] == pytest.approx([200, 400], rel=0.01)
