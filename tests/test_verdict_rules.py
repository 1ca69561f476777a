"""A pass means that the run was judged, against runs like it. All data is synthetic."""

import json
import subprocess
import tomllib
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from stored import write

import logscan
from logscan.reports.checks import check_view

NOISE = np.exp(np.random.default_rng(0).normal(0, 0.005, 1000)).tolist()


def day(n):
    return date(2026, 3, 1) + timedelta(days=n)


def import_runs(values, branch=lambda n: "main"):
    rows = (
        f"search,{day(n)},{v * NOISE[n]:.2f},{n + 1:07x}{'a' * 33},{branch(n)}\n"
        for n, v in enumerate(values)
    )
    logscan.import_files(write("history.csv", "model,time,latency_ms,commit,branch\n" + "".join(rows)))


def check_value(value, **options):
    (result,) = logscan.check(write("new.csv", f"model,latency_ms\nsearch,{value}\n"), **options)
    return result


def go(times, package="example.com/codec", cpu="First"):
    results = (f"Benchmark{name}-8 9000 {time:.3f} ns/op\n" for name, time in times.items())
    return f"goos: linux\npkg: {package}\ncpu: {cpu}\n{''.join(results)}PASS\n"


def import_go(names="ABCDEF"):
    logs = (go({name: 1000 * NOISE[n * 10 + k] for k, name in enumerate(names)}) for n in range(12))
    logscan.import_files([write(f"run-{day(n)}.log", log) for n, log in enumerate(logs)])


def verdicts(log):
    return {r.model: r.verdict for r in logscan.check(write("new.log", log)) if r.verdict != "pass"}


@pytest.mark.parametrize(
    ("log", "key"),
    [(go({"A": 9000}, "example.com/codec/v2"), "param"), (go({"Another": 9000}), "model")],
)
def test_a_rename_fails_and_prints_the_entry_that_mends_it(cli, log, key):
    import_go("A")
    done = cli("check", write("new.log", log), code=1)
    entry = "[[renamed]]" + done.stdout.split("[[renamed]]")[-1].split("\n\n")[0]
    assert key in tomllib.loads(entry)["renamed"][0]
    write("logscan.toml", entry)
    assert [r.verdict for r in logscan.check("new.log")] == ["regression"]


def test_most_benchmarks_renamed_are_missing_and_a_new_one_beside_known_ones_passes():
    import_go()
    found = verdicts(go(dict.fromkeys("ABUVWX", 1000)))
    assert [name[-1] for name, verdict in sorted(found.items()) if verdict == "missing"] == list("CDEF")
    assert not any(r.finding for r in logscan.check(write("new.log", go(dict.fromkeys("ABCDEFG", 1000)))))


@pytest.mark.parametrize("runs", [1, 2, 4])
def test_a_gross_slowdown_fails_against_a_short_history(runs):
    import_runs([100] * runs)
    assert [check_value(value).verdict for value in (130, 200)] == ["insufficient", "regression"]


def test_a_projects_first_runs_pass_though_none_is_on_main_yet(cli):
    write("new.csv", "model,latency_ms\nsearch,100\n")
    cli("check", "new.csv", code=2)
    import_runs([100], lambda n: "pull-request:main")
    assert cli.json("check", "new.csv")[0]["reason"] == "other-branch"


@pytest.mark.parametrize(("value", "finding"), [(80, False), (10, True)])
def test_a_move_with_no_known_direction_is_never_headed_no_findings(value, finding):
    rows = "".join(f"search,{day(n)},{100 * NOISE[n]:.2f}\n" for n in range(20))
    logscan.import_files(write("history.csv", "model,time,wobble\n" + rows))
    results = logscan.check(write("new.csv", f"model,wobble\nsearch,{value}.5\n"))
    assert (results[0].verdict, results[0].finding) == ("changed", finding)
    assert "No findings" not in check_view(results).blocks[0].text


