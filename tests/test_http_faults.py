"""Servers that misbehave: every case ends, says why, and repeats no secret."""

import gzip
import io
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_ci import FAULTS, OK, ids, intercept, listing, pointed_at, sending, smoke_jobs
from requests.structures import CaseInsensitiveDict

from logscan.core.errors import LogscanError
from logscan.fixtures.loopback import Response, json_response
from logscan.fixtures.server import TOKEN, PyTorchCI
from logscan.scrapers import client, retries
from logscan.scrapers.download import Downloader, NoLogError
from logscan.scrapers.references import job_from_reference
from logscan.scrapers.retries import wait_after_refusal

JOBS = smoke_jobs(3)
JOB = job_from_reference(str(JOBS[0].job_id))
SECONDARY = {"message": "You have exceeded a secondary rate limit."}


@pytest.fixture
def ci(monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "5")
    with pointed_at(PyTorchCI(JOBS, jobs_per_run=1), monkeypatch) as ci:
        yield ci


@pytest.fixture
def impatient(ci, monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "0.2")


def reason_for_no_log(downloader=None):
    with pytest.raises(NoLogError) as error:
        (downloader or Downloader()).download(JOB, io.BytesIO())
    assert error.value.retry
    return error.value.reason


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_in_a_download_ends(ci, impatient, fault):
    ci.bucket_logs.clear()
    intercept(ci.storage, "", FAULTS[fault])
    reason = reason_for_no_log()
    assert TOKEN not in reason
    assert "signature" not in reason
    assert len(ci.storage.requests) <= retries.TRIES * (client.MAX_REDIRECTS + 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_in_a_listing_ends(ci, impatient, store, fault):
    intercept(ci.api, "", FAULTS[fault])
    found = listing(store, "last-3")
    assert found.jobs == []
    assert TOKEN not in found.incomplete
    assert "signature" not in found.incomplete


@pytest.mark.parametrize("fault", ["reset", "too long a length", "web page", "server error"])
def test_a_passing_fault_is_retried(ci, store, fault):
    intercept(ci.api, r"/runs\?", FAULTS[fault], times=2)
    intercept(ci.bucket, "", FAULTS[fault], times=2)
    assert ids(listing(store, "last-3").jobs) == ids(JOBS[::-1])
    into = io.BytesIO()
    Downloader().download(JOB, into)
    assert into.getvalue() == ci.bucket_logs[JOBS[0].job_id]


@pytest.mark.parametrize(
    "body", [b"[]", b"null", b'{"workflow_runs": {}}', b'{"workflow_runs": [1]}', b"[" * 9999]
)
def test_json_of_another_shape_is_not_an_empty_list(ci, impatient, store, body):
    intercept(ci.api, "", Response(body=body))
    assert "expected JSON" in listing(store, "last-3").incomplete


def test_pages_that_lead_back_end(ci, store):
    loop = {"Link": f'<{ci.api.url}/jobs?again>; rel="next"'}
    intercept(ci.api, r"/jobs\?", json_response({"jobs": []}, headers=loop))
    assert "had not ended" in listing(store, "last-1").incomplete


def test_too_short_a_length_does_not_pass_for_a_whole_log(ci, impatient, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    intercept(ci.bucket, "", sending(OK + b"Content-Length: 500\r\n\r\n" + ci.bucket_logs[JOBS[0].job_id]))
    assert "cut off" in reason_for_no_log()


def test_a_fast_endless_body_stops_at_the_limit_and_stays_out_of_memory(ci, monkeypatch):
    monkeypatch.setattr(client, "MAX_DOWNLOAD_BYTES", 48 << 20)
    monkeypatch.delenv("GH_TOKEN")
    intercept(ci.bucket, "", sending(OK + b"\r\n", b"x" * (1 << 20)))
    tracemalloc.start()
    try:
        with pytest.raises(NoLogError, match="limit of 48 MiB") as error:
            Downloader().download(JOB, io.BytesIO())
        assert (error.value.retry, len(ci.bucket.requests)) == (False, 1)
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


def test_json_that_inflates_without_end_is_refused(ci, impatient, store, monkeypatch):
    monkeypatch.setattr(client, "MAX_JSON_BYTES", 1 << 20)
    intercept(ci.api, "", Response(body=gzip.compress(b'{"workflow_runs": []}' + b" " * (2 << 20))))
    with pytest.raises(LogscanError, match="limit of 1 MiB") as error:
        listing(store, "last-3")
    assert (error.value.exit_code, "again" in str(error.value)) == (2, False)


def test_a_server_that_has_stopped_answering_is_left_alone(ci, monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "0.4")
    monkeypatch.delenv("GH_TOKEN")
    intercept(ci.bucket, "", FAULTS["stall"])
    with ThreadPoolExecutor(4) as pool:
        reasons = list(pool.map(reason_for_no_log, [Downloader()] * 65))
    assert all("timed out" in reason for reason in reasons)
    assert len(ci.bucket.requests) <= 16


@pytest.mark.parametrize("status", [403, 429])
def test_a_short_rate_limit_is_waited_for(ci, store, status):
    usual, refused_until = ci.api.answer, time.monotonic() + 1

    def answer(request):
        early = time.monotonic() < refused_until
        return json_response(SECONDARY, status, {"Retry-After": "1"}) if early else usual(request)

    ci.api.answer = answer
    assert len(listing(store, "last-3").jobs) == 3
    assert len(ci.api.requests) <= 1 + 2 + 3


def test_a_long_rate_limit_stops_every_download_and_says_when_to_come_back(ci):
    ci.bucket_logs.clear()
    intercept(ci.api, "", json_response(SECONDARY, 403, {"Retry-After": "600"}))
    downloader = Downloader()
    assert all("(in 10 min)" in reason_for_no_log(downloader) for _ in range(5))
    assert len(ci.api.requests) == 1


def test_a_short_rate_limit_that_never_lifts_ends(ci, store, monkeypatch):
    monkeypatch.setattr(retries, "_MAX_WAITS", 1)
    intercept(ci.api, "", json_response(SECONDARY, 429, {"Retry-After": "0"}))
    assert "rate limit" in listing(store, "last-3").incomplete
    assert len(ci.api.requests) == 2


def test_closing_ends_a_wait(ci):
    ci.bucket_logs.clear()
    intercept(ci.api, "", json_response(SECONDARY, 403))
    downloader = Downloader()
    threading.Timer(0.3, downloader.close).start()
    assert "interrupted" in reason_for_no_log(downloader)


NOON = {"Date": "Mon, 01 Jan 2024 12:00:00 GMT"}


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (403, {"Retry-After": "7", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1704111000"}, "", 7),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1704111000"}, "", 601),
        (403, {"X-RateLimit-Remaining": "0"}, "", 60),
        (403, {"X-RateLimit-Remaining": "4000"}, SECONDARY["message"], 60),
        (403, {"X-RateLimit-Remaining": "4000"}, "Resource not accessible", None),
        (429, {"Retry-After": "Mon, 01 Jan 2024 12:00:30 GMT"}, "", 31),
        (429, {"Retry-After": "soon"}, "", 60),
        (429, {"RateLimit-Remaining": "0", "RateLimit-Reset": "1704110420"}, "", 21),
        (
            429,
            {"RateLimit-Remaining": "9", "RateLimit-User-Remaining": "0", "RateLimit-User-Reset": "12"},
            "",
            12,
        ),
        (500, {"X-RateLimit-Remaining": "0"}, "", None),
    ],
)
def test_each_services_way_of_naming_a_wait_is_read(status, headers, message, wait):
    assert wait_after_refusal(status, CaseInsensitiveDict(NOON | headers), message) == wait


def test_a_log_that_is_stated_to_be_too_large_is_refused_at_once_and_for_good(ci, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    intercept(ci.bucket, "", sending(OK + b"Content-Length: 600000000\r\n\r\n"))
    with pytest.raises(NoLogError, match="limit of 512 MiB") as error:
        Downloader().download(JOB, io.BytesIO())
    assert (error.value.retry, len(ci.bucket.requests)) == (False, 1)


@pytest.mark.parametrize("by_link", [False, True])
def test_the_command_names_the_download_limit_and_advises_no_retry(ci, cli, by_link):
    intercept(ci.bucket, "", sending(OK + b"Content-Length: 600000000\r\n\r\n"))
    done = cli("fetch", f"{ci.bucket.url}/big.log" if by_link else JOB.job_id, code=2)
    assert "limit of 512 MiB" in done.stderr and "logscan import" in done.stderr
    assert "again" not in done.stdout + done.stderr
    assert (len(ci.bucket.requests), ci.api.requests) == (1, [])
