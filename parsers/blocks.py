"""Cuts a stream of any size into blocks of whole UTF-8 lines, without NULs."""

from collections.abc import Iterable, Iterator

import webencodings

from ..core.decompress import peek
from .envelope import is_continued, is_gitlab, join_continued

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 16 << 20
# Stands in for a line past the limit. No text holds these bytes.
TOO_LONG = b"\xff\xfe\xff\xfe"

_HEAD_BYTES = 4096
_LONGEST_PREFIX = 64


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each block ends at a line feed or, in a very long line, a carriage return; the last, anywhere."""
    rest = b""
    gitlab = skipping = False
    for piece, last in _pieces(_as_utf8(iter(chunks))):
        data = b"".join([rest, *piece] if rest else piece).replace(b"\0", b"")
        if skipping:
            if (end := data.find(b"\n")) < 0:
                continue
            data, skipping = data[end:], False
        if len(data) > MAX_LINE_BYTES and _last_break(data[: MAX_LINE_BYTES + 1]) < 0:
            end = data.find(b"\n")
            skipping = end < 0
            data = TOO_LONG + (b"" if skipping else data[end:])
        gitlab = gitlab or is_gitlab(data[:_HEAD_BYTES])
        cut = len(data) if last or skipping else _cut(data, gitlab)
        block, rest = data[:cut], data[cut:]
        if block:
            yield join_continued(block) if gitlab else block


def _cut(data: bytes, gitlab: bool) -> int:
    # Only what follows a line feed tells whether GitLab's line has ended there.
    end = data.rfind(b"\n", 0, -_LONGEST_PREFIX)
    while gitlab and end >= 0 and is_continued(data, end):
        end = data.rfind(b"\n", 0, end)
    if end < 0 and len(data) > MAX_LINE_BYTES // 2:
        end = _last_break(data)
    return end + 1


def _last_break(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b"\r"))


def _pieces(chunks: Iterator[bytes]) -> Iterator[tuple[list[bytes | memoryview], bool]]:
    """The same bytes in pieces of at most BLOCK_BYTES, not yet copied, each with whether it is the last."""
    held: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        rest: bytes | memoryview = chunk
        while size + len(rest) > BLOCK_BYTES:
            view, room = memoryview(rest), BLOCK_BYTES - size
            yield [*held, view[:room]], False
            held, size, rest = [], 0, view[room:]
        held.append(rest)
        size += len(rest)
    yield held, True


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """UTF-8 passes through as it is, since only the few lines that a rule looks at are ever decoded."""
    head, whole = peek(chunks, _HEAD_BYTES)
    if webencodings.decode(head, "utf-8")[1] is webencodings.UTF8:
        return whole
    return map(str.encode, webencodings.iter_decode(whole, "utf-8")[0])
