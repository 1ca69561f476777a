"""asv's console output."""

import re
from pathlib import Path

import pytest
from tool_outputs import parsed, results, rows_of, text_of

import logscan


def test_asv_gives_one_failure_for_each_param():
    log = text_of("asv-after.txt").replace("1/2 failed", "failed").replace("244±50ns", " failed ")
    assert [row.params.get("param1") for row in rows_of(log) if row.model == "toy.time_one_param"] == [
        "1",
        "100",
    ]


def test_asv_reads_its_tables_of_params():
    found = {re.sub(r" env=\S+", "", name): result for name, result in results("asv-after.txt").items()}
    assert found == {
        "toy.Sized.time_sum param1=64 param2=list time": (977e-9, "s"),
        "toy.Sized.time_sum param1=64 param2=a tuple run_status": "skipped",
        "toy.Sized.time_sum param1=4096 param2=list time": (61.7e-6, "s"),
        "toy.Sized.time_sum param1=4096 param2=a tuple time": (127e-6, "s"),
        "toy.peakmem_list peak_memory": (25e6, "B"),
        "toy.time_broken run_status": "failed",
        "toy.time_one_param param1=1 time": (244e-9, "s"),
        "toy.time_one_param param1=100 run_status": "failed",
        "toy.time_slowed time": (1.24e-3, "s"),
        "toy.track_hits value": (42, None),
    }


def test_asv_gives_a_job_for_each_commit_of_a_log():
    jobs = parsed(text_of("asv-before.txt") + text_of("asv-after.txt")).jobs
    assert [(job.job.commit, job.count) for job in jobs if job.count] == [("0b71e98a", 10), ("92655051", 10)]


def test_names_that_are_cut_to_the_same_end_stay_apart():
    log = "[50.00%] ··· ...ong_name_1    1.00±0s\n[100.00%] ··· ...ong_name_1    2.00±0s\n"
    assert results(log) == {"...ong_name_1 time": (1, "s"), "...ong_name_1 position=2 time": (2, "s")}


def test_older_versions_results_are_read():
    log = """\
    [ 10.00%] ··· Running (toy.time_a--)..
    [ 20.00%] ··· Running toy.time_a      2.50s
    [ 30.00%] ··· toy.time_b
    [ 30.00%] ··· ======== =========
                   param1
                  -------- ---------
                     64     3.00±0s
                  ======== =========
"""
    assert results(log) == {"toy.time_a time": (2.5, "s"), "toy.time_b param1=64 time": (3, "s")}


def two_commits(ending):
    """Synthetic. The last round of `asv continuous` runs the new commit first."""
    rounds = (
        f"[50.00%] · For toy commit {commit} (round 2/2):\n[75.00%] ··· toy.time_join   {time}±0.01ms\n"
        for commit, time in (("bbbbbbbb", 40.2), ("aaaaaaaa", 20.1))
    )
    Path("asv.log").write_text("".join(rounds) + ending, encoding="utf-8")
    return "asv.log"


def test_asv_continuous_says_which_side_is_the_baseline(store):
    (result,) = logscan.compare(two_commits("\nBENCHMARKS NOT SIGNIFICANTLY CHANGED.\n")).results
    assert result.change_pct == pytest.approx(100)


def test_compare_asks_where_nothing_says_which_commit_is_the_baseline(cli):
    assert "logscan compare aaaaaaaa bbbbbbbb" in " ".join(
        cli("compare", two_commits(""), code=2).stderr.split()
    )
    cli("import", "asv.log")
    assert logscan.compare("aaaaaaaa", "bbbbbbbb").results[0].change_pct == pytest.approx(100)
