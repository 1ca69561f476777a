"""The one HTTP client: pages, downloads, writes, redirects, and where a token may go.

The libraries' error messages quote URLs, which may be signed, so this module writes its own.
"""

import http.client
import io
import json
import logging
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar, overload
from urllib.parse import urlencode, urljoin, urlsplit

import requests
import urllib3

from .. import __version__
from ..core.decompress import DamagedError, inflate
from ..core.errors import IncompleteError, LogscanError
from .endpoints import Endpoint
from .http_errors import (
    NotSentError,
    RateLimitedError,
    RefusedError,
    ServerError,
    StalledError,
    TooLargeError,
    TransientError,
    UnknownOutcomeError,
    UnusableError,
)
from .retries import Retries, ServerTime, quota_left, wait_after_refusal, wait_for_quota
from .transport import Transport
from .urls import origin

T = TypeVar("T")

MAX_REDIRECTS = 5
MAX_JSON_BYTES = 64 << 20
MAX_DOWNLOAD_BYTES = 512 << 20
_BYTES_IN_MEMORY = 8 << 20  # a larger body goes to a temporary file
_READS = ("GET", "HEAD")

_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError, http.client.HTTPException)
_UNEXPECTED_JSON = (
    LogscanError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    OverflowError,
)

log = logging.getLogger(__name__)


