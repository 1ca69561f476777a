"""Which jobs a query finds on GitHub, and at what cost in requests."""

import io
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from fake_ci import ids, intercept, listing, pointed_at, ration, smoke_jobs

from logscan.core.config import Config, Query
from logscan.core.errors import LogscanError
from logscan.fixtures.loopback import Response, json_response
from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import CONFIG, JOB_NAME
from logscan.scrapers.download import Downloader
from logscan.scrapers.queries import SMOKE_TEST, resolve_query
from logscan.scrapers.references import job_from_reference
from logscan.scrapers.retries import ServerTime
from logscan.scrapers.shards import config_of

JOBS = smoke_jobs(12)
NEWEST = JOBS[::-1]


@pytest.fixture
def ci(monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "2")
    with pointed_at(PyTorchCI(JOBS), monkeypatch) as ci:
        yield ci


def smoke_of(ci, job):
    return ci.jobs[job.run_id][-1]


def test_jobs_are_found_beyond_the_first_page_and_filled_from_the_api(ci, store):
    found = listing(store, "last-3")
    assert (ids(found.jobs), found.incomplete) == (ids(NEWEST[:3]), None)
    job, source = found.jobs[0], NEWEST[0]
    assert (job.service, job.repo, job.name, config_of(job.name, job.repo)) == (
        "github",
        "pytorch/pytorch",
        JOB_NAME,
        CONFIG,
    )
    assert (job.run_time, job.time) == (source.started - timedelta(hours=1), source.started)
    assert (job.commit, job.branch, job.conclusion) == (source.commit, "main", "success")
    assert (job.runner, job.runner_type, job.run_id) == (source.runner, "linux.gcp.a100", str(source.run_id))
    assert job.url.endswith(f"/job/{source.job_id}")
    assert len(ci.api.requests) == 2 + 3 * 2


def test_failed_jobs_count_but_cancelled_and_running_ones_do_not(ci, store):
    smoke_of(ci, NEWEST[0]).update(status="in_progress", conclusion=None)
    smoke_of(ci, NEWEST[1])["conclusion"] = "cancelled"
    smoke_of(ci, NEWEST[2])["conclusion"] = "failure"
    ci.runs[NEWEST[3].run_id]["status"] = "in_progress"
    assert ids(listing(store, "last-2").jobs) == ids(NEWEST[2:4])


def test_a_list_of_jobs_that_is_shorter_than_its_count_is_reported(ci, store, caplog):
    intercept(ci.api, f"/{NEWEST[0].run_id}/jobs", json_response({"total_count": 65, "jobs": []}))
    listing(store, "last-2")
    assert f"only 0 of the 65 jobs of run {NEWEST[0].run_id}" in caplog.text


def test_a_job_that_finishes_later_is_found_then(ci, store):
    ci.runs[NEWEST[0].run_id]["status"] = "in_progress"
    smoke_of(ci, NEWEST[0]).update(status="in_progress", conclusion=None)
    assert ids(listing(store, "last-1").jobs) == ids(NEWEST[1:2])
    smoke_of(ci, NEWEST[0]).update(status="completed", conclusion="success")
    assert ids(listing(store, "last-1").jobs) == ids(NEWEST[:1])


def test_forks_and_pull_requests_are_left_out(ci, store):
    ci.runs[NEWEST[0].run_id]["event"] = "pull_request_target"
    ci.runs[NEWEST[1].run_id]["head_repository"] = {"full_name": "someone/pytorch"}
    ci.runs[NEWEST[2].run_id]["head_repository"] = None
    assert ids(listing(store, "last-2").jobs) == ids(NEWEST[3:5])


def run_again(ci, job, **changes):
    copies = [{**item, "id": item["id"] + 7 * 10**14, "run_attempt": 2} for item in ci.jobs[job.run_id]]
    copies[-1].update(changes)
    ci.jobs[job.run_id] = copies + ci.jobs[job.run_id]
    ci.runs[job.run_id]["run_attempt"] = 2
    return str(copies[-1]["id"])


def test_a_copy_made_by_a_rerun_is_dropped_and_a_real_rerun_counts(ci, store):
    listing(store, "last-3")
    run_again(ci, NEWEST[0])
    again = run_again(ci, NEWEST[1], started_at="2024-06-01T00:00:00Z", completed_at="2024-06-01T01:00:00Z")
    found = listing(store, "last-3").jobs
    assert ids(found) == [str(NEWEST[0].job_id), again, str(NEWEST[1].job_id)]
    assert found[1].run_time == found[2].run_time
    assert ids(listing(store, "last-2").jobs) == [str(NEWEST[0].job_id), again]


def test_a_sharded_job_counts_runs(ci, store):
    found = listing(store, "last-2", job="(inductor, ").jobs
    assert len(found) == 2 * 64
    assert {job.run_id for job in found} == {str(job.run_id) for job in NEWEST[:2]}


