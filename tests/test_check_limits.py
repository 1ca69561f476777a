"""The limits of `check`, on seeded noise."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from gate_runs import commit, harness_log, noisy, series, store_history
from hypothesis import given, settings
from hypothesis import strategies as st

from logscan import LogscanError, check
from logscan.analysis.gates.check import check_runs
from logscan.analysis.variants import join_replaced_variants, key_at
from logscan.core.labels import Labels
from logscan.core.records import Job, JobResults


def judged(past, *runs, direction="lower"):
    """`past` has a row for each series, and each run a value for each."""
    history = [series(row, direction, f"{n:02}") for n, row in enumerate(past)]
    new = [series(row, direction, f"{n:02}", first_job=1000) for n, row in enumerate(np.transpose(runs))]
    jobs = [JobResults(Job(job_id=str(1000 + n)), []) for n in range(len(runs))]
    return sorted(check_runs(jobs, new, history, 0.01), key=lambda result: result.model)


def failed(past, *runs):
    return [n for n, result in enumerate(judged(past, *runs)) if result.finding]


def quiet(shape, noise=0.01, seed=0):
    return np.exp(noise * np.random.default_rng(seed).normal(size=shape))


def test_a_rate_is_judged_as_the_time_that_it_is_the_inverse_of():
    past, run = quiet((6, 31), 0.4), np.array([1, 1, 1, 0.01, 3, 1000])
    for time, rate in zip(judged(past, run), judged(1 / past, 1 / run, direction="higher"), strict=True):
        assert (time.verdict, time.limit) == (rate.verdict, pytest.approx(1 / rate.limit))
        assert min(*time.interval_pct, *rate.interval_pct) > -100
    assert time.verdict == "regression"


def test_noisy_neighbours_do_not_hide_a_value_far_outside_its_own_series():
    past = quiet((12, 30))
    past[1, [5, 20]] = 30
    assert failed(past, [1.08, *[1] * 11]) == [0]
    for n in range(1, 12):
        past[n, [n, n + 14]] = 30
    assert failed(past, [1.5, *[1] * 11]) == [0]


@pytest.mark.parametrize(("dip", "since"), [(3, 0), (5, 0), (5, 1), (7, 2), (4, 12)])
@pytest.mark.parametrize("size", [0.5, 2])
def test_a_short_dip_is_the_baseline_only_while_it_lasts(dip, since, size):
    past = quiet((1, 40))
    past[0, 40 - since - dip : 40 - since] *= size
    if since:
        assert failed(past, [1.0]) == [] and failed(past, [1.2]) == [0]
    else:  # it is still going on: giving a gain back fails, and an earlier loss is not this run's
        assert failed(past, [size]) == [] and failed(past, [1.2 * size]) == [0]


def test_a_shift_that_has_lasted_is_the_baseline():
    past = quiet((1, 40))
    past[0, -6:] *= 2
    assert failed(past, [2.0]) == [] and failed(past, [2.3]) == [0]


def test_a_slow_machine_passes_but_one_slow_series_or_a_far_slower_job_fails():
    past = quiet((20, 50)) * quiet(50, 0.1, seed=1)
    assert failed(past, np.full(20, 1.2)) == []
    assert failed(past, np.where(np.arange(20) == 3, 1.12, 1)) == [3]
    assert failed(past, np.full(20, 1.7)) == list(range(20))


def test_a_speedup_of_most_series_is_no_regression_of_the_rest():
    assert failed(quiet((20, 50)), np.where(np.arange(20) < 15, 0.5, 1.02)) == []


def test_a_second_run_settles_a_suspect_result():
    past = quiet((20, 40))
    past[np.arange(1, 20), np.arange(1, 20) * 2] = 1.2
    slow, usual = np.where(np.arange(20) == 0, 1.15, 1), np.ones(20)
    assert judged(past, slow)[0].verdict == "suspect"
    assert judged(past, slow, slow)[0].verdict == judged(past, slow, usual, slow)[0].verdict == "regression"
    assert judged(past, slow**9, usual)[0].verdict == "pass"


def test_runs_are_judged_together_only_if_they_are_several_runs_of_one_commit(cli):
    store_history({"a": noisy(20), "b": noisy(20, seed=1)})
    first, second = (harness_log({"a": 1.0, "b": 1.2}, name) for name in ("first.log", "second.log"))
    assert cli.json("check", first, second, code=1)[0]["values"] == [1.0, 1.0]
    crashed = harness_log({"a": 1.2, "b": "ERROR"}, "crashed.log")
    assert not any(result.finding for result in check(second, crashed))
    with pytest.raises(LogscanError, match="named twice"):
        check(first, f"./{first}")
    with pytest.raises(LogscanError, match=f"different commits, {commit(1018)[:10]}"):
        check(1018, 1019)


def test_a_zero_in_the_history_neither_blinds_the_gate_nor_passes_it():
    past = quiet((1, 30))
    past[0, [3, 10, 17, 28]] = 0
    assert [judged(past, [x], direction="higher")[0].verdict for x in (0, 0.8, 1)] == ["regression"] * 2 + [
        "pass"
    ]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0, 1, 2]), min_size=2, max_size=20), st.booleans()
)
def test_the_verdict_agrees_with_the_limit_whatever_the_values(values, higher):
    *past, new = values
    [result] = judged([past], [new], direction="higher" if higher else "lower")
    if result.limit is not None:
        assert result.limit > 0 or min(past) <= 1e-30
        beyond = new - result.limit
        assert result.verdict != "regression" or (-beyond if higher else beyond) > 0


def test_a_series_of_joined_variants_can_be_joined_again():
    def variant(dtype, day):
        one = series([1.0], first_job=day)
        points = one.points.with_columns(time=pl.lit(datetime(2024, 1, day, tzinfo=UTC)))
        return replace(one, key=replace(one.key, labels=Labels({"dtype": dtype})), points=points)

    (joined,) = join_replaced_variants([variant("float32", 1), variant("float16", 2)])
    (again,) = join_replaced_variants([joined, variant("amp", 3)])
    assert [key_at(again, at).labels["dtype"] for at in range(3)] == ["float16", "float16", "amp"]
