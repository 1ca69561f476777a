"""`changes`, through the real command, and its account of what else differed."""

import shlex
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from gate_runs import START, commit, decide, store_history
from trend_shapes import after, points_of, quiet, runners, series_of, store_points, versions

from logscan.analysis.environment import Difference, differences
from logscan.analysis.stats import describe
from logscan.analysis.variants import join_replaced_variants


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def stepped(rng, size, at=30):
    return quiet(rng, 60, 0.003) * (1 + size * after(60, at))


def change_in(values, **columns):
    (change,) = describe(series_of(values, **columns), str).changes
    return change


def test_a_step_has_its_size_commits_and_link(cli, rng):
    store_points("m", stepped(rng, -0.05), service="github", repo="org/repo")
    (change,) = cli.json("changes")
    assert (change["index"], change["kind"], change["shape"]) == (30, "regression", "step")
    assert -5.5 < change["interval_pct"][0] < -5 < change["interval_pct"][1] < -4.5
    assert (change["commit_before"], change["commit_after"]) == (commit(29), commit(30))
    assert change["compare_url"] == f"https://github.com/org/repo/compare/{commit(29)}...{commit(30)}"


@pytest.mark.parametrize(
    ("metric", "kind", "code"),
    [("speedup", "improvement", 0), ("latency_ms", "regression", 1), ("x", "change", 0)],
)
def test_the_kind_and_the_exit_code_follow_the_direction(cli, rng, metric, kind, code):
    store_points("m", stepped(rng, 0.1), metric)
    assert [change["kind"] for change in cli.json("changes", "--exit-code", code=code)] == [kind]
    assert len(cli.json("changes", "--regressions")) == code


def test_series_that_moved_together_are_one_event_and_the_worst_comes_first(cli, rng):
    sizes = {"a": (0.5, 10), "b": (-0.05, 20), "c": (-0.1, 40), "d": (-0.3, 40), "e": (0.05, 40)}
    store_history({model: stepped(rng, *step).tolist() for model, step in sizes.items()})
    assert [(c["event"], c["model"]) for c in cli.json("changes")] == list(
        zip([1, 1, 1, 2, 3], "dceba", strict=True)
    )
    shown = cli("changes", "--top", 2).stdout
    assert "1 more series" in shown and "1 more event" in shown


@pytest.mark.parametrize(
    ("section", "keys", "listed"),
    [
        ("accepted", {"commit": commit(30)[:8]}, False),
        ("accepted", {"job": "1030", "model": "m"}, False),
        ("muted", {"model": "m"}, False),
        ("accepted", {"commit": commit(31)}, True),
        ("accepted", {"commit": commit(30), "model": "other"}, True),
    ],
)
def test_accepted_and_muted_changes_are_no_finding(cli, rng, section, keys, listed):
    store_points("m", stepped(rng, -0.1))
    decide(section, **keys)
    assert len(cli.json("changes", "--exit-code", code=int(listed))) == listed
    (change,) = cli.json("changes", "--all", "--exit-code", code=int(listed))
    assert change[section] == (None if listed else "as agreed")


def test_a_speedup_is_shown_beside_its_latencies(cli, rng):
    eager, compiled = 50 * stepped(rng, -0.1), 40 * quiet(rng, 60, 0.003)
    for metric, values in {
        "speedup": eager / compiled,
        "eager_latency_ms": eager,
        "latency_ms": compiled,
    }.items():
        store_points("m", values, metric)
    (change,) = cli.json("changes", "--metric", "speedup")
    assert [(one["metric"], round(one["before"]), round(one["after"])) for one in change["latencies"]] == [
        ("eager_latency_ms", 50, 45),
        ("latency_ms", 40, 40),
    ]


def test_a_check_that_began_to_fail_and_a_count_that_left_zero_are_regressions(cli):
    store_points("m", ["pass"] * 20 + ["fail_accuracy"] * 6, "accuracy")
    store_points("m", [0] * 20 + [2] * 6, "graph_breaks")
    found = {c["metric"]: (c["kind"], c["index"], c["change_pct"]) for c in cli.json("changes")}
    assert found == {"accuracy": ("regression", 20, -100), "graph_breaks": ("regression", 20, None)}


