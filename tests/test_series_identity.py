"""Which rows make a series, in which unit and order, and how a series is selected. All data is synthetic."""

import logging
import os
import subprocess

import pytest
from stored import write

import logscan
from logscan.core.selection import Selection
from logscan.store.workspace import Workspace

PATTERN = """
[patterns.latency]
regex = '^(?P<model>\\w+) took (?P<value>[0-9.]+)'
unit = "ms"
direction = "lower"
"""


def series(model=None, **selection):
    return Workspace().history().series(Selection.of(model, **selection))


def values(one):
    return one.points["value"].to_list()


def import_table(header, rows, name="t.csv"):
    lines = (",".join(map(str, row)) for row in rows)
    logscan.import_files(write(name, "\n".join([header, *lines]) + "\n"))


def day(n):
    return f"2024-01-{n + 1:02}"


def write_runs(runs, first=100):
    write("logscan.toml", PATTERN)
    return [write(f"{first + n}.log", "".join(f"load took {v}\n" for v in run)) for n, run in enumerate(runs)]


def test_a_change_of_unit_stays_one_series_in_its_first_unit():
    rows = [(day(n), "sort", "cost", *((900, "us") if n < 10 else (1.35, "ms"))) for n in range(20)]
    import_table("time,model,metric,value,unit", rows)
    (found,) = series()
    assert (found.key.unit, values(found)) == ("us", [900] * 10 + [1350] * 10)
    assert [round(change.change_pct) for change in logscan.changes()] == [50]
    write("logscan.toml", '[metrics.cost]\ndirection = "lower"\nunit = "s"')
    assert values(series()[0])[::10] == [0.0009, 0.00135]


def test_units_of_different_dimensions_stay_apart():
    import_table("time,model,metric,value,unit", [(day(0), "m", "x", 1, "ms"), (day(1), "m", "x", 1, "MB")])
    assert {one.key.unit for one in series()} == {"ms", "MB"}


def test_repetitions_are_one_point_with_samples():
    logscan.import_files(write_runs([[10.2, 10.0, 10.1], [90, 10.1, 10.3, 10.2]]))
    (found,) = series()
    assert values(found) == [10.1, 10.25]
    assert found.points["samples"].to_list() == [[10.2, 10.0, 10.1], [90, 10.1, 10.3, 10.2]]


def test_results_of_which_nothing_else_is_stated_are_repetitions_with_a_warning_if_far_apart(caplog):
    logscan.import_files(write_runs([[20, 26, 90]] * 3))
    assert [values(one) for one in series()] == [[26] * 3]
    assert "repeats this result with values that lie over 3 times apart" in caplog.text


@pytest.mark.parametrize("value", [1.15, 2.4, 100])
def test_rows_join_the_only_series_that_states_more_whatever_their_values(caplog, value):
    caplog.set_level(logging.INFO)
    import_table("time,model,speedup", [(day(n), "m", 1.21) for n in range(9)])
    logscan.import_files(write("7.log", f"cuda eval  m      {value:.3f}x p=0.00\n"))
    assert [(one.key.mode, one.points.height) for one in series()] == [("eval", 10)]
    assert "join the only series that they fit" in caplog.text


def test_rows_that_fit_several_series_stay_apart(caplog):
    rows = [(1, day(0), "m", "train", 1.2), (2, day(0), "m", "eval", 1.3)]
    import_table("job_id,time,model,mode,speedup", rows)
    import_table("job_id,time,model,speedup", [(1, day(0), "m", 1.2), (3, day(1), "m", 9)], "u.csv")
    assert {one.key.mode: values(one) for one in series()} == {"eval": [1.3], "train": [1.2], None: [9]}
    assert "--param mode=eval" in caplog.text


def test_rows_that_each_state_something_of_their_own_join_only_through_a_shared_job():
    import_table("job_id,time,model,dtype,speedup", [(1, day(0), "m", "amp", 1.2)])
    import_table("job_id,time,model,mode,speedup", [(2, day(1), "m", "eval", 1.2)], "u.csv")
    assert [one.points.height for one in series()] == [1, 1]
    import_table("job_id,time,model,mode,speedup", [(1, day(0), "m", "eval", 1.2)], "v.csv")
    assert [(one.key.dtype, one.key.mode, one.points.height) for one in series()] == [("amp", "eval", 2)]


def test_a_setting_and_a_param_of_one_name_are_one_label():
    import_table("time,model,latency_ms,dtype", [(day(0), "m", 100, "float16")])
    logscan.import_files(
        write("u.csv", f"time,model,latency_ms\n{day(1)},m,200\n"), params={"dtype": "float16"}
    )
    assert [(one.key.dtype, one.key.params, values(one)) for one in series()] == [("float16", {}, [100, 200])]


def test_a_param_that_contradicts_a_formats_own_label_still_keeps_results_apart():
    for n, suite in enumerate(["nightly", "weekly"]):
        logscan.import_files(write(f"{n + 1}.log", go_run(10)), params={"suite": suite})
    assert [one.key.params["param_suite"] for one in series()] == ["nightly", "weekly"]


