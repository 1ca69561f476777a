"""What its header and first cells suggest about a column that no field claimed."""

import re
from functools import lru_cache
from typing import Literal

from .dates import DATE
from .grid import Grid
from .headers import names_a_metric, words
from .numbers import NUMBER_LIKE

Hint = Literal[
    "param", "repeat", "build", "index", "person", "machine", "size", "statistic", "remark", "stamp"
]

# Each matches a whole header, as `words` spells it. The first that matches counts.
_HINTS: dict[Hint, str] = {
    "param": r"(?:(?:n|num|max)_?)?(?:threads|workers|clients|concurrency)|thread_count|request_rate"
    r"|(?:seq|sequence|input|output|prompt)_?len(?:gth)?|[io]sl|tp|tensor_parallel(?:_size)?|world_size"
    r"|(?:n|num)_?gpus",
    "repeat": r"(?:run|rep|repeat|repetition|replicate|trial|iter|iteration|sample|attempt|round|seed)"
    r"(?:_(?:no|nr|num|index|idx|id))?|(?:rep|repeat|repetition|trial|iteration|sample)_number",
    "build": r"(?:build|pipeline|pr)(?:_?(?:id|no|number))?|(?:run|job)_number",
    "index": r"|id|index|idx|row|no|nr|number|unnamed_\d+|pid",
    "person": r"(?:\w+_)?(?:author|committer|e_?mail|user(?:name)?|actor)(?:_\w+)?",
    "machine": r"(?:\w+_)?(?:version|ver|release|driver|commit|sha|digest|image)|rocm|cuda|cudnn|nccl|hip"
    r"|(?:docker|container)(?:_\w+)?|python|(?:py)?torch|gcc|clang|rustc|jdk|jvm|compiler|toolchain|distro"
    r"|platform|arch|(?:cpu|gpu|os|host|node|machine|instance)(?:_?(?:name|model|type|arch|id))?|processor"
    r"|hardware|cluster|region",
    # Measured in some tables (a binary's size), and chosen in others (a message's).
    "size": r"(?:\w+_)?(?:size|len|length|limit|timeout|block|chunk|buffer|payload)(?:_\w+)?"
    r"|(?:message|msg|input)_(?:[kmg]i?b|bytes)",
    "statistic": r"(?:\w+_)?(?:std\w*|sd|dev|var|variance|err|error|sem|ci\d*|cv|mad|iqr|range|mean|avg"
    r"|average|median|min|max|p\d\d+|q[13]|pct|percent|util|utilization|temp|power|cycles|instructions)"
    r"|(?:std|mean|avg|median|p\d\d+|ci|err)_\w+|iterations|iters|rounds|loops|samples|runs|outliers",
    "remark": r"(?:\w+_)?(?:notes?|comments?|message|msg|description|remarks?|title|extra|id|uuid)",
}
_WHOLE = r"^#?\d+(?:\.0)?$"


def hint_at(grid: Grid, position: int) -> Hint | None:
    """A header's hint counts only if the cells bear it out: `index` can hold HNSW and IVF."""
    name = words(grid.headers[position])
    if grid.mostly(position, rf"^(?:{DATE}|https?://)"):
        return "stamp"
    hint = _hint_in(grid.headers[position])
    if hint in ("repeat", "build", "index"):
        counts_up = hint == "build" or name in ("", "seed", "pid") or _is_consecutive(grid.sample(position))
        return hint if grid.mostly(position, _WHOLE) and counts_up else None
    if hint == "statistic" and not grid.mostly(position, rf"{NUMBER_LIKE}|^(?:±|\+/-|[\[(]?\d.*\d[\])]?$)"):
        return "remark"
    return "statistic" if hint == "machine" and grid.mostly(position, r"^[\d.,]+ ?(?:%|[mnuµ]?s)$") else hint


@lru_cache(maxsize=4096)
def _hint_in(header: str) -> Hint | None:
    found = next((hint for hint, pattern in _HINTS.items() if re.fullmatch(pattern, words(header))), None)
    return found or ("statistic" if names_a_metric(header) else None)


def _is_consecutive(cells: list[str]) -> bool:
    """Allows for a few gaps, left by runs that failed."""
    numbers = {float(cell.lstrip("#")[:20]) for cell in cells if re.match(_WHOLE, cell)}
    return bool(numbers) and max(numbers) - min(numbers) < 1.5 * len(numbers)
