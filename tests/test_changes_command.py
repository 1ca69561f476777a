"""`changes`, through the real command, and its account of what else differed."""

import json
import shlex
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from gate_runs import START, commit, decide, store_history
from trend_shapes import after, describe, points_of, quiet, runners, series_of, store_points, versions

import logscan
from logscan.analysis.environment import Difference, differences
from logscan.analysis.variants import join_replaced_variants
from logscan.core.labels import Labels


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
        return replace(one, key=replace(one.key, labels=Labels(fields)))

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


def test_a_switch_of_settings_is_no_regression_but_a_later_step_is(cli, rng):
    store_history({"m": stepped(rng, -0.1).tolist()}, backend="old")
    store_history({"m": (0.5 * quiet(rng, 30)).tolist()}, first=60, backend="new")
    found = logscan.changes()
    assert [(c.kind, c.index, c.series.backend) for c in found] == [
        ("regression", 30, "old"),
        ("switch", 60, "new"),
    ]
    assert "old → new" in cli("changes", "--exit-code", "--since", "2024-02-15").stdout


def test_since_until_and_min_change_choose_what_is_listed_from_the_whole_history(rng):
    store_history({"early": stepped(rng, -0.3, 10).tolist(), "late": stepped(rng, -0.03, 57).tolist()})

    def listed(*model, **options):
        return [change.model for change in logscan.changes(*model, **options)]

    assert listed(since="2024-02-27") == listed("l*") == ["late"]
    assert listed(until="2024-01-11") == listed(min_change="5%") == ["early"]
    assert logscan.changes(min_change=50).filtered == 2
    with pytest.raises(logscan.LogscanError, match="no model 'lat'"):
        listed("lat")


def test_an_event_of_many_series_outranks_one_large_percentage_and_keeps_one_that_skipped_a_night(rng):
    many = {f"m{n}": stepped(rng, -0.3, 40).tolist() for n in range(4)}
    many["m3"][40] = None
    store_history(many | {"alone": stepped(rng, -0.99, 20).tolist()})
    first, second = logscan.changes().events
    assert sorted(change.model for change in first.changes) == sorted(many)
    assert first.lead.commit_range == (commit(1039), commit(1040))
    assert second.lead.interval_pct[0] > -100


def test_an_improvement_does_not_narrow_the_range_of_a_regression(rng):
    slow = 1 - 0.3 * after(60, 30) + np.where(np.arange(60) == 29, -0.14, 0.03 * rng.standard_normal(60))
    store_history({"slow": slow.tolist(), **{n: stepped(rng, 0.2, 29).tolist() for n in "ab"}})
    lead = logscan.changes().events[0].lead
    assert lead.model == "slow" and lead.index_range[0] <= lead.index <= lead.index_range[1]


def test_noise_that_a_job_shares_hides_neither_a_small_step_nor_one_of_the_whole_job(rng):
    machine = np.exp(0.12 * rng.standard_normal(120)) * (1 - 0.3 * after(120, 90))
    models = {f"m{n}": machine * quiet(rng, 120, 0.01) for n in range(10)}
    models["m0"] *= 1 - 0.05 * after(120, 40)
    store_history({name: values.tolist() for name, values in models.items()})
    found = logscan.changes()
    assert [(c.model, c.index) for c in found if c.index < 80] == [("m0", 40)]
    assert {c.model for c in found if abs(c.index - 90) <= 3} == set(models)
    assert logscan.changes("m0")[-1].index == 40
    assert all(one.flakiness.own_noise_pct < 3 < 8 < one.flakiness.noise_pct for one in logscan.flaky())


@pytest.mark.parametrize("other_level", [1, 2])
def test_a_change_on_one_of_two_gpus_is_found_across_its_renaming(rng, other_level):
    second = np.arange(80) % 2 == 1
    gpus = np.where(second, np.where(after(80, 60), "H100 80GB", "H100"), "A100")
    store_points("m", quiet(rng, 80) * np.where(second, other_level * (1 - 0.1 * after(80, 60)), 1), gpu=gpus)
    assert [(c.kind, c.index, c.machine) for c in logscan.changes()] == [("regression", 61, "gpu=H100 80GB")]


def test_the_jobs_open_context_is_named_as_what_changed(rng):
    context = [f'{{"docker":"nightly-{n}","rocm":"7.{int(n >= 30)}"}}' for n in range(60)]
    assert change_in(stepped(rng, -0.1), context=context).differences == [Difference("rocm", "7.0", "7.1")]


@pytest.mark.parametrize("as_logs_do", [False, True])
def test_failing_now_and_then_is_flaky_and_failing_from_some_commit_on_is_a_regression(rng, as_logs_do):
    fails = {"healthy": np.zeros(80), "sometimes": np.arange(80) % 7 == 3, "broken": after(80, 77)}
    rows = {name: [1.0 if not f else "OOM" for f in failed] for name, failed in fails.items()}
    if as_logs_do:
        for metric, kind in (("speedup", float), ("run_status", str)):
            own = {name: [v if isinstance(v, kind) else None for v in row] for name, row in rows.items()}
            store_history(own, metric=metric)
    else:
        store_history(rows)
    (change,) = logscan.changes()
    assert (change.model, change.kind, change.failure) == ("broken", "regression", "OOM")
    assert change.commit_range == (commit(1076), commit(1077))
    verdicts = [(one.model, one.verdict) for one in logscan.flaky()[:2]]
    words = ("noisy", "failing") if as_logs_do else ("flaky", "failing")
    assert verdicts[0] == ("sometimes", words[0]) and verdicts[1] == ("broken", words[1])


