"""Where a log is looked for, what passes for one, and where a token goes."""

import gzip
import io
import os
import pickle
from dataclasses import replace

import pytest
from fake_ci import intercept, listing, pointed_at, smoke_jobs

from logscan.core.errors import LogscanError
from logscan.fixtures.loopback import Loopback, Response, json_response
from logscan.fixtures.server import TOKEN, PyTorchCI
from logscan.fixtures.smoke_logs import smoke_log
from logscan.scrapers.download import Downloader, NoLogError
from logscan.scrapers.references import job_from_reference
from logscan.scrapers.services import GITEA, GITHUB

(JOB,) = smoke_jobs(1)
LOG = smoke_log(JOB)


@pytest.fixture
def ci(monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "1")
    with pointed_at(PyTorchCI([JOB], jobs_per_run=1), monkeypatch) as ci:
        yield ci


def download(reference=str(JOB.job_id), repo=None):
    into = io.BytesIO()
    return Downloader().download(job_from_reference(reference, repo), into), into.getvalue()


def failure(*args):
    with pytest.raises(NoLogError) as error:
        download(*args)
    return error.value


def test_a_log_comes_from_the_bucket_as_stored_and_without_the_token(ci):
    assert download()[1] == ci.bucket_logs[JOB.job_id]
    assert ci.api.requests == []
    assert "Authorization" not in ci.bucket.requests[0].headers


NOT_LOGS = {
    "missing": Response(404),
    "forbidden": Response(403),
    "empty": Response(),
    "stored error": Response(
        body=gzip.compress(b'{\n "message": "API rate limit exceeded",\n "status": "403"}')
    ),
    "XML": Response(body=b'\xef\xbb\xbf<?xml version="1.0"?><Error><Code>BlobNotFound</Code>\n</Error>'),
    "gateway": Response(body=b"upstream connect error or disconnect/reset before headers"),
    "web page": Response(body=gzip.compress(b"<html>" + b"Unicorn!" * 9000)),
    "cut-off gzip": Response(body=gzip.compress(LOG)[:-20]),
}


@pytest.mark.parametrize("kind", NOT_LOGS)
def test_what_is_not_a_log_falls_back_to_github(ci, kind):
    intercept(ci.bucket, "", NOT_LOGS[kind])
    job, content = download()
    assert content == LOG
    assert (job.commit, job.conclusion) == (JOB.commit, "success")
    assert "Authorization" not in ci.storage.requests[0].headers


@pytest.mark.parametrize(
    "log", [b"hf_Bert 1.2\n", b"2024-01-01T00:00:00.0000000Z Not Found\n", b'Not Found\n{"message": "x"}\n']
)
def test_a_short_log_is_a_log(ci, log):
    ci.bucket_logs[JOB.job_id] = gzip.compress(log)
    assert gzip.decompress(download()[1]) == log


