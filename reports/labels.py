"""Short names for series."""

from collections import defaultdict
from collections.abc import Sequence

from ..records import SeriesKey


def labels(keys: Sequence[SeriesKey]) -> list[str]:
    """Each key's model, with the settings that tell it from the others of that model and metric."""
    kin = defaultdict(list)
    for key in keys:
        kin[key.model, key.metric].append(key)
    telling = {
        name: [
            field for field, *values in zip(SeriesKey._fields, *alike, strict=True) if len(set(values)) > 1
        ]
        for name, alike in kin.items()
    }
    settings = (key.describe(telling[key.model, key.metric]) for key in keys)
    return [
        f"{key.model} ({words})" if words else key.model for key, words in zip(keys, settings, strict=True)
    ]
