"""Finds what launchers and loggers put before a line, also stacked: `#12 3.456 [rank0]: INFO:root:`.

Most prefixes can be nothing else, and are always removed. A tag, such as `3: `, `node1: ` or `[api] `, could
also start a benchmark's name, so it is removed only once the log has shown that it is a launcher's.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from string import ascii_letters

DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")

_LEVEL = r"(?:INFO|DEBUG|WARNING|WARN)"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_DATE = r"(?:(?:\d{2,4}[-/])?\d\d[-/]\d\d|\d\d/\d\d/\d{4})"
_LOGGER = r"[\w.]++(?::[\w<>]++)?(?::\d++)?"  # its name, perhaps with a function and a line number
_SPACE = r"(?= |$)"
_IN_BRACKETS = r"[ -Z\\^-~]"
_BRACKETED = (
    r"(?i:rank|worker|default|gw)[ :=_-]{0,2}\d+",  # torchrun, pytest-xdist
    r"pod/[\w./-]+|resource\.labels\.\w+: [\w.-]+",  # kubectl logs --prefix, GKE
    rf"{_IN_BRACKETS}{{0,40}}\d:\d\d:\d\d{_IN_BRACKETS}{{0,40}}",  # a time
    rf"(?:(?i:{_LEVEL}|ERROR)|[IWEV]) *(?:[|:]{_IN_BRACKETS}{{1,80}})?",  # a level: Maven, sbt, trtexec
    r"[\w./-]++:(?:\w++:)?\d++(?::\w++)?",  # a file and its line
)
_CERTAIN = (
    rf"#\d++ \d++\.\d{{1,3}}{_SPACE}",  # BuildKit
    rf"[\w.-]+(?:-\d++ |_\d++  ) *+\|{_SPACE}",  # Docker Compose
    r"\((?:[\w.:<>-]{1,80} )?pid=\d[\w.,= ]{0,60}\)",  # Ray, vLLM
    rf" {{0,3}}\[(?:{'|'.join(_BRACKETED)})\]:?",
    r"\[[\w@.-]++,\d++\]<std(?:out|err)>:",  # mpirun --tag-output
    rf"[IW]\d{{4}} {_CLOCK} ++\d++ [\w./-]++:\d++\]",  # glog, absl
    rf"{_LEVEL}(?::[\w.]++:|:| ++[-|]{_SPACE})",
    # Jenkins' clock, or a logger's time with its level and name. Google Benchmark's date, which has a zone
    # and ends its line, is left alone. So is the bar that opens a table's row.
    rf"(?:{_LEVEL} ++)?(?:{_DATE}[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d(?= ))?"
    rf"(?:(?: [-|])?(?: {_LOGGER}(?: [-|])?)? {_LEVEL}(?: ++[-|](?: {_LOGGER} -)?|:)?"
    rf"| -| \|(?!.*\|\s*$)| >>|:)?{_SPACE}",
)
# What a logger adds after its time or level.
_FOLLOWING = "|".join(
    (
        rf"(?<=\]) (?:{_LEVEL}|[\w.]++:\d++(?: >>| -|\])){_SPACE}",
        r"(?<=\])\[[\w.:/ -]{1,80}\]",
        r"(?<=INFO\]) -(?= )",  # Hydra
    )
)
_TAGS = (
    r" {0,3}\d{1,4}:",  # srun --label, ctest
    r"(?:[a-z\d]++(?:[.-][a-z\d]++)++|[a-z]++\d[a-z\d]*+|localhost):",  # pdsh, DeepSpeed
    r"\[(?:\d++|[A-Za-z][\w.:/@ -]{0,80})\]:?",  # mpiexec -l, and any script's own
    r"[a-z][\w.-]*+ ++\|",  # a container with a name of its own
    _LEVEL,
)
_TAG = rf"(?:{'|'.join(_TAGS)}){_SPACE}"
# Jenkins puts two spaces after its clock, and the others at most one.
_GAP = r"(?:(?<=:\d\d)  | )?"
_CERTAIN_PART = rf"{_GAP}(?:{'|'.join(_CERTAIN)})(?:{_FOLLOWING})*+"
_PARTS = re.compile(rf"((?:{_CERTAIN_PART}){{0,12}}+)(?:{_GAP}({_TAG}))?".encode())
# A number right after a tag, or an amount with a unit anywhere, shows that the tag may name a result.
_RESULT = re.compile(rb"^ *[-+]?\d[\d.]*+(?![:/-])|\d (?:\S{0,2}s|sec|[kKMG]?i?B|bytes?)(?![\w/])")
_RANK = re.compile(
    r"(?<!\S)(\d+):(?!\d)|(?i:rank|worker|default|_TP|_DP)[ :=_-]{0,2}(\d+)|\[(?:[\w@.-]+,)?(\d+)\]", re.ASCII
)
_PROCESS = re.compile(r"#\d+ |(?<!\S)[a-z][\w.-]* +\||pod/[^\]]+|\[gw\d+\]|pid=\d+", re.ASCII)

_MOST_STACKED_TAGS = 4
_NUMBERS = ["0" * digits for digits in range(1, 5)]
# How a prefix starts, where 0 stands for any digit. Only a host's or a container's name starts otherwise.
STARTS = (
    *(
        "(",
        "localhost",
        "INFO",
        "DEBUG",
        "WARN",
        "I0000 ",
        "W0000 ",
        "00:00:00",
        "00/00",
        "00-00",
        "0000-00-",
        "0000/00/",
    ),
    *("[00:", "[0:", "[00/00/", "[00/00 0", "[00-00", "[0000-", "[0000/00", "[0000 00", " [", "  [", "   ["),
    *(f"[{letter}" for letter in ascii_letters),
    *(start.format(number) for number in _NUMBERS for start in ("#{} 0", "[{}]", "[0,{}]")),
    *(f"{' ' * indent}{number}:" for number in _NUMBERS for indent in range(4)),
)


class Prefixes:
    """Measures the prefixes of one log's lines, and remembers the tags that it has shown to be prefixes."""

    def __init__(self) -> None:
        self._tags: set[bytes] = set()

    def lengths(self, texts: Sequence[bytes], rows: Sequence[int]) -> list[int]:
        """The length of each text's prefix. `rows` are their lines' numbers, which tell the neighbours."""
        # A line's shape has zeros for its digits. Lines share few shapes, so the regex runs once for each.
        shapes = b"\n".join(texts).translate(DIGITS_AS_ZEROS).split(b"\n")
        found = {shape: self._split(shape) for shape in set(shapes)}
        for _ in range(_MOST_STACKED_TAGS):
            if not (tags := _launchers_tags(shapes, rows, found) - self._tags):
                break
            self._tags |= tags
            found |= {shape: self._split(shape) for shape, (_, tag) in found.items() if tag in tags}
        lengths = _with_gaps({shape: end for shape, (end, _) in found.items() if end})
        return [lengths.get(shape, 0) for shape in shapes]

    def _split(self, shape: bytes) -> tuple[int, bytes | None]:
        """Where the prefix ends, and the tag after it that is not yet known to be a launcher's."""
        end, seen = 0, []
        while (parts := _PARTS.match(shape, end)) and parts[2]:
            # A second tag of the same shape belongs to the line.
            if (tag := parts[2].strip()) not in self._tags or tag in seen:
                return parts.end(1), tag
            end = parts.end()
            seen.append(tag)
        return parts.end(1) if parts else end, None