def test_an_unknown_flag_excuses_no_regression_in_check_or_changes():
    def log(speedup, flags=""):
        command = "+ python benchmarks/dynamo/torchbench.py --performance --training --backend inductor"
        return f"{command} {flags}\ncuda train toy_net        {speedup:.3f}x p=0.00\n"

    logscan.import_files([write(f"run-{day(n)}.log", log(1.5 * NOISE[n])) for n in range(12)])
    assert verdicts(log(0.7, "--log-dir out")) == {"toy_net": "regression"}
    assert verdicts(log(0.7, "--amp")) == {"toy_net": "switched"}
    logscan.import_files(
        [write(f"run-{day(n)}.log", log(0.7 * NOISE[n], "--log-dir out")) for n in range(12, 18)]
    )
    assert [change.kind for change in logscan.changes()] == ["regression"]


@pytest.mark.parametrize("since", [1, 2, 5, 6])
def test_giving_back_an_improvement_fails(since):
    import_runs([900] * 20 + [300] * since)
    assert [check_value(value).verdict for value in (300, 600, 900)] == ["pass", "regression", "regression"]


@pytest.mark.parametrize("since", [1, 2, 5, 6, 70])
def test_an_unaccepted_regression_on_main_is_named_and_blames_no_later_run(cli, since):
    import_runs([100] * 20 + [200] * since)
    result = check_value(200)
    assert (result.verdict, result.standing.commit[:7]) == ("pass", f"{21:07x}")
    assert result.standing.change_pct == pytest.approx(100, abs=3)
    assert check_value(240).verdict == "regression"
    assert f"since {21:07x}" in check_view([result]).blocks[3].text.text
    write("logscan.toml", f'[[accepted]]\ncommit = "{21:07x}"\nreason = "Slower on purpose"\n')
    assert check_value(200).standing is None


def test_an_undone_regression_is_not_named():
    import_runs([100] * 20 + [200] * 10 + [100] * 10)
    assert check_value(100).standing is None


def test_an_unseen_machine_excuses_a_shift_of_the_whole_job_and_nothing_more():
    import_go()
    shifted = dict.fromkeys("ABCDEF", 1140)
    assert set(verdicts(go(shifted)).values()) == {"regression"}
    assert set(verdicts(go(shifted, cpu="Second")).values()) == {"suspect"}
    assert "cpu=Second" in logscan.check("new.log")[0].note
    assert [
        name for name, v in verdicts(go(shifted | {"C": 1500}, cpu="Second")).items() if v == "regression"
    ] == ["BenchmarkC"]
    assert set(verdicts(go(dict.fromkeys("ABCDEF", 2000), cpu="Second")).values()) == {"regression"}


def test_main_does_not_stand_in_silently_for_a_target_with_no_runs(monkeypatch, caplog):
    import_runs([100] * 20)
    monkeypatch.setenv("GITHUB_BASE_REF", "new-tree")
    result = check_value(220)
    assert (result.verdict, result.finding) == ("suspect", False)
    assert "new-tree" in result.note and "new-tree has no runs" in caplog.text


@pytest.mark.parametrize(
    ("branch", "expected"),
    [
        (lambda n: "master" if n == 0 else "develop", 24),  # a stray run from before a rename
        (lambda n: "master" if n == 7 else "develop", 23),
        (lambda n: "master" if n < 20 else "main", 24),
        (lambda n: "release-1" if n % 3 else "main", 8),
        (lambda n: "main" if n < 4 else "pull-request:main", 4),
        (lambda n: "" if n % 2 else "main" if n % 4 else "try-index", 18),
    ],
)
def test_every_command_reads_the_branch_that_is_really_in_use(branch, expected):
    import_runs([100] * 24, branch)
    assert logscan.stats()[0].n == check_value(100).n == logscan.list()["n"].item() == expected
    assert logscan.stats(where={"branch": "*"})[0].n == logscan.export("all.csv").measurements == 24


