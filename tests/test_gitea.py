"""Fetching from a real Gitea, and from a synthetic Forgejo, whose fields differ."""

import subprocess
from pathlib import Path

import polars as pl
import pytest
from fake_ci import listing

import logscan
from logscan.core.errors import LogscanError
from logscan.fixtures.loopback import Loopback, Response, json_response


def log_of(value):
    return f"{'hf_Bert':34} {value:.3f}"


def test_30_jobs_are_fetched_by_query(gitea, cli, store, monkeypatch):
    commits = [gitea.run(log_of(1.2 + n / 1000), passed=n != 20) for n in range(30)]
    gitea.pull_request()
    for _ in range(2):
        gitea.finish_job(log_of(9))
    gitea.commit()  # whose job waits for a runner
    query = {"service": "gitea", "repo": gitea.name, "workflow": "bench.yml", "branch": "main"}

    summary = cli.json("fetch", *(f"--{name}={value}" for name, value in query.items()))
    assert (summary["jobs"], summary["with_results"], summary["gaps"]) == (30, 30, [])
    logscan.export("rows.parquet")
    assert pl.read_parquet("rows.parquet").select("commit", "value").rows() == [
        (commit, round(1.2 + n / 1000, 3)) for n, commit in enumerate(commits)
    ]

    (proposed,) = listing(store, service="gitea", repo=gitea.name, event="pull_request").jobs
    assert proposed.branch.startswith("pull-request:")
    assert logscan.fetch(proposed.job_id, service="forgejo", repo=gitea.name).with_results == 1
    with pytest.raises(LogscanError, match="--workflow"):
        listing(store, **query | {"workflow": "other.yml"})
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["person"])
    with pytest.raises(LogscanError, match="token of the repository's owner"):
        listing(store, **query)


def test_one_watch_goes_from_new_logs_to_an_issue_that_names_the_culprit(gitea, cli, monkeypatch):
    script = 'echo "BenchmarkRead-2 100 $(cat slower 2>/dev/null || echo 500).$(($$ % 9)) ns/op"\n'
    source = f'service = "gitea"\nrepo = "{gitea.name}"\nworkflow = "bench.yml"\nbranch = "main"\n'
    gitea.commit(path="bench.sh", content=script)
    gitea.commit(path="logscan.toml", content=f'[benchmark]\nrun = "sh bench.sh"\n[queries.main]\n{source}')
    for n in range(12):
        gitea.run(f"BenchmarkRead-2 100 {1000 + n % 3} ns/op")
    gitea.commit("Before it [skip ci]")
    gitea.commit("Read it twice [skip ci]", path="slower", content="750", new_branch="twice")
    pull = gitea.api("POST", "/pulls", {"title": "Twice [skip ci]", "head": "twice", "base": "main"})[
        "number"
    ]
    culprit = gitea.merge(pull, "Read it twice [skip ci]")
    gitea.commit("After it [skip ci]")
    for n in range(3):
        gitea.run(f"BenchmarkRead-2 100 {1500 + n} ns/op")
    subprocess.run(["git", "clone", "-q", f"{gitea.server.url}/{gitea.name}.git", "clone"], check=True)
    monkeypatch.chdir(Path("clone"))

    (event,) = cli.json("watch", "--query", "main", "--issues", f"gitea:{gitea.name}", "--reproduce")[
        "events"
    ]
    assert (event["rerun_verdict"], event["culprit"]) == ("confirmed", culprit)
    (issue,) = gitea.api("GET", "/issues?type=issues")
    facts = issue["body"].partition("**culprit:**")[2].splitlines()
    assert culprit[:10] in facts[0] and "**pull request:**" in facts[1] and facts[1].endswith(str(pull)), (
        facts
    )


def stored_values():
    logscan.export("rows.parquet")
    return pl.read_parquet("rows.parquet").select("job_id", "value").rows()


@pytest.mark.parametrize("by_id", [False, True])
def test_a_job_that_is_run_again_gives_its_new_result(gitea, by_id):
    source = {"service": "gitea", "repo": gitea.name}
    gitea.run(log_of(0.5), passed=False)
    logscan.fetch(**source)
    ((job_id, _),) = stored_values()
    gitea.run_again(1)
    gitea.finish_job(log_of(1.2))
    for new_jobs in (1, 0):
        assert logscan.fetch(*[job_id] * by_id, **source).new_jobs == new_jobs
    assert stored_values() == [(job_id, 0.5), (f"{job_id}-attempt-2", 1.2)]


def test_forgejos_attempts_are_told_apart_even_where_they_end_alike(monkeypatch):
    job = {"id": 101, "name": "bench", "status": "success"}

    def answer(request):
        if request.path.endswith("/runs"):
            run = {"id": 1, "prettyref": "main", "created": "2024-01-01T00:00:00Z"}
            return json_response({"workflow_runs": [run] * (request.query["page"] == "1")})
        if request.path.endswith("/jobs/101/logs"):
            return Response(body=log_of(job["attempt"]).encode() + b"\n")
        return json_response([job])

    with Loopback(answer) as server:
        monkeypatch.setenv("LOGSCAN_GITEA_URL", server.url)
        for attempt in (1, 2, 2):
            job["attempt"] = attempt
            logscan.fetch(service="forgejo", repo="a/b")
    assert stored_values() == [("101", 1), ("101-attempt-2", 2)]
    assert sum(request.path.endswith("/logs") for request in server.requests) == 2


def test_forgejos_fields_are_read_across_pages(monkeypatch, store):
    runs = [
        {
            "id": n,
            "workflow_id": "bench.yml",
            "prettyref": "#1" if n == 70 else "main",
            "trigger_event": "pull_request" if n == 70 else "push",
            "commit_sha": f"{n:040x}",
            "created": f"2024-01-01T{n // 60:02}:{n % 60:02}:00+01:00",
        }
        for n in range(70, 0, -1)
    ]

    def answer(request):
        *_, number, kind = request.path.split("/")
        if kind == "runs":
            start = 30 * (int(request.query["page"]) - 1)
            return json_response({"workflow_runs": runs[start : start + 30], "total_count": 70})
        if kind == "jobs":
            return json_response(
                [{"id": int(number) + 100, "name": "bench", "status": "success", "runs_on": ["cpu"]}]
            )
        return Response(body=log_of(1.2).encode() + b"\n")

    with Loopback(answer) as server:
        monkeypatch.setenv("LOGSCAN_GITEA_URL", server.url)
        jobs = listing(
            store, "last-99", service="forgejo", repo="a/b", workflow="bench.yml", branch="main"
        ).jobs
        assert [job.job_id for job in jobs] == [str(n) for n in range(169, 100, -1)]
        assert (jobs[0].commit, jobs[0].runner_type, jobs[0].run_time.hour) == (f"{69:040x}", "cpu", 0)
        assert logscan.fetch(service="forgejo", repo="a/b", last=2).with_results == 2
