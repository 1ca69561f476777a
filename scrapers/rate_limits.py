"""How long a response asks its client to wait. Headers are looked up in lower case."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

UNSTATED_WAIT_S = 60.0  # GitHub's rule for a limit that names no time
_LONGEST_WAIT_S = 7 * 86400.0
# GitHub's, Buildkite's and GitLab's, and Buildkite's for each user.
_QUOTAS = ("x-ratelimit-", "ratelimit-", "ratelimit-user-")


def quota_left(headers: Mapping[str, str]) -> int | None:
    counts = (headers.get(f"{quota}remaining", "").strip() for quota in _QUOTAS)
    return min((int(count) for count in counts if re.fullmatch(r"[0-9]{1,12}", count)), default=None)


def wait_for_quota(headers: Mapping[str, str]) -> float | None:
    """Seconds until a spent quota is renewed; None while some is left."""
    waits = [
        _seconds_until(headers.get(f"{quota}reset", ""), headers)
        for quota in _QUOTAS
        if headers.get(f"{quota}remaining", "").strip() == "0"
    ]
    return max((UNSTATED_WAIT_S if wait is None else wait for wait in waits), default=None)


def wait_after_refusal(status: int, headers: Mapping[str, str], message: str) -> float | None:
    """Seconds to wait, if this error response is a rate limit rather than another failure."""
    asked = _seconds_until(headers.get("retry-after", ""), headers)
    if status not in (403, 429):
        return asked if status == 503 else None
    if asked is None:
        asked = wait_for_quota(headers)
    if asked is None and (status == 429 or re.search(r"rate limit|abuse detection", message, re.IGNORECASE)):
        return UNSTATED_WAIT_S
    return asked


def _seconds_until(text: str, headers: Mapping[str, str]) -> float | None:
    """Reads seconds to wait, epoch seconds or an HTTP date."""
    value = float(text) if re.fullmatch(r"\s*[0-9]+(\.[0-9]*)?\s*", text) else _epoch(text)
    if value is None:
        return None
    if value > 1e9:
        # By the server's clock, since ours may be wrong. Its times are cut to whole seconds.
        value = max(value - (_epoch(headers.get("date", "")) or time.time()), 0) + 1
    return min(value, _LONGEST_WAIT_S)


def _epoch(http_date: str) -> float | None:
    try:
        return parsedate_to_datetime(http_date).timestamp()
    except (ValueError, OverflowError):
        return None
