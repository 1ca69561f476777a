"""Checks on URLs that may hold a secret."""

import re
from urllib.parse import urlsplit

from ..core.masking import masked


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
    """The URL masked, and without its user and its query, so that what is left still opens as a link."""
    return masked(re.sub(r"(?<=://)[^/?#]*@|\?[^#]*", "", url))