def test_a_change_across_a_switch_of_variant_names_it(cli, rng):
    store_history({"m": quiet(rng, 30).tolist()}, batch_size=4)
    store_history({"m": (0.8 * quiet(rng, 30)).tolist()}, first=30, batch_size=16)
    (change,) = cli.json("changes")
    assert change["differences"] == [{"field": "variant", "before": "batch 4", "after": "batch 16"}]


def test_only_variants_that_replaced_each_other_are_joined():
    def variant(first_hour, **fields):
        one = series_of([1.0] * 5, time=[START + timedelta(hours=first_hour + i) for i in range(5)])
        return replace(one, key=one.key._replace(**fields))

    side_by_side = [variant(0, dtype=dtype, batch_size=4) for dtype in ("amp", "float32")]
    successors = [variant(10, dtype="amp", batch_size=8), variant(10, dtype="amp", batch_size=8, mode="eval")]
    joined = join_replaced_variants(side_by_side + successors)
    assert [(one.key.dtype, one.key.batch_size, one.points.height) for one in joined] == [
        ("amp", 8, 10),
        ("float32", 4, 5),
        ("amp", 8, 5),
    ]


def test_a_package_bump_at_the_change_is_named_and_one_elsewhere_is_not(cli, rng):
    store_points("m", stepped(rng, -0.1), packages=versions(60, 30), runner=runners(rng, 60))
    (change,) = cli.json("changes")
    assert change["differences"] == [{"field": "triton", "before": "2.0", "after": "2.1"}]
    assert (change["cause"], change["same_runners"]) == (None, True)
    assert "triton: 2.0 → 2.1" in cli("changes").stdout
    assert change_in(stepped(rng, -0.1), packages=versions(60, 28)).differences == []


def test_a_runner_is_the_cause_only_if_the_others_did_not_move(rng):
    names = np.where(after(60, 30) & (np.arange(60) % 5 > 0), "new", "old")
    assert change_in(quiet(rng, 60) - 0.1 * (names == "new"), runner=names).cause == "runner"
    assert change_in(stepped(rng, -0.1), runner=names).cause is None


def test_a_swap_of_all_runners_is_a_difference_but_no_proof(rng):
    change = change_in(stepped(rng, -0.1), runner=np.where(after(60, 30), "new", "old"))
    assert (change.differences, change.cause) == ([Difference("runner", "old", "new")], None)
    assert change_in(stepped(rng, -0.1), runner=[f"i-{i}" for i in range(60)]).differences == []


def test_runners_that_take_turns_are_the_cause_of_each_change(rng):
    slow = np.arange(90) // 15 % 2 == 1
    found = describe(series_of(quiet(rng, 90) - 0.1 * slow, runner=np.where(slow, "b", "a")), str)
    assert [change.cause for change in found.changes] == ["runner"] * 5


def test_two_single_runs_differ_in_machine_packages_and_flags():
    old = points_of(
        [1], gpu=["A100"], packages=[{"a": "1", "b": "1"}], command=["run.py --amp -n 5 --only m"]
    )
    new = points_of([1], gpu=["H100"], packages=[{"a": "2", "b": "1"}], command=["run.py -n9 --only=m"])
    assert [(d.field, d.before, d.after) for d in differences(old, new)] == [
        ("gpu", "A100", "H100"),
        ("a", "1", "2"),
        ("--amp", "given", None),
        ("-n", "5", "9"),
    ]


def test_two_runs_are_too_few_but_their_difference_is_shown(cli, samples):
    cli("import", samples / "logs/excerpts/bisection_latency.json")
    assert cli.json("changes") == []
    shown = cli("changes").stdout
    assert all(words in shown for words in ("Too few runs", "-15.3%", "improvement"))
    assert "15.3%" in cli(*shlex.split(shown.splitlines()[-1])[1:]).stdout


def test_tensordict_regressed_once_and_recovered_and_its_two_bad_jobs_are_no_change(cli, samples):
    cli("import", samples / "logs/series/tensordict_ci_history.csv")
    found = cli.json("changes")
    large = [
        (c["model"].split("::")[1], c["index"], c["reverted"]) for c in found if abs(c["change_pct"]) > 5
    ]
    assert large == [("test_lock_nested", 38, True), ("test_lock_nested", 44, False)]
    assert len(found) <= 5