def test_runs_missing_from_a_stale_index_are_found(monkeypatch, store):
    jobs = smoke_jobs(260)
    with pointed_at(PyTorchCI(jobs, jobs_per_run=1), monkeypatch) as ci:
        for job in jobs[-130:]:
            ci.runs[job.run_id]["unindexed"] = True
        assert ids(listing(store, "last-140").jobs) == ids(jobs[::-1][:140])


def test_runs_in_any_order_are_sorted(ci, store):
    runs = random.Random(0).sample(list(ci.runs.values()), len(JOBS))
    following = {"Link": f'<{ci.api.url}/second>; rel="next"'}
    intercept(ci.api, r"/runs\?branch", json_response({"workflow_runs": runs[:6]}, headers=following))
    intercept(ci.api, "/second", json_response({"workflow_runs": runs[5:]}))
    intercept(ci.api, r"/runs\?per_page", json_response({"workflow_runs": []}))
    assert ids(listing(store, "last-5").jobs) == ids(NEWEST[:5])


def test_a_job_list_that_fails_is_read_again_in_smaller_pages(ci, store):
    intercept(ci.api, "per_page=50&page=2", json_response({"message": "Server Error"}, 502))
    assert ids(listing(store, "last-1").jobs) == ids(NEWEST[:1])
    sizes = [request.query["per_page"] for request in ci.api.requests if request.path.endswith("/jobs")]
    assert sizes == ["50", "50", "30", "30", "30"]


def test_no_older_run_stands_in_for_one_that_cannot_be_listed(ci, store):
    intercept(ci.api, f"/{NEWEST[1].run_id}/jobs", Response(500))
    found = listing(store, "last-3")
    assert ids(found.jobs) == ids([NEWEST[0], NEWEST[2]])
    assert "500" in found.incomplete


def test_dates_bound_the_search(ci, store):
    assert ids(listing(store, since="2024-01-02", until="2024-01-02").jobs) == ids(JOBS[7:][::-1])
    assert ids(listing(store, "last-2", until="2024-01-01").jobs) == ids([JOBS[6], JOBS[5]])


@pytest.mark.slow
def test_a_backfill_passes_the_cap_and_its_top_up_takes_a_handful_of_requests(monkeypatch, store):
    start = datetime.now(UTC) - timedelta(hours=8 * 1250)
    jobs = smoke_jobs(1250, start=start, step=timedelta(hours=8))
    with pointed_at(PyTorchCI(jobs[:-3], jobs_per_run=1), monkeypatch) as ci:
        assert ids(listing(store, since="500d").jobs) == ids(jobs[:-3][::-1])
        for job in jobs[-3:]:
            ci.add(job)
        ci.api.requests.clear()
        assert ids(listing(store, since="500d").jobs) == ids(jobs[::-1])
        assert len(ci.api.requests) == 2 + 3
        assert len(listing(store, since="100d").jobs) == 299


def test_a_wider_backfill_is_not_cut_to_an_earlier_one(monkeypatch, store):
    jobs = smoke_jobs(330, step=timedelta(days=1))
    with pointed_at(PyTorchCI(jobs, jobs_per_run=1), monkeypatch):
        assert len(listing(store, since="2024-03-01", until="2024-03-31").jobs) == 31
        assert len(listing(store, since="2024-03-01").jobs) == 269
        assert len(listing(store, since="2023-01-01").jobs) == 330


def test_a_damaged_cache_only_costs_requests(ci, store):
    first = listing(store, since="2020-01-01")
    for file in store.rglob("*.gz"):
        file.write_bytes(file.read_bytes()[:-9])
    assert listing(store, since="2020-01-01") == first


def test_even_a_tiny_quota_gets_further_each_time(ci, store):
    renew = ration(ci.api, 8)
    counts = []
    for _ in range(4):
        found = listing(store, "last-12")
        counts.append(len(found.jobs))
        renew()
    assert (counts, found.incomplete) == ([3, 6, 9, 12], None)


def test_with_no_match_the_names_seen_are_listed_nearest_first(ci, store):
    with pytest.raises(LogscanError) as error:
        listing(store, "last-2", job="torchbench_smoke_perf")
    assert str(error.value).splitlines()[2].strip() == JOB_NAME


def test_a_wrong_branch_is_told_the_right_one(ci, store):
    with pytest.raises(LogscanError, match="runs on the branch main"):
        listing(store, "last-2", branch="master")


def test_the_search_for_a_job_that_never_ran_ends(ci, store, monkeypatch):
    monkeypatch.setattr("logscan.scrapers.listing.MAX_MISSES", 4)
    with pytest.raises(LogscanError, match=r"(?s)in the 4 runs.*--since"):
        listing(store, "last-1", job="absent")


@pytest.mark.parametrize(
    ("flags", "token", "advice"),
    [({"workflow": "absent.yml"}, "synthetic-token", "404.*--workflow"), ({}, "stale", "401.*GH_TOKEN")],
)
def test_a_refusal_says_what_to_check(ci, store, monkeypatch, flags, token, advice):
    monkeypatch.setenv("GH_TOKEN", token)
    with pytest.raises(LogscanError, match=advice) as error:
        listing(store, "last-2", **flags)
    assert error.value.exit_code == 2


