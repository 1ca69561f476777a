"""Reads plain, gzip and zstd streams in bounded memory, and writes gzip."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from isal import igzip, isal_zlib

from .errors import LogscanError

CHUNK_BYTES = 4 << 20
# Buildkite stops a log at 1 GiB, and the other services sooner.
MAX_LOG_BYTES = 4 << 30
MAX_PARQUET_ROWS = 50_000_000  # its size says nothing about how far it expands

_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


class DamagedError(LogscanError):
    """A compressed stream is cut off or corrupt."""


def compression_of(head: bytes) -> str | None:
    """Names the compression, "gzip" or "zstd", from a stream's first four bytes."""
    return next((name for magic, name in _MAGIC.items() if head.startswith(magic)), None)


def inflate(stream: IO[bytes], limit: int = MAX_LOG_BYTES) -> Iterator[bytes]:
    """Yields a seekable stream's content from its start, in chunks of at most CHUNK_BYTES."""
    stream.seek(0)
    kind = compression_of(stream.read(4))
    stream.seek(0)
    size = 0
    for chunk in {"gzip": _gzip, "zstd": _zstd, None: _plain}[kind](stream):
        size += len(chunk)
        if size > limit:
            raise LogscanError(f"it expands past the limit of {limit:,} bytes for one log; split it")
        yield chunk


def gzipped(chunks: Iterable[bytes]) -> bytes:
    packer = isal_zlib.compressobj(1, wbits=31)
    return b"".join([*map(packer.compress, chunks), packer.flush()])


def start_of_gzip(head: bytes, size: int) -> bytes:
    """The first bytes of the content, from those of its file. Empty if they are corrupt."""
    try:
        return isal_zlib.decompressobj(wbits=31).decompress(head, size)
    except isal_zlib.error:  # type: ignore[misc]  # the stubs mistype it
        return b""


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and an iterator that still yields every chunk."""
    taken, head = [], b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        head += chunk[: size - len(head)]
    return head, chain(taken, chunks)


def _plain(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def _gzip(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        with igzip.IGzipFile(fileobj=stream, mode="rb") as content:  # type: ignore[no-untyped-call]
            yield from iter(lambda: content.read(CHUNK_BYTES), b"")
    except EOFError:
        raise DamagedError("its gzip data is cut off") from None
    except (igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]  # the stubs mistype it
        raise DamagedError(f"its gzip data is corrupt ({error})") from None


def _zstd(stream: IO[bytes]) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(stream) as content:
            yield from iter(lambda: content.read(CHUNK_BYTES), b"")
    except EOFError:
        raise DamagedError("its zstd data is cut off") from None
    except zstd.ZstdError as error:
        raise DamagedError(f"its zstd data is corrupt ({error})") from None
