"""Answers that can no longer change, kept so that they are not asked for twice.

Losing an entry costs a request and nothing else, so no failure here is an error.
"""

import gzip
import hashlib
import json
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.masking import masked

_VERSION = 2  # of the entries' shapes


class CacheEntry:
    def __init__(self, folder: Path | None, *key: object) -> None:
        # Hashed, so that no name from a server becomes a path.
        name = hashlib.sha256(ascii((_VERSION, key)).encode()).hexdigest()[:32]
        self._path = folder and folder / name[:2] / f"{name[2:]}.json.gz"

    def load(self) -> Any:
        try:
            return self._path and json.loads(gzip.decompress(self._path.read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return None

    def save(self, value: object) -> None:
        if self._path is None:
            return
        draft = self._path.with_name(f"{uuid.uuid4().hex}.tmp")
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(gzip.compress(masked(json.dumps(value)).encode(), compresslevel=3))
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
