"""The archive: each raw file under its content's hash, beside a receipt for each way that it arrived."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import xxhash

from ..core.decompress import inflate
from ..core.errors import LogscanError
from ..core.labels import NO_LABELS, Labels
from ..core.masking import masked
from ..core.records import JOBS, TIME, Job
from ..core.times import iso
from .durable import MALFORMED, checked_json, parse_checked

Origin = Literal["fetched", "artifact", "file", "table"]
SUFFIXES = {"gzip": ".gz", "zstd": ".zst"}
# A gzip header whose file name is "scrubbed". Job ids come from a file's digest, so a file that is masked
# after it was archived keeps its name, and this header says why its content no longer has that digest.
_SCRUBBED = b"\x1f\x8b\x08\x08\0\0\0\0\0\xffscrubbed\0"


class RunFacts(NamedTuple):
    """What flags and a layout say of a local file's run. Whatever the file states itself overrides them."""

    commit: str | None = None
    branch: str | None = None
    time: datetime | None = None
    params: Labels = NO_LABELS
    context: Labels = NO_LABELS  # a name such as gpu fills that field of the job
    path: str | None = None  # what a layout matched: the file's path, or that of its job's folder
    in_folder: str | None = None  # where that folder is one job, the file's path within it
    job_id: str | None = None  # of that folder


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """How a file arrived: what its rows need beyond its content."""

    digest: str  # XXH3-128 of the inflated content
    origin: Origin
    name: str
    job: Job  # what the service or the file's name told
    options: Mapping[str, Any] = field(default_factory=dict)  # import's flags on how to read it
    facts: RunFacts = field(default_factory=RunFacts)
    artifact: str | None = None  # the service's key for the artifact that held it
    stored_at: datetime
    pruned: tuple[str, ...] = ()  # jobs of this file that the user removed
    run: str = ""  # tells apart the runs that printed these bytes, and is part of their made-up ids
    stored_id: str | None = None  # once it is in the archive

    @cached_property
    def fingerprint(self) -> str:
        """The same whenever the same content arrives for the same job, with the same flags."""
        job = self.job
        known = (
            *(self.digest, self.origin, self.run, job.job_id, job.service, job.repo, job.run_id),
            *(self.options, self.facts, self.artifact and (self.artifact, self.name)),
        )
        return xxhash.xxh3_64_hexdigest(json.dumps(known, sort_keys=True, default=_plain).encode())

    @property
    def id(self) -> str:
        return self.stored_id or self.fingerprint

    def to_json(self) -> bytes:
        return checked_json(_as_data(self) | {"stored_id": self.id})


def _as_data(receipt: Receipt) -> dict[str, Any]:
    data = {name: getattr(receipt, name) for name in _FIELDS}
    job = {name: _plain(getattr(receipt.job, name)) for name in JOBS}
    facts = dict(zip(RunFacts._fields, map(_plain, receipt.facts), strict=True))
    return data | {"job": job, "facts": facts, "stored_at": iso(receipt.stored_at)}


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return iso(value)
    return dict(value.items()) if type(value) is Labels else value


_FIELDS = [f.name for f in fields(Receipt)]


def receipt_path(archive: Path, digest: str, receipt_id: str) -> Path:
    return archive.joinpath(digest[:2], f"{digest}.{receipt_id}.json")


def receipt_paths(archive: Path, digest: str | None = None) -> Iterator[Path]:
    return archive.glob(f"{digest[:2]}/{digest}.*.json" if digest else "??/[0-9a-f]*.json")


def read_receipt(path: Path) -> Receipt:
    try:
        return receipt_of(path.read_bytes(), path.name)
    except FileNotFoundError:
        raise LogscanError("its receipt is missing") from None


def receipt_of(content: bytes, file_name: str) -> Receipt:
    """Masked, since it may have been written before masking."""
    try:
        receipt = receipt_from(parse_checked(content))
        if file_name != f"{receipt.digest}.{receipt.id}.json":
            raise ValueError
    except MALFORMED:
        raise LogscanError("its receipt is damaged") from None
    return masked_receipt(receipt)


def masked_receipt(receipt: Receipt) -> Receipt:
    text = json.dumps(_as_data(receipt))
    return receipt if (clean := masked(text)) == text else receipt_from(json.loads(clean))


def receipt_from(data: dict[str, Any]) -> Receipt:
    job, facts = data["job"], data["facts"]
    times = {name: _time(job[name]) for name, kind in JOBS.items() if kind == TIME}
    data["job"] = Job(**job | times | {"commands": tuple(job["commands"])})
    labels = {name: Labels(facts.get(name) or {}) for name in ("params", "context")}
    data["facts"] = RunFacts(**facts | labels | {"time": _time(facts["time"])})
    data["stored_at"], data["pruned"] = datetime.fromisoformat(data["stored_at"]), tuple(data["pruned"])
    return Receipt(**data)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def digest_of(chunks: Iterable[bytes]) -> str:
    hasher = xxhash.xxh3_128()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def marked_as_scrubbed(packed: bytes) -> bytes:
    """`packed` is gzip data with the plain header of ten bytes."""
    return _SCRUBBED + packed[10:]


def is_scrubbed(stream: IO[bytes]) -> bool:
    stream.seek(0)
    return stream.read(len(_SCRUBBED)) == _SCRUBBED


def is_intact(stream: IO[bytes], digest: str) -> bool:
    """Reads the whole file. Gzip's own checksum guards one that was scrubbed."""
    return digest_of(inflate(stream)) == digest or is_scrubbed(stream)


def content_path(archive: Path, digest: str, suffix: str) -> Path:
    return archive.joinpath(digest[:2], digest + suffix)


def find_content(archive: Path, digest: str) -> Path | None:
    # os.path is several times faster than pathlib, and this runs for every file.
    stem = os.path.join(archive, digest[:2], digest)
    return next((Path(stem + suffix) for suffix in SUFFIXES.values() if os.path.exists(stem + suffix)), None)


def without_receipts(archive: Path) -> list[Path]:
    """Archived files with no receipt, which give no rows."""
    contents = [path for path in archive.glob("??/[0-9a-f]*") if path.suffix in SUFFIXES.values()]
    known = {path.name.split(".")[0] for path in receipt_paths(archive)}
    return sorted(path for path in contents if path.stem not in known)
