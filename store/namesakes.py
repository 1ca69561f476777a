"""Numbers the benchmarks that share a name.

Results of one name in one job are repetitions, unless their output states something that tells them apart:
other `details`, or another amount of work for each request. Each such kind of run gets a number in the order
of its first appearance, so a missing one renames no other. The first gets no label at all.

Runs that never share a job are one series, unless their work shows them to be two workloads.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain, count, pairwise, permutations

import polars as pl

from ..core.labels import POSITION, TAKEN_SUITE, Labels
from ..core.series_key import fitting_pairs
from .identity import Keyed, some_of

log = logging.getLogger(__name__)

# Tokens for each request must differ by these ratios to be another workload. Another draw of prompts moves
# the input a little, and the output also depends on what the model answers.
_OTHER_WORKLOAD = {"input_tokens": 1.1, "output_tokens": 1.5}
# Less output for the same input may be a fault of the server, which must be judged against its history. So
# such runs in separate jobs are two workloads only if they began in one sweep, or have taken many turns.
_ONE_SWEEP = timedelta(hours=1)
_FEWEST_TURNS = 5
_LENGTHS = frozenset({"input_len", "output_len", "prefix_len"})
_PER_REQUEST = [f"{name}_per_request" for name in ("tokens", *_OTHER_WORKLOAD)]
_WORK = pl.Struct(dict.fromkeys(["requests", *_PER_REQUEST, *_OTHER_WORKLOAD], pl.Float64))


@dataclass(eq=False)
class _KindOfRun:
    """Runs that are repetitions of each other, in whichever job."""

    case: int  # of its first run
    size: tuple[float, ...]  # the logarithms of its tokens for each request, where they are stated
    input: int | None  # the same for runs with about as much input for each request
    workload: int  # the same for runs with about as much input and output
    began: datetime | None
    places: list[Hashable] = field(default_factory=list)  # each case, job and metric that it appears in
    runs: list[int] = field(default_factory=list)
    number: int = 0


def may_have_namesakes(rows: pl.DataFrame) -> bool:
    return bool(rows["details"].count() or rows["work"].count())


def with_lengths(found: Keyed) -> Keyed:
    """Gives a run that does not state its lengths, as in vLLM's JSON, those of the runs whose work it has."""
    rows, keys = found
    if not rows["work"].count():
        return found
    sized = rows.select("key", "work").unique().with_columns(**_sizes()).drop_nulls("input_tokens")
    usual = sized.group_by("key").agg(pl.median(*_OTHER_WORKLOAD)).sort("key").rows()
    stating = defaultdict(list)
    for pair in fitting_pairs([keys[n] for n, *_ in usual]):
        for (n, *_), (m, *size) in permutations(usual[at] for at in pair):
            if names := _LENGTHS & (keys[m].labels.keys() - keys[n].labels):
                lengths = {name: keys[m].labels[name] for name in names}
                stating[n].append((Labels(lengths), size))
    if not stating:
        return found
    keys, moves = list(keys), []
    added: dict[tuple[int, Labels], int] = {}
    for n, work, *size in sized.filter(pl.col("key").is_in(list(stating))).sort("key", "work").iter_rows():
        if len(alike := _lengths_like(size, stating[n])) < 2:  # with none, it is a workload of its own
            labels = keys[n].labels | next(iter(alike), {})
            if (n, labels) not in added:
                added[n, labels] = len(keys)
                keys.append(replace(keys[n], labels=labels, may_omit=keys[n].may_omit - _LENGTHS))
            moves.append((n, work, added[n, labels]))
    moved = pl.DataFrame(moves, {"key": pl.UInt32, "work": pl.String, "new": pl.UInt32}, orient="row")
    rows = rows.join(moved, on=["key", "work"], how="left", maintain_order="left")
    return Keyed(rows.with_columns(key=pl.coalesce("new", "key")).drop("new"), keys)


def _lengths_like(size: Sequence[float], known: Sequence[tuple[Labels, Sequence[float]]]) -> set[Labels]:
    """The lengths of the runs with this much input and output; else of those with more output."""
    near_input, near_output = map(math.log, _OTHER_WORKLOAD.values())
    more_output = [
        (lengths, 0 if size[1] is None or theirs[1] is None else size[1] - theirs[1])
        for lengths, theirs in known
        if abs(size[0] - theirs[0]) <= near_input
    ]
    same = {lengths for lengths, more in more_output if abs(more) <= near_output}
    return same or {lengths for lengths, more in more_output if more < 0}


def numbered(found: Keyed) -> Keyed:
    """Gives the later namesakes the label `position`. The rows have `job`, `when` and `line`."""
    rows, keys = found
    if not may_have_namesakes(rows):
        return found
    # A case is a key without its metric, since all the metrics of a run get its number.
    cases: dict[Hashable, int] = {}
    # Nothing says which numbers from --take belong to one run, so each of their metrics is a case.
    names = ((k.model, k.source, k.labels, k.labels.get("suite") == TAKEN_SUITE and k.metric) for k in keys)
    case_of = pl.Series([cases.setdefault(name, len(cases)) for name in names])
    same_run = ["case", "job", "details", "work"]
    stated = rows.select(
        "job", "details", "work", "when", "line", "model", "metric", case=case_of.gather(rows["key"])
    )
    runs = stated.group_by(same_run).agg(pl.first("model"), pl.min("when", "line"))
    runs = _with_workloads(runs).sort("when", "job", "line", *_OTHER_WORKLOAD, "details", nulls_last=True)
    differs = pl.struct("details", "workload").n_unique().over("case") > 1
    runs = runs.filter(differs.any().over("model"))
    metrics = (
        stated.join(runs, on=same_run, how="semi", nulls_equal=True)
        .group_by(same_run)
        .agg(pl.col("metric").unique())
    )
    runs = runs.join(metrics, on=same_run, how="left", nulls_equal=True, maintain_order="left")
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


