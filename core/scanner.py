"""Searches bytes for many texts at once, with Hyperscan."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import hyperscan


class Scanner:
    def __init__(self, patterns: Sequence[bytes], flags: Sequence[int], *, literal: bool) -> None:
        self._database = hyperscan.Database()
        self._database.compile(
            list(patterns), ids=list(range(len(patterns))), flags=list(flags), literal=literal
        )
        self._local = threading.local()

    def scan(self, data: bytes, note: Callable[[int, int, int, int, object], bool]) -> None:
        """`note` gets each match's pattern first and its end third. It returns True to stop the search."""
        if not hasattr(self._local, "scratch"):  # each thread needs its own
            self._local.scratch = self._database.scratch.clone()
        with suppress(hyperscan.ScanTerminated):
            self._database.scan(data, match_event_handler=note, scratch=self._local.scratch)