def test_the_serving_collapse_is_the_first_event_of_its_week(samples):
    logscan.import_files(samples / "histories/serving/atom.csv.gz")
    lead = logscan.changes(since="2026-05-18").events[0].lead
    assert (lead.model, lead.job_after) == ("Qwen3.5-397B-A17B-FP8 MTP3", "26114918009")


def tokens(share, at=30):
    return [json.dumps({"output_tokens": 160_000 * (share if n >= at else 1)}) for n in range(60)]


@pytest.mark.parametrize(
    ("size", "share", "kind", "cause"),
    [
        (-0.05, 0.95, "switch", "workload"),
        (-0.3, 0.95, "regression", None),
        (1.0, 0.5, "regression", None),
    ],
)
def test_a_change_of_workload_is_named_and_excuses_only_what_it_explains(cli, rng, size, share, kind, cause):
    store_points("m", stepped(rng, size), work=tokens(share))
    (change,) = logscan.changes()
    assert (change.kind, change.cause) == (kind, cause)
    shown = cli("changes").stdout
    assert f"output_tokens: 160,000 → {160_000 * share:,.0f}" in shown
    assert ("far less work" in shown) == (share == 0.5)


def test_a_table_can_hold_the_work_as_a_metric(rng):
    store_points("m", stepped(rng, -0.05))
    store_points("m", np.where(after(60, 30), 152_000.0, 160_000.0), "total_output_tokens")
    assert {(c.kind, c.cause) for c in logscan.changes()} == {("switch", "workload")}
    for metric in {c.metric for c in logscan.changes()}:
        assert [(c.metric, c.kind) for c in logscan.changes(metric=metric)] == [(metric, "switch")]


def test_events_that_stand_come_first_and_the_others_say_why_not(cli, rng):
    store_history(
        {
            "undone": (stepped(rng, -0.5, 10) * (1 + after(60, 20))).tolist(),
            "stopped": stepped(rng, -0.4, 25).tolist()[:40],
            "stands": stepped(rng, -0.05, 50).tolist(),
            "retired": quiet(rng, 30).tolist(),
        }
    )
    events = logscan.changes().events
    assert [(e.lead.model, e.stands) for e in events] == [
        ("stands", True),
        ("undone", False),
        ("stopped", False),
        ("undone", False),
    ]
    shown = " ".join(cli("changes").stdout.split())
    assert "in undone (since undone)" in shown and "in stopped (since stopped reporting)" in shown
    assert [one.verdict for one in (*logscan.stats("retired"), *logscan.flaky("retired"))] == ["stopped"] * 2
    assert logscan.stats("retired", until="2024-01-30")[0].verdict == "stable"


def test_a_short_series_that_reads_as_a_drift_joins_the_event_of_the_step(rng):
    ramp = (1 - np.linspace(0, 0.1, 14)) * quiet(rng, 14)
    store_history({"long": stepped(rng, -0.1, 53).tolist(), "short": [None] * 46 + ramp.tolist()})
    (event,) = logscan.changes().events
    assert {c.model: c.shape for c in event.changes} == {"long": "step", "short": "drift"}
    assert event.lead.model == "long"


def test_metrics_that_restate_one_fact_are_shown_once(cli, rng):
    for metric in ("output_throughput", "request_throughput", "total_throughput"):
        store_points("m", stepped(rng, -0.2), metric, direction="higher")
    store_points("m", stepped(rng, 0.2), "memory", direction="lower")
    found = logscan.changes()
    assert len(found) == 4 and sum(bool(change.restates) for change in found) == 2
    shown = cli("changes").stdout
    assert len([line for line in shown.splitlines() if "% to " in line]) == 2 and "likewise" in shown


@pytest.mark.parametrize(("path", "same_code"), [("README.md", "only-docs"), ("requirements.txt", None)])
def test_a_range_that_changes_only_documentation_is_not_the_cause(cli, rng, path, same_code):
    def commit_of(name):
        Path(name).write_text("text")
        git = "git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"
        for words in (("init", "-q"), ("add", name), ("commit", "-qm", name)):
            subprocess.run([*git, *words], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    old, new = commit_of("main.py"), commit_of(path)
    store_points("m", stepped(rng, -0.1), commit=[old] * 30 + [new] * 30)
    store_points("again", stepped(rng, -0.05, 45), commit=[old] * 30 + [new] * 30)
    assert [change.same_code for change in logscan.changes()] == [same_code, "same-commit"]
    assert ("only documentation" in cli("changes").stdout) == bool(same_code)


@pytest.mark.parametrize(
    ("noise", "start"), [(0.3, "This history is too noisy"), (0.01, "No lasting change")]
)
def test_a_history_too_noisy_to_judge_is_not_called_unchanged(cli, rng, noise, start):
    store_points("m", np.exp(noise * rng.standard_normal(40)))
    assert cli("changes").stdout.startswith(start)
