"""What a column's header means."""

import re
from functools import lru_cache

from ...records import ROWS

# Other names for the columns of ROWS, the likeliest first.
_ALIASES = {
    "model": "series name benchmark model_name benchmark_name series_name test test_name",
    "time": "timestamp datetime date_time date time_stamp created_at started_at run_date epoch unix_time",
    "value": "result measurement",
    "metric": "metric_name",
    "unit": "units",
    "direction": "better",
    "job_id": "job",
    "url": "logurl job_url link log_link log",
    "commit": "sha commit_sha commit_hash commit_id git_sha git_commit head_sha revision",
    "repo": "repository",
    "runner": "runner_name machine host hostname",
    "device": "dev",
    "dtype": "precision",
    "batch_size": "batch",
}
# Only an export's own `line` and `text` describe a log.
FIELDS = [name for name in ROWS if name not in ("line", "text", "packages", "commands")]


def words(header: str) -> str:
    """A header as an identifier: "Job ID" gives job_id."""
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


def _key(header: str) -> str:
    return words(header).replace("_", "")


_FIELD_OF = {_key(alias): name for name in FIELDS for alias in (name, *_ALIASES.get(name, "").split())}
_RANK = {key: rank for rank, key in enumerate(_FIELD_OF)}
_TIME_HEADER = re.compile(r"(?:\w+_)?(?:(?:epoch|timestamp)(?:_(?:s|ms|us|ns))?|(?:date|time|timestamp)_utc)")


@lru_cache(maxsize=4096)
def field_named(header: str) -> str | None:
    return _FIELD_OF.get(_key(header)) or ("time" if _TIME_HEADER.fullmatch(words(header)) else None)
