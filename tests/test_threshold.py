import numpy as np
import pytest
from gate_runs import commit, decide, noisy, series, store_history
from hypothesis import given
from hypothesis import strategies as st
from stored import JOBS, pasted, write

from logscan import threshold
from logscan.analysis.thresholds.advice import advise_all
from logscan.analysis.thresholds.fixed_gate import rate_at_most, upper_bounds
from logscan.core.errors import LogscanError

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(3, n),
    "slow runs": lambda rng, n: rng.normal(size=n) + (rng.random(n) < 0.05) * rng.exponential(8, n),
    "two runners": lambda rng, n: rng.normal(size=n) + 6 * (rng.random(n) < 0.3),
}


def advise(one, rate, current=None):
    return advise_all([one], rate, [current])[0]


def test_the_floor_from_65_published_runs_is_tighter_and_fails_none_of_the_later_31(cli):
    cli("import", write("runs.txt", pasted(JOBS[:65])))
    [advice] = cli.json("threshold", "hf_Bert", "--current", 1.185)
    assert 1.185 < advice["threshold"] <= min(job.speedup for job in JOBS[65:])
    assert (advice["false_alarm_rate"], advice["extrapolated"]) == (0.01, True)
    assert advice["backtest_failures"] == 0
    assert advice["current"]["verdict"] == "too-loose"
    assert advice["detectable_pct"] < advice["current"]["detectable_pct"]

    description = cli("threshold", "hf_Bert", "--format", "markdown").stdout
    assert description.startswith(f"### Set the speedup floor of hf_Bert to {advice['threshold']}\n")
    assert f"[{JOBS[0].job_id}](https://" in description
    assert max(map(len, cli("threshold", "hf_Bert").stdout.splitlines())) <= 80
    assert cli("threshold", "--format", "csv").stdout.count("\n") == 2


@pytest.mark.parametrize("noise", NOISES)
def test_gates_fail_about_as_often_as_asked(noise):
    rng, draw, rates = np.random.default_rng(1), NOISES[noise], []
    fresh = draw(rng, 20_000)
    for direction, sign in [("lower", 1), ("higher", -1)] * 15:
        past = series(100 + sign * draw(rng, 65), direction)
        rates.append([np.mean(fresh > sign * (advise(past, rate).threshold - 100)) for rate in (0.01, 0.1)])
    strict, loose = np.mean(rates, axis=0)
    assert (0.001 if noise == "normal" else 0) <= strict <= 0.02
    assert 0.07 <= loose <= 0.13


def test_a_regression_of_the_stated_size_is_caught():
    advice = advise(series(noisy(200)), 0.01)
    regressed = np.array(noisy(5000, seed=1)) * (1 - advice.detectable_pct / 100)
    assert 0.85 < np.mean(regressed < advice.threshold) < 0.95
    assert not advice.extrapolated


def test_only_the_current_regime_counts_and_the_backtest_cannot_see_ahead():
    advice = advise(series(noisy(40) + noisy(30, level=1.1, seed=1)), 0.01, current=1.18)
    assert (advice.n, advice.earlier_runs) == (30, 40)
    assert 1.07 < advice.threshold < 1.09
    at_the_step = next(failure for failure in advice.backtest if failure.run.job_id == "40")
    assert at_the_step.lasting and at_the_step.threshold > 1.17
    assert advice.current.verdict == "stale"


def test_runners_that_take_turns_are_one_regime():
    slow = np.arange(80) // 16 % 2
    advice = advise(series(np.array(noisy(80)) - 0.06 * slow), 0.01)
    assert advice.n == 80 and advice.threshold < 1.14


def test_a_fixed_regression_is_not_part_of_the_regime():
    advice = advise(series(noisy(30) + noisy(15, level=1.0, seed=1) + noisy(30, seed=2)), 0.01)
    assert advice.threshold > 1.17


def test_an_outlier_that_sets_the_gate_is_named():
    values = noisy(60)
    values[17] = 0.9
    assert advise(series(values), 0.01).note.startswith("Without 17,")
    assert "start of a regression" in advise(series(values[:18]), 0.01).note


def test_a_steady_count_is_gated_at_its_value():
    advice = advise(series([2] * 30, "lower", unit="count"), 0.01, current=2)
    assert (advice.kind, advice.threshold, advice.detectable_pct) == ("ceiling", 2, 50)
    assert advice.current.verdict == "sound"
    assert advise(series([0] * 30, "lower", unit="count"), 0.01).threshold == 0
    assert 1.19 < advise(series([1.2] * 30), 0.01).threshold < 1.2


