"""Runs of one job that share a name, but are no repetitions of each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...core.labels import POSITION
from ...core.records import Measurement
from .lengths import Sizes

_OTHER_WORKLOAD = 1.5  # a ratio of lengths that another draw of the same prompts does not give


class Reported(NamedTuple):
    rows: list[Measurement]
    details: Mapping[str, str | None]
    sizes: Sizes


def name_by_details(runs: Iterable[Reported]) -> None:
    """The details in which namesakes differ become their params."""
    for alike in _namesakes(runs):
        names = {name for run in alike for name in run.details}
        differing = [name for name in names if len({run.details.get(name) for run in alike}) > 1]
        for run in alike:
            _add_params(run, {name: run.details.get(name) for name in differing})


def number_by_sizes(runs: Iterable[Reported]) -> list[Measurement]:
    """Namesakes whose lengths differ get a position. Returns a row of each such name."""
    numbered = []
    for alike in _namesakes(runs):
        kinds: list[Sizes] = []
        places = []
        for run in alike:
            if not any(_are_close(run.sizes, kind) for kind in kinds):
                kinds.append(run.sizes)
            places.append(next(n for n, kind in enumerate(kinds, 1) if _are_close(run.sizes, kind)))
        if len(kinds) > 1:
            numbered.append(alike[places.index(2)].rows[0])
            for place, run in zip(places, alike, strict=True):
                _add_params(run, {POSITION: place})
    return numbered


def _namesakes(runs: Iterable[Reported]) -> list[Sequence[Reported]]:
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.rows[0].model, run.rows[0].labels].append(run)
    return [alike for alike in by_name.values() if len(alike) > 1]


def _add_params(run: Reported, params: Mapping[str, object]) -> None:
    for row in run.rows:
        row.labels |= {name: value for name, value in params.items() if name not in row.labels}


def _are_close(ours: Sizes, theirs: Sizes) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return all(max(a, b) <= _OTHER_WORKLOAD * min(a, b) for a, b in pairs if a and b)
