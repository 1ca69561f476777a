"""What a column's header means."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ...core.metrics import METRICS
from ...core.records import ROWS
from ...core.units import unit_in_name, unit_named

# Other names for the columns of ROWS, the likeliest first.
_ALIASES = {
    "model": "series name benchmark model_name benchmark_name series_name test test_name",
    "time": "timestamp datetime date created_at started_at run_date unix_time",
    "metric": "metric_name",
    "unit": "units",
    "direction": "better",
    "url": "logurl job_url link log_link log",
    "commit": "sha commit_sha commit_hash commit_id git_sha git_commit head_sha revision",
    "commit_time": "commit_date committed_at commit_timestamp",
    "params": "parameters",
    "repo": "repository",
    "runner": "runner_name machine host hostname",
    "device": "dev",
    "dtype": "precision",
    "batch_size": "batch",
}
# These describe a log, so only an export has them.
FIELDS = [name for name in ROWS if name not in ("line", "text", "packages", "commands", "is_repeat")]

_FEWEST_EXPORTED = 31  # of the first release's 39
# These place rows in time or in a job. A table with none is one run.
PLACING = {"time", "job_time", "run_time", "commit_time", "job_id", "url"}
_TIME_HEADER = re.compile(r"(?:\w+_)?(?:timestamp|epoch_(?:s|ms|us|ns)|(?:date|time|timestamp)_(?:utc|gmt))")
_WITH_UNIT = re.compile(r"(.*?\S)\s*(?:[(\[]\s*(?:in )?([^()\[\]]+?)\s*[)\]]| in (\S+))")
_MEASURED = re.compile(r"latency|throughput|speedup|duration|elapsed|memory|loss|score|time$")


@lru_cache(maxsize=4096)
def words(header: str) -> str:
    """A header as an identifier: "Job ID" gives job_id."""
    return re.sub(r"[\W_]+", "_", header.lower().replace("/", " per ")).strip("_")


def key(header: str) -> str:
    """What two spellings of one header share."""
    return words(header).replace("_", "")


_FIELD_OF = {key(alias): name for name in FIELDS for alias in (name, *_ALIASES.get(name, "").split())}
_RANKS = {name: rank for rank, name in enumerate(_FIELD_OF)}
_METRIC_OF = {key(name): name for name in METRICS}


@lru_cache(maxsize=4096)
def field_named(header: str) -> str | None:
    if field := _FIELD_OF.get(key(header)):
        return field
    name = key(_split(header)[0])
    if _TIME_HEADER.fullmatch(words(header)) or name in ("timestamp", "date"):
        return "time"
    return "value" if name == "value" else None


def rank(header: str) -> int:
    """Of two headers for one field, the one with the lower rank gets it."""
    return _RANKS.get(key(header), len(_RANKS))


def _split(header: str) -> tuple[str, str | None]:
    found = _WITH_UNIT.fullmatch(header[:200])
    return (found[1], found[2] or found[3]) if found else (header, None)


def known_spelling(metric: str) -> str:
    return _METRIC_OF.get(key(metric), metric)


@lru_cache(maxsize=4096)
def metric_in(header: str) -> tuple[str, str | None]:
    """The metric and unit that a header states: "Latency (ms)" gives latency_ms and ms."""
    name, stated = _split(header)
    unit = unit_named(stated) if stated else None
    if unit is None:
        return known_spelling(words(header)), None
    name = known_spelling(words(name))
    with_unit = known_spelling(words(f"{name} {unit.name.partition('/')[0]}"))
    needs_unit = unit.dimension in ("time", "memory") and name != "value" and not unit_in_name(name)
    return (with_unit if needs_unit else name), unit.name


def names_a_metric(header: str) -> bool:
    name, unit = metric_in(header)
    return bool(name in METRICS or unit or unit_in_name(name) or _MEASURED.search(name))


def is_export(headers: Iterable[str]) -> bool:
    """Whether these are the columns that `export` writes, give or take a few."""
    return len(set(map(words, headers)) & set(ROWS)) >= _FEWEST_EXPORTED
