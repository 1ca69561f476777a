"""Finds what launchers and loggers put before a line, also stacked: `#12 3.456 [rank0]: INFO:root:`.

Most prefixes can be nothing else, and are always removed. A tag, such as `3: `, `node1: ` or `[api] `, could
also start a benchmark's name, so it is removed only once the log has shown that it is a launcher's.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, repeat
from string import ascii_letters
from typing import NamedTuple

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
_LONGEST = 1000  # of a longer line, only the start and the very end are looked at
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


class _Start(NamedTuple):
    """The certain prefixes at one place in a line, and the tag that follows them."""

    prefix: bytes  # all of the line up to their end
    spaces: int | None  # how many follow, or None if the line ends there
    tag: bytes | None = None
    end_of_tag: int = 0
    is_launchers: bool = False  # JSON or a certain prefix follows the tag
    may_name_result: bool = False


@lru_cache(maxsize=1 << 13)
def _start_of(shape: bytes, at: int) -> _Start:
    """A project's logs mostly repeat the same shapes, so this is kept from one to the next."""
    parts = _PARTS.match(shape, at)
    end = parts.end(1) if parts else at
    spaces = len(shape) - end - len(shape[end:].lstrip(b" ")) if end < len(shape) else None
    if not (parts and parts[2]):
        return _Start(shape[:end], spaces)
    rest = shape[parts.end() :]
    is_launchers = rest.startswith((b' {"', b' [{"')) or bool((more := _PARTS.match(rest)) and more[1])
    tag = parts[2].strip(), parts.end(), is_launchers, bool(_RESULT.search(rest))
    return _Start(shape[:end], spaces, *tag)


class Prefixes:
    """Measures the prefixes of one log's lines, and remembers the tags that it has shown to be prefixes."""

    def __init__(self) -> None:
        self._tags: set[bytes | None] = set()

    def lengths(self, texts: Sequence[bytes], numbers: Sequence[int]) -> list[int]:
        """The length of each text's prefix. `numbers` are those of their lines, and tell the neighbours."""
        # A line's shape has zeros for its digits. Lines share few shapes, so the regex runs once for each.
        short = [text if len(text) < _LONGEST else text[:_LONGEST] + text[-8:] for text in texts]
        shapes = b"\n".join(short).translate(DIGITS_AS_ZEROS).split(b"\n")
        found = dict(zip(distinct := set(shapes), map(_start_of, distinct, repeat(0)), strict=True))
        tagged = {shape: one for shape, one in found.items() if one.tag}
        for _ in range(_MOST_STACKED_TAGS + 1):
            past = {shape: self._past_tags(shape) for shape, one in tagged.items() if one.tag in self._tags}
            found |= past
            tagged = {shape: one for shape, one in (tagged | past).items() if one.tag}
            if not (tags := _launchers_tags(shapes, numbers, tagged) - self._tags):
                break
            self._tags |= tags
        lengths = _with_gaps(Counter(found.values()))
        return list(map(lengths.__getitem__, map(found.__getitem__, shapes)))

    def _past_tags(self, shape: bytes) -> _Start:
        """A second tag of the same shape belongs to the line."""
        start, seen = _start_of(shape, 0), []
        while start.tag in self._tags and start.tag not in seen:
            seen.append(start.tag)
            start = _start_of(shape, start.end_of_tag)
        return start


def _launchers_tags(
    shapes: Sequence[bytes], numbers: Sequence[int], tagged: dict[bytes, _Start]
) -> set[bytes]:
    """A tag that starts two lines in a row is a launcher's too, if the first of them holds no result."""
    tags = {one.tag for one in tagged.values() if one.is_launchers}
    unsure = {shape for shape, one in tagged.items() if not (one.may_name_result or one.tag in tags)}
    for at in compress(range(len(shapes) - 1), map(unsure.__contains__, shapes if unsure else ())):
        one, following = tagged[shapes[at]], tagged.get(shapes[at + 1])
        if following and following.tag == one.tag and numbers[at + 1] == numbers[at] + 1:
            tags.add(one.tag)
    return {tag for tag in tags if tag}


def _with_gaps(starts: Counter[_Start]) -> dict[_Start, int]:
    """Each prefix's length, with the spaces that belong to it. Any further ones are indentation.

    Launchers differ: `[rank0]:` has one space after it or none, and a clock one or two. So the width that
    most lines with that prefix show is taken.
    """
    votes: Counter[tuple[bytes, int | None]] = Counter()
    for one, shapes in starts.items():
        votes[one.prefix, one.spaces] += shapes
    lengths = {}
    for one in starts:
        widest = 2 if one.prefix.endswith(b":00") else 1
        gap = widest - (votes[one.prefix, widest - 1] > votes[one.prefix, widest])
        lengths[one] = len(one.prefix) + min(gap, one.spaces or 0) if one.prefix else 0
    return lengths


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
