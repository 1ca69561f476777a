"""Gives each column of a table its role, from the flags, then from its header, then by default.

A column with an unknown header is a param if it holds text, and a metric if it holds numbers. Cells are
asked only for their type, such as date, number or text. unclear.py refuses a default that would do harm.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...core.errors import LogscanError
from ...core.metrics import METRICS
from ...core.units import unit_in_name
from ..cell_messages import quoted
from .cells import NUMBER_LIKE, WHOLE, count_results
from .dates import DATE, TIME_LIKE
from .grid import Grid
from .headers import PLACING, field_named, key, kind_of, known_spelling, metric_in, rank
from .named_values import HOLDS_PAIRS
from .options import SEVERAL, TableOptions

# Spreadsheets' forms of a date, which are numbers too.
_DATE_AS_NUMBER = r"^[45]\d{4}(?:[.,]\d+)?$|^[12][.,]\d+[eE]\+|^[12](?:[.,'\s]\d{3}){3}"
_STAMP = rf"^(?:{DATE}|\d\d?:\d\d:\d\d|https?://)"
_LIST_OF_NUMBERS = r"^[\[(]|\d(?:[ ;|]|, )+[-\d]|\.\d+,[-\d]|^-?\d+\.\d+$|\d,\d+,\d"
# With one of these a table describes a single column of values, so no further column is taken for values.
_OF_THE_VALUES = {"value", "metric", "unit", "direction", "samples"}


class Measure(NamedTuple):
    """A column of values. What it leaves as None comes from other columns or from the flags."""

    position: int
    metric: str | None
    unit: str | None


@dataclass(frozen=True)
class Columns:
    """The positions of a table's columns, by what they hold."""

    fields: dict[str, int]  # a column of FLAT_ROWS, or "clock" for the time of day beside a date
    measures: list[Measure]
    roles: dict[int, str]  # of the other columns: a Kind, "ignore", "stamp", "text" or "numbers"
    stated: set[int]  # those whose role the user gave

    def having(self, *roles: str) -> list[int]:
        return [position for position, role in self.roles.items() if role in roles]


def assign(grid: Grid, options: TableOptions, warnings: list[str]) -> Columns:
    flagged = [(name, _position(grid, name, header)) for name, header in options.mapped()]
    picked = [position for name, position in flagged if name == "value"]
    remembered = [
        (name, position)
        for position, header in enumerate(grid.headers)
        if (name := options.remembered.get(key(header))) and all(position != other for _, other in flagged)
    ]
    told = remembered + flagged
    roles = {position: name for name, position in told if name in SEVERAL}
    stated = {position for _, position in told}
    fields = _fields(grid, {name: position for name, position in told if name not in SEVERAL}, stated)
    for name, role in (("params", "param"), ("context", "context")):
        if name in fields:
            stated.add(fields[name])
            roles[fields.pop(name)] = role
    if len(picked) == 1:
        fields["value"] = picked[0]
    used = {*fields.values(), *roles}
    roles |= {i: _role(grid, i) for i in range(len(grid.headers)) if i not in used}
    chosen = picked or _value_columns(grid, fields, roles, options)
    if not (chosen or options.refuse_unclear or fields.keys() & {"samples", "status"}):
        # Releases took any numbers for values, a `size` included, and stored such tables.
        chosen = [i for i in roles if i not in stated and grid.mostly(i, NUMBER_LIKE)][-1:]
        roles |= dict.fromkeys(chosen, "metric")
    measures = _measures(grid, fields, chosen, options, warnings)
    if "model" not in fields and not options.model:
        raise _missing(grid, "the model", "--column model=HEADER, or --model NAME")
    if not measures:
        raise _missing(grid, "values", "--column value=HEADER")
    if "samples" in fields and len(measures) > 1:
        raise _missing(grid, "the one metric that the samples are of", "--metric NAME")
    fields.pop("value", None)
    columns = Columns(fields, measures, roles, stated)
    if not fields.keys() & PLACING:
        _refuse_untimed_history(grid, columns)
    return columns


def _role(grid: Grid, position: int) -> str:
    """The role of a column that is no field, and that the user has said nothing about."""
    header = grid.headers[position]
    kind = kind_of(header)
    if metric_in(header)[0] in METRICS:
        return "metric"
    if not grid.sample(position):
        return "ignore"
    field = field_named(header)  # which another column has taken
    is_second_stamp = field in PLACING and key(header) != "time"
    if kind != "param" and (is_second_stamp or grid.mostly(position, _STAMP)):
        return "stamp"
    if field in ("runner", "commit"):
        return "context"
    if kind in ("param", "remark", "spread"):
        return kind
    if kind == "context" and not grid.mostly(position, r"^[\d.,]+ ?(?:%|[mnuµ]?s)$"):  # not a CPU's load
        return kind
    if kind in ("repeat", "build", "row number"):
        # Text under `build` or `index` names a case, such as "debug" or "hnsw".
        names_a_case = key(header) in ("build", "pipeline", "index")
        return kind if grid.mostly(position, WHOLE) else "text" if names_a_case else "remark"
    if kind not in (None, "context") and any(
        re.fullmatch(r"\d+\.?\d*", cell) for cell in grid.sample(position)
    ):
        return kind  # the usual case, without a pass over the column
    numbers, statuses, others = count_results(grid.filled(position))
    if numbers or (statuses and kind):
        return kind if kind and kind != "context" else "numbers"
    return "text" if others and kind != "statistic" else "remark"


