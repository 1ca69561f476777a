"""When a failed request is tried again, and how a server's rate limits are read and kept to."""

import logging
import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import islice
from typing import TypeVar

from ..core.errors import IncompleteError
from .endpoints import Endpoint
from .http_errors import RateLimitedError, RefusedError, ServerError, StalledError, TransientError

T = TypeVar("T")

TRIES = 4
LONGEST_WAIT_S = 75  # for a rate limit: enough for one that is counted by the minute
_MAX_WAITS = 5  # for one request
_FAILURES_OF_A_DEAD_SERVER = 3  # requests in a row that used up their tries

UNSTATED_WAIT_S = 60.0  # GitHub's rule for a limit that names no time
_LONGEST_WAIT_S = 7 * 86400.0
# Prefixes of headers: GitHub's; Buildkite's and GitLab's; and Buildkite's for each user.
_QUOTAS = ("x-ratelimit-", "ratelimit-", "ratelimit-user-")

_WINDOW_S = 60.0
_RECENT = 32  # a request is expected to take as long as the slowest of this many before it
_SHARE_USED = 0.9  # the rest allows for requests that take longer than those before them
_LONGEST_REQUEST_S = 10.0  # GitHub ends a request after this

log = logging.getLogger(__name__)


class Retries:
    """Shared by all threads that talk to one endpoint. Setting `closed` ends every wait."""

    def __init__(self, endpoint: Endpoint, closed: threading.Event) -> None:
        self.endpoint, self._closed = endpoint, closed
        self._one_at_a_time = threading.Lock()
        self._limited_until = 0.0  # these times are monotonic
        self._limited_since = math.inf  # the first refusal since the last success
        self._stopped_until, self._why_stopped = 0.0, ""
        self._failures = 0

    def hold(self, seconds: float) -> None:
        """Starts no request for this long."""
        self._limited_until = max(self._limited_until, time.monotonic() + seconds)

    def run(self, attempt: Callable[[], T], retry_5xx: bool) -> T:
        timeout = self.endpoint.timeout
        tries = TRIES if self._failures < _FAILURES_OF_A_DEAD_SERVER else 1
        failed = limited = 0
        wasted = 0.0
        while True:
            try:
                # After a rate limit, retry one request at a time so as not to hit it again at once.
                with self._one_at_a_time if limited else nullcontext():
                    self._wait_for_rate_limit(refused_too_often=limited > _MAX_WAITS)
                    started = time.monotonic()
                    result = attempt()
            except RateLimitedError:
                limited += 1
                self._limited_since = min(self._limited_since, time.monotonic())
            except RefusedError:
                self._note_answer()
                raise
            except TransientError as error:
                if isinstance(error, ServerError) and not retry_5xx:
                    raise
                failed += 1
                wasted += time.monotonic() - started
                if failed == tries or wasted > 1.5 * timeout:
                    self._note_failure(error)
                    raise
                self._closed.wait(timeout / 60 * 2**failed)
            else:
                self._note_answer()
                return result

    def _note_answer(self) -> None:
        self._failures, self._limited_since = 0, math.inf

    def _note_failure(self, error: TransientError) -> None:
        self._failures += 1
        if self._failures >= _FAILURES_OF_A_DEAD_SERVER and isinstance(error, StalledError):
            self._stop(str(error), 4 * self.endpoint.timeout)

    def _stop(self, why: str, seconds: float) -> None:
        self._why_stopped, self._stopped_until = why, time.monotonic() + seconds

    def _wait_for_rate_limit(self, *, refused_too_often: bool) -> None:
        """Waits out a short rate limit, and gives up on a long one."""
        while True:
            now = time.monotonic()
            wait = self._limited_until - now
            too_long = wait > 0 and self._limited_until - min(self._limited_since, now) > LONGEST_WAIT_S
            if (too_long or refused_too_often) and now >= self._stopped_until:
                wait = max(wait, UNSTATED_WAIT_S)
                self._stop(self._when_to_retry(wait), wait)
            if now < self._stopped_until:
                raise IncompleteError(self._why_stopped)
            if wait > 5:
                log.info(f"Waiting up to {LONGEST_WAIT_S} s for {self.endpoint.name}'s rate limit.")
            if self._closed.wait(max(wait, 0)):
                raise IncompleteError("the fetch was interrupted")
            if wait <= 0:  # else another thread may have been told to wait longer meanwhile
                return

    def _when_to_retry(self, wait: float) -> str:
        when = datetime.now(UTC) + timedelta(seconds=wait)
        advice = "" if self.endpoint.token else self.endpoint.token_advice
        return (
            f"{self.endpoint.name}'s rate limit is used up. Run the same command again after "
            f"{when:%Y-%m-%d %H:%M:%S} UTC (in {math.ceil(wait / 60)} min) and it resumes"
            + (advice and f"; for a higher limit, {advice}")
        )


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
