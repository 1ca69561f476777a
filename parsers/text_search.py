"""Finds many fixed texts at once, with Hyperscan."""

import threading
from collections.abc import Callable, Sequence

import hyperscan


class TextSearch:
    def __init__(self, texts: Sequence[str]) -> None:
        # Hyperscan refuses an empty set, and no UTF-8 text holds this byte.
        self._texts = [text.encode() for text in texts] or [b"\xfd"]
        self._databases = {0: self._compile(0)}
        self._local = threading.local()

    def find(self, data: bytes, most: int) -> list[tuple[int, int]] | None:
        """For each occurrence, in order: which text it is, and where it ends. None if there are too many."""
        found: list[tuple[int, int]] = []

        def note(which: int, start: int, end: int, flags: int, context: object) -> bool:
            found.append((which, end))
            return len(found) > most

        try:
            self._scan(data, 0, note)
        except hyperscan.ScanTerminated:
            return None
        return found

    def present(self, data: bytes) -> set[int]:
        """Which of the texts occur."""
        found: set[int] = set()
        self._scan(data, hyperscan.HS_FLAG_SINGLEMATCH, lambda which, *_: found.add(which))
        return found

    def _compile(self, flags: int) -> hyperscan.Database:
        database = hyperscan.Database()
        database.compile(self._texts, ids=list(range(len(self._texts))), flags=flags, literal=True)
        return database

    def _scan(self, data: bytes, flags: int, note: Callable[..., bool | None]) -> None:
        database = self._databases.get(flags) or self._databases.setdefault(flags, self._compile(flags))
        scratches = vars(self._local)  # each thread needs its own
        if (scratch := scratches.get(str(flags))) is None:
            scratch = scratches[str(flags)] = database.scratch.clone()
        database.scan(data, match_event_handler=note, scratch=scratch)