@pytest.mark.parametrize(("repo", "sizes"), [("pytorch/pytorch", [2]), ("acme/llm", [1, 1]), (None, [1, 1])])
def test_only_pytorchs_jobs_are_shards(repo, sizes):
    for shard in (1, 2):
        header = f"Complete job name: bench (llama, {shard}, 64)\n" + f"  GITHUB_REPOSITORY: {repo}\n" * bool(
            repo
        )
        logscan.import_files(write(f"{shard}.log", header + go_run(10)))
    assert [one.points.height for one in series()] == sizes


def test_a_rerun_of_an_old_commit_keeps_that_commits_place():
    commits = ["a" * 40, "b" * 40, "c" * 40, "a" * 8]
    import_table("time,commit,model,latency_ms", [(day(n), c, "m", n + 1) for n, c in enumerate(commits)])
    assert values(series()[0]) == [1, 4, 2, 3]


def test_points_follow_the_times_of_their_commits():
    rows = [(day(9 + n), day(5 - n), c * 40, "m", n + 1) for n, c in enumerate("abc")]
    import_table("time,commit_time,commit,model,latency_ms", rows)
    assert values(series()[0]) == [3, 2, 1]


def test_points_follow_a_local_clone_even_where_its_clocks_disagree():
    def git(*args, date="2024-01-01T00:00:00Z"):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        env = {**os.environ, "GIT_COMMITTER_DATE": date}
        return subprocess.check_output(["git", *identity, *args], env=env, text=True).strip()

    git("init", "-q")
    commits = []
    for n in (3, 3, 1, 2):
        git("commit", "-q", "--allow-empty", "-m", "step", date=f"{day(n)}T00:00:00Z")
        commits.append(git("rev-parse", "--short=10", "HEAD"))
    rows = [(day(9 + n), commits[k], "m", k + 1) for n, k in enumerate((2, 0, 3, 1))]
    import_table("time,commit,model,latency_ms", rows)
    assert values(series()[0]) == [1, 2, 3, 4]


def test_a_renamed_benchmark_and_job_keep_their_history():
    names = [("a", "old"), ("b", "old"), ("z", "new"), ("k", "new")]
    import_table(
        "time,model,test_config,latency_ms", [(day(n), *name, n + 1) for n, name in enumerate(names)]
    )
    renames = [("model", "a", "b"), ("model", "b", "z"), ("job_name", "old", "new")]
    write("logscan.toml", "".join(f'[[renamed]]\n{k} = "{old}"\nto = "{new}"\n' for k, old, new in renames))
    assert [(one.key.model, values(one)) for one in series()] == [("k", [4]), ("z", [1, 2, 3])]
    assert values(series("z")[0]) == values(series("a")[0]) == [1, 2, 3]
    write("logscan.toml", '[[renamed]]\nmodel = "a"\nto = "b"\n[[renamed]]\nmodel = "b"\nto = "a"\n')
    with pytest.raises(logscan.LogscanError, match="circle"):
        series()


def test_selecting_by_wildcard_param_context_and_time():
    rows = [
        (
            day(n),
            model,
            f'"{{""Max-Load"": ""{load}""}}"',
            f'"{{""rocm"": ""7.{1 if n < 2 else 10}""}}"',
            n + 1,
        )
        for n in range(4)
        for model in ("llama[8b]", "llama*", "qwen")
        for load in (8, 64)
    ]
    import_table("time,model,params,context,latency_ms", rows)
    assert {one.key.model for one in series("llama*")} == {"llama*"}
    assert {one.key.model for one in series("llama[?b]")} == {"llama[8b]"}
    assert [one.key.params["Max-Load"] for one in series("q*")] == ["8", "64"]
    (found,) = series("qwen", where={"max_load": "64.0", "rocm": "7.1"})
    assert (found.key.params, values(found)) == ({"Max-Load": "64"}, [1, 2])
    assert values(series("qwen", since=day(1), until=day(2))[0]) == [2, 3]
    assert logscan.export("x.csv", "q*", where={"max-load": "8", "rocm": "7.10"}).measurements == 2
    with pytest.raises(logscan.LogscanError, match=r"no field 'rocn'\. Nearest: rocm"):
        series(where={"rocn": "7"})
    with pytest.raises(logscan.LogscanError, match="jobs are from 2024-01-01 to 2024-01-04"):
        series(since="14d")


GO_HEADER = "goos: linux\npkg: example.com/a\n"


def go_run(*times):
    return GO_HEADER + "".join(f"BenchmarkA-2 \t 100\t {time} ns/op\n" for time in times)


def google_run(*times):
    rows = [f"BM_a  {time} ns  {time} ns  900" for time in times] + ["BM_a_mean  9 ns  9 ns  3"]
    return "\n".join(["Benchmark  Time  CPU Iterations", *rows, ""])


@pytest.mark.parametrize("run", [go_run, google_run])
def test_a_tools_own_repetitions_are_one_point_however_noisy(run):
    logscan.import_files([write(f"{n}.log", run(10, 11 + n, 90)) for n in (1, 2)])
    (found,) = series(metric="time")
    assert found.points["samples"].to_list() == [[10, 12, 90], [10, 13, 90]]
