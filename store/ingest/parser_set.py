"""Which formats and patterns the rows should come from.

The store remembers patterns, so that running from another folder loses no rows. Where a logscan.toml
defines one of them in another way, that file reads with its own, and the store's tables stay as they are.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import xxhash

from ...core.config import Config, Pattern, load_config
from ...core.errors import LogscanError
from ..manifest import Manifest, SavedPattern, SavedPatterns

# Raise this when entries.py gives other rows or ids for the same file.
_ENTRIES_VERSION = 2


@dataclass(frozen=True)
class ParserSet:
    """Every installed format, and these patterns."""

    formats: str  # a hash of their versions
    saved: SavedPatterns

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        return tuple(self.saved[name].pattern for name in sorted(self.saved))

    def check(self) -> None:
        """Raises if a pattern cannot be compiled."""
        from ...parsers.patterns import check_patterns

        check_patterns(self.patterns)

    @property
    def version(self) -> str:
        # Without empty fields, so that a field that patterns gain later changes nothing.
        patterns = ({name: v for name, v in asdict(pattern).items() if v} for pattern in self.patterns)
        parts = [_ENTRIES_VERSION, self.formats, *patterns]
        return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())

    @property
    def shared_metrics(self) -> list[str]:
        """Those that patterns from several files give. One may be the other, renamed and edited."""
        files: dict[str, set[str]] = {}
        for pattern, config in self.saved.values():
            files.setdefault(pattern.metric or pattern.name, set()).add(config)
        return [metric for metric, configs in files.items() if len(configs) > 1]


class ParserChoice(NamedTuple):
    own: ParserSet  # what this configuration reads with
    shared: ParserSet  # what the store's tables should come from

    def reflected_in(self, manifest: Manifest) -> bool:
        """Whether the store's tables need no work. Others' patterns are theirs to keep up to date."""
        current = self.own != self.shared or manifest.derived_by(self.shared.version)
        return self.shared.saved == manifest.patterns and current


def for_reading(formats: str, remembered: SavedPatterns, config: Config) -> ParserChoice:
    return _choose(formats, remembered, config, lambda saved: False)


def for_writing(formats: str, remembered: SavedPatterns, config: Config) -> ParserChoice:
    """Takes over the patterns that their own file no longer has, as when a project has moved."""
    return _choose(formats, remembered, config, _is_abandoned)


def for_rebuilding(formats: str, remembered: SavedPatterns, config: Config) -> ParserChoice:
    return _choose(formats, remembered, config, lambda saved: True)


def _choose(
    formats: str, remembered: SavedPatterns, config: Config, takes_over: Callable[[SavedPattern], bool]
) -> ParserChoice:
    here = str(config.path)
    others = {name: saved for name, saved in remembered.items() if saved.config != here}
    overlap = [
        name
        for name, saved in others.items()
        if any(_is_version_of(saved.pattern, p) for p in config.patterns)
    ]
    kept = {name: saved for name, saved in others.items() if name not in overlap or not takes_over(saved)}
    rivals = [name for name in overlap if name in kept and kept[name].pattern not in config.patterns]
    ours = {pattern.name: SavedPattern(pattern, here) for pattern in config.patterns}
    undisputed = {
        name: saved
        for name, saved in ours.items()
        if not any(_is_version_of(kept[rival].pattern, saved.pattern) for rival in rivals)
    }
    own = ours | {name: saved for name, saved in kept.items() if name not in rivals}
    return ParserChoice(ParserSet(formats, own), ParserSet(formats, undisputed | kept))


def _is_version_of(a: Pattern, b: Pattern) -> bool:
    return a.name == b.name or bool(a.regex and a.regex == b.regex) or replace(a, name=b.name) == b


def _is_abandoned(saved: SavedPattern) -> bool:
    try:
        return saved.pattern not in load_config(saved.config).patterns
    except LogscanError:
        return True
