"""Synthetic CI services for tests: ways to misbehave, and stand-ins for Buildkite and GitLab."""

import itertools
import re
import socket
import struct
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from logscan.core.config import Config, Query
from logscan.core.progress import no_progress
from logscan.core.times import iso
from logscan.fixtures.loopback import Loopback, Response, json_response
from logscan.fixtures.server import TOKEN, paged
from logscan.fixtures.smoke_logs import SmokeJob
from logscan.scrapers.listing import find_jobs
from logscan.scrapers.queries import resolve_query

START = datetime(2024, 1, 1, tzinfo=UTC)


def smoke_jobs(count, *, start=START, step=timedelta(hours=4), first_id=20_000_000_000):
    """Oldest first."""
    return [
        SmokeJob(first_id + n, f"{start + n * step:%Y-%m-%dT%H:%M:%S}.0000000Z", 1.21) for n in range(count)
    ]


@contextmanager
def pointed_at(service, monkeypatch):
    monkeypatch.setattr("logscan.scrapers.forge.SECONDS_BETWEEN_WRITES", 0)
    with service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service


def listing(store, name=None, **flags):
    return find_jobs(resolve_query(name, Config(), Query(**flags)), store / "cache", no_progress)


def ids(jobs):
    return [str(job.job_id) for job in jobs]


def intercept(server, pattern, answer, *, times=None, after=0):
    """Answers the requests that match `pattern` differently: all, or `times` of them after the first few."""
    usual, counter = server.answer, itertools.count()

    def answering(request):
        if re.search(pattern, request.target):
            number = next(counter) - after
            if number >= 0 and (times is None or number < times):
                return answer
        return usual(request)

    server.answer = answering


def ration(server, requests):
    """Gives the server an hourly quota, as GitHub states it. Returns a function that renews it."""
    usual, used = server.answer, [itertools.count(1)]

    def answering(request):
        left = requests - next(used[0])
        headers = {
            "X-RateLimit-Remaining": str(max(left, 0)),
            "X-RateLimit-Reset": str(int(time.time()) + 1800),
        }
        if left < 0:
            return json_response({"message": "API rate limit exceeded"}, 403, headers)
        response = usual(request)
        return Response(response.status, response.body, {**response.headers, **headers})

    server.answer = answering
    return lambda: used.insert(0, itertools.count(1))


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.shutdown(socket.SHUT_RDWR)


def stall(connection):
    connection.recv(1)


def sending(start, repeated=b"", pause=0.0):
    """Sends `start`, and then `repeated` until the client hangs up."""

    def send(connection):
        connection.sendall(start)
        while repeated:
            connection.sendall(repeated)
            time.sleep(pause)

    return send


