"""What the user says about a table that the table does not."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...errors import LogscanError
from .headers import FIELDS, field_named

_CHOICES = {"direction": ("higher", "lower"), "date_order": ("dmy", "mdy"), "decimal": ("point", "comma")}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    metric: str | None = None
    model: str | None = None
    unit: str | None = None
    direction: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # field -> the header that holds it
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise LogscanError(f"--{name.replace('_', '-')} takes {' or '.join(choices)}, not {given!r}.")
        for name in self.columns:
            if field_named(name) is None:
                raise LogscanError(f"--column: there is no field {name!r}. Fields: {', '.join(FIELDS)}.")
