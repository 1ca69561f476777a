"""The main job through the real command, against a server with every known quirk at once."""

import gzip
import json
import shlex
from dataclasses import replace

import pytest
from fake_ci import FAULTS, intercept, pointed_at, ration, smoke_jobs

from logscan.fixtures.loopback import json_response
from logscan.fixtures.server import TOKEN, PyTorchCI
from logscan.fixtures.smoke_logs import JOB_NAME, SmokeJob, published_jobs
from logscan.scrapers.services.pytorch import LOG_BUCKET

LAST_65 = published_jobs()[:65]


@pytest.fixture
def ci(monkeypatch):
    older = [SmokeJob(11_000_000_000 + n, f"2023-01-2{n}T00:00:00.0000000Z", 1.5) for n in range(5)]
    with pointed_at(PyTorchCI(LAST_65 + older), monkeypatch) as ci:
        yield ci


def add_quirks(ci):
    decoys = [replace(job, speedup=0.9) for job in smoke_jobs(5)]
    ci.add(decoys[0], event="pull_request", head_repository={"full_name": "someone/pytorch"})
    ci.add(decoys[1], head_branch="release/2.0")
    ci.add(decoys[2], status="in_progress").update(status="in_progress", conclusion=None)
    ci.add(decoys[3])["conclusion"] = "cancelled"
    ci.add(decoys[4])["name"] = JOB_NAME.replace("smoketest", "cpu_smoketest")
    for job in LAST_65[:3]:
        ci.runs[job.run_id]["unindexed"] = True
    rerun, failed, big, missing, wrong, cut = LAST_65[10:16]
    ci.runs[rerun.run_id]["run_attempt"] = 2
    ci.jobs[rerun.run_id] += [{**j, "id": j["id"] + 10**15, "run_attempt": 2} for j in ci.jobs[rerun.run_id]]
    ci.jobs[failed.run_id][-1]["conclusion"] = "failure"
    intercept(ci.api, f"/{big.run_id}/jobs.*per_page=50", json_response({"message": "Server Error"}, 502))
    del ci.bucket_logs[missing.job_id]
    ci.bucket_logs[wrong.job_id] = gzip.compress(b'{"message": "API rate limit exceeded"}')
    ci.bucket_logs[cut.job_id] = ci.bucket_logs[cut.job_id][:-50]


def assert_published_figures(cli):
    (series,) = cli.json("stats", "hf_Bert")
    figures = [series["n"], series["min"], *(series["percentiles"][p] for p in ("p5", "p50", "p95"))]
    assert [*figures, series["max"]] == pytest.approx([65, 1.2036, 1.20464, 1.2105, 1.2214, 1.2231])
    assert series["std"] == pytest.approx(0.005782, abs=5e-7)


def test_the_last_65_give_the_published_figures_however_often_they_arrive(ci, cli, tmp_path, store):
    add_quirks(ci)
    summary = cli.json("fetch", "--query", "last-65")
    assert [summary[key] for key in ("jobs", "logs", "with_results", "measurements", "gaps")] == [
        *[65] * 4,
        [],
    ]
    assert_published_figures(cli)

    downloads, requests = len(ci.bucket.requests + ci.storage.requests), len(ci.api.requests)
    assert "65 jobs, 65 logs, 65 with results" in cli("fetch", "--query", "last-65").stdout
    assert len(ci.bucket.requests + ci.storage.requests) == downloads
    assert len(ci.api.requests) - requests == 2 + 2  # the lists of runs, and the unfinished run's jobs

    table = tmp_path / "pasted.txt"
    table.write_text(
        "".join(f"{LOG_BUCKET.default_url}/log/{j.job_id} {j.stamp} hf_Bert {j.speedup}\n" for j in LAST_65)
    )
    cli("import", table)
    assert_published_figures(cli)

    for file in filter(lambda path: path.is_file(), store.rglob("*")):
        content = file.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        assert TOKEN.encode() not in content
        assert b"synthetic-signature" not in content


