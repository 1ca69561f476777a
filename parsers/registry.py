"""Every format: the built-in ones, and those that other packages install."""

from functools import cache
from importlib.metadata import entry_points

from ..core.errors import LogscanError
from .ci import formats as ci
from .format import Format
from .harnesses import formats as harnesses
from .pytorch import formats as pytorch
from .serving import formats as serving
from .training import formats as training

# Raise this when a change outside any one format gives other rows for the same file.
ENGINE_VERSION = 3
ENTRY_POINT_GROUP = "logscan.formats"

# These give no results of their own: they tell a job's context, and what it merely quotes.
FRAMING = ci.FORMATS
BUILT_IN = (*FRAMING, *pytorch.FORMATS, *serving.FORMATS, *training.FORMATS, *harnesses.FORMATS)


@cache
def all_formats() -> tuple[type[Format], ...]:
    by_name: dict[str, type[Format]] = {}
    for kind in (*BUILT_IN, *_installed()):
        if not (getattr(kind, "name", None) and getattr(kind, "version", None)):
            raise LogscanError(f"the format {_path(kind)} needs a name and a version.")
        if (other := by_name.setdefault(kind.name, kind)) is not kind:
            raise LogscanError(f"the formats {_path(other)} and {_path(kind)} are both named {kind.name!r}.")
    return tuple(by_name.values())


def versions() -> dict[str, int]:
    """Rows derived under other versions than these are out of date."""
    return {"engine": ENGINE_VERSION} | {kind.name: kind.version for kind in all_formats()}


def _installed() -> list[type[Format]]:
    found = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        package = entry.dist.name if entry.dist else entry.value
        where = f"the format {entry.name!r} of the package {package}"
        try:
            kind = entry.load()
        except Exception as error:
            raise LogscanError(f"{where} cannot be loaded: {error}. Update or uninstall it.") from error
        if not (isinstance(kind, type) and issubclass(kind, Format)):
            raise LogscanError(f"{where} is not a subclass of logscan.parsers.format.Format.")
        found.append(kind)
    return found


def _path(kind: type[Format]) -> str:
    return f"{kind.__module__}.{kind.__name__}"
