"""Many models' series, labelled, in batches that are analysed together."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..core.records import Series
from ..core.series_key import SeriesKey
from .variants import labels

# Series are searched together in batches of about this many points, which bounds the memory.
_BATCH_POINTS = 600_000

Wanted = Callable[[SeriesKey], bool]


class Labelled(NamedTuple):
    series: Series
    label: str  # what tells it from the model's others of this metric
    siblings: list[Series]  # all the series of its model


def in_batches(models: Iterable[list[Series]]) -> Iterator[list[Labelled]]:
    """`models` gives each model's series in turn."""
    batch: list[Labelled] = []
    points = 0
    for of_model in models:
        batch += (Labelled(*named, of_model) for named in zip(of_model, labels(of_model), strict=True))
        points += sum(one.rows.height for one in of_model)
        if points >= _BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch
