"""Series whose runs take turns on machines that perform differently, such as two kinds of GPU."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.frames import Stretch
from .environment import machines_of
from .levels import as_shares, median

# Runs are split if that cuts the mean move from one run to the next to this share.
_QUIETER = 0.75
_MIN_RUNS = 10
_MIN_RUNS_A_MACHINE = 4
# A machine that was in use for one period only cannot be told from whatever else happened then.
_MIN_RETURNS = 3


class MachineRuns(NamedTuple):
    field: str  # gpu, runner_type, runner, or a name from the jobs' context
    names: list[str]  # its values, oldest first: several if the machine was renamed or replaced
    positions: np.ndarray

    def describe(self) -> str:
        return f"{self.field}={self.names[-1]}"


class _Turns(NamedTuple):
    machines: list[MachineRuns]
    earlier: np.ndarray  # each run, and the next on the same machine
    later: np.ndarray
    is_final: bool  # False where the values had to choose a machine's successor


def split_by_machine(points: pl.DataFrame | Stretch, values: np.ndarray) -> list[MachineRuns]:
    """The runs of each machine, or nothing if the series is best read as one. `values` are the points'."""
    if len(values) < _MIN_RUNS or not (returning := Stretch.of(points).of_jobs(_turns)):
        return []
    shares = as_shares(values)
    best, least = [], min(_QUIETER, 1 - 2 / math.sqrt(len(values))) * np.abs(np.diff(shares)).mean()
    for field, names, turns in returning:
        if not turns.is_final:
            turns = _with_successors(field, names, shares)
        if len(turns.machines) * _MIN_RUNS_A_MACHINE > len(values):
            continue
        move = np.abs(shares[turns.later] - shares[turns.earlier]).mean()
        if move < least:
            # A later field, such as the runners that hold a GPU, must explain clearly more.
            best, least = turns.machines, _QUIETER * move
    return best


def _turns(rows: Stretch) -> list[tuple[str, list[str | None], _Turns]]:
    """What the names alone tell, for each field whose machines return."""
    found = []
    for field, names in machines_of(rows).items():
        stated = list(filter(None, names))
        if sum(a != b for a, b in pairwise(stated)) - (len(set(stated)) - 1) >= _MIN_RETURNS:
            found.append((field, names, _with_successors(field, names, np.zeros(len(names)))))
    return found


def _with_successors(field: str, names: Sequence[str | None], shares: np.ndarray) -> _Turns:
    """A name that first appears after another has ended continues it: of several, the nearest in level."""
    positions = defaultdict(list)
    for at, name in enumerate(names):
        positions[name or ""].append(at)
    chains: list[tuple[list[str], list[int]]] = []
    unstated, is_final = positions.pop("", []), True
    for name, own in positions.items():
        ended = [chain for chain in chains if chain[1][-1] < own[0]]
        is_final &= len(ended) < 2
        if ended:
            level = median(shares[own[:5]])
            chain = min(ended, key=lambda chain: abs(median(shares[chain[1][-5:]]) - level))
            chain[0].append(name)
            chain[1].extend(own)
        else:
            chains.append(([name], own))
    # Runs that do not name their machine go to the commonest.
    max(chains, key=lambda chain: len(chain[1]))[1].extend(unstated)
    machines = [MachineRuns(field, known_as, np.array(sorted(own))) for known_as, own in chains]
    earlier = np.concatenate([one.positions[:-1] for one in machines])
    return _Turns(machines, earlier, np.concatenate([one.positions[1:] for one in machines]), is_final)
