"""One request over a reused connection, ended by the clock however the server behaves.

A socket's time-out restarts with every byte, so on its own it never ends a slow drip. This module
uses requests' adapter without a Session, which leaves out .netrc, cookies and automatic redirects.
"""

import functools
import http.client
import io
import ipaddress
import os
import socket
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

SLOWEST_BYTES_PER_S = 8 << 10  # averaged over a response, after one time-out's grace
DEADLINE_IN_TIMEOUTS = 8  # for one whole response
_KEPT_CONNECTIONS = 64


class _PacedReader(io.RawIOBase):
    def __init__(self, source: io.RawIOBase, timeout: float) -> None:
        self._source = source
        self._due = time.monotonic() + timeout
        self._deadline = time.monotonic() + timeout * DEADLINE_IN_TIMEOUTS

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        size = self._source.readinto(buffer)
        self._due += (size or 0) / SLOWEST_BYTES_PER_S
        if time.monotonic() > min(self._due, self._deadline):
            raise TimeoutError
        return size

    def close(self) -> None:
        self._source.close()
        super().close()


class _PacedResponse(http.client.HTTPResponse):
    """Paces the headers as well as the body."""

    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        source: Any = self.fp.detach()
        self.fp = io.BufferedReader(_PacedReader(source, sock.gettimeout() or 0))


@functools.cache
def _paced(connection: type) -> type:
    return type(connection.__name__, (connection,), {"response_class": _PacedResponse})


class Transport(HTTPAdapter):
    """Thread-safe."""

    def __init__(self) -> None:
        super().__init__(pool_maxsize=_KEPT_CONNECTIONS)

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        pool.ConnectionCls = _paced(type(pool).ConnectionCls)
        return pool

    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: object, timeout: float
    ) -> requests.Response:
        """Sends `body` as JSON, unless it is None. Returns the response, with its body still to be read."""
        return self.send(
            requests.Request(method, url, headers=dict(headers), json=body).prepare(),
            stream=True,
            timeout=timeout,
            verify=os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True,
            proxies={} if _is_loopback(urlsplit(url).hostname or "") else get_environ_proxies(url),
        )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
