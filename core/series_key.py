"""What names a series, and when two such names can mean the same benchmark."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

from .config import Summary
from .flat_keys import FlatKeys, in_words, sort_order
from .labels import NO_LABELS, Labels
from .units import dimension_of

# The fields of a job that are part of its series' names. A local file often states none of them.
SOURCE_FIELDS = ("service", "repo", "test_config")
# The columns from which `SeriesKey.from_row` makes a key.
KEY_COLUMNS = ("model", "metric", "unit", *SOURCE_FIELDS, "labels", "may_omit")


@dataclass(frozen=True)
class SeriesKey(FlatKeys):
    """What measurements must share to be comparable. None means that a field is not stated."""

    model: str
    metric: str
    unit: str | None = None
    service: str | None = None
    repo: str | None = None
    test_config: str | None = None
    labels: Labels = NO_LABELS
    # The labels that its format may leave unstated. Any other label that it lacks, it really lacks.
    may_omit: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    summary: Summary | None = field(default=None, compare=False, repr=False)  # if it is computed from others

    def __hash__(self) -> int:
        return hash((self.model, self.metric, self.test_config, self.repo, self.labels.json))

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "SeriesKey":
        """From a row of a frame. A column that the row lacks is not stated."""
        *plain, labels, may_omit = map(row.get, KEY_COLUMNS)
        return cls(*plain, Labels.from_json(labels), cls.names_in(may_omit))  # type: ignore[arg-type, call-arg]

    @staticmethod
    @lru_cache(maxsize=256)
    def names_in(may_omit: str | None) -> frozenset[str]:
        return frozenset((may_omit or "").split())

    @property
    def name(self) -> tuple[str, str]:
        return self.model, self.metric

    @property
    def summary_kind(self) -> str | None:
        return self.summary.kind if self.summary else None

    @property
    def source(self) -> tuple[str | None, str | None, str | None]:
        return self.service, self.repo, self.test_config

    @cached_property
    def _facts(self) -> "_Facts":
        return _shared_facts(*self.source, self.labels.json, self.unit, self.may_omit)

    def stated(self) -> dict[str, str]:
        """Its source and labels, by the names that --where takes."""
        return _stated(self.source, self.labels)

    def without(self, names: Collection[str]) -> "SeriesKey":
        """This key without these labels and fields of its source."""
        service, repo, config = [None if name in names else getattr(self, name) for name in SOURCE_FIELDS]
        labels = self.labels.without(names)
        return SeriesKey(*self.name, self.unit, service, repo, config, labels, self.may_omit, self.summary)

    def conflicts(self, other: "SeriesKey") -> list[str]:
        """The names in which the two are known to differ. Model and metric are not compared."""
        return _conflicts(self._facts, other._facts)

    def fits(self, other: "SeriesKey") -> bool:
        """Whether the two can name the same series: they differ only in what one of them may omit."""
        return self.name == other.name and not self.conflicts(other)

    def states_all_of(self, other: "SeriesKey") -> bool:
        return self._facts.stated.items() >= other._facts.stated.items()

    def order(self) -> tuple[object, ...]:
        """A sort key, in which numbers count upward."""
        source = self.service or "", self.repo or "", self.test_config or ""
        return self.model, self.metric, self.unit or "", source, sort_order(self.labels)

    def describe(self, only: Collection[str] | None = None) -> str:
        """The stated source and labels in words, or only these: "cuda train batch 16 size=64"."""
        return _described((self.unit, *self.source), self.labels, None if only is None else frozenset(only))


@lru_cache(maxsize=1 << 12)
def _described(fields: tuple[str | None, ...], labels: Labels, only: frozenset[str] | None) -> str:
    wanted = {*SOURCE_FIELDS, *labels} if only is None else only
    words = (value for name, value in zip(("unit", *SOURCE_FIELDS), fields, strict=True) if name in wanted)
    return " ".join(filter(None, [*words, in_words(labels.without(labels.keys() - wanted))]))


def differing_names(keys: Iterable[SeriesKey]) -> list[str]:
    """The unit, source fields and labels that tell these keys apart."""
    stated = [{"unit": key.unit, **key.stated()} for key in keys]
    names = dict.fromkeys(name for one in stated for name in one)
    return [name for name in names if len({one.get(name) for one in stated}) > 1]


def fitting_pairs(keys: Sequence[SeriesKey]) -> Iterator[tuple[int, int]]:
    """The positions of every two keys that fit, once each. Its time grows with the keys, not their pairs."""
    by_name = defaultdict(list)
    for n, key in enumerate(keys):
        by_name[key.name].append(n)
    for positions in (positions for positions in by_name.values() if len(positions) > 1):
        facts: dict[int, dict[str, str]] = {}
        # Keys that state the same names are matched together, through the values that they share.
        shapes = defaultdict(list)
        for n in positions:
            own = keys[n]._facts
            facts[n] = own.stated
            shapes[frozenset(own.stated), own.unknown].append(n)
        for ours, theirs in combinations_with_replacement(shapes, 2):
            (our_names, we_may_omit), (their_names, they_may_omit) = ours, theirs
            if their_names - our_names <= we_may_omit and our_names - their_names <= they_may_omit:
                shared, by_values = our_names & their_names, defaultdict(list)
                for n in shapes[ours]:
                    by_values[tuple(map(facts[n].get, shared))].append(n)
                for m in shapes[theirs]:
                    alike = by_values.get(tuple(map(facts[m].get, shared)), ())
                    yield from ((n, m) for n in alike if ours != theirs or n < m)


@dataclass(frozen=True, slots=True, eq=False)
class _Facts:
    stated: dict[str, str]  # source, labels and unit. Units that convert to each other count as the same
    unknown: frozenset[str]  # what it may omit, and does


@lru_cache(maxsize=1 << 14)
def _conflicts(a: _Facts, b: _Facts) -> list[str]:
    differing = (name for name in a.stated | b.stated if a.stated.get(name) != b.stated.get(name))
    return [name for name in differing if name not in a.unknown and name not in b.unknown]


@lru_cache(maxsize=1 << 14)  # many models and metrics have the same
def _shared_facts(*fields: Any) -> _Facts:
    *source, labels, unit, may_omit = fields
    stated = _stated(source, Labels.from_json(labels))
    if "unit" in stated:  # a label of that name, which is not the result's unit
        stated["param.unit"] = stated.pop("unit")
    if dimension := dimension_of(unit):
        stated["unit"] = dimension
    return _Facts(stated, may_omit.union(SOURCE_FIELDS, ["unit"]).difference(stated))


def _stated(source: Iterable[str | None], labels: Labels) -> dict[str, str]:
    stated = {name: value for name, value in zip(SOURCE_FIELDS, source, strict=True) if value is not None}
    stated.update(labels.items())
    return stated
