"""The archive: each raw file under its content's hash, beside a receipt for each way that it arrived."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import xxhash

from ..core.decompress import inflate
from ..core.errors import LogscanError
from ..core.labels import NO_LABELS, Labels
from ..core.records import JOBS, TIME, Job
from ..core.times import iso

Origin = Literal["fetched", "artifact", "file", "table"]
SUFFIXES = {"gzip": ".gz", "zstd": ".zst"}


class RunFacts(NamedTuple):
    """What the user says of a local file's run. The file's own word comes first."""

    commit: str | None = None
    branch: str | None = None
    time: datetime | None = None
    params: Labels = NO_LABELS


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """All that the tables need and the file itself does not say."""

    digest: str  # XXH3-128 of the inflated content
    origin: Origin
    name: str
    job: Job  # what the service or the file's name told
    options: Mapping[str, Any] = field(default_factory=dict)  # import's flags on how to read it
    facts: RunFacts = field(default_factory=RunFacts)
    artifact: str | None = None  # the service's key for the artifact that held it
    stored_at: datetime
    pruned: tuple[str, ...] = ()  # jobs of this file that the user removed

    @cached_property
    def id(self) -> str:
        """The same whenever the same content arrives with the same facts."""
        job = self.job
        known: list[object] = [self.digest, self.origin, job.job_id, job.service, job.repo, job.run_id]
        known.append(self.options)
        # Only where they are set, so that format 1's receipts keep their ids.
        known += [self.facts] * any(self.facts) + [self.artifact, self.name] * bool(self.artifact)
        return xxhash.xxh3_64_hexdigest(json.dumps(known, sort_keys=True, default=_plain).encode())

    def to_json(self) -> bytes:
        data = {f.name: getattr(self, f.name) for f in fields(self)}
        job = {name: getattr(self.job, name) for name in JOBS}
        return json.dumps(data | {"job": job, "facts": self.facts._asdict()}, default=_plain).encode()


def _plain(value: datetime | Mapping[str, str]) -> object:
    return iso(value) if isinstance(value, datetime) else dict(value)


def receipt_path(archive: Path, digest: str, receipt_id: str) -> Path:
    return archive.joinpath(digest[:2], f"{digest}.{receipt_id}.json")


def receipt_paths(archive: Path, digest: str | None = None) -> Iterator[Path]:
    return archive.glob(f"{digest[:2]}/{digest}.*.json" if digest else "??/[0-9a-f]*.json")


def read_receipt(path: Path) -> Receipt:
    try:
        receipt = _receipt_from(json.loads(path.read_bytes()))
        if path.name != f"{receipt.digest}.{receipt.id}.json":
            raise ValueError
    except FileNotFoundError:
        raise LogscanError("its receipt is missing") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LogscanError("its receipt is damaged") from None
    return receipt


def _receipt_from(data: dict[str, Any]) -> Receipt:
    job, facts = data["job"], data.get("facts", {})
    times = {name: _time(job.get(name)) for name, kind in JOBS.items() if kind == TIME}
    data["job"] = Job(**job | times | {"commands": tuple(job["commands"])})
    data["facts"] = RunFacts(
        **facts | {"time": _time(facts.get("time")), "params": Labels(facts.get("params", {}))}
    )
    data["stored_at"], data["pruned"] = datetime.fromisoformat(data["stored_at"]), tuple(data["pruned"])
    return Receipt(**data)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def digest_of(stream: IO[bytes]) -> str:
    hasher = xxhash.xxh3_128()
    for chunk in inflate(stream):
        hasher.update(chunk)
    return hasher.hexdigest()


def content_path(archive: Path, digest: str, suffix: str) -> Path:
    return archive.joinpath(digest[:2], digest + suffix)


def find_content(archive: Path, digest: str) -> Path | None:
    # Asked of every file that arrives, and text is several times cheaper than a Path.
    stem = os.path.join(archive, digest[:2], digest)
    return next((Path(stem + suffix) for suffix in SUFFIXES.values() if os.path.exists(stem + suffix)), None)


def without_receipts(archive: Path) -> list[Path]:
    """Archived files that nothing can be derived from, since what they are is no longer known."""
    contents = [path for path in archive.glob("??/[0-9a-f]*") if path.suffix in SUFFIXES.values()]
    known = {path.name.split(".")[0] for path in receipt_paths(archive)}
    return sorted(path for path in contents if path.stem not in known)
