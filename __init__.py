"""Benchmark history from CI logs.

The functions here are the public API, one for each command. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import IncompleteError, LogscanError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .commands.bisect import bisect
    from .commands.changes import changes
    from .commands.check import check
    from .commands.collect import fetch, import_files, parse
    from .commands.compare import compare
    from .commands.demo import demo
    from .commands.environments import environments, remove_environments
    from .commands.export import export
    from .commands.flaky import flaky
    from .commands.init.command import init
    from .commands.inventory import list as list
    from .commands.inventory import show
    from .commands.report import report
    from .commands.reproduce import reproduce
    from .commands.stats import stats
    from .commands.threshold import threshold
    from .commands.watch import watch

# `list` is left out, so that `from logscan import *` does not hide the built-in.
__all__ = [
    "IncompleteError",
    "LogscanError",
    "bisect",
    "changes",
    "check",
    "compare",
    "demo",
    "environments",
    "export",
    "fetch",
    "flaky",
    "import_files",
    "init",
    "parse",
    "remove_environments",
    "report",
    "reproduce",
    "show",
    "stats",
    "threshold",
    "watch",
]

# Loaded on first use, since `logscan --help` imports this file too.
_MODULES = {
    "bisect": ("bisect",),
    "changes": ("changes",),
    "check": ("check",),
    "collect": ("fetch", "import_files", "parse"),
    "compare": ("compare",),
    "demo": ("demo",),
    "environments": ("environments", "remove_environments"),
    "export": ("export",),
    "flaky": ("flaky",),
    "init.command": ("init",),
    "inventory": ("list", "show"),
    "report": ("report",),
    "reproduce": ("reproduce",),
    "stats": ("stats",),
    "threshold": ("threshold",),
    "watch": ("watch",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".commands.{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> tuple[str, ...]:
    return (*__all__, "list", "__version__")
