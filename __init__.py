"""Benchmark history from CI logs.

The functions here are the public API, one for each command. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import IncompleteError, LogscanError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .api.bisection import bisect
    from .api.changes import changes
    from .api.check import check
    from .api.collect import fetch, import_files, parse
    from .api.compare import compare
    from .api.demonstration import demo
    from .api.environments import environments, remove_environments
    from .api.exporting import export
    from .api.flaky import flaky
    from .api.init import init
    from .api.inventory import list as list
    from .api.inventory import show
    from .api.reporting import report
    from .api.reruns import reproduce
    from .api.stats import stats
    from .api.threshold import threshold
    from .api.watch import watch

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
    "bisection": ("bisect",),
    "changes": ("changes",),
    "check": ("check",),
    "collect": ("fetch", "import_files", "parse"),
    "compare": ("compare",),
    "demonstration": ("demo",),
    "environments": ("environments", "remove_environments"),
    "exporting": ("export",),
    "flaky": ("flaky",),
    "init": ("init",),
    "inventory": ("list", "show"),
    "reporting": ("report",),
    "reruns": ("reproduce",),
    "stats": ("stats",),
    "threshold": ("threshold",),
    "watch": ("watch",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".api.{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> tuple[str, ...]:
    return (*__all__, "list", "__version__")
