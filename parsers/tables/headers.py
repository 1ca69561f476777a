"""What a column's header means. Nothing here sees a cell, so a header means the same in every file."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from ...core.metrics import METRICS
from ...core.records import FLAT_ROWS
from ...core.units import unit_in_name, unit_named

# Other names for the columns of FLAT_ROWS, the likeliest first.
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
_OF_LOGS = ("line", "text", "packages", "commands", "resolution", "work", "details", "form", "may_omit")
FIELDS = [name for name in FLAT_ROWS if name not in _OF_LOGS]

Kind = Literal[
    "param", "context", "repeat", "build", "row number", "spread", "remark", "metric", "statistic", "count"
]
_SIZE = r"(?:size|len|length|[kmg]i?b|bytes)"
# The usual headers that name no field. Each pattern matches a whole header, and the first match counts.
# None is for headers that are inputs in some tables and results in others, even with a unit.
_KINDS: dict[Kind | None, str] = {
    "param": r"(?:(?:n|num|max)_?)?(?:threads|workers|clients|concurrency|connections|procs|processes|cores)"
    r"|(?:(?:n|num)_?)?(?:gpus|cpus|nodes|ranks|layers|heads|elements|dims?|shards|partitions)"
    r"|(?:thread|worker|client|gpu|node)_count|request_rate|[io]sl|[tpd]p|tensor_parallel(?:_size)?"
    rf"|(?:seq|sequence|context|input|prompt|problem|message|msg|payload|block|chunk|buffer)_?{_SIZE}"
    r"|(?:world|array|matrix|vector|page|tile|window|kernel|hidden|vocab|data|dataset|key|value)_?size"
    r"|output_?len(?:gth)?|size|len|length|[mnk]|bs|lr|learning_rate|width|height|depth|shape|level|params?"
    r"|parameters|context|scale(?:_factor)?|algo(?:rithm)?|impl(?:ementation)?|variant|method|engine|codec"
    r"|config(?:uration)?|dataset|workload|scenario|case|operation|op|library|framework|quant(?:ization)?",
    "repeat": r"(?:run|rep|repeat|repetition|replicate|trial|iter|iteration|sample|attempt|round|seed)"
    r"(?:_(?:no|nr|num|index|idx|id))?|(?:rep|repeat|repetition|trial|iteration|sample)_number",
    "build": r"(?:build|pipeline|pr)(?:_?(?:id|no|number))?|(?:run|job)_number",
    "row number": r"|id|index|idx|row|no|nr|number|unnamed_\d+|pid",
    "context": r"(?:\w+_)?(?:version|ver|release|driver|commit|sha|digest|image)|rocm|cuda|cudnn|nccl|hip"
    r"|(?:docker|container)(?:_\w+)?|python|(?:py)?torch|gcc|clang|rustc|jdk|jvm|compiler|toolchain|distro"
    r"|platform|arch|(?:cpu|gpu|os|host|node|machine|instance)(?:_?(?:name|model|type|arch|id))?|processor"
    r"|hardware|cluster|region|pool|agent|(?:git_)?ref|runner_\w+",
    "remark": r"(?:\w+_)?(?:author|committer|e_?mail|user(?:name)?|actor)(?:_\w+)?|owner|triggered_by"
    r"|(?:\w+_)?(?:notes?|comments?|message|msg|description|remarks?|title|subject|extra|details|reason)"
    r"|\w+_(?:id|uuid|index|idx|no|number|run|build|attempt|pr)|uuid|(?:exit|return)_?code|run_name"
    r"|outcome|success|state|valid|(?:git_)?(?:hash|rev|revision)"
    r"|(?:(?:n|num)_)?(?:iterations|iters|rounds|loops|samples|runs|reps|repeats|trials|warmups?)",
    "spread": r"(?:\w+_)?(?:std(?:_?(?:dev|err)[a-z]*)?|sd|dev|var|variance|err|error|sem|ci\d*|cv|mad|iqr"
    r"|range|outliers)|ci\d*_(?:lo|low|lower|hi|high|upper)",
    None: rf"{_SIZE}_{_SIZE}|(?:\w+_)?(?:limit|timeout|block|chunk|buffer|payload)(?:_\w+)?",
    "statistic": r"(?:\w+_)?(?:mean|avg|average|median|min|max|p\d\d+|q[13]|pct|percent|util|utilization"
    r"|power|cycles|instructions|alloc(?:ation)?s|faults|misses|errors|failures|rss|mem|flops|bandwidth)"
    r"|(?:mean|avg|median|p\d\d+)_\w+|(?:binary|bin|code|file|bundle|heap|compressed|output)_size"
    r"|ttft|tpot|itl|fps|tps|iops|ops|wall|real|sys|passed|failed|skipped|retries|timeouts|hits",
    # Results as a rule, but some tables sweep over them.
    "count": r"(?:\w+_)?(?:count|qps|rps|requests|tokens|calls|rows|items|bytes)",
}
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


@lru_cache(maxsize=4096)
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


@lru_cache(maxsize=4096)
def names_a_metric(header: str) -> bool:
    name, unit = metric_in(header)
    return bool(name in METRICS or unit or unit_in_name(name) or _MEASURED.search(name))


@lru_cache(maxsize=4096)
def kind_of(header: str) -> Kind | None:
    """What a column that is no field usually holds, or None if its header is not known."""
    name = words(header)
    for kind, pattern in _KINDS.items():
        if kind == "statistic" and names_a_metric(header):
            return "metric"
        if re.fullmatch(pattern, name):
            return kind
    return None


def is_export(headers: Iterable[str]) -> bool:
    """Whether these are the columns that `export` writes, give or take a few."""
    return len(set(map(words, headers)) & set(FLAT_ROWS)) >= _FEWEST_EXPORTED
