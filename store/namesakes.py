"""Numbers the benchmarks that share a name.

Results of one name in one job are repetitions, unless their output states something that tells them apart:
other `details`, or another amount of work for each request. Each such kind of run gets a number in the order
of its first appearance, so a missing one renames no other. The first gets no label at all.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, count, pairwise

import polars as pl

from ..core.labels import POSITION, TAKEN_SUITE
from .identity import Keyed, some_of

log = logging.getLogger(__name__)

# Tokens for each request must differ by these ratios to be another workload. Another draw of prompts moves
# the input a little, and the output also depends on what the model answers.
_OTHER_WORKLOAD = {"input_tokens": 1.1, "output_tokens": 1.5}
# Workloads that never share a job are told apart once they have taken this many turns.
_FEWEST_TURNS = 5
_WORK = pl.Struct(dict.fromkeys(["requests", *_OTHER_WORKLOAD], pl.Float64))


@dataclass(eq=False)
class _Kind:
    """Runs that are repetitions of each other, in whichever job."""

    size: tuple[float, ...]  # the logarithms of its tokens for each request, where they are stated
    places: list[tuple[int, int]] = field(default_factory=list)  # each case and job, in the order of time
    runs: list[int] = field(default_factory=list)
    number: int = 0


def may_have_namesakes(rows: pl.DataFrame) -> bool:
    return bool(rows["details"].count() or rows["work"].count())


def numbered(found: Keyed) -> Keyed:
    """Gives the later namesakes the label `position`. The rows have `job`, `when` and `line`."""
    rows, keys = found
    if not may_have_namesakes(rows):
        return found
    # A case is a key without its metric, since all the metrics of a run get its number.
    cases: dict[Hashable, int] = {}
    # Nothing says which taken numbers are of one run, so each label is numbered alone.
    names = ((k.model, k.source, k.labels, k.labels.get("suite") == TAKEN_SUITE and k.metric) for k in keys)
    case_of = pl.Series([cases.setdefault(name, len(cases)) for name in names])
    same_run = ["case", "job", "details", "work"]
    stated = rows.select("job", "details", "work", "when", "line", "model", case=case_of.gather(rows["key"]))
    runs = stated.group_by(same_run).agg(pl.first("model"), pl.min("when", "line"))
    runs = _with_workloads(runs).sort("when", "job", "line", *_OTHER_WORKLOAD, "details", nulls_last=True)
    differs = pl.struct("details", "workload").n_unique().over("case") > 1
    runs = runs.filter(differs.any().over("model"))
    numbers = pl.Series("number", _numbers(runs), pl.UInt32)
    later = runs.select(same_run).with_columns(numbers).filter(pl.col("number") > 1)
    if later.is_empty():
        return found

    number = stated.join(later, on=same_run, how="left", nulls_equal=True, maintain_order="left")["number"]
    moved = rows.select("key", number)
    new = moved.drop_nulls().unique().sort("key", "number").with_row_index("new", len(keys))
    added = [replace(keys[n], labels=keys[n].labels | {POSITION: at}) for _, n, at in new.iter_rows()]
    log.warning(
        "%s: several benchmarks have the same name, so the later ones are kept apart by their position. "
        "To name them, put what differs in the name, or keep the command or its arguments in the log.",
        some_of(added),
    )
    moved = moved.join(new, on=["key", "number"], how="left", maintain_order="left")
    return Keyed(rows.with_columns(moved.select(key=pl.coalesce("new", "key"))), [*keys, *added])


def _with_workloads(runs: pl.DataFrame) -> pl.DataFrame:
    """Adds tokens for each request, and a `workload` that runs share unless a wide gap lies between them."""
    work = pl.col("work").str.json_decode(_WORK).struct
    per_request = {name: (work.field(name) / work.field("requests")).log() for name in _OTHER_WORKLOAD}
    known = {name: pl.when(size.is_finite()).then(size) for name, size in per_request.items()}
    runs = runs.with_columns(**known, workload=pl.col("case"))
    for name, ratio in _OTHER_WORKLOAD.items():
        # A run that states no amount, as a failed one, counts with the first run beside it that does.
        first = pl.col(name).sort_by("line", name).first(ignore_nulls=True).over("workload", "job", "details")
        runs = runs.with_columns(pl.col(name).fill_null(first)).sort("workload", name)
        is_new = (pl.col("workload").diff() != 0) | (pl.col(name).diff() > math.log(ratio))
        runs = runs.with_columns(workload=is_new.fill_null(False).cum_sum())
    return runs


def _numbers(runs: pl.DataFrame) -> list[int]:
    """For each of these runs, which are in the order of time."""
    kinds: dict[tuple[object, ...], _Kind] = {}
    of_case: defaultdict[int, dict[_Kind, None]] = defaultdict(dict)
    columns = runs.select("model", "case", "job", "details", "workload", *_OTHER_WORKLOAD)
    for n, (model, case, job, details, workload, *size) in enumerate(columns.iter_rows()):
        # One table of a tool has many cases, and its details give them all one number.
        name = model, details, None if details and not any(size) else workload
        kind = kinds.setdefault(name, _Kind(tuple(filter(None, size))))
        kind.places.append((case, job))
        kind.runs.append(n)
        of_case[case][kind] = None
    for case, alike in of_case.items():
        recurring = [kind for kind in alike if kind.size and len(kind.runs) > _FEWEST_TURNS // 2]
        for pair, (a, b) in enumerate(combinations(recurring, 2), 1):
            if _take_turns(a.runs, b.runs):  # as if they shared a job
                a.places.append((case, -pair))
                b.places.append((case, -pair))

    taken: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    numbers = [1] * runs.height
    # Runs with no details come first, so that they keep their name when another kind joins them.
    for _, kind in sorted(kinds.items(), key=lambda item: item[0][1] is not None):
        used = set().union(*(taken[place] for place in kind.places))
        earlier = [other for other in of_case[kind.places[0][0]] if other.number] if kind.size else []
        # A workload that has changed continues the one that is most like it.
        likest = (other.number for other in sorted(earlier, key=lambda other: _distance(kind, other)))
        kind.number = next((n for n in likest if n not in used), 0) or next(
            n for n in count(1) if n not in used
        )
        for place in kind.places:
            taken[place].add(kind.number)
        for run in kind.runs:
            numbers[run] = kind.number
    return numbers


def _take_turns(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two workloads alternate as a rule. A rare bad run does not, and neither does a replacement."""
    start, end = max(a[0], b[0]), min(a[-1], b[-1])
    order = [is_a for _, is_a in sorted([*((run, True) for run in a), *((run, False) for run in b)])]
    meanwhile = sum(start <= run <= end for run in (*a, *b))
    return sum(x != y for x, y in pairwise(order)) >= max(_FEWEST_TURNS, meanwhile / 2)


def _distance(a: _Kind, b: _Kind) -> float:
    return math.dist(a.size, b.size) if len(a.size) == len(b.size) else math.inf
