"""The versions of the installed formats, cached in the store, since loading them all is slow."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from ...core.errors import WriteError
from ..durable import read_checked, write_checked
from ..paths import StorePaths

_BUILT_IN = Path(__file__).parent.parent.parent / "parsers"


def installed_formats() -> str:
    """A hash of every format's name and version."""
    from ...parsers.registry import versions

    return xxhash.xxh3_64_hexdigest(json.dumps(versions(), sort_keys=True).encode())


def cached_formats(store: StorePaths) -> str:
    """The same, from the store's cache if that still holds."""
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
