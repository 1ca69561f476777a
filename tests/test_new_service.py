"""A CI service needs only its module and a place in SERVICES. This one is invented."""

from datetime import UTC, datetime

import pytest
from stored import write

import logscan
from logscan.core.errors import LogscanError
from logscan.core.records import Job
from logscan.fixtures.loopback import Loopback, Response, json_response
from logscan.scrapers.service import END, HOST, JOB_ID, REPO, Attempt, CiApi, CiRun, Service
from logscan.scrapers.services import SERVICES


class ToyApi(CiApi):
    def runs(self, wanted):
        numbers = self.client.json(f"/{wanted.repo}/jobs", list)
        return (self.run_of(Job(job_id=str(n), service="toy", repo=wanted.repo)) for n in numbers)

    def run_of(self, job):
        created = datetime(2024, 1, int(job.job_id), tzinfo=UTC)
        job = job.filled_from(Job(name="bench", conclusion="success", run_time=created))
        return CiRun(
            run_id=job.job_id,
            created=created,
            branch=None,
            event=None,
            is_pull_request=False,
            attempts=lambda: [Attempt(1, job)],
            artifacts=lambda glob, jobs: [],
        )

    def log_path(self, job):
        return f"/{job.repo}/jobs/{job.job_id}"


class Toy(Service):
    name, title, api = "toy", "Toy CI", ToyApi
    public_host, url_variable, default_url = "toy.invalid", "LOGSCAN_TOY_URL", "http://127.0.0.1:9"
    logs_need_token = False

    def job_url_patterns(self):
        return [rf"{HOST}/{REPO}/toy-jobs/{JOB_ID}{END}"]

    def job_url(self, repo, job_id):
        return f"{self.web_url()}/{repo}/toy-jobs/{job_id}"


def test_a_listed_service_is_fetched_by_query_id_and_url(monkeypatch):
    def answer(request):
        number = request.path.rpartition("/")[2]
        log = f"{'hf_Bert':34} 1.2{number}\n"
        return json_response([2, 1]) if number == "jobs" else Response(body=log.encode())

    write("logscan.toml", '[queries.nightly]\nservice = "toy"\nrepo = "a/b"\n')
    with pytest.raises(LogscanError, match=r"unknown service 'toy'\. Choose from: github"):
        logscan.fetch(query="nightly")
    monkeypatch.setitem(SERVICES, "toy", Toy())
    with Loopback(answer) as server:
        monkeypatch.setenv("LOGSCAN_TOY_URL", server.url)
        assert logscan.fetch(query="nightly").with_results == 2
        assert logscan.fetch(3, f"{server.url}/a/b/toy-jobs/4", service="toy", repo="a/b").with_results == 2
