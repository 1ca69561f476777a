"""The `:::MLLOG {...}` lines that MLPerf's training and inference benchmarks both write."""

import re
from typing import Any

from ..documents import DECODER
from ..format import Line, UnreadableError

# Matches a line that is cut off too, so that it can be reported.
MLLOG = r".*?:::MLLOG \{.*"

_KEY = re.compile(r'"key": ?"([^"]*)"')


def event_in(line: Line, wanted: re.Pattern[str]) -> dict[str, Any] | None:
    """The line's event, if its key is a wanted one. Most are not, and are spared the decoding."""
    key = _KEY.search(line.text)
    if not (key and wanted.fullmatch(key[1])):
        return None
    try:
        event: dict[str, Any] = DECODER.raw_decode(line.text.partition(":::MLLOG ")[2])[0]
    except (ValueError, RecursionError):
        raise UnreadableError(f"its {key[1]} event is cut off, or is not valid JSON") from None
    return event
