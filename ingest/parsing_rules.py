"""Which parsers and patterns the tables should reflect."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from ..config import Config, Pattern
from ..store.segments import Manifest

_PACKAGE = Path(__file__).parent.parent
_ALSO_SHAPE_ROWS = ("metrics.py", "records.py", "ingest/entries.py", "ingest/reading.py")


@dataclass(frozen=True)
class Rules:
    remembered: dict[str, dict[str, Any]]  # by name: each pattern's fields, and the file that it came from

    @classmethod
    def wanted(cls, manifest: Manifest, config: Config) -> "Rules":
        """The store remembers patterns, so that running from another folder loses no rows.

        A pattern is forgotten when the file that it came from no longer has it.
        """
        here = str(config.path)
        others = {name: saved for name, saved in manifest.patterns.items() if saved["config"] != here}
        return cls(others | {p.name: {"pattern": asdict(p), "config": here} for p in config.patterns})

    @property
    def patterns(self) -> tuple[Pattern, ...]:
        return tuple(Pattern(**saved["pattern"]) for _, saved in sorted(self.remembered.items()))

    @property
    def fingerprint(self) -> str:
        return xxhash.xxh3_64_hexdigest(_parser_source() + repr(self.patterns).encode())

    def reflected_in(self, manifest: Manifest) -> bool:
        fingerprint = self.fingerprint
        return self.remembered == manifest.patterns and all(
            s.parsers == fingerprint for s in manifest.segments
        )


@cache
def _parser_source() -> bytes:
    """The code itself stands for the parsers' version, so nobody has to remember to raise a number."""
    files = [*sorted((_PACKAGE / "parsers").glob("*.py")), *sorted((_PACKAGE / "parsers").glob("*/*.py"))]
    return b"".join(file.read_bytes() for file in (*files, *(_PACKAGE / name for name in _ALSO_SHAPE_ROWS)))
