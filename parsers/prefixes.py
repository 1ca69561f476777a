"""What launchers and loggers put before a line: `[rank0]:`, `3: `, `(Worker pid=12) `, a time, a level."""

import re
from collections.abc import Iterator

_LEVEL = r"(?:INFO|DEBUG|WARNING|WARN)"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_DATE = r"(?:(?:\d{2,4}[-/])?\d\d[-/]\d\d|\d\d/\d\d/\d{4})"
_PART = re.compile(
    r" *+(?:"
    r"\[[^\[\]]{1,120}+\](?:<std(?:out|err)>)?:?+"  # torchrun, mpirun, Maven, most loggers
    r"|\([^()]{0,60}pid=\d[^()]{0,60}+\)"  # Ray, vLLM
    rf"|{_DATE}[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?(?: - [\w.]++ - {_LEVEL} -| [-|]| >>|:)?"
    rf"|{_CLOCK}(?= )"
    rf"|{_LEVEL}(?::[\w.]++:|:| ++[-|]|(?= ))"
    r"|(?<=INFO - )[\w.]++ -(?= )"  # a logger's name after its level
    r"|[\w.]++(?::[\w<>]++)?:\d++(?: -(?= )| >>|\])"  # where it was logged: loguru, LLaMA-Factory, glog
    rf"|[IW]\d{{4}} {_CLOCK} ++\d++(?= )"  # glog, absl
    r"|[\w.-]++:(?= |$)"  # srun --label, pdsh, ctest
    r"|[\w.]++[-_][\w.-]*+ ++\|(?= |$)"  # docker compose
    r") ?",
    re.ASCII,
)
_RANK = re.compile(
    r"^ *(\d+):(?!\d)|(?i:rank|worker|default|_TP|_DP)[ :=_-]{0,2}(\d+)|^\[(?:\d+,)?(\d+)\]", re.ASCII
)
_MOST_PARTS = 6


def prefix_ends(text: str) -> Iterator[int]:
    """Where the line's own text may start: at 0, then after each part that looks like a prefix."""
    end = 0
    yield end
    for _ in range(_MOST_PARTS):
        if not (part := _PART.match(text, end)):
            return
        end = part.end()
        yield end


def rank_in(prefix: str) -> int | None:
    found = _RANK.search(prefix)
    return int(found[found.lastindex or 0]) if found else None
