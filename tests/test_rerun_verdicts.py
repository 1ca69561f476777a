"""The sequential verdict, on seeded simulations with the spreads that an H200 showed."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscan.analysis.gates.paired import rate_of_a_look
from logscan.core.records import Job, Measurement
from logscan.rerun.sides import Replicate
from logscan.rerun.target import CiPoint
from logscan.rerun.trials import DEFAULT_BUDGET
from logscan.rerun.verdicts import ERROR_RATE, Question, estimate_change, judge_against_ci, judge_sides

# Relative deviations between processes, of compiled and of eager latency.
SPREADS = {"batch 16": (0.005, 0.09), "batch 4": (0.015, 0.09)}
TRIALS = 100


def timed(eager_ms, compiled_ms):
    return Replicate(eager_ms=eager_ms, compiled_ms=compiled_ms, speedup=eager_ms / compiled_ms)


def compare_samples(before, after, suspected_pct, design="interleaved"):
    return estimate_change(Question("time", "lower", suspected_pct), before, after, design)


def simulate(metric, spreads, compiled=1.0, eager=1.0):
    rng = random.Random(f"{metric} {spreads} {compiled} {eager}")
    question = Question(
        metric,
        "higher" if metric == "speedup" else "lower",
        rate=rate_of_a_look(ERROR_RATE, DEFAULT_BUDGET - 2),
    )

    def process(compiled, eager):
        noise = [math.exp(rng.gauss(0, spread)) for spread in spreads]
        return timed(35 * eager * noise[1], 34.5 * compiled * noise[0])

    verdicts = Counter()
    for _ in range(TRIALS):
        baseline, suspect = [], []
        for _ in range(DEFAULT_BUDGET):
            baseline.append(process(1, 1))
            suspect.append(process(compiled, eager))
            if (judgement := judge_sides(question, baseline, suspect)).final:
                break
        verdicts[judgement.verdict] += 1
    return {verdict: verdicts[verdict] / TRIALS for verdict in ("confirmed", "not-reproduced")}


@pytest.mark.parametrize("metric", ["speedup", "latency_ms", "eager_latency_ms"])
@pytest.mark.parametrize("spreads", SPREADS)
def test_identical_sides_are_confirmed_at_most_5_percent_of_the_time(metric, spreads):
    assert simulate(metric, SPREADS[spreads])["confirmed"] <= 0.05


@pytest.mark.parametrize("metric", ["speedup", "latency_ms"])
@pytest.mark.parametrize("spreads", SPREADS)
def test_a_3_percent_shift_in_compiled_latency_is_confirmed_90_percent_of_the_time(metric, spreads):
    rates = simulate(metric, SPREADS[spreads], compiled=1.03)
    assert rates["confirmed"] >= 0.9
    assert rates["not-reproduced"] <= 0.05


def test_a_real_shift_buried_in_eager_noise_is_hardly_ever_called_not_reproduced():
    assert simulate("eager_latency_ms", SPREADS["batch 16"], eager=1.03)["not-reproduced"] <= 0.05


def test_a_speedup_lost_to_faster_eager_code_is_judged_on_the_speedup():
    baseline = [timed(40 + d, 30) for d in (0, 0.1, -0.1, 0.05)]
    suspect = [timed(32 + d, 30) for d in (0.1, 0, 0, -0.1)]
    judgement = judge_sides(Question("speedup", "higher"), baseline, suspect)
    assert (judgement.verdict, judgement.metric) == ("confirmed", "speedup")


def test_one_look_is_the_textbook_paired_interval():
    found = compare_samples([100] * 4, [100 * math.exp(d) for d in (0.04, 0.05, 0.06, 0.05)], 5)
    margin = 3.18245 * math.sqrt(0.0002 / 3) / 2
    assert (found.low_pct, found.high_pct) == pytest.approx(
        (100 * math.expm1(0.05 - margin), 100 * math.expm1(0.05 + margin)), rel=1e-5
    )


def test_one_stall_does_not_hide_a_change():
    assert compare_samples([100] * 6, [105, 105.2, 137, 104.9, 105.1, 104.8], 5).verdict == "confirmed"


def test_the_forecast_of_more_replicates_settles_the_same_spread():
    baseline, suspect = [100] * 4, [99, 107, 100, 106]
    found = compare_samples(baseline, suspect, 3)
    assert found.verdict == "inconclusive"
    repeats = math.ceil((4 + found.more_replicates) / 4)
    assert compare_samples(baseline * repeats, suspect * repeats, 3).verdict == "confirmed"


samples = st.lists(st.floats(1e-3, 1e6), min_size=3, max_size=8)


@given(
    samples,
    samples,
    st.floats(0.1, 90),
    st.booleans(),
    st.sampled_from(["interleaved", "stored", "elsewhere"]),
)
def test_every_verdict_follows_from_its_interval(baseline, suspect, size, rising, design):
    found = compare_samples(baseline, suspect, size if rising else -size, design=design)
    assert found.low_pct <= found.change_pct <= found.high_pct
    if found.verdict == "confirmed":
        assert found.low_pct > 0 if rising else found.high_pct < 0
    if found.verdict == "not-reproduced":
        assert not found.includes(found.suspected_pct)


@pytest.mark.parametrize(
    ("local", "unlike", "verdict"),
    [
        (1.10, [], "confirmed"),
        (1.21, [], "not-reproduced"),
        (0.80, [], "not-comparable"),
        (2.00, [], "not-comparable"),
        (1.10, ["device"], "not-comparable"),
    ],
)
def test_local_numbers_judge_ci_only_where_the_machines_match(local, unlike, verdict):
    point = CiPoint(
        value=1.1,
        status=None,
        time=None,
        commit=None,
        level=1.21,
        neighbours=[1.205, 1.21, 1.215] * 4,
        job=Job(),
        measurement=Measurement(model="m", metric="speedup", value=1.1),
    )
    replicates = [timed(30 * local + d, 30) for d in (0, 0.1, -0.1, 0.05)]
    assert judge_against_ci(Question("speedup", "higher", -9.1), point, replicates, unlike).verdict == verdict
