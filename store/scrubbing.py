"""Masks the secrets in what was stored earlier.

Every file keeps its name, and so every job its id. Files are replaced one at a time, each as a whole, so a
scrub that is stopped leaves a sound store, and the next one finishes it.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..core.decompress import compression_of, gzipped, inflate
from ..core.errors import LogscanError
from ..core.masking import Masked, masked, masked_blocks, masked_frame
from ..core.progress import Progress
from .archive import SUFFIXES, is_intact, is_scrubbed, marked_as_scrubbed
from .durable import checked_json, read_checked, write_atomically
from .folder import Store
from .ingest.deriving import deriving
from .ingest.parser_set import ParserSet
from .migrations.old_receipts import masked_receipt_file
from .segments import Segment, Tables, among

# Not the clones under bisections/, which are the project's own files.
_FOLDERS = ("archive/??", "reruns", "state", "bisections/*", "cache/??")


@dataclass(frozen=True)
class Leak:
    """One kind of secret in one file. It never holds the secret."""

    kind: str
    jobs: list[str]
    file: str
    lines: list[int]


@dataclass
class Leaks:
    found: list[Leak] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # damaged files, which may still hold secrets

    def add(self, file: str, secrets: Iterable[Masked], jobs: Mapping[str, list[str]]) -> None:
        """`jobs` are those of each archived file, by its digest."""
        lines: dict[str, set[int | None]] = defaultdict(set)
        for kind, line in secrets:
            lines[kind].add(line)
        for kind, numbers in lines.items():
            leak = Leak(kind, jobs.get(digest_in(file), []), file, sorted(filter(None, numbers)))
            self.found.append(leak)


class CleanFile(NamedTuple):
    name: str
    content: bytes
    secrets: list[Masked]


def digest_in(name: str) -> str:
    return PurePosixPath(name).name.partition(".")[0]


def cleaned(name: str, path: Path) -> CleanFile | None:
    """What replaces the store's file of this name, or None if it holds no secret. Raises if it is damaged."""
    with path.open("rb") as stream:
        is_packed = compression_of(stream.read(4))
        if not (secrets := list(_secrets_in(inflate(stream)))):
            return None
        is_archived = name.startswith("archive/")
        # The mark would hide that its content has changed.
        if is_archived and is_packed and not is_intact(stream, digest_in(name)):
            raise LogscanError("its content has changed")
        blocks = (block for block, _ in masked_blocks(inflate(stream)))
        content = gzipped(blocks) if is_packed else b"".join(blocks)
    if is_archived and is_packed:
        name, content = str(PurePosixPath(name).with_suffix(SUFFIXES["gzip"])), marked_as_scrubbed(content)
    elif is_archived:
        content = masked_receipt_file(path.read_bytes(), PurePosixPath(name).name)
    elif name.startswith("state/"):
        with suppress(ValueError):  # a damaged record is masked too, and stays damaged
            content = checked_json(json.loads(masked(json.dumps(read_checked(path)))))
    return CleanFile(name, content, secrets)


def _secrets_in(chunks: Iterator[bytes]) -> Iterator[Masked]:
    lines = 0
    for block, found in masked_blocks(chunks):
        yield from (Masked(kind, line and lines + line) for kind, line in found)
        lines += block.count(b"\n")


def find_leaks(store: Store, progress: Progress) -> Leaks:
    """Changes nothing."""
    entries = store.snapshot().read("jobs", columns=["digest", "job_id"]).unique().sort("job_id")
    jobs = dict(entries.group_by("digest").agg("job_id").rows())
    paths = _files(store, "[!.]*")
    leaks = Leaks()
    for done, path in enumerate(paths, 1):
        name = path.relative_to(store.root).as_posix()
        try:
            if clean := cleaned(name, path):
                leaks.add(name, clean.secrets, jobs)
        except (LogscanError, OSError):
            leaks.unreadable.append(name)
        progress("Searching", done, len(paths))
    return leaks


def scrub(store: Store, leaks: Leaks, parsers: ParserSet, progress: Progress) -> None:
    """Rewrites the files that `find_leaks` named, and then the tables."""
    with deriving(store, progress) as deriver, store.locked():
        for name in dict.fromkeys(leak.file for leak in leaks.found):
            if (path := store.root / name).exists() and (clean := cleaned(name, path)):
                write_atomically(store.root / clean.name, clean.content)
                if clean.name != name:
                    path.unlink()
        # By their mark, so that those of a scrub that was stopped are among them.
        scrubbed = among("digest", _scrubbed_digests(store))
        manifest = store.manifest()
        for segment in manifest.segments:
            old = segment.read(store.tables)
            new = old
            if segment.parsers == parsers.version:
                new = Tables.concat([old.where(~scrubbed), deriver.again(old.where(scrubbed), parsers)])
            new = Tables(*map(masked_frame, new))
            if not new.same_rows(old):
                manifest = manifest.swap([segment], [Segment.write(store.tables, new, segment.parsers)])
                store.commit(manifest)
        store.commit(manifest)  # this also deletes the tables that a stopped write left
        for folder in (store.cached_tables, *store.root.glob("drafts/logscan-*")):
            shutil.rmtree(folder, ignore_errors=True)
        for draft in _files(store, ".*.tmp"):
            draft.unlink()


def _files(store: Store, pattern: str) -> list[Path]:
    return sorted(path for one in _FOLDERS for path in store.root.glob(f"{one}/{pattern}") if path.is_file())


def _scrubbed_digests(store: Store) -> Iterator[str]:
    for path in store.archive.glob(f"??/*{SUFFIXES['gzip']}"):
        with path.open("rb") as stream:
            if is_scrubbed(stream):
                yield digest_in(path.name)
