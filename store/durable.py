"""Writes that a crash cannot leave half done."""

import errno
import json
import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import xxhash

from ..core.errors import WriteError

_MANY = 50
# What decoding a damaged JSON record can raise.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


class DiskFullError(WriteError):
    """Freeing some space would help."""


def write_error(message: str, cause: OSError) -> WriteError:
    return DiskFullError(message) if cause.errno in (errno.ENOSPC, errno.EDQUOT) else WriteError(message)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    if path.exists() and not path.is_file() and not path.is_dir():
        # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
        sync(draft)
        os.replace(draft, target)
        sync(target.parent)
    except OSError as error:
        raise write_error(f"cannot write {path}: {error.strerror or error}", error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_all_atomically(files: Iterable[tuple[Path, bytes]]) -> None:
    """The same for many files, with one flush for all. Each is replaced whole, but not all at once."""
    drafts = {}
    for path, data in files:
        drafts[path] = path.with_name(f".{path.name}.tmp")
        drafts[path].write_bytes(data)
    sync_all(list(drafts.values()))
    for path, draft in drafts.items():
        os.replace(draft, path)
    sync_all(list({path.parent for path in drafts}))


def write_checked(path: Path, data: dict[str, Any]) -> None:
    write_atomically(path, checked_json(json.loads(json.dumps(data))))  # every key becomes text


def checked_json(data: dict[str, Any]) -> bytes:
    """A JSON object with a checksum of its content. Its keys must be text, at any depth."""
    # Migrations know a checked file by its checksum's line. With `indent`, Python's slow encoder would run.
    return json.dumps(data | {"checksum": _checksum(data)}, separators=(",\n ", ": ")).encode()


def read_checked(path: Path) -> dict[str, Any]:
    return parse_checked(path.read_bytes())


def parse_checked(content: bytes) -> dict[str, Any]:
    """Raises ValueError if it is damaged."""
    data = json.loads(content)
    if not isinstance(data, dict) or data.pop("checksum", None) != _checksum(data):
        raise ValueError("its checksum does not match")
    return data


def _checksum(data: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(data, sort_keys=True).encode())


def sync(path: Path) -> None:
    """Flushes a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Sequence[Path]) -> None:
    """The same for many on one disk. Linux can flush a whole file system for the price of a few files."""
    if sys.platform == "linux" and len(paths) > _MANY:
        import ctypes

        descriptor = os.open(paths[0], os.O_RDONLY)
        try:
            if ctypes.CDLL(None).syncfs(descriptor) == 0:
                return
        finally:
            os.close(descriptor)
    for path in paths:
        sync(path)
