"""Decides what each column of a table holds, from its header, the flags and its first cells."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...core.errors import LogscanError
from ...core.metrics import METRICS
from ...core.units import unit_in_name
from ..cell_messages import quoted
from .dates import DATE, TIME_LIKE
from .grid import Grid
from .headers import PLACING, field_named, key, known_spelling, metric_in, names_a_metric, rank, words
from .hints import Hint, hint_at
from .named_values import HOLDS_PAIRS
from .numbers import NUMBER_LIKE
from .options import SEVERAL, TableOptions

_COUNTERS = re.compile(r"|(?:\w+_)?(?:id|index|idx|no|number|run|row|build|attempt|repeat|pr)|n|unnamed_\d+")
_CLOCK = r"^\d{1,2}:\d\d"
# Spreadsheets' forms of a date, which are numbers too.
_DATE_AS_NUMBER = r"^[45]\d{4}(?:[.,]\d+)?$|^[12][.,]\d+[eE]\+|^[12](?:[.,'\s]\d{3}){3}"
_LIST_OF_NUMBERS = r"^[\[(]|\d(?:[ ;|]|, )+[-\d]|\.\d+,[-\d]|^-?\d+\.\d+$|\d,\d+,\d"


class Measure(NamedTuple):
    """A column of values. What it leaves as None comes from other columns or from the flags."""

    position: int
    metric: str | None
    unit: str | None
    may_be_param: bool = False  # nothing says for sure that these numbers were measured


@dataclass(frozen=True)
class Columns:
    """The positions of a table's columns, by what they hold."""

    fields: dict[str, int]  # a column of ROWS, or "clock" for the time of day beside a date
    measures: list[Measure]
    params: list[int]
    context: list[int]
    repeats: list[int]  # these number the repetitions
    builds: list[int]  # these number the runs
    unread: list[int]


def assign(grid: Grid, options: TableOptions, warnings: list[str]) -> Columns:
    told: dict[str, list[int]] = defaultdict(list)
    for name, header in options.mapped():
        told[name].append(_position(grid, name, header))
    taken = {position for name in SEVERAL for position in told[name]}
    fields = _fields(grid, {name: found[0] for name, found in told.items() if name not in SEVERAL}, taken)
    if len(told["value"]) == 1:
        fields["value"] = told.pop("value")[0]
    for name, role in (("params", "param"), ("context", "context")):
        told[role] += [fields.pop(name)] if name in fields else []
    used = {*fields.values(), *taken, *told["param"], *told["context"]}
    free = [i for i in range(len(grid.headers)) if i not in used]
    measures = _measures(grid, fields, free, told["value"], options, warnings)
    if "model" not in fields and not options.model:
        raise _missing(grid, "the model", "--column model=HEADER, or --model NAME")
    if not measures:
        raise _missing(grid, "values", "--column value=HEADER")
    if "samples" in fields and len(measures) > 1:
        raise _missing(grid, "the one metric that the samples are of", "--metric NAME")

    free = [i for i in free if grid.sample(i) and i not in (measure.position for measure in measures)]
    hinted: dict[Hint | None, list[int]] = defaultdict(list)
    for i in free:
        hinted[hint_at(grid, i)].append(i)
    if not fields.keys() & PLACING:
        _refuse_history(grid, free, hinted["build"] if "commit" not in fields else [])
    if hinted["param"]:
        names = ", ".join(quoted(grid.headers[i]) for i in hinted["param"])
        warnings.append(f"columns read as params: {names}. If one is not, pass --column context=HEADER.")
    settled = [i for hint in ("param", "repeat", "build", "index") for i in hinted[hint]]
    return Columns(
        {name: position for name, position in fields.items() if name != "value"},
        measures,
        params=told["param"] + hinted["param"],
        context=told["context"],
        repeats=told["repeat"] + hinted["repeat"],
        builds=hinted["build"],
        unread=[i for i in free if i not in settled],
    )


def _refuse_history(grid: Grid, unread: list[int], builds: list[int]) -> None:
    """A table with no time is taken for one run, unless a column shows that it is several."""
    if any(grid.mostly(i, rf"^(?:{DATE}|1[5-9]\d{{8}}(?:\d{{3}})?$)") for i in unread):
        raise _missing(grid, "the time", "--column time=HEADER")
    if any(grid.filled(i).n_unique() > 1 for i in builds):
        raise _missing(grid, "the time", "--column time=HEADER, or --column job_id=HEADER")


def _missing(grid: Grid, what: str, fix: str) -> LogscanError:
    return LogscanError(f"no column holds {what}. {_listing(grid)} Pass {fix}.")


def _listing(grid: Grid) -> str:
    return f"Its columns: {', '.join(quoted(header) for header in grid.headers if header)}."


