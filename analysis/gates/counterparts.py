"""Finds the stored series of each new result, or the reason why it has none."""

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from ...core.flat_keys import flat_keys
from ...core.records import Series
from ...core.series_key import SeriesKey, differing_names
from ..variants import SETTINGS, join_replaced_variants
from .baseline import ENOUGH_RUNS
from .pairing import describe_switch, pair_up
from .results import Reason


def by_model(series: Sequence[Series]) -> dict[str, list[Series]]:
    found = defaultdict(list)
    for one in series:
        found[one.key.model].append(one)
    return found


class Counterparts:
    def __init__(self, run: Sequence[Series], prior: Sequence[Series], history: Sequence[Series]) -> None:
        """`prior` is the baseline, and `history` all that is stored."""
        self._history = history
        self.by_model = {model: join_replaced_variants(group) for model, group in by_model(prior).items()}
        self.earlier = [one for group in self.by_model.values() for one in group]
        free = {one.key: one for one in self.earlier}
        self.past = {i: same for i, one in enumerate(run) if (same := free.pop(one.key, None))}
        inexact, others = [i for i in range(len(run)) if i not in self.past], list(free)
        for i, j in pair_up([run[i].key for i in inexact], others, SETTINGS).items():
            self.past[inexact[i]] = free[others[j]]
        self._drop_false_switches(run)
        self.matched = {one.key for one in self.past.values()}
        # A run that goes back to earlier settings has a history of its own.
        variants = _by_name(prior) if inexact else {}
        for i, one in ((i, run[i]) for i in inexact):
            if i not in self.past or one.key.conflicts(self.past[i].key):
                own = [old for old in variants.get(_name(one.key), ()) if not one.key.conflicts(old.key)]
                if len(own) == 1:
                    self.past[i] = own[0]
                    self.matched.add(own[0].key)

    @cached_property
    def _stored(self) -> Mapping[tuple[object, ...], list[Series]]:
        return _by_name(self._history)

    @cached_property
    def _earlier(self) -> Mapping[tuple[object, ...], list[Series]]:
        return _by_name(self.earlier)

    def _drop_false_switches(self, run: Sequence[Series]) -> None:
        """A variant was replaced only if it ran up to now, beside those that stay."""
        past = self.past
        switched = {i for i, one in past.items() if one.key != run[i].key and run[i].key.conflicts(one.key)}
        if not switched:
            return
        last_runs = {one.key.name: one.points["job_id"][-1] for i, one in past.items() if i not in switched}
        new_kind_of_job = len({run[i].key.model for i in past}) < len(by_model(run)) / 2
        for i in switched:
            if new_kind_of_job or last_runs.get(run[i].key.name) not in (None, past[i].points["job_id"][-1]):
                del past[i]

    def why_none(self, key: SeriesKey) -> tuple[Reason, str | None]:
        """For a result without a counterpart: the reason, and what to do."""
        same_name = [one.key for one in self._earlier.get(_name(key), ())]
        if len(fitting := [other for other in same_name if other.fits(key)]) > 1:
            field = differing_names(fitting)[0]
            choices = dict.fromkeys(shlex.quote(f"{field}={k.stated().get(field, '')}") for k in fitting)
            where = " or ".join(f"--where {choice}" for choice in list(choices)[:3])
            return "ambiguous", f"it fits {len(fitting)} series; choose one with {where}"
        if not same_name:
            return ("other-branch" if _name(key) in self._stored else "new"), None
        nearest = min(same_name, key=lambda other: len(key.conflicts(other)))
        if "test_config" in (fields := key.conflicts(nearest)):
            old, new = (json.dumps(one.test_config, ensure_ascii=False) for one in (nearest, key))
            remedy = f"if the job was renamed, add to logscan.toml: [[renamed]] job_name = {old}, to = {new}"
            return "renamed-job", remedy
        if not fields:
            return "ambiguous", "another result of this job has the one series that it fits"
        ours, theirs = (", ".join(f"{f}={k.stated().get(f, '')}" for f in fields) for k in (key, nearest))
        return "other-settings", f"it has {ours}, and its history has {theirs}"


def recent_switch(one: Series, past: Series) -> str | None:
    """The change of settings, if it came with this run or so lately that the baseline spans it."""
    if past.key != one.key and (switch := describe_switch(past.key, one.key)):
        return switch
    if "variant" not in past.points.columns:
        return None
    variants = past.points["variant"].tail(ENOUGH_RUNS).unique(maintain_order=True)
    return " -> ".join(variants) if len(variants) > 1 else None


def _name(key: SeriesKey) -> tuple[object, ...]:
    return key.name, flat_keys(key.labels)["params"]


def _by_name(series: Sequence[Series]) -> Mapping[tuple[object, ...], list[Series]]:
    found = defaultdict(list)
    for one in series:
        found[_name(one.key)].append(one)
    return found
