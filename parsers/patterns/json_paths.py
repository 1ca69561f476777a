"""The JSON form of a pattern: a path for each field, such as `runs.*.stats.mean`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.config import Pattern
from ...core.errors import LogscanError

_EACH = "*"
# The keys or indexes that the wildcards of a path stood for.
_Choices = tuple[str | int, ...]


class JsonMapping:
    def __init__(self, pattern: Pattern) -> None:
        where = f"pattern {pattern.name!r}"
        self.paths = {
            name: [key.replace(r"\.", ".") for key in re.split(r"(?<!\\)\.", path)]
            for name, path in pattern.json
        }
        if not (main := self.paths.get("value") or self.paths.get("status")):
            raise LogscanError(
                f'{where}: its json needs a path for value or status, as in value = "runs.*.ms".'
            )
        self._main = main
        for name, path in self.paths.items():
            if path.count(_EACH) > main.count(_EACH):
                raise LogscanError(f"{where}: the path of {name} has more * than that of the value.")
        # Logs are searched for this key.
        self.key = next((key for key in reversed(main) if key != _EACH and not key.isdigit()), None)

    def results(self, record: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[str]]]:
        """The fields of each result, and the keys on the way to its value."""
        # A failed run may have a status in place of its value.
        paths = [self.paths[name] for name in ("value", "status") if name in self.paths]
        alike = (path for path in paths if path.count(_EACH) == self._main.count(_EACH))
        for choices in dict.fromkeys(choices for path in alike for choices in _expand(record, path, ())):
            fields = {name: self._field(record, name, choices) for name in self.paths}
            keys = [key for key in _filled(self._main, choices) if isinstance(key, str) and not key.isdigit()]
            yield fields, keys

    def _field(self, record: Any, name: str, choices: _Choices) -> Any:
        path = self.paths[name]
        keys = _filled(path, choices)
        if path[-1] == _EACH and name not in ("value", "status") and path == self._main[: len(path)]:
            return keys[-1]
        for key in keys:
            record = _child(record, key)
        return record


def _expand(value: Any, path: Sequence[str], chosen: _Choices) -> Iterator[_Choices]:
    if value is None:
        return
    if not path:
        yield chosen
    elif path[0] != _EACH:
        yield from _expand(_child(value, path[0]), path[1:], chosen)
    elif isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _expand(_child(value, key), path[1:], (*chosen, key))


def _filled(path: Sequence[str], choices: _Choices) -> list[str | int]:
    left = iter(choices)
    return [next(left) if key == _EACH else key for key in path]


def _child(value: Any, key: str | int) -> Any:
    if isinstance(value, list):
        return value[int(key)] if str(key).isdecimal() and int(key) < len(value) else None
    return value.get(key) if isinstance(value, dict) else None
