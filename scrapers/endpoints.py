"""Where each service is and which token it takes, from the environment."""

import math
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..errors import LogscanError
from ..job_urls import BUCKET

# GitHub gives up on a request after 10 s, so a healthy answer starts sooner than this.
DEFAULT_TIMEOUT_S = 15.0

# The variable that names each service's URL, its default, and a suffix that users may add or omit.
_URLS = {
    "github": ("GITHUB_API_URL", "https://api.github.com", ""),
    "buildkite": ("LOGSCAN_BUILDKITE_URL", "https://api.buildkite.com", "/v2"),
    "gitlab": ("LOGSCAN_GITLAB_URL", "https://gitlab.com", "/api/v4"),
    "bucket": ("LOGSCAN_LOG_URL", BUCKET, ""),
}


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    name: str  # as messages call it
    url: str
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    token: str | None = field(default=None, repr=False)
    token_header: str = "Authorization"
    token_advice: str = ""  # how to give a token that works

    @property
    def credentials(self) -> dict[str, str]:
        if self.token is None:
            return {}
        bearer = self.token_header == "Authorization"
        return {self.token_header: f"Bearer {self.token}" if bearer else self.token}


def url_variable(service: str) -> str:
    return _URLS[service][0]


def base_url(service: str) -> str:
    variable, default, suffix = _URLS[service]
    url = os.environ.get(variable, "").strip().rstrip("/") or default
    if origin(url) is None or re.search(r"[?#@]", url):
        raise LogscanError(f"{variable} must be an http(s) URL with no password or query, such as {default}.")
    return url.removesuffix(suffix) + suffix


def web_host(service: str) -> str:
    """The host of the service's web pages: github.com for api.github.com."""
    return urlsplit(base_url(service)).netloc.lower().removeprefix("api.")


def origin(url: str) -> tuple[str, str, int] | None:
    """An http(s) URL's scheme, host and port; None for anything else."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 0)
    except ValueError:
        return None
    # HTTP libraries disagree on where a host with a backslash ends.
    if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in parts.netloc:
        return None
    return parts.scheme, parts.hostname, port


def without_secrets(url: str) -> str:
    """The URL without its password and its query, where a signature would be."""
    return re.sub(r"(?<=://)[^/?#]*@|\?[^#]*", "", url)


def endpoint_of(service: str) -> Endpoint:
    url, timeout = base_url(service), _timeout()
    if service == "github":
        return Endpoint(
            name="GitHub",
            url=url,
            timeout=timeout,
            headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
            token=_token("GH_TOKEN", "GITHUB_TOKEN") or _gh_login(web_host(service)),
            token_advice="set GH_TOKEN to a valid token, or run `gh auth login`",
        )
    if service == "buildkite":
        return Endpoint(
            name="Buildkite",
            url=url,
            timeout=timeout,
            token=_token("BUILDKITE_API_TOKEN", "BUILDKITE_TOKEN"),
            token_advice="set BUILDKITE_API_TOKEN to a token with read_builds and read_build_logs",
        )
    if service == "gitlab":
        return Endpoint(
            name="GitLab",
            url=url,
            timeout=timeout,
            token=_token("GITLAB_TOKEN"),
            token_header="PRIVATE-TOKEN",
            token_advice="set GITLAB_TOKEN to a token with read_api",
        )
    return Endpoint(name="the log bucket", url=url, timeout=timeout)


def _timeout() -> float:
    try:
        seconds = float(os.environ.get("LOGSCAN_TIMEOUT") or DEFAULT_TIMEOUT_S)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise LogscanError("LOGSCAN_TIMEOUT must be a number of seconds, above 0 and at most 3600.")
    return seconds


def _is_token(text: str) -> bool:
    return re.fullmatch(r"[!-~]+", text) is not None


def _token(*variables: str) -> str | None:
    for variable in variables:
        if token := os.environ.get(variable, "").strip():
            if not _is_token(token):
                raise LogscanError(f"{variable} holds spaces or characters that no token has. Set it again.")
            return token
    return None


def _gh_login(host: str) -> str | None:
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    token = done.stdout.decode(errors="replace").strip()
    return token if _is_token(token) else None