def test_the_clones_default_branch_comes_before_a_usual_name():
    import_runs([100] * 24, lambda n: "main" if n % 3 else "next")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(
        ["git", "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/next"], check=True
    )
    assert logscan.stats()[0].n == 8


@pytest.mark.parametrize(
    ("time", "size", "expected", "code"),
    [
        (1060, 1000, ["suspect", "same"], 0),
        (2000, 1000, ["regression", "same"], 1),
        (1010, 1045, ["inconclusive", "regression"], 1),
    ],
)
def test_with_one_run_a_side_only_what_cannot_be_chance_sets_the_exit_code(cli, time, size, expected, code):
    for name, (ns, allocated) in {"a.log": (1000, 1000), "b.log": (time, size)}.items():
        Path(name).write_text(f"BenchmarkRead-8 9000 {ns} ns/op {allocated} B/op\nPASS\n")
    found = json.loads(cli("compare", "a.log", "b.log", "--exit-code", "--format", "json", code=code).stdout)
    by_metric = {r["metric"]: r["verdict"] for r in found["results"]}
    assert [by_metric["time"], by_metric["allocated_bytes"]] == expected


@pytest.mark.parametrize("runs", [20, 300])
def test_many_failing_runs_are_no_news_where_every_old_run_failed(runs):
    def side(name, statuses):
        rows = (f"{name}{n},bert,accuracy,{status}\n" for n, status in enumerate(statuses))
        return write(f"{name}.csv", "job_id,model,metric,status\n" + "".join(rows))

    new = side("new", ["fail_accuracy"] * runs)
    (result,) = logscan.compare(side("broken", ["fail_accuracy"]), new).results
    assert result.verdict == "already-failing"
    (result,) = logscan.compare(side("sound", ["pass"]), new).results
    assert result.verdict == "failing"


def import_nights(text, suffix="log", **options):
    logscan.import_files([write(f"run-{day(n)}.{suffix}", text(NOISE[n])) for n in range(12)], **options)


def hashing(time, size=4096):
    return f"goos: linux\nBenchmarkHash-8 9000 {time:.2f} ns/op {1000 * size / time:.2f} MB/s\n"


def trained(runtime, epochs=3.0):
    return f"{{'train_runtime': {runtime:.3f}, 'train_samples_per_second': 40.0, 'epoch': {epochs}}}\n"


def served(latency, tokens=5000):
    return f"model,latency_ms,output_tokens\nchat,{latency:.3f},{tokens}\n"


@pytest.mark.parametrize(
    ("text", "less", "suffix"), [(hashing, 2867, "log"), (trained, 2.1, "log"), (served, 3500, "csv")]
)
def test_less_work_is_no_improvement_however_it_is_stated(text, less, suffix):
    import_nights(lambda noise: text(1000 * noise), suffix)
    assert not any(r.finding for r in logscan.check(write(f"faster.{suffix}", text(700))))
    worst = logscan.check(write(f"idle.{suffix}", text(700, less)))[0]
    assert worst.verdict == "failing" and "far less work" in worst.note


def test_bytes_that_are_worked_out_from_a_time_do_not_excuse_it():
    import_nights(lambda noise: hashing(1000 * noise))
    assert verdicts(hashing(2000, 8192)) == {"BenchmarkHash": "regression"}


def test_a_run_that_is_cut_off_just_before_its_usual_end_fails():
    def steps(noise, count=200):
        return "".join(f"step {n} | tokens/s {9000 * noise:.1f}\n" for n in range(1, count + 1))

    import_nights(steps, take=["tokens/s"])
    assert verdicts(steps(1)) == {}
    assert verdicts(steps(1, 199)) == {"benchmark": "failing"}


def test_a_go_package_that_dies_after_its_last_result_fails():
    import_go("AB")
    died = go({"A": 1000, "B": 1000}).replace("PASS", "exit status 2\nFAIL\texample.com/codec\t1.0s")
    assert verdicts(died) == {"example.com/codec": "failing"}
