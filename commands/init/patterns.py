"""Proposes patterns for lines such as "encode: 12.5 ms", in output that no built-in format reads."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ...core.config import Pattern
from ...core.units import Unit, unit_named

_NUMBER = r"\d[\d.,]*(?:[eE][+-]?\d+)?"
# A few words, then a number with its unit.
_LINE = re.compile(rf"((?:[A-Za-z\[][^\s']* +|= +){{1,5}}){_NUMBER} ?([A-Za-zµμ][\w/]*)")
# Build and test tools time themselves in such lines.
_NOT_RESULTS = re.compile(
    r"(?i)\b(?:done|finished|completed|built|passed|downloaded|fetched|total|real|ok)\b"
)
_TIME_UNITS = ("ns", "us", "µs", "ms", "s")
_MOST_PATTERNS = 5


def propose_patterns(lines: Iterable[str]) -> list[Pattern]:
    """One for each shape of line whose unit says which way is better, the commonest first."""
    shapes: dict[tuple[int, str], list[tuple[list[str], str, Unit]]] = defaultdict(list)
    for line in lines:
        found = len(line) < 300 and not _NOT_RESULTS.search(line) and _LINE.fullmatch(line.strip())
        if found and (unit := unit_named(found[2])) and unit.direction:
            shapes[len(found[1].split()), unit.dimension].append((found[1].split(), found[2], unit))
    patterns: dict[str, Pattern] = {}
    for alike in sorted(shapes.values(), key=len, reverse=True)[:_MOST_PATTERNS]:
        labels, spellings, (unit, *_) = zip(*alike, strict=True)
        metric = "throughput" if unit.direction == "higher" else unit.dimension
        name = next(n for n in (metric, *(f"{metric}_{k}" for k in range(2, 9))) if n not in patterns)
        # A tool may switch to another unit when a time grows.
        units = dict.fromkeys([*(_TIME_UNITS if metric == "time" else ()), *map(re.escape, spellings)])
        regex = rf"^\s*{_label_regex(labels)} +(?P<value>{_NUMBER}) ?(?P<unit>{'|'.join(units)})$"
        patterns[name] = Pattern(name=name, regex=regex, direction=unit.direction)
    return list(patterns.values())


def _label_regex(labels: tuple[list[str], ...]) -> str:
    """The words that differ between lines are the model; else the one before a colon, else the first."""
    words = labels[0]
    varying = [n for n in range(len(words)) if any(label[n] != words[n] for label in labels)]
    varying = varying or [next((n for n, word in enumerate(words) if word.endswith(":")), 0)]
    model = "(?P<model>" + " +".join([r"\S+"] * (varying[-1] - varying[0]) + [r"\S+?"]) + "):?"
    return " +".join([*map(re.escape, words[: varying[0]]), model, *map(re.escape, words[varying[-1] + 1 :])])
