"""A server's address, token and time-out, as the environment gives them."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ..core.errors import LogscanError
from .urls import origin

# GitHub gives up on a request after 10 s, so a healthy answer starts sooner than this.
DEFAULT_TIMEOUT_S = 15.0


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A server's settings, fixed for the life of a client."""

    name: str  # as messages call it
    url: str
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    token: str | None = field(default=None, repr=False)
    token_header: str = "Authorization"
    token_advice: str = ""  # how to give a token that works
    server_seconds_per_minute: float | None = None

    @property
    def credentials(self) -> dict[str, str]:
        if self.token is None:
            return {}
        bearer = self.token_header == "Authorization"
        return {self.token_header: f"Bearer {self.token}" if bearer else self.token}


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

    def endpoint(self) -> Endpoint:
        return Endpoint(
            name=self.title,
            url=self.url(),
            timeout=timeout_setting(),
            headers=self.headers,
            token=self.token(),
            token_header=self.token_header,
            token_advice=self.token_advice,
            server_seconds_per_minute=self.server_seconds_per_minute,
        )


def timeout_setting() -> float:
    try:
        seconds = float(os.environ.get("LOGSCAN_TIMEOUT") or DEFAULT_TIMEOUT_S)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise LogscanError("LOGSCAN_TIMEOUT must be a number of seconds, above 0 and at most 3600.")
    return seconds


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