class Client:
    """Talks to one endpoint, from any number of threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._transport = Transport()
        self._closed = threading.Event()
        self._retries = Retries(endpoint, self._closed)
        self.quota: int | None = None  # requests left, where the service says
        budget = endpoint.server_seconds_per_minute
        self._server_time = ServerTime(budget) if budget else None

    def close(self) -> None:
        """Ends every wait and download at once."""
        self._closed.set()
        self._transport.close()

    def json(self, path: str, read: Callable[[Any], T]) -> T:
        return self._page(self.endpoint.url + path, read, retry_5xx=True)[0]

    def pages(
        self,
        path: str,
        params: Mapping[str, object],
        read: Callable[[Any], T],
        *,
        limit: int,
        retry_5xx: bool = True,
        keep_path: bool = False,
    ) -> Iterator[T]:
        """Follows Link headers. `read` converts a page's JSON, and fails on any other shape.

        With `keep_path` only a link's query is used, for servers that do not know their own address.
        """
        url: str | None = f"{self.endpoint.url}{path}?{urlencode(params, doseq=True)}"
        seen: set[str] = set()
        page = previous = None
        while url:
            if url in seen or len(seen) == limit or (page is not None and page == previous):
                raise self._endless(len(seen), limit)
            seen.add(url)
            previous = page
            page, url = self._page(url, read, retry_5xx)
            if url and keep_path:
                url = f"{self.endpoint.url}{path}?{urlsplit(url).query}"
            yield page

    def numbered_pages(
        self, path: str, params: Mapping[str, object], read: Callable[[Any], list[T]], *, limit: int
    ) -> Iterator[list[T]]:
        """Asks for page after page until one is empty, as Gitea needs. A server may cut the pages' size."""
        for number in range(1, limit + 1):
            if not (page := self.json(f"{path}?{urlencode({**params, 'limit': 50, 'page': number})}", read)):
                return
            yield page
        raise self._endless(limit, limit)

    def _endless(self, pages: int, limit: int) -> IncompleteError:
        why = f"is longer than the limit of {limit:,} pages" if pages == limit else "repeats itself"
        return IncompleteError(f"{self.endpoint.name}'s list had not ended after {pages:,} pages: it {why}")

    @overload
    def write(self, method: str, path: str, message: object, read: Callable[[Any], T]) -> T: ...
    @overload
    def write(self, method: str, path: str, message: object, read: None) -> None: ...
    def write(self, method: str, path: str, message: object, read: Callable[[Any], T] | None) -> T | None:
        """Sends JSON, and sends it again only after a rate limit. `read` converts the answer.

        Raises UnknownOutcomeError where the server may have acted, and TransientError where it cannot have.
        """

        def attempt() -> T | None:
            with SpooledTemporaryFile(_BYTES_IN_MEMORY) as body:
                try:
                    self._request(method, self.endpoint.url + path, body, MAX_JSON_BYTES, message)
                except NotSentError:
                    raise
                except (TransientError, UnusableError) as error:
                    raise UnknownOutcomeError(str(error), isinstance(error, ServerError)) from None
                try:
                    return read(_decode(body)) if read else None
                except _UNEXPECTED_JSON:
                    raise UnknownOutcomeError(
                        f"{self.endpoint.name} sent an unexpected answer", False
                    ) from None

        return self._retries.run(attempt, retry_5xx=False)

    def download(
        self, url: str, into: IO[bytes], check: Callable[[IO[bytes]], None], limit: int | None = None
    ) -> Mapping[str, str]:
        """Writes a body as received, once it has passed `check`, and returns its headers."""

        def attempt() -> Mapping[str, str]:
            with SpooledTemporaryFile(_BYTES_IN_MEMORY) as body:
                response = self._request("GET", url, body, limit or MAX_DOWNLOAD_BYTES)
                check(body)
                body.seek(0)
                shutil.copyfileobj(body, into, 1 << 20)
            return response.headers

        return self._retries.run(attempt, retry_5xx=True)

    def head(self, url: str) -> Mapping[str, str]:
        """The headers that a download would have."""
        return self._retries.run(lambda: self._request("HEAD", url, io.BytesIO(), 0).headers, retry_5xx=True)

    def _page(self, url: str, read: Callable[[Any], T], retry_5xx: bool) -> tuple[T, str | None]:
        def attempt() -> tuple[T, str | None]:
            with SpooledTemporaryFile(_BYTES_IN_MEMORY) as body:
                response = self._request("GET", url, body, MAX_JSON_BYTES)
                try:
                    following = response.links.get("next", {}).get("url")
                    return read(_decode(body)), following and urljoin(response.url, following)
                except TooLargeError:
                    raise
                except _UNEXPECTED_JSON:
                    page = "html" in response.headers.get("content-type", "")
                    sent = "a web page instead of JSON" if page else "something other than the expected JSON"
                    raise TransientError(f"{self.endpoint.name} at {_host(url)} sent {sent}") from None

        return self._retries.run(attempt, retry_5xx)

    def _request(
        self, method: str, url: str, into: IO[bytes], limit: int, message: object = None
    ) -> requests.Response:
        home = origin(self.endpoint.url)
        trusted = True
        for _ in range(MAX_REDIRECTS + 1):
            if (here := origin(url)) is None or (home and home[0] == "https" and here[0] == "http"):
                raise TransientError(f"{self.endpoint.name} pointed to an unsafe or malformed address")
            trusted = trusted and here == home
            if method not in _READS and not trusted:
                raise RefusedError(
                    f"{self.endpoint.name} pointed to another server, which gets no write", 307
                )
            response = self._exchange(method, url, message, trusted, into, limit)
            if not response.is_redirect:
                self._raise_for_status(method, response, into, trusted)
                return response
            if method in _READS:
                # A renamed repository moves for good, within the API. Any other redirect leads to storage.
                trusted = trusted and response.is_permanent_redirect
            elif response.status_code not in (301, 307, 308):
                raise RefusedError(f"{self.endpoint.name} answered with a redirect", response.status_code)
            try:
                url = urljoin(url, response.headers["location"])
            except ValueError:
                url = ""
        raise TransientError(f"{self.endpoint.name} redirects in a loop")

    def _exchange(
        self, method: str, url: str, message: object, trusted: bool, into: IO[bytes], limit: int
    ) -> requests.Response:
        headers = {"User-Agent": f"logscan/{__version__}", "Accept-Encoding": "gzip"}
        if trusted:
            headers |= {**self.endpoint.headers, **self.endpoint.credentials}
        where = f"{self.endpoint.name} at {_host(url)}"
        into.seek(0)
        into.truncate()
        try:
            with self._within_server_time() if trusted else nullcontext():
                response = self._transport.request(method, url, headers, message, self.endpoint.timeout)
        except (*_NETWORK_ERRORS, OSError, ValueError) as error:
            raise _explain(error, where) from None
        with response:
            if trusted:
                self.quota = quota_left(response.headers)
                if (wait := wait_for_quota(response.headers)) is not None:
                    self._retries.hold(wait)
            is_error = response.status_code >= 300
            if is_error:
                limit = 1 << 20
            elif method == "GET" and (response.raw.length_remaining or 0) > limit:
                raise TooLargeError(f"{where} has a file larger than the limit of {limit >> 20} MiB")
            try:
                while chunk := response.raw.read1(1 << 20, decode_content=False):
                    if self._closed.is_set():
                        raise IncompleteError("the fetch was interrupted")
                    if into.tell() + len(chunk) > limit:
                        error_type = StalledError if is_error else TooLargeError
                        raise error_type(f"{where} sent more than the limit of {limit >> 20} MiB")
                    into.write(chunk)
            except _NETWORK_ERRORS as error:
                raise _explain(error, where) from None
        return response

    @contextmanager
    def _within_server_time(self) -> Iterator[None]:
        if self._server_time is None:
            yield
            return
        while not self._server_time.try_start():
            log.info(f"Slowing down to stay within {self.endpoint.name}'s limit on server time.")
            if self._closed.wait(0.5):
                raise IncompleteError("the fetch was interrupted")
        started = time.monotonic()
        try:
            yield
        finally:
            self._server_time.finish(time.monotonic() - started)

    def _raise_for_status(
        self, method: str, response: requests.Response, body: IO[bytes], trusted: bool
    ) -> None:
        status = response.status_code
        if status == 200 or (method not in _READS and 200 < status < 300):
            return
        message = self._message_in(body) if trusted else ""
        if (wait := wait_after_refusal(status, response.headers, message)) is not None:
            self._retries.hold(max(wait, 1))
            if method in _READS or status < 500:  # a write may have got through before a 503
                raise RateLimitedError
        who = self.endpoint.name if trusted else f"{self.endpoint.name}'s storage"
        answered = f"{who} answered {status}" + (message and f" ({message})")
        if status >= 500:
            raise ServerError(answered)
        if not trusted and status in (401, 403) and not urlsplit(response.url).query:
            raise UnusableError(
                f"{self.endpoint.name} points to {_host(response.url)} with no signature, and that storage "
                f"is private ({status}). Copy the file from there with your own credentials, and import it"
            )
        # A signed address lasts a minute, and a retry asks for a new one.
        if status < 400 or status == 408 or (not trusted and status not in (404, 410)):
            raise TransientError(answered)
        raise RefusedError(answered, status)

    def _message_in(self, body: IO[bytes]) -> str:
        """What an error says, without anything secret that it may repeat."""
        body.seek(0)
        if code := re.fullmatch(rb"[a-z]+(_[a-z]+){1,6}", body.read(80)):  # Slack's, such as no_service
            return code[0].decode()
        with suppress(*_UNEXPECTED_JSON):
            message = str(_decode(body)["message"])
            if self.endpoint.token:
                message = message.replace(self.endpoint.token, "***")
            return " ".join(re.sub(r"\?\S+", "", message).split())[:200]
        return ""