def test_without_a_token_github_is_not_asked(ci, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    ci.bucket_logs.clear()
    error = failure()
    assert ("GH_TOKEN" in error.reason, error.retry, ci.api.requests) == (True, False, [])


def test_an_expired_log_is_asked_for_once(ci):
    ci.bucket_logs.clear()
    intercept(ci.api, "/logs", json_response({"message": "Server Error"}, 410))
    error = failure()
    assert ("expired" in error.reason, error.retry) == (True, False)
    assert sum(request.path.endswith("/logs") for request in ci.api.requests) == 1


@pytest.mark.parametrize(
    ("state", "reason", "retry"),
    [
        ({"status": "in_progress", "conclusion": None}, "still running", True),
        ({"conclusion": "cancelled"}, "cancelled", False),
        ({}, "deleted", False),
        ({"id": 1}, "no such job", False),
    ],
)
def test_a_missing_log_is_explained_by_its_job(ci, state, reason, retry):
    ci.bucket_logs.clear()
    ci.github_logs.clear()
    ci.jobs[JOB.run_id][0].update(state)
    error = failure()
    assert (reason in error.reason, error.retry) == (True, retry)


def test_a_refused_token_does_not_make_a_log_gone(ci, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "stale")
    ci.bucket_logs.clear()
    error = failure()
    assert ("Bad credentials" in error.reason, error.retry) == (True, True)


def test_an_expired_signature_is_replaced(ci):
    ci.bucket_logs.clear()
    intercept(ci.storage, "", Response(403), times=1)
    assert download()[1] == LOG
    assert sum(request.path.endswith("/logs") for request in ci.api.requests) == 2


def test_another_repositorys_name_reaches_the_bucket_only_as_a_last_resort(ci, monkeypatch):
    ci.repo = "acme/private"
    assert download(str(JOB.job_id), ci.repo)[1] == LOG
    assert ci.bucket.requests == []
    monkeypatch.delenv("GH_TOKEN")
    assert gzip.decompress(download(str(JOB.job_id), ci.repo)[1]) == LOG


def test_the_token_follows_a_rename_but_no_redirect_to_storage_on_the_same_origin(ci):
    ci.bucket_logs.clear()
    intercept(ci.api, "^/repos/.*/logs", Response(301, headers={"Location": "/repositories/1/moved"}))
    intercept(ci.api, "/moved", Response(302, headers={"Location": "/blob"}))
    intercept(ci.api, "/blob", Response(body=LOG))
    assert download()[1] == LOG
    assert ["Authorization" in request.headers for request in ci.api.requests[-3:]] == [True, True, False]


@pytest.mark.parametrize("status", [200, 301])
def test_the_token_does_not_follow_a_list_to_another_origin(ci, store, status):
    empty = {"workflow_runs": []}
    with Loopback(lambda request: json_response(empty)) as other:
        headers = {"Link": f'<{other.url}/next>; rel="next"', "Location": other.url}
        intercept(ci.api, r"/runs\?", json_response(empty, status, headers))
        with pytest.raises(LogscanError):
            listing(store, "last-1")
    assert other.requests
    assert not any("Authorization" in request.headers for request in other.requests)


def test_netrc_and_proxies_do_not_apply(ci, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    ci.bucket_logs.clear()
    assert download()[1] == LOG
    assert "Authorization" not in ci.bucket.requests[0].headers


def test_the_token_is_gh_token_then_github_token_then_the_login_of_gh(ci, tmp_path, monkeypatch):
    (tmp_path / "gh").write_text('#!/bin/sh\necho "login-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GITHUB_TOKEN", "second\n")
    intercept(ci.api, "", Response(404))
    ci.bucket_logs.clear()
    sent = []
    for variable in ("GH_TOKEN", "GITHUB_TOKEN", "PATH"):
        failure()
        sent.append(ci.api.requests[-1].headers["Authorization"].removeprefix("Bearer "))
        monkeypatch.setenv(variable, "")
    assert sent == [TOKEN, "second", f"login-{ci.api.url.removeprefix('http://')}"]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GH_TOKEN", "sec\nret"),
        ("GITHUB_API_URL", "http://me:secret@127.0.0.1:9"),
        ("LOGSCAN_TIMEOUT", "nan"),
    ],
)
def test_a_bad_setting_is_named_but_not_repeated(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(LogscanError, match=variable) as error:
        Downloader()
    assert value not in str(error.value)


def test_pickled_copies_share_a_connection_and_errors_survive_pickling(ci, monkeypatch):
    pickled, job = pickle.dumps(Downloader()), job_from_reference(str(JOB.job_id))
    monkeypatch.delenv("GH_TOKEN")
    for _ in range(5):
        pickle.loads(pickled).download(job, io.BytesIO())
    assert ci.bucket.connections == 1
    with pytest.raises(NoLogError, match="no such job") as error:
        pickle.loads(pickled).download(replace(job, job_id="1"), io.BytesIO())
    assert vars(pickle.loads(pickle.dumps(error.value))) == vars(error.value)


def test_any_other_url_is_read_without_a_token_and_loses_its_signature(ci):
    with Loopback(lambda request: Response(200 if request.query else 403, LOG)) as other:
        job, content = download(f"{other.url}/build.log?sig=secret")
    assert (job.job_id, job.url, content) == (None, f"{other.url}/build.log", LOG)
    assert "Authorization" not in other.requests[0].headers


@pytest.mark.parametrize(
    ("url", "token"),
    [("https://git.example/api/v3", "enterprise"), ("https://api.acme.ghe.com", "public"), ("", "public")],
)
def test_an_enterprise_server_gets_its_own_token_and_no_other_server_does(monkeypatch, url, token):
    for name, value in {
        "GITHUB_API_URL": url,
        "GH_TOKEN": "public",
        "GH_ENTERPRISE_TOKEN": "enterprise",
    }.items():
        monkeypatch.setenv(name, value)
    assert GITHUB.token() == token
    assert GITEA.token() is None
