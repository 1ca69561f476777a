"""A job counts once however it arrived, and rows join only the series that they fit."""

import itertools
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import JOBS, pasted, write, write_logs

from logscan import fetch, import_files
from logscan.core.labels import Labels
from logscan.core.selection import Selection
from logscan.core.series_key import SeriesKey
from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import smoke_log
from logscan.store.identity import Keyed, linked
from logscan.store.workspace import Workspace


def series(model="hf_Bert", store=None, **options):
    return Workspace(store).history().series(Selection.of(model, **options))


@pytest.mark.slow
def test_every_route_in_every_order_gives_one_series(tmp_path, monkeypatch):
    jobs = JOBS[:4]
    Path("unnamed.log").write_bytes(smoke_log(jobs[0]))
    routes = {
        "fetch": lambda store: fetch(query="last-4", store=store),
        "logs": lambda store: import_files(*write_logs(jobs[:2]), "unnamed.log", store=store),
        "urls": lambda store: import_files(write("urls.txt", pasted(jobs)), store=store),
        "bare": lambda store: import_files(write("bare.txt", pasted(jobs, urls=False)), store=store),
    }
    with PyTorchCI(jobs, jobs_per_run=1) as ci:
        for name, value in ci.environment.items():
            monkeypatch.setenv(name, value)
        for order in list(itertools.permutations(routes))[::5]:
            store = tmp_path / "-".join(order)
            assert [routes[route](store).conflicts for route in order] == [[]] * 4
            (only,) = series(store=store, metric="speedup")
            assert only.key.dtype == "float16"
            assert Workspace(store).history().jobs().height == 4
            assert dict(only.points["job_id", "value"].rows()) == {str(j.job_id): j.speedup for j in jobs}


def test_the_same_runs_pasted_with_and_without_links_are_counted_once():
    both = import_files(write("urls.txt", pasted(JOBS[:5])), write("bare.txt", pasted(JOBS[2:6], urls=False)))
    assert (both.jobs, both.new_jobs, both.measurements) == (6, 6, 6)
    again = import_files(write("more.txt", pasted(JOBS[4:7], urls=False)))
    assert (again.jobs, again.new_jobs) == (3, 1)


def test_result_lines_in_a_numbered_file_are_that_job_unless_they_span_many_runs():
    one = import_files(write("11101705329.log", pasted(JOBS[:1], urls=False)))
    assert (one.logs, series()[0].points["job_id"].to_list()) == (1, ["11101705329"])
    assert import_files(write("94088.txt", pasted(JOBS[1:65], urls=False))).jobs == 64


def test_a_job_known_by_id_gains_its_run_time_without_a_second_download(cli):
    with PyTorchCI(JOBS[:1], jobs_per_run=1) as ci:
        cli("fetch", JOBS[0].job_id, env=ci.environment)
        assert cli.json("show", JOBS[0].job_id)["run_time"] is None
        assert cli.json("fetch", "--query", "last-1", env=ci.environment)["jobs"] == 1
        assert len(ci.bucket.requests) == 1
    shown = cli.json("show", JOBS[0].job_id)
    assert shown["run_time"] is not None
    assert [m["value"] for m in shown["measurements"]] == [JOBS[0].speedup]


def test_the_same_id_with_other_content_is_reported_and_both_copies_are_kept(cli):
    cli("import", *write_logs(JOBS[:1], "first"))
    done = cli("import", *write_logs([replace(JOBS[0], speedup=1.5)], "second"))
    assert f"job {JOBS[0].job_id}" in done.stderr and "different content" in done.stderr
    shown = cli.json("show", JOBS[0].job_id)
    assert [m["value"] for m in shown["measurements"]] == [JOBS[0].speedup]
    assert all(Path(copy["path"]).exists() for copy in shown["copies"]) and len(shown["copies"]) == 2

    cli("store", "prune", shown["copies"][0]["digest"], "--yes")
    assert series()[0].points["value"].to_list() == [1.5]


def test_a_pasted_row_that_contradicts_the_log_is_reported_and_the_log_counts():
    import_files(*write_logs(JOBS[:2]))
    collected = import_files(write("t.txt", pasted([replace(JOBS[0], speedup=1.5), JOBS[1]])))
    assert [conflict.job_id for conflict in collected.conflicts] == [str(JOBS[0].job_id)]
    assert sorted(series()[0].points["value"]) == sorted(job.speedup for job in JOBS[:2])


def test_one_id_in_two_repositories_is_two_jobs(cli):
    rows = [
        f"https://github.com/acme/{name}/actions/runs/1/job/7,2024-01-01,m,{n}"
        for n, name in enumerate("ab", 1)
    ]
    cli("import", write("t.csv", "\n".join(["logurl,time,model,speedup", *rows])))
    assert [(s.key.repo, s.points["value"].item()) for s in series("m")] == [("acme/a", 1), ("acme/b", 2)]
    assert "acme/a#7 or acme/b#7" in cli("show", "7", code=2).stderr
    assert cli.json("show", "acme/b#7")["measurements"][0]["value"] == 2


def test_repeats_in_a_job_are_kept_and_count_as_their_median(cli):
    rows = [f"1,2024-01-01,m,{value}" for value in (10, 11, 30)]
    cli("import", write("t.csv", "\n".join(["job_id,time,model,latency_ms", *rows, "2,2024-01-02,m,12"])))
    assert series("m")[0].points["value"].to_list() == [11, 12]
    assert len(cli.json("show", "1")["measurements"]) == 3


