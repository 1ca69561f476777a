"""A server's settings, fixed for the life of a client."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..core.errors import LogscanError
from .services.base import Server

# GitHub gives up on a request after 10 s, so a healthy answer starts sooner than this.
DEFAULT_TIMEOUT_S = 15.0


@dataclass(frozen=True, kw_only=True)
class Endpoint:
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


def endpoint_of(server: Server) -> Endpoint:
    return Endpoint(
        name=server.title,
        url=server.url(),
        timeout=timeout_setting(),
        headers=server.headers,
        token=server.token(),
        token_header=server.token_header,
        token_advice=server.token_advice,
        server_seconds_per_minute=server.server_seconds_per_minute,
    )


def timeout_setting() -> float:
    try:
        seconds = float(os.environ.get("LOGSCAN_TIMEOUT") or DEFAULT_TIMEOUT_S)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise LogscanError("LOGSCAN_TIMEOUT must be a number of seconds, above 0 and at most 3600.")
    return seconds
