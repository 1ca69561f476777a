"""Code or machine? What else differs between two sets of points."""

import json
from collections import Counter
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, slots=True)
class Difference:
    field: str  # runner, runner_type, gpu, driver, flags, or a package's name
    before: str | None
    after: str | None


def differences(before: pl.DataFrame, after: pl.DataFrame) -> list[Difference]:
    found = []
    for name in ("runner", "runner_type", "gpu", "driver"):
        old, new = (Counter(side[name].drop_nulls()).most_common(1) for side in (before, after))
        if old and new and old[0][0] != new[0][0]:
            found.append(Difference(name, old[0][0], new[0][0]))
    old_list, new_list = before["packages"].drop_nulls(), after["packages"].drop_nulls()
    if len(old_list) and len(new_list):
        was, now = json.loads(old_list[-1]), json.loads(new_list[0])
        found += [
            Difference(p, was.get(p), now.get(p)) for p in sorted(was | now) if was.get(p) != now.get(p)
        ]
    return found
