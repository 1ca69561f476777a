"""A server's rate limits: the waits that its headers ask for, and GitHub's limit on server time."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from itertools import islice

UNSTATED_WAIT_S = 60.0  # GitHub's rule for a limit that names no time
_LONGEST_WAIT_S = 7 * 86400.0
# Prefixes of headers: GitHub's; Buildkite's and GitLab's; and Buildkite's for each user.
_QUOTAS = ("x-ratelimit-", "ratelimit-", "ratelimit-user-")

_WINDOW_S = 60.0
_RECENT = 32  # a request is expected to take as long as the slowest of this many before it
_SHARE_USED = 0.9  # the rest allows for requests that take longer than those before them
_LONGEST_REQUEST_S = 10.0  # GitHub ends a request after this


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


class ServerTime:
    """Keeps within a limit on the time that a server spends answering. Thread-safe.

    The time until a response starts stands for the server's time, as GitHub advises.
    """

    def __init__(self, seconds_per_minute: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._budget = _SHARE_USED * seconds_per_minute
        self._clock = clock
        self._answered: deque[tuple[float, float]] = deque()  # when, and after how long
        self._spent = 0.0
        self._under_way = 0
        self._lock = threading.Lock()

    def try_start(self) -> bool:
        """Whether one more request fits now. If so, `finish` must follow."""
        with self._lock:
            while self._answered and self._answered[0][0] < self._clock() - _WINDOW_S:
                self._spent -= self._answered.popleft()[1]
            recent = islice(reversed(self._answered), _RECENT)
            expected = min(
                max((seconds for _, seconds in recent), default=_LONGEST_REQUEST_S), _LONGEST_REQUEST_S
            )
            idle = not self._answered and not self._under_way
            fits = idle or self._spent + (self._under_way + 1) * expected <= self._budget
            self._under_way += fits
            return fits

    def finish(self, seconds: float) -> None:
        with self._lock:
            self._under_way -= 1
            self._answered.append((self._clock(), seconds))
            self._spent += seconds
