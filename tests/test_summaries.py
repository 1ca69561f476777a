"""Summaries of synthetic suites and sweeps, through the commands."""

import re
from datetime import UTC, datetime, timedelta
from statistics import geometric_mean

import numpy as np
import polars as pl
import pytest

import logscan
from logscan.core.errors import LogscanError

NIGHTS, MODELS = 30, 60
START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGSCAN_STORE", str(tmp_path / "store"))
    return tmp_path


def times(nights=NIGHTS + 1, models=MODELS, noise=0.015):
    rng = np.random.default_rng(0)
    return rng.uniform(5, 50, models) * rng.normal(1, noise, (nights, models))


def table(path, values, first=0, **columns):
    rows = [
        {"job_id": str(1000 + night), "time": START + timedelta(days=night), "model": f"net{n:02}"}
        | {"latency_ms": value, **columns}
        for night, of_night in enumerate(values, first)
        for n, value in enumerate(of_night)
        if not np.isnan(value)
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


def checked(project, values, **flags):
    logscan.import_files(table(project / "history.csv", values[:-1]))
    return logscan.check(table(project / "new.csv", values[-1:], len(values) - 1), **flags)


def exported(model):
    return logscan.open().measurements(model)["value"].to_list()


def test_a_small_slowdown_of_every_model_fails_once(project):
    values = times()
    values[-1] *= 1.03
    (found,) = [r for r in checked(project, values) if r.summary]
    assert (found.summary, found.verdict, found.finding) == ("geomean", "regression", True)
    assert found.value == pytest.approx(geometric_mean(values[-1]))
    compared = logscan.compare("1029", project / "new.csv")
    assert compared.finding and [r.verdict for r in compared.results if r.summary] == ["regression"]
    low, high = compared.geomeans[0].interval_pct
    assert 1 < low < high < low + 1.5


@pytest.mark.parametrize("slower", [slice(0), slice(1), slice(10), slice(None)])
def test_a_summary_repeats_no_finding_of_its_members(project, slower):
    values = times()
    values[-1, slower] *= 10
    assert not [r for r in checked(project, values) if r.summary]


def test_a_min_change_for_the_members_holds_for_their_mean(project):
    (project / "logscan.toml").write_text('[[gates]]\nmodel = "net*"\nmin_change = 10\n')
    values = times()
    values[-1] *= 1.03
    assert not any(r.finding for r in checked(project, values))


def test_members_that_join_leave_or_come_and_go_do_not_move_the_mean(project):
    values = times(20, 8, noise=0)
    values[:, 0] *= 100
    values[:10, 0] = values[15:, 1] = values[::3, 2] = np.nan
    values[12:] *= 2
    logscan.import_files(table(project / "history.csv", values))
    newest = geometric_mean(values[-1][~np.isnan(values[-1])])
    assert exported("suite-geomean") == pytest.approx([newest / 2] * 12 + [newest] * 8)


def test_the_mean_is_the_same_when_read_in_small_batches(project, monkeypatch):
    values = times(12, 9)
    values[:4, 0] = values[7:, 8] = np.nan
    logscan.import_files(table(project / "history.csv", values))
    whole = exported("suite-geomean")
    monkeypatch.setattr("logscan.store.history._BATCH_ROWS", 25)
    assert exported("suite-geomean") == pytest.approx(whole)


def test_changes_and_watch_name_the_mean_only_where_no_member_shows_it(project):
    values = times(60, noise=0.04)
    values[20:, 0] *= 20
    values[52:] *= 1.025
    logscan.import_files(table(project / "history.csv", values))
    assert [(c.model, c.index) for c in logscan.changes() if c.summary] == [("suite-geomean", 52)]
    assert [c.index for c in logscan.changes("suite-geomean")] == [20, 52]
    events = logscan.watch(since="2026-04-15", until="2026-04-30").events
    assert sum(any(one.series.model == "suite-geomean" for one in event.series) for event in events) == 1
    assert len(events) == 1
    assert "suite-geomean" not in {*logscan.list()["model"], *(one.model for one in logscan.flaky())}


def harness_log(path, speedups, failing=()):
    command = "+ python benchmarks/dynamo/torchbench.py --{} --inference --bfloat16 --device cuda\n"
    text = command.format("accuracy")
    text += "".join(f"cuda eval  {m}   \n{'fail_accuracy' if m in failing else 'pass'}\n" for m in speedups)
    text += command.format("performance") + "".join(
        f"cuda eval  {m}   \n{x:.3f}x\n" for m, x in speedups.items()
    )
    path.write_text(text)
    return path


@pytest.mark.parametrize("flags", [{}, {"metric": "speedup"}])
def test_a_model_that_fails_accuracy_counts_only_in_the_pass_rate(project, flags):
    speedups = {f"net_{letter}": 1.5 for letter in "abcdef"}
    base = harness_log(project / "2026-03-01.log", speedups)
    new = harness_log(project / "2026-03-02.log", speedups | {"net_f": 6}, failing=["net_f"])
    compared = logscan.compare(base, new, **flags)
    assert [(mean.n, mean.change_pct) for mean in compared.geomeans] == [(5, 0)]
    assert compared.pass_rates == ((6, 6), (5, 6))
    assert "improvement" not in {r.verdict for r in compared.results}
    logscan.import_files(base, new)
    assert [one.max for one in logscan.stats("suite-geomean", **flags)] == pytest.approx([1.5])
    assert exported("suite-pass-rate") == pytest.approx([100, 500 / 6])


def sweep(path, nights, slower=1.0, first=0, gpu="h100"):
    rows = [
        {"job_id": f"{gpu}-{night}", "time": START + timedelta(days=night), "model": "llama", "gpu": gpu}
        | {"batch_size": size, "metric": metric, "value": value + night % 3, "unit": unit}
        for night in range(first, first + nights)
        for size in (4, 16, 64)
        for metric, value, unit in (("throughput", 100 * size, "tok/s"), ("ttft", 60 * size * slower, "ms"))
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


def test_the_best_setting_within_a_limit(project):
    (project / "logscan.toml").write_text(
        '[summaries.usable]\nkind = "best"\nmetric = "throughput"\nover = "batch_size"\nat_most.ttft = 1000\n'
        "[[gates]]\nmetric = 'ttft'\nmin_change = 50\n"
    )
    logscan.import_files(sweep(project / "history.csv", 12))
    rows = logscan.open().measurements(metric="usable")
    assert rows["value", "text"].rows() == [(1600 + night % 3, "batch_size=16") for night in range(12)]
    (found,) = [r for r in logscan.check(sweep(project / "a.csv", 1, 1.1, 12)) if r.finding]
    assert (found.summary, found.value, found.note) == ("best", 400, "batch_size=4")
    assert not [r for r in logscan.check(sweep(project / "b.csv", 1, 10, 12)) if r.summary]


def test_stats_gives_the_newest_best_setting_or_that_none_met_the_limit(project, cli):
    (project / "logscan.toml").write_text(
        '[summaries.usable]\nkind = "best"\nmetric = "throughput"\nover = "batch_size"\nat_most.ttft = 1000\n'
    )
    cli("import", sweep(project / "history.csv", 12))
    assert "1602 tok/s, at batch_size=16" in cli("stats", "llama", "--metric", "usable").stdout
    cli("import", sweep(project / "a.csv", 1, 10, 12))
    [usable] = cli.json("stats", "llama", "--metric", "usable")
    assert usable["latest_status"] == "over_limit"


def test_the_week_names_an_event_after_a_series_that_moved_at_its_commits(project, cli):
    values = times(30, 3)
    values[24:] *= 2, 2, 5
    values[20:26, 2] = np.nan
    cli("import", table(project / "history.csv", values))
    printed = " ".join(cli("stats", "--since", "2026-03-22").stdout.split())
    assert re.search(r"2026-03-25 net0[01] latency_ms \S+ and 2 more series", printed)


def test_the_week_says_when_the_code_did_not_change(project, cli):
    values = times(30, 3)
    values[24:] *= 2
    cli("import", table(project / "history.csv", values, commit="abcdef0123"))
    printed = " ".join(cli("stats", "--since", "2026-03-22").stdout.split())
    assert "abcdef0123 on both sides, so its code is not the cause" in printed


def test_compare_lists_no_mean_that_stayed_level(project):
    values = times(8, 6)
    logscan.import_files(table(project / "history.csv", values))
    found = logscan.compare("2026-03-01..2026-03-04", "2026-03-05..2026-03-08")
    assert len(found.results) == 6 and found.geomeans[0].interval_pct


def test_a_summary_that_lacks_a_key_is_refused(project):
    (project / "logscan.toml").write_text('[summaries.usable]\nkind = "best"\nmetric = "throughput"\n')
    with pytest.raises(LogscanError, match=r"summaries\.usable: 'over' is a required"):
        logscan.stats()


def test_two_values_of_context_or_a_label_are_compared_without_blame(project):
    logscan.import_files(sweep(project / "a.csv", 6), sweep(project / "b.csv", 6, 3, gpu="a10"))
    found = logscan.compare("gpu=h100", "gpu=a10", metric="ttft")
    assert not found.finding and {(r.verdict, r.note) for r in found.results} == {("changed", "worse")}
    (one,) = logscan.compare("batch_size=4", "batch_size=16", metric="throughput").results
    assert (one.before, one.after, one.note) == (
        pytest.approx(401, abs=1),
        pytest.approx(1601, abs=1),
        "better",
    )


def test_models_that_fail_to_load_count_in_the_suite_of_their_own_job(project):
    for name, mode, failures in (("eval.log", "eval ", 2), ("train.log", "train", 0)):
        ran = "".join(f"cuda {mode} net{n}\n1.{n}00x\n" for n in range(6))
        failed = "".join(f"WARNING:root:lost{n} failed to load\n" for n in range(failures))
        (project / name).write_text(f"{failed}{ran}cuda {mode} wrong\nfail_accuracy\n")
    logscan.import_files(["eval.log", "train.log"])
    rates = logscan.open().measurements("suite-pass-rate")
    assert sorted(rates["text"]) == ["6 of 7", "6 of 9"]
