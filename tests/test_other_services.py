"""Buildkite and GitLab, through the same command as GitHub."""

import pytest
from fake_ci import FakeBuildkite, FakeGitLab, ids, intercept, listing, pointed_at

import logscan
from logscan.core.errors import LogscanError
from logscan.fixtures.loopback import Loopback, Response, json_response

BUILDKITE = {"service": "buildkite", "repo": "acme/ci", "job": "benchmark"}
GITLAB = {"service": "gitlab", "repo": "acme/tools/ci", "job": "benchmark"}
TRACE = f"2024-01-01T10:30:09.950336Z 01O {'hf_Bert':34} 1.25\n".encode()


@pytest.fixture
def buildkite(monkeypatch):
    with pointed_at(FakeBuildkite(70), monkeypatch) as server:
        yield server


@pytest.fixture
def gitlab(monkeypatch):
    with (
        Loopback(lambda request: Response(body=TRACE + request.path.encode())) as storage,
        pointed_at(FakeGitLab(200, storage), monkeypatch) as server,
    ):
        yield server


def flags(query):
    return [f"--{name}={value}" for name, value in query.items()]


def test_buildkite_is_fetched_across_pages_and_a_rate_limit(buildkite, cli, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "not-for-buildkite")
    limit = {"RateLimit-Remaining": "150", "RateLimit-User-Remaining": "0", "RateLimit-User-Reset": "1"}
    intercept(buildkite, "log.txt", json_response({}, 429, limit), times=3, after=10)
    summary = cli.json("fetch", "--query", "last-40", *flags(BUILDKITE))
    assert (summary["jobs"], summary["with_results"], summary["gaps"]) == (40, 40, [])
    assert sum(request.path.endswith("/builds") for request in buildkite.requests) == 2
    assert [series["n"] for series in cli.json("stats", "hf_Bert")] == [40]


def test_buildkite_counts_failed_jobs_but_not_pull_requests_or_running_jobs(buildkite, store):
    buildkite.builds[0]["jobs"][-1]["state"] = "running"
    buildkite.builds[1]["pull_request"] = {"id": "7"}
    buildkite.builds[2]["jobs"][-1]["state"] = "failed"
    jobs = listing(store, last=2, **BUILDKITE).jobs
    assert [(job.run_id, job.conclusion) for job in jobs] == [("68", "failure"), ("67", "success")]
    assert (jobs[0].commit, jobs[0].runner) == (f"{68:040x}", "agent-1")


def test_buildkite_is_searched_by_date(buildkite, store):
    jobs = listing(store, since="2024-01-01T05:00Z", until="2024-01-01T07:00Z", **BUILDKITE).jobs
    assert [job.run_id for job in jobs] == ["7", "6", "5"]


def test_a_buildkite_page_is_fetched_only_once_its_job_has_finished(buildkite, cli):
    job = buildkite.builds[0]["jobs"][-1]
    job["state"] = "running"
    assert "still running" in cli.json("fetch", job["web_url"], code=3)["gaps"][0]["reason"]
    job["state"] = "passed"
    assert cli.json("fetch", job["web_url"])["with_results"] == 1


def test_gitlab_is_fetched_and_its_token_stays_behind_on_a_redirect(gitlab, cli):
    summary = cli.json("fetch", "--query", "last-20", "--branch", "main", *flags(GITLAB))
    assert (summary["jobs"], summary["with_results"]) == (40, 40)
    assert not any("PRIVATE-TOKEN" in request.headers for request in gitlab.storage.requests)


def test_gitlab_pipelines_are_whole_across_pages_and_a_retry_keeps_its_place(gitlab, store):
    gitlab.jobs.append(gitlab.job(5000, 2, "benchmark 1/2"))
    newest = listing(store, last=18, **GITLAB).jobs
    assert sorted(ids(newest)) == [str(p * 10 + n) for p in range(166, 201, 2) for n in (1, 2)]
    assert len(gitlab.requests) == 3
    oldest = listing(store, since="2024-01-01", **GITLAB).jobs[-3:]
    assert sorted(ids(oldest)) == ["21", "22", "5000"]
    assert {job.run_time.isoformat() for job in oldest} == {"2024-01-01T02:00:00+00:00"}


def test_a_gitlab_top_up_stops_at_its_date(gitlab, store):
    assert len(listing(store, since="2024-01-09T04:00Z", **GITLAB).jobs) == 6
    assert len(gitlab.requests) == 2


def test_an_empty_gitlab_trace_is_a_gap(gitlab, cli):
    intercept(gitlab, "/21/trace", Response())
    summary = cli.json("fetch", "https://gitlab.com/acme/tools/ci/-/jobs/21", "22", *flags(GITLAB)[:2])
    assert (summary["logs"], [gap["job_id"] for gap in summary["gaps"]]) == (1, ["21"])


@pytest.mark.parametrize(
    ("query", "variable"), [(BUILDKITE, "BUILDKITE_API_TOKEN"), (GITLAB, "GITLAB_TOKEN")]
)
def test_a_missing_token_is_named(buildkite, gitlab, store, monkeypatch, query, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(LogscanError, match=variable):
        listing(store, **query)


@pytest.mark.parametrize("numbered", [True, False])
def test_buildkite_shards_of_one_name_are_not_taken_for_retries(buildkite, store, numbered):
    for build in buildkite.builds[:2]:
        job = build["jobs"].pop()
        for n, (shard, retries) in enumerate([(0, 0), (1, 0), (2, 0), (1, 1)]):
            index = {"parallel_group_index": shard} if numbered else {}
            build["jobs"].append(job | index | {"id": f"{build['number']}-{n}", "retries_count": retries})
    assert sorted(ids(listing(store, last=2, **BUILDKITE).jobs)) == [
        f"{b}-{n}" for b in (69, 70) for n in range(4)
    ]


def test_buildkites_merge_queue_is_left_out(buildkite, store):
    buildkite.builds[0]["branch"] = "gh-readonly-queue/main/pr-7-0f1e"
    buildkite.builds[1]["merge_queue"] = {"base_branch": "main"}
    assert listing(store, last=1, **BUILDKITE).jobs[0].run_id == "68"


@pytest.mark.parametrize("token", ["", "an-outsiders"])
def test_a_public_buildkite_log_needs_no_token(buildkite, monkeypatch, token):
    monkeypatch.setenv("BUILDKITE_API_TOKEN", token)
    assert logscan.fetch(buildkite.builds[0]["jobs"][-1]["web_url"]).with_results == 1
    assert "Authorization" not in buildkite.requests[-1].headers


def test_a_gitlab_that_does_not_know_its_address_is_paged_where_it_is(gitlab, store):
    gitlab.linked_url = "http://127.0.0.1:9/elsewhere"
    jobs = listing(store, last=40, **GITLAB).jobs
    assert len(jobs) == 80
    assert jobs[0].commit_time.isoformat() == "2023-12-31T00:00:00+00:00"
