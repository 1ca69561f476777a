"""Finds the counterpart of each series among others, across unstated fields and changed settings."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ...core.records import SeriesKey


def clashes(a: SeriesKey, b: SeriesKey) -> list[str]:
    """The fields that both state, differently."""
    return [name for name, x, y in zip(a._fields, a, b, strict=True) if None not in (x, y) and x != y]


def describe_switch(
    before: SeriesKey, after: SeriesKey, among: Collection[str] = SeriesKey._fields
) -> str | None:
    """The settings that differ, in words: "float16 -> amp"."""
    names = [name for name in clashes(before, after) if name in among]
    return " -> ".join(key.describe(names) or "default" for key in (before, after)) if names else None


def pair_up(ours: Sequence[SeriesKey], theirs: Sequence[SeriesKey], free: Collection[str]) -> dict[int, int]:
    """Maps positions in `ours` to positions in `theirs`, the likest first. Only `free` fields may clash.

    A key with two equally good counterparts gets neither.
    """
    by_name = defaultdict(list)
    for j, key in enumerate(theirs):
        by_name[key.model, key.metric, key.params].append(j)
    rounds = defaultdict(list)
    for i, key in enumerate(ours):
        for j in by_name.get((key.model, key.metric, key.params), ()):
            differing = clashes(key, theirs[j])
            if all(name in free for name in differing):
                rounds[len(differing), key != theirs[j]].append((i, j))
    pairs: dict[int, int] = {}
    settled_ours: set[int] = set()
    settled_theirs: set[int] = set()
    for _, candidates in sorted(rounds.items()):
        options = defaultdict(list)
        for i, j in candidates:
            if i not in settled_ours and j not in settled_theirs:
                options[i].append(j)
        pairs |= {i: found[0] for i, found in options.items() if len(found) == 1}
        settled_ours |= options.keys()
        settled_theirs = set(pairs.values())
    return pairs
