"""Cuts a stream of any size into blocks of whole UTF-8 lines, without NULs."""

import codecs
from collections.abc import Iterable, Iterator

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
    for piece, last in _pieces(as_utf8(iter(chunks))):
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


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head, whole = peek(chunks, _HEAD_BYTES)
    if encoding := _utf16_order(head):
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        return (decoder.decode(chunk).encode() for chunk in whole)
    return whole


def _utf16_order(head: bytes) -> str | None:
    """By the byte order mark or, without one, by the zero in every other byte of mostly ASCII text."""
    if b"\0" not in head:
        return None
    even, odd = head[::2].count(0), head[1::2].count(0)
    if (head.startswith(codecs.BOM_UTF16_LE) and odd > 0) or odd > len(head) / 4 > 4 * even:
        return "utf-16-le"
    if (head.startswith(codecs.BOM_UTF16_BE) and even > 0) or even > len(head) / 4 > 4 * odd:
        return "utf-16-be"
    return None
