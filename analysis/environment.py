"""What differs between two sets of runs: runner, GPU, driver, context, package versions and flags."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import polars as pl

from ..core.errors import first_few
from ..core.frames import Stretch

MACHINE_FIELDS = ("gpu", "driver", "runner_type", "runner")
# Two sets of runs differ in their machines if these overlap by no more than this share.
MOST_OVERLAP = 0.1
# A flag with the words that follow it.
_FLAG = re.compile(
    r"(?<!\S)(--[A-Za-z][\w-]*|-[A-Za-z])(?:=|\s+(?!--?[A-Za-z])|)(.*?)(?=\s+--?[A-Za-z]|\s*$)"
)
_ABSENT = ""
_Reader = Callable[[str], Mapping[str, str]]

# For each field, its value in each run; None where the run does not say.
FieldValues = dict[str, list[str | None]]


@dataclass(frozen=True, slots=True)
class Difference:
    field: str  # one of MACHINE_FIELDS, a name from the context, a package, or a flag such as --amp
    before: str | None  # None: absent
    after: str | None

    @property
    def from_to(self) -> str:
        return f"{self.before or 'absent'} → {self.after or 'absent'}"


def differences(before: pl.DataFrame, after: pl.DataFrame) -> list[Difference]:
    """The fields whose values in one set of POINTS hardly occur in the other."""
    return differences_at(context_of(pl.concat([before, after])), before.height, before.height)


def context_of(points: pl.DataFrame | Stretch) -> FieldValues:
    """The fields that take more than one value among these points."""
    rows = Stretch.of(points)
    return rows.of_jobs(_versions) | _varying(_mixed(rows, "command"), _flags) | rows.of_jobs(_machines)


def machines_of(points: pl.DataFrame | Stretch) -> FieldValues:
    """The fields of the machine and of the jobs' open context that take more than one value."""
    return Stretch.of(points).of_jobs(_machines)


def _versions(rows: Stretch) -> FieldValues:
    return _varying(_mixed(rows, "packages"), _mapping, partial=True)


def _machines(rows: Stretch) -> FieldValues:
    found = {name: values for name in MACHINE_FIELDS if (values := _mixed(rows, name))}
    contexts = [_mapping(text) if text else {} for text in _mixed(rows, "context")]
    for name in dict.fromkeys(name for context in contexts for name in context):
        values = [context.get(name) for context in contexts]
        if len({*values} - {None}) > 1:
            found.setdefault(name, values)
    return found


def machine_values(points: pl.DataFrame, field: str) -> list[str | None]:
    """Each point's value of a field that `machines_of` named."""
    if field in MACHINE_FIELDS:
        return points[field].to_list()
    return [_mapping(text).get(field) if text else None for text in points["context"]]


def _mixed(rows: Stretch, name: str) -> list[str | None]:
    """The column's values, or none where they are all the same."""
    column = rows.column(name)
    return column.to_list() if column is not None and column.min() != column.max() else []


def differences_at(fields: FieldValues, end_of_before: int, start_of_after: int) -> list[Difference]:
    # The runs nearest to the boundary come first, and win ties.
    found = (
        _difference(name, tuple(reversed(values[:end_of_before])), tuple(values[start_of_after:]))
        for name, values in fields.items()
    )
    return sorted(filter(None, found), key=lambda difference: difference.field not in MACHINE_FIELDS)


@lru_cache(maxsize=1024)  # many series move at the same jobs
def _difference(name: str, *sides: tuple[str | None, ...]) -> Difference | None:
    old, new = (Counter(value for value in side if value is not None) for side in sides)
    # Most runs may have a value of their own, as one-use runners and builds from source do.
    if not old or not new or len(old.keys() | new.keys()) > max(2, (old.total() + new.total()) / 2):
        return None
    shared = sum(min(old[value] / old.total(), new[value] / new.total()) for value in old & new)
    # Software switches at once, so any overlap means that it switched somewhere else.
    if shared > (MOST_OVERLAP if (several := name in MACHINE_FIELDS) else 0):
        return None
    return Difference(name, _named(old, new, several), _named(new, old, several))


def _named(own: Counter[str], other: Counter[str], several: bool) -> str | None:
    if not several:
        return next(iter(own)) or None
    names = [value for value, n in own.most_common() if n / own.total() > other[value] / other.total()]
    return first_few(names, 3)


def _varying(texts: Sequence[str | None], read: _Reader, *, partial: bool = False) -> FieldValues:
    """With `partial`, a run that lists far fewer names than the others says nothing of the rest."""
    if not texts:
        return {}
    runs = [read(text) if text else None for text in texts]
    names = {name for pair in pairwise(filter(None, texts)) for name in _changed(*pair, read)}
    full = 0.8 * max((len(run) for run in runs if run), default=0) if partial else 0
    return {
        name: [None if run is None else run.get(name, _ABSENT if len(run) >= full else None) for run in runs]
        for name in sorted(names)
    }


# Many series share the same jobs, and a job lists hundreds of packages.
@lru_cache(maxsize=1024)
def _changed(old: str, new: str, read: _Reader) -> frozenset[str]:
    return frozenset(name for name, _ in read(old).items() ^ read(new).items())


@lru_cache(maxsize=1024)
def _mapping(text: str) -> Mapping[str, str]:
    """An imported table can hold anything in this column."""
    try:
        listed = json.loads(text)
    except ValueError:
        return {}
    return {name: str(version) for name, version in listed.items()} if isinstance(listed, dict) else {}


@lru_cache(maxsize=1024)
def _flags(command: str) -> Mapping[str, str]:
    return {flag: value or "given" for flag, value in _FLAG.findall(" ".join(command.split()))}