@pytest.mark.parametrize("job_id", ["../../escape", None, 1.5, ""])
def test_an_id_that_is_not_one_is_refused(ci, store, job_id):
    smoke_of(ci, NEWEST[0])["id"] = job_id
    found = listing(store, "last-1")
    assert found.jobs == []
    assert "expected JSON" in found.incomplete


def test_recorded_responses_are_read(ci, store, samples):
    def recorded(name):
        return json.loads((samples / "recorded" / name).read_bytes())

    runs = recorded("github/runs_page1_link.json")["response"]["body"]
    intercept(ci.api, r"/runs\?", json_response({**runs, "total_count": 1}))
    intercept(ci.api, r"/jobs\?", json_response(recorded("github/jobs_of_run_2021.json")["response"]["body"]))
    found = listing(store, repo="HUB4J-test-org/ghworkflowruntest").jobs
    assert sorted(job.name for job in found) == ["job1", "job2"]
    assert {job.repo for job in found} == {"hub4j-test-org/GHWorkflowRunTest"}


NAMED = Config(queries={"own": Query(repo="pytorch/pytorch", workflow="nightly.yml", last=5)})


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("last-65", {}, SMOKE_TEST),
        (None, {"repo": "PyTorch/PyTorch"}, SMOKE_TEST),
        (None, {"since": "7d"}, Query(**{**vars(SMOKE_TEST), "last": None, "since": "7d"})),
        ("last-9", {"workflow": "w.yml"}, Query(**{**vars(SMOKE_TEST), "last": 9, "workflow": "w.yml"})),
        ("last-9", {"repo": "a/b"}, Query(service="github", repo="a/b", last=9)),
        ("own", {"last": 2}, Query(service="github", repo="pytorch/pytorch", workflow="nightly.yml", last=2)),
    ],
)
def test_flags_refine_a_query_and_the_preset_keeps_to_its_repository(name, flags, expected):
    assert resolve_query(name, NAMED, Query(**flags)) == expected


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("lst-65", {}, "it has own"),
        ("last-0", {}, "at least one"),
        (None, {"repo": "../user"}, "OWNER/NAME"),
        (None, {"service": "gitlab"}, "--repo GROUP/PROJECT"),
        (None, {"service": "jenkins"}, "unknown service"),
        (None, {"service": "gitlab", "repo": "a/b", "workflow": "w"}, "Use --job"),
    ],
)
def test_a_bad_query_is_explained(name, flags, message):
    with pytest.raises(LogscanError, match=message):
        resolve_query(name, NAMED, Query(**flags))


def test_runs_that_may_measure_a_pull_request_count_only_where_their_event_is_named(ci, store):
    ci.runs[NEWEST[0].run_id]["event"] = "issue_comment"
    ci.runs[NEWEST[1].run_id]["event"] = "workflow_run"
    assert ids(listing(store, "last-2").jobs) == ids(NEWEST[2:4])
    (job,) = listing(store, "last-2", event="workflow_run").jobs
    assert (job.job_id, job.branch) == (str(NEWEST[1].job_id), "main")
    assert job.commit_time == NEWEST[1].started - timedelta(hours=2)


@pytest.mark.parametrize(
    "run",
    [{"event": "pull_request"}, {"event": "issue_comment"}, {"head_repository": {"full_name": "a/fork"}}],
)
def test_a_pull_requests_job_does_not_pass_for_main(ci, run):
    ci.runs[JOBS[0].run_id].update(run)
    ci.bucket_logs.clear()
    job = Downloader().download(job_from_reference(str(JOBS[0].job_id)), io.BytesIO())
    assert (job.branch, job.commit) == ("pull-request:main", JOBS[0].commit)


@pytest.mark.parametrize("seconds", [0.5, 2, 9])
def test_sixteen_listers_stay_within_githubs_limit_on_server_time(seconds):
    now, under_way, answered = 0.0, [], []
    budget = ServerTime(90, clock=lambda: now)
    while now < 300:
        while under_way and under_way[0] <= now:
            answered.append(under_way.pop(0))
            budget.finish(seconds)
        while len(under_way) < 16 and budget.try_start():
            under_way.append(now + seconds)
        now += 0.25
    per_minute = [seconds * sum(start <= end < start + 60 for end in answered) for start in answered]
    assert 70 < max(per_minute) <= 90


def test_the_client_waits_for_server_time(ci, store, monkeypatch):
    answers = iter([False])
    monkeypatch.setattr(ServerTime, "try_start", lambda self: next(answers, True))
    monkeypatch.setattr(ServerTime, "finish", lambda self, seconds: timed.append(seconds))
    timed = []
    assert len(listing(store, "last-1").jobs) == 1
    assert len(timed) == len(ci.api.requests)
