"""Downloads logs and artifacts: which sources are asked, in what order, and why there is none."""

import functools
import re
import uuid
import zipfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from ..core.decompress import DamagedError, inflate
from ..core.errors import IncompleteError, LogscanError
from ..core.records import Job, has_own_id
from .artifacts import Artifact
from .client import MAX_DOWNLOAD_BYTES, Client
from .endpoints import Endpoint
from .http_errors import RefusedError, TooLargeError, TransientError, UnusableError
from .references import LinkedLog
from .services import GITHUB, SERVICES
from .services.pytorch import ARTIFACT_BUCKET, LOG_BUCKET
from .urls import origin

# A log appears a little after its job ends. The end is not recorded, so this counts from the start.
_STILL_ARRIVING = timedelta(hours=1)

_HEAD_BYTES = 4096
_WEB_PAGE = re.compile(rb"(<!--.*?-->\s*)*<(!doctype html|html|head|body)\b", re.IGNORECASE | re.DOTALL)
# GitHub's JSON, the XML of S3 and Azure, and a gateway's one line. Each must be the whole body.
_ERROR = re.compile(
    rb"""\{\s*"(message|errors?|documentation_url|status|count|\$id)"\s*:.*\}
    | (<\?xml[^>]*>\s*)?<Error\b.*
    | (\d{3}:?\ )?(
        not\ found | forbidden | unauthorized | access\ denied | bad\ (gateway|credentials|request)
        | (internal\ )?server\ error | service\ unavailable | gateway\ time-?out | too\ many\ requests
        | upstream\ connect\ error | no\ healthy\ upstream | (api\ )?rate\ limit\ exceeded
        | you\ have\ exceeded\ a\ secondary
    )[^\n]*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class NoLogError(LogscanError):
    """`retry` says whether a later fetch may get the log."""

    def __init__(self, reason: str, retry: bool, too_large: bool = False) -> None:
        super().__init__(reason, retry, too_large)
        self.reason, self.retry, self.too_large = reason, retry, too_large
        self.exit_code = IncompleteError.exit_code if retry else LogscanError.exit_code

    def __str__(self) -> str:
        return self.reason


class _UnfinishedError(NoLogError):
    """No other source may be asked, since it would give a part of the log."""


class Downloader:
    """Reads URLs and tokens from the environment when it is made. Thread-safe.

    A pickled copy carries the tokens. Copies in one process share connections and rate limits.
    """

    def __init__(self) -> None:
        self._identity = uuid.uuid4().hex
        servers = {"bucket": LOG_BUCKET, "artifact bucket": ARTIFACT_BUCKET, **SERVICES}
        self._endpoints = {name: server.endpoint() for name, server in servers.items()}
        self._own_bucket = bool(LOG_BUCKET.configured_url())
        self._public_github = GITHUB.web_url().lower() == f"https://{GITHUB.public_host}"
        self._web_urls = {name: service.web_url() for name, service in SERVICES.items()}
        self._clients = _clients_of(self._identity)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_clients"}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self._clients = _clients_of(self._identity)

    def close(self) -> None:
        """Ends the downloads and rate-limit waits under way."""
        for client in list(self._clients.values()):
            client.close()

    def _client(self, endpoint: Endpoint) -> Client:
        key = endpoint.name, endpoint.url
        # Where two threads make one at once, setdefault gives both the same.
        return self._clients.get(key) or self._clients.setdefault(key, Client(endpoint))

    def download(self, job: Job, into: IO[bytes]) -> Job:
        """Writes the checked log, as received, to a seekable file. Returns the job with anything learnt."""
        if isinstance(job, LinkedLog):
            routes: list[Callable[[Any, IO[bytes]], Job]] = [self._from_link]
        else:
            routes = self._routes(job)
        failures = []
        for route in routes:
            try:
                return route(job, into)
            except _UnfinishedError:
                raise
            except NoLogError as error:
                failures.append(error)
            except TooLargeError as error:  # every source has the same log
                raise _too_large(str(error)) from None
            except UnusableError as error:
                failures.append(NoLogError(str(error), retry=False))
            except IncompleteError as error:
                failures.append(NoLogError(str(error), retry=True))
        raise NoLogError("; ".join(f.reason for f in failures), retry=any(f.retry for f in failures))

    def download_artifact(self, artifact: Artifact, into: IO[bytes]) -> None:
        """Writes the artifact as received, often a zip. Raises NoLogError, whose reason names it."""
        endpoint = self._endpoints["artifact bucket" if artifact.in_bucket else artifact.job.service or ""]

        def missing(why: str, *, retry: bool = False) -> NoLogError:
            return NoLogError(f"the artifact {artifact.name} {why}", retry)

        if artifact.state == "expired":
            raise missing(f"has expired on {endpoint.name}")
        if artifact.state == "failed":
            raise missing(f"failed to upload to {endpoint.name}")
        if artifact.state == "uploading":
            raise missing(f"was not fully uploaded to {endpoint.name}", retry=_is_recent(artifact.job))
        if (artifact.size or 0) > MAX_DOWNLOAD_BYTES:
            limit = f"the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB for a download"
            raise _too_large(f"the artifact {artifact.name} is larger than {limit}")
        needs_token = not artifact.in_bucket and SERVICES[artifact.job.service or ""].artifacts_need_token
        if needs_token and endpoint.token is None:
            raise missing(f"needs a token: {endpoint.token_advice}")
        check = functools.partial(_check_artifact, name=artifact.name, source=endpoint.name)
        try:
            self._client(endpoint).download(endpoint.url + artifact.path, into, check)
        except RefusedError as error:
            if error.status == 410:
                raise missing(f"has expired on {endpoint.name} (410)") from None
            if error.status == 404 or artifact.in_bucket:
                why = f"is not in {endpoint.name} ({error.status}): expired, deleted or never uploaded"
                raise missing(why, retry=_is_recent(artifact.job)) from None
            raise missing(f"was refused: {error}: {endpoint.token_advice}", retry=True) from None
        except TooLargeError as error:
            raise _too_large(f"the artifact {artifact.name} could not be downloaded: {error}") from None
        except (IncompleteError, UnusableError) as error:
            retry = isinstance(error, IncompleteError)
            raise missing(f"could not be downloaded: {error}", retry=retry) from None

    def _routes(self, job: Job) -> list[Callable[[Job, IO[bytes]], Job]]:
        """Where to ask for the log, in order.

        PyTorch's bucket has no rate limit, but asking it about another repository tells PyTorch that name.
        """
        if SERVICES[job.service or ""].has_public_log_pages and not job.conclusion:
            return [self._from_service, self._from_public_page]
        if job.service != GITHUB.name:
            return [self._from_service]
        if (job.repo or "").startswith("pytorch/") or LOG_BUCKET.holds(job.url or ""):
            return [self._from_bucket, self._from_service]
        if self._endpoints["github"].token:
            return [self._from_service, self._from_bucket] if self._own_bucket else [self._from_service]
        if self._own_bucket or self._public_github:
            return [self._from_bucket, self._from_service]
        return [self._from_service]

    def _from_link(self, job: LinkedLog, into: IO[bytes]) -> Job:
        scheme, host, port = origin(job.link) or ("", "", 0)
        host = f"[{host}]" if ":" in host else host
        endpoint = replace(self._endpoints["bucket"], name="the server", url=f"{scheme}://{host}:{port}")
        try:
            _download(self._client(endpoint), job.link, into)
        except TooLargeError:
            raise
        except LogscanError as error:
            raise NoLogError(f"{job.url}: {error}", retry=isinstance(error, IncompleteError)) from None
        return Job(job_id=job.job_id if has_own_id(job.job_id or "") else None, url=job.url)

    def _from_bucket(self, job: Job, into: IO[bytes]) -> Job:
        endpoint = self._endpoints["bucket"]
        url = endpoint.url + LOG_BUCKET.log_path(job.repo, job.job_id)
        try:
            headers = _download(self._client(endpoint), url, into)
        except RefusedError as error:
            # S3 says 403 for a missing key to those who may not list the bucket.
            raise NoLogError(f"not in the log bucket ({error.status})", retry=_is_recent(job)) from None
        return job.filled_from(Job(conclusion=headers.get("x-amz-meta-conclusion")))

    def _from_public_page(self, job: Job, into: IO[bytes]) -> Job:
        service = SERVICES[job.service or ""]
        name, url = f"{service.title}'s web site", self._web_urls[service.name]
        site = replace(self._endpoints["bucket"], name=name, url=url)
        try:
            path, headers = service.public_log(job, self._client(site))
            with closing(Client(replace(site, headers=headers))) as session:
                _download(session, url + path, into)
        except RefusedError as error:
            raise NoLogError(f"the build is not public ({error.status})", retry=False) from None
        return job

    def _from_service(self, job: Job, into: IO[bytes]) -> Job:
        service, endpoint = SERVICES[job.service or ""], self._endpoints[job.service or ""]
        if endpoint.token is None and service.logs_need_token:
            raise NoLogError(f"{endpoint.name} needs a token for logs: {endpoint.token_advice}", retry=False)
        api = service.api(self._client(endpoint))
        if job.conclusion is None:
            try:
                job = api.describe(job).filled_from(job)
            except RefusedError:
                pass  # a token may be allowed logs and nothing else
            else:
                if job.conclusion is None:
                    raise _UnfinishedError(
                        "the job is still running or queued, so its log is not whole", retry=True
                    )
        try:
            _download(api.client, endpoint.url + api.log_path(job), into)
        except RefusedError as error:
            raise _explain(error, endpoint, job) from None
        return job


@functools.lru_cache(maxsize=4)
def _clients_of(identity: str) -> dict[tuple[str, str], Client]:
    return {}


def _download(client: Client, url: str, into: IO[bytes]) -> Mapping[str, str]:
    return client.download(url, into, lambda body: _check_log(body, client.endpoint.name))


def _too_large(reason: str) -> NoLogError:
    advice = "Download it yourself, and read it with `logscan import`"
    return NoLogError(f"{reason}. {advice}", retry=False, too_large=True)


def _is_recent(job: Job) -> bool:
    return job.time is not None and datetime.now(UTC) - job.time < _STILL_ARRIVING


def _explain(error: RefusedError, endpoint: Endpoint, job: Job) -> NoLogError:
    if error.status == 410:  # whose message is a misleading "Server Error"
        return NoLogError(f"the log has expired on {endpoint.name} (410)", retry=False)
    if error.status != 404:
        # The log may well be there, so a scheduled fetch must not look successful.
        return NoLogError(f"{error}: {endpoint.token_advice}", retry=True)
    if job.conclusion is None:
        return NoLogError(f"{endpoint.name} knows no such job in {job.repo} (404)", retry=False)
    if job.conclusion not in ("success", "failure"):
        return NoLogError(f"the job ended as {job.conclusion}, and left no log (404)", retry=False)
    if _is_recent(job):
        return NoLogError(f"{endpoint.name} has not written the log yet (404)", retry=True)
    return NoLogError(f"{endpoint.name} has no log for it (404): deleted, or never written", retry=False)


def _check_log(body: IO[bytes], source: str) -> None:
    """Raises unless `body` is a whole log. Size is no test: a job that failed early has a short log."""
    head, size = b"", 0
    try:
        for chunk in inflate(body):
            head += chunk[: _HEAD_BYTES - len(head)]
            size += len(chunk)
    except DamagedError as error:
        raise TransientError(f"{source} sent a damaged log: {error}") from None
    except LogscanError as error:
        raise TooLargeError(f"{source} sent a log that is too large: {error}") from None
    text = head.removeprefix(b"\xef\xbb\xbf").strip()
    if _WEB_PAGE.match(text):
        raise TransientError(f"{source} sent a web page instead of the log")
    if size == len(head) and not text:
        raise UnusableError(f"{source} holds an empty log")
    if size == len(head) and _ERROR.fullmatch(text):
        raise UnusableError(f"{source} holds an error message in the log's place")


def _check_artifact(body: IO[bytes], name: str, source: str) -> None:
    """Raises for a cut-off zip or a gateway's page, which a retry may mend."""
    body.seek(0)
    head = body.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(body):
        raise TransientError(f"{source} sent a cut-off zip")
    if _WEB_PAGE.match(head.strip()) and not name.lower().endswith((".html", ".htm")):
        raise TransientError(f"{source} sent a web page instead")
