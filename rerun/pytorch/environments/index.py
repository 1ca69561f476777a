"""Where packages and sources come from, the wheels that an index lists, and the sizes of files."""

import io
import os
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import IO, NamedTuple

from packaging.version import Version
from unearth import Link
from unearth.collector import IndexPage, parse_html_page
from unearth.evaluator import Evaluator

from ....core.decompress import inflate
from ....core.errors import LogscanError
from ....scrapers.client import Client
from ....scrapers.endpoints import Endpoint, timeout_setting
from ....scrapers.http_errors import RefusedError
from ....scrapers.urls import origin
from .machine import Interpreter


class Address(NamedTuple):
    variable: str
    default: str
    inherits: tuple[str, ...] = ()  # other tools' variables, used where ours is not set

    def get(self) -> str:
        inherited = (os.environ.get(name, "").strip() for name in self.inherits)
        chosen = os.environ.get(self.variable, "").strip() or next(filter(origin, inherited), self.default)
        return chosen.rstrip("/")

    def url(self) -> str:
        if origin(url := self.get()) is None:
            raise LogscanError(f"{self.variable} must be an http(s) URL, such as {self.default}.")
        return url


PACKAGE_INDEX = Address(
    "LOGSCAN_PACKAGE_INDEX", "https://pypi.org/simple", ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
)
NIGHTLY_INDEX = Address("LOGSCAN_NIGHTLY_INDEX", "https://download.pytorch.org/whl/nightly")
# It holds an index for each variant of a release: cpu, cu130 and so on.
VARIANT_INDEXES = Address("LOGSCAN_TORCH_INDEX", "https://download.pytorch.org/whl")
TORCH_REMOTE = Address("LOGSCAN_TORCH_REMOTE", "https://github.com/pytorch/pytorch.git")
TORCHBENCH_REMOTE = Address("LOGSCAN_TORCHBENCH_REMOTE", "https://github.com/pytorch/benchmark.git")


# S3, which serves PyTorch's indexes and CI's builds, answers 403 for a missing file too.
_ABSENT = (403, 404, 410)
_LARGEST_BUILD = 8 << 30
_SLOW_DOWNLOAD_S = 300.0  # the client allows a whole response several times this


@dataclass(frozen=True)
class Wheel:
    version: Version
    link: Link


class Indexes:
    """Reads each page once."""

    def __init__(self) -> None:
        self.wheels = cache(_wheels)

    def nightlies(self, package: str, python: Interpreter) -> list[Wheel]:
        return [w for w in self.wheels(NIGHTLY_INDEX.url(), package, python) if w.version.is_devrelease]

    def releases(self, package: str, python: Interpreter) -> list[Version]:
        usable = (
            w.version for w in self.wheels(PACKAGE_INDEX.url(), package, python) if not w.link.is_yanked
        )
        return list(dict.fromkeys(version for version in usable if not version.is_prerelease))


def _wheels(index: str, package: str, python: Interpreter) -> list[Wheel]:
    """The wheels that this interpreter can install, oldest first. Empty if the index lacks the package."""
    url, body = f"{index}/{package}/", io.BytesIO()
    # Not unearth's own client, which would report an index that is down as one that lists nothing.
    with closing(_client(url, "the package index")) as client:
        try:
            client.download(url, body, lambda _: None)
        except RefusedError as error:
            if error.status in _ABSENT:
                return []
            raise
    body.seek(0)
    links = parse_html_page(IndexPage(Link(url), b"".join(inflate(body)), "latin-1", "text/html"))
    evaluator = Evaluator(package, python.target, allow_yanked=True)
    found = filter(None, (evaluator.evaluate_link(link) for link in links if link.is_wheel))
    return sorted((Wheel(Version(str(one.version)), one.link) for one in found), key=lambda w: w.version)


def _client(url: str, name: str, least_timeout: float = 0) -> Client:
    return Client(Endpoint(name=name, url=url, timeout=max(timeout_setting(), least_timeout)))


@dataclass(frozen=True)
class RemoteFile:
    size: int | None
    serves_ranges: bool


def probe(url: str) -> RemoteFile | None:
    """None if there is no such file."""
    with closing(_client(url, "the file server")) as client:
        try:
            headers = client.head(url.partition("#")[0])
        except RefusedError as error:
            return None if error.status in _ABSENT else RemoteFile(None, False)
    length = headers.get("content-length", "")
    return RemoteFile(int(length) if length.isdigit() else None, headers.get("accept-ranges") == "bytes")


def size_of(url: str) -> int | None:
    try:
        return (probe(url) or RemoteFile(None, False)).size
    except LogscanError:
        return None


def download(url: str, into: IO[bytes]) -> None:
    with closing(_client(url, "the file server", _SLOW_DOWNLOAD_S)) as client:
        client.download(url, into, lambda _: None, limit=_LARGEST_BUILD)
