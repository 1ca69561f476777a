"""`environments`: those that `reproduce` and `bisect` have made."""

from ..core.errors import LogscanError
from ..rerun.pytorch.environments.cache import CachedEnvironment, EnvironmentCache


def environments() -> list[CachedEnvironment]:
    """The cached environments, the most recently used first."""
    return EnvironmentCache().describe()


def remove_environments(*names: str, all: bool = False) -> list[CachedEnvironment]:
    """Removes those with these ids or versions of torch, and returns them. One that is in use is kept."""
    if all == bool(names):
        raise LogscanError("name the environments to remove, by id or by torch's version, or give --all.")
    return EnvironmentCache().remove(None if all else names)
