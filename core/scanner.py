"""Searches bytes for many texts at once, with Hyperscan."""

import os
import threading
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor

import hyperscan

CrowdedError = hyperscan.ScanTerminated


class Scanner:
    def __init__(self, patterns: Sequence[bytes], flags: Sequence[int], *, literal: bool) -> None:
        self._database = hyperscan.Database()
        # Compiling takes tens of milliseconds and frees Python's lock, so start-up goes on meanwhile.
        pool, ids = ThreadPoolExecutor(1), list(range(len(patterns)))
        self._compiled = pool.submit(
            self._database.compile, list(patterns), ids=ids, flags=list(flags), literal=literal
        )
        pool.shutdown(wait=False)
        os.register_at_fork(before=pool.shutdown)  # a copy of the process would wait for ever
        self._local = threading.local()

    def scan(self, data: bytes, most: int = 0, counted: Container[int] = ()) -> tuple[list[int], list[int]]:
        """Each match's pattern, and where each ends. Raises CrowdedError past `most` of the counted ones."""
        patterns: list[int] = []
        ends: list[int] = []

        def note(which: int, start: int, end: int, flags: int, context: object) -> bool:
            nonlocal most
            patterns.append(which)
            ends.append(end)
            most -= which in counted
            return most < 0

        if not hasattr(self._local, "scratch"):  # each thread needs its own
            self._compiled.result()
            self._local.scratch = self._database.scratch.clone()
        self._database.scan(data, match_event_handler=note, scratch=self._local.scratch)
        return patterns, ends