def _refuse_untimed_history(grid: Grid, columns: Columns) -> None:
    """A table with no time is taken for one run, unless a column shows that it is several."""
    unknown = columns.having("stamp", "numbers") if columns.measures[1:] else columns.having("stamp")
    if any(grid.mostly(i, rf"^(?:{DATE}|1[5-9]\d{{8}}(?:\d{{3}})?$)") for i in unknown):
        raise _missing(grid, "the time", "--column time=HEADER")
    if "commit" not in columns.fields and any(grid.filled(i).n_unique() > 1 for i in columns.having("build")):
        raise _missing(grid, "the time", "--column time=HEADER, or --column job_id=HEADER")


def _missing(grid: Grid, what: str, fix: str) -> LogscanError:
    return LogscanError(f"no column holds {what}. {_listing(grid)} Pass {fix}.")


def _listing(grid: Grid) -> str:
    return f"Its columns: {grid.named([i for i, header in enumerate(grid.headers) if header])}."


def _position(grid: Grid, name: str, header: str) -> int:
    keys = [key(header) for header in grid.headers]
    if key(header) not in keys:
        raise LogscanError(f"--column {name}={header}: there is no such column. {_listing(grid)}")
    return grid.headers.index(header) if header in grid.headers else keys.index(key(header))


def _field_of(grid: Grid, position: int) -> str | None:
    """The field that a header names, unless its cells are of another type."""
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
    """Whether a column headed `time` holds how long something took, and not when."""
    is_number = grid.mostly(position, NUMBER_LIKE) and key(grid.headers[position]) == "time"
    if not is_number or grid.mostly(position, TIME_LIKE):
        return False
    others = (i for i in range(len(grid.headers)) if i != position and grid.mostly(i, NUMBER_LIKE))
    has_values = any(kind_of(grid.headers[i]) in (None, "metric", "statistic", "count") for i in others)
    return not (has_values and all(re.search(_DATE_AS_NUMBER, cell) for cell in grid.sample(position)))


def _fields(grid: Grid, fields: dict[str, int], stated: set[int]) -> dict[str, int]:
    """Adds the fields that the headers name to those that the user gave."""
    keys = [key(header) for header in grid.headers]
    claims: dict[str, list[int]] = defaultdict(list)
    for position, header in sorted(enumerate(grid.headers), key=lambda item: rank(item[1])):
        if position not in stated and (field := _field_of(grid, position)):
            if keys[position] in keys[:position]:
                raise LogscanError(f"two columns are headed {quoted(header)}. Rename or remove one.")
            claims[field].append(position)

    times = claims["time"]
    if len(times) == 1 and "value" not in claims and _is_duration(grid, times[0]):
        times.clear()
    # Beside a date, "time" can be the time of day, or a duration.
    times.sort(
        key=lambda i: (not grid.mostly(i, TIME_LIKE), keys[i] == "time" and grid.mostly(i, NUMBER_LIKE))
    )
    if clocks := [i for i in times["time" not in fields :] if grid.mostly(i, r"^\d{1,2}:\d\d")]:
        fields["clock"] = clocks[0]
    return {name: positions[0] for name, positions in claims.items() if positions} | fields


def _value_columns(
    grid: Grid, fields: dict[str, int], roles: dict[int, str], options: TableOptions
) -> list[int]:
    def having(*wanted: str) -> list[int]:
        return sorted(position for position, role in roles.items() if role in wanted)

    every = having("value", "metric", "statistic", "count", "numbers")
    if not (fields.keys() & _OF_THE_VALUES or options.metric or options.unit or options.direction):
        return every
    names = {i: (key(metric_in(grid.headers[i])[0]), key(grid.headers[i])) for i in roles}
    return (
        [i for i in roles if options.metric and key(options.metric) in names[i]]
        or ([fields["value"]] if "value" in fields else [])
        or having("value")
        or having("metric")
        or ([] if "samples" in fields else every)
    )


def _measures(
    grid: Grid, fields: dict[str, int], chosen: list[int], options: TableOptions, warnings: list[str]
) -> list[Measure]:
    asked = known_spelling(options.metric) if options.metric else None
    if not chosen and "samples" in fields:
        return [Measure(fields["samples"], None, None)]
    if not chosen and "status" in fields:
        return [Measure(fields.pop("status"), None if "metric" in fields else asked or "run_status", None)]
    measures = [Measure(position, *metric_in(grid.headers[position])) for position in chosen]
    if len(measures) != 1:
        if measures and ("metric" in fields or asked):
            what = f"the values of {asked or 'the metric column'} alone"
            raise _missing(grid, what, "--column value=HEADER")
        if len({measure.metric for measure in measures}) < len(measures):
            raise LogscanError(f"two columns hold the same metric. {_listing(grid)} Rename or remove one.")
        return measures

    name, unit = metric_in(grid.headers[chosen[0]])
    if name == "value" or "metric" in fields:
        return [Measure(chosen[0], None, unit)]
    if asked and name in METRICS and asked != name and "value" not in fields:
        warnings.append(f"--metric {asked} is not used, because the table says that its values are {name}.")
        asked = None
    implied = unit_in_name(name) if asked not in (None, name) else None
    return [Measure(chosen[0], asked or name, unit or (implied.name if implied else None))]
