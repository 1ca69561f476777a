"""Finds many fixed texts at once, with Hyperscan."""

import threading
from collections.abc import Callable, Sequence

import hyperscan

# Hyperscan steps through the data by the length of its shortest text. Steps of two are twice as fast on logs
# as steps of four, which pass far more places on to be checked. No UTF-8 text holds these bytes.
_SHORT_TEXT = b"\xfd\xfd"


class TextSearch:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = [text.encode() for text in texts]
        self._databases = {0: self._compile(0)}
        self._local = threading.local()

    def find(self, data: bytes, most: int) -> list[tuple[int, int]] | None:
        """For each occurrence, in order: which text it is, and where it ends. None if there are too many."""
        found: list[tuple[int, int]] = []

        def note(which: int, start: int, end: int, flags: int, context: object) -> bool:
            if which < len(self._texts):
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
        return found - {len(self._texts)}

    def _compile(self, flags: int) -> hyperscan.Database:
        database, texts = hyperscan.Database(), [*self._texts, _SHORT_TEXT]
        database.compile(texts, ids=list(range(len(texts))), flags=flags, literal=True)
        return database

    def _scan(self, data: bytes, flags: int, note: Callable[..., bool | None]) -> None:
        database = self._databases.get(flags) or self._databases.setdefault(flags, self._compile(flags))
        scratches = vars(self._local)  # each thread needs its own
        if (scratch := scratches.get(str(flags))) is None:
            scratch = scratches[str(flags)] = database.scratch.clone()
        database.scan(data, match_event_handler=note, scratch=scratch)