def _launchers_tags(
    shapes: Sequence[bytes], rows: Sequence[int], found: dict[bytes, tuple[int, bytes | None]]
) -> set[bytes]:
    """A tag is a launcher's if JSON or a certain prefix follows it.

    So is one that starts two lines in a row, if the first of them holds no result.
    """
    tagged = {shape: (tag, shape[end:].partition(tag)[2]) for shape, (end, tag) in found.items() if tag}
    shown = {
        tag
        for tag, rest in tagged.values()
        if rest.startswith((b' {"', b' [{"')) or ((parts := _PARTS.match(rest)) and parts[1])
    }
    without_result = {shape: tag for shape, (tag, rest) in tagged.items() if not _RESULT.search(rest)}
    neighbours = pairwise(zip(rows, shapes, strict=True)) if without_result else ()
    return shown | {
        tag
        for (row, shape), (next_row, next_shape) in neighbours
        if (tag := without_result.get(shape)) and next_row == row + 1 and found[next_shape][1] == tag
    }


def _with_gaps(ends: dict[bytes, int]) -> dict[bytes, int]:
    """Adds the spaces that belong to each prefix. Any further ones are the line's own indentation.

    Launchers differ: `[rank0]:` has one space after it or none, and a clock one or two. So the width that
    most lines with that prefix show is taken.
    """
    spaces = {shape: len(shape) - end - len(shape[end:].lstrip(b" ")) for shape, end in ends.items()}
    votes = Counter((shape[:end], spaces[shape]) for shape, end in ends.items() if end < len(shape))
    gaps = {}
    for prefix in {prefix for prefix, _ in votes}:
        widest = 2 if prefix.endswith(b":00") else 1
        gaps[prefix] = widest - (votes[prefix, widest - 1] > votes[prefix, widest])
    return {shape: end + min(gaps.get(shape[:end], 0), spaces[shape]) for shape, end in ends.items()}


def rank_in(prefix: str) -> int | None:
    """The innermost launcher's, since a container or a pod around it may be called `worker-1`."""
    place = _place_of_rank(prefix.encode().translate(DIGITS_AS_ZEROS))
    return int(prefix[place]) if place else None


@lru_cache(maxsize=1 << 10)
def _place_of_rank(shape: bytes) -> slice | None:
    found = list(_RANK.finditer(shape.decode()))
    return slice(*found[-1].span(found[-1].lastindex or 0)) if found else None


def process_in(prefix: str) -> tuple[object, ...]:
    return rank_in(prefix), *_PROCESS.findall(prefix)