OK = b"HTTP/1.1 200 OK\r\n"
FAULTS = {
    "reset": reset,
    "stall": stall,
    "dripping headers": sending(OK + b"X-Slow: ", b"x", 0.02),
    "dripping body": sending(OK + b"\r\n", b"x", 0.02),
    "steady endless body": sending(OK + b"\r\n", b"x" * 4096, 0.01),
    "endless interim answers": sending(b"", b"HTTP/1.1 100 Continue\r\n\r\n", 0.01),
    "too long a length": sending(OK + b"Content-Length: 5000\r\n\r\n2024-01-01T00:00:00.0000000Z cut\n"),
    "unended chunks": sending(OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\ncut\n\r\n"),
    "not HTTP": sending(b"\x00\x01 hello\r\n\r\n"),
    "redirect loop": Response(302, headers={"Location": "?sig=secret-signature"}),
    "redirect to a file": Response(302, headers={"Location": "file:///secret-signature"}),
    "redirect to nonsense": Response(302, headers={"Location": "http://[/?sig=secret-signature"}),
    "web page": Response(body=b"<!DOCTYPE html><html>Security Checkpoint</html>"),
    "server error": json_response({"message": f"failed for {TOKEN} at /x?sig=secret-signature"}, 500),
}


class FakeBuildkite(Loopback):
    """The pipeline acme/ci, whose builds each hold a wait step, a lint job and a benchmark."""

    def __init__(self, count):
        super().__init__(self._answer)
        self.environment = {"LOGSCAN_BUILDKITE_URL": self.url, "BUILDKITE_API_TOKEN": "bk-token"}
        self.files = {}  # by job, then by path; a state, for one that has no content
        self.builds = [self._build(number) for number in range(count, 0, -1)]

    def _build(self, number):
        created = iso(START + timedelta(hours=number))
        jobs = [
            {
                "id": (job_id := str(uuid.UUID(int=number * 10 + n))),
                "type": "script",
                "name": name,
                "state": "passed",
                "started_at": created,
                "web_url": f"https://buildkite.com/acme/ci/builds/{number}#{job_id}",
                "agent": {"name": "agent-1"},
            }
            for n, name in enumerate(["lint", ":rocket: benchmark"])
        ]
        return {
            "id": str(uuid.UUID(int=number)),
            "number": number,
            "created_at": created,
            "branch": "main",
            "commit": f"{number:040x}",
            "pull_request": None,
            "jobs": [{"id": "wait", "type": "waiter"}, *jobs],
        }

    def _answer(self, request):
        if re.fullmatch(r"/acme/ci/builds/\d+", request.path):
            return Response(body=b"<html>", headers={"Set-Cookie": "_session=abc; path=/; HttpOnly"})
        if request.path.startswith("/organizations/acme/pipelines/ci/builds/"):
            allowed = request.headers.get("Cookie") == "_session=abc"
            return Response(body=f"{'hf_Bert':34} 1.25\n".encode()) if allowed else Response(403)
        if request.headers.get("Authorization") != "Bearer bk-token":
            return json_response({"message": "Authentication required"}, 401)
        route = re.fullmatch(
            r"/v2/organizations/acme/pipelines/ci/builds(?:/(\d+)(/jobs/.*)?)?", request.path
        )
        if route is None:
            return json_response({"message": "Not Found"}, 404)
        if found := re.fullmatch(r"/jobs/(.+)/artifacts(?:/(\d+)/download)?", route[2] or ""):
            files = list(self.files.get(found[1], {}).items())
            if found[2]:
                return Response(body=files[int(found[2])][1])
            return json_response(
                [
                    {"id": n, "path": path, "state": content if isinstance(content, str) else "finished"}
                    for n, (path, content) in enumerate(files)
                ]
            )
        if route[2]:
            return Response(body=f"\x1b_bk;t=1704067200000\x07{'hf_Bert':34} 1.2{route[1]}\n".encode())
        if route[1]:
            return json_response(next(build for build in self.builds if build["number"] == int(route[1])))
        query = {"created_from": "0", "created_to": "9", **request.query}
        builds = [b for b in self.builds if query["created_from"] <= b["created_at"] < query["created_to"]]
        page, link = paged(builds, request, self.url + request.path)
        return json_response(page, headers=link)


class FakeGitLab(Loopback):
    """The project acme/tools/ci. Every other pipeline is on main; traces are in separate storage."""

    def __init__(self, count, storage):
        super().__init__(self._answer)
        self.environment = {"LOGSCAN_GITLAB_URL": self.url, "GITLAB_TOKEN": "gl-token"}
        self.storage, self.linked_url = storage, self.url
        self.archives = {}  # by job
        names = ["lint", "benchmark 1/2", "benchmark 2/2"]
        self.jobs = [
            self.job(p * 10 + n, p, name) for p in range(1, count + 1) for n, name in enumerate(names)
        ]

    def job(self, job_id, pipeline, name):
        created = f"{START + timedelta(hours=job_id // 10 + 2):%Y-%m-%dT%H:%M:%S}.000+02:00"
        return {
            "id": job_id,
            "name": name,
            "ref": "main" if pipeline % 2 == 0 else f"refs/merge-requests/{pipeline}/head",
            "status": "success",
            "created_at": created,
            "started_at": created,
            "commit": {"committed_date": "2023-12-31T02:00:00.000+02:00"},
            "artifacts": [{"file_type": "trace"}],
            "pipeline": {"id": pipeline, "sha": f"{pipeline:040x}"},
            "web_url": f"https://gitlab.com/acme/tools/ci/-/jobs/{job_id}",
        }

    def _answer(self, request):
        if request.headers.get("PRIVATE-TOKEN") != "gl-token":
            return json_response({"message": "401 Unauthorized"}, 401)
        route = re.fullmatch(
            r"/api/v4/projects/acme%2Ftools%2Fci/jobs(?:/(\d+)(/trace|/artifacts)?)?", request.path
        )
        if route is None:
            return json_response({"message": "404 Project Not Found"}, 404)
        if route[2] == "/artifacts":
            return Response(body=self.archives[int(route[1])])
        if route[2]:
            return Response(302, headers={"Location": f"{self.storage.url}/{route[1]}?sig=secret-signature"})
        if route[1]:
            return json_response(next(job for job in self.jobs if job["id"] == int(route[1])))
        if request.query.get("sort") != "desc":
            return json_response({"error": "Keyset pagination is not yet available"}, 405)
        page, link = paged(
            sorted(self.jobs, key=lambda job: -job["id"]), request, self.linked_url + request.path
        )
        return json_response(page, headers=link)
