"""Unpacks zip and tar archives into scratch files, within limits. A member's name never becomes a path."""

import bz2
import io
import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from ..core.decompress import CHUNK_BYTES, MAX_LOG_BYTES, DamagedError, compression_of, inflate, start_of_gzip
from ..core.errors import LogscanError

MAX_ARCHIVE_BYTES = 32 << 30
MAX_MEMBERS = 100_000
MAX_LAYERS = 6  # a tar.gz is two
# Logs shrink 10 to 30 times. Up to ANY_RATIO_BYTES, an archive may expand by any ratio.
MAX_RATIO = 200
ANY_RATIO_BYTES = 1 << 30

# What the standard library raises for a damaged archive, an encrypted one, or an unknown method.
ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError, OverflowError),
)

Opener = Callable[[], IO[bytes]]

# The store keeps gzip and zstd as they are, but not these.
_SLOW_READERS: dict[str, Callable[[IO[bytes]], IO[bytes]]] = {"bzip2": bz2.BZ2File, "xz": lzma.LZMAFile}


class LimitError(LogscanError):
    """The archive is past a limit, so no more of it is read."""

    def __init__(self, excess: str) -> None:
        super().__init__(f"{excess}. If you trust it, unpack it yourself and import the folder")


class ExpansionBudget:
    """What one file may still expand to, over all the archives inside it."""

    def __init__(self, size: int) -> None:
        self.limit = min(MAX_ARCHIVE_BYTES, max(ANY_RATIO_BYTES, MAX_RATIO * size))
        self._bytes = self._members = 0

    def spend(self, size: int, members: int = 0) -> None:
        self._bytes += size
        self._members += members
        if self._bytes > self.limit:
            raise LimitError(f"it expands past {self.limit:,} bytes, the limit for an archive of its size")
        if self._members > MAX_MEMBERS:
            raise LimitError(f"it holds more than the limit of {MAX_MEMBERS:,} files")


def _kind(head: bytes) -> str | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:263] in (b"ustar\0", b"ustar "):
        return "tar"
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "bzip2"
    return "xz" if head.startswith(b"\xfd7zXZ\0") else None


def packing_of(path: Path) -> str | None:
    """The layer to take off a file before it can be read; None for a plain, gzip or zstd document."""
    with path.open("rb") as stream:
        head = stream.read(4096)
        if not (compression := compression_of(head)):
            return _kind(head)
        try:
            # A little gzip inflates on its own, which keeps this cheap for logs. zstd needs whole blocks.
            inner = start_of_gzip(head, 512) if compression == "gzip" else next(inflate(stream), b"")
        except DamagedError:
            return None  # whoever reads the document reports it
    return compression if _kind(inner) or compression_of(inner) else None


def chunks_of(openers: Iterable[Opener], between: bytes = b"") -> Iterator[bytes]:
    """Each file's content in turn, with `between` added between two files unless the first ends with it."""
    last = between
    for opener in openers:
        if not last.endswith(between):
            yield between
        with opener() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield (last := chunk)


def spill(chunks: Iterable[bytes], scratch: Path, limit: int = MAX_LOG_BYTES) -> Path:
    handle, name = tempfile.mkstemp(dir=scratch)
    try:
        with open(handle, "wb") as file:
            for chunk in chunks:
                if file.tell() + len(chunk) > limit:
                    raise LimitError(f"it expands past the limit of {limit:,} bytes")
                file.write(chunk)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)


def decompress(path: Path, packing: str, scratch: Path, budget: ExpansionBudget) -> Path:
    with path.open("rb") as stream:
        if packing in _SLOW_READERS:
            chunks = chunks_of([partial(_SLOW_READERS[packing], stream)])
        else:
            chunks = inflate(stream, MAX_ARCHIVE_BYTES)
        inner = spill(chunks, scratch, budget.limit)
    if packing_of(inner) != "tar":  # a tar's members are counted when it is listed
        budget.spend(inner.stat().st_size)
    return inner


@contextmanager
def members_of(path: Path, packing: str, budget: ExpansionBudget) -> Iterator[dict[str, Opener]]:
    """An archive's regular files by name. Both readers stop at the size that is declared and counted here."""
    members: dict[str, Opener] = {}

    def add(name: str, size: int, opener: Opener) -> None:
        budget.spend(size, members=1)
        if size > MAX_LOG_BYTES:
            raise LimitError(f"{name} expands past the limit of {MAX_LOG_BYTES:,} bytes for one log")
        name = name.replace("\\", "/").removeprefix("./")
        # An archive can hold one name twice, with different content.
        members[f"{name} ({len(members)})" if name in members else name] = opener

    if packing == "zip":
        with zipfile.ZipFile(path) as archive:
            if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
                raise LogscanError("it is a spreadsheet or an office document. Save the sheet as CSV")
            for entry in archive.infolist():
                is_link = entry.external_attr >> 28 == 0o12
                if not entry.filename.endswith("/") and not is_link:
                    add(entry.filename, entry.file_size, partial(archive.open, entry))
            yield members
    else:
        with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                if member.isfile():
                    add(member.name, member.size, partial(_open_member, tar, member))
            # tarfile takes a broken header for the end, and would leave out the rest in silence.
            file.seek(tar.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it has no end marker")
            yield members


def _open_member(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tar.extractfile(member) or io.BytesIO()
