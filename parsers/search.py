"""Finds many fixed texts at once, with Hyperscan."""

import threading
from collections.abc import Sequence

import hyperscan


class TextSearch:
    def __init__(self, texts: Sequence[str]) -> None:
        self._database = hyperscan.Database()
        # Hyperscan refuses an empty set, and no UTF-8 text holds this byte.
        literals = [text.encode() for text in texts] or [b"\xfd"]
        self._database.compile(literals, ids=list(range(len(literals))), literal=True)
        self._local = threading.local()

    def find(self, data: bytes) -> list[tuple[int, int]]:
        """For each occurrence, in order: which text it is, and where it ends."""
        if not hasattr(self._local, "scratch"):
            self._local.scratch = self._database.scratch.clone()
        found: list[tuple[int, int]] = []
        self._database.scan(
            data,
            match_event_handler=lambda which, _, end, __, ___: found.append((which, end)),
            scratch=self._local.scratch,
        )
        return found
