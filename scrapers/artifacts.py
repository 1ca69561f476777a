"""A file that a job uploaded, as a service lists it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..core.records import Job


@dataclass(frozen=True, kw_only=True)
class Artifact:
    job: Job  # one made up for it, where its own job is not known
    name: str
    key: str  # the same in every fetch, and unique within its job
    path: str  # below its server's URL
    in_bucket: bool = False  # PyTorch's, instead of the job's service
    members: str = "*"  # which files to read, if it is an archive
    expired: bool = False
    size: int | None = None
    tied: bool = True  # whether `job` is the job that uploaded it


def matches(path: str, glob: str) -> bool:
    """Whether the glob fits the whole path, or its end from some folder on."""
    glob = glob.removeprefix("./")
    # Here `*` crosses folders too, so `**/` only adds that there may be no folder at all.
    return any(
        fnmatchcase(path, start + end) for start in ("", "*/") for end in (glob, glob.replace("**/", ""))
    )