@pytest.mark.parametrize(("current", "verdict"), [(1.195, "too-tight"), (1.18, "sound"), (1.1, "too-loose")])
def test_the_current_gate_is_judged(current, verdict):
    assert advise(series(noisy(100)), 0.01, current).current.verdict == verdict


def test_thin_data_is_marked_and_too_few_runs_give_no_number():
    few = advise(series(noisy(7)), 0.01, current=1.0)
    assert few.threshold is None and "8 runs" in few.note and few.current.verdict == "insufficient"
    enough = advise(series(noisy(8)), 0.01)
    assert enough.extrapolated and enough.threshold < min(noisy(8))
    assert 0 < advise(series([1, 9, 2, 8, 1, 7, 3, 9, 2]), 0.01).threshold < 1
    assert advise(series([1.2]), 0.01).threshold is None
    assert "Job 20 " in advise(series([*noisy(20), 1.7e308], "lower"), 0.01).note
    assert "direction" in advise(series(noisy(30), direction=None), 0.01).note


@given(st.lists(st.floats(-1e12, 1e12).map(lambda x: round(x, 9)), min_size=8, max_size=25))
def test_a_stricter_rate_never_tightens_the_bound(values):
    bounds = [upper_bounds(np.array([values]), rate)[0] for rate in (0.3, 0.05, 0.001)]
    assert bounds == sorted(bounds) and bounds[-1] >= max(values)
    advice = advise(series(values, "lower"), 0.001)
    assert advice.threshold >= advice.median


def test_the_rate_bound_is_clopper_pearsons():
    assert rate_at_most(0, 65) == pytest.approx(1 - 0.05 ** (1 / 65), rel=1e-3)


def test_decisions_are_honoured():
    store_history({"a": [*noisy(40), 1.1, 1.101], "b": noisy(40)})
    decide("accepted", model="a", commit=commit(1040)[:8])
    [advice] = threshold("a")
    assert advice.n == 2 and advice.extrapolated and 1.07 < advice.threshold < 1.095
    decide("muted", model="a")
    assert [advice.model for advice in threshold()] == ["b"]
    assert threshold("a")[0].muted == "as agreed"


def test_the_current_gate_applies_to_the_metric_that_it_is_near():
    store_history({"a": noisy(20)})
    store_history({"a": noisy(20, level=40)}, metric="compile_time_s")
    assert [a.metric for a in threshold("a", current=1.185) if a.current] == ["speedup"]


def test_a_rate_is_a_fraction_or_a_percentage():
    store_history({"a": noisy(20)})
    assert threshold(false_alarm_rate="5%") == threshold(false_alarm_rate=0.05)
    for bad in ("5", "0", "-0.1", "nan", "often"):
        with pytest.raises(LogscanError, match=r"0\.01 or 1%"):
            threshold(false_alarm_rate=bad)


def test_a_gate_on_a_drift_is_said_to_go_stale():
    advice = advise(series(np.array(noisy(70)) * np.linspace(1, 0.9, 70)), 0.01)
    assert advice.drifting
    assert "fail far more often" in advice.note
    assert not advise(series(noisy(70)), 0.01).drifting


def test_borrowed_runs_do_not_narrow_the_bound_on_the_rate():
    advice = advise(series(noisy(40) + noisy(4, level=1.5)), 0.01)
    assert (advice.n, advice.false_alarm_rate_at_most) == (4, rate_at_most(0, 4))


def test_a_decision_that_matches_nothing_is_named(cli):
    store_history({"nanogpt": noisy(20)})
    for section, keys in (("muted", {"model": "nanogtp"}), ("excluded", {"job": "10005"})):
        decide(section, **keys)
        assert f"{section} {' '.join(*keys.items())}" in cli("threshold").stderr
    decide("accepted", commit="abcdef1")
    assert "accepted commit abcdef1" in cli("changes").stderr
    decide("excluded", job="1005")
    assert cli("changes").stderr == ""


@pytest.mark.filterwarnings("error")
def test_constant_counts_of_bytes_are_their_own_ceilings():
    constant = [series([value] * 30, "lower", unit="B/op") for value in (3, 7, 48, 128, 200)]
    assert [advice.threshold for advice in advise_all(constant, 0.01)] == [3, 7, 48, 128, 200]


@pytest.mark.parametrize(
    ("values", "direction", "unit"),
    [
        ([*noisy(20, 0.9), 0, *noisy(20, 0.9, seed=1)], "higher", None),
        ([0.2, 0.9, 0.5, 0.1, 0.95, 0.4, 0.7, 0.3, 0.8, 0.6], "lower", "fraction"),
    ],
)
def test_no_gate_is_advised_that_could_never_fire(values, direction, unit):
    advice = advise(series(values, direction, unit=unit), 0.01)
    assert advice.threshold is None and "could never fire" in advice.note
