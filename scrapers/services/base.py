"""What every service states about itself."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import urlsplit

from ...core.errors import LogscanError
from .urls import origin, without_secrets

# Parts of the patterns for a job's URL. Python and Polars both read them, so they have no lookaround.
HOST = r"^https?://[^/\s]+"
REPO = r"(?P<repo>[\w.-]+/[\w.-]+)"
JOB_ID = r"(?P<job_id>[0-9]+)"
END = r"/?(?:[?#].*)?$"

NAME_PART = r"(?!\.+(?:/|$))[\w.-]+"  # of a repository's name; not "." or ".."


class Server:
    """An address and a token, read from the environment on each use."""

    title: ClassVar[str]  # as messages call it
    url_variable: ClassVar[str]
    default_url: ClassVar[str]
    api_path: ClassVar[str] = ""  # which users may add to the URL or leave out
    headers: ClassVar[Mapping[str, str]] = {}
    token_variables: ClassVar[tuple[str, ...]] = ()
    token_header: ClassVar[str] = "Authorization"
    token_advice: ClassVar[str] = ""  # how to give a token that can read
    server_seconds_per_minute: ClassVar[float | None] = None  # a limit on the time spent answering

    def configured_url(self) -> str:
        """Unchecked, and empty where the default applies."""
        return setting(self.url_variable).rstrip("/")

    def url(self) -> str:
        url = self.configured_url() or self.default_url
        if origin(url) is None or re.search(r"[?#@]", url):
            raise LogscanError(
                f"{self.url_variable} must be an http(s) URL with no password or query, "
                f"such as {self.default_url}."
            )
        return url.removesuffix(self.api_path) + self.api_path

    def token(self) -> str | None:
        return first_token(*self.token_variables)


class Service(Server, ABC):
    """A CI service: a server whose repositories have jobs."""

    name: ClassVar[str]  # as --service and stored jobs call it
    public_host: ClassVar[str]
    repo_pattern: ClassVar[str] = f"{NAME_PART}/{NAME_PART}"
    repo_example: ClassVar[str] = "OWNER/NAME"
    has_workflows: ClassVar[bool] = False

    @abstractmethod
    def job_url_patterns(self) -> list[str]:
        """Regexes for the URLs of a job or its log, with the groups `repo` and `job_id`."""

    @abstractmethod
    def job_url(self, repo: str, job_id: str) -> str:
        """Where to find a job of which only the id is known."""

    def web_url(self) -> str:
        """Where the web pages are: https://github.com for https://api.github.com."""
        return re.sub(r"(?i)(?<=://)api\.", "", self.url().removesuffix(self.api_path), count=1)

    def is_own_host(self, host: str) -> bool:
        hosts = (self.public_host, urlsplit(self.web_url()).hostname, urlsplit(self.url()).hostname)
        return host in hosts or re.sub(r"^(api|www)\.", "", host) in hosts

    def checked_repo(self, repo: str | None) -> str:
        if repo is None:
            raise LogscanError(f"{self.name} needs a repository. Add --repo {self.repo_example}.")
        if not re.fullmatch(self.repo_pattern, repo, re.ASCII):
            raise LogscanError(
                f"{without_secrets(repo)!r} is not a repository on {self.name}. "
                f"Write it as {self.repo_example}."
            )
        return repo

    def host_pattern(self) -> str:
        """Any host, and the folder that a self-hosted server may be installed under."""
        folder = re.sub(r"^\w+://[^/]*", "", self.configured_url()).removesuffix(self.api_path)
        return f"{HOST}(?:{re.escape(folder)})?" if re.fullmatch(r"/[\w./-]+", folder) else HOST


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def is_token(text: str) -> bool:
    return re.fullmatch(r"[!-~]+", text) is not None


def first_token(*variables: str) -> str | None:
    for variable in variables:
        if token := setting(variable):
            if not is_token(token):
                raise LogscanError(f"{variable} holds spaces or characters that no token has. Set it again.")
            return token
    return None
