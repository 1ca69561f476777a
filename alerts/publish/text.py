"""The text of a post: a report with no secret, mention, reference or quick action, and within a size.

Its hidden first line is the marker, by which logscan knows its own posts and keeps data in them.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...core.errors import LogscanError
from ...core.masking import masked, masked_record
from ...reports import markdown
from ...reports.escaping import printable
from ...reports.view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim

_TITLE_LENGTH = 200  # GitHub allows 256 characters, Gitea and GitLab 255
_CUT = "\n\n*Cut to fit the size limit.*"

# Markdown's escapes do not stop these, since the services look for them in the rendered text. A space of
# no width does: in @name, #1, !1, &1, GH-1 and an address, and before a line's /command.
_ACTIVE = re.compile(r"(?<=@)|(?<=[#!&])(?=\d)|(?<=gh-)(?=\d)|(?<=:)(?=//)|^(?=\s*/)", re.IGNORECASE)

MAX_BODY_BYTES = 65_000  # GitHub refuses more than 65,536 characters
MAX_MARKER_BYTES = 30_000

# Only the first line counts, so neither a quoted report nor text from a log can pass for a marker.
_MARKER = re.compile(r"\s*<!-- logscan ([A-Za-z0-9+/=]+) -->")


def inert(text: str) -> str:
    return _ACTIVE.sub("\u200b", masked(text))


def safe_title(text: str) -> str:
    title = inert(printable(masked(text))).strip()
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"


def safe_markdown(blocks: Sequence[Block], limit: int) -> str:
    """At most `limit` bytes, cut between lines."""
    parts: list[str] = []
    room = limit - len(_CUT)
    for block in map(_safe_block, blocks):
        text = markdown.render([block]).rstrip("\n")
        if (size := len(text.encode()) + 2) > room:
            fence = "\n" + text.rpartition("\n")[2] if isinstance(block, Verbatim) else ""
            kept = text.encode()[: max(room - 2 - len(fence), 0)].rpartition(b"\n")[0].decode()
            return "\n\n".join([*parts, kept + fence] if kept else parts) + _CUT
        parts.append(text)
        room -= size
    return "\n\n".join(parts)


def _safe_block(block: Block) -> Block:
    if isinstance(block, Verbatim):
        # Commands must work as pasted, so they get a plain space. GitLab can misjudge where a fence ends.
        return Verbatim(re.sub(r"(?m)^/", " /", masked(block.text)))
    return map_text(block, inert)


def map_text(block: Heading | Paragraph | Facts | Table, change: Callable[[str], str]) -> Block:
    """The block with each piece of text changed, and without links that hold a secret."""

    def filled(cell: str | Span) -> str | Span:
        if isinstance(cell, str):
            return change(cell)
        url = cell.url if cell.url and masked(cell.url) == cell.url else None
        return replace(cell, text=change(cell.text), url=url)

    def any_cell(cell: Cell) -> Cell:
        return None if cell is None else filled(cell)

    if isinstance(block, Heading):
        return replace(block, text=change(block.text))
    if isinstance(block, Paragraph):
        return replace(block, text=filled(block.text))
    if isinstance(block, Facts):
        return replace(block, pairs=[(change(label), any_cell(value)) for label, value in block.pairs])
    rows = [[any_cell(cell) for cell in row] for row in block.rows]
    return replace(block, columns=[change(name) for name in block.columns], rows=rows)


class Marker(NamedTuple):
    key: str
    data: Mapping[str, Any]  # any JSON; anyone who can read the post can read it
    closed_by_logscan: bool = False


def marked_body(marker: Marker, blocks: Sequence[Block]) -> str:
    line = _marker_line(marker) + "\n\n"
    return (line + safe_markdown(blocks, MAX_BODY_BYTES - len(line))).rstrip()


def with_marker(body: str, marker: Marker) -> str:
    """A marked body with another marker."""
    return _MARKER.sub(_marker_line(marker), body, count=1)


def _marker_line(marker: Marker) -> str:
    marker = marker._replace(data=masked_record(marker.data))
    encoded = base64.b64encode(json.dumps(marker._asdict(), sort_keys=True).encode()).decode()
    if len(encoded) > MAX_MARKER_BYTES:
        raise LogscanError(f"the data to keep in a post is over the limit of {MAX_MARKER_BYTES:,} bytes.")
    return f"<!-- logscan {encoded} -->"


def marker_in(body: str) -> Marker | None:
    if (found := _MARKER.match(body)) is None:
        return None
    try:
        stated = json.loads(base64.b64decode(found[1]))
        return Marker(str(stated["key"]), dict(stated["data"]), bool(stated["closed_by_logscan"]))
    except (ValueError, TypeError, KeyError, RecursionError):  # edited by hand
        return None