def test_a_planted_drop_is_suspicious_and_its_printed_command_runs(ci, cli):
    drop = replace(LAST_65[20], speedup=round(LAST_65[20].speedup * 0.97, 4))
    assert ci.add(drop)["conclusion"] == "failure"
    cli("fetch", "--query", "last-65")
    assert [point["job_id"] for point in cli.json("stats", "hf_Bert")[0]["suspicious"]] == [str(drop.job_id)]
    line = next(line for line in cli("stats", "hf_Bert").stdout.splitlines() if "logscan reproduce" in line)
    plan = cli.json(*shlex.split(line[line.index("reproduce") :]), "--plan")
    assert (plan["model"], plan["mode"], plan["dtype"], plan["batch_size"]) == (
        "hf_Bert",
        "train",
        "float16",
        16,
    )


def test_every_job_is_accounted_for(ci, cli):
    expired, silent = LAST_65[:2]
    del ci.bucket_logs[expired.job_id]
    intercept(ci.api, f"/{expired.job_id}/logs", json_response({"message": "Server Error"}, 410))
    ci.bucket_logs[silent.job_id] = gzip.compress(b"2023-02-03T22:00:00.0000000Z The runner has shut down.\n")
    summary = cli.json("fetch", "--query", "last-5")
    assert (summary["jobs"], summary["logs"], summary["with_results"]) == (5, 4, 3)
    assert [gap["job_id"] for gap in summary["gaps"]] == [str(expired.job_id), str(silent.job_id)]


def test_ids_urls_and_lists_need_no_token(ci, cli, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    a, b, c, d = (job.job_id for job in LAST_65[:4])
    page = f"https://github.com/pytorch/pytorch/actions/runs/1/job/{c}"
    summary = cli.json(
        "fetch", a, f"{LOG_BUCKET.default_url}/log/{b}", page, "--from", "-", stdin=f"{a}\n{d}\n"
    )
    assert (summary["jobs"], summary["with_results"], ci.api.requests) == (4, 4, [])


def test_a_fetch_stopped_by_the_rate_limit_says_when_to_come_back_and_resumes(ci, cli, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    renew = ration(ci.api, 60)
    stopped = cli("fetch", "--query", "last-40", "--format", "json", code=3)
    assert 20 <= json.loads(stopped.stdout)["logs"] < 40
    assert "UTC (in 3" in stopped.stderr
    assert "GH_TOKEN" in stopped.stderr
    renew()
    assert cli.json("fetch", "--query", "last-40")["logs"] == 40
    assert len(ci.bucket.requests) == 40


def test_no_match_lists_the_names_seen(ci, cli):
    assert JOB_NAME in cli("fetch", "--job", "smoke_test", "--since", "2023-02-03T21:00Z", code=2).stderr


def test_a_named_query_points_at_any_repository(ci, cli, tmp_path):
    ci.repo, ci.workflow = "acme/widgets", "perf.yml"
    (tmp_path / "logscan.toml").write_text(
        '[queries.perf]\nrepo = "acme/widgets"\nworkflow = "perf.yml"\njob = "smoketest"\nlast = 3\n'
    )
    assert cli.json("fetch", "--query", "perf")["with_results"] == 3
    assert ci.bucket.requests == []


@pytest.mark.parametrize("fault", ["reset", "stall", "web page"])
def test_a_broken_server_exits_with_3_and_the_next_fetch_gets_everything(ci, cli, fault):
    usual = ci.bucket.answer, ci.api.answer
    intercept(ci.bucket, "", FAULTS[fault])
    intercept(ci.api, "", FAULTS[fault])
    jobs = [job.job_id for job in LAST_65[:20]]
    summary = cli.json("fetch", *jobs, "--query", "last-20", code=3, env={"LOGSCAN_TIMEOUT": "0.2"})
    assert (summary["logs"], len(summary["gaps"])) == (0, 20)
    ci.bucket.answer, ci.api.answer = usual
    assert cli.json("fetch", *jobs)["logs"] == 20
