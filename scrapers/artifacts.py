"""A file that a job uploaded, as a service lists it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..records import Job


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
    glob = glob.removeprefix("./").replace("**/", "*")
    return fnmatchcase(path, glob) or fnmatchcase(path, f"*/{glob}")
