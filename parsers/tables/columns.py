"""Decides what each column of a table holds, from its header, the flags and its first cells."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import LogscanError
from ...metrics import METRICS
from ...units import unit_in_name
from ..cells import quoted
from .dates import TIME_LIKE
from .grid import Grid
from .headers import PLACING, field_named, key, known_spelling, metric_in, names_a_metric, rank, words
from .numbers import NUMBER_LIKE
from .options import TableOptions

_COUNTERS = re.compile(r"|(?:\w+_)?(?:id|index|idx|no|number|run|row|build|attempt|repeat|pr)|n|unnamed_\d+")
_CLOCK = r"^\d{1,2}:\d\d"


class Measure(NamedTuple):
    """A column of values. What it leaves as None comes from other columns or from the flags."""

    position: int
    metric: str | None
    unit: str | None


@dataclass(frozen=True)
class Columns:
    fields: dict[str, int]  # a column of ROWS, or "clock" for the time of day beside a date -> position
    measures: list[Measure]


def assign(grid: Grid, options: TableOptions, warnings: list[str]) -> Columns:
    fields = _fields(grid, options)
    measures = _measures(grid, fields, options, warnings)
    if "model" not in fields and not options.model:
        raise _missing(grid, "the model", "--column model=HEADER, or --model NAME")
    if not fields.keys() & PLACING:
        raise _missing(grid, "the time", "--column time=HEADER")
    if not measures:
        raise _missing(grid, "values", "--column value=HEADER")
    used = {*fields.values(), *(measure.position for measure in measures)}
    unread = [quoted(h) for i, h in enumerate(grid.headers) if i not in used and h and grid.sample(i)]
    if unread:
        warnings.append(
            f"columns not read: {', '.join(unread)}. If one tells series apart, pass --column tag=HEADER."
        )
    return Columns({name: position for name, position in fields.items() if name != "value"}, measures)


def _missing(grid: Grid, what: str, fix: str) -> LogscanError:
    return LogscanError(f"no column holds {what}. {_listing(grid)} Pass {fix}.")


def _listing(grid: Grid) -> str:
    return f"Its columns: {', '.join(quoted(header) for header in grid.headers if header)}."


def _mostly(grid: Grid, position: int, pattern: str) -> bool:
    sample = grid.sample(position)
    return 2 * sum(bool(re.search(pattern, cell)) for cell in sample) >= max(len(sample), 1)


def _fields(grid: Grid, options: TableOptions) -> dict[str, int]:
    keys = [key(header) for header in grid.headers]
    fields = {}
    for name, header in options.mapped():
        if key(header) not in keys:
            raise LogscanError(f"--column {name}={header}: there is no such column. {_listing(grid)}")
        fields[name] = keys.index(key(header))

    claims: dict[str, list[int]] = {}
    for position, header in sorted(enumerate(grid.headers), key=lambda item: rank(item[1])):
        field = field_named(header)
        if keys[position] == "job" and _mostly(grid, position, r"^(\d|https?://)"):
            field = "job_id"  # otherwise it holds names, which many jobs share
        if field == "dtype" and _mostly(grid, position, r"^\d+[.,]\d"):
            field = None  # a classifier's precision
        if field and position not in fields.values():
            if keys[position] in keys[:position]:
                raise LogscanError(f"two columns are headed {quoted(header)}. Rename or remove one.")
            claims.setdefault(field, []).append(position)

    if times := claims.get("time"):
        # Beside a date, "time" can be the time of day, or a duration.
        times.sort(
            key=lambda position: (
                not _mostly(grid, position, TIME_LIKE),
                keys[position] == "time" and _mostly(grid, position, NUMBER_LIKE),
            )
        )
        if clocks := [p for p in times["time" not in fields :] if _mostly(grid, p, _CLOCK)]:
            fields["clock"] = clocks[0]
    return {name: positions[0] for name, positions in claims.items()} | fields


def _measures(
    grid: Grid, fields: dict[str, int], options: TableOptions, warnings: list[str]
) -> list[Measure]:
    asked = known_spelling(options.metric) if options.metric else None
    free = [i for i in range(len(grid.headers)) if i not in fields.values()]
    stated = {i: metric_in(header) for i, header in enumerate(grid.headers)}
    numeric = [
        i for i in free if _mostly(grid, i, NUMBER_LIKE) and not _COUNTERS.fullmatch(words(grid.headers[i]))
    ]
    chosen = (
        [i for i in free if asked and key(asked) in (key(stated[i][0]), key(grid.headers[i]))]
        or [fields[name] for name in ("value",) if name in fields]
        or [i for i in free if stated[i][0] in METRICS or (i in numeric and names_a_metric(grid.headers[i]))]
        or numeric
    )
    if not chosen and "status" in fields:
        return [Measure(fields.pop("status"), None if "metric" in fields else asked or "run_status", None)]
    if len(chosen) != 1:
        if chosen and ("metric" in fields or asked):
            raise _missing(
                grid, f"the values of {asked or 'the metric column'} alone", "--column value=HEADER"
            )
        if len({stated[i][0] for i in chosen}) < len(chosen):
            raise LogscanError(f"two columns hold the same metric. {_listing(grid)} Rename or remove one.")
        return [Measure(i, *stated[i]) for i in chosen]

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
