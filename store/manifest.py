"""The manifest, which names the live segments and the patterns that the store remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from ..core.config import Pattern
from .durable import MALFORMED, read_checked, write_checked
from .paths import FORMAT
from .segments import SCHEMAS, DamagedTablesError, Segment


class SavedPattern(NamedTuple):
    pattern: Pattern
    config: str  # the path of the logscan.toml that it came from


SavedPatterns = Mapping[str, SavedPattern]


@dataclass(frozen=True)
class Manifest:
    """Replacing this one file is what commits a write."""

    segments: tuple[Segment, ...] = ()
    patterns: SavedPatterns = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, *, required: bool) -> Self:
        path = folder / "manifest.json"
        try:
            data = read_checked(path)
            if data["format"] != FORMAT:  # as after an older backup was restored over it
                raise ValueError(path)
            return cls.from_json(data)
        except FileNotFoundError:
            if required:
                raise DamagedTablesError(path, "is missing") from None
            return cls()
        except MALFORMED:
            raise DamagedTablesError(path, "is damaged") from None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(tuple(Segment(**one) for one in data["segments"]), _patterns_from(data["patterns"]))

    def save(self, folder: Path) -> None:
        """Commits, then removes the files that no longer count. The caller holds the folder's lock."""
        folder.mkdir(exist_ok=True)
        data = {"segments": list(map(asdict, self.segments)), "patterns": _as_json(self.patterns)}
        write_checked(folder / "manifest.json", {"format": FORMAT, **data})
        live = {segment.name for segment in self.segments}
        for table in SCHEMAS:
            for path in (folder / table).glob("[0-9a-f]" * 16 + ".parquet"):
                if path.stem not in live:
                    path.unlink()
        for draft in folder.rglob(".*.tmp"):
            draft.unlink()

    def swap(self, old: Sequence[Segment], new: Sequence[Segment]) -> Self:
        return replace(self, segments=(*(s for s in self.segments if s not in old), *new))

    def without(self, folder: Path, segment: Segment, unwanted: pl.Expr) -> Self:
        """Rewrites a segment, if it has entries that meet this condition. Nothing is committed."""
        if segment.read_jobs(folder, ["entry", "receipt"]).filter(unwanted).is_empty():
            return self
        rest = segment.read(folder).where(~unwanted)
        return self.swap(
            [segment], [Segment.write(folder, rest, segment.parsers)] if rest.jobs.height else []
        )

    def derived_by(self, parsers: str) -> bool:
        return all(segment.parsers == parsers for segment in self.segments)


def load_patterns(path: Path) -> SavedPatterns | None:
    """The copy that is kept outside the tables. None if it is missing or damaged."""
    try:
        return _patterns_from(read_checked(path)["patterns"])
    except (FileNotFoundError, *MALFORMED):
        return None


def save_patterns(path: Path, patterns: SavedPatterns) -> None:
    if load_patterns(path) != patterns:
        write_checked(path, {"patterns": _as_json(patterns)})


def _as_json(patterns: SavedPatterns) -> dict[str, Any]:
    return {name: {"pattern": asdict(one.pattern), "config": one.config} for name, one in patterns.items()}


def _patterns_from(data: dict[str, Any]) -> SavedPatterns:
    return {name: SavedPattern(Pattern(**one["pattern"]), one["config"]) for name, one in data.items()}
