"""Reads a package index's pages (PEP 503), and asks for files' sizes."""

import io
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import IO, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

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
    url: str
    has_metadata: bool  # beside it (PEP 658), so that its dependencies can be learnt without it
    yanked: bool


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


class Indexes:
    """Asks for each page once."""

    def __init__(self) -> None:
        self._pages: dict[str, list[dict[str, str | None]]] = {}

    def wheels(self, index: str, package: str, python: Interpreter) -> list[Wheel]:
        """Those that this interpreter can install, oldest first. Empty if the index lacks the package."""
        page = f"{index}/{package}/"
        if page not in self._pages:
            self._pages[page] = _links(page)
        found = (_wheel(page, link, python) for link in self._pages[page])
        return sorted(filter(None, found), key=lambda wheel: wheel.version)

    def releases(self, index: str, package: str, python: Interpreter) -> list[Version]:
        usable = (w.version for w in self.wheels(index, package, python) if not w.yanked)
        return list(dict.fromkeys(version for version in usable if not version.is_prerelease))


def _client(url: str, name: str, least_timeout: float = 0) -> Client:
    return Client(Endpoint(name=name, url=url, timeout=max(timeout_setting(), least_timeout)))


def _links(page: str) -> list[dict[str, str | None]]:
    body, links = io.BytesIO(), _Links()
    with closing(_client(page, "the package index")) as client:
        try:
            client.download(page, body, lambda _: None)
        except RefusedError as error:
            if error.status in _ABSENT:
                return []
            raise
    body.seek(0)
    links.feed(b"".join(inflate(body)).decode(errors="replace"))
    return links.found


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def _wheel(page: str, link: Mapping[str, str | None], python: Interpreter) -> Wheel | None:
    try:
        url = urljoin(page, link.get("href") or "")
        _, version, _, tags = parse_wheel_filename(file_name(url))
        pythons = SpecifierSet(link.get("data-requires-python") or "")
    except (InvalidWheelFilename, InvalidSpecifier, ValueError):
        return None
    if not (python.accepts(tags) and pythons.contains(f"{python.name}.99")):
        return None
    has_metadata = "data-core-metadata" in link or "data-dist-info-metadata" in link
    return Wheel(version, url, has_metadata, "data-yanked" in link)


@dataclass(frozen=True)
class RemoteFile:
    size: int | None
    in_parts: bool  # the server sends byte ranges


def look_at(url: str) -> RemoteFile | None:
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
        return (look_at(url) or RemoteFile(None, False)).size
    except LogscanError:
        return None


def download(url: str, into: IO[bytes]) -> None:
    with closing(_client(url, "the file server", _SLOW_DOWNLOAD_S)) as client:
        client.download(url, into, lambda _: None, limit=_LARGEST_BUILD)
