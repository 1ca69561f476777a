"""Finds the counterpart of each series among others, across unstated labels and changed settings."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ...core.series_key import SeriesKey, fitting_pairs


def describe_switch(before: SeriesKey, after: SeriesKey, among: Collection[str] | None = None) -> str | None:
    """What differs, in words: "float16 -> amp"."""
    names = [name for name in before.conflicts(after) if among is None or name in among]
    return " -> ".join(key.describe(names) or "default" for key in (before, after)) if names else None


def pair_up(ours: Sequence[SeriesKey], theirs: Sequence[SeriesKey], free: Collection[str]) -> dict[int, int]:
    """Maps positions in `ours` to positions in `theirs`, the most alike first. Only `free` names may differ.

    A key with two equally good counterparts gets neither.
    """
    rounds = defaultdict(list)
    for pair in fitting_pairs([key.without(free) for key in (*ours, *theirs)]):
        i, j = min(pair), max(pair) - len(ours)
        if i < len(ours) and j >= 0:
            rounds[len(ours[i].conflicts(theirs[j])), ours[i] != theirs[j]].append((i, j))
    pairs: dict[int, int] = {}
    settled_ours: set[int] = set()
    settled_theirs: set[int] = set()
    for _, candidates in sorted(rounds.items()):
        options = defaultdict(list)
        for i, j in sorted(candidates):
            if i not in settled_ours and j not in settled_theirs:
                options[i].append(j)
        pairs |= {i: found[0] for i, found in options.items() if len(found) == 1}
        settled_ours |= options.keys()
        settled_theirs = set(pairs.values())
    return pairs