def _decode(body: IO[bytes]) -> Any:
    try:
        return json.loads(b"".join(inflate(body, MAX_JSON_BYTES)))
    except DamagedError:
        raise
    except LogscanError:
        raise TooLargeError(f"a page of JSON expands past the limit of {MAX_JSON_BYTES >> 20} MiB") from None


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _explain(error: BaseException, where: str) -> TransientError:
    reasons = [getattr(cause, "reason", None) for cause in error.args]
    if any(isinstance(reason, urllib3.exceptions.NewConnectionError) for reason in reasons):
        return NotSentError(f"{where} cannot be reached")
    if isinstance(error, requests.Timeout | urllib3.exceptions.ReadTimeoutError):
        return StalledError(f"{where} timed out (LOGSCAN_TIMEOUT allows longer)")
    if isinstance(error, requests.exceptions.SSLError):
        return TransientError(f"{where} failed its TLS check (REQUESTS_CA_BUNDLE names other certificates)")
    if isinstance(error, requests.exceptions.ProxyError):
        return TransientError(f"{where} cannot be reached through the proxy")
    if any(isinstance(cause, urllib3.exceptions.ProtocolError) for cause in (error, *error.args)):
        return TransientError(f"{where} broke off its answer")
    return TransientError(f"{where} cannot be reached")
