"""The demo, and its server run alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from logscan.commands.demo import demo
from logscan.fixtures.loopback import Loopback, Response
from logscan.fixtures.serving_logs import SLOWER_FROM
from logscan.fixtures.slow_commit import CULPRIT
from logscan.fixtures.smoke_logs import published_jobs


def test_the_demo_does_the_main_job_with_nothing_of_the_users(cli, store, tmp_path):
    (tmp_path / "logscan.toml").write_text("this is not TOML")
    (scratch := tmp_path / "scratch").mkdir()
    with Loopback(lambda request: Response(500)) as users:
        settings = dict.fromkeys(["GITHUB_API_URL", "LOGSCAN_LOG_URL", "HTTP_PROXY", "ALL_PROXY"], users.url)
        secrets = {"GH_TOKEN": "the-users-own", "GITLAB_TOKEN": "not even valid"}
        done = cli("demo", env={**settings, **secrets, "TMPDIR": str(scratch)})
    said, page = done.stdout, tmp_path / "logscan-demo.html"
    assert said.startswith("This demo") and done.stderr == ""
    assert page.as_uri() in said and page.stat().st_size > 10_000
    for expected in ("synthetic", "0 of 96 runs fail", "1.2036", "1.2231", "confirmed", CULPRIT):
        assert expected in " ".join(said.split())
    assert len(said.splitlines()) <= 80
    assert (users.requests, store.exists(), list(scratch.iterdir())) == ([], False, [])


def test_the_demo_keeps_its_store_in_a_new_folder_only(cli):
    result = cli.json("demo", "--store", "kept")
    assert (result["stats"][0]["n"], result["plan"]["batch_size"]) == (96, 16)
    assert cli.json("stats", "hf_Bert", "--store", "kept")[0]["std"] == pytest.approx(0.0053, abs=5e-5)
    assert len(cli.json("list", "--store", "kept")) == 1
    assert len(cli.json("list", "--jobs", "--store", "kept/serving/store")) == 30
    assert "new folder" in cli("demo", "--store", "kept", code=2).stderr


@pytest.mark.slow
def test_the_demo_finds_what_was_planted_and_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "the-users-own")
    before = dict(os.environ)
    shown = demo()
    assert (dict(os.environ), list(tmp_path.iterdir()), shown.fetch.with_results) == (before, [], 96)
    found = {(c.model, c.series.params["concurrency"], c.index + 1) for c in shown.serving.changes}
    assert found == {("chat-8b", "16", SLOWER_FROM), ("chat-8b", "64", SLOWER_FROM)}
    assert {(r.model, r.verdict) for r in shown.serving.check} == {
        ("chat-8b", "pass"),
        ("coder-32b", "regression"),
    }
    assert {r.model for r in shown.serving.check if r.standing} == {"chat-8b"}
    assert (shown.reruns.reproduced.verdict, shown.reruns.bisected.verdict) == ("confirmed", "found")


@pytest.mark.slow
def test_the_demo_runs_where_it_cannot_write_its_report(caplog):
    Path("a-file").touch()
    assert demo(output="a-file/report.html").serving.report is None
    assert "report was not written" in caplog.text


def test_the_server_runs_alone(cli):
    command = [sys.executable, "-m", "logscan.fixtures.server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = [server.stdout.readline() for _ in range(4)]
            settings = dict(line.split()[1].split("=") for line in lines[1:])
            assert cli.json("fetch", "--query", "last-2", env=settings)["with_results"] == 2
        finally:
            server.terminate()


def test_the_bundled_values_are_the_published_ones(samples):
    rows = (samples / "logs/series/hf_Bert_smoke_with_urls_2023-02.txt").read_text().splitlines()
    bundled = [f"{job.job_id} {job.stamp} {job.model} {job.speedup}" for job in published_jobs()]
    assert bundled == [row.rpartition("/")[2] for row in rows]
