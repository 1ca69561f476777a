"""What the user says about a table that the table does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...core.errors import LogscanError
from .headers import FIELDS, field_named, key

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
                fields = dict.fromkeys([*FIELDS, *SEVERAL])
                raise LogscanError(f"--column: there is no field {name!r}. Fields: {', '.join(fields)}.")
            known = "param" if known == "params" else known
            pairs += [(known, header) for header in ([headers] if isinstance(headers, str) else headers)]
        return list(dict.fromkeys(pairs))
