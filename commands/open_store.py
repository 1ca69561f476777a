"""`logscan.open`: a store as an object, for notebooks and scripts."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import registry
from .declaration import commands_in, parameters_of
from .flags import PathLike, RangeFlags, StoreFlags, selection, workspace

if TYPE_CHECKING:
    import polars as pl

FUNCTIONS = {one.function.__name__: one.function for one in commands_in(registry) if one.show}


class OpenStore:
    """Has each command as a method. It holds nothing open, so every call sees the store as it then is."""

    def __init__(self, store: PathLike | None = None, config: PathLike | None = None) -> None:
        # Absolute, so that it is the same store after a change of directory.
        given = {"store": store, "config": config}
        self._paths = {name: Path(path).expanduser().absolute() for name, path in given.items() if path}

    def measurements(self, model: str | None = None, **flags: Unpack[RangeFlags]) -> "pl.DataFrame":
        """The rows that `export` writes, of every branch. It takes `metric`, `where`, `since` and `until`."""
        import polars as pl

        from ..core.flat_keys import with_flat_keys, with_maps
        from ..core.selection import ANY_BRANCH

        if unknown := flags.keys() - RangeFlags.__annotations__.keys():
            raise TypeError(f"measurements() got an unexpected keyword argument {min(unknown)!r}")
        batches = workspace(self._paths).history().rows(selection(model, flags, ANY_BRANCH))
        return pl.concat(with_maps(with_flat_keys(rows)) for rows in batches)

    def jobs(self, model: str | None = None, **flags: Unpack[RangeFlags]) -> "pl.DataFrame":
        """A row for each job, oldest first. It takes the same arguments as `measurements`."""
        frame: pl.DataFrame = self.list(model, jobs=True, **flags)
        return frame

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        # By annotation, since `demo` has a `store` that means something else.
        shared = StoreFlags.__annotations__
        taken = {one.name for one in parameters_of(FUNCTIONS[name]) if one.annotation is shared.get(one.name)}
        function = getattr(registry, name)
        method = functools.partial(function, **{key: self._paths[key] for key in taken & self._paths.keys()})
        return functools.update_wrapper(method, function)

    def __dir__(self) -> list[str]:
        return ["measurements", "jobs", *FUNCTIONS]

    def __repr__(self) -> str:
        return f"logscan.open({', '.join(f'{name}={str(path)!r}' for name, path in self._paths.items())})"


def open(store: PathLike | None = None, config: PathLike | None = None) -> OpenStore:
    """The store in this folder, or the default one. It need not exist until something is read."""
    return OpenStore(store, config)
