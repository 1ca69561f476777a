"""Several models in one re-run, headlines, units and the time limit. The commands print chosen numbers."""

import json
import time
from pathlib import Path

import pytest
from rerun_support import define, define_bench, sides

import logscan

# Each model's latency is the variable of its name, times the next of the factors in $NOISE.
SUITE = """\
n=$(cat "count$1$SIDE" 2>/dev/null || echo 0); echo $((n + 1)) > "count$1$SIDE"
eval "ms=\\$$1"; [ "$ms" ] || exit 7
echo "$ms $n ${NOISE:-1}" | awk '{ print "took", $1 * $(3 + $2 % (NF - 2)), "'"${UNIT:-ms}"'" }'
"""


@pytest.fixture(autouse=True)
def suite(store):
    Path("suite.sh").write_text(SUITE)
    for name in "abc":
        define(f"m_{name}", command=f"sh suite.sh {name}")
    with Path("logscan.toml").open("a") as file:
        for unit in ("ms", "us"):
            file.write(f"[patterns.{unit}]\nregex = 'took (?P<value>\\S+) {unit}'\nunit = '{unit}'\n")
            file.write("metric = 'time'\ndirection = 'lower'\n")


def run(before, after, **options):
    return logscan.reproduce(
        "m_*", env=after | {"SIDE": "B"}, baseline={"env": before | {"SIDE": "A"}}, **options
    )


def test_a_suite_has_a_row_for_each_model_and_their_geometric_mean(cli):
    settings = ["--env=a=200.00", "--env=b=10.000", "--baseline=env.a=100.00", "--baseline=env.b=10.000"]
    words = "reproduce", "--model", "m_a", "--model", "m_b", *settings
    text = " ".join(cli(*words, "--exit-code", code=1).stdout.split())
    assert "m_a 100 ms 200 ms +100.0%" in text and "geometric mean of 2 31.62 ms 44.72 ms +41.4%" in text
    assert "Confirmed in 1 of 2 (m_a)" in text
    assert [plan["model"] for plan in cli.json(*words, "--plan")] == ["m_a", "m_b"]


@pytest.mark.parametrize(("apart", "verdict"), [("1", "confirmed"), ("0", "inconclusive")])
def test_the_mean_confirms_a_change_that_no_one_model_does_unless_their_noise_is_shared(apart, verdict):
    for n, name in enumerate("abc"):
        Path(f"count{name}B").write_text(str(n * int(apart)))
    before, after = (
        dict.fromkeys("abc", "100") | {"NOISE": "1"},
        dict.fromkeys("abc", "104") | {"NOISE": "0.98 1 1.02"},
    )
    result = run(before, after, replicates=3)
    assert {one.verdict for one in result.reruns} == {"inconclusive"}
    assert (result.verdict, result.geometric_mean.change_pct) == (verdict, pytest.approx(4, abs=0.1))


def test_a_model_that_fails_stops_no_other_and_the_suite_is_no_pass():
    same = {"a": "100.00", "c": "100.00"}
    result = run(same, same)
    assert [one.model for one in (*result.reruns, *result.skipped)] == ["m_a", "m_c", "m_b"]
    assert (result.verdict, result.headline, "status 7" in result.stopped) == (
        "inconclusive",
        "inconclusive",
        True,
    )


def test_a_wildcard_chooses_among_a_jobs_models():
    Path("job.log").write_text(
        "".join(f"cuda eval {name} 1.500x\n" for name in ("resnet18", "resnet50", "vgg16"))
    )
    assert [plan.model for plan in logscan.reproduce("job.log", model="resnet*", plan=True)] == [
        "resnet18",
        "resnet50",
    ]


def test_with_no_suspected_change_the_headline_is_what_was_measured(cli):
    define_bench()
    text = " ".join(cli("reproduce", "bench", *sides("100.00", "24.000"), "--exit-code").stdout.split())
    assert "verdict improvement: latency_ms -76.0%" in text and "not-reproduced" not in text
    options = {"env": {"LATENCY": "24.000"}, "baseline": {"env": {"LATENCY": "100.00"}}}
    assert logscan.reproduce("bench", change=5, **options).headline == "not-reproduced"
    assert logscan.reproduce("bench", env=options["env"], baseline={}).headline.startswith("no clear change")


def test_a_command_that_changes_its_unit_is_compared_in_one():
    result = logscan.reproduce(
        "m_a", env={"a": "1.05", "UNIT": "ms"}, baseline={"env": {"a": "1000", "UNIT": "us"}}
    )
    assert (result.unit, result.comparison.change_pct) == ("us", pytest.approx(5))


def test_a_stored_baseline_keeps_its_variables_but_no_secret(store):
    first = logscan.reproduce("m_a", env={"a": "100", "API_KEY": "hush"})
    again = logscan.reproduce("m_a", env={"a": "110", "API_KEY": "hush"}, baseline=first.id)
    assert [(d.field, d.before, d.after) for d in again.side_differences] == [("env.a", "100", "110")]
    assert json.loads((store / "reruns" / f"{first.id}.json").read_text())["env"]["API_KEY"] == "HIDDEN"


def test_at_the_time_limit_what_was_measured_is_judged(monkeypatch):
    define_bench()
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 2000 * Path("sleeper").exists())
    result = logscan.reproduce("bench", env={"LATENCY": "100.0 hang"}, time_limit=1000)
    assert (len(result.replicates), result.stopped) == (1, None)
    with pytest.raises(logscan.IncompleteError, match="the time limit ended"):
        logscan.reproduce("bench", env={"LATENCY": "hang"}, time_limit=0.01)
