"""The hidden first line by which logscan knows its own comments and issues, and what it keeps there."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...core.errors import LogscanError
from ...core.masking import masked_record
from ...reports.view import Block
from .text import safe_markdown

MAX_BODY_BYTES = 65_000  # GitHub refuses more than 65,536 characters
MAX_MARKER_BYTES = 30_000

# Only the first line counts, so neither a quoted report nor text from a log can pass for a marker.
_MARKER = re.compile(r"\s*<!-- logscan ([A-Za-z0-9+/=]+) -->")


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
