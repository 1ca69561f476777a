"""Benchmark history from CI logs.

The public API is `open`, a function for each command, and the types of their results. The modules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import IncompleteError as IncompleteError
from .core.errors import LogscanError as LogscanError

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .commands.open_store import OpenStore as OpenStore
    from .commands.open_store import open as open
    from .commands.registry import *  # noqa: F403
    from .results import *  # noqa: F403
else:  # each name is loaded on first use, since `logscan --help` imports this file too

    def __getattr__(name: str) -> Any:
        api = import_module(".commands.open_store", __name__)
        if name == "__all__":  # without `list` and `open`, which would hide the built-ins
            return ["IncompleteError", "LogscanError", *sorted(api.FUNCTIONS.keys() - {"list"})]
        if name in ("open", "OpenStore"):
            return getattr(api, name)
        if name in api.FUNCTIONS:
            return getattr(api.registry, name)
        if name[0].isupper() and hasattr(results := import_module(".results", __name__), name):
            return getattr(results, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        types = (name for name in dir(import_module(".results", __name__)) if name[0].isupper())
        return [*__getattr__("__all__"), *types, "OpenStore", "list", "open", "__version__"]
