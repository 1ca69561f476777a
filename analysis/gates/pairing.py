"""Finds the old series that each new one is judged against, or the reason why it has none."""

import json
import shlex
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from ...core.records import Series
from ...core.series_key import SOURCE_FIELDS, SeriesKey, differing_names, fitting_pairs
from ...core.units import dimension_of
from ..failures import with_passes
from ..variants import EXCUSING, SETTINGS
from .judgement import Reason

_Explanation = tuple[Reason, str | None, str | None]  # with what to do, and an entry for logscan.toml


class Pair(NamedTuple):
    new: Series
    old: Series | None  # in the unit of `new`
    # Each side's series that may be of this benchmark, some of which may state its work.
    new_siblings: Sequence[Series] = ()
    old_siblings: Sequence[Series] = ()

    @property
    def is_switch(self) -> bool:
        """Whether a setting changed that is known to change results. An unknown flag does not count."""
        return self.old is not None and not EXCUSING.isdisjoint(self.old.key.conflicts(self.new.key))


def by_model(series: Iterable[Series]) -> dict[str, list[Series]]:
    found = defaultdict(list)
    for one in series:
        found[one.key.model].append(one)
    return found


def pair_up(
    new: Sequence[Series], old: Sequence[Series], free: Collection[str]
) -> tuple[list[Pair], list[Series]]:
    """A pair for each new series, and the old series that are in none. Only the `free` names may differ."""
    by_key = {one.key: one for one in old}
    chosen = {i: same for i, one in enumerate(new) if (same := by_key.pop(one.key, None))}
    inexact, others = [i for i in range(len(new)) if i not in chosen], list(by_key.values())
    for i, j in most_alike([new[i].key for i in inexact], [one.key for one in others], free).items():
        chosen[inexact[i]] = others[j]
    _drop_false_switches(new, chosen)
    # The metrics of one benchmark have the same labels, except for those that a format may omit.
    optional = set(SOURCE_FIELDS).union(*{one.key.may_omit for one in (*new, *old)})
    required = cache(lambda labels: labels.without(optional).json)

    def benchmark(one: Series) -> Hashable:
        return one.key.model, required(one.key.labels)

    olds, news = (defaultdict[Hashable, list[Series]](list) for _ in range(2))
    for side, groups in ((old, olds), (new, news)):
        for one in side:
            groups[benchmark(one)].append(one)
    pairs, paired = [], set(chosen.values())
    for i, one in enumerate(new):
        past = chosen.get(i)
        siblings, earlier = news[benchmark(one)], olds[benchmark(past or one)]
        if one.key.metric == "run_status":  # a log states that a model ran only by its results
            past = with_passes(past or replace(one, points=one.rows[:0]), [*earlier, *_members(one.key, old)])
            one = with_passes(one, siblings)
        past = past.in_unit(one.key.unit) if past and past.rows.height else None
        pairs.append(Pair(one, past, siblings, earlier))
    return pairs, [one for one in old if one not in paired]


def _members(key: SeriesKey, series: Sequence[Series]) -> list[Series]:
    """If a Go package failed as a whole: its benchmarks, under its name. It passed where they ran."""
    if key.labels.get("suite") != "go":
        return []
    return [
        replace(one, key=replace(one.key, model=key.model, labels=key.labels))
        for one in series
        if one.key.labels.get("pkg") == key.model
    ]


def fitting(
    ours: Sequence[SeriesKey], theirs: Sequence[SeriesKey], free: Collection[str] = ()
) -> defaultdict[int, list[int]]:
    """For each position in `ours`, those in `theirs` that fit it in all but the `free` names, in order."""
    found, names = defaultdict(list), {key.name for key in ours} if theirs else ()
    named = [j for j, key in enumerate(theirs) if key.name in names]
    keys = [*ours, *(theirs[j] for j in named)] if named else []
    for i, other in sorted(map(sorted, fitting_pairs([key.without(free) for key in keys] if free else keys))):
        if i < len(ours) <= other:
            found[i].append(named[other - len(ours)])
    return found