def _position(grid: Grid, name: str, header: str) -> int:
    keys = [key(header) for header in grid.headers]
    if key(header) not in keys:
        raise LogscanError(f"--column {name}={header}: there is no such column. {_listing(grid)}")
    return grid.headers.index(header) if header in grid.headers else keys.index(key(header))


def _field_of(grid: Grid, position: int) -> str | None:
    """The field that a header names, unless the cells show that it means something else."""
    header = grid.headers[position]
    field = field_named(header)
    if key(header) == "job" and grid.mostly(position, r"^(\d|https?://)"):
        return "job_id"  # otherwise it holds names, which many jobs share
    if field == "dtype" and grid.mostly(position, r"^\d+[.,]\d"):
        return None  # a classifier's precision
    if field in ("params", "context") and not grid.mostly(position, HOLDS_PAIRS):
        return None  # a model's size, or the length of its context
    if field == "samples" and not grid.mostly(position, _LIST_OF_NUMBERS):
        return None  # their count
    return field


def _is_duration(grid: Grid, position: int) -> bool:
    is_number = grid.mostly(position, NUMBER_LIKE) and key(grid.headers[position]) == "time"
    if not is_number or grid.mostly(position, TIME_LIKE):
        return False
    others = (i for i in range(len(grid.headers)) if i != position and grid.mostly(i, NUMBER_LIKE))
    has_values = any(hint_at(grid, i) in (None, "statistic") for i in others)
    return not (has_values and all(re.search(_DATE_AS_NUMBER, cell) for cell in grid.sample(position)))


def _fields(grid: Grid, fields: dict[str, int], taken: set[int]) -> dict[str, int]:
    """`fields` and `taken` are what the flags said."""
    keys = [key(header) for header in grid.headers]
    claims: dict[str, list[int]] = {}
    for position, header in sorted(enumerate(grid.headers), key=lambda item: rank(item[1])):
        field = _field_of(grid, position)
        if field and position not in fields.values() and position not in taken:
            if keys[position] in keys[:position]:
                raise LogscanError(f"two columns are headed {quoted(header)}. Rename or remove one.")
            claims.setdefault(field, []).append(position)

    only_time = len(claims.get("time", ())) == 1 and "value" not in claims
    if only_time and _is_duration(grid, claims["time"][0]):
        del claims["time"]
    if times := claims.get("time"):
        # Beside a date, "time" can be the time of day, or a duration.
        times.sort(
            key=lambda position: (
                not grid.mostly(position, TIME_LIKE),
                keys[position] == "time" and grid.mostly(position, NUMBER_LIKE),
            )
        )
        if clocks := [p for p in times["time" not in fields :] if grid.mostly(p, _CLOCK)]:
            fields["clock"] = clocks[0]
    return {name: positions[0] for name, positions in claims.items()} | fields


def _measures(
    grid: Grid,
    fields: dict[str, int],
    free: list[int],
    told: list[int],
    options: TableOptions,
    warnings: list[str],
) -> list[Measure]:
    asked = known_spelling(options.metric) if options.metric else None
    stated = {i: metric_in(header) for i, header in enumerate(grid.headers)}
    numeric = [
        i for i in free if grid.mostly(i, NUMBER_LIKE) and not _COUNTERS.fullmatch(words(grid.headers[i]))
    ]
    named = (
        told
        or [i for i in free if asked and key(asked) in (key(stated[i][0]), key(grid.headers[i]))]
        or [fields[name] for name in ("value",) if name in fields]
        or [i for i in free if stated[i][0] in METRICS or (i in numeric and names_a_metric(grid.headers[i]))]
    )
    if not named and "samples" in fields:
        return [Measure(fields["samples"], None, None)]
    others = [i for i in numeric if hint_at(grid, i) not in ("param", "repeat", "machine")]
    chosen = named or others or numeric
    if not chosen and "status" in fields:
        return [Measure(fields.pop("status"), None if "metric" in fields else asked or "run_status", None)]
    if len(chosen) != 1:
        if chosen and ("metric" in fields or asked):
            raise _missing(
                grid, f"the values of {asked or 'the metric column'} alone", "--column value=HEADER"
            )
        if len({stated[i][0] for i in chosen}) < len(chosen):
            raise LogscanError(f"two columns hold the same metric. {_listing(grid)} Rename or remove one.")
        return [
            Measure(i, *stated[i], may_be_param=not told and (not named or hint_at(grid, i) == "size"))
            for i in chosen
        ]

    position = chosen[0]
    name, unit = stated[position]
    if name == "value" or "metric" in fields:
        return [Measure(position, None, unit)]
    if asked and name in METRICS and asked != name and "value" not in fields:
        warnings.append(f"--metric {asked} is not used, because the table says that its values are {name}.")
        asked = None
    implied = unit_in_name(name)
    return [
        Measure(
            position, asked or name, unit or (implied.name if implied and asked not in (None, name) else None)
        )
    ]
