"""Which formats and patterns the rows should come from.

The store remembers patterns, so that running from another folder loses no rows. A command reads with its
logscan.toml's patterns and the remembered ones. Where the two define one pattern differently, the command
uses its own and the store keeps the remembered one. Tables are labelled with a hash of what derived them.
"""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import xxhash

from ...core.config import Config, Pattern, load_config
from ...core.errors import LogscanError, WriteError
from ..durable import read_checked, write_checked
from ..manifest import SavedPattern, SavedPatterns
from ..paths import StorePaths

# Raise this when entries.py gives other rows or ids for the same file.
_ENTRIES_VERSION = 3
_BUILT_IN = Path(__file__).parent.parent.parent / "parsers"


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
        """The metrics that patterns of several files give. One pattern may be another, renamed and edited."""
        files: dict[str, set[str]] = {}
        for pattern, config in self.saved.values():
            files.setdefault(pattern.metric or pattern.name, set()).add(config)
        return [metric for metric, configs in files.items() if len(configs) > 1]


def own_parsers(formats: str, remembered: SavedPatterns, config: Config) -> ParserSet:
    """What a command with this configuration reads with."""
    return ParserSet(formats, _merged(_patterns_of(config), _of_other_files(remembered, config)))


def store_parsers(formats: str, remembered: SavedPatterns, config: Config, *, writing: bool) -> ParserSet:
    """What the store should remember, and derive its tables with, once it has seen this configuration.

    When `writing`, the configuration takes over its patterns from files that no longer have them, as after
    a project has moved.
    """
    ours, others = _patterns_of(config), _of_other_files(remembered, config)
    if writing:
        others = {name: one for name, one in others.items() if not (_defines(ours, one) and _is_gone(one))}
    return ParserSet(formats, _merged(others, ours))


def _patterns_of(config: Config) -> SavedPatterns:
    return {pattern.name: SavedPattern(pattern, config.source_of(pattern)) for pattern in config.patterns}


def _of_other_files(remembered: SavedPatterns, config: Config) -> SavedPatterns:
    return {name: saved for name, saved in remembered.items() if saved.config != str(config.path)}


def _merged(preferred: SavedPatterns, others: SavedPatterns) -> SavedPatterns:
    return {**preferred, **{name: one for name, one in others.items() if not _defines(preferred, one)}}


def _defines(patterns: SavedPatterns, saved: SavedPattern) -> bool:
    """Whether one of `patterns` has this pattern's name, its regex, or all its other fields."""
    b = saved.pattern
    return any(
        a.name == b.name or (a.regex and a.regex == b.regex) or replace(a, name=b.name) == b
        for a, _ in patterns.values()
    )


def _is_gone(saved: SavedPattern) -> bool:
    try:
        return saved.pattern not in load_config(saved.config).patterns
    except LogscanError:
        return True


def installed_formats() -> str:
    """A hash of every format's name and version."""
    from ...parsers.registry import versions

    return xxhash.xxh3_64_hexdigest(json.dumps(versions(), sort_keys=True).encode())


def cached_formats(store: StorePaths) -> str:
    """The same, cached in the store, since loading all formats is slow."""
    path = store.cache / "formats.json"
    with suppress(OSError, ValueError):
        saved = read_checked(path)
        if saved["installed"] == _installed(saved["plugins"]):
            return str(saved["formats"])
    from ...parsers.registry import BUILT_IN, all_formats

    modules = {sys.modules[kind.__module__] for kind in all_formats() if kind not in BUILT_IN}
    plugins = sorted(module.__file__ for module in modules if module.__file__)
    formats = installed_formats()
    with suppress(OSError, WriteError):
        if store.archive.exists():
            store.cache.mkdir(exist_ok=True)
            write_checked(path, {"formats": formats, "plugins": plugins, "installed": _installed(plugins)})
    return formats


def _installed(plugins: Iterable[str]) -> str:
    files = [(path, os.stat(path)) for path in (*sorted(map(str, _BUILT_IN.rglob("*.py"))), *plugins)]
    folders = filter(os.path.isdir, sys.path)
    packages = sorted(name for one in folders for name in os.listdir(one) if name.endswith("-info"))
    seen = [(name, stat.st_mtime_ns, stat.st_size) for name, stat in files], packages
    return xxhash.xxh3_64_hexdigest(ascii(seen).encode())