def most_alike(
    ours: Sequence[SeriesKey], theirs: Sequence[SeriesKey], free: Collection[str] = ()
) -> dict[int, int]:
    """Maps positions in `ours` to positions in `theirs`. A key with two equally good matches gets neither."""
    rounds = defaultdict(list)
    for i, found in fitting(ours, theirs, free).items():
        for j in found:
            rounds[len(ours[i].conflicts(theirs[j])), ours[i] != theirs[j]].append((i, j))
    pairs: dict[int, int] = {}
    settled: set[int] = set()
    for _, candidates in sorted(rounds.items()):
        options, taken = defaultdict(list), set(pairs.values())
        for i, j in sorted(candidates):
            if i not in settled and j not in taken:
                options[i].append(j)
        pairs |= {i: found[0] for i, found in options.items() if len(found) == 1}
        settled |= options.keys()
    return pairs


def _drop_false_switches(new: Sequence[Series], chosen: dict[int, Series]) -> None:
    """Unpairs series whose settings differ, unless the old one ran until the new one took its place."""
    switched = {i for i, old in chosen.items() if old.key is not new[i].key and old.key.conflicts(new[i].key)}
    if not switched:
        return
    last_jobs = {old.key.name: old.rows.item("job_id", -1) for i, old in chosen.items() if i not in switched}
    is_new_kind_of_job = len({new[i].key.model for i in chosen}) < len(by_model(new)) / 2
    for i in switched:
        last = chosen[i].rows.item("job_id", -1)
        if is_new_kind_of_job or last_jobs.get(new[i].key.name) not in (None, last):
            del chosen[i]


def describe_switch(before: SeriesKey, after: SeriesKey) -> str | None:
    """What differs, in words: "float16 -> amp"."""
    names = before.conflicts(after) if before is not after else []
    return " -> ".join(key.describe(names) or "default" for key in (before, after)) if names else None


def why_unpaired(keys: Sequence[SeriesKey], old: Sequence[SeriesKey]) -> Iterator[_Explanation]:
    near = fitting(keys, old, {*SETTINGS, "test_config", "device", "mode"})
    return (_why_unpaired(key, [old[j] for j in near[i]]) for i, key in enumerate(keys))


def _why_unpaired(key: SeriesKey, variants: Sequence[SeriesKey]) -> _Explanation:
    if len(fits := [other for other in variants if other.fits(key)]) > 1:
        name = differing_names(fits)[0]
        choices = dict.fromkeys(shlex.quote(f"{name}={other.stated().get(name, '')}") for other in fits)
        where = " or ".join(f"--where {choice}" for choice in list(choices)[:3])
        return "ambiguous", f"it fits {len(fits)} series; choose one with {where}", None
    if fits:
        return "ambiguous", "another result of this job has the one series that it fits", None
    if not variants:
        return "new", None, None
    nearest = min(variants, key=lambda other: len(key.conflicts(other)))
    if "test_config" in (names := key.conflicts(nearest)):
        entry = _entry("job_name", nearest.test_config, key.test_config)
        return "renamed-job", "if the job was renamed, say so in logscan.toml", entry
    ours, theirs = (", ".join(f"{n}={one.stated().get(n, '')}" for n in names) for one in (key, nearest))
    return "other-settings", f"it has {ours}, and its history has {theirs}", None


def renamed_entry(gone: SeriesKey, unpaired: Sequence[SeriesKey]) -> str | None:
    """The entry that would give this history to the new series most like it, if one rename would."""
    found = []
    for key in (key for key in unpaired if dimension_of(key.unit) == dimension_of(gone.unit)):
        renames = [("model", gone.model, key.model), ("metric", gone.metric, key.metric)]
        renames += (
            ("param", f"{name}={gone.labels.get(name, '')}", f"{name}={key.labels.get(name, '')}")
            for name in gone.conflicts(key)
        )
        changed = [(kind, old, new) for kind, old, new in renames if old != new]
        # A label that the old series lacked was added, not renamed.
        if len(changed) == 1 and not changed[0][1].endswith("="):
            found += changed
    best = max(found, key=lambda rename: SequenceMatcher(None, *rename[1:]).ratio(), default=None)
    return _entry(*best) if best else None


def _entry(kind: str, old: str | None, new: str | None) -> str:
    old, new = (json.dumps(name, ensure_ascii=False) for name in (old, new))
    return f"[[renamed]]\n{kind} = {old}\nto = {new}"
