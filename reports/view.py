"""What a command has to say, once, for every output format to render."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Tone = Literal["good", "bad", "warn", "dim"]


@dataclass(frozen=True)
class Span:
    """Text with a colour or a link. Renderers escape it, and drop a link that is not http(s)."""

    text: str
    tone: Tone | None = None
    url: str | None = None


Cell = str | Span | None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str | Span


@dataclass(frozen=True)
class Facts:
    """Labels with their values, one pair a line. A pair whose value is None is left out."""

    pairs: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """Numbers align right. Prose wraps; where the rest still cannot fit, each row takes several lines."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Verbatim:
    """Lines that must not wrap: a chart, a source line, or a command built with shlex.join."""

    text: str


Block = Heading | Paragraph | Facts | Table | Verbatim


@dataclass(frozen=True)
class View:
    data: Any  # for JSON: dataclasses, named tuples, dicts, lists, times and frames
    blocks: Sequence[Block]  # for the terminal and Markdown
    rows: Sequence[Any] | None = None  # for CSV, where flattening `data` will not do


def filled_columns(rows: Sequence[Mapping[str, Cell]]) -> Table:
    """A table of the columns that some row fills."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(columns, [[row[name] for name in columns] for row in rows])
