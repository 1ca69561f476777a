"""When a failed request is tried again, and how long a rate limit is waited for."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from ..core.errors import IncompleteError
from .endpoints import Endpoint
from .http_errors import RateLimitedError, RefusedError, ServerError, StalledError, TransientError
from .rate_limits import UNSTATED_WAIT_S

T = TypeVar("T")

TRIES = 4
LONGEST_WAIT_S = 75  # for a rate limit: enough for one that is counted by the minute
_MAX_WAITS = 5  # for one request
_FAILURES_OF_A_DEAD_SERVER = 3  # requests in a row that used up their tries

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
