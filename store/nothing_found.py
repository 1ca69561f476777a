"""Says why a query found nothing, and what the store does hold."""

import re
import shlex
from difflib import get_close_matches

import polars as pl

from ..core.errors import first_few
from ..core.labels import Labels
from ..core.selection import ANY_BRANCH, FIELDS, Selection

_SEE_ALL = "`logscan list`"


def no_such(owner: str, kind: str, wanted: str, names: list[str]) -> str:
    # Go and Google Benchmark print params within the name.
    stem, *params = re.split(r"/(?=[^/]+[=:])", wanted)
    if params and stem in names:
        flags = (word for param in params for word in ("--where", re.sub("[=:]", "=", param, count=1)))
        return f"{owner} has no {kind} {wanted!r}. Name it as {shlex.join([stem, *flags])}."
    held = first_few(names, 12, _SEE_ALL)
    return f"{owner} has no {kind} {wanted!r}.{_nearest(wanted, names)} It has: {held}."


def why_unselected(labels: pl.Series, jobs: pl.DataFrame, selection: Selection) -> str | None:
    """None if nothing was asked for. `jobs` has `context`, `run_time` and `time`."""
    texts = pl.concat([labels, jobs["context"]]).unique()
    held = sorted({name for text in texts for name in Labels.from_json(text)}.difference(FIELDS))
    if unknown := selection.unknown_names(held):
        return no_such_field(unknown[0], held)
    since, until = selection.since, selection.until
    where = {
        **selection.where,
        **({"branch": selection.branch} if selection.branch not in (None, ANY_BRANCH) else {}),
    }
    flags = [f"--where {name}={value}" for name, value in where.items()]
    flags += [f"--{name} {value:%F}" for name, value in (("since", since), ("until", until)) if value]
    if not flags:
        return None
    times = jobs.select(pl.coalesce("run_time", "time").drop_nulls().sort()).to_series()
    span = ""
    if since or until:
        span = f" The jobs are from {times[0]:%F} to {times[-1]:%F}." if len(times) else " No job has a time."
    return f"no result meets {' and '.join(flags)}.{span} See `logscan list`."


def no_such_field(name: str, held: list[str]) -> str:
    """`held` are the names of the labels and context at hand."""
    return (
        f"--where knows no field {name!r}.{_nearest(name, [*FIELDS, *held], cutoff=0.7)} "
        f"Fields: {', '.join(FIELDS)}."
        + (f" Params and context: {first_few(held, 30, _SEE_ALL)}." if held else "")
    )


def _nearest(wanted: str, names: list[str], cutoff: float = 0.4) -> str:
    by_lower = {name.lower(): name for name in names}
    holding = [name for name in by_lower if wanted.lower() in name]
    close = dict.fromkeys([*holding[:3], *get_close_matches(wanted.lower(), by_lower, n=3, cutoff=cutoff)])
    return f" Nearest: {', '.join(by_lower[name] for name in list(close)[:3])}." if close else ""
