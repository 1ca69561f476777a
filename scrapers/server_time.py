"""Keeps requests within a limit on the time that a server spends on them, such as GitHub's 90 s a minute."""

import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

_WINDOW_S = 60.0
_RECENT = 32  # a request is expected to take as long as the slowest of this many before it
_SHARE_USED = 0.9  # the rest allows for requests that take longer than those before them
_LONGEST_S = 10.0  # GitHub ends a request after this


class ServerTime:
    """Thread-safe. The time until a response starts stands for the server's time, as GitHub advises."""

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
            expected = min(max((seconds for _, seconds in recent), default=_LONGEST_S), _LONGEST_S)
            idle = not self._answered and not self._under_way
            fits = idle or self._spent + (self._under_way + 1) * expected <= self._budget
            self._under_way += fits
            return fits

    def finish(self, seconds: float) -> None:
        with self._lock:
            self._under_way -= 1
            self._answered.append((self._clock(), seconds))
            self._spent += seconds
