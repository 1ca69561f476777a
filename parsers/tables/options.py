"""What the user says about a table that the table does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from ...core.errors import LogscanError
from .headers import FIELDS, field_named, key, names_a_metric

_CHOICES = {"direction": ("higher", "lower"), "date_order": ("dmy", "mdy"), "decimal": ("point", "comma")}
# What several columns can be. Rows that differ in a `repeat` column are repetitions.
SEVERAL = ("param", "context", "value", "repeat", "ignore")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    metric: str | None = None
    model: str | None = None
    unit: str | None = None
    direction: str | None = None
    # field -> the header that holds it, or the headers for those in SEVERAL
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    date_order: str | None = None
    decimal: str | None = None
    # The `key` of a header -> the field that `columns` gave it in an earlier import.
    remembered: Mapping[str, str] = field(default_factory=dict)
    # Off for a file that is stored or downloaded, where nobody can answer a refusal with a flag.
    refuse_unclear: bool = True

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise LogscanError(f"--{name.replace('_', '-')} takes {' or '.join(choices)}, not {given!r}.")
        first: dict[str, str] = {}
        for name, header in self.mapped():
            if name not in SEVERAL and key(first.setdefault(name, header)) != key(header):
                raise LogscanError(
                    f"--column {name} is given twice, as {first[name]!r} and {header!r}. Keep one, or tell "
                    f"series apart by both with --column param={first[name]} --column param={header}."
                )

    def mapped(self) -> list[tuple[str, str]]:
        """Each field that `columns` names, with one header."""
        pairs = []
        for name, headers in self.columns.items():
            known = name.lower() if name.lower() in SEVERAL else field_named(name)
            if known is None:
                allowed = ", ".join(dict.fromkeys([*FIELDS, *SEVERAL]))
                raise LogscanError(f"--column: there is no field {name!r}. Fields: {allowed}.")
            known = "param" if known == "params" else known
            pairs += [(known, header) for header in ([headers] if isinstance(headers, str) else headers)]
        return list(dict.fromkeys(pairs))

    def for_receipt(self) -> dict[str, Any]:
        """What is needed to read the file in the same way again."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "refuse_unclear"}

    @cached_property
    def stated(self) -> dict[str, str]:
        """The field that the user gave each header, now or before, by the header's `key`."""
        return {**self.remembered, **{key(header): name for name, header in self.mapped()}}

    def field_of(self, header: str) -> str | None:
        """The field of a header, for telling a line of headers from other text."""
        is_values = names_a_metric(header) or (self.metric and key(self.metric) == key(header))
        return self.stated.get(key(header)) or field_named(header) or ("value" if is_values else None)