def test_rows_without_ids_on_one_day_are_separate_points_and_overlapping_tables_count_once():
    header = "date,model,latency_ms\n"
    import_files(write("a.csv", header + "2024-01-01,m,3\n2024-01-01,m,1\n2024-01-02,m,2\n"))
    import_files(write("b.csv", header + "2024-01-02,m,2\n2024-01-03,m,2\n"))
    assert series("m")[0].points["value"].to_list() == [3, 1, 2, 2]


def test_rows_that_fit_several_series_stay_apart_with_a_warning(cli):
    write_logs(JOBS[:1])
    Path(f"logs/{JOBS[1].job_id}.log").write_bytes(smoke_log(JOBS[1]).replace(b"--float16", b"--amp"))
    cli("import", "logs", write("t.txt", pasted(JOBS[2:5])))
    done = cli("list")
    assert "fit several series" in done.stderr
    assert {s.key.dtype: s.points.height for s in series()} == {None: 3, "amp": 1, "float16": 1}


def test_a_rerun_of_an_old_commit_keeps_its_place(cli):
    with PyTorchCI(JOBS[1:4], jobs_per_run=1) as ci:
        old = "2023-01-01T00:00:00Z"
        ci.add(JOBS[0], created_at=old, head_commit={"timestamp": old})
        cli("fetch", "--query", "last-4", env=ci.environment)
    assert series()[0].points["job_id"].to_list() == [str(JOBS[n].job_id) for n in (0, 3, 2, 1)]


def test_importing_a_table_again_with_a_direction_corrects_it():
    table = write("t.csv", "time,model,value\n2024-01-01,m,3\n")
    import_files(table, metric="score", direction="lower")
    import_files(table, metric="score", direction="higher")
    assert [(s.direction, s.points.height) for s in series("m")] == [("higher", 1)]


def test_importing_a_table_again_with_other_flags_replaces_its_rows(cli):
    table = write("t.csv", "time,model,value\n01/02/2024,m,3\n")
    for order, unit in [("dmy", "ms"), ("mdy", "s"), ("dmy", "ms")]:
        import_files(table, metric="latency_ms", date_order=order, unit=unit)
        assert series("m")[0].points["value"].to_list() == [3 if unit == "ms" else 3000]
    cli("store", "rebuild")
    assert [point["time"].month for point in series("m")[0].points.to_dicts()] == [2]


def test_importing_another_column_of_a_table_keeps_the_first(caplog):
    table = write("t.csv", "time,model,speedup,latency_ms\n2024-01-01,m,3,4\n")
    import_files(table, metric="speedup")
    import_files(table, metric="latency_ms")
    assert len(series("m")) == 2
    assert "kept too" in caplog.text


def test_a_row_whose_time_lost_its_fraction_is_still_a_duplicate():
    import_files(*write_logs(JOBS[:1]))
    cut = import_files(write("t.txt", f"{JOBS[0].stamp[:19]}Z hf_Bert {JOBS[0].speedup}\n"))
    assert (cut.new_jobs, series()[0].points.height) == (0, 1)
    import_files(write("u.txt", "2024-01-01T00:00:00.25Z m 1.5\n2024-01-01T00:00:00.75Z m 1.5\n"))
    assert series("m")[0].points.height == 2


def test_decisions_and_conditions_shape_the_series():
    import_files(*write_logs(JOBS[:6]))
    write(
        "logscan.toml",
        f'[[excluded]]\njob = {JOBS[0].job_id}\nreason = "bad host"\n'
        '[[muted]]\nmodel = "hf_*"\nreason = "noisy"\n[metrics.speedup]\ndirection = "lower"\n',
    )
    (found,) = series()
    assert (found.points.height, found.muted, found.direction) == (5, "noisy", "lower")
    assert series(last=2)[0].points["job_id"].to_list() == [str(JOBS[2].job_id), str(JOBS[1].job_id)]
    on_one = series(where={"runner": JOBS[1].runner, "mode": "train"})[0].points
    assert on_one.height == sum(job.runner == JOBS[1].runner for job in JOBS[1:6])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["hf_bert"], "Nearest: hf_Bert"),
        (["hf_Bert", "--metric", "speed"], "It has: speedup"),
        (["--where", "mode=eval"], "no result meets"),
        (["--where", "colour=red"], "Fields: unit"),
    ],
)
def test_asking_for_what_is_not_there_says_what_is(cli, args, message):
    import_files(*write_logs(JOBS[:1]))
    assert message in cli("list", *args, code=2).stderr


maybe = st.sampled_from([None, "a", "b"])


@given(st.lists(st.tuples(maybe, maybe, maybe, maybe), min_size=1))
def test_keys_that_contradict_each_other_are_never_pooled(stated):
    def joined(keys):
        rows = pl.DataFrame({"key": range(len(keys))}, {"key": pl.UInt32})
        return dict(zip(keys, linked(Keyed(rows.with_columns(job="key"), keys)).keys, strict=True))

    names = ("suite", "dtype", "tag")
    keys = [
        SeriesKey(
            "m", "x", repo=repo, labels=Labels(zip(names, rest, strict=True)), may_omit=frozenset(names)
        )
        for repo, *rest in dict.fromkeys(stated)
    ]
    found = joined(keys)
    assert found == joined(keys[::-1])
    assert all(found[key].states_all_of(key) for key in keys)
    assert all(a.fits(b) for a in keys for b in keys if found[a] == found[b])