def _sizes() -> dict[str, pl.Expr]:
    """The logarithms of the tokens for each request. Where only their sum is stated, it counts as input."""
    work = pl.col("work").str.json_decode(_WORK).struct
    sizes = {
        name: pl.coalesce(work.field(f"{name}_per_request"), work.field(name) / work.field("requests"))
        for name in _OTHER_WORKLOAD
    }
    sizes["input_tokens"] = pl.coalesce(work.field("tokens_per_request"), sizes["input_tokens"])
    return {name: pl.when(size.log().is_finite()).then(size.log()) for name, size in sizes.items()}


def _with_workloads(runs: pl.DataFrame) -> pl.DataFrame:
    """Adds tokens for each request, and a `workload` that runs share unless a wide gap lies between them."""
    runs = runs.with_columns(**_sizes(), workload=pl.col("case"))
    for name, ratio in _OTHER_WORKLOAD.items():
        # A run that states no amount, as a failed one, counts with the first run beside it that does.
        first = pl.col(name).sort_by("line", name).first(ignore_nulls=True).over("workload", "job", "details")
        runs = runs.with_columns(pl.col(name).fill_null(first)).sort("workload", name)
        is_new = (pl.col("workload").diff() != 0) | (pl.col(name).diff() > math.log(ratio))
        runs = runs.with_columns(workload=is_new.fill_null(False).cum_sum())
        if name == "input_tokens":
            runs = runs.with_columns(input=pl.when(pl.col(name).is_not_null()).then("workload"))
    return runs


def _kinds(runs: pl.DataFrame) -> list[_KindOfRun]:
    """Groups the runs that repeat each other. The groups are in the order in which they are numbered."""
    of_job: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
    for case, job, metrics in runs.select("case", "job", "metric").iter_rows():
        of_job[case, job].update(metrics)
    kinds: dict[tuple[object, ...], _KindOfRun] = {}
    for n, run in enumerate(runs.iter_rows(named=True)):
        size = tuple(run[name] for name in _OTHER_WORKLOAD if run[name] is not None)
        # One table of a tool has many cases, and its details give them all one number.
        name = run["model"], run["details"], None if run["details"] and not size else run["workload"]
        kind = kinds.setdefault(
            name, _KindOfRun(run["case"], size, run["input"], run["workload"], run["when"])
        )
        if not kind.size:  # its first runs stated no amounts
            kind.size, kind.input = size, run["input"]
        # Runs with no metric in common are parts of one benchmark, but a failed run may have had any.
        place = run["case"], run["job"]
        metrics = of_job[place] if run["metric"] == ["run_status"] else run["metric"]
        kind.places += ((place, metric) for metric in metrics)
        kind.runs.append(n)
    # Runs with no details come first, so that they keep their name when another kind joins them.
    return [kinds[name] for name in sorted(kinds, key=lambda name: name[1] is not None)]


def _numbers(runs: pl.DataFrame) -> list[int]:
    """The position of each of these runs, which are in the order of time. No job has one position twice."""
    taken: defaultdict[Hashable, set[int]] = defaultdict(set)
    workloads: defaultdict[int, dict[Hashable, _KindOfRun]] = defaultdict(dict)  # by case
    numbers = [1] * runs.height
    for kind in _kinds(runs):
        earlier = workloads[kind.case].values() if kind.size else ()
        used = set().union(*(taken[place] for place in kind.places))
        used.update(other.number for other in earlier if _are_two_workloads(kind, other))
        # A workload that has changed continues the one that is most like it.
        most_alike = (other.number for other in sorted(earlier, key=lambda other: _distance(kind, other)))
        kind.number = next(n for n in chain(most_alike, count(1)) if n not in used)
        workloads[kind.case].setdefault((kind.workload, kind.number), kind)
        for place in kind.places:
            taken[place].add(kind.number)
        for run in kind.runs:
            numbers[run] = kind.number
    return numbers


def _are_two_workloads(a: _KindOfRun, b: _KindOfRun) -> bool:
    """For two kinds of run of one case, whether or not they share a job."""
    if a.workload == b.workload or not b.size:
        return False
    if None not in (a.input, b.input) and a.input != b.input:
        return True
    return bool(a.began and b.began and abs(a.began - b.began) <= _ONE_SWEEP) or _take_turns(a.runs, b.runs)


def _take_turns(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two workloads alternate as a rule. A rare bad run does not, and neither does a replacement."""
    start, end = max(a[0], b[0]), min(a[-1], b[-1])
    order = [is_a for _, is_a in sorted([*((run, True) for run in a), *((run, False) for run in b)])]
    meanwhile = sum(start <= run <= end for run in (*a, *b))
    return sum(x != y for x, y in pairwise(order)) >= max(_FEWEST_TURNS, meanwhile / 2)


def _distance(a: _KindOfRun, b: _KindOfRun) -> float:
    return math.dist(a.size, b.size) if len(a.size) == len(b.size) else math.inf
