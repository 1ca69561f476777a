"""The CI services by name, and what each calls a repository."""

import re

from ..errors import LogscanError
from ..job_urls import BUCKET_REPO
from .buildkite import Buildkite
from .endpoints import without_secrets
from .github import GitHub
from .gitlab import GitLab
from .service import Service

SERVICES: dict[str, type[Service]] = {"github": GitHub, "buildkite": Buildkite, "gitlab": GitLab}

_PART = r"(?!\.+(?:/|$))[\w.-]+"
_REPOS = {
    "github": (rf"{_PART}/{_PART}", "OWNER/NAME"),
    "buildkite": (rf"{_PART}/{_PART}", "ORGANIZATION/PIPELINE"),
    "gitlab": (rf"{_PART}(/{_PART})*", "GROUP/PROJECT"),
}


def checked_source(service: str | None, repo: str | None) -> tuple[str, str]:
    """The service and repository that two optional flags mean."""
    service = (service or "github").lower()
    if service not in SERVICES:
        raise LogscanError(f"unknown service {service!r}. Choose from: {', '.join(SERVICES)}.")
    shape, example = _REPOS[service]
    if service == "github" and (repo is None or repo.lower() == BUCKET_REPO):
        return service, BUCKET_REPO
    if repo is None:
        raise LogscanError(f"{service} needs a repository. Add --repo {example}.")
    if not re.fullmatch(shape, repo, re.ASCII):
        raise LogscanError(
            f"{without_secrets(repo)!r} is not a repository on {service}. Write it as {example}."
        )
    return service, repo
