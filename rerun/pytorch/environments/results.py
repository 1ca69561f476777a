"""What a plan or a result says of the environments that logscan makes."""

from dataclasses import dataclass
from typing import Literal

BuildKind = Literal["release", "nightly", "wheel", "ci"]


@dataclass(frozen=True, kw_only=True)
class MadeEnvironment:
    id: str  # in the cache
    cached: bool  # it was there before this run
    kind: BuildKind
    torch: str | None  # the version, where it is known beforehand
    source: str
    commit: str | None
    job_id: str | None  # the job that it stands for
    python: str  # the version
    packages: tuple[str, ...]  # as asked of the installer
    harness: str | None  # the commit or tag of its source
    interpreter: str


@dataclass(frozen=True, kw_only=True)
class CommitRange:
    """The commits of main by which two builds differ. Any of them may have made a change."""

    first: str  # the baseline's, which is not counted
    last: str
    commits: int
    between_jobs: int  # how many of them lie between the two jobs


@dataclass(frozen=True)
class Download:
    what: str
    source: str
    bytes: int | None  # None: not known beforehand


@dataclass(frozen=True, kw_only=True)
class Setup:
    baseline: MadeEnvironment | None  # None: an interpreter that logscan did not make
    suspect: MadeEnvironment | None
    commit_range: CommitRange | None
    downloads: list[Download]
    notes: list[str]
