"""Which part of the history a command reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from .errors import LogscanError
from .flat_keys import FLAT_LABELS
from .labels import POSITION, Labels
from .series_key import SOURCE_FIELDS
from .times import parse_span

ANY_BRANCH = "*"
# What --where can name beside labels and context.
JOB_FIELDS = ("branch", "runner", "runner_type", "gpu", "driver")
FIELDS = ("unit", *SOURCE_FIELDS, *FLAT_LABELS, *JOB_FIELDS)


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Rows are grouped into series first and selected afterwards, so a selection never renames a series."""

    model: str | Sequence[str] | None = None  # a name, which may have * and ?, or several exact names
    metric: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)  # every condition but the branch
    branch: str | None = None  # None is the main branch
    since: datetime | None = None
    until: datetime | None = None
    last: int | None = None  # of each series
    summaries: bool = False  # whether to include the summaries that `model` and `metric` do not name

    @classmethod
    def of(
        cls,
        model: str | Sequence[str] | None = None,
        *,
        metric: str | None = None,
        where: Mapping[str, str] | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        last: int | None = None,
        branch: str | None = None,
    ) -> "Selection":
        """From flags as users give them. `branch` applies unless `where` names one."""
        if not isinstance(where or {}, Mapping):
            raise LogscanError(f"where takes a dict, such as {{'branch': 'main'}}, not {where!r}.")
        if last is not None and last < 1:
            raise LogscanError(f"--last must be at least 1, not {last}.")
        conditions = {name: str(value) for name, value in (where or {}).items()}
        for name in [name for name in conditions if plain_name(name) == "branch"]:
            branch = conditions.pop(name)
        start, end = parse_span(since, until)
        return cls(
            model=model, metric=metric, where=conditions, branch=branch, since=start, until=end, last=last
        )

    def holds(self, time: pl.Expr) -> pl.Expr:
        """Whether a time lies in the range. With a range, a missing time does not."""
        begun = time >= self.since if self.since else pl.lit(True)
        return begun & (time <= self.until) if self.until else begun

    def unknown_names(self, held: Iterable[str]) -> list[str]:
        """The names in its conditions that are no field, and none of these labels or context."""
        known = {*FIELDS, POSITION, *map(plain_name, held)}
        return [name for name in self.where if plain_name(name) not in known]


def plain_name(name: str) -> str:
    """One spelling for a name: Batch-Size gives batch_size."""
    return name.strip().lower().replace("-", "_")


def look_up(stated: Mapping[str, str | None], name: str) -> str | None:
    """The value under this name, however either spells it."""
    alike = (value for held, value in stated.items() if plain_name(held) == plain_name(name))
    return stated[name] if name in stated else next(alike, None)


def stated_in(rows: pl.DataFrame, name: str) -> pl.Series:
    """What each row states under this name: in a field, else in its labels, else in its context."""
    field = plain_name(name)
    found = [rows[field]] if field in FIELDS and field in rows else []
    for column in (rows[column] for column in ("labels", "context") if column in rows):
        values = {text: look_up(Labels.from_json(text), name) for text in column.drop_nulls().unique()}
        found.append(column.replace_strict(values, default=None, return_dtype=pl.String))
    return pl.select(pl.coalesce(found)).to_series()


def meeting(name: str, values: pl.Series, wanted: str) -> pl.Series:
    """Which of these values, from `stated_in`, meet a condition."""
    values = values.fill_null("")
    return values.is_in([value for value in values.unique() if meets(name, value, wanted)])


def meets(name: str, value: str | None, wanted: str) -> bool:
    """Whether a value meets a --where condition. Case is ignored, 4 finds 4.0, and "" finds no value."""
    a, b = (value or "").lower(), wanted.lower()
    if plain_name(name) == POSITION:
        a, b = a or "1", b or "1"
    # 7.1 and 7.10 are different versions, so only a whole number has two spellings.
    return a.removesuffix(".0") == b.removesuffix(".0") if a.removesuffix(".0").isdigit() else a == b
