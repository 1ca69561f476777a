"""The archive: each raw file under its content's hash, beside a receipt for each way that it arrived."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import xxhash

from ..errors import LogscanError
from ..records import JOBS, TIME, Job
from ..times import iso

Origin = Literal["fetched", "file", "table"]
SUFFIXES = {"gzip": ".gz", "zstd": ".zst"}


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """All that the tables need and the file itself does not say."""

    digest: str  # XXH3-128 of the inflated content
    origin: Origin
    name: str
    job: Job  # what the service or the file's name told
    options: Mapping[str, Any] = field(default_factory=dict)  # import's flags
    stored_at: datetime
    pruned: tuple[str, ...] = ()  # jobs of this file that the user removed

    @cached_property
    def id(self) -> str:
        """The same whenever the same content arrives with the same facts."""
        facts = [self.digest, self.origin, self.job.job_id, self.job.service, self.job.repo, self.job.run_id]
        return xxhash.xxh3_64_hexdigest(json.dumps([*facts, self.options], sort_keys=True).encode())

    def to_json(self) -> bytes:
        facts = {f.name: getattr(self, f.name) for f in fields(self)}
        return json.dumps(
            facts | {"job": {name: getattr(self.job, name) for name in JOBS}}, default=iso
        ).encode()


def receipt_path(archive: Path, digest: str, receipt_id: str) -> Path:
    return archive / digest[:2] / f"{digest}.{receipt_id}.json"


def receipt_paths(archive: Path, digest: str | None = None) -> Iterator[Path]:
    return archive.glob(f"{digest[:2]}/{digest}.*.json" if digest else "??/[0-9a-f]*.json")


def read_receipt(path: Path) -> Receipt:
    try:
        data = json.loads(path.read_bytes())
        times = {
            k: datetime.fromisoformat(data["job"][k])
            for k, t in JOBS.items()
            if t == TIME and data["job"].get(k)
        }
        job = Job(**data["job"] | times | {"commands": tuple(data["job"]["commands"])})
        stored_at = datetime.fromisoformat(data["stored_at"])
        receipt = Receipt(**data | {"job": job, "stored_at": stored_at, "pruned": tuple(data["pruned"])})
        if path.name != f"{receipt.digest}.{receipt.id}.json":
            raise ValueError
    except FileNotFoundError:
        raise LogscanError("its receipt is missing") from None
    except (ValueError, KeyError, TypeError):
        raise LogscanError("its receipt is damaged") from None
    return receipt


def content_path(archive: Path, digest: str, suffix: str) -> Path:
    return archive / digest[:2] / f"{digest}{suffix}"


def find_content(archive: Path, digest: str) -> Path | None:
    paths = (content_path(archive, digest, suffix) for suffix in SUFFIXES.values())
    return next(filter(Path.exists, paths), None)


def without_receipts(archive: Path) -> list[Path]:
    """Archived files that nothing can be derived from, since what they are is no longer known."""
    contents = [path for path in archive.glob("??/[0-9a-f]*") if path.suffix in SUFFIXES.values()]
    known = {path.name.split(".")[0] for path in receipt_paths(archive)}
    return sorted(path for path in contents if path.stem not in known)
